"""The forecaster alone, on arms that are played at random."""

import numpy as np
import pytest
from scipy.special import expit

from native import probes

APPEAL = np.array([[0.6, 0, -0.3], [-0.4, 0.5, 0]])  # by segment and arm
SEGMENTS = np.eye(2).tolist()


def teach(forecaster, rounds, level=-2.5, appeal=APPEAL, arms=(0, 1, 2), seed=0):
    rng = np.random.default_rng(seed)
    segments, played = rng.integers(2, size=rounds), rng.choice(arms, rounds)
    rewards = rng.random(rounds) < expit(level + appeal[segments, played])
    for segment, arm, reward in zip(segments.tolist(), played.tolist(), rewards, strict=True):
        forecaster.learn(SEGMENTS[segment], arm, float(reward), 0, 1, 0)
    return forecaster


def forecasts(forecaster):
    """The log odds and the deviations, each by segment and arm."""
    return np.transpose([forecaster.forecast(x) for x in SEGMENTS], (1, 0, 2))


def contrasts(log_odds):
    return log_odds - log_odds.mean(axis=1, keepdims=True)


@pytest.fixture
def taught():
    return teach(probes.adaptive.Forecaster(2, 3), 30_000)


def test_its_means_and_deviations_are_those_that_counting_gives(taught):
    log_odds, deviations = forecasts(taught)
    rates = expit(APPEAL - 2.5)
    standard_errors = 1 / np.sqrt(5000 * rates * (1 - rates))
    assert (np.abs(log_odds - (APPEAL - 2.5)) < 3 * standard_errors).all()
    # Less for what the arms share, and more since the weights may wander.
    assert (0.7 * standard_errors < deviations).all()
    assert (deviations < 2.5 * standard_errors).all()


def test_it_doubts_the_arm_that_it_has_seen_least():
    forecaster = teach(probes.adaptive.Forecaster(2, 3), 10_000, arms=[0] * 50 + [1] * 50 + [2])
    deviations = forecasts(forecaster)[1]
    assert (deviations[:, 2] > 2.5 * deviations[:, :2].max(axis=1)).all()


@pytest.mark.parametrize(
    ("level", "appeal"),
    [(-99, APPEAL), (1, 0 * APPEAL), (-3.7, APPEAL)],
    ids=["outage", "bots", "night"],
)
def test_what_moves_all_arms_costs_it_nothing_of_what_tells_them_apart(taught, level, appeal):
    before = forecasts(taught)[0]
    during = forecasts(teach(taught, 10_000, level, appeal, seed=1))[0]
    assert np.mean(during - before) == pytest.approx(max(level + 2.5, -6), abs=1)
    after = forecasts(teach(taught, 1500, seed=2))[0]
    np.testing.assert_allclose(contrasts(after), contrasts(before), atol=0.2)
    assert after.mean() == pytest.approx(before.mean(), abs=0.4)


def test_a_slot_that_is_seldom_seen_does_not_count_against_its_arm():
    rng, forecaster = np.random.default_rng(0), probes.adaptive.Forecaster(2, 2)
    for swapped in rng.random(10_000) < 0.1:
        for position in (0, 1):
            reward = rng.random() < expit(-2 - 1.2 * position)
            forecaster.learn(SEGMENTS[0], position ^ int(swapped), float(reward), position, 1, 0)
    np.testing.assert_allclose(forecaster.forecast(SEGMENTS[0])[0], -2, atol=0.2)


@pytest.mark.parametrize("arm", [-1, 0], ids=["all arms", "one arm"])
def test_a_reaction_opens_the_question_and_can_be_undone(arm):
    """A network that has weight goes on learning meanwhile, so not every run is restored."""
    errors = []
    for seed in range(5):
        taught = teach(probes.adaptive.Forecaster(2, 3), 30_000, seed=seed)
        log_odds, deviations = forecasts(taught)
        taught.react(arm)
        assert (forecasts(taught)[1][:, 0] > 3 * deviations[:, 0]).all()
        teach(taught, 500, appeal=-APPEAL, seed=10 + seed)
        taught.undo()
        after = forecasts(taught)
        errors.append([np.abs(after[0] - log_odds).max(), np.abs(after[1] / deviations - 1).max()])
    assert (np.median(errors, axis=0) < [0.2, 0.1]).all()


@pytest.mark.parametrize("miss", [0, -2], ids=["sparse", "dense"])
@pytest.mark.parametrize("first_exposure", [1, 0.4])
def test_a_decision_that_teaches_in_several_updates_counts_once(miss, first_exposure):
    rng, rates = np.random.default_rng(0), np.array([0.1, 0.2])
    at_once, in_parts = probes.adaptive.Forecaster(2, 2), probes.adaptive.Forecaster(2, 2)
    arms = rng.integers(2, size=8000).tolist()
    paid = (rng.random(8000) < rates[arms]) * rng.uniform(10, 30, 8000)
    early = paid * (rng.random(8000) < 0.4)
    for row, arm in enumerate(arms):
        at_once.learn(SEGMENTS[0], arm, miss + paid[row], 0, 1, row + 1)
        first = first_exposure * miss + early[row]
        in_parts.learn(SEGMENTS[0], arm, first, 0, first_exposure, row + 1)
        old = row - 20
        rest = (1 - first_exposure) * miss + paid[old] - early[old]
        if old >= 0 and (rest or first_exposure < 1):
            in_parts.learn(SEGMENTS[0], arms[old], rest, 0, 1 - first_exposure, old + 1)
    np.testing.assert_allclose(at_once.scores(SEGMENTS[0]), miss + 20 * rates, atol=0.4)
    np.testing.assert_allclose(in_parts.scores(SEGMENTS[0]), at_once.scores(SEGMENTS[0]), atol=0.3)


def test_erasing_a_decision_wipes_every_update_of_it(taught):
    secret = 0.123456789
    for reward, exposure in ((0, 1), (1, 0), (1, 0)):
        taught.learn([secret, 0], 0, reward, 0, exposure, 7)
        teach(taught, 10)
    assert np.float64(secret).tobytes() in taught.state_without(8)
    assert np.float64(secret).tobytes() not in taught.state_without(7)
