"""forget, erase and keep."""

import random
import struct

import pytest

import neuralbandit as nb
from agents import ARMS, BEST, all_stored_bytes, learnt, policy_bytes, select, serve

DAY = 86_400


def serve_days(agent, clock, days, scrambled=()):
    for day in days:
        for step in range(150):
            clock.now = day * DAY + step
            country = list(BEST)[step % 3]
            choice = agent.choose({"country": country}, [ARMS[step // 3 % 3]])
            agent.reward(choice.id, (choice.arm == BEST[country]) != (day in scrambled))
        agent.flush()


def test_a_forgotten_day_is_as_if_it_had_never_been(stored, clock):
    options = {"seed": 0, "clock": clock, "policy": nb.baselines.LinUCB, "n_features": 16}
    twin = nb.Agent(ARMS, **options)
    serve_days(twin, clock, [0, 1, 3])
    clock.now = 0
    with nb.Agent(ARMS, **options, **stored) as agent:
        serve_days(agent, clock, range(4), scrambled=[2])
        pending = agent.choose({"country": "FR"})
        assert agent.forget(start=2 * DAY, end=3 * DAY) == 150
        assert agent.scores({"country": "FR"}) == twin.scores({"country": "FR"})
        assert (len(agent.log()), agent.stats().decisions) == (450, 601)
    with nb.Agent(clock=clock, **stored) as agent:
        assert agent.scores({"country": "FR"}) == twin.scores({"country": "FR"})
        assert agent.reward(pending.id, 1)
        assert agent.forget(start=0, end=DAY) == 150
        assert agent.stats().learnt == 301
    assert select(stored, "SELECT count(*) FROM @outcomes WHERE forgotten") == [(300,)]


@pytest.mark.parametrize("cause", ["prune", "warm start"])
def test_forget_says_when_it_cannot_go_back(stored, clock, cause):
    with nb.Agent(ARMS, seed=0, clock=clock, **stored) as agent:
        serve_days(agent, clock, range(3))
        agent.prune(before=1.5 * DAY) if cause == "prune" else nb.warm_start(agent, agent.log())
        before = learnt(agent), len(agent.log())
        with pytest.raises(ValueError, match=cause):
            agent.forget(start=DAY, end=2 * DAY)
        assert (learnt(agent), len(agent.log())) == before
        serve_days(agent, clock, [3, 4])
        assert agent.forget(start=4 * DAY, end=5 * DAY) == 150


def test_an_agent_in_memory_cannot_forget():
    with pytest.raises(ValueError, match="path="):
        nb.Agent(ARMS).forget(start=0, end=1)


def test_an_erased_visitor_leaves_no_trace(anywhere, clock):
    draw, secret = random.Random(0), 123456.75
    with nb.Agent(ARMS, seed=0, clock=clock, checkpoint_every=600, **anywhere) as agent:
        theirs = []
        for step in range(900):
            clock.now = step * 300
            visitor = "ada-lovelace" if step % 9 == 8 else f"other-{step}"
            context = {"mail": f"{visitor}@example.org", "note": "é" * draw.choice([1, 50, 900])}
            context["income"] = secret if visitor == "ada-lovelace" else draw.random()
            page = agent.rank(context, k=2, visitor=visitor)
            for _ in range(2):
                agent.reward(page[0].id, step % 2)
            theirs += [choice.id for choice in page if visitor == "ada-lovelace"]
            if step == 99 and "storage" in anywhere:
                agent.flush()  # or a learner that lags this racing clock would date them later
            if step == 600:
                agent.prune(before=100 * 300)
        traces = [b"ada-lovelace", struct.pack("d", secret), *(one.encode() for one in theirs)]
        assert not anywhere or b"ada-lovelace" in all_stored_bytes(anywhere)
        assert traces[1] in policy_bytes(agent)
        n_logged = len(agent.log())
        assert agent.erase(visitor="ada-lovelace") == 2 * 89
        kept = all_stored_bytes(anywhere) if anywhere else policy_bytes(agent)
        assert [trace for trace in traces if trace in kept] == []
        assert not agent.reward(theirs[-1], 1)
        clock.now += 1000
        assert "ada" not in str(agent.log().contexts)
        assert len(agent.log()) >= n_logged - 2 * 89
        assert agent.erase(visitor="ada-lovelace") == 0
        serve(agent, 3)
    if anywhere:
        with nb.Agent(clock=clock, **anywhere) as agent:
            assert agent.stats().decisions == 1803


def test_keep_deletes_old_history_by_itself(anywhere, clock):
    secret = 123456.75
    with nb.Agent(ARMS, seed=0, clock=clock, keep=2 * DAY, **anywhere) as agent:
        for hour in range(0, 5 * 24, 12):
            clock.now = hour * 3600
            for step in range(10):
                context = {"day": f"day-{hour // 24}", "income": secret if hour < 24 else step}
                agent.reward(agent.choose(context, visitor=f"v{hour}").id, step % 2)
            if "storage" in anywhere:
                agent.flush()
        assert min(agent.log().times) == clock.now - 2 * DAY
        assert agent.stats().learnt == 100
        assert struct.pack("d", secret) not in policy_bytes(agent)
    if anywhere:
        kept = all_stored_bytes(anywhere)
        assert b"day-3" in kept
        assert [one for one in (b"day-0", b"day-1", struct.pack("d", secret)) if one in kept] == []


def test_erased_decisions_are_not_awaited_by_an_older_checkpoint(tmp_path, clock):
    """Exploration would allow for their rewards for ever, once `forget` had gone back to it."""

    def chances(n_erased):
        clock.now = 0
        options = {"clock": clock, "path": tmp_path / f"{n_erased}.db", "sync": False}
        terms = {"reward_window": 30 * DAY, "expire_while_down": True}
        with nb.Agent(["a", "b"], seed=0, **terms, **options) as agent:
            for number in range(20):
                agent.reward(agent.choose({}, ["ab"[number % 2]]).id, number % 4 < 2)
            for _ in range(n_erased):
                agent.choose({}, ["a"], visitor="ada")
            clock.now = 2 * DAY
            agent.choose({}, ["b"])
        clock.now = 3 * DAY
        with nb.Agent(**options) as agent:
            agent.choose({})
            assert (agent.erase("ada"), agent.forget(3 * DAY, 4 * DAY)) == (n_erased, 1)
            return agent.probabilities({})

    assert chances(10) == pytest.approx(chances(0))
