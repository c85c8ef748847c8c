"""AdaptiveBandit on clicks as they really come: with upsets, in batches, and on any scale."""

import copy
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logit

import neuralbandit as nb

RATES = 0.025 + 0.045 * np.eye(4, 5)  # by segment and arm


def run(X, means, rewards=None, seed=0):
    stream = nb.Stream.from_means(X, means, shuffle=False, seed=seed)
    if rewards is not None:
        stream = nb.Stream.from_rewards(X, rewards, shuffle=False)
    policy = nb.AdaptiveBandit(stream.n_features, stream.n_arms, seed=seed)
    arms = nb.run(policy, stream, trace=True).trace.arms
    return policy, means[np.arange(len(means)), arms]


def visitors(rounds):
    segments = np.random.default_rng(0).integers(4, size=rounds)
    return np.eye(4)[segments], RATES[segments]


@pytest.mark.parametrize(
    ("rate", "length"),
    [(0, 500), (0, 40_000), (1, 2000), (0.4, 10_000)],
    ids=["short outage", "long outage", "burst of bots", "wave of bots"],
)
def test_an_upset_is_no_change_and_costs_nothing_afterwards(rate, length):
    X, means = visitors(50_000 + length)
    means[40_000:][:length] = rate
    runs = [run(X, means, seed=seed) for seed in range(5)]
    before, after = np.transpose(
        [(earned[30_000:40_000].mean(), earned[-10_000:].mean()) for _, earned in runs]
    )
    assert np.median(before) > 0.064
    assert np.median(after / before) > 0.95
    assert not [one for policy, _ in runs for one in policy.changes if one.round >= 40_000]


def test_a_network_that_adds_nothing_is_not_asked():
    """Without it, log odds add up over the features."""
    X, means = visitors(20_000)
    contexts = [[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0]]
    log_odds = [logit(run(X, means, seed=seed)[0].scores(contexts)) for seed in range(12)]
    assert np.sum(np.abs([1, -1, -1, 1] @ np.array(log_odds)).max(axis=1) < 1e-4) >= 9


def test_a_daily_cycle_is_no_change():
    X, means = visitors(100_000)
    means *= np.exp(0.8 * np.sin(np.arange(len(X)) / 2000))[:, None]
    runs = [run(X, means, seed=seed) for seed in range(5)]
    best = means[40_000:].max(axis=1).sum()
    assert np.median([earned[40_000:].sum() for _, earned in runs]) > 0.97 * best
    assert sum(len(policy.changes) for policy, _ in runs) <= 1


def test_a_swap_of_rare_clicks_is_followed():
    """Wandering weights often get there before the detector, and then no change is reported."""
    X, means = visitors(90_000)
    means[50_000:] = np.roll(means[50_000:], 1, axis=1)
    runs = [run(X, means, seed=seed) for seed in range(12)]
    reported = [policy.changes[0].round for policy, _ in runs if policy.changes]
    assert 50_000 < np.median(reported) < 55_000
    assert np.mean([earned[-20_000:].mean() for _, earned in runs]) > 0.064


def test_a_reaction_to_a_passing_swap_is_undone():
    """Learning 40 segments afresh would take far longer."""
    segments = np.random.default_rng(0).integers(40, size=36_500)
    means = 0.1 + 0.3 * np.eye(4)[segments % 4]
    means[30_000:30_500] = np.roll(means[30_000:30_500], 1, axis=1)
    runs = [run(np.eye(40)[segments], means, seed=seed) for seed in range(7)]
    reacted = [(policy.changes, earned) for policy, earned in runs if policy.changes]
    assert len(reacted) >= 5
    assert all(30_000 < change.round < 32_000 for changes, _ in reacted for change in changes)
    assert np.median([earned[32_000:34_000].mean() for _, earned in reacted]) > 0.36


@pytest.mark.parametrize("seed", range(6))
def test_a_swap_soon_after_another_is_not_taken_for_an_outage(seed):
    """The leaders then earn nothing at all, while the detector is still quiet."""
    segments = np.random.default_rng(seed).integers(3, size=2500)
    swaps = np.searchsorted([500, 700], np.arange(2500), side="right")
    _, earned = run(np.eye(3)[segments], np.eye(3)[(segments + swaps) % 3], seed=seed)
    assert earned[1500:].mean() > 0.9


@pytest.mark.parametrize("seed", range(2))
def test_the_worst_arm_becomes_the_best(seed):
    means = np.tile([0.5, 0.4, 0.2], (70_000, 1))
    means[50_000:, 2] = 0.7
    _, earned = run(np.ones((len(means), 1)), means, seed=seed)
    assert (means.max(axis=1) - earned).sum() < 2000


@pytest.mark.parametrize("seed", range(12))
def test_probing_ends_after_two_arms_have_changed_places(seed):
    means = np.repeat([[0.06, 0.02, 0.02], [0.02, 0.06, 0.02]], [65_000, 50_000], axis=0)
    earned = run(np.ones((len(means), 1)), means, seed=seed)[1]
    assert earned[-10_000:].mean() > 0.055


def test_a_rare_loss_far_below_a_miss_counts_in_full():
    means, earned = np.tile([0.883, 0.903], (40_000, 1)), []
    for seed in range(7):
        luck = np.random.default_rng(seed).random(len(means))
        rewards = 0.9 + 0.1 * (luck[:, None] < [0.1, 0.03])
        rewards[2000:, 0] *= luck[2000:] < 0.97
        earned.append(run(np.ones((len(luck), 1)), means, rewards, seed)[1][-10_000:].mean())
    assert np.median(earned) > 0.901


