import numpy as np
import pandas as pd
import pytest

from neuralbandit._data.logs.decisions import Served
from neuralbandit._data.logs.log import Log
from records import log_of

CONTEXTS = [{"a": True, "q": "'; --"}, {"a": None, "tags": ["x", "😀"]}, {}]


@pytest.fixture
def log():
    return log_of(
        CONTEXTS,
        ["hat", "bag", "hat"],
        [1, 0, 5],
        [0.5, 0.25, 1],
        arms=["hat", "bag"],
        available=[None, ["bag", "hat"], ["hat"]],
        times=[1, 2, 3],
    )


def test_a_log_returns_what_it_was_given(log):
    assert log.contexts == CONTEXTS
    assert log.actions == ["hat", "bag", "hat"]
    assert log.available == [("hat", "bag"), ("hat", "bag"), ("hat",)]
    assert log.rewards.tolist() == [1, 0, 5]


def test_a_slice_keeps_the_arms_and_the_encoding(log):
    tail = log[1:]
    assert (len(tail), tail.arms, tail.times.tolist()) == (2, log.arms, [2, 3])
    np.testing.assert_array_equal(tail.encode(), log.encode()[1:])
    np.testing.assert_array_equal(tail.encode(CONTEXTS[0]), log.encode()[0])


def test_a_log_may_be_empty():
    assert len(log_of([], [], [], [], arms=["a"], available=[], times=[])) == 0


@pytest.mark.parametrize("as_given", [list, np.array, pd.Series])
def test_a_mask_keeps_its_rows_the_arms_and_the_encoding(log, as_given):
    kept = log[as_given([False, True, True])]
    assert (kept.contexts, kept.actions) == (CONTEXTS[1:], ["bag", "hat"])
    assert (kept.available, kept.times.tolist()) == (log.available[1:], [2, 3])
    np.testing.assert_array_equal(log[[True, False, True]].encode(), log.encode()[::2])
    np.testing.assert_array_equal(kept.encode(), log.encode()[1:])


@pytest.mark.parametrize("rows", [0, [0, 1, 1], slice(0, 3, 2), "reward", [[True]] * 3, None])
def test_rows_are_picked_only_by_a_slice_or_a_mask(log, rows):
    with pytest.raises(TypeError, match="slice of adjacent rows"):
        log[rows]


def test_a_mask_of_another_length_is_refused(log):
    with pytest.raises(ValueError, match="mask has 2 rows, but the log has 3"):
        log[[True, False]]


def served(rows, arms=()):
    return Log._from_served(rows, arms=arms, reward_range=(0, 1), origin="test")


def test_a_slot_is_offered_what_the_earlier_slots_left():
    sport, art = {"topic": "sport"}, {"topic": "art"}
    offer, ranking = [("a", sport), ("b", art), ("c", None)], [1, 2, 0]
    log = served([Served({}, offer, ranking[j], j, 0, 0.5, j, ranking) for j in range(3)])
    assert (log.actions, log.positions.tolist()) == (["b", "c", "a"], [0, 1, 2])
    assert log.available == [("a", "b", "c"), ("a", "c"), ("a",)]
    assert log[log.positions == 1].candidates == [{"a": sport, "c": {}}]
    assert len(log._decisions.offers) == 1


def test_a_row_keeps_the_description_that_was_shown():
    cheap, dear = {"price": 1}, {"price": 2}
    offers = [[("a", cheap), ("b", cheap)], [("a", dear)], [(None, dear), (None, dear)]]
    log = served([Served({}, offer, len(offer) - 1, 0, 1, 0.5, 0) for offer in offers], ["b"])
    assert (log.arms, log.actions, log.positions) == (("b", "a"), ["b", "a", 1], None)
    assert log.candidates == [{"a": cheap, "b": cheap}, {"a": dear}, {0: dear, 1: dear}]


def test_served_arms_without_descriptions_make_a_plain_log():
    log = served([Served({}, [("gone", None), ("b", {})], 0, 0, 1, 0.5, 0)], ["a", "b"])
    assert (log.arms, log.actions) == (("a", "b", "gone"), ["gone"])
    assert (log.available, log.candidates) == ([("b", "gone")], None)
    assert len(served([])) == 0
