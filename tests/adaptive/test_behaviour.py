"""What AdaptiveBandit promises, each on a small seeded stream."""

import collections
import pickle

import numpy as np
import pytest
from scipy import sparse

import neuralbandit as nb


def run(X, means, *, policy=None, build=nb.Stream.from_means, seed=0, **options):
    stream = build(X, means, shuffle=False, seed=seed, **options)
    policy = policy or nb.AdaptiveBandit(stream.n_features, stream.n_arms, seed=seed)
    return policy, nb.run(policy, stream, trace=True)


def segments(rows, table, seed=0):
    """Contexts that mark a segment, and the segment's row of `table`."""
    table = np.asarray(table, dtype=float)
    segment = np.random.default_rng(seed).integers(0, len(table), rows)
    return np.eye(len(table))[segment], table[segment]


def share_of_best(result, means, last):
    return np.mean(result.trace.arms[-last:] == means[-last:].argmax(axis=1))


def quadrants(rows):
    """No straight line separates these two labels."""
    X = np.random.default_rng(0).normal(size=(rows, 2))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


def test_a_label_is_found_in_a_second_cluster_far_from_its_first():
    def misses(seed):
        rng = np.random.default_rng(seed)
        centres, clusters = rng.normal(size=(10, 8)), rng.integers(11, size=3000)
        clusters[:500] %= 10
        X = np.vstack([centres, -centres[0]])[clusters] + rng.normal(0, 0.3, (3000, 8))
        _, result = run(X, np.eye(10)[clusters % 10], seed=seed)
        return np.sum(result.trace.arms[clusters == 10] != 0)

    assert np.mean([misses(seed) for seed in range(16)]) < 45  # of about 230


def test_an_arm_that_never_paid_is_expected_to_where_all_the_others_miss():
    policy, rng, X = nb.AdaptiveBandit(4, 4, seed=0), np.random.default_rng(0), np.eye(4)
    for number, (label, arm) in enumerate(rng.integers([0, 1], 4, (600, 2)).tolist()):
        label = max(label, int(number < 300))
        arm = 0 if label and number % 40 == 0 else arm
        policy.learn(X[label], nb.Decision(arm, 0.25), float(arm == label))
    assert policy.scores(X[0])[0] > 0.2


def test_it_learns_a_non_linear_rule_within_a_thousand_rounds():
    _, result = run(*quadrants(1000), build=nb.Stream.from_labels)
    assert result.mean_reward() > 0.8
    assert result.mean_reward(last=300) > 0.9


def test_it_goes_on_improving_on_a_fine_pattern():
    X = np.random.default_rng(0).uniform(0, 8, (120_000, 2))
    _, result = run(X, X.astype(int).sum(axis=1) % 2, build=nb.Stream.from_labels)
    mistakes = 1 - result.trace.rewards
    assert mistakes[80_000:].mean() < min(0.75 * mistakes[20_000:40_000].mean(), 0.015)


def test_it_scales_raw_columns_by_itself():
    Z, y = quadrants(4000)
    rng = np.random.default_rng(1)
    unix_time, price = 1.7e9 + 3600 * Z[:, 0], 1e-4 * np.exp(2 * Z[:, 1])
    age, heavy = rng.integers(18, 90, len(y)), 1e6 * rng.standard_cauchy(len(y))
    X = np.column_stack([unix_time, price, age, heavy, np.full(len(y), 1e12), 0 * y])
    _, result = run(X, y, build=nb.Stream.from_labels)
    assert result.mean_reward(last=1000) > 0.88


def test_a_clock_that_only_rises_does_not_drown_the_other_columns():
    Z, y = quadrants(12_000)
    X = np.column_stack([Z, 1.7e9 + 60 * np.arange(len(y))])
    _, result = run(X, y, build=nb.Stream.from_labels)
    assert result.mean_reward(last=3000) > 0.93


@pytest.mark.parametrize(("rates", "rounds"), [((0.03, 0.04), 60_000), ((0.8, 0.9), 3000)])
def test_the_better_arm_wins_with_an_empty_context(rates, rounds):
    means = np.tile(rates, (rounds, 1))
    policy, result = run(np.zeros((rounds, 1)), means)
    assert share_of_best(result, means, rounds // 3) > 0.8
    assert policy.scores([0])[1] == pytest.approx(rates[1], rel=0.2)


def test_it_learns_real_valued_rewards():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (5000, 1))
    means = 0.01 * np.column_stack([2 + X**2, 2.3 + 0 * X, 1 + X])
    rewards = means + rng.uniform(0, 0.002, means.shape)
    runs = [run(X, rewards, build=nb.Stream.from_rewards, seed=seed) for seed in range(5)]
    assert np.median([share_of_best(result, means, 1000) for _, result in runs]) > 0.85


TABLE = 0.2 + 0.6 * np.eye(4)


def test_it_reacts_to_an_abrupt_change_and_says_so():
    runs = [run(*segments(6000, TABLE), drift=nb.drift.Abrupt(4000), seed=s) for s in range(7)]
    reported = [policy.changes[0] for policy, _ in runs if policy.changes]
    assert sum(4000 < change.round < 4200 and change.arm is None for change in reported) >= 4
    assert np.mean([result.mean_reward(last=1000) for _, result in runs]) > 0.74


def test_it_follows_a_gradual_change():
    _, result = run(*segments(20_000, TABLE), drift=nb.drift.Gradual(4000, 16_000))
    assert result.mean_reward(last=3000) > 0.75


