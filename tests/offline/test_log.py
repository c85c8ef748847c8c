import numpy as np
import pytest

from neuralbandit._offline.log import Log

CONTEXTS = [{"a": True, "q": "'; --"}, {"a": None, "tags": ["x", "😀"]}, {}]


@pytest.fixture
def log():
    return Log._from_records(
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
    assert len(Log._from_records([], [], [], [], arms=["a"], available=[], times=[])) == 0
