"""What every store takes, and how it commits."""

import itertools
import random
import sqlite3
import string
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import neuralbandit as nb
from agents import ARMS, change, select, serve, until


def test_a_long_name_and_an_accent_are_learnt(stored):
    name = "".join(random.Random(0).choices(string.ascii_letters, k=2800))
    with nb.Agent(ARMS, **stored) as agent:
        agent.add_arm(name, {"town": "Zürich"})
        agent.reward(agent.choose({"town": "Zürich"}, [name], visitor="Zoë").id, 1)
        assert agent.stats().arms[name].rewarded == agent.stats().learnt == 1


def test_a_vector_of_another_length_spoils_no_later_request(anywhere):
    with nb.Agent(ARMS, **anywhere) as agent:
        for taste in [0.0], [0.1] * 8, [{"sky": "sun"}, {"hour": 9}]:
            agent.reward(agent.choose({"taste": taste}).id, 1)
        assert agent.stats().learnt == 3


def test_an_arm_with_a_bad_feature_is_named_and_nothing_is_created(anywhere, tmp_path):
    with pytest.raises(ValueError, match="'b'.*price|price.*'b'"):
        nb.Agent({"a": {"price": 3}, "b": {"price": float("inf")}}, **anywhere)
    assert not list(tmp_path.iterdir())


def test_the_checkpoint_before_stands_in_for_a_damaged_one(stored, caplog):
    with nb.Agent(ARMS, **stored) as agent:
        serve(agent, 20)
        agent.flush()
        scores = agent.scores({"country": "FR"})
    change(stored, "UPDATE @checkpoints SET manifest = manifest || ' ' WHERE number > 10")
    with nb.Agent(**stored) as agent:
        agent.flush()
        assert (agent.stats().learnt, agent.scores({"country": "FR"})) == (20, scores)
    assert "an earlier one is used" in caplog.text


@pytest.mark.parametrize("damage", ["snapshot_chunks SET bytes = 'x'", "snapshots SET time = 1"])
def test_a_damaged_snapshot_is_made_again(shared, damage):
    with nb.Agent(ARMS, **shared) as agent:
        serve(agent, 20)
    change(shared, f"UPDATE @{damage}")
    for n_learnt in 21, 22:
        with nb.Agent(**shared) as agent:
            serve(agent, 1)
            assert agent.stats().learnt == n_learnt


@pytest.mark.parametrize("sync", [None, False])
def test_a_commit_waits_for_the_disk_unless_that_was_given_up(stored, sync):
    is_postgres = "postgresql" in str(stored)
    asked = "SELECT current_setting('synchronous_commit')" if is_postgres else "PRAGMA synchronous"
    nb.Agent(ARMS, sync=sync, **stored).close()
    with nb.Agent(**stored) as agent:
        driver = agent._driver
        database = driver.learner.store.database if "path" in stored else driver._database
        assert database.value(asked) in (("on", 2) if sync is None else ("off", 1))


@contextmanager
def locked(place):
    """No call can commit meanwhile."""
    url = str(place.get("path") or place["storage"])
    if url.startswith("postgresql"):
        import psycopg

        link, statement = psycopg.connect(url), "SET LOCAL lock_timeout = 0; LOCK nb_default_claims"
    else:
        link, statement = sqlite3.connect(url.removeprefix("sqlite:///"), 30), "BEGIN IMMEDIATE"
    with closing(link):
        link.execute(statement)
        yield


def test_calls_that_arrive_together_share_a_commit(stored):
    ticks = itertools.count()
    with nb.Agent(ARMS, clock=lambda: next(ticks) / 1e6, timeout=60, **stored) as agent:
        agent.flush()
        with ThreadPoolExecutor(40) as pool, locked(stored):
            calls = [pool.submit(agent.choose, {}) for _ in range(40)]
            until(lambda: len(agent._driver._callers) >= 40)
        assert len({call.result().id for call in calls}) == agent.stats().decisions == 40
    # The calls of one commit have one time, and their claims one version.
    commits = "time FROM @decisions" if "path" in stored else "version FROM @claims WHERE key > 1"
    assert len(select(stored, f"SELECT DISTINCT {commits}")) <= 10


def test_a_lock_that_outlasts_the_timeout_refuses_a_reward_but_not_a_choice(shared, impatient):
    with nb.Agent(ARMS, **shared) as agent:
        choice = agent.choose({})
    with nb.Agent(**shared) as agent, impatient(agent, 0.2), locked(shared):
        assert agent.choose({}).arm in ARMS
        with pytest.raises(OSError, match="try again"):
            agent.reward(choice.id, 1)
    with nb.Agent(timeout=60, **shared) as agent:
        assert agent.reward(choice.id, 1)


def test_any_call_in_an_outage_says_that_the_store_is_down(shared, impatient):
    with nb.Agent(ARMS, reward_window=60, **shared) as agent, impatient(agent, 0.2), locked(shared):
        choice = agent.choose({})
        for call in (
            lambda: agent.set_budget("coupons", {"hats": 1}, mean=0.1),
            lambda: agent.reward_many([1], [choice.id]),
            lambda: agent.choose_many([{}]),
            lambda: agent.add_arm("socks"),
        ):
            with pytest.raises(OSError, match="try again"):
                call()


def test_another_program_takes_from_no_worker_the_durability_that_it_asked_for(start):
    site, unstated = start(sync=True, timeout=30), start()
    start(sync=False, timeout=40).close()
    for worker, expected in (site, (True, 30)), (unstated, (False, 40)):
        worker.flush()
        assert (worker._driver._database.sync, worker._driver._database.timeout) == expected
