"""The learner of a shared store: what stops it, what does not, and what it publishes."""

import threading
from contextlib import ExitStack

import pytest

import neuralbandit as nb
from agents import ARMS, change, select, serve, until
from neuralbandit._serving.cluster import feeder, follower, lease, mailbox
from neuralbandit._serving.stores.database import StoreError
from neuralbandit._serving.stores.images import Images
from neuralbandit._serving.stores.tables import Tables


def test_a_backlog_of_large_contexts_is_taken_in_a_few_at_a_time(start, monkeypatch):
    def take(*arguments):
        taken = take_unseen(*arguments)
        sizes.append(len(taken[-1]))
        return taken

    sizes, take_unseen = [], mailbox.take
    monkeypatch.setattr(mailbox, "take", take)
    start().close()
    with monkeypatch.context() as patch:
        patch.setattr(lease, "take", lambda *_: False)
        worker = start()
        for number in range(12):
            worker.reward(worker.choose({"page": f"{number}" + "x" * 900_000}).id, 1)
    assert worker.stats().learnt == 12
    assert max(sizes) < 6e6 < sum(sizes)


def test_a_message_that_the_store_will_not_take_is_set_aside_and_counted(postgres_url, caplog):
    with nb.Agent(ARMS, storage=postgres_url) as agent:
        change({"storage": postgres_url}, "ALTER TABLE @decisions ADD CHECK (context !~ 'poison')")
        serve(agent, 3)
        agent.choose({"kind": "poison"})
        serve(agent, 3)
        stats = agent.stats()
    assert (stats.decisions, stats.learnt, stats.rejected) == (6, 6, 1)
    assert "set aside" in caplog.text


def test_a_message_that_cannot_be_read_is_counted(start, shared):
    agent = start()
    change(shared, "INSERT INTO @messages (bytes) VALUES (?)", b"\x01junk")
    serve(agent, 2)
    assert (agent.stats().learnt, agent.stats().rejected) == (2, 1)


@pytest.mark.parametrize("fault", ["hangs", "cannot write", "cannot publish"])
def test_a_learner_that_makes_no_progress_shows_on_every_worker(path, monkeypatch, fault):
    def fail(*_, **__):
        raise StoreError("no")

    place = {"storage": f"sqlite:///{path}"}
    with nb.Agent(ARMS, **place) as first, nb.Agent(**place) as second:
        first.flush()
        assert (first._health(), first.stats().stalled) == ("ok", False)
        with monkeypatch.context() as patch, ExitStack() as hanging:
            patch.setattr(follower, "STALLED_SECONDS", 1.5)
            if fault == "hangs":
                hanging.enter_context(first._driver._running.feeder.gate)
            else:
                patch.setattr(*((mailbox, "take") if "write" in fault else (Images, "put")), fail)
            until(lambda: serve(second, 1) and first._health() == second._health() == "stalled")
            stats = second.stats()
            assert stats.stalled and stats.lag >= 1
        until(lambda: second._health() == "ok")
        stats = second.stats()
        assert stats.learnt == stats.decisions and not stats.stalled


def test_nothing_is_published_while_nothing_is_learnt(start, shared, clock):
    def chunks():
        return set(select(shared, "SELECT id, length(bytes) FROM @snapshot_chunks"))

    agent = start(clock=clock)
    serve(agent, 50)
    agent.flush()
    serial, before = select(shared, "SELECT serial FROM @snapshots"), chunks()
    agent.flush()
    assert select(shared, "SELECT serial FROM @snapshots") == serial
    agent.choose({})
    assert agent.stats().decisions == 51
    assert 0 < sum(size for _, size in chunks() - before) < 2000


def test_a_young_agent_reaches_its_workers_unasked(start):
    learner, worker = start(), start()
    for _ in range(20):
        learner.reward(learner.choose({}, ["hats"]).id, 1)
        learner.reward(learner.choose({}, ["bags"]).id, 0)
    until(lambda: (scores := worker.scores({}))["hats"] > scores["bags"] + 0.3)


def test_ctrl_c_in_a_call_loses_no_description_that_later_calls_need(start, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    agent, candidates = start(), {"x": {"price": 1}, "y": {"price": 2}}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(mailbox, "Post", interrupt)
        agent.choose({}, candidates=candidates)
    agent.reward(agent.choose({}, candidates=candidates).id, 1)
    assert agent.log().candidates == [candidates]


def test_a_cycle_ends_although_windows_never_stop_closing(start, clock, monkeypatch):
    def visit():
        clock.now += 1
        worker.choose({})

    def shut(*arguments):
        if clock.now < 100:
            visit()  # by whose time another window has passed
        shut_unseen(*arguments)

    learner, shut_unseen = start(clock=clock, reward_window=2.5), feeder.Feeder._shut
    learner.flush()
    worker, feeding = start(clock=clock), learner._driver._running.feeder
    with feeding.gate, monkeypatch.context() as patch:
        for _ in range(5):
            visit()
        patch.setattr(feeder.Feeder, "_shut", shut)
        feeding.catch_up()
        assert (clock.now, feeding.learner.state.stats().learnt) == (6, 2)


def test_a_worker_sets_its_usual_budget_without_waiting_for_the_learner(start, monkeypatch):
    """A new one may need a minute to read the pending decisions."""
    with start() as agent:
        agent.set_budget("hats", {"hats": 0.1}, total=5, every=86400)
    monkeypatch.setattr(lease, "take", lambda *_: False)
    monkeypatch.setattr(follower.Follower, "wait", lambda *_: False)
    monkeypatch.setattr(follower.Follower, "is_stalled", True)
    agent = start()
    agent.set_budget("hats", {"hats": 0.1}, total=5, every=86400)
    with pytest.raises(StoreError, match="has not answered"):
        agent.set_budget("hats", {"hats": 0.1}, total=4, every=86400)


@pytest.mark.parametrize("slow", [(Tables, "recover"), (feeder.Feeder, "_work_off")])
def test_a_batch_waits_for_a_learner_that_has_much_to_do(path, monkeypatch, slow):
    def wait(self, request, _):
        waits.append(request)
        if len(waits) <= 3:
            until(lambda: has_begun.is_set() and self.feeder)
            return False  # as after two minutes
        may_end.set()
        return wait_unseen(self, request, 30)

    def work(*arguments):
        has_begun.set()
        may_end.wait(5)
        return work_unseen(*arguments)

    waits, wait_unseen, work_unseen = [], follower.Follower.wait, getattr(*slow)
    has_begun, may_end = threading.Event(), threading.Event()
    nb.Agent(ARMS, storage=f"sqlite:///{path}", reward_window=600).close()
    monkeypatch.setattr(*slow, work)
    monkeypatch.setattr(follower.Follower, "wait", wait)
    monkeypatch.setattr(follower.Follower, "is_stalled", slow[1] == "recover")
    with nb.Agent(storage=f"sqlite:///{path}") as agent:
        assert len(agent.choose_many([{}]).ids) == 1
