import json
import pickle
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from neuralbandit._core import core
from neuralbandit._data.encoding import Columns, Encoder, load_context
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


def fitted(*contexts, scale=False):
    return Encoder.fit(Columns.from_contexts(contexts), scale=scale)


@quick
@given(histories, st.booleans())
def test_the_matrix_holds_what_the_core_makes_of_each_row(contexts, scale):
    columns, encoder = Columns.from_contexts(contexts), fitted(*contexts, scale=scale)
    reloaded = Encoder(json.loads(json.dumps(encoder.data)))
    rows = np.array([reloaded.vocabulary.encode(context) for context in contexts])
    np.testing.assert_allclose(encoder.matrix(columns), rows, atol=1e-6)
    sparse = csr_matrix(encoder.view(columns).sparse(), rows.shape)
    np.testing.assert_allclose(sparse.toarray(), rows, atol=1e-6)


@quick
@given(histories, st.data())
def test_rows_can_be_taken_in_any_order(contexts, data):
    rows = np.array(data.draw(st.lists(st.integers(0, len(contexts) - 1), min_size=1)))
    columns, encoder = Columns.from_contexts(contexts), fitted(*contexts)
    np.testing.assert_array_equal(encoder.matrix(columns.take(rows)), encoder.matrix(columns)[rows])


def test_rare_levels_share_the_same_positions_in_the_matrix_and_in_the_core():
    contexts = [{"age": 0.25, "user": f"ü{number}"} for number in range(400)]
    encoder = fitted(*contexts)
    matrix = encoder.matrix(Columns.from_contexts(contexts))
    assert encoder.n_features == 1 + 128 + 64
    assert (matrix[:, 0] == 0.25).all()
    np.testing.assert_array_equal(
        matrix, [encoder.vocabulary.encode(context) for context in contexts]
    )


def test_numpy_values_and_time_zones_encode_as_plain_ones():
    noon = datetime(2024, 3, 1, 12)
    paris = datetime(2024, 3, 1, 13, tzinfo=timezone(timedelta(hours=1)))
    plain = {"n": 3, "f": 0.5, "b": True, "s": "x", "l": ["a"], "t": noon}
    fancy = {"n": np.int8(3), "f": np.float32(0.5), "b": np.True_, "s": np.str_("x"), "l": {"a"}}
    fancy["t"] = paris
    encoder = fitted(plain)
    for context in (fancy, load_context(core.context_json(fancy))):
        np.testing.assert_array_equal(
            encoder.vocabulary.encode(context), encoder.vocabulary.encode(plain)
        )
    levels = {key: list(own) for key, own in encoder.data["categories"].items()}
    assert (levels["t.hour"], levels["t.weekday"]) == (["12"], ["04"])


@pytest.mark.parametrize(
    ("value", "error"),
    [(float("inf"), ValueError), (10**400, ValueError)]
    + [(value, TypeError) for value in (b"x", [1, "a"], 1j, np.zeros((2, 2)))],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_value_is_named(value, error):
    with pytest.raises(error, match="'price'"):
        fitted({"price": 1.0}).vocabulary.encode({"new": "x", "price": value})


@pytest.mark.parametrize("context", [{3: 1.0}, {3: None}, [1.0], None])
def test_a_context_is_a_dict_with_string_keys(context):
    with pytest.raises(TypeError, match=r"strings|dict"):
        fitted({"price": 1.0}).vocabulary.encode(context)


def test_an_encoder_standardises_and_flags_missing_numbers():
    columns = Columns.from_contexts([{"a": 10, "b": 1}, {"a": 30, "b": 0}, {"b": 1}])
    matrix = Encoder.fit(columns, scale=True).matrix(columns)
    assert matrix.tolist() == [[-1, 0, 1], [1, 0, 0], [0, 1, 1]]


def test_many_rare_numbers_leave_a_logs_rows_sparse():
    columns = Columns.from_contexts([{f"word {row}": 3} for row in range(300)])
    matrix = Encoder.fit(columns, scale=True, may_be_sparse=True).matrix(columns)
    assert matrix.shape == (300, 300)
    assert matrix.sum(axis=1).tolist() == [1] * 300


def test_one_that_has_been_used_can_be_pickled():
    encoder = fitted({"a": 1}, {"b": "x"})
    x = encoder.vocabulary.encode({"a": 3, "b": "x"})
    assert (
        pickle.loads(pickle.dumps(encoder)).vocabulary.encode({"a": 3, "b": "x"}).tolist()
        == x.tolist()
    )


def test_format_1_still_loads_and_hashes_as_it_did():
    saved = json.loads((FIXTURES / "encoder_v1.json").read_text())
    x = Encoder(saved["encoder"]).vocabulary.encode(saved["context"])
    assert x.tolist() == saved["vector"]
    with pytest.raises(ValueError, match="format 2"):
        Encoder({**saved["encoder"], "version": 2})
