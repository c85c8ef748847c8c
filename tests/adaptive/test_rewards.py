"""Any finite reward, in any unit: what AdaptiveBandit earns, and the intervals that it gives."""

import pickle

import numpy as np
import pytest

import neuralbandit as nb

ROUNDS = 12_000


def revenue(rng):
    """The arm with the fewest orders earns most."""
    rates, values = np.array([0.16, 0.1, 0.08]), np.array([20, 40, 80])
    orders = rng.random((ROUNDS, 1)) < rates
    return orders * values * rng.lognormal(-0.32, 0.8, (ROUNDS, 1)), rates * values


def a_few_large_orders(rng):
    """The best arm's usual order is the smallest."""
    usual, large = np.array([2, 1, 1.5]), np.array([0.01, 0.15, 0.02])
    sizes = usual + 30 * (rng.random((ROUNDS, 1)) < large)
    return (rng.random((ROUNDS, 1)) < 0.2) * sizes, 0.2 * (usual + 30 * large)


def clicks_worth_little_and_orders(rng):
    buyers = np.array([0.03, 0.1, 0.05])
    sizes = 0.05 + 50 * (rng.random((ROUNDS, 1)) < buyers)
    return (rng.random((ROUNDS, 1)) < 0.3) * sizes, 0.3 * (0.05 + 50 * buyers)


def clicks(rng):
    rates = np.array([0.05, 0.1, 0.06])
    return 1.0 * (rng.random((ROUNDS, 1)) < rates), rates


def clicks_and_penalties(rng):
    clicks, quits = np.array([0.2, 0.14, 0.05]), np.array([0.03, 0.001, 0.001])
    luck = rng.random((ROUNDS, 1))
    return np.where(luck < quits, -10.0, luck < quits + clicks), clicks - 10 * quits


def minus_latency(rng):
    means = -np.array([1.3, 1.0, 1.5])
    return means * rng.lognormal(-0.32, 0.8, (ROUNDS, 1)), means


def ratings(rng):
    chances = np.array([0.6, 0.7, 0.75])
    return 1.0 + rng.binomial(4, chances, (ROUNDS, 3)), 1 + 4 * chances


def rare_costs(rng):
    rates = np.array([0.1, 0.04, 0.08])
    return (rng.random((ROUNDS, 1)) < rates) * rng.uniform(-150, -50, (ROUNDS, 1)), -100 * rates


def revenue_less_postage(rng):
    rewards, means = revenue(rng)
    return rewards - [0, 0.5, 0.5], means - [0, 0.5, 0.5]


KINDS = [
    revenue,
    a_few_large_orders,
    clicks_worth_little_and_orders,
    clicks_and_penalties,
    minus_latency,
    ratings,
    rare_costs,
    revenue_less_postage,
]


def play(rewards, seed=0, policy=None):
    policy = policy or nb.AdaptiveBandit(1, rewards.shape[1], seed=seed)
    stream = nb.Stream.from_rewards(np.ones((len(rewards), 1)), rewards, shuffle=False)
    return policy, nb.run(policy, stream, trace=True).trace.arms


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_the_best_arm_and_scores_it_in_the_users_unit(kind):
    regrets, scores = [], []
    for seed in range(21):
        rewards, means = kind(np.random.default_rng(seed))
        policy, arms = play(rewards, seed)
        regrets.append((means.max() - means[arms].mean()) / (means.max() - means.mean()))
        scores.append(policy.scores([1]).max())
    assert np.median(regrets) < 0.25
    assert np.median(scores) == pytest.approx(means.max(), rel=0.15)


@pytest.mark.parametrize("kind", [revenue, minus_latency, clicks])
@pytest.mark.parametrize("unit", [2.0**-200, 2.0**200])
def test_the_unit_changes_no_decision(kind, unit):
    rewards = kind(np.random.default_rng(0))[0][:2000]
    (policy, arms), (scaled, same) = play(rewards), play(unit * rewards)
    np.testing.assert_array_equal(same, arms)
    np.testing.assert_allclose(scaled.scores([1]) / unit, policy.scores([1]))


@pytest.mark.parametrize("kind", [revenue, minus_latency, clicks, ratings])
@pytest.mark.parametrize("when", [0, 30, 3000])
def test_one_reward_a_million_times_too_large_does_not_win_for_good(kind, when):
    rewards, means = kind(np.random.default_rng(1))
    policy = play(rewards[:when])[0] if when else nb.AdaptiveBandit(1, 3, seed=0)
    policy.learn([1], policy.choose([1], [int(means.argmin())]), 1e6 * np.abs(rewards).max())
    arms = play(rewards[when:], policy=policy)[1]
    assert np.mean(arms[-3000:] == means.argmin()) < 0.2


