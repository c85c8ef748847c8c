"""A row of a batch means what the same dict would mean to `choose`."""

import json
import math
from datetime import date, datetime, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from neuralbandit._core import core
from neuralbandit._data import people
from neuralbandit._data.encoding import load_context
from neuralbandit._data.people import read_people

LONG_ID = 2**62 + 1
ROWS = [
    {
        "id": LONG_ID,
        "age": 31,
        "spend": 9.5,
        "zip": "01067",
        "vip": True,
        "seen": datetime(2026, 3, 1, 9, 30),
    },
    {"id": 42, "age": 58, "spend": None, "zip": "10115", "vip": False, "seen": None},
    {"id": None, "age": 19, "spend": 0.1, "zip": None, "vip": True, "seen": datetime(2026, 3, 2)},
]
NESTED = [
    {"tags": ["a", 'é"'], "taste": [0.5, 1.0], "user": {"city": "Oslo"}, "born": date(1990, 5, 1)},
    {"tags": [], "taste": [0.25, 2.0], "user": {"city": None}, "born": date(2001, 1, 9)},
]
TABLES = {
    "dicts": list,
    "pandas": lambda rows: pd.DataFrame(rows).assign(
        **{"id": pd.array([row["id"] for row in rows], "Int64")} if "id" in rows[0] else {}
    ),
    "polars": pl.DataFrame,
    "arrow": pa.Table.from_pylist,
    "pandas on arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


def without_id(row):
    return {key: value for key, value in row.items() if key != "id"}


def saved(tmp_path, text):
    (tmp_path / "people.csv").write_text(text)
    return tmp_path / "people.csv"


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_row_gives_the_json_of_its_dict(make):
    batch = read_people(make(ROWS), "id")
    assert batch.contexts == [core.context_json(without_id(row)) for row in ROWS]
    assert batch.visitors == [str(LONG_ID), "42", ""]
    batch = read_people(make(NESTED), None)
    assert (batch.contexts, batch.visitors) == (list(map(core.context_json, NESTED)), ["", ""])


def test_pandas_own_types_are_read_as_their_values():
    noon = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)
    frame = pd.DataFrame(
        {
            "id": [42.0, math.nan],
            "size": pd.Categorical(["S", None]),
            "mixed": [1, True],
            "count": pd.array([3, None], "Int64"),
            "small": np.uint8([1, 2]),
            "flag": pd.arrays.SparseArray([0, 1]),
            "at": [noon, pd.NaT],
        }
    )
    batch = read_people(frame, "ID")
    first = {"size": "S", "mixed": 1, "count": 3, "small": 1, "flag": 0, "at": noon}
    second = {"size": None, "mixed": True, "count": None, "small": 2, "flag": 1, "at": None}
    assert list(map(load_context, batch.contexts)) == [first, second]
    assert batch.visitors == ["42", ""]


@pytest.mark.parametrize("name", ["people.csv", "people.parquet"])
def test_a_file_gives_what_its_frame_does(tmp_path, name):
    frame = pl.DataFrame(ROWS)
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(tmp_path / name)
    batch = read_people(tmp_path / name, "id")
    assert list(map(load_context, batch.contexts)) == list(map(without_id, ROWS))
    assert batch.visitors == [str(LONG_ID), "42", ""]


def test_a_parquet_file_keeps_lists_vectors_and_dicts(tmp_path):
    pl.DataFrame(NESTED).drop("born").write_parquet(tmp_path / "people.parquet")
    contexts = read_people(tmp_path / "people.parquet", None).contexts
    assert [
        json.loads(one) | {"born": row["born"]} for one, row in zip(contexts, NESTED, strict=True)
    ] == NESTED


@pytest.mark.parametrize(
    ("text", "visitors", "contexts"),
    [
        (
            "Tonight\n\nID;Spend\n007;1,5\n42.0;2,25\n",
            ["007", "42"],
            [{"Spend": 1.5}, {"Spend": 2.25}],
        ),
        ("id\nu1\nu2\n", ["u1", "u2"], [{}, {}]),
        ("id,plan,age\n1,,3\nNULL,,4\n", ["1", ""], [{"age": 3}, {"age": 4}]),
        ("id,plan\n", [], []),
    ],
)
def test_files_as_people_save_them(tmp_path, text, visitors, contexts):
    batch = read_people(saved(tmp_path, text), "id")
    assert (batch.visitors, list(map(json.loads, batch.contexts))) == (visitors, contexts)


def test_codes_stay_text_wherever_their_leading_zeros_are(tmp_path):
    path = saved(tmp_path, "id,zip\n" + "u,10115\n" * 3000 + "u,01067\n")
    contexts = read_people(path, "id").contexts
    assert (contexts[0], contexts[-1]) == ('{"zip":"10115"}', '{"zip":"01067"}')


@pytest.mark.filterwarnings("ignore:column 'x' mostly holds numbers")
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["'01067", "'10115"], ["01067", "10115"]),
        (['="01067"', '="10115"'], ["01067", "10115"]),
        (["1.10.2", "2.3.10", "2.3.11"], ["1.10.2", "2.3.10", "2.3.11"]),
        (["-$ 12", "$ 1 000"], [-12, 1000]),
        (["['a' 'b']", "['c']"], [["a", "b"], ["c"]]),
    ],
)
def test_cells_as_shops_export_them(tmp_path, cells, values):
    path = saved(tmp_path, "id,x\n" + "".join(f"u,{cell}\n" for cell in cells))
    assert [json.loads(context)["x"] for context in read_people(path, "id").contexts] == values


def test_amounts_in_two_currencies_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"'spend' holds amounts in \$ and ¥"):
        read_people(saved(tmp_path, "id,spend\nu,$20\nv,¥3000\n"), "id")


def test_a_first_row_with_a_word_above_numbers_is_not_lost_as_a_row_of_units(tmp_path):
    with pytest.raises(ValueError, match="row 1: 'pro' in column 'plan'"):
        read_people(saved(tmp_path, "id,plan\nu0,pro\nu1,10\nu2,20\n"), "id")


def test_ids_that_a_spreadsheet_has_rounded_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"row 2: .* 'id' has been rounded"):
        read_people(saved(tmp_path, "id,age\n12,1\n1.23457E+15,2\n"), "id")


@pytest.mark.parametrize("make", [list, pd.DataFrame])
@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("x", 1.0, math.inf),
        ("x", 1, 10**17),
        ("x", "a", b"bytes"),
        ("id", "u", "u" * 1001),
        ("id", "u", "u\0"),
        ("id", 1.0, 1.5),
        ("id", 1.0, 2.0**60),
        ("id", "u", True),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_a_bad_row_is_named_with_its_column(make, key, good, bad):
    rows = [{"id": "u", key: value} for value in (good, good, bad)]
    with pytest.raises((TypeError, ValueError), match=f"row 3, .*'{key}'"):
        read_people(make(rows), "id")


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_missing_column_and_too_many_rows_are_named(make, monkeypatch):
    with pytest.raises(ValueError, match="'customer'"):
        read_people(make(ROWS), "customer")
    monkeypatch.setattr(people, "MAX_ROWS", 2)
    with pytest.raises(ValueError, match="may have 2 rows, but this has 3"):
        read_people(make(ROWS), "id")
