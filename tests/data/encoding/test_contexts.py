"""What a dict of features may hold, and that every way of saying a thing means the same."""

import math
import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuralbandit as nb
from neuralbandit._core import core
from neuralbandit._data.encoding import Columns, load_context

words = st.sampled_from(["", "a", "date", "datetime", 'é\0"\\', "😀", "\ud800"])
numbers = st.one_of(st.booleans(), st.integers(-(10**16), 10**16), st.floats(-1e16, 1e16))
moments = st.datetimes().map(lambda moment: moment.replace(fold=0))
leaves = st.one_of(
    st.none(), numbers, words, st.lists(words), st.lists(numbers), st.dates(), moments
)
keys = words.filter(bool)
dicts = st.dictionaries(keys, leaves, max_size=2)
contexts = st.dictionaries(keys, leaves | dicts | st.lists(dicts, max_size=2), max_size=4)


@given(contexts)
def test_the_json_reads_back_as_the_same_context(context):
    assert repr(load_context(core.context_json(context))) == repr(context)


zones = st.timedeltas(-timedelta(hours=23), timedelta(hours=23)).map(timezone)


@given(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=zones))
def test_a_date_is_the_unix_time_that_python_gives_it(moment):
    (column,) = Columns.from_contexts([{"t": moment}]).columns
    assert column.values[0] == pytest.approx(moment.timestamp(), rel=1e-15)


def test_a_bad_description_names_its_candidate_and_its_feature():
    with pytest.raises(ValueError, match="'b', feature 'price'"):
        nb.Agent().choose({}, candidates={"a": {"price": 3}, "b": {"price": math.inf}})


def encoded(context, known):
    agent = nb.Agent(["a"], seed=0, n_features=64)
    agent.reward(agent.choose(known).id, 1)
    return agent._copy_policy().engine.vocabulary().encode(context).tolist()


NOON = datetime(2024, 3, 1, 12)


@pytest.mark.parametrize(
    ("context", "plain"),
    [
        ({"user": {"home": {"country": "FR"}}}, {"user.home.country": "FR"}),
        ({"v": np.float32([0.5, 2])}, {"v[0]": 0.5, "v[1]": 2}),
        (
            {"from": [{"sky": "sun", "n": 1}, {"sky": "sun", "n": 2}]},
            {"from.sky": "sun", "from.n": 3},
        ),
        ({"from": (MappingProxyType({"date": "x"}),)}, {"from.date": "x"}),
        ({"v": np.arange(6)[1::3]}, {"v": [1, 4]}),
        ({"v": pd.Series([1, pd.NA, 3])}, {"v": [1, None, 3]}),
        ({"tags": np.array(["b", "a", "b"])}, {"tags": {"a", "b"}}),
        ({"n": np.int8(3), "d": Decimal("1.5"), "b": np.True_}, {"n": 3, "d": 1.5, "b": 1}),
        ({"t": np.datetime64("2024-03-01T12:00:00.000000000")}, {"t": NOON}),
        ({"t": pd.Timestamp("2024-03-01 13:00+01:00")}, {"t": NOON}),
        ({"t": date(2024, 3, 1)}, {"t": datetime(2024, 3, 1)}),
        (MappingProxyType({"a": MappingProxyType({"b": 2})}), {"a.b": 2}),
        (pd.DataFrame({"a": ["x"], "b": [2], "c": [pd.NaT]}).iloc[0], {"a": "x", "b": 2}),
        ({"a": math.nan, "b": pd.NA, "c": np.datetime64("NaT"), "d": 2}, {"d": 2}),
    ],
)
def test_values_mean_what_their_plain_forms_do(context, plain):
    assert encoded(context, known=plain) == encoded(plain, known=plain)
    assert any(encoded(plain, known=plain))


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("make", "error", "named"),
    [
        (lambda: dict.fromkeys(map(str, range(10**6))), ValueError, "1000000 keys"),
        (lambda: {"v": np.zeros(10**7)}, ValueError, "'v'"),
        (lambda: {"k" * 10**5: b"x" * 10**5}, TypeError, "'kkk"),
        (lambda: {"k" * 10**5: {str(n): 1 for n in range(1000)}}, ValueError, "'kkk"),
        (lambda: nested(100), ValueError, "nested 32 deep"),
        (lambda: {"v": [1, math.inf]}, ValueError, "'v'"),
        (lambda: {"v": np.zeros((2, 2))}, TypeError, "'v'"),
        (lambda: {"v": np.array([1, 2], "m8[ns]")}, TypeError, "'v'"),
        (lambda: {"n": 10**5000}, ValueError, "'n'"),
    ],
)
def test_a_refusal_is_short_and_comes_before_the_agents_state_is_touched(make, error, named):
    agent = nb.Agent(["a"])
    agent._driver = None
    with pytest.raises(error, match=re.escape(named)) as raised:
        agent.choose(make())
    assert len(str(raised.value)) < 350
