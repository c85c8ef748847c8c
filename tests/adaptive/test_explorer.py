"""The explorer alone: from forecasts to probabilities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit

from native import probes

candidate = st.tuples(
    st.floats(-30, 30), st.floats(1e-6, 15), st.floats(-1e6, 1e6) | st.just(0), st.floats(0, 0.3)
)
offers = st.lists(candidate, min_size=1, max_size=40).map(np.transpose)
pendings = st.floats(0, 1e9) | st.just(0)


def explore(log_odds, deviations, penalties=0, shares=0, pending=0, even=0.0, taken=()):
    offer = np.broadcast_arrays(log_odds, deviations, penalties, shares)
    return np.array(probes.adaptive.explore([row.tolist() for row in offer], pending, even, taken))


@given(offers, pendings, st.floats(0, 0.6))
def test_probabilities_sum_to_one_and_keep_the_even_share(offer, pending, even):
    probabilities = explore(*offer, pending, even)
    assert probabilities.sum() == pytest.approx(1, abs=1e-12)
    assert probabilities.min() >= even / len(probabilities)


@given(offers, pendings, st.data())
def test_a_later_slot_is_a_first_slot_among_those_left(offer, pending, data):
    order = data.draw(st.permutations(range(offer.shape[1])))
    count = data.draw(st.integers(0, len(order) - 1))
    taken, left = order[:count], order[count:]
    probabilities = explore(*offer, pending, taken=taken)
    assert not probabilities[taken].any()
    np.testing.assert_allclose(probabilities[left], explore(*offer[:, left], pending), atol=1e-4)


@pytest.mark.parametrize("pending", [0, 300, 10_000, 200_000])
def test_it_follows_the_formula_in_the_docs(pending):
    log_odds, deviations = np.array([-3, -3.3, -3.6, -5]), np.array([0.1, 0.2, 0.3, 0.2])
    penalties = np.array([0.001, 0, 0, 0])
    optimism = (1.2 + 0.6 * np.log(deviations / deviations.min())) / len(log_odds) ** 0.12
    means = expit(log_odds) - penalties
    bonuses = expit(log_odds + optimism * deviations) - expit(log_odds)
    narrowings = 0.1 + 0.5 * pending * deviations * bonuses / optimism

    def weights(level):
        return np.maximum((bonuses / (level - means)) ** 2 - 1, 0) / narrowings

    level = brentq(lambda level: weights(level).sum() - 1, means.max() + 1e-9, 1)
    found = explore(log_odds, deviations, penalties, pending=pending)
    np.testing.assert_allclose(found, weights(level), atol=1e-3)


def test_an_arm_that_might_be_the_best_is_played_and_one_that_cannot_be_is_not():
    assert explore([-3, -3.3, -3.3], [0.02, 0.25, 0.02]).tolist() == [0, 1, 0]


def test_an_uncertain_arm_gets_about_as_many_pending_decisions_in_any_batch():
    spent = [n * explore([-3, -3.3], [0.02, 0.25], pending=n)[1] for n in (10**4, 10**5, 10**6)]
    assert 500 < min(spent) < max(spent) < 1.5 * min(spent)


def test_a_suspected_arm_gets_the_share_that_is_asked_for_it():
    assert explore([0, -5], 0.01, shares=[0, 0.2])[1] == pytest.approx(0.2)
