import gzip
import signal
import sys
import threading
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest

from neuralbandit._data.tables import labelled
from neuralbandit._data.tables.cells import Cells
from neuralbandit.datasets import read_table

pytest.importorskip("duckdb")
pytestmark = pytest.mark.filterwarnings("error")

HEADER = ["age", "unit price", "city", "class"]
CITIES = ["Paris", "São Paulo", "Zürich"]
ROWS = [[f"{20 + i * 7 % 31}", f"{i * 61.25:.2f}", CITIES[i % 3], "ab"[i % 2]] for i in range(30)]
ROWS[4][0] = ""
# Age, whether it is missing, price, and a column for each city.
CLEAN = [[float(a or 0), not a, float(p), *(c == x for x in CITIES)] for a, p, c, _ in ROWS]


def text(rows=ROWS, top=(HEADER,), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in [*top, *rows])


def changed(column, change):
    return [[change(c) if at == column else c for at, c in enumerate(row)] for row in ROWS]


@pytest.fixture
def read(tmp_path):
    def read(content, label="class", name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, label=label, **{"scale": False, **options})

    return read


def assert_clean(result):
    np.testing.assert_allclose(result[0], CLEAN)
    assert result[1].tolist() == [row[3] for row in ROWS]


def european(price):
    return f"{float(price):,.2f}".translate(str.maketrans(".,", ",."))


SAVED = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "decimal commas": text(changed(1, lambda c: c.replace(".", ",")), separator=";"),
    "points between thousands": text(changed(1, european), separator=";"),
    "currency": text(changed(1, lambda c: f'"${float(c):,.2f}"')),
    "byte-order mark": text().encode("utf-8-sig"),
    "mixed line ends": text(ROWS[:9], end="\r\n") + text(ROWS[9:], top=()),
    "title and Windows line ends": text(top=[["Sales"], [], HEADER], end="\r\n"),
    "title and old Mac line ends": text(top=[["Sales"], [], HEADER], end="\r"),
    "title with a quote": text(top=[['Sales of 5" nails'], HEADER]),
    "title over two lines": text(top=[['"Sales\nin May"'], HEADER]),
    "title over many lines": text(top=[['"Sales\nin\n\nMay"'], ['"by\nme"'], HEADER]),
    "titles and decimal commas": text(
        changed(1, european), [["Sales, May"], ["Paris, France"], HEADER], ";"
    ),
    "titles as wide as the table": text(top=[["By", "me", "on", "Monday"], HEADER]),
    "spaces": text(separator=" , "),
    "quotes": text([[f'"{cell}"' for cell in row] for row in ROWS], separator=", "),
    "quotes after several spaces": text(changed(3, lambda c: f'"{c}"'), separator=",   "),
    "tabs after commas": text(separator=",\t"),
    "header case": text(top=[["AGE", "Unit Price", "City", "CLASS"]]),
    "blank rows": text([[], *ROWS[:5], [""] * 4, ["  "], *ROWS[5:], []]),
    "title": text(top=[["Sales, May"], [], HEADER]),
    "title and decimal commas": text(changed(1, european), [["Sales, May"], HEADER], ";"),
    "padded title": text(top=[["Sales", "", "", ""], [""] * 4, HEADER]),
    "trailing separator": text(end=",\n"),
    "trailing separator in the rows": text([[*row, ""] for row in ROWS]),
    "trailing separator in the header": text(top=[[*HEADER, ""]]),
    **{f"missing {m}": text(changed(0, lambda c, m=m: c or m)) for m in ("?", "NA", "nan", "-")},
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, how):
    assert_clean(read(SAVED[how]))


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_file_without_a_header_keeps_its_first_row(read, separator):
    rows = ROWS if separator == "," else changed(1, lambda c: c.replace(".", ","))
    assert_clean(read(text(rows, top=(), separator=separator), label=-1))


def test_the_name_says_that_a_file_is_gzipped(read):
    packed = gzip.compress(text().encode())
    assert_clean(read(packed, name="TABLE.CSV.GZ"))
    with pytest.raises(ValueError, match=r"end its name in \.gz"):
        read(packed)


def test_a_header_is_told_from_data_when_every_column_is_text(read):
    rows = [["xy"[i % 2], "pqr"[i % 3]] for i in range(12)]
    assert len(read(text(rows, top=()), label=0)[1]) == 12
    assert len(read(text(rows, top=[["first", "second"]]), label=0)[1]) == 12


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(read, encoding):
    with pytest.raises(ValueError, match=r"table\.csv: .*encoding="):
        read(text().encode(encoding))
    assert_clean(read(text().encode(encoding), encoding=encoding))


