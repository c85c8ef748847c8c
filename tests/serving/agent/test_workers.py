"""Several workers on one store."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

import neuralbandit as nb
from agents import ARMS, Clock, is_learning, query, select, serve, until
from neuralbandit._cli import main
from neuralbandit._serving.cluster import feeder, lease, mailbox, registry
from neuralbandit._serving.stores.database import DeposedError, RefusedError
from support import FIXTURES, run_python


def test_workers_that_start_at_once_make_one_agent_and_count_a_reward_once(start):
    with ThreadPoolExecutor(4) as pool:
        workers = list(pool.map(lambda _: start(), range(4)))
        ids = [worker.choose({}).id for worker in workers for _ in range(25)]
        counted = pool.map(lambda worker: sum(worker.reward(one, 1) for one in ids), workers)
        assert sum(counted) == 100
    for worker in workers:
        stats = worker.stats()
        assert (stats.decisions, stats.learnt, stats.repeated) == (100, 100, 300)
    assert sum(map(is_learning, workers)) == 1


def test_workers_with_one_seed_draw_differently_and_share_their_arms(start):
    one, other = start(), start()
    assert [one.choose({}).arm for _ in range(40)] != [other.choose({}).arm for _ in range(40)]
    one.add_arm("socks")
    assert other.choose({}, ["socks"]).arm == "socks"
    one.remove_arm("hats")
    until(lambda: other.arms == ["shoes", "bags", "socks"])


def test_agents_of_different_names_share_nothing(start):
    home, search = start(name="home"), start(name="Search page")
    with pytest.raises(ValueError, match="never issued"):
        search.reward(home.choose({}).id, 1)
    assert (home.stats().decisions, search.stats().decisions) == (1, 0)


def test_restarts_one_by_one_drop_nothing(start, clock):
    worker = start(clock=clock, reward_window=10)
    for _ in range(4):
        worker.choose({})
        successor = start(clock=clock)
        worker.close()
        worker = successor
        clock.now += 8
        worker.flush()
    stats = worker.stats()
    assert (stats.learnt, stats.pending, stats.dropped) == (3, 1, 0)


@pytest.mark.parametrize("skew", [-30, 30])
def test_only_the_learners_clock_closes_windows(start, clock, skew):
    leader = start(clock=clock, reward_window=10)
    leader.flush()
    skewed = start(clock=lambda: clock.now + skew)
    choices = [worker.choose({}) for worker in (skewed, leader, skewed, leader)]
    leader.flush()
    clock.now = 9
    assert leader.reward(choices[0].id, 1) and skewed.reward(choices[1].id, 1)
    assert leader.stats().expired == 0
    clock.now = 11
    assert leader.stats().expired == 2


def test_a_message_that_commits_late_is_not_missed(postgres_url):
    with nb.Agent(ARMS, storage=postgres_url) as agent:
        slow = agent.choose({})
        with closing(registry.connect(postgres_url, "default")) as database, database.transaction():
            database.write("SET LOCAL idle_in_transaction_session_timeout = 0")
            session, call = agent._driver.session, (slow.id, 1.0, "", None, "", None)
            wanted = session.wanted([call], time.time())
            session.begin_post(mailbox.read_claims(database, *wanted), 0)
            assert session.serve(call, time.time())
            mailbox.send(database, mailbox.Post(*session.finish_post()))
            serve(agent, 3)
            assert agent.stats().rewarded == 3
        assert agent.stats().learnt == 4


def test_a_learner_that_was_paused_cannot_overwrite_its_successor(
    start, shared, monkeypatch, caplog
):
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 0.6)
    paused, other = start(), None
    serve(paused, 5)
    paused.flush()
    follower = paused._driver._running
    old = follower.feeder
    with follower.gate, old.gate:
        other = start()
        serve(other, 7)
        assert other.stats().learnt == 12
        with pytest.raises(DeposedError):
            old._shut([1])
        old.learner.tidy()
        old.stop()
        old.learner.tidy()
        assert "checkpoint failed" not in caplog.text
    serve(paused, 2)
    assert paused.stats().learnt == 14
    assert select(shared, "SELECT count(*) FROM @decisions") == [(14,)]


KILLED = """
import sys, neuralbandit as nb
agent = nb.Agent(["shoes", "bags", "hats"], storage=sys.argv[1], seed=0, checkpoint_every=50)
agent.flush()
while True:
    choice = agent.choose({})
    print(choice.id if agent.reward(choice.id, 1) else "", flush=True)
