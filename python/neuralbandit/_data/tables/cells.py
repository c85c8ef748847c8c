"""One column of the DuckDB table `cells`, as numbers, dates or categories."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.messages import brief
from neuralbandit._data.tables import spellings
from neuralbandit._data.tables.options import ReadOptions, option

SAMPLE_ROWS = 2000  # decide what a column of text holds; all its rows must then agree
BATCHES, MIN_BATCH = 32, 8
MAX_SUMMED = 50  # columns that are looked at to tell a row of totals
_NUMERIC = ("int", "float", "double", "decimal", "boolean", "interval")
# DuckDB keeps the quotes after a tab or several spaces. A spreadsheet's ="007" and '007 are text.
_WRAPPED = re.compile(r"""^(?:\s+"(.*)"|="(\d+)"|'(\d+))\s*$""")


class Cells:
    """Reads columns by position. Missing numbers and dates are NaN, and missing codes are -1."""

    def __init__(self, database: Any, names: list[str], options: ReadOptions) -> None:
        self._database, self._names, self._options = database, names, options
        types = database.table("cells").types
        self._types = [
            "vector" if re.match(r"(FLOAT|DOUBLE)\[", str(kind)) else str(kind.id) for kind in types
        ]
        self._fetched: dict[int, NDArray[np.float64]] = {}
        self._count: int | None = None
        self.decimal = options.get("decimal")
        stated = options.get("date_format")
        self._date_format = None if stated == "%s" else stated  # that one is for numbers
        markers = [str(marker).strip().lower() for marker in options["missing"]]
        self._no_value = {*spellings.NO_VALUE, *markers}
        self._missing_numbers = [float(m) for m in markers if spellings.PLAIN_NUMBER.fullmatch(m)]
        database.execute("SET VARIABLE no_number = ?", [[*spellings.NO_NUMBER, *markers]])
        database.execute(
            f"""CREATE MACRO stripped(cell) AS trim(cell::VARCHAR, ' \t\n\u00a0');
            CREATE MACRO present(cell) AS CASE
                WHEN NOT list_contains(getvariable('no_number'), lower(stripped(cell)))
                THEN stripped(cell) END;
            CREATE MACRO digits(cell) AS replace(stripped(regexp_replace(
                regexp_replace(cell, $${spellings.SYMBOLS}$$, '', 'g'),
                $${spellings.SPACED_GROUP}$$, '\\1', 'g')), '\u2212', '-')"""
        )

    def is_text(self, at: int) -> bool:
        return self._types[at] == "varchar"

    def _is_stored_number(self, at: int) -> bool:
        return any(word in self._types[at] for word in _NUMERIC)

    def drop_copies(self, row: list[str]) -> int:
        """Drops the rows that hold just these cells, as a header's are when files are joined."""
        texts = {f"c{at}": cell for at, cell in enumerate(row) if self.is_text(at)}
        same = [f"c{at} IS NULL AND {not c}" for at, c in enumerate(row) if not self.is_text(at)]
        same += [f"coalesce(stripped(ltrim({name}, '\ufeff')), '') = ${name}" for name in texts]
        return int(self._one(f"DELETE FROM cells WHERE {' AND '.join(same)}", **texts)[0])

    def drop_rows(self, rows: NDArray[Any]) -> None:
        ids = self._fetch("rowid")[rows].tolist()
        self._fetched, self._count = {}, None
        self._database.execute("DELETE FROM cells WHERE rowid IN (SELECT unnest(?))", [ids])

    def ends_in_totals(self) -> bool:
        """Whether the last row is called a total, or its numbers are mostly sums of those above."""
        last = "rowid = (SELECT max(rowid) FROM cells)"
        row = self._one(f"SELECT COLUMNS(*)::VARCHAR FROM cells WHERE {last}")[:MAX_SUMMED]
        for at, cell in enumerate(row):
            if cell and spellings.TOTAL.fullmatch(cell):
                copies = f"SELECT count(*) FROM cells WHERE c{at}::VARCHAR = $cell"
                return bool(self._one(copies, cell=cell)[0] == 1)
        # Sums under no name leave a cell empty.
        numeric = [
            at for at, cell in enumerate(row) if spellings.STARTS_AS_NUMBER.match(cell or "")
        ]
        if all(row) or not numeric:
            return False
        number = "try_cast(replace(c{}::VARCHAR, ',', '.') AS DOUBLE)"
        is_sum = f"count_if(x != 0) > 4 AND abs(sum(x) / sum(x) FILTER ({last}) - 2) < 1e-4"
        queries = (
            f"SELECT {is_sum} FROM (SELECT rowid, {number.format(at)} AS x FROM cells)"
            for at in numeric
        )
        return sum(bool(self._one(query)[0]) for query in queries) >= len(numeric) / 2

    def count(self) -> int:
        self._count = self._count or int(self._one("SELECT count(*) FROM cells")[0])
        return self._count

    def row_number(self, row: int) -> int:
        """Counted from 1 below the header, rows that have been dropped included."""
        return int(self._fetch("rowid")[row]) + 1

    def kind(self, at: int) -> str:
        """One of "number", "date", "category", "list", "vector", "dict", "truth" and "empty"."""
        stored = self._types[at]
        if stored in ("list", "vector"):
            return stored
        if stored in ("struct", "map"):
            return "dict"
        if stored.startswith(("date", "timestamp")):
            return "date"
        if not self.is_text(at):
            return "number" if self._is_stored_number(at) else "category"
        cells, distinct, truths, dates, numbers, distinct_numbers, with_units = self._one(
            f"""SELECT count(*), count(DISTINCT cell),
                count_if(lower(cell) IN ('true', 'false')),
                count_if(cell SIMILAR TO $date OR try_strptime(cell, $format) NOT NULL),
                count_if(is_number), count(DISTINCT cell) FILTER (is_number),
                count(DISTINCT cell) FILTER (digits(cell) SIMILAR TO $unit)
            FROM (SELECT present(c{at}) AS cell, digits(cell) SIMILAR TO $number AS is_number
                FROM cells WHERE cell IS NOT NULL LIMIT {SAMPLE_ROWS})""",
            date=spellings.LOOKS_LIKE_DATE,
            format=self._date_format or "%Y-%m-%d",
            unit=spellings.NUMBER_WITH_UNIT,
            number=spellings.ANY_NUMBER,
        )
        if not cells:
            return "empty"
        if truths == cells:
            return "truth"
        if dates > cells / 2:
            return "date"
        # Many different numbers make a column of numbers, even if a word or a unit is commoner.
        if numbers > cells / 2 or max(distinct_numbers, with_units) > max(20, 0.9 * distinct):
            codes = f"SELECT count_if(stripped(c{at}) SIMILAR TO $code) FROM cells"
            return "category" if self._one(codes, code=spellings.CODE)[0] else "number"
        return "category"

    def settle_decimal(self, columns: list[int], has_points: bool) -> None:
        """Learn the file's decimal mark from the columns that can be read in only one way."""
        if self.decimal is None:
            marks = {self._own_decimal(at) for at in columns if self.is_text(at)} - {None, ""}
            marks |= {"."} if has_points else set()
            self.decimal = marks.pop() if len(marks) == 1 else None

    def _own_decimal(self, at: int) -> str | None:
        """The mark that fits more cells: "" if it makes no difference, None if both fit."""
        points, commas, marked = self._one(
            f"""SELECT count_if(cell SIMILAR TO $point), count_if(cell SIMILAR TO $comma),
                count(*) FROM (SELECT digits(c{at}) AS cell FROM cells
                WHERE contains(c{at}, ',') OR contains(c{at}, '.') LIMIT {SAMPLE_ROWS})""",
            point=spellings.number_pattern("."),
            comma=spellings.number_pattern(","),
        )
        if not marked or not points + commas:
            return ""
        return None if points == commas else "." if points > commas else ","

    def numbers(self, at: int, *, words: bool, point_is_usual: bool) -> NDArray[np.float64]:
        """With `words`, also what DuckDB takes for true or false, such as yes and no."""
        if not self.is_text(at) and not words:
            values = self._stored_numbers(at)
        else:
            self._check_currency(at)
            decimal = self._options.get("decimal") or self._own_decimal(at)
            if decimal is None:
                decimal = self.decimal or self._only_points(at, point_is_usual)
            decimal = decimal or "."
            cell = f"digits(present(c{at}))"
            plain = f"replace(replace({cell}, '{'.' if decimal == ',' else ','}', ''), ',', '.')"
            parsed = f"""CASE WHEN {cell} SIMILAR TO $number THEN try_cast({plain} AS DOUBLE)
                / if(contains(c{at}::VARCHAR, '%'), 100, 1)
                WHEN {words} THEN try_cast({cell} AS BOOLEAN)::INT END"""
            values = self._parse(at, parsed, "a number", number=spellings.number_pattern(decimal))
        if self._missing_numbers:
            values[np.isin(values, self._missing_numbers)] = np.nan
        return values

    def _check_currency(self, at: int) -> None:
        sign = f"regexp_extract(c{at}::VARCHAR, '[$€£¥]')"
        (found,) = self._one(f"SELECT list(DISTINCT {sign}) FILTER ({sign} != '') FROM cells")
        if len(found or ()) > 1:
            raise ValueError(
                f"column {self._names[at]!r} holds amounts in {' and '.join(sorted(found))}; "
                "convert them to one currency"
            )

    def _stored_numbers(self, at: int) -> NDArray[np.float64]:
        # Several columns a query are quicker. Planning one takes time in proportion to the table's
        # width, so a wide table is fetched in a fixed number of batches.
        if at not in self._fetched:
            width = len(self._types)
            following = range(at + 1, min(at + max(width // BATCHES, MIN_BATCH), width))
            batch = [at, *(k for k in following if self._is_stored_number(k))]
            cells = {k: f"epoch(c{k})" if self._types[k] == "interval" else f"c{k}" for k in batch}
            casts = (f"coalesce({cells[k]}::DOUBLE, 'nan'::DOUBLE) AS n{k}" for k in batch)
            found = self._database.sql(f"SELECT {', '.join(casts)} FROM cells").fetchnumpy()
            self._fetched = {k: found[f"n{k}"] for k in batch}
        return self._fetched.pop(at)

    def _only_points(self, at: int, point_is_usual: bool) -> str:
        comma, example = self._one(
            f"""SELECT contains(c{at}, ',') AS comma, c{at} FROM cells
            WHERE regexp_matches(c{at}, '\\d[.,]') ORDER BY comma DESC, rowid LIMIT 1"""
        )
        if comma or not point_is_usual:
            raise ValueError(
                f"column {self._names[at]!r} holds numbers like {brief(example)}, whose decimal "
                f"mark is unclear; pass {option('decimal', ',')} or {option('decimal', '.')}"
            )
        return "."

    def dates(self, at: int) -> NDArray[np.float64]:
        """Unix seconds."""
        if not self.is_text(at):
            return self._floats(f"epoch(c{at})")
        written = f"epoch(try_strptime(present(c{at}), $formats))"
        if self._date_format:
            return self._parse(at, written, "a date", formats=[self._date_format])
        (example,) = self._one(f"SELECT present(c{at}) AS d FROM cells WHERE d NOT NULL LIMIT 1")
        if example[:4].isdecimal():
            iso = f"regexp_replace(present(c{at}), '^(\\d+)\\.(\\d+)\\.', '\\1-\\2-')"
            parsed = f"coalesce(epoch(try_cast({iso} AS TIMESTAMPTZ)), {written})"
            return self._parse(at, parsed, "a date", formats=spellings.YEAR_FIRST)
        orders = [spellings.DAY_FIRST, spellings.MONTH_FIRST]
        days, months = (self._floats(written, formats=formats) for formats in orders)
        unread = [np.isnan(days).sum(), np.isnan(months).sum()]
        if unread[0] == unread[1] and not np.array_equal(days, months, equal_nan=True):
            raise ValueError(
                f"column {self._names[at]!r} holds dates like {brief(example)}, with either the "
                f"day or the month first; pass a format such as {option('date_format', '%d/%m/%Y')}"
            )
        return self._parse(at, written, "a date", formats=orders[int(np.argmin(unread))])

    def categories(self, at: int, *, literal: bool = False) -> tuple[list[str], NDArray[Any]]:
        """The levels, and each row's code. With `literal`, only an empty cell is missing."""
        # DuckDB numbers the distinct cells, so that Python sees each once instead of once a row.
        self._database.execute(
            f"""CREATE OR REPLACE TYPE levels AS ENUM
            (SELECT DISTINCT c{at}::VARCHAR FROM cells WHERE c{at} NOT NULL UNION SELECT '')"""
        )
        (written,) = self._one("SELECT enum_range(NULL::levels)")
        absent = {""} if literal or self._types[at] == "enum" else self._no_value
        cleaned = [_WRAPPED.sub(r"\1\2\3", cell).strip() for cell in written]
        levels = sorted({cell for cell in cleaned if cell.lower() not in absent})
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([code_of.get(cell, -1) for cell in cleaned], np.int32)
        return levels, codes[self._fetch(f"enum_code(coalesce(c{at}::VARCHAR, '')::levels)")]

    def texts(self, at: int) -> NDArray[Any]:
        """Each row's id as text, or "", without the marks that saving it may have added."""
        cell = f"regexp_replace(stripped(c{at}), $${spellings.MARKED_ID}$$, '\\1\\2\\3')"
        is_known = f"NOT list_contains($no_value, lower({cell}))"
        rounded = self._fetch(f"coalesce({cell} SIMILAR TO '\\d[.,]\\d+[eE]\\+\\d+', false)")
        if rounded.any():
            raise ValueError(
                f"row {self.row_number(int(rounded.argmax()))}: the id in column "
                f"{self._names[at]!r} has been rounded, as 1.2E+15 is; save that column as text"
            )
        return self._fetch(f"if({is_known}, {cell}, '')", no_value=list(self._no_value))

    def head(self, at: int) -> list[str]:
        query = f"SELECT present(c{at}) AS cell FROM cells WHERE cell NOT NULL LIMIT 20"
        return [cell for (cell,) in self._database.execute(query).fetchall()]

    def vectors(self, at: int) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """Each row's length, and all the elements: NaN if missing, and infinite if no number."""
        if self.is_text(at) and "..." in self.head(at)[0]:
            raise ValueError(
                f"the vectors in column {self._names[at]!r} were cut short with '...', as NumPy "
                "prints long ones; save them as lists, or as Parquet"
            )
        text = rf"regexp_extract_all(present(c{at}), '[^][,\s]+')"
        vector = text if self.is_text(at) else f"c{at}"
        number = "coalesce(try_cast(x AS DOUBLE), if(present(x) IS NULL, 'nan', 'inf')::DOUBLE)"
        elements = f"unnest([{number} FOR x IN {vector}])"
        return self._fetch(f"coalesce(len({vector}), 0)"), self._fetch(elements)

    def stored(self, at: int) -> list[Any]:
        """Each row's value as Python holds it."""
        return [row[0] for row in self._database.execute(f"SELECT c{at} FROM cells").fetchall()]

    def _parse(self, at: int, parsed: str, expected: str, **parameters: Any) -> NDArray[np.float64]:
        values = self._floats(parsed, **parameters)
        unread = np.isnan(values)
        if unread.any() and (unread := unread & self._fetch(f"present(c{at}) NOT NULL")).any():
            row = int(unread.argmax())
            (cell,) = self._one(f"SELECT stripped(c{at}) FROM cells LIMIT 1 OFFSET {row}")
            name = self._names[at]
            formats = " name its format with date_format= (--date-format)," * (expected == "a date")
            raise ValueError(
                f"row {self.row_number(row)}: {brief(cell)} in column {name!r} is not {expected}; "
                f"mend it,{formats} or pass {option('missing', cell[:40])} or "
                f"{option('categorical', name)}"
            )
        return values

    def _floats(self, expression: str, **parameters: Any) -> NDArray[np.float64]:
        return self._fetch(f"coalesce(({expression})::DOUBLE, 'nan'::DOUBLE)", **parameters)

    def _fetch(self, expression: str, **parameters: Any) -> NDArray[Any]:
        result = self._database.execute(f"SELECT {expression} AS value FROM cells", parameters)
        return np.asarray(result.fetchnumpy()["value"])

    def _one(self, query: str, **parameters: Any) -> Any:
        return self._database.execute(query, parameters).fetchall()[0]
