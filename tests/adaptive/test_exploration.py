"""Where AdaptiveBandit spends its traffic: in batches, on newcomers, and after a failure."""

import heapq
import itertools
import random

import numpy as np

import neuralbandit as nb
from agents import Clock


def play(policy, rates, rounds, rng):
    means = np.tile(rates, (rounds, 1))
    stream = nb.Stream.from_means(np.ones((rounds, 1)), means, seed=int(rng.integers(1 << 30)))
    return nb.run(policy, stream, trace=True).trace.arms


def test_a_first_batch_is_spread_evenly():
    policy = nb.AdaptiveBandit(1, 4, seed=0)
    counts = np.bincount([policy.choose([1]).arm for _ in range(4000)])
    np.testing.assert_allclose(counts, 1000, rtol=0.12)


def test_a_large_batch_spends_a_smaller_share_on_an_uncertain_arm():
    policy = nb.AdaptiveBandit(1, 2, seed=0)
    for number in range(4000):  # 25% of 4,000 against 20% of 50
        policy.learn([1], nb.Decision(0, 0.5), float(number % 4 == 0))
        if number % 80 == 0:
            policy.learn([1], nb.Decision(1, 0.5), float(number % 400 == 0))
    tried = np.array([policy.choose([1]).arm for _ in range(60_000)])
    assert tried[:200].mean() > 0.5
    assert tried[-5000:].mean() < 0.25


def test_decisions_that_are_never_reported_stop_counting_as_pending():
    policy, rng = nb.AdaptiveBandit(1, 2, seed=0), np.random.default_rng(0)
    for _ in range(20_000):
        policy.choose([1])
    play(policy, [0.3, 0.2], 3000, rng)
    policy.add_arm()
    assert policy.probabilities([1])[2] > 0.5


def test_the_first_batch_after_a_good_systems_log_is_nearly_as_good():
    rates = np.array([[15, 9, 8, 7], [9, 14, 8, 7], [10, 8, 13, 7], [13, 9, 9, 8]]) / 500
    rng, policy, X = np.random.default_rng(0), nb.AdaptiveBandit(4, 4, seed=0), np.eye(4)
    segments = rng.integers(4, size=50_000)
    best = rates.argmax(axis=1)[segments]
    logged = np.where(rng.random(len(best)) < 0.02, rng.integers(4, size=len(best)), best)
    clicks = rng.random(len(best)) < rates[segments, logged]
    for segment, arm, usual, click in zip(segments, logged.tolist(), best, clicks, strict=True):
        policy.learn(X[segment], nb.Decision(arm, 0.985 if arm == usual else 0.005), float(click))
    earned = np.mean([rates[segment, policy.choose(X[segment]).arm] for segment in segments])
    assert earned > (rates.mean() + rates.max(axis=1).mean()) / 2


def test_twenty_poor_arms_added_at_once_take_little_traffic():
    policy, rng = nb.AdaptiveBandit(1, 10, seed=0), np.random.default_rng(0)
    rates = [0.12, 0.1] + [0.03] * 28
    play(policy, rates[:10], 18_000, rng)
    for _ in range(20):
        policy.add_arm()
    assert np.mean(play(policy, rates, 6000, rng) >= 10) < 0.4


def test_new_arms_start_from_the_rate_that_their_predecessors_had():
    policy, rng = nb.AdaptiveBandit(1, 3, seed=0), np.random.default_rng(0)
    play(policy, [0.04, 0.05, 0.06], 8000, rng)
    for arm in range(3):
        policy.reset_arm(arm)
    play(policy, [0.04, 0.05, 0.06], 5, rng)
    assert 0.02 < policy.scores([1]).min() <= policy.scores([1]).max() < 0.2


def test_an_arm_that_failed_suddenly_is_soon_back():
    shares = []
    for seed in range(7):
        policy, rng = nb.AdaptiveBandit(1, 3, seed=seed), np.random.default_rng(seed)
        play(policy, [0.95, 0.85, 0.7], 5000, rng)
        assert np.mean(play(policy, [0, 0.85, 0.7], 1000, rng)[300:] == 0) < 0.1
        shares.append(np.mean(play(policy, [0.95, 0.85, 0.7], 1200, rng)[1000:] == 0))
    assert np.sum(np.greater(shares, 0.5)) >= 5


def test_useless_features_cost_little():
    rates, regrets = np.array([0.04, 0.05, 0.06]), np.zeros(2)
    for seed in range(16):
        rng = np.random.default_rng(seed)
        X = np.column_stack([np.eye(8)[rng.integers(8, size=8000)], rng.normal(size=(8000, 3))])
        for index, contexts in enumerate((0 * X, X)):
            stream = nb.Stream.from_means(contexts, np.tile(rates, (8000, 1)), seed=seed)
            regrets[index] += nb.run(nb.AdaptiveBandit(11, 3, seed=seed), stream).regret
    assert regrets[1] < 1.7 * regrets[0]


def test_rare_penalties_count_against_the_arm_with_most_clicks():
    clicks, quits = np.array([0.10, 0.06, 0.04]), np.array([0.012, 0.001, 0.001])
    means, played = clicks - 10 * quits, []
    for seed in range(48):
        rng = np.random.default_rng(seed)
        X, luck = np.eye(2)[rng.integers(2, size=20_000)], rng.random((20_000, 1))
        rewards = np.where(luck < quits, -10, luck < quits + clicks)
        stream = nb.Stream.from_rewards(X, rewards, shuffle=False)
        played.append(nb.run(nb.AdaptiveBandit(2, 3, seed=seed), stream, trace=True).trace.arms)
    assert means.max() - means[played].mean() < 0.25 * (means.max() - means.mean())


def test_a_new_candidate_that_is_twice_as_good_leads_within_a_thousand_rounds():
    shares = []
    for seed in range(9):
        draw, agent, played = random.Random(seed), nb.Agent(seed=seed), []
        rates = {f"old{k}": rate for k, rate in enumerate([0.12, 0.10] + [0.03] * 8)}
        for number in range(7000):
            if number == 6000:
                rates["new"] = 0.24
            choice = agent.choose({}, candidates={name: {} for name in rates})
            agent.reward(choice.id, draw.random() < rates[choice.arm])
            played.append(choice.arm == "new")
        shares.append(np.mean(played[-200:]))
    assert np.sum(np.greater(shares, 0.5)) >= 8


def test_late_clicks_do_not_blow_up_the_priors_of_a_front_page():
    clock, waiting, lost, at_random = Clock(), [], 0, 0
    agent = nb.Agent(seed=0, clock=clock)
    for visit in nb.datasets.front_page(rounds=8000, seed=0).visits():
        clock.now = visit.time
        while waiting and waiting[0][0] <= visit.time:
            agent.reward(heapq.heappop(waiting)[1], 1)
        page = agent.rank(visit.context, k=3, candidates=visit.candidates)
        names = [choice.arm for choice in page]
        for choice in itertools.compress(page, visit.rewards(names)):
            heapq.heappush(waiting, (visit.time + visit.delay, choice.id))
        lost += visit.regret(names)
        at_random += visit.regret(random.Random(visit.time).sample([*visit.candidates], 3))
    assert lost < at_random
    assert max(agent.scores(visit.context, candidates=visit.candidates).values()) < 0.5