def test_a_change_in_one_segment_costs_the_others_little():
    X, means = segments(14_000, TABLE)
    changed = (np.arange(len(X)) >= 8000) & (X[:, 0] == 1)
    means[changed] = [0.2, 0.8, 0.2, 0.2]
    runs = [run(X, means, seed=seed) for seed in range(5)]
    right = np.array([result.trace.arms == means.argmax(axis=1) for _, result in runs])
    reported = [policy.changes[0].round for policy, _ in runs if policy.changes]
    assert sum(8000 < at < 8500 for at in reported) >= 3
    assert right[:, 8000:][:, ~changed[8000:]].mean() > 0.9
    assert right[:, changed][:, -500:].mean() > 0.9


def test_it_finds_an_unplayed_arm_that_has_become_the_best():
    means = np.tile([0.5, 0.2, 0.1], (40_000, 1))
    means[20_000:, 2] = 0.9
    _, result = run(np.ones((len(means), 1)), means)
    assert np.mean(result.trace.arms[15_000:20_000] == 2) < 0.01
    assert share_of_best(result, means, 5000) > 0.9


def test_it_relearns_faster_than_it_first_learnt():
    X = np.random.default_rng(0).uniform(0, 4, (24_000, 2))
    y = X.astype(int).sum(axis=1) % 3
    _, result = run(X, y, build=nb.Stream.from_labels, drift=nb.drift.Abrupt(20_000))
    mistakes = 1 - result.trace.rewards
    assert mistakes[20_000:].sum() < 0.6 * mistakes[:4000].sum()


@pytest.mark.parametrize("scale", [1, 0.05])
def test_a_steady_stream_hardly_ever_raises_an_alarm(scale):
    runs = [run(*segments(60_000, scale * TABLE), seed=seed) for seed in range(5)]
    assert sum(len(policy.changes) for policy, _ in runs) <= 1


def test_an_arm_that_is_rarely_right_is_not_locked_out():
    X = np.random.default_rng(0).normal(size=(15_000, 3))
    y = np.where(X[:, 2] > 2.3, 2, X[:, 0] > 0)
    policy, result = run(X, y, build=nb.Stream.from_labels)
    assert result.trace.rewards[y == 2][-50:].mean() > 0.6
    assert (policy.probabilities(X[:100]) > 0).all()


def test_it_copes_with_a_hundred_arms():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 100, 15_000)
    X = rng.normal(size=(100, 16))[y] + rng.normal(0, 0.3, (len(y), 16))
    runs = [run(X, y, build=nb.Stream.from_labels, seed=seed) for seed in range(3)]
    assert np.median([result.mean_reward(last=1000) for _, result in runs]) > 0.85


CLICKS = np.random.default_rng(0).uniform(0.02, 0.06, (4, 5))


@pytest.mark.parametrize(("rate", "low", "high"), [(0.08, 0.5, 1), (0.01, 0, 0.05)])
def test_a_late_arm_gets_a_trial_and_then_what_it_deserves(rate, low, high):
    policy, _ = run(*segments(100_000, CLICKS))
    policy.add_arm()
    _, result = run(*segments(20_000, np.c_[CLICKS, [rate] * 4], seed=1), policy=policy)
    assert np.sum(result.trace.arms[:2000] == 5) > 50
    assert low < np.mean(result.trace.arms[-5000:] == 5) <= high


def test_rewards_that_are_a_thousand_decisions_late_still_teach():
    X, means = segments(12_000, [[0.1, 0.2], [0.2, 0.1]])
    paid = np.random.default_rng(1).random(means.shape) < means
    policy, pending = nb.AdaptiveBandit(2, 2, seed=0), collections.deque()
    for x, row in zip(X, paid, strict=True):
        decision = policy.choose(x)
        pending.append((x, decision, float(row[decision.arm])))
        if len(pending) > 1000:
            policy.learn(*pending.popleft())
    np.testing.assert_allclose(policy.scores(np.eye(2)).max(axis=1), 0.2, atol=0.03)
    assert (policy.probabilities(np.eye(2))[[0, 1], [1, 0]] > 0.8).all()
    assert policy.changes == []


def test_it_uses_runs_of_rewards_in_time():
    y = np.cumsum(np.random.default_rng(0).random(5000) < 0.05) % 2
    _, result = run(np.ones((len(y), 1)), y, build=nb.Stream.from_labels)
    assert result.mean_reward(last=2000) > 0.85


def test_a_wide_sparse_context_costs_only_the_features_seen():
    X, means = segments(3000, TABLE)
    wide = sparse.hstack([sparse.csr_array((len(X), 2**18)), sparse.csr_array(X)]).tocsr()
    (policy, result), (narrow, expected) = run(wide, means), run(X, means)
    np.testing.assert_array_equal(result.trace.arms, expected.trace.arms)
    assert len(pickle.dumps(policy)) < 1.2 * len(pickle.dumps(narrow))


def test_its_state_stops_growing_and_still_reloads_exactly():
    policy, _ = run(*segments(270_000, CLICKS))
    full = pickle.dumps(policy)
    twin = pickle.loads(full)
    for each in (policy, twin):
        run(*segments(30_000, CLICKS, seed=1), policy=each)
    assert len(pickle.dumps(policy)) < 1.005 * len(full)
    assert pickle.dumps(twin) == pickle.dumps(policy)
