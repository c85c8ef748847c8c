"""Each baseline beside its paper's formulas, written plainly in NumPy, or beside a peer."""

import math
from collections import defaultdict

import numpy as np
import pytest
from mabwiser.mab import MAB, LearningPolicy
from scipy import integrate, stats

import neuralbandit as nb
from neuralbandit import baselines
from support import N_ARMS, N_FEATURES, problem

ARMS = np.arange(N_ARMS)


def rounds_of(policy, contexts):
    """Yields each round once it is decided, and teaches it when the caller comes back."""
    rng = np.random.default_rng(0)
    for x in contexts:
        decision = policy.choose(x)
        is_right = decision.arm == (x[0] > 0) + 2 * (x[1] > 0)
        reward = rng.uniform(0.5, 1) if is_right else rng.choice([0, 0.3])
        yield x, decision, reward
        policy.learn(x, decision, reward)


def real_contexts(rows):
    rng = np.random.default_rng(1)
    return rng.normal(size=(rows, N_FEATURES)) * (rng.random((rows, N_FEATURES)) < 0.7)


def gamma_greedy(scores, gamma):
    return (1 - gamma) * (scores.argmax() == ARMS) + gamma / N_ARMS


@pytest.mark.parametrize("bias", [False, True])
def test_banditron(bias):
    policy = baselines.Banditron(N_FEATURES, N_ARMS, gamma=0.3, bias=bias, seed=0)
    weights = np.zeros((N_ARMS, N_FEATURES + 1))
    for x, decision, reward in rounds_of(policy, real_contexts(400)):
        features = np.append(x, bias)
        scores = weights @ features
        np.testing.assert_allclose(policy.scores(x), scores, atol=1e-9)
        chance = gamma_greedy(scores, 0.3)[decision.arm]
        assert decision.probability == pytest.approx(chance)
        steps = reward * (decision.arm == ARMS) / chance - (scores.argmax() == ARMS)
        weights += np.outer(steps, features)


class Regressions:
    """Solves the normal equations afresh for each prediction."""

    def __init__(self, ridge, bias):
        self.bias = bias
        self.A = np.tile(ridge * np.eye(N_FEATURES + 1), (N_ARMS, 1, 1))
        self.b = np.zeros((N_ARMS, N_FEATURES + 1))

    def predict(self, x):
        x = np.append(x, self.bias)
        solved = np.array([np.linalg.solve(A, x) for A in self.A])
        return (solved * self.b).sum(axis=1), np.sqrt(solved @ x)

    def update(self, x, arm, reward):
        x = np.append(x, self.bias)
        self.A[arm] += np.outer(x, x)
        self.b[arm] += reward * x


@pytest.mark.parametrize("ridge, bias", [(1.0, False), (0.05, True)])
def test_lin_ucb(ridge, bias):
    policy = baselines.LinUCB(N_FEATURES, N_ARMS, alpha=0.7, ridge=ridge, bias=bias)
    naive = Regressions(ridge, bias)
    for x, decision, reward in rounds_of(policy, real_contexts(300)):
        mean, deviation = naive.predict(x)
        bounds = mean + 0.7 * deviation
        np.testing.assert_allclose(policy.scores(x), bounds, atol=1e-9)
        assert bounds[decision.arm] == pytest.approx(bounds.max())
        naive.update(x, decision.arm, reward)


def test_lin_ucb_scores_as_mabwiser_does_on_the_same_history():
    rng = np.random.default_rng(0)
    contexts = rng.normal(size=(2050, 40))  # wide enough for several of the kernel's blocks
    arms, rewards = rng.integers(N_ARMS, size=2000), rng.random(2000)
    policy = baselines.LinUCB(40, N_ARMS, alpha=0.7, ridge=2.0, bias=False)
    for x, arm, reward in zip(contexts[:2000], arms, rewards, strict=True):
        policy.learn(x, nb.Decision(arm, 1 / N_ARMS), reward)
    peer = MAB(ARMS.tolist(), LearningPolicy.LinUCB(alpha=0.7, l2_lambda=2.0))
    peer.fit(arms, rewards, contexts[:2000])
    expected = [list(row.values()) for row in peer.predict_expectations(contexts[2000:])]
    np.testing.assert_allclose(policy.scores(contexts[2000:]), expected, atol=1e-9)


def test_contextual_thompson():
    policy = baselines.ContextualThompson(N_FEATURES, N_ARMS, alpha=0.6, ridge=0.5, seed=0)
    naive = Regressions(0.5, bias=True)
    for x, decision, reward in rounds_of(policy, real_contexts(60)):
        mean, deviation = naive.predict(x)
        np.testing.assert_allclose(policy.scores(x), mean, atol=1e-9)

        draws = stats.norm(mean[:, None], 0.6 * deviation[:, None])
        grid = mean[decision.arm] + deviation[decision.arm] * np.linspace(-6, 6, 4001)
        others_below = np.delete(draws.cdf(grid), decision.arm, axis=0).prod(axis=0)
        chance = integrate.trapezoid(draws.pdf(grid)[decision.arm] * others_below, grid)
        assert decision.probability == pytest.approx(chance, abs=1e-6)
        naive.update(x, decision.arm, reward)