"""


def test_nothing_acknowledged_is_lost_when_the_learner_is_killed(start, shared):
    command = [sys.executable, "-c", KILLED, shared["storage"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        acknowledged = {child.stdout.readline().strip() for _ in range(300)}
        survivor = start()
        child.send_signal(signal.SIGKILL)
        acknowledged |= {line.strip() for line in child.stdout if line.endswith("\n")}
    stats = survivor.stats()
    rewarded = select(shared, "SELECT id FROM @outcomes WHERE status = 'rewarded'")
    assert acknowledged <= {one for (one,) in rewarded}
    assert stats.rewarded == stats.learnt == len(rewarded) <= len(acknowledged) + 1
    assert stats.dropped == 0


FORKED = """
import os, sys, neuralbandit as nb
agent = nb.Agent(range(20), storage=sys.argv[1], seed=0)
agent.flush()
for _ in range(3):
    if os.fork() == 0:
        choices = [agent.choose({}) for _ in range(10)]
        assert all(agent.reward(choice.id, 1) for choice in choices)
        os.write(1, f"{[choice.arm for choice in choices]}\\n".encode())
        sys.exit()
for _ in range(3):
    os.wait()
print(agent.stats().learnt)
"""


def test_forked_workers_serve_with_generators_of_their_own(shared):
    result = run_python("-c", FORKED, shared["storage"])
    *draws, n_learnt = result.stdout.splitlines()
    assert (len(set(draws)), n_learnt, result.stderr) == (3, "30", "")


def test_an_outage_of_the_server_is_survived_and_teaches_nothing(postgres_server, clock):
    url = postgres_server.url
    with nb.Agent(ARMS, storage=url, clock=clock) as agent:
        serve(agent, 5)
        before = [agent.choose({}) for _ in range(4)]
        agent.flush()
        postgres_server.stop("immediate")
        during = [agent.choose({}) for _ in range(3)]
        with pytest.raises(OSError, match="try again") as raised:
            agent.reward(before[0].id, 1)
        assert (agent.stats().unrecorded, agent._health()) == (3, "degraded")
        password = url.split(":")[2].partition("@")[0]
        assert password not in f"{raised.value} {agent!r} {agent.config}"
        clock.now = 400
        postgres_server.start()
        until(lambda: agent._health() == "ok")
        assert [agent.reward(one.id, 1) for one in (before[0], during[0])] == [True, False]
        serve(agent, 1)
        clock.now = 2000
        stats = agent.stats()
    assert (stats.decisions, stats.unrecorded, stats.dropped, stats.learnt) == (10, 3, 4, 6)


def test_a_server_that_hangs_holds_up_one_choice(postgres_url, impatient):
    with nb.Agent(ARMS, storage=postgres_url) as agent:
        serve(agent, 1)
        backend = agent._driver._database.value("SELECT pg_backend_pid()")
        os.kill(backend, signal.SIGSTOP)
        try:
            with impatient(agent, 0.6):
                choice = agent.choose({})
        finally:
            os.kill(backend, signal.SIGCONT)
        until(lambda: agent._health() == "ok")
        assert not agent.reward(choice.id, 1)
        stats = agent.stats()
        assert stats.learnt == len(agent.log()) == 1
        assert stats.decisions + stats.unrecorded == 2  # whether or not the row got through


def test_waiting_for_a_lock_is_not_an_outage(path):
    with nb.Agent(ARMS, storage=f"sqlite:///{path}") as agent, ThreadPoolExecutor(1) as pool:
        with closing(sqlite3.connect(path, timeout=30)) as outsider:
            outsider.execute("BEGIN IMMEDIATE")
            waiting = pool.submit(agent.choose, {})
            time.sleep(0.3)
            assert not waiting.done()
        assert agent.reward(waiting.result().id, 1)
        assert agent.stats().unrecorded == 0


def test_a_learner_that_cannot_keep_up_skips_a_share_and_says_so(start, monkeypatch, caplog):
    monkeypatch.setattr(feeder, "LAGGING_SECONDS", 0)
    monkeypatch.setattr(feeder, "LEAST_SHARE", 0.25)
    agent = start()
    until(lambda: "random 25%" in caplog.text)
    serve(agent, 400)
    stats = agent.stats()
    assert 70 < stats.learnt == 400 - stats.skipped < 130
    assert len(agent.log()) == 400


def test_a_newer_store_is_refused_and_left_untouched(shared):
    nb.Agent(ARMS, **shared).close()
    with closing(registry.connect(shared["storage"], "default")) as database:
        database.write("UPDATE neuralbandit_agents SET version = 99")
    before = select(shared, "SELECT * FROM @lease")
    with pytest.raises(ValueError, match="version 99.*upgrade"):
        nb.Agent(ARMS, **shared)
    assert select(shared, "SELECT * FROM @lease") == before


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter/2@127.0.0.1:1/ads",
        "postgresql://me:my@hunter@127.0.0.1:1/ads",
        "postgresql://me:hunter%zz@127.0.0.1:1/ads",
        "mysql://me:hunter@127.0.0.1/ads",
    ],
)
def test_a_bad_url_is_not_quoted(url):
    with pytest.raises(ValueError, match="URL") as raised:
        nb.Agent(ARMS, storage=url)
    assert "hunter" not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_mistyped_name_or_the_wrong_kind_of_file_is_caught(path, tmp_path):
    nb.Agent(ARMS, storage=f"sqlite:///{path}").close()
    nb.Agent(ARMS, path=tmp_path / "journal.db").close()
    with pytest.raises(ValueError, match="no agent to reopen"):
        nb.Agent(storage=f"sqlite:///{path}", name="hoem")
    with pytest.raises(ValueError, match="pass storage="):
        nb.Agent(path=path)
    with pytest.raises(ValueError, match="neuralbandit move"):
        nb.Agent(storage=f"sqlite:///{tmp_path}/journal.db")


def test_a_journal_of_version_1_moves_with_its_pending_ids(shared, tmp_path, capsys):
    journal = tmp_path / "old.db"
    journal.write_bytes((FIXTURES / "agent_journal_v1.db").read_bytes())
    ids = dict(query(journal, "SELECT status, id FROM outcomes"))
    assert main(["move", str(journal), shared["storage"]]) == 0
    assert main(["move", str(journal), shared["storage"]]) == 2
    assert "already holds" in capsys.readouterr().err
    assert query(journal, "PRAGMA user_version") == [(1,)]
    with (
        nb.Agent(clock=Clock(108), **shared) as moved,
        nb.Agent(path=journal, clock=Clock(108)) as old,
    ):
        for agent in moved, old:
            assert [agent.reward(ids[status], 1) for status in ("expired", "pending")] == [
                False,
                True,
            ]
        assert moved.stats().arms == old.stats().arms
        assert moved.log().contexts == old.log().contexts
        assert moved.scores({}) == pytest.approx(old.scores({}))


def test_workers_that_erase_at_once_take_turns(start):
    workers = [start(), start()]
    for visitor in range(4):
        workers[0].choose({}, visitor=visitor)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda at: workers[at % 2].erase(at), range(4))) == [1] * 4


def test_a_window_without_end_survives_a_takeover(start):
    with start(reward_window=float("inf")) as first:
        choice = first.choose({})
    second = start()
    assert second.reward(choice.id, 1)
    assert second.stats().learnt == 1


def test_time_in_which_workers_served_without_a_learner_is_no_downtime(start, clock, monkeypatch):
    start(clock=clock).close()
    with monkeypatch.context() as patch:
        patch.setattr(lease, "take", lambda *_: False)
        with start(clock=clock) as worker:
            for clock.now in range(0, 1000, 100):
                worker.choose({})
    stats = start(clock=clock).stats()
    assert (stats.decisions, stats.dropped, stats.learnt) == (10, 0, 3)


def test_a_batch_gets_through_although_its_visitors_never_stop_coming(start, monkeypatch):
    def send(database, post):
        if database is job._driver._database and not is_locked:
            seen.append(site.choose({}, visitor=len(seen)))
            waited.append(60)
        send_unseen(database, post)

    def lock(*arguments):
        is_locked.append(True)
        lock_unseen(*arguments)

    site, job = start(reward_window=600, sticky=600), start(timeout=60)
    seen, waited, is_locked = [], [], []
    send_unseen, lock_unseen = mailbox.send, job._driver._database.lock
    hurried = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(waited))
    with monkeypatch.context() as patch:
        patch.setattr(mailbox, "send", send)
        patch.setattr(job._driver._database, "lock", lock)
        patch.setattr("neuralbandit._serving.cluster.worker.time", hurried)
        batch = job.choose_many([{"id": at} for at in range(9)], visitor="id")
    assert list(batch.ids[:2]) == [choice.id for choice in seen]
    assert (job.stats().decisions, job._health()) == (9, "ok")


def test_no_statement_reads_the_claims_of_a_whole_batch(start, clock, monkeypatch):
    """A week of them, for half a million visitors, takes longer than `timeout`."""

    def read(statement, values=()):
        rows = read_unseen(statement, values)
        counts.append(len(rows))
        return rows

    agent, people = start(clock=clock, reward_window=600, sticky=60), [{"id": n} for n in range(25)]
    agent.set_budget("shoes", {"shoes": 1}, total=5, every=86400)
    first, counts = agent.choose_many(people, visitor="id"), []
    read_unseen = agent._driver._database.read
    monkeypatch.setattr(agent._driver._database, "read", read)
    monkeypatch.setattr(mailbox, "_KEYS_AT_ONCE", 4)
    assert list(agent.choose_many(people, visitor="id").ids) == list(first.ids)
    assert agent.reward_many([1] * 25, visitors=range(25), times=[0] * 25).all()
    assert agent.reward_many([1] * 25, ids=first.ids).all()
    assert max(counts) == 8 and agent.stats().budgets["shoes"].spent <= 5


def test_a_batch_that_is_drawn_again_does_not_count_its_first_try_as_pending(start, monkeypatch):
    def send(database, post):
        raise RefusedError("no")

    agent, people = start(reward_window=600), [{}] * 2000
    for arm, n_orders in zip(ARMS, (4, 7, 3), strict=True):
        ids = agent.choose_many(people[:30], [arm]).ids
        agent.reward_many([1] * n_orders + [0] * (30 - n_orders), ids)
    agent.flush()
    with agent._driver._running.gate:  # no other snapshot comes
        before = agent.probabilities({})
        with monkeypatch.context() as patch, pytest.raises(RefusedError):
            patch.setattr(mailbox, "send", send)
            patch.setattr(agent._driver, "flush", lambda: None)
            agent.choose_many(people)
        assert agent.probabilities({}) == before


@pytest.mark.parametrize("n_rows_between", [1, 10_001])
def test_a_large_batch_is_drawn_again_only_for_another(start, monkeypatch, n_rows_between):
    """To be drawn again for each visitor, it would have to lock the site out for seconds."""

    def send(database, post):
        if database is job._driver._database:
            tries.append(post)
            if len(tries) == 1:
                seen.extend(site.choose_many(people[-n_rows_between:], visitor="id").ids)
        send_unseen(database, post)

    site, job = (start(reward_window=600, sticky=600, timeout=60) for _ in range(2))
    people, seen, tries, send_unseen = [{"id": at} for at in range(10_001)], [], [], mailbox.send
    earlier = site.choose({}, visitor=0)
    with monkeypatch.context() as patch:
        patch.setattr(mailbox, "send", send)
        ids = job.choose_many(people, visitor="id").ids.tolist()
    assert len(tries) == 1 if n_rows_between == 1 else ids == seen
    assert ids[:2] == [earlier.id, site.choose({}, visitor=1).id]
