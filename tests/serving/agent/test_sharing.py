"""Threads, processes, other people's files and other settings."""

import functools
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import neuralbandit as nb
from agents import ARMS, crash, query, serve
from support import run_python


def test_threads_share_an_agent(either):
    def work(thread):
        if thread == 0:
            for campaign in range(20):
                agent.add_arm(campaign)
                agent.log()
                agent.prune(before=0)
                agent.remove_arm(campaign)
        return serve(agent, 150, thread), sum(agent.reward(one.id, 1) for one in contested)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with nb.Agent(ARMS, path=either, checkpoint_every=500) as agent:
            contested = [agent.choose({}) for _ in range(50)]
            with ThreadPoolExecutor(8) as pool:
                served, counted = zip(*pool.map(work, range(8)), strict=True)
            stats = agent.stats()
            crash(agent)
    finally:
        sys.setswitchinterval(interval)
    assert len({choice.id for choices in served for choice in choices}) == 1200
    assert sum(counted) == 50
    assert (stats.decisions, stats.rewarded, stats.repeated) == (1250, 1250, 350)
    if either:
        with nb.Agent(path=either) as agent:
            assert agent.stats() == stats


def test_a_second_writer_is_refused_and_readers_are_not(path, tmp_path):
    (tmp_path / "link.db").symlink_to(path)
    count = f"import sqlite3; print(*sqlite3.connect({str(path)!r}).execute('SELECT count(*) "
    count += "FROM outcomes').fetchone())"
    with nb.Agent(ARMS, path=path) as agent:
        serve(agent, 5)
        with pytest.raises(RuntimeError, match="already in use"):
            nb.Agent(ARMS, path=tmp_path / "link.db")
        other = run_python("-c", f"import neuralbandit as nb; nb.Agent(path={str(path)!r})")
        assert "already in use" in other.stderr
        # Had the refusal cost SQLite its locks, this reader would delete the WAL as it left.
        assert run_python("-c", count).stdout == "5\n"
        serve(agent, 5)
        assert run_python("-c", count).stdout == "10\n"


def test_a_long_read_does_not_hold_up_the_agent(path):
    with nb.Agent(ARMS, path=path, checkpoint_every=50) as agent:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("BEGIN")
            connection.execute("SELECT * FROM outcomes").fetchall()
            serve(agent, 100)
        assert agent.stats().rewarded == 100


FORK = """
import os, sys, neuralbandit as nb
agents = nb.Agent(["a"], path=sys.argv[1]), nb.Agent(["a"])
agents[0].choose({})
(done, say_done), (wait, release) = os.pipe(), os.pipe()
if os.fork() == 0:
    for call in (*(lambda a=a: a.choose({}) for a in agents), lambda: nb.Agent(path=sys.argv[1])):
        try:
            call()
        except RuntimeError as error:
            print(error, flush=True)
    agents[0].close()
    os.write(say_done, b".")
    os.close(release)
    os.read(wait, 1)
    sys.exit()
os.close(say_done)
os.read(done, 1)
agents[0].choose({})
agents[0].close()
with nb.Agent(path=sys.argv[1]) as agent:  # while the child lives
    agent.choose({})
os.close(release)
os.wait()
with nb.Agent(path=sys.argv[1]) as agent:
    print(agent.stats().decisions)
"""


def test_a_forked_child_is_refused_and_does_no_harm(path):
    result = run_python("-c", FORK, str(path))
    *refusals, decisions = result.stdout.splitlines()
    assert [("fork" in line) for line in refusals] == [True] * 3
    assert decisions == "3", result.stderr


def test_a_closed_agent_and_a_nested_call_are_refused():
    agents = []
    agents.append(nb.Agent(ARMS, clock=lambda: float(sum(len(a.arms) for a in agents))))
    with pytest.raises(RuntimeError, match="within one of its own calls"):
        agents[0].choose({})
    agents[0].close()
    agents[0].close()
    with pytest.raises(RuntimeError, match="closed"):
        agents[0].choose({})