@pytest.mark.parametrize("kind", [revenue, minus_latency])
def test_a_reload_is_exact_whatever_the_reward(kind):
    rewards = kind(np.random.default_rng(0))[0]
    policy = play(rewards[:700])[0]
    twin = pickle.loads(pickle.dumps(policy))
    for each in (policy, twin):
        play(rewards[700:2500], policy=each)
    assert pickle.dumps(twin) == pickle.dumps(policy)


def big_spenders(rng, noise):
    """Past spending moves every arm's reward a hundredfold, and the arms differ by a tenth."""
    X = np.column_stack([rng.lognormal(3, 1.2, ROUNDS), rng.normal(size=ROUNDS)])
    means = X[:, :1] ** 0.8 * [1, 0.9, 1.1, 0.95]
    return X, means * noise(rng, (ROUNDS, 1)), means


def minutes(rng, size):
    return rng.gamma(1.5, 1 / 1.5, size)


def profit(rng, size):
    return rng.normal(1, 1, size)


@pytest.mark.parametrize("noise", [minutes, profit])
def test_a_number_that_moves_every_arm_does_not_seem_to_tell_them_apart(noise):
    regrets, changes = [], 0
    for seed in range(12):
        X, rewards, means = big_spenders(np.random.default_rng(seed), noise)
        policy = nb.AdaptiveBandit(2, 4, seed=seed)
        stream = nb.Stream.from_rewards(X, rewards, shuffle=False)
        earned = means[np.arange(ROUNDS), nb.run(policy, stream, trace=True).trace.arms].mean()
        regrets.append((means[:, 2].mean() - earned) / (means[:, 2].mean() - means.mean()))
        changes += len(policy.changes)
    assert np.mean(regrets) < 0.3 and changes <= 3


def recency(rng):
    days = rng.lognormal(3, 1.2, (2 * ROUNDS, 1))
    return days, 0.5 - 1.1 * np.log(days + 0.5)


def pairs_of_categories(rng):
    country, device = rng.integers([[5], [3]], size=(2, 2 * ROUNDS))
    keenness = rng.normal(-2.5, 1, (5, 3, 1))[country, device]
    return np.hstack([np.eye(5)[country], np.eye(3)[device]]), keenness


@pytest.mark.parametrize("visitors", [recency, pairs_of_categories])
def test_keenness_that_is_not_linear_does_not_seem_to_tell_arms_apart(visitors):
    regrets = []
    for seed in range(16):
        X, log_odds = visitors(np.random.default_rng(seed))
        means = 1 / (1 + np.exp(-log_odds - [0, -0.2, 0.3, -0.1]))
        stream = nb.Stream.from_means(X, means, seed=seed)
        result = nb.run(nb.AdaptiveBandit(X.shape[1], 4, seed=seed), stream)
        regrets.append(result.regret / (result.oracle_reward - result.random_reward))
    assert np.mean(regrets) < 0.27


def test_a_reload_keeps_what_numbers_do_to_all_arms():
    X, rewards, _ = big_spenders(np.random.default_rng(0), profit)
    policy = nb.AdaptiveBandit(2, 4, seed=0)
    nb.run(policy, nb.Stream.from_rewards(X[:3000], rewards[:3000], seed=0))
    twin = pickle.loads(pickle.dumps(policy))
    for each in (policy, twin):
        nb.run(each, nb.Stream.from_rewards(X[3000:5000], rewards[3000:5000], seed=0))
    assert pickle.dumps(twin) == pickle.dumps(policy)


def test_the_largest_and_smallest_numbers_leave_it_working():
    rng = np.random.default_rng(0)
    policy = nb.AdaptiveBandit(1, 3, seed=0)
    for reward in rng.choice([0, 5e-324, -5e-324, 1, -1, 1.7e308, -1.7e308], 600):
        policy.learn([1], policy.choose([1]), reward)
        assert np.isfinite(policy.scores([1])).all()
        assert policy.probabilities([1]).sum() == pytest.approx(1)
    assert np.isfinite(pickle.loads(pickle.dumps(policy)).scores([1])).all()


@pytest.mark.parametrize("kind", [clicks, revenue])
def test_intervals_cover_the_truth_and_are_not_idle(kind):
    covered, widths = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        rewards, means = kind(rng)
        agent = nb.Agent(range(3), seed=seed)
        for row, device in zip(rewards[:2500].tolist(), rng.choice([*"abc"], 2500), strict=True):
            choice = agent.choose({"device": str(device)})
            agent.reward(choice.id, row[choice.arm])
        for device in "abc":
            arms = agent.explain({"device": device}).arms
            low, high = np.transpose([arms[arm].interval for arm in range(3)])
            covered.append((low <= means) & (means <= high))
            widths.append((high - low)[means.argmax()] / means.max())
    assert np.mean(covered) >= 0.88
    assert np.median(widths) < 1
