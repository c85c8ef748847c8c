"""The change detector alone, beside fixed forecasts that follow the level exactly."""

import numpy as np
import pytest
from scipy.special import expit, logit

from native import probes

FORECASTS = np.array([-1.0, -2, -2.3, -2.5])
EDGES = FORECASTS - logit(expit(FORECASTS).mean())


def first_alarm(detector, truth, levels, former=None):
    """Plays the leader, but for a little exploration and what the detector asks for."""
    rng = np.random.default_rng(len(levels))
    for number, (level, chance, luck) in enumerate(
        zip(levels, *rng.random((2, len(levels))), strict=True)
    ):
        probabilities = [0.002 + detector.probing(arm) for arm in (1, 2, 3)]
        probabilities.insert(0, 1 - sum(probabilities))
        arm = int(np.searchsorted(np.cumsum(probabilities[:-1]), chance))
        reward = float(luck < expit(truth[arm] + level))
        seen = FORECASTS[arm] + level, EDGES[arm], level, None if former is None else former[arm]
        if alarm := detector.observe(arm, probabilities[arm], reward, *seen):
            return number, *alarm
    return None


@pytest.fixture
def detector():
    detector = probes.adaptive.ChangeDetector(4)
    assert first_alarm(detector, FORECASTS, np.zeros(10_000)) is None
    return detector


def test_a_moving_level_raises_no_alarm_and_buys_little_traffic(detector):
    levels = np.r_[np.sin(np.arange(15_000) / 1000), np.full(2000, -7), np.zeros(2000)]
    assert first_alarm(detector, FORECASTS, levels) is None
    assert sum(map(detector.probing, range(4))) < 0.02


def test_it_notices_a_swap_and_dates_it(detector):
    """The level follows the leader down after a while, as if all arms had fallen."""
    truth = np.array([-1.8, -1.5, -1.8, -1.8])
    assert first_alarm(detector, truth, np.zeros(250)) is None
    number, arm, rounds_ago = first_alarm(detector, truth + 0.8, np.full(2000, -0.8))
    assert arm == -1
    assert rounds_ago == pytest.approx(250 + number, abs=100)


def test_a_suspicion_ends_when_the_leader_refutes_it():
    """The others are all alike, so their own rewards fit a swap as well as none."""
    detector, others = probes.adaptive.ChangeDetector(3), logit(0.1)
    for number in range(1000):
        detector.observe(0, 1, float(number % 10 < 3), logit(0.3), 0.8, 0, None)
    for number in range(150):
        assert detector.observe(0, 1, float(number % 10 == 0), logit(0.3), 0.8, 0, None) is None
    assert detector.probing(1) > 0.13
    for number in range(1000):
        detector.observe(0, 0.6, float(number % 10 < 3), logit(0.3), 0.8, 0, None)
        detector.observe(1 + number % 2, 0.2, float(number % 11 == 0), others, -0.55, 0, None)
    assert detector.probing(1) < 0.01


def test_it_notices_that_the_leader_alone_has_fallen(detector):
    assert first_alarm(detector, [-4, *FORECASTS[1:]], np.zeros(1000))[1] == 0


def test_it_notices_that_a_neglected_arm_has_become_the_best(detector):
    assert first_alarm(detector, [*FORECASTS[:3], 0], np.zeros(10_000))[1] == 3


def test_suspicion_of_an_arm_grows_while_it_is_not_played(detector):
    before = detector.probing(3)
    for number in range(20_000):
        detector.observe(0, 1, float(number % 4 == 0), logit(0.25), EDGES[0], 0, None)
    assert detector.probing(3) > 2 * before


@pytest.mark.parametrize(("truth", "regrets"), [(FORECASTS + 1, True), (FORECASTS, False)])
def test_it_regrets_an_alarm_if_the_former_forecasts_prove_better(detector, truth, regrets):
    first_alarm(detector, truth, np.zeros(500), former=FORECASTS + 1)
    assert detector.regrets_alarm() == regrets


def test_a_runner_up_that_holds_steady_shows_that_the_leader_has_fallen():
    """The level has followed the leader down, and so has lowered every forecast."""
    detector = probes.adaptive.ChangeDetector(3)
    for number in range(1000):
        detector.observe(0, 1, float(number % 2), 0, 0.5, 0, None)
    for number in range(30):
        detector.observe(0, 1, float(number % 4 == 0), 0, 0.5, 0, None)
    assert 0.0005 < detector.probing(1) < 0.01
    for number in range(80):
        detector.observe(1, 0.1, float(number % 5 < 2), -1.5, 0.1, -1.1, None)
    assert detector.probing(2) > 0.1