def test_names_are_never_patterns_or_sql(read):
    name = "x'); DROP TABLE cells; --"
    content = text(top=[[*HEADER[:3], name]])
    assert_clean(read(content, label=name, name="it's [1].csv", missing=["'$$"]))


def test_parquet_and_frames_read_like_the_csv(read, tmp_path):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    read(text())
    frame = polars.read_csv(tmp_path / "table.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    parquet = (tmp_path / "t.parquet").read_bytes()
    assert_clean(read(parquet, name="t.parquet"))
    assert_clean(read(gzip.compress(parquet), name="t.parquet.gz"))
    other = pandas.read_csv(tmp_path / "table.csv")
    for source in (frame, other, other.astype({"city": "category"}), other.convert_dtypes()):
        assert_clean(read_table(source, label="class", scale=False))
    assert_clean(read_table(other.set_axis(range(4), axis=1), label=3, scale=False))


def test_a_frame_may_hold_lists_booleans_and_times():
    pandas = pytest.importorskip("pandas")
    when = pandas.to_datetime(["2024-01-01 10:00", "2024-01-02 10:00"]).tz_localize("Asia/Tokyo")
    frame = pandas.DataFrame(
        {"l": [["a", "b"], []], "b": [True, False], "t": when, "y": ["1", "2"]}
    )
    X, y = read_table(frame, label="y")
    assert X.tolist() == [[1, 1, 1, -1, 1, 1, 0], [0, 0, 0, 1, 1, 0, 1]]
    assert y.tolist() == ["1", "2"]


def test_numbers_are_standardised_by_default(read):
    X, _ = read(text(), scale=True)
    np.testing.assert_allclose([X[:, 2].mean(), X[:, 2].std()], [0, 1], atol=1e-6)
    np.testing.assert_array_equal(X[:, 3:], np.array(CLEAN)[:, 3:])


def test_a_large_and_mostly_empty_table_is_sparse(read, monkeypatch):
    content = text([[f"c{i % 20:02}", "ab"[i % 2]] for i in range(60)], top=[["c", "class"]])
    dense, _ = read(content)
    monkeypatch.setattr(labelled, "MAX_DENSE_VALUES", 100)
    np.testing.assert_array_equal(read(content)[0].toarray(), dense)


def test_what_is_left_out_gets_a_warning(read):
    with pytest.warns(UserWarning, match="row of units: 'years', 'EUR'"):
        assert_clean(read(text(top=[HEADER, ["years", "EUR", "", ""]])))
    with pytest.warns(UserWarning, match="1 row with no label, the first being row 3"):
        assert_clean(read(text([*ROWS[:2], ["1", "2", "Rome", "?"], *ROWS[2:]])))
    with_ids = [[str(i), f"u{i}", str(i * 37 % 101), *row] for i, row in enumerate(ROWS)]
    content = text(with_ids, top=[["", "user", "order_id", *HEADER]])
    with pytest.warns(UserWarning, match="'column0', 'user', 'order_id'.* an id"):
        assert_clean(read(content))
    assert read(content, features=["user"])[0].shape == (30, 30)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["unknown"] * 2500 + ["1.5", "2.5"], "mostly holds numbers.*because of 'unknown'"),
        (["1 kg", "2 kg"] * 20, "mostly holds numbers.*because of '1 kg', '2 kg'"),
        (['="0.1"', '="0.2"'] * 20, "mostly holds numbers"),
        (["R$ 1.50", "R$ 2.50"] * 20, "mostly holds numbers"),
        ([f"user{i % 1500}" for i in range(3000)], "1,500 different values.*ignore='x'"),
    ],
)
def test_doubtful_categories_get_a_warning_until_they_are_confirmed(read, cells, note):
    content = text([[cell, "ab"[at % 2]] for at, cell in enumerate(cells)], top=[["x", "class"]])
    with pytest.warns(UserWarning, match=note):
        X, _ = read(content)
    np.testing.assert_array_equal(read(content, categorical="x")[0], X)


def test_a_categorical_column_keeps_what_looks_missing(read):
    content = text([["NA", "NA", "1"], ["?", "EU", "?"], ["", "EU", "3"]], [["c", "class", "n"]])
    X, y = read(content, categorical=["c", "class"])
    assert y.tolist() == ["NA", "EU", "EU"]
    assert X.tolist() == [[0, 1, 1, 0], [1, 0, 0, 1], [0, 0, 3, 0]]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_joined_files_lose_their_further_headers_with_a_warning(read, start):
    with pytest.warns(UserWarning, match="1 row with the header's cells"):
        assert_clean(read(start + text(ROWS[:9]) + start + text(ROWS[9:])))
    words = text([row[2:] for row in ROWS], top=[HEADER[2:]])
    with pytest.warns(UserWarning, match="2 rows with the header's cells"):
        assert set(read((start + words) * 3)[1]) == {"a", "b"}