def test_a_miss_need_not_be_at_the_floor_of_the_range():
    X, means = visitors(30_000)
    clicks = np.random.default_rng(1).random(means.shape) < means
    policy, earned = run(X, means, 0.5 + 0.5 * clicks)
    assert earned.mean() == pytest.approx(run(X, means, clicks)[1].mean(), rel=0.1)
    assert policy.scores(np.eye(4)).max(axis=1) == pytest.approx(0.535, abs=0.006)
    assert policy.changes == []


def test_a_usual_reward_that_proves_not_to_be_the_lowest_is_no_floor():
    means = np.tile([0.1, 0.3], (8000, 1))
    rewards = 0.5 * (np.random.default_rng(0).random(means.shape) < 2 * means)
    rewards[:200] = 0.5
    policy, earned = run(np.ones((len(means), 1)), means, rewards)
    assert earned[-2000:].mean() > 0.29
    assert policy.scores([1])[1] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_feature_whose_unit_changes_is_rescaled_promptly(factor, seed):
    seconds = np.random.default_rng(seed).uniform(0, 100, (20_000, 1))
    means = 0.05 + 0.25 * (seconds // 25 == np.arange(4))
    seconds[15_000:] *= factor
    _, earned = run(seconds, means, seed=seed)
    assert np.mean(earned[16_000:] > 0.2) > 0.85


def test_the_hour_of_the_day_is_learnt_though_it_comes_in_order():
    hours = np.arange(24_000)[:, None] / 250 % 24
    means = np.where((hours < 12) == np.arange(2), 0.3, 0.1)
    policy, _ = run(hours, means)
    assert policy.scores([[3], [9], [15], [21]]).argmax(axis=1).tolist() == [1, 1, 0, 0]


def day_of(policy, rounds=1000):
    X, means = visitors(rounds)
    clicks = np.random.default_rng(1).random(means.shape) < 3 * means
    decisions = [policy.choose(x) for x in X]
    return [(x, one, float(row[one.arm])) for x, one, row in zip(X, decisions, clicks, strict=True)]


ORDERS = {
    "clicks first": lambda day: sorted(day, key=lambda outcome: -outcome[2]),
    "clicks last": lambda day: sorted(day, key=lambda outcome: outcome[2]),
    "by arm": lambda day: sorted(day, key=lambda outcome: outcome[1].arm),
    "backwards": lambda day: day[::-1],
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("reported", [1, 0.8])
def test_the_order_within_a_batch_does_not_matter(order, reported):
    policy = nb.AdaptiveBandit(4, 5, seed=0)
    day = day_of(policy, 3000)
    day = [
        one
        for one, chance in zip(day, np.random.default_rng(2).random(3000), strict=True)
        if chance < reported
    ]
    twin = copy.deepcopy(policy)
    for each, outcomes in ((policy, day), (twin, order(day))):
        for outcome in outcomes:
            each.learn(*outcome)
    np.testing.assert_allclose(twin.scores(np.eye(4)), policy.scores(np.eye(4)), rtol=0.02)
    assert sum(twin.scores(np.eye(4)).argmax(axis=1) == range(4)) >= 3


def test_neither_a_look_nor_a_reload_cuts_a_batch_short():
    policy = nb.AdaptiveBandit(4, 5, seed=0)
    day = ORDERS["clicks first"](day_of(policy))
    twin = copy.deepcopy(policy)
    for number, outcome in enumerate(day):
        policy.learn(*outcome)
        twin.learn(*outcome)
        if number == 50:
            assert twin.scores(np.eye(4)).min() > 0.6  # it has heard only of clicks
            twin = pickle.loads(pickle.dumps(twin))
    assert pickle.dumps(twin) == pickle.dumps(policy)


def test_decisions_that_are_never_reported_hold_nothing_up():
    policy = nb.AdaptiveBandit(4, 5, seed=0)
    day_of(policy)
    for _ in range(100):
        decision = policy.choose([1, 0, 0, 0])
        policy.learn([1, 0, 0, 0], decision, float(decision.arm == 3))
    assert np.mean([policy.choose([1, 0, 0, 0]).arm == 3 for _ in range(100)]) > 0.8


def test_one_very_late_reward_holds_nothing_up():
    policy, rng = nb.AdaptiveBandit(1, 2, seed=0), np.random.default_rng(0)

    def play(rounds, rates):
        arms = []
        for luck, is_reported in zip(rng.random(rounds), rng.random(rounds) > 0.05, strict=True):
            decision = policy.choose([1])
            if is_reported:
                policy.learn([1], decision, float(luck < rates[decision.arm]))
            arms.append(decision.arm)
        return arms

    first = policy.choose([1])
    play(20_000, [0.5, 0.2])
    policy.learn([1], first, 0)
    assert np.mean(play(5000, [0.2, 0.5])) > 0.6


def test_hundreds_of_categories_are_each_learnt():
    rng = np.random.default_rng(0)
    categories = rng.integers(500, size=25_000)
    X = sparse.eye_array(500, format="csr")[categories]
    _, earned = run(X, np.eye(2)[rng.integers(2, size=500)[categories]])
    assert earned[-5000:].mean() > 0.97


def test_features_past_the_first_64_do_not_stand_in_for_an_arm():
    """None matters, so an arm's score should be the same for everyone."""

    def variation(seed):
        rng = np.random.default_rng(seed)
        X = np.hstack([rng.normal(size=(20_000, 63)), rng.random((20_000, 8)) < 0.3])
        policy, _ = run(X, np.tile([0.05, 0.04, 0.03, 0.06], (len(X), 1)), seed=seed)
        scores = policy.scores(X[:500])
        return (scores.std(axis=0) / scores.mean(axis=0)).max()

    assert np.median([variation(seed) for seed in range(9)]) < 0.01
