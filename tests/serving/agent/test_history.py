"""The log, the journal's tables, and pruning."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import neuralbandit as nb
from agents import ARMS, BEST, Traffic, crash, known_keys, query, serve
from neuralbandit._serving.history import Past


def test_the_log_holds_what_happened(either, clock):
    with nb.Agent(["a", "b"], path=either, clock=clock, reward_window=10) as agent:
        assert len(agent.log()) == 0
        first = agent.choose({"n": 1})
        clock.now = 1
        agent.add_arm("c")
        agent.remove_arm("a")
        second = agent.choose({"n": 2})
        third = agent.choose({"n": 3}, ["c"])
        agent.reward(second.id, 0.5)
        assert len(agent.log()) == 0  # it would hold only the clicks
        clock.now = 20
        agent.choose({"n": 4})
        log = agent.log()
        assert len(agent.log(since=1)) == 2
    assert log.contexts == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert log.actions == [first.arm, second.arm, "c"]
    assert list(log.probabilities) == [first.probability, second.probability, third.probability]
    assert (list(log.rewards), list(log.times)) == ([0, 0.5, 0], [0, 1, 1])
    assert [set(offer) for offer in log.available] == [{"a", "b"}, {"b", "c"}, {"c"}]


def test_the_outcomes_view_agrees_with_the_stats_at_every_step(path):
    traffic = Traffic()
    with nb.Agent(ARMS, path=path, clock=traffic.clock, reward_window=10) as agent:
        for step in range(60):
            traffic.run(agent, 1)
            if step % 3 == 0:
                last = agent.choose({})
                traffic.clock.now += 2
                agent.reward(last.id, 0.5)  # the only event to witness some expiries
            stats = agent.stats()
            assert query(
                path,
                "SELECT sum(status = 'rewarded'), sum(status = 'expired'), "
                "sum(status = 'pending'), total(reward) FROM outcomes",
            ) == [(stats.rewarded, stats.expired, stats.pending, stats.total_reward)]


def test_pruning_deletes_history_and_nothing_else(either, monkeypatch):
    monkeypatch.setattr("neuralbandit._serving.stores.pruning.PRUNED_AT_ONCE", 40)
    steady, pruned = Traffic(), Traffic()
    twin = nb.Agent(ARMS, seed=0, clock=steady.clock, reward_window=20)
    agent = nb.Agent(ARMS, seed=0, clock=pruned.clock, reward_window=20, path=either)
    steady.run(twin, 300)
    pruned.run(agent, 250)
    kept = agent.log(since=200)
    assert agent.prune(before=200) == 199
    assert (agent.log().contexts, agent.log().available) == (kept.contexts, kept.available)
    assert agent.prune(before=1e9) == len(kept)
    if either:
        assert query(either, "SELECT count(*) FROM events WHERE decision BETWEEN 1 AND 199") == [
            (0,)
        ]
        assert query(either, "SELECT count(*) FROM versions WHERE name IN (70, 140)") == [(0,)]
        crash(agent)
        agent = nb.Agent(path=either, clock=pruned.clock)
    with agent:
        pruned.run(agent, 50)
        assert pruned.seen == steady.seen
        assert agent.stats() == twin.stats()


def test_a_journal_that_is_pruned_stops_growing(path, clock):
    pages = []
    with nb.Agent(ARMS, path=path, clock=clock, policy=nb.baselines.Exp3) as agent:
        for day in range(5):
            clock.now = day
            serve(agent, 300)
            agent.prune(before=day)
            pages += query(path, "PRAGMA page_count")[0]
    assert pages[-1] <= pages[1] * 1.1


def random_log():
    agent, draw = nb.Agent(ARMS, policy=nb.baselines.Exp3, seed=0), random.Random(0)
    for country in draw.choices(list(BEST), k=1200):
        choice = agent.choose({"country": country})
        agent.reward(choice.id, choice.arm == BEST[country])
    return agent.log()


def test_a_warm_start_is_kept_and_can_be_evaluated(path):
    log = random_log()
    agent = nb.Agent(["spare", *reversed(ARMS)], path=path, seed=0)
    agent.remove_arm("spare")
    pending = agent.choose({"country": "JP"})
    nb.warm_start(agent, log[:600])
    crash(agent)
    with nb.Agent(path=path) as agent:
        for country, arm in BEST.items():
            assert agent.probabilities({"country": country})[arm] > 0.9
        assert nb.evaluate(agent, log[600:]).value == pytest.approx(1, abs=0.1)
        assert agent.reward(pending.id, 1)
        assert (agent.stats().decisions, agent.stats().learnt) == (1, 1)


def test_a_log_that_does_not_match_changes_nothing():
    agent = nb.Agent(["socks", "belts"])
    with pytest.raises(ValueError, match="lacks"):
        nb.warm_start(agent, random_log())
    assert known_keys(agent) == []


def test_a_log_is_whole_although_its_history_is_pruned_as_it_is_read(stored, clock, monkeypatch):
    def read(*arguments):
        past = read_unseen(*arguments)
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(agent.prune, before=clock.now).result() == 1
        return past

    read_unseen, candidates = Past.read, {"x": {"price": 1}, "y": {"price": 2}}
    with nb.Agent([], clock=clock, **stored) as agent:
        agent.reward(agent.choose({}, candidates=candidates).id, 1)
        clock.now = 1e6
        agent.add_arm("later")
        monkeypatch.setattr(Past, "read", read)
        assert agent.log().candidates == [candidates]


def test_a_report_counts_the_decisions_that_are_pending(clock):
    agent = nb.Agent(["a", "b"], seed=0, reward_window=3600, clock=clock)
    agent.choose_many([{}] * 50)
    assert "Still waiting 50" in " ".join(str(agent.report()).split())
