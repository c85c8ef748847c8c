"""The explorer alone: from forecasts to probabilities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from native import probes

LEAST_SHARE = 0.0002  # as docs/adaptive.md states it

candidate = st.tuples(st.floats(-30, 30), st.floats(1e-4, 15), st.floats(0, 0.3))
offers = st.lists(candidate, min_size=1, max_size=40).map(np.transpose)


def explore(log_odds, deviations, probing=None, even=0.0, taken=()):
    probing = np.zeros(len(log_odds)) if probing is None else probing
    return np.array(probes.adaptive.explore(log_odds, deviations, probing, even, taken))


@given(offers, st.floats(0, 0.3))
def test_probabilities_sum_to_one_and_keep_the_stated_least(offer, even):
    probabilities = explore(*offer, even)
    assert probabilities.sum() == pytest.approx(1, abs=1e-12)
    assert probabilities.min() >= (LEAST_SHARE + even) / len(probabilities)


@given(offers, st.data())
def test_a_later_slot_is_a_first_slot_among_those_left(offer, data):
    order = data.draw(st.permutations(range(offer.shape[1])))
    count = data.draw(st.integers(0, len(order) - 1))
    taken, left = order[:count], order[count:]
    probabilities = explore(*offer, taken=taken)
    assert not probabilities[taken].any()
    np.testing.assert_allclose(probabilities[left], explore(*offer[:, left]), rtol=1e-9)


def test_it_follows_the_formula_in_the_docs():
    log_odds, deviations = np.array([-3, -3.1, -3.4, -5]), np.array([0.05, 0.1, 0.3, 0.2])
    hopes = log_odds + (1.15 + 0.45 * np.log(deviations / deviations.min())) * deviations
    weights = (1 + (hopes.max() - hopes) / (0.12 * deviations)) ** -4
    expected = LEAST_SHARE / 4 + (1 - LEAST_SHARE) * weights / weights.sum()
    np.testing.assert_allclose(explore(log_odds, deviations), expected, rtol=1e-3)


def test_an_arm_that_might_be_the_best_is_played_and_one_that_cannot_be_is_not():
    leader, doubtful, known = explore([-3, -3.3, -3.3], [0.02, 0.25, 0.02])
    assert doubtful > leader
    assert known == pytest.approx(LEAST_SHARE / 3, rel=0.01)


def test_a_shift_that_all_arms_share_changes_nothing():
    log_odds, deviations = np.array([-3, -3.05, -3.2]), [0.1, 0.12, 0.2]
    np.testing.assert_allclose(
        explore(log_odds - 5, deviations), explore(log_odds, deviations), rtol=1e-3
    )


def test_a_suspected_arm_gets_the_share_that_is_asked_for_it():
    assert explore([0, -5], [0.01, 0.01], [0, 0.2])[1] == pytest.approx(0.2 + LEAST_SHARE / 2)
