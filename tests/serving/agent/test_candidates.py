"""Described arms, candidates and rankings."""

import pickle
import re
from collections import Counter

import numpy as np
import pytest

import neuralbandit as nb
from agents import ARMS, Clock, crash, learnt, query


def test_a_candidate_that_was_never_shown_is_scored_from_its_description():
    agent, random = nb.Agent(seed=0), np.random.default_rng(0)
    for page in range(1500):
        likes, topics = random.choice(["art", "golf"]), random.choice(["art", "golf", "tax"], 4)
        offer = {f"{page}-{at}": {"topic": topic} for at, topic in enumerate(topics)}
        choice = agent.choose({"likes": likes}, candidates=offer)
        agent.reward(
            choice.id, random.random() < (0.6 if offer[choice.arm]["topic"] == likes else 0.1)
        )
    fresh = {topic: {"topic": topic} for topic in ["art", "golf", "tax"]}
    for likes in "art", "golf":
        scores = agent.scores({"likes": likes}, candidates=fresh)
        assert scores.pop(likes) > 0.4 > max(scores.values())


def test_a_name_that_recurs_earns_a_reputation():
    agent, random = nb.Agent(seed=0), np.random.default_rng(0)
    offer = {name: {"topic": "art"} for name in "abcd"}
    for _ in range(1000):
        choice = agent.choose({}, candidates=offer)
        agent.reward(choice.id, random.random() < (0.6 if choice.arm == "c" else 0.2))
    assert agent.probabilities({}, candidates=offer)["c"] > 0.8
    turned = agent.probabilities({}, candidates=dict(reversed(offer.items())))
    assert turned == pytest.approx(agent.probabilities({}, candidates=offer), abs=1e-6)


def test_a_late_reward_teaches_the_description_that_was_shown(path):
    options = {"seed": 0, "policy": nb.baselines.LinUCB}
    prompt, late = (
        nb.Agent({"a": {"x": 1}}, **options),
        nb.Agent({"a": {"x": 1}}, path=path, **options),
    )
    prompt.reward(prompt.choose({}).id, 1)
    choice = late.choose({})
    for agent in prompt, late:
        agent.describe_arm("a", {"y": 1})
    crash(late)
    with nb.Agent(path=path) as late:
        late.reward(choice.id, 1)
        assert learnt(late) == learnt(prompt)


