import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import neuralbandit as nb
from support import FIXTURES, problem

bandit = pytest.importorskip("river.bandit")


def quick(n_features, n_arms, seed):
    return nb.NeuralBandit1(n_features, n_arms, learning_rate=1.0, gamma=0.1, bias=True, seed=seed)


def history(rows):
    X, y = problem(rows)
    for x, label, arm in zip(X, y, np.random.default_rng(1).integers(0, 4, rows), strict=True):
        yield list("abcd"), {"first": x[0], "second": str(x[1])}, "abcd"[arm], float(arm == label)


def test_it_learns_in_rivers_replay_and_clones_untrained():
    policy = nb.integrations.river.Policy(quick, seed=0)
    total, used = bandit.evaluate_offline(policy, history(4000))
    assert total.get() / used > 0.6
    assert bandit.evaluate_offline(policy.clone(), history(4000))[0].get() == total.get()
    assert sorted(policy.ranking) == list("abcd")


class Slots:
    """As much of a Gymnasium environment as River uses. Arm 2 pays."""

    action_space = SimpleNamespace(n=3, seed=int)

    def reset(self, seed):
        self.steps = 0

    def step(self, arm):
        self.steps += 1
        return None, float(arm == 2), False, self.steps == 300, {}


def test_it_plays_in_rivers_loop_without_contexts():
    policy = nb.integrations.river.Policy(quick, seed=0)
    steps = list(bandit.evaluate([policy], Slots(), n_episodes=1, seed=0))
    assert np.mean([step["reward"] for step in steps[-100:]]) > 0.8


def test_arms_may_come_and_go():
    policy = nb.integrations.river.Policy(nb.NeuralBandit1, seed=0)
    assert policy.pull(["a"], {"x": 1}) == "a"
    policy.update("z", {"x": float("nan")}, 1.0)
    assert pickle.loads(pickle.dumps(policy)).pull(["b", "c"], {"y": "new"}) in ("b", "c")


@pytest.mark.parametrize("version", [1, 2])
def test_a_policy_that_a_release_pickled_knows_what_it_had_learnt(version):
    policy = pickle.loads((FIXTURES / f"river_v{version}.pickle").read_bytes())
    for _ in range(2):  # and then as this release pickles it
        assert [policy.pull(["FR", "US"], {"from": arm}) for arm in ("US", "FR")] == ["US", "FR"]
        policy.update("DE", {"from": "DE"}, 1.0)
        policy = pickle.loads(pickle.dumps(policy))
