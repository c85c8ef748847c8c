"""Scoring and teaching on logs with descriptions, nameless candidates and slots."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb
from neuralbandit._data.logs.decisions import Served
from neuralbandit.baselines import LinUCB

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOPICS = ["art", "golf"]
LIKING = np.array([0.6, 0.3, 0.1, 0.05])  # of four arms
ATTENTION = np.array([1.0, 0.5, 0.25])


def articles(rows, *, named, seed=0):
    """Each row offers four new articles at random. One on the visitor's topic pays."""
    random, served = np.random.default_rng(seed), []
    for row in range(rows):
        likes, played = TOPICS[random.integers(2)], int(random.integers(4))
        topics = random.permutation(TOPICS * 2).tolist()
        offer = [
            (f"{seed}-{row}-{place}" if named else None, {"topic": topic, "age": random.random()})
            for place, topic in enumerate(topics)
        ]
        reward = float(random.random() < (0.8 if topics[played] == likes else 0.1))
        served.append(Served({"likes": likes}, offer, played, 0, reward, 0.25, row))
    return nb.Log._from_served(served, arms=(), reward_range=(0, 1), origin="another")


class Fixed(nb.Policy):
    """Plays arms in proportion to fixed weights."""

    weights = np.array([6.0, 2.0, 1.0, 1.0])

    def on_probabilities(self, request):
        offered = self.weights * np.isin(range(4), request.available)
        return offered / offered.sum()


def rankings(pages):
    """Three of four arms at random: for each page, the arms and their rewards."""
    random = np.random.default_rng(0)
    arms = random.random((pages, 4)).argsort(axis=1)[:, :3]
    return arms, 1.0 * (random.random(arms.shape) < LIKING[arms] * ATTENTION)


def served_rankings(pages):
    offer = [(arm, None) for arm in range(4)]
    rows = [
        Served({}, offer, arm, slot, paid[slot], 1 / (4 - slot), page, ranking)
        for page, (ranking, paid) in enumerate(zip(*rankings(pages), strict=True))
        for slot, arm in enumerate(ranking)
    ]
    return nb.Log._from_served(rows, arms=range(4), reward_range=(0, 1), origin="another")


def test_scoring_and_learning_equal_a_loop_over_the_policys_own_methods():
    log = articles(150, named=False)
    policy, twin, earned = LinUCB(log.n_features, 1, seed=0), LinUCB(log.n_features, 1, seed=0), []
    for x, offer, played, reward in zip(
        log.encode(), log.candidates, log.actions, log.rewards, strict=True
    ):
        matrix = log.encode(candidates=offer.values())
        earned.append(twin.probabilities(x, candidates=matrix)[played] / 0.25 * reward)
        twin.learn(x, twin.choose(x, candidates=matrix[[played]]), reward)
    estimate = nb.evaluate(policy, log, method="ips", learn=True)
    assert estimate.value == pytest.approx(np.mean(earned))
    nb.warm_start(policy, log)
    np.testing.assert_allclose(
        policy.scores(x, candidates=matrix), twin.scores(x, candidates=matrix), atol=1e-9
    )


@pytest.mark.parametrize("named", [False, True])
def test_a_saved_policy_scores_candidates_that_it_has_never_seen(named, tmp_path):
    log = articles(500, named=named)
    policy = LinUCB(log.n_features, log.n_arms or 1, seed=0)
    nb.warm_start(policy, log)
    policy.save(tmp_path / "policy")
    policy, later = nb.load(tmp_path / "policy"), articles(1500, named=named, seed=1)
    robust, plain = (nb.evaluate(policy, later, method=method) for method in ("dr", "ips"))
    assert robust.warnings == ()
    assert robust.interval[0] < 0.8 < robust.interval[1]
    assert np.ptp(robust.interval) < 0.7 * np.ptp(plain.interval)  # the model uses descriptions
    assert "trained on rows" in nb.evaluate(policy, log[:250]).warnings[0]


@pytest.mark.parametrize("named", [False, True])
def test_an_agent_learns_candidates_without_gaining_arms(named):
    agent = nb.Agent(["house ad"], policy=LinUCB, n_features=16, seed=0)
    nb.warm_start(agent, articles(500, named=named))
    assert list(agent.arms) == ["house ad"]
    offer = {topic: {"topic": topic, "age": 0.5} for topic in TOPICS}
    for likes in TOPICS:
        assert agent.probabilities({"likes": likes}, candidates=offer)[likes] > 0.9
    assert nb.evaluate(agent, articles(500, named=named, seed=1)).value > 0.7


def test_a_policy_that_takes_no_candidates_says_so():
    log = articles(5, named=True)
    for call in nb.warm_start, nb.evaluate:
        with pytest.raises(ValueError, match="NeuralBandit1 knows arms only by name"):
            call(nb.NeuralBandit1(log.n_features, log.n_arms), log)


def test_a_rule_for_nameless_candidates_goes_by_their_places():
    log = articles(200, named=False)
    expected = np.mean(4 * (np.array(log.actions) == 2) * log.rewards)
    assert nb.evaluate([0, 0, 1, 0], log, method="ips").value == pytest.approx(expected)


def test_a_slot_of_an_agents_ranking_is_scored_on_what_the_slots_above_left():
    log, (arms, rewards) = served_rankings(200), rankings(200)
    weights = Fixed.weights[arms]
    left = Fixed.weights.sum() - weights.cumsum(axis=1) + weights
    estimate = nb.evaluate(Fixed(1, 4), log, method="ips")
    assert estimate.value == pytest.approx(np.mean(weights / left * [4, 3, 2] * rewards))
    assert "only for the first slot" in estimate.note
    assert estimate.note in str(estimate)
    assert nb.evaluate(Fixed(1, 4), log[log.positions == 0]).note is None


@pytest.mark.parametrize("method", ["ips", "dr"])
def test_a_table_with_positions_gives_the_value_of_the_policys_own_rankings(method):
    truth = 0.0
    for ranking in map(list, permutations(range(4), 3)):
        weights = Fixed.weights[ranking]
        chance = np.prod(weights / (Fixed.weights.sum() - weights.cumsum() + weights))
        truth += chance * np.mean(LIKING[ranking] * ATTENTION)
    arms, rewards = rankings(4000)
    frame = pd.DataFrame({"action": arms.flat, "reward": rewards.flat, "slot": [1, 2, 3] * 4000})
    log = nb.Log.from_table(frame.assign(x=1), position="slot", probability=0.25)
    estimate = nb.evaluate(Fixed(1, 4), log, method=method)
    first_choice_everywhere = Fixed.weights @ LIKING / 10 * ATTENTION.mean()
    assert estimate.interval[0] < truth < estimate.interval[1] < first_choice_everywhere
    assert "own rankings" in estimate.note


def test_a_warm_start_tells_the_policy_each_rows_slot():
    class Listener(nb.Policy):
        def on_learn(self, request, decision, reward):
            heard.append((decision.position, decision.probability))

    heard = []
    nb.warm_start(Listener(1, 4), served_rankings(2))
    assert heard == [(0, 1 / 4), (1, 1 / 3), (2, 1 / 2)] * 2


def test_a_random_player_earns_what_random_rankings_did():
    from neuralbandit._data.logs.scoreboard import RANDOM, compare_on_log

    log = served_rankings(50)
    assert compare_on_log({}, log, 0)[RANDOM]["ips"].value == pytest.approx(log.rewards.mean())