def test_each_slots_probability_is_its_frequency_given_those_above():
    """The chances move with what is pending, so each page is weighted by the inverse of its own."""
    agent = nb.Agent(range(3), seed=0)
    for number in range(60):
        choice = agent.choose({}, [number % 3])
        agent.reward(choice.id, number // 3 < 9 + choice.arm)
    weights, counts = Counter(), Counter()
    for a, b in (agent.rank({}, k=2) for _ in range(20_000)):
        weights[a.arm, b.arm] += 1 / (a.probability * b.probability)
        counts[a.arm, b.arm] += 1
    usual = {pair: count for pair, count in counts.items() if count > 500}
    assert len(usual) > 1
    for pair, count in usual.items():
        assert pair[0] != pair[1]
        assert weights[pair] / 20_000 == pytest.approx(1, abs=4 / count**0.5)


def test_one_slot_is_the_same_as_choose():
    chooser, ranker = nb.Agent(ARMS, seed=0), nb.Agent(ARMS, seed=0)
    for step in range(200):
        one, [other] = chooser.choose({"n": step % 3}), ranker.rank({"n": step % 3}, k=1)
        assert (one.arm, one.probability) == (other.arm, other.probability)
        chooser.reward(one.id, one.arm == "hats")
        ranker.reward(other.id, other.arm == "hats")


@pytest.mark.parametrize("policy", [nb.AdaptiveBandit, nb.baselines.LinUCB])
def test_a_reopened_agent_ranks_as_one_that_never_stopped(path, policy):
    def run(agent, clock, random, shown):
        for _ in range(15):
            clock.now += 1
            name = int(clock.now)
            agent.add_arm(name, {"v": random.normal(size=3), "topic": f"t{name % 4}"})
            offer = {name: {"price": random.random()}, "guest": {"topic": "t1"}, "own": None}
            page = agent.rank({"u": {"age": name % 7}}, candidates=offer if name % 2 else None)
            shown += [(choice.arm, choice.probability) for choice in page]
            agent.reward(page[-1].id, 0.5, part="click" if name % 3 else None)

    steady, stopped = ((Clock(), np.random.default_rng(0), []) for _ in range(2))
    options = {"seed": 0, "policy": policy, "reward_window": 9, "n_features": 16}
    twin = nb.Agent(["own"], clock=steady[0], **options)
    for stop in crash, nb.Agent.close, crash:
        agent = nb.Agent(["own"], path=path, clock=stopped[0], checkpoint_every=40, **options)
        run(twin, *steady)
        run(agent, *stopped)
        stop(agent)
    assert stopped[2] == steady[2]
    with nb.Agent(path=path, clock=stopped[0]) as agent:
        assert learnt(agent) == learnt(twin)
        assert agent.log().candidates == twin.log().candidates


def test_a_page_stores_its_context_once_and_no_description(path):
    arms = {f"article {n}": {"embedding": np.full(32, n / 7)} for n in range(200)}
    with nb.Agent(arms, path=path) as agent:
        for _ in range(50):
            agent.rank({"country": "FR"}, available=list(arms)[:150])
    count = "SELECT (SELECT count(*) FROM texts), "
    assert query(path, count + "sum(context != '') FROM decisions") == [(200 + 1, 50)]
    assert query(path, "SELECT count(*), min(context), count(description) FROM outcomes") == [
        (150, '{"country":"FR"}', 150)
    ]


@pytest.mark.parametrize(
    ("call", "error", "named"),
    [
        (lambda a: a.rank({}, available=["a", "a"]), ValueError, "duplicate name, 'a'"),
        (lambda a: a.choose({}, candidates={}), ValueError, "empty"),
        (lambda a: a.choose({}, ["a"], {"a": {}}), ValueError, "not both"),
        (lambda a: a.rank({}, k=0), ValueError, "k must"),
        (lambda a: a.rank({}, k=2.0), TypeError, "k must"),
        (lambda a: a.choose({}, candidates=["a", "b"]), TypeError, "dict of features"),
        (lambda a: a.choose({}, candidates="a"), TypeError, "candidates must"),
        (lambda a: a.choose({}, candidates=({} for _ in range(10**9))), ValueError, "100,000"),
        (lambda a: a.describe_arm("a", {"v": object()}), TypeError, "'v'"),
        (lambda a: a.choose({}, visitor=1.5), TypeError, "visitor"),
        (lambda a: a.rank({}, baseline="a"), TypeError, "baseline"),
    ],
)
def test_a_mistake_is_named_and_records_nothing(either, call, error, named):
    with nb.Agent({"a": {"v": [1, 2]}, "b": None}, path=either) as agent:
        with pytest.raises(error, match=re.escape(named)):
            call(agent)
        assert (agent.stats().decisions, agent.arms) == (0, ["a", "b"])
    if either:
        assert query(either, "SELECT kind FROM events") == [("open",), ("list",), ("tick",)]


def test_features_that_cannot_be_used_are_never_dropped_in_silence():
    with pytest.raises(ValueError, match="only by name"):
        nb.Agent({"a": {"x": 1}, "b": {}}, policy=nb.NeuralBandit1)
    agent = nb.Agent(["a", "b"], policy=nb.NeuralBandit1)
    with pytest.warns(UserWarning, match="as candidates"):
        assert agent.choose({}, {"a": {"x": 2}}).arm == "a"
    for call in lambda: agent.add_arm("c", {"x": 1}), lambda: agent.choose({}, candidates=[{}]):
        with pytest.raises(ValueError, match="only by name"):
            call()
    assert len(agent.rank({}, k=5)) == 2
    assert nb.Agent({"a": "a.png", "b": "b.png"}).arms == ["a", "b"]


def test_a_held_out_ranking_is_uniform_without_a_baseline():
    agent = nb.Agent(range(4), seed=0, holdout=1)
    pages = [agent.rank({}, k=2) for _ in range(2400)]
    assert {(a.probability, b.probability) for a, b in pages} == {(1 / 4, 1 / 3)}
    counts = Counter((a.arm, b.arm) for a, b in pages)
    assert len(counts) == 12 and min(counts.values()) > 150
    assert [one.arm for one in agent.rank({}, k=2, baseline=[3, "old", 1])] == [3, "old"]


def test_a_choice_from_an_older_release_unpickles():
    old = b"cneuralbandit\nChoice\n)\x81]X\x01\x00\x00\x00iaK\x02aG?\xe0\x00\x00\x00\x00\x00\x00ab."
    assert (
        pickle.loads(old) == nb.Choice("i", 2, 0.5) == pickle.loads(pickle.dumps(pickle.loads(old)))
    )


LOOKALIKES = [
    [{"a": value} for value in [1, 1.5, True, False, "1", "True", 2**53 + 1, -1, [1]]],
    [{"a": [3.0, 9.0]}, {"a": np.array([3.0, 9.0, 4.0])[::2]}, {"a": np.array([3.0, 9.0])}],
    [{"a": np.array([1.0, 2.0], np.float32).view(kind)} for kind in (np.float32, np.int32)],
    [{"a": {"b": "c"}, "d": "e"}, {"a": {"b": "c", "d": "e"}}, {"a": "bc"}, {"ab": "c"}],
    [{"a": "x" * 900, "b": [0.5] * 3999 + [last]} for last in (1.0, 2.0)],
]


def logged_description(agent, features):
    agent.reward(agent.choose({}, candidates={"arm": features}).id, 1)
    return agent.log().candidates[-1]["arm"]


@pytest.mark.parametrize("group", LOOKALIKES)
def test_a_description_is_never_taken_for_one_that_was_read_before(group, path):
    def logged(descriptions, file):
        with nb.Agent([], path=path.with_name(file)) as agent:
            return [logged_description(agent, features) for features in descriptions]

    assert logged(group, "all.db") == [logged([one], f"{i}.db")[0] for i, one in enumerate(group)]
