"""How people write numbers, dates and absence. The patterns are for Python and DuckDB."""

import re

from neuralbandit._base.files import FORMULA_STARTS

# In lower case. A word like "none" can be a real category, so it is missing only among numbers.
NO_VALUE = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
NO_NUMBER = (*NO_VALUE, "none", "nat", "-", "--", "\u2013", "\u2014", ".")

PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
THOUSANDS = re.compile(r"[-+]?(0|[1-9]\d{0,2}([.,]\d{3})?)")  # reads either way, or as an integer
CODE = r"0\d+|\d{17,}"  # as a number, it would lose its leading zeros or its last digits
# In quotes or as ="007"; a whole number saved as a float; or kept as text by an apostrophe.
MARKED_ID = rf"""^(?:=?"(.*)"|(-?\d+)\.0|'(\d+|[{re.escape(FORMULA_STARTS)}].*))\z"""
TOTAL = re.compile(r"(?i)\s*((grand |sub)?totals?|sum)[\s:]*")
STARTS_AS_NUMBER = re.compile(r"[-+\u2212($€£¥ ]*[.,]?\d")
NUMBER_WITH_UNIT = r"\(?[-+]?\d[\d.,]*\)?[^\d]{0,6}"
NUMBER_PREFIX = r"""=?"|'|([A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF) ?"""  # text marks and currencies
SYMBOLS = "[ \u00a0]?[$€£¥%][ \u00a0]?"
SPACED_GROUP = "\\b[' \u00a0\u202f\u2019](\\d{3})"  # as in 1 000 and 1'000


def number_pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    return rf"[-+]?(({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"


ANY_NUMBER = "|".join(map(number_pattern, ".,"))
LOOKS_LIKE_DATE = (
    r"(\d\d?[-/]\d\d?[-/]\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"  # but 2.3.10 is a version
    r"|[A-Za-z]{3,9} \d\d?, \d{4})((,? |T).*)?"
)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_TIMES = ("", *(gap + clock for gap in (" ", ", ") for clock in _CLOCKS))


def _with_times(*days: str) -> list[str]:
    return [day.replace("%Y", year) + t for day in days for year in ("%y", "%Y") for t in _TIMES]


_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
DAY_FIRST = _with_times("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y", *_NAMED_MONTHS)
YEAR_FIRST = [f"%Y-%m-%d {clock}" for clock in (*_CLOCKS[3:], "%H:%M:%S %z")]  # besides ISO's
MONTH_FIRST = _with_times("%m/%d/%Y", "%m-%d-%Y")
