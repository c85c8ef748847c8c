import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, problem


class OwnStream(nb.Stream):
    """A user's stream, in blocks of a given size, that does not say how long it is."""

    n_features, n_arms = N_FEATURES, N_ARMS

    def __init__(self, rounds, block_size):
        rng = np.random.default_rng(0)
        self.contexts, self.block_size = problem(rounds)[0], block_size
        self.means = rng.random((rounds, N_ARMS))
        self.rewards = (rng.random((rounds, N_ARMS)) < self.means).astype(float)
        self.available = rng.random((rounds, N_ARMS)) < 0.6
        self.available[:, 1] = True

    def blocks(self):
        for start in range(0, len(self.means), self.block_size):
            tables = self.contexts, self.rewards, self.means, self.available
            yield nb.Block(*(table[start : start + self.block_size] for table in tables))


def new_policy():
    return nb.NeuralBandit3(N_FEATURES, N_ARMS, models=[nb.Model(2), nb.Model(3)], seed=0)


def test_totals_equal_a_direct_count():
    stream = OwnStream(2345, 500)
    result = nb.run(new_policy(), stream, trace=True)
    played = np.arange(2345), result.trace.arms
    offered = np.where(stream.available, stream.means, np.nan)
    regret = np.nanmax(offered, axis=1) - stream.means[played]

    assert stream.available[played].all()
    np.testing.assert_array_equal(result.trace.rewards, stream.rewards[played])
    assert (result.rounds, result.total_reward) == (2345, stream.rewards[played].sum())
    assert result.regret == pytest.approx(regret.sum())
    assert result.oracle_reward == pytest.approx(np.nanmax(offered, axis=1).sum())
    assert result.random_reward == pytest.approx(np.nanmean(offered, axis=1).sum())
    starts = np.append(0, result.curve.rounds[:-1])
    np.testing.assert_allclose(result.curve.regret, np.add.reduceat(regret, starts), atol=1e-9)
    np.testing.assert_allclose(result.curve.reward, np.add.reduceat(result.trace.rewards, starts))


@given(st.integers(1, 1300))
def test_results_do_not_depend_on_the_block_size_or_the_trace(block_size):
    whole = nb.run(new_policy(), OwnStream(1234, 1234), trace=True)
    split = nb.run(new_policy(), OwnStream(1234, block_size))
    assert (split.total_reward, split.regret) == (whole.total_reward, whole.regret)
    np.testing.assert_array_equal(split.curve.regret, whole.curve.regret)
    assert split.mean_reward(last=100) == whole.trace.rewards[-100:].mean()


@pytest.mark.parametrize("count", [1, 7, 1000, 25_000, 123_000, 123_457])
def test_mean_reward_is_exact_for_round_counts(count):
    stream = nb.Stream.from_labels(*problem(500), rounds=123_457, seed=0)
    rewards = nb.run(new_policy(), stream, trace=True).trace.rewards
    result = nb.run(new_policy(), stream)
    assert result.mean_reward(first=count) == pytest.approx(rewards[:count].mean(), abs=1e-12)
    assert result.mean_reward(last=count) == pytest.approx(rewards[-count:].mean(), abs=1e-12)


def test_mean_reward_says_when_it_is_not_exact():
    result = nb.run(new_policy(), nb.Stream.from_labels(*problem(500), rounds=50_000, seed=0))
    with pytest.warns(UserWarning, match="not exact"):
        result.mean_reward(last=12_345)
    with pytest.raises(ValueError, match="last"):
        result.mean_reward(last=50_001)
    with pytest.raises(ValueError, match="not both"):
        result.mean_reward(first=1, last=1)


def test_a_committees_trust_is_recorded_for_each_window():
    policy = new_policy()
    curve = nb.run(policy, nb.Stream.from_labels(*problem(500), rounds=5005, seed=0)).curve
    assert curve.model_probabilities.shape == (501, N_ARMS, 2)
    np.testing.assert_array_equal(curve.model_probabilities[-1], policy.model_probabilities)


def test_a_stream_that_does_not_fit_is_refused():
    stream = nb.Stream.from_labels(*problem(50))
    with pytest.raises(ValueError, match="4 arms, but this policy has 3"):
        nb.run(nb.NeuralBandit1(N_FEATURES, 3), stream)
    with pytest.raises(ValueError, match="6 features, but this policy has 2"):
        nb.run(nb.NeuralBandit1(2, N_ARMS), stream)
    with pytest.raises(TypeError, match="must be a Policy"):
        nb.run(nb.NeuralBandit1, stream)


@pytest.mark.parametrize(
    "table, value, message",
    [
        ("rewards", 2, r"needs rewards in \[0, 1\], but the stream pays 2 .*AdaptiveBandit"),
        ("rewards", np.inf, "rewards must be in"),
        ("means", np.nan, "means must be in"),
        ("available", False, "row 3 of the block has no available arm"),
        ("contexts", np.nan, "row 3 is NaN"),
    ],
)
def test_a_bad_block_is_refused(table, value, message):
    stream = OwnStream(10, 10)
    getattr(stream, table)[3] = value
    with pytest.raises(ValueError, match=message):
        nb.run(new_policy(), stream)


def test_a_policy_that_needs_a_range_is_refused_before_it_plays():
    stream, policy = OwnStream(10, 10), new_policy()
    stream.rewards[9, 0] = -1
    with pytest.raises(ValueError, match="pays -1 for arm 0"):
        nb.run(policy, stream)
    assert pickle.dumps(policy) == pickle.dumps(new_policy())


def test_regret_is_right_where_every_arm_is_expected_to_lose():
    stream = OwnStream(100, 100)
    usual = nb.run(new_policy(), stream)
    stream.means -= 5
    lower = nb.run(new_policy(), stream)
    assert lower.regret == pytest.approx(usual.regret)
    assert lower.oracle_reward == pytest.approx(usual.oracle_reward - 500)


def test_progress_goes_to_standard_error_and_by_default_only_to_a_terminal(capsys):
    nb.run(new_policy(), OwnStream(10, 10))
    assert capsys.readouterr() == ("", "")
    nb.run(new_policy(), OwnStream(10, 10), progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "rounds" in err


ENDLESS_RUN = """
import signal
import neuralbandit as nb
signal.signal(signal.SIGINT, signal.default_int_handler)
stream = nb.Stream.from_means(*nb.datasets.synthetic(), rounds=10**14)
nb.run(nb.NeuralBandit2(20, 10), stream, progress=True)
"""


def test_ctrl_c_stops_an_endless_run():
    with subprocess.Popen([sys.executable, "-c", ENDLESS_RUN], stderr=subprocess.PIPE) as process:
        try:
            process.stderr.read(300)  # a few updates of the bar
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