class Ucb1:
    def __init__(self):
        self.plays, self.rewards = np.zeros(N_ARMS), np.zeros(N_ARMS)

    def check(self, policy, x, decision, alpha):
        tried = self.plays >= 1
        bonus = np.sqrt(2 * math.log(max(self.plays.sum(), 1)) / self.plays[tried])
        bounds = np.full(N_ARMS, np.inf)
        bounds[tried] = self.rewards[tried] / self.plays[tried] + alpha * bonus
        np.testing.assert_allclose(policy.scores(x)[tried], bounds[tried])
        assert bounds[decision.arm] == pytest.approx(bounds.max())

    def count(self, arm, reward):
        self.plays[arm] += 1
        self.rewards[arm] += reward


def test_ucb():
    policy, naive = baselines.UCB(N_FEATURES, N_ARMS, alpha=1.0), defaultdict(Ucb1)
    for x, decision, reward in rounds_of(policy, 2.5 * problem(1000)[0]):
        naive[tuple(x)].check(policy, x, decision, alpha=1.0)
        naive[tuple(x)].count(decision.arm, reward)


def test_uct():
    policy = baselines.UCT(N_FEATURES, N_ARMS, alpha=0.5, split_after=16)
    leaves, next_values = {(): Ucb1()}, defaultdict(list)  # by the features that lead there
    for x, decision, reward in rounds_of(policy, problem(1500)[0]):
        (path,) = (path for path in leaves if path == tuple(x[: len(path)]))
        leaves[path].check(policy, x, decision, alpha=0.5)
        leaves[path].count(decision.arm, reward)
        next_values[path] += x[len(path) : len(path) + 1].tolist()
        if len(next_values[path]) == 16:
            parent = leaves.pop(path)
            for value in (0, 1):
                share = max(next_values[path].count(value) / 16, 0.1)
                child = leaves[(*path, value)] = Ucb1()
                child.plays, child.rewards = share * parent.plays, share * parent.rewards
    assert len(leaves) == 2**N_FEATURES


def test_exp3():
    policy, weights = baselines.Exp3(N_FEATURES, N_ARMS, gamma=0.2, seed=0), np.ones(N_ARMS)
    for x, decision, reward in rounds_of(policy, np.ones((2500, N_FEATURES))):
        chances = 0.8 * weights / weights.sum() + 0.2 / N_ARMS
        assert np.allclose(policy.probabilities(x), chances, rtol=1e-9)
        weights[decision.arm] *= math.exp(0.2 * reward / chances[decision.arm] / N_ARMS)
    assert weights.max() > math.exp(64)  # so the core has had to rescale its own


def check_exp4(policy, contexts, advice_for, teach=lambda *round: None):
    weights = np.ones(3)
    for x, decision, reward in rounds_of(policy, contexts):
        advice = advice_for(x)
        chances = 0.8 * weights @ advice / weights.sum() + 0.2 / N_ARMS
        np.testing.assert_allclose(policy.probabilities(x), chances)
        np.testing.assert_allclose(policy.model_probabilities, weights / weights.sum())
        weights *= np.exp(0.2 * advice[:, decision.arm] * reward / chances[decision.arm] / N_ARMS)
        teach(x, decision, reward)


def test_exp4_over_a_users_experts():
    policy = baselines.Exp4(3 * N_ARMS, N_ARMS, experts=3, gamma=0.2, seed=0)
    advice = np.random.default_rng(0).dirichlet(np.ones(N_ARMS), (300, 3))
    check_exp4(policy, advice.reshape(300, -1), lambda x: x.reshape(3, N_ARMS))


def test_exp4_over_models():
    models = [nb.Model(hidden, 0.5, seed=hidden) for hidden in (2, 3, 5)]
    policy = baselines.Exp4(N_FEATURES, N_ARMS, experts=models, gamma=0.2, seed=0)
    experts = [nb.NeuralBandit2(N_FEATURES, N_ARMS, models=[each], max_weight=1) for each in models]

    def teach(x, decision, reward):
        for expert in experts:
            expert.learn(x, decision, reward)

    def advice_for(x):
        return np.eye(N_ARMS)[[expert.scores(x).argmax() for expert in experts]]

    check_exp4(policy, real_contexts(200), advice_for, teach)


def test_epoch_greedy_learns_from_its_uniform_rounds_alone():
    network = {"hidden": 3, "learning_rate": 0.5, "bias": True, "seed": 0}
    policy = baselines.EpochGreedy(N_FEATURES, N_ARMS, exploitation=1.0, **network)
    twin = nb.NeuralBandit1(N_FEATURES, N_ARMS, max_weight=1, **network)
    contexts, labels = problem(3000)
    taught, expected_epochs = [], 0.0
    for x, label in zip(contexts, labels, strict=True):
        scores, decision = policy.scores(x), policy.choose(x)
        explores = 1 / (1 + math.sqrt(len(taught) / N_ARMS))
        assert decision.probability == pytest.approx(gamma_greedy(scores, explores)[decision.arm])
        expected_epochs += explores
        policy.learn(x, decision, float(decision.arm == label))
        if (policy.scores(x) != scores).any():
            taught.append(decision.arm == scores.argmax())
            twin.learn(x, decision, float(decision.arm == label))
    np.testing.assert_allclose(policy.scores(contexts), twin.scores(contexts), atol=1e-5)
    assert len(taught) == pytest.approx(expected_epochs, rel=0.15)
    assert np.mean(taught) == pytest.approx(1 / N_ARMS, abs=0.07)