@pytest.mark.parametrize("kind", ["text", "one byte", "policy", "delete", "wal"])
def test_a_file_that_is_not_ours_is_left_untouched(path, kind):
    if kind in ("delete", "wal"):
        query(path, f"PRAGMA journal_mode = {kind}")
        query(path, "CREATE TABLE decisions (number)")
    elif kind == "policy":
        nb.NeuralBandit1(3, 3).save(path)
    else:
        path.write_text("precious\n" * 100 if kind == "text" else "x")
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(ValueError, match="not an agent's journal"):
        nb.Agent(ARMS, path=path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert list(path.parent.iterdir()) == [path]


def test_paths(tmp_path):
    (tmp_path / "empty.db").touch()
    for name in ("empty.db", "what? 100% #1 é.db"):
        with nb.Agent(ARMS, path=str(tmp_path / name)) as agent:
            serve(agent, 1)
            assert len(agent.log()) == 1
        assert query(tmp_path / name, "PRAGMA journal_mode") == [("wal",)]
    with pytest.raises(FileNotFoundError, match="no folder"):
        nb.Agent(ARMS, path=tmp_path / "nowhere" / "ads.db")
    with pytest.raises(ValueError, match="not a regular file"):
        nb.Agent(ARMS, path=tmp_path)
    with pytest.raises(ValueError, match="path=None"):
        nb.Agent(ARMS, path=":memory:")


def test_a_newer_journal_says_to_upgrade(path):
    nb.Agent(ARMS, path=path).close()
    query(path, "PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="version 99.*upgrade"):
        nb.Agent(path=path)


def test_new_settings_apply_and_are_kept(path, clock):
    with nb.Agent(ARMS, path=path, clock=clock) as agent:
        agent.choose({})
        config = agent.config
    changes = {"reward_window": 5, "default_reward": 0.5, "sync": False}
    crash(nb.Agent(ARMS, path=path, clock=clock, **changes))
    with nb.Agent(path=path, clock=clock) as agent:
        assert agent.config == config | changes
        agent.choose({})
        assert agent._driver.learner.store.database.value("PRAGMA synchronous") == 1
        clock.now = 6
        assert list(agent.log().rewards) == [0.5]  # the first keeps the window that it had
        clock.now = 601
        assert list(agent.log().rewards) == [0, 0.5]


def test_every_conflict_is_named(path):
    nb.Agent(ARMS, path=path, seed=1, policy=nb.NeuralBandit1).close()
    before = query(path, "SELECT * FROM events")
    wider = functools.partial(nb.NeuralBandit1, hidden=9)
    with pytest.raises(ValueError) as raised:
        nb.Agent(["shoes", "socks"], path=path, seed=2, reward_range=(0, 9), policy=wider)
    for conflict in ("seed is 2, but was 1", "hidden is 9"):
        assert conflict in str(raised.value)
    with pytest.raises(ValueError, match="'AdaptiveBandit', but was 'NeuralBandit1'"):
        nb.Agent(path=path, policy=nb.AdaptiveBandit)
    with pytest.raises(ValueError, match="n_features is 64, but was 512"):
        nb.Agent(path=path, n_features=64)
    assert query(path, "SELECT * FROM events") == before


def test_a_restarted_program_keeps_the_arms_that_it_changed(path):
    with nb.Agent(ARMS, path=path) as agent:
        agent.add_arm("socks")
        agent.remove_arm("shoes")
    edited = ["socks", "hats", "bags"]
    with nb.Agent(edited, path=path) as agent:
        agent.add_arm("belts")
    for arms in (edited, ARMS, None):
        with nb.Agent(arms, path=path) as agent:
            assert agent.arms == ["bags", "hats", "socks", "belts"]


def test_an_agent_that_is_never_closed_leaves_a_whole_journal(path, caplog):
    for _ in range(3):
        serve(nb.Agent(ARMS, path=path, checkpoint_every=20, policy=nb.NeuralBandit2), 10)
    with nb.Agent(path=path) as agent:
        assert (agent.stats().learnt, caplog.text) == (30, "")


def test_closing_from_within_a_slow_call_is_refused(path, monkeypatch):
    with nb.Agent(ARMS, path=path) as agent:
        monkeypatch.setattr("neuralbandit._serving.stores.pruning.prune", lambda *_: agent.close())
        with pytest.raises(RuntimeError, match="within one of its own calls"):
            agent.prune(before=0)


INTERRUPTED = """
import random, signal, sys, neuralbandit as nb
random.seed(0)
now = 0
agent = nb.Agent(["a", "b"], path=sys.argv[1] or None, reward_window=10, clock=lambda: now, seed=0)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(100):
    agent.choose({})  # a journal recovers from the last interrupt here, or the next would hit that
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 1e-3))
        while True:
            now += 1
            agent.choose({})
            agent.reward(agent.choose({"n": 1}).id, 1)
    except KeyboardInterrupt:
        pass
now += 11  # every window has closed, so every decision must have been learnt
agent.flush()
stats = agent.stats()
assert stats.decisions == sum(arm.decisions for arm in stats.arms.values()) > 0
assert stats.rewarded == sum(arm.rewarded for arm in stats.arms.values()) == stats.total_reward
print(stats.decisions, stats.learnt, len(agent.log()))
"""


def test_ctrl_c_leaves_the_counts_consistent(either):
    result = run_python("-c", INTERRUPTED, str(either or ""))
    assert result.returncode == 0, result.stderr
    n_decided, n_learnt, n_logged = map(int, result.stdout.split())
    assert n_decided == n_learnt == n_logged >= 100
