import json
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuralbandit._core import core
from neuralbandit._encoding import Columns, Encoder, load_context
from support import FIXTURES

words = st.text("ab\0'😀\ud800", max_size=2)
values = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-1000, 1000),
    st.floats(-1e3, 1e3),
    words,
    st.lists(words, max_size=3),
    st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
)
histories = st.lists(st.dictionaries(words, values, max_size=5), min_size=1, max_size=12)
quick = settings(max_examples=60, deadline=None, derandomize=True)


@quick
@given(histories, st.sampled_from([8, 32, 512]))
def test_a_context_encodes_the_same_before_during_and_ever_after_learning(contexts, width):
    encoder, first = Encoder(width), []
    for context in contexts:
        before = encoder.to_data()
        looked = encoder.encode(context)
        assert encoder.to_data() == before
        first.append(encoder.encode(context, learn=True))
        np.testing.assert_array_equal(looked, first[-1])
    reloaded = Encoder.from_data(json.loads(json.dumps(encoder.to_data())))
    later = [reloaded.encode(load_context(core.context_json(context))) for context in contexts]
    np.testing.assert_allclose(later, first, atol=1e-6)


@quick
@given(histories, st.sampled_from(["fitted", "scaled", 8, 512]))
def test_columns_encode_as_their_rows_do(contexts, how):
    columns = Columns.from_contexts(contexts)
    if isinstance(how, str):
        encoder = Encoder.fit(columns, scale=how == "scaled")
    else:
        encoder = Encoder(how)
        encoder.learn_columns(columns)
    rows = np.array([encoder.encode(context) for context in contexts])
    np.testing.assert_allclose(encoder.matrix(columns), rows, atol=1e-6)
    if columns.columns:
        np.testing.assert_allclose(encoder.sparse_matrix(columns).toarray(), rows, atol=1e-6)


def test_the_order_of_a_dict_changes_nothing():
    context = {"b": 2.0, "a": 1.0, "d": "x", "c": ["z", "y"]}
    np.testing.assert_array_equal(
        Encoder().encode(context), Encoder().encode(dict(reversed(context.items())))
    )


def test_ids_leave_room_for_later_features_and_never_touch_a_number():
    encoder = Encoder()
    for i in range(3000):
        x = encoder.encode({"age": 0.25, "user": f"u{i}", "session": f"s{i}"}, learn=True)
        assert x[0] == 0.25
        assert x.sum() == 2.25
    assert len(json.dumps(encoder.to_data())) < 5000
    late = [encoder.encode({"country": f"c{i}"}, learn=True).argmax() for i in range(50)]
    assert len(set(late)) == 50
    assert max(late) < 448  # positions of their own


def test_numpy_values_and_time_zones_encode_as_plain_ones():
    noon = datetime(2024, 3, 1, 12)
    paris = datetime(2024, 3, 1, 13, tzinfo=timezone(timedelta(hours=1)))
    plain = {"n": 3, "f": 0.5, "b": True, "s": "x", "l": ["a"], "t": noon}
    fancy = {"n": np.int8(3), "f": np.float32(0.5), "b": np.True_, "s": np.str_("x"), "l": {"a"}}
    fancy["t"] = paris
    for context in (fancy, load_context(core.context_json(fancy))):
        np.testing.assert_array_equal(Encoder().encode(context), Encoder().encode(plain))
    encoder = Encoder()
    encoder.encode({"t": noon}, learn=True)
    assert encoder.to_data()["categories"] == {"t.hour": {"12": 1}, "t.weekday": {"04": 2}}


@pytest.mark.parametrize(
    ("value", "error"),
    [(float("inf"), ValueError), (10**400, ValueError)]
    + [(value, TypeError) for value in (b"x", [1, "a"], 1j, np.zeros((2, 2)))],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_value_is_named_and_changes_nothing(value, error):
    encoder = Encoder()
    encoder.encode({"price": 1.0}, learn=True)
    before = encoder.to_data()
    for context in ({"new": "x", "price": value}, {"price": value}):
        with pytest.raises(error, match="'price'"):
            encoder.encode(context, learn=True)
    assert encoder.to_data() == before


@pytest.mark.parametrize("context", [{3: 1.0}, {3: None}, [1.0], None])
def test_a_context_is_a_dict_with_string_keys(context):
    with pytest.raises(TypeError, match=r"strings|dict"):
        Encoder().encode(context)


def test_a_fitted_encoder_standardises_and_flags_missing_numbers():
    columns = Columns.from_contexts([{"a": 10, "b": 1}, {"a": 30, "b": 0}, {"b": 1}])
    matrix = Encoder.fit(columns, scale=True).matrix(columns)
    assert matrix.tolist() == [[-1, 0, 1], [1, 0, 0], [0, 1, 1]]


def test_format_1_still_loads_and_hashes_as_it_did():
    saved = json.loads((FIXTURES / "encoder_v1.json").read_text())
    x = Encoder.from_data(saved["encoder"]).encode(saved["context"])
    assert x.tolist() == saved["vector"]
    with pytest.raises(ValueError, match="format 2"):
        Encoder.from_data({**saved["encoder"], "version": 2})