def test_a_position_may_be_a_numpy_integer(read):
    assert read(text(), ignore=np.int64(0))[0].shape == (30, 4)


def test_a_row_of_totals_or_an_unrecognised_header_gets_a_warning(read):
    with pytest.warns(UserWarning, match="left out the last row, which holds totals"):
        assert_clean(read(text([*ROWS, ["900", "26000", "", "Total"]])))
    numbers = [[str(i % 5), str(i % 7), "ab"[i % 2]] for i in range(40)]
    with pytest.warns(UserWarning, match="only the first row has the label 'class'"):
        read(text(numbers, top=[["2023", "2024", "class"]]), label=-1)


def test_durations_are_seconds_and_an_empty_column_gets_a_warning():
    polars = pytest.importorskip("polars")
    waits = [timedelta(minutes=1), timedelta(seconds=1.5)]
    frame = polars.DataFrame({"wait": waits, "void": [None, None], "y": [0, 1]})
    with pytest.warns(UserWarning, match="'void': every value is missing"):
        assert read_table(frame, label="y", scale=False)[0].tolist() == [[60], [1.5]]


def test_labels_that_look_alike_get_a_warning(read):
    with pytest.warns(UserWarning, match=r"both 'a', 'a\.'"):
        read(text([*ROWS, *[["1", "2", "Paris", "a."]] * 2]))


def test_a_word_among_numbers_is_named_however_late_it_comes(read):
    content = text([*ROWS * 100, ["old", "1", "Paris", "a"]])
    with pytest.raises(ValueError, match=r"row 3001: 'old' in column 'age'.*missing='old'"):
        read(content)
    assert read(content, missing=["old"])[0][-1, :2].tolist() == [0, 1]
    assert read(content, categorical=["age"])[0].shape[1] > 30
    assert read(content, ignore=["age"])[0].shape[1] == 4


def test_late_markers_in_several_columns_keep_their_rows(read):
    X, _ = read(text([*ROWS * 20, ["-", "none", "Paris", "a"], ["7", "-", "Paris", "b"]]))
    assert X[-2:, :4].tolist() == [[0, 1, 0, 1], [7, 0, 0, 1]]


def test_decimal_commas_are_not_taken_for_the_separator(read):
    assert read("1,5;2,5;a\n3,5;4,5;b\n", label=-1)[0].tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert read("n,tags,class\n1,x;y,a\n2,z;w,b\n")[1].tolist() == ["a", "b"]
    assert read('tags\tclass\n["x","y"]\ta\n["z","w"]\tb\n')[1].tolist() == ["a", "b"]


def test_semicolons_in_every_cell_are_not_taken_for_the_separator(read):
    rows = [["a;b", "c;d", "x;y"], ["e;f", "g;h", "z;w"]]
    quoted = [[f'"{cell}"' for cell in row] for row in rows]
    assert read(text(rows, [["p;q", "r;s", "class"]]))[1].tolist() == ["x;y", "z;w"]
    assert read(text(quoted * 2, ()), label=-1)[1].tolist() == ["x;y", "z;w"] * 2
    assert read("1;2,0\n3;4;5,1\n1;2,0\n3;4;5,1\n", label=-1)[1].tolist() == [0, 1, 0, 1]
    with pytest.raises(ValueError, match="both commas and semicolons.*separator=','"):
        read(text(rows * 2, ()), label=-1)
    assert read(text(rows * 2, ()), label=-1, separator=",")[1].tolist() == ["x;y", "z;w"] * 2


@pytest.mark.parametrize(
    "title", ['"Offers\nin\nMarch\nonly"\n', '5" nails\n\n"a\nb"\n', '"\n\n\n\n']
)
def test_skip_lines_counts_lines_whatever_they_hold(read, title):
    assert_clean(read(title + text(), skip_lines=4))
    with pytest.raises(ValueError, match="line 36 does not have 4 cells"):
        read(title + text([*ROWS, ["1", "2"]]), skip_lines=4)


def test_a_header_may_have_a_cell_of_several_lines(read):
    assert_clean(read(text(top=[["age", '"unit\nprice"', "city", "class"]])))


@pytest.mark.parametrize(
    ("usual", "rare"), [(0, 0.4), (0, Decimal("0.4")), (0, True), (False, 0.4), (0, "0.4")]
)
def test_a_rare_value_in_a_column_of_objects_is_kept(usual, rare):
    pandas = pytest.importorskip("pandas")
    values = pandas.Series([usual] * 5000, dtype=object)
    values[1237], values[1238] = rare, None
    X, _ = read_table(pandas.DataFrame({"x": values, "y": [0, 1] * 2500}), label="y", scale=False)
    assert X.sum(axis=0).tolist() == [float(rare), 1]


