"""A store of version 2 on PostgreSQL, dumped while its last messages lay unread."""

import json
import lzma
from concurrent.futures import ThreadPoolExecutor

import pytest

import neuralbandit as nb
from agents import Clock, all_stored_bytes, select
from scratch_postgres import execute
from support import FIXTURES

EXPECTED = json.loads((FIXTURES / "agent_postgres_v2.json").read_text())  # by that release
ARMS = {"shoes": {"price": 40, "tags": ["warm"]}, "bags": {"price": 15}, 7: None}


@pytest.fixture
def old(hosted_url):
    dump = lzma.decompress((FIXTURES / "agent_postgres_v2.sql.xz").read_bytes()).decode()
    execute(
        hosted_url,
        "BEGIN",
        "SET LOCAL standard_conforming_strings = on",
        dump,
        "RESET ALL",
        "COMMIT",
    )
    return {"storage": hosted_url}


def test_it_opens_whole_for_workers_that_start_at_once(old):
    """It has described arms, a removed one, a hold-out, an erasure, a pruning and a ranking."""
    clock = Clock(EXPECTED["time"])
    with ThreadPoolExecutor(2) as pool:
        agent, other = pool.map(lambda _: nb.Agent(ARMS, clock=clock, **old), range(2))
    with agent, other:
        stats, log = agent.stats(), agent.log()
        counts = [stats.decisions, stats.rewarded, stats.expired, stats.learnt, stats.held_out]
        assert (counts, stats.total_reward) == (EXPECTED["counts"], EXPECTED["total"])
        assert list(map(list, zip(log.actions, log.rewards, strict=True))) == EXPECTED["logged"]
        assert (agent.arms, agent.config["sync"]) == (EXPECTED["arms"], True)
        assert log.candidates[-1]["bags"] == {"price": 16}
        for pending in EXPECTED["pending"]:
            assert not other.reward(pending, 1, part="click")
            assert other.reward(pending, 1, part="order")
        held_out = [one for one in range(30) if agent.choose({}, visitor=one).held_out]
        assert held_out == EXPECTED["held_out"]
        assert agent.erase("u5") > 0
        clock.now += 100
        assert agent.stats().pending == 0
        assert agent.prune(before=40) > 0
    stored = all_stored_bytes(old)
    assert [f"{one}@".encode() in stored for one in ("u5", "u6")] == [False, True]


def test_the_old_learner_loses_its_lease(old):
    [(epoch,)] = select(old, "SELECT epoch FROM @lease")
    nb.Agent(clock=Clock(EXPECTED["time"]), **old).close()
    assert select(old, "SELECT epoch FROM @lease")[0][0] > epoch + 1
