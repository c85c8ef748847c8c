"""What an agent does wherever it lives: in memory, in a journal, or in a shared store."""

import itertools
import math
from datetime import date

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb
from agents import ARMS, BEST, select, serve

AWKWARD = ["", "it's", "'); DROP TABLE decisions; --", "😀", "a\0b", "%s ? @ $1", 7, "7"]


def test_it_learns_and_counts(anywhere):
    with nb.Agent(ARMS, seed=0, **anywhere) as agent:
        for turn in range(10):
            serve(agent, 60, turn)
            agent.flush()
        stats = agent.stats()
        assert (stats.decisions, stats.rewarded, stats.learnt, len(agent.log())) == (600,) * 4
        for country, arm in BEST.items():
            scores = agent.scores({"country": country})
            assert max(scores, key=scores.get) == arm


def test_a_reward_counts_once_and_only_within_its_window(anywhere, clock):
    with nb.Agent(
        ["only"], clock=clock, reward_window=10, default_reward=0.25, **anywhere
    ) as agent:
        first, second, third = (agent.choose({}) for _ in range(3))
        assert [agent.reward(third.id, 1), agent.reward(third.id, 0)] == [True, False]
        agent.flush()
        clock.now = 10
        assert agent.reward(first.id, 0.5) is True
        clock.now = 10.5
        assert agent.reward(second.id, 1) is False
        with pytest.raises(ValueError, match="never issued"):
            agent.reward(first.id[::-1], 1)
        stats = agent.stats()
        assert (stats.rewarded, stats.expired, stats.repeated, stats.late) == (2, 1, 1, 1)
        assert list(agent.log().rewards) == [0.5, 0.25, 1]


def test_parts_count_once_each_in_any_order(anywhere, clock):
    parts = [("click", 0.1), ("purchase", 30), ("refund", -20)]
    with nb.Agent(["only"], clock=clock, reward_range=(0, 50), **anywhere) as agent:
        for order in itertools.permutations(parts):
            choice = agent.choose({})
            counted = [agent.reward(choice.id, value, part=name) for name, value in order * 2]
            assert counted == [True] * 3 + [False] * 3
        too_much, too_little, finished = (agent.choose({}) for _ in range(3))
        assert agent.reward(too_much.id, 1e6, part="purchase")
        assert agent.reward(too_little.id, -5, part="refund")
        assert agent.reward(finished.id, 1, part="click") and agent.reward(finished.id, 2)
        assert not agent.reward(finished.id, 1, part="purchase")
        with pytest.raises(ValueError, match="nan"):
            agent.reward(too_much.id, math.nan, part="tip")
        assert agent.stats().learnt == 0
        clock.now = 601
        stats, expected = agent.stats(), [0.1 + 30 - 20] * 6 + [50, 0, 3]
        assert (stats.rewarded, stats.learnt, stats.clipped, stats.repeated) == (9, 9, 2, 19)
        assert list(agent.log().rewards) == expected
    if anywhere:
        outcomes = select(anywhere, "SELECT status, reward FROM @outcomes ORDER BY number")
        assert outcomes == [("rewarded", pytest.approx(reward)) for reward in expected]


def test_awkward_names_and_contexts_come_back_as_they_were(anywhere):
    context = {
        "user": {"country": "FR", "born": date(1990, 1, 2), "own": {"date": "soon"}},
        "date": "today",
        "text": "a\0b \ud83d %s ? '",
        "embedding": [0.5, -1.0, None],
    }
    with nb.Agent(AWKWARD, name="it's; a name", **anywhere) as agent:
        for arm in AWKWARD:
            assert agent.reward(agent.choose(context, [arm], visitor="'; --").id, 1, part="%?")
            agent.reward(agent.choose(context, [arm]).id, 1)
    if anywhere:
        with nb.Agent(
            name="it's; a name", clock=lambda: 1e10, expire_while_down=True, **anywhere
        ) as agent:
            log = agent.log()
            assert agent.arms == log.actions[::2] == AWKWARD
            assert log.contexts == [context] * 16


def test_a_ranking_is_logged_with_what_was_on_offer(anywhere):
    described = {"a": {"topic": "sport", "price": 1}, "b": {"topic": "art"}, "c": None}
    with nb.Agent(described, seed=0, policy=nb.baselines.ContextualThompson, **anywhere) as agent:
        pages = [
            agent.rank({"n": 1}, k=2),
            agent.rank({"n": 2}, k=5, candidates={"a": {"price": 2}, "x": {"topic": "new"}}),
            agent.rank({"n": 3}, k=2, candidates=[{"price": 3}, {"price": 4}, {}]),
        ]
        agent.describe_arm("a", {"topic": "golf"})
        pages.append(agent.rank({"n": 4}, k=1, available=["b", "a"]))
        choices = [choice for page in pages for choice in page]
        assert all(agent.reward(choice.id, 1) for choice in choices)
        log = agent.log()
        assert agent.stats().learnt == 7
    assert [choice.position for choice in choices] == list(log.positions) == [0, 1, 0, 1, 0, 1, 0]
    assert [choice.arm for choice in choices] == log.actions
    assert [choice.probability for choice in choices] == list(log.probabilities)
    assert [context["n"] for context in log.contexts] == [1, 1, 2, 2, 3, 3, 4]
    assert log.candidates[0] == {**described, "c": {}}
    assert log.candidates[2] == {"a": {"topic": "sport", "price": 2}, "x": {"topic": "new"}}
    assert log.candidates[4] == {0: {"price": 3}, 1: {"price": 4}, 2: {}}
    assert log.candidates[6] == {"a": {"topic": "golf"}, "b": {"topic": "art"}}
    assert set(log.candidates[1]) == {"a", "b", "c"} - {choices[0].arm}