def test_a_late_point_between_semicolons_is_asked_about(read):
    content = text([["7", "a"], ["8", "b"]] * 300 + [["1.234", "a"]], [["n", "class"]], ";")
    with pytest.raises(ValueError, match=r"'1\.234'.*decimal=','"):
        read(content)
    assert read(content, decimal=",")[0][-1] == 1234


def test_a_wide_table_keeps_its_columns_apart(read):
    values = np.random.default_rng(0).integers(0, 99, (4, 100))
    rows = [[*map(str, row), "ab"[at % 2]] for at, row in enumerate(values)]
    np.testing.assert_array_equal(read(text(rows, top=()), label=-1)[0], values)


def test_a_frames_own_types_are_respected():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({1: pandas.Categorical([5, 7]), 0: [[0.5], [0.25]], "y": [1, 2]})
    assert read_table(frame, label="y", ignore="0")[0].tolist() == [[1, 0], [0, 1]]
    assert read_table(frame, label="y", scale=False)[0].tolist() == [[1, 0, 0.5], [0, 1, 0.25]]
    with pytest.raises(ValueError, match="both a position and another column's name"):
        read_table(frame, label=0)


def test_an_unclear_decimal_mark_is_asked_for(read):
    content = "n;class\n1,234;a\n5,678;b\n"
    with pytest.raises(ValueError, match=r"'1,234'.*decimal=','"):
        read(content)
    assert read(content, decimal=",")[0].tolist() == [[1.234], [5.678]]
    assert read(content, decimal=".")[0].tolist() == [[1234], [5678]]
    assert read("n;m;class\n1.234;0,5;a\n5.678;1,5;b\n")[0].tolist() == [[1234, 0.5], [5678, 1.5]]


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y %H:%M:%S"])
def test_dates_read_alike_however_they_are_written(read, form):
    def dated(form):
        days = [datetime(2024, 1 + i % 12, 1 + i * 5 % 28, i % 24) for i in range(30)]
        return text([[f"{d:{form}}", "ab"[d.day % 2]] for d in days], top=[["when", "class"]])

    X, _ = read(dated("%Y-%m-%dT%H:%M:%SZ"))
    assert X.shape[1] == 1 + 24 + 7
    np.testing.assert_array_equal(read(dated(form))[0], X)


def test_an_unclear_date_is_asked_for(read):
    content = "when,class\n01/02/2024,a\n02/01/2024,b\n"
    with pytest.raises(ValueError, match="date_format="):
        read(content)
    assert read(content, date_format="%d/%m/%Y")[0][:, 0].tolist() == [1, -1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (text([]), {}, "no rows"),
        (text(), {"label": "kind"}, "no column 'kind'.*'age'"),
        (text(), {"label": "unit price"}, "30 different values"),
        (text(ROWS[::2]), {}, "at least 2 values"),
        (text(), {"features": ["class"]}, "cannot be a feature"),
        (text([*ROWS, ["1", "2"]]), {}, "line 32 does not have 4 cells"),
        (text([["1", "2", "x", "a", "9"], *ROWS]), {}, "line 2 does not have 4 cells"),
        (text([["1", "2", '"x', "a"], *ROWS]), {}, "line 2"),
        (text(changed(1, lambda c: f"{c} kg")), {}, "row 1: '0.00 kg'"),
        (text([*ROWS, ["1e300", "2", "Paris", "a"]]), {}, "row 31: 1e.300 in column 'age'"),
        (text(top=[["age", "age", "city", "class"]]), {}, "more than one column"),
        (gzip.compress(text().encode())[:60], {"name": "t.gz"}, "damaged"),
        (b"PAR1 and no more", {"name": "t.parquet"}, "cannot be read"),
        (b"PK\x03\x04", {"name": "t.xlsx"}, "workbook"),
        (text(separator=" "), {}, "one column; name its separator"),
        (text(ROWS[:6]) + "Source: me\n", {}, "line 8 does not have 4 cells"),
        (text(top=[HEADER[1:]]), {}, "line 1 has 3 cells.*header.*row names"),
        (text(top=()), {}, "no column 'class'.*no header.*header="),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_table_that_cannot_be_used_says_why(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_ctrl_c_during_a_query_is_a_keyboard_interrupt(read, monkeypatch):
    def slow(cells):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        for _ in range(500):
            cells._one("SELECT sum(hash(range)) FROM range(20_000_000)")

    monkeypatch.setattr(Cells, "count", slow)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            read(text())
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_misspelt_option_is_refused(read):
    with pytest.raises(TypeError, match=r"'sep'.*separator"):
        read(text(), sep=",")


def test_a_missing_extra_says_what_to_install(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(ImportError, match="pip install duckdb"):
        read(text())