def test_a_visitor_is_always_in_the_hold_out_or_never(anywhere):
    with nb.Agent(ARMS, seed=0, holdout=0.25, **anywhere) as agent:
        held = {}
        for visitor in [*range(100)] * 2:
            choice = agent.choose({}, visitor=visitor, baseline="old")
            assert held.setdefault(visitor, choice.held_out) == choice.held_out
            assert (choice.arm == "old") == choice.held_out
            agent.reward(choice.id, 1)
        stats = agent.stats()
        assert 30 <= stats.held_out == 2 * sum(held.values()) <= 70
        assert stats.learnt == len(agent.log()) == 200 - stats.held_out


def test_the_report_compares_with_the_hold_out(anywhere, clock):
    with nb.Agent(["good"], seed=0, holdout=0.5, clock=clock, **anywhere) as agent:
        for visitor in range(200):
            choice = agent.choose({}, visitor=visitor, baseline="old")
            if visitor % (5 if choice.held_out else 1) == 0:
                agent.reward(choice.id, 1)
        assert agent.report().lift is None  # only the clicks are in
        clock.now = 601
        low, high = agent.report().interval
    assert 0.6 < low < 0.8 < high < 1


def test_a_warm_start_reaches_the_next_choice(anywhere):
    random = np.random.default_rng(0)
    country, action = random.choice(list(BEST), 900), random.choice(ARMS, 900)
    paid = [BEST[one] == arm for one, arm in zip(country, action, strict=True)]
    frame = pd.DataFrame(
        {"country": country, "action": action, "reward": paid, "probability": 1 / 3}
    )
    with nb.Agent(ARMS, seed=0, **anywhere) as agent:
        pending = agent.choose({"country": "JP"})
        nb.warm_start(agent, nb.Log.from_table(frame))
        assert agent.probabilities({"country": "DE"})["bags"] > 0.8
        assert agent.reward(pending.id, 1)
        assert agent.stats().learnt == 1


def test_arms_change_at_once_for_the_caller(anywhere):
    with nb.Agent([], **anywhere) as agent:
        agent.add_arm("a")
        assert agent.choose({}).arm == "a"
        agent.add_arm("b")
        agent.remove_arm("a")
        assert agent.arms == ["b"]
        agent.describe_arm("b", {"v": [1, 2]})
        with pytest.raises(ValueError, match="already an arm 'b'"):
            agent.add_arm("b")
        for call in agent.remove_arm, lambda name: agent.describe_arm(name, {}):
            with pytest.raises(ValueError, match="unknown arm 'a'"):
                call("a")


def test_a_restart_keeps_pending_pages_and_their_parts(stored, clock):
    options = {"clock": clock, "policy": nb.baselines.LinUCB, **stored}
    with nb.Agent({"a": {"x": 1}, "b": {"x": 2}}, **options) as agent:
        first, second = agent.rank({"n": 1}, k=2, candidates={"a": {"y": 1}, "new": {"x": 3}})
        assert agent.reward(first.id, 1) and agent.reward(second.id, 0.25, part="click")
    with nb.Agent(**options) as agent:
        assert not agent.reward(first.id, 1) and not agent.reward(second.id, 1, part="click")
        assert agent.reward(second.id, 0.5, part="purchase")
        clock.now = 601
        assert list(agent.log().rewards) == [1, 0.75]
        assert agent.stats().learnt == 2


def test_a_description_that_was_edited_in_the_arguments_applies(stored):
    options = {"policy": nb.baselines.LinUCB, **stored}
    with nb.Agent({"a": {"x": 1}, "b": {"x": 2}}, **options) as agent:
        agent.describe_arm("a", {"x": 5})
    with nb.Agent({"a": {"x": 1}, "b": {"x": 3}}, **options) as agent:
        agent.reward(agent.choose({}).id, 1)
        assert agent.log().candidates == [{"a": {"x": 5}, "b": {"x": 3}}]


def test_a_long_outage_teaches_neither_its_silence_nor_its_clicks(stored, clock):
    with nb.Agent(ARMS, clock=clock, **stored) as agent:
        serve(agent, 10)
        choices = [agent.choose({}) for _ in range(5)]
        agent.reward(choices[2].id, 1)
    clock.now = 86_400
    with nb.Agent(clock=clock, **stored) as agent:
        serve(agent, 1)
        stats = agent.stats()
        assert (stats.learnt, stats.dropped, len(agent.log())) == (11, 5, 11)


def test_pruning_takes_offers_and_descriptions_with_it(stored, clock):
    with nb.Agent([], clock=clock, policy=nb.baselines.LinUCB, **stored) as agent:
        for day in range(4):
            clock.now = day * 86_400
            agent.add_arm(day, {"day": day})
            if day:
                agent.remove_arm(day - 1)
            for choice in agent.rank({}, candidates={day: {"x": day}, f"guest {day}": {"y": day}}):
                agent.reward(choice.id, 1)
        kept = agent.log(since=3 * 86_400).candidates
        assert agent.prune(before=3 * 86_400) == 6
        assert agent.log().candidates == kept
    features = {text for (text,) in select(stored, "SELECT text FROM @texts")}
    assert {'{"day":3}', '{"x":3}'} <= features
    assert not features & {'{"x":0}', '{"y":2}'}
    assert [text for text in features if text.startswith("[")] == ['[3,"guest 3"]']


def test_the_report_compares_only_while_there_was_a_hold_out(path, clock):
    for holdout, reward in (0, 1), (0.5, 0.25):  # a good week came before the hold-out began
        with nb.Agent(["only"], path=path, seed=0, holdout=holdout, clock=clock) as agent:
            for _ in range(100):
                agent.reward(agent.choose({}).id, reward)
            clock.now += 601
            report = agent.report()
    assert report.lift == pytest.approx(0)
