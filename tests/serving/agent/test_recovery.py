import functools
import shutil
from datetime import date

import pytest

import neuralbandit as nb
from agents import ARMS, Traffic, crash, full_disk, learnt, query, serve
from neuralbandit._policies.native import KINDS
from neuralbandit._serving.stores import tables
from support import FIXTURES, run_bench


def opener(traffic, path, **options):
    return functools.partial(
        nb.Agent, ARMS, path=path, seed=0, reward_window=20, clock=traffic.clock, **options
    )


def everything(agent):
    log = agent.log()
    policy = learnt(agent)
    return agent.stats(), policy, log.contexts, log.actions, log.available, list(log.rewards)


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_a_reopened_agent_is_one_that_never_stopped(path, kind):
    options = {"policy": KINDS[kind], "n_features": 32, "checkpoint_every": 90, "holdout": 0.1}
    steady, stopped = Traffic(), Traffic()
    twin = opener(steady, None, **options)()
    steady.run(twin, 6 * 53)
    for stop in [crash, crash, nb.Agent.close] * 2:
        agent = opener(stopped, path, **options)()
        stopped.run(agent, 53)
        stop(agent)
    assert stopped.seen == steady.seen
    with opener(stopped, path, **options)() as agent:
        assert everything(agent) == everything(twin)


def test_a_journal_of_version_1_opens(path, clock):
    """It has a checkpoint, events to replay, a removed arm, and dropped and pending decisions."""
    shutil.copy(FIXTURES / "agent_journal_v1.db", path)
    clock.now = 108
    with nb.Agent(ARMS, path=path, clock=clock) as agent:
        stats = agent.stats()
        assert (stats.decisions, stats.rewarded, stats.expired, stats.pending) == (75, 15, 41, 19)
        assert (stats.repeated, stats.late, stats.learnt, stats.dropped) == (1, 9, 43, 10)
        assert (agent.config["reward_window"], agent.config["sync"]) == (20, True)
        expected = {"shoes": 0.352023, "bags": 0.335960, "hats": 0.312017}
        assert agent.probabilities({}) == pytest.approx(expected, abs=1e-5)
        ids = dict(query(path, "SELECT status, id FROM outcomes"))
        assert [agent.reward(ids[status], 1) for status in ("expired", "pending")] == [False, True]
        clock.now = 200
        assert agent.log().contexts[-2] == {"when": date(2024, 2, 29), "tags": ["é", "😀"]}


def test_a_killed_writer_loses_nothing():
    result = run_bench("crashes.journal", "--quick")
    assert result.returncode == 0, result.stderr
    assert "Calls acknowledged" in result.stdout


def test_recovery_replays_only_what_followed_the_checkpoint(path):
    agent = nb.Agent(ARMS, path=path, checkpoint_every=200)
    for _ in range(53):
        serve(agent, 10)
        agent.flush()  # waits for the checkpoint that is being written
    crash(agent)
    query(path, "UPDATE decisions SET arm = 'spoilt' WHERE number < 900")
    with nb.Agent(path=path) as agent:
        assert agent.stats().learnt == 530
        with pytest.raises(ValueError, match="altered"):
            agent.log()


@pytest.mark.parametrize("stop", [crash, nb.Agent.close])
def test_a_long_outage_teaches_neither_its_silence_nor_its_clicks(path, clock, stop, caplog):
    agent = nb.Agent(ARMS, path=path, seed=0, clock=clock)
    serve(agent, 100)
    choices = [agent.choose({}) for _ in range(50)]
    agent.reward(choices[10].id, 1)
    before = agent.scores({})
    stop(agent)
    clock.now = 400
    agent = nb.Agent(path=path, clock=clock)
    assert "last 50 decisions" in caplog.text
    assert agent.reward(choices[0].id, 1)
    stop(agent)
    clock.now = 86_400
    with nb.Agent(path=path, clock=clock) as agent:
        stats = agent.stats()
        assert (stats.learnt, stats.dropped, stats.rewarded, stats.expired) == (100, 50, 102, 48)
        assert agent.scores({}) == before
        assert len(agent.log()) == 100
        serve(agent, 1)
        assert agent.stats().learnt == 101
    assert query(path, "SELECT sum(dropped) FROM outcomes") == [(50,)]


@pytest.mark.parametrize(
    ("stopped", "reopened", "options"),
    [(0, 290, {}), (310, 86_400, {}), (0, 86_400, {"expire_while_down": True})],
)
def test_silence_is_believed_if_the_agent_was_mostly_up(path, clock, stopped, reopened, options):
    with nb.Agent(ARMS, path=path, clock=clock) as agent:
        agent.choose({})
        clock.now = stopped
    clock.now = reopened
    with nb.Agent(path=path, clock=clock, **options) as agent:
        clock.now += 601
        assert (agent.stats().learnt, agent.stats().dropped) == (1, 0)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_full_disk_fails_each_call_and_leaves_no_trace(path, restarts):
    steady, troubled = Traffic(), Traffic()
    twin, agent = opener(steady, None)(), opener(troubled, path)()
    steady.run(twin, 200)
    troubled.run(agent, 100)
    [(pending,)] = query(path, "SELECT id FROM outcomes WHERE status = 'pending' LIMIT 1 OFFSET 3")
    log = agent.log()
    troubled.clock.now += 1
    with full_disk():
        for call in (
            lambda: agent.add_arm("socks"),
            lambda: agent.choose({"unseen": "feature"}),
            lambda: agent.reward(pending, 1),
            lambda: agent.remove_arm("hats"),
            lambda: nb.warm_start(agent, log),
        ):
            with pytest.raises(OSError, match="recorded nothing"):
                call()
        assert agent.stats().decisions == 100
    troubled.clock.now -= 1
    troubled.run(agent, 50)
    if restarts:
        crash(agent)
        agent = opener(troubled, path)()
    with agent:
        troubled.run(agent, 50)
        assert troubled.seen == steady.seen
        assert everything(agent) == everything(twin)


def test_serving_goes_on_when_only_the_checkpoint_does_not_fit(path, caplog):
    nb.Agent(ARMS, path=path, policy=nb.NeuralBandit2).close()
    with full_disk(1_000_000), nb.Agent(path=path, checkpoint_every=20) as agent:
        serve(agent, 15)
    assert "checkpoint failed" in caplog.text
    with nb.Agent(path=path) as agent:
        assert agent.stats().learnt == 15


def test_an_interrupt_as_a_call_commits_is_made_good(path, monkeypatch):
    def interrupt(*arguments):
        append(*arguments)
        raise KeyboardInterrupt

    append = tables.Tables.append

    with nb.Agent(ARMS, path=path) as agent:
        choice = agent.choose({})
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(tables.Tables, "append", interrupt)
            agent.reward(choice.id, 1)
        assert agent.reward(choice.id, 1) is False
        assert agent.stats().learnt == 1


def test_an_id_that_a_restored_backup_lacks_teaches_no_other_decision(path, tmp_path):
    nb.Agent(ARMS, path=path, seed=0).close()
    shutil.copy(path, tmp_path / "backup.db")
    with nb.Agent(path=path) as agent:
        lost = agent.choose({})
    with nb.Agent(path=tmp_path / "backup.db") as agent:
        assert agent.choose({}).id != lost.id
        assert agent.reward(lost.id, 1) is False


def test_a_backup_taken_while_serving_opens(path, tmp_path):
    with nb.Agent(ARMS, path=path) as agent:
        serve(agent, 20)
        query(path, "VACUUM INTO ?", str(tmp_path / "backup.db"))
        with nb.Agent(path=tmp_path / "backup.db") as restored:
            assert everything(restored) == everything(agent)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("DELETE FROM events WHERE decision = 3", "event 4 is missing"),
        ("DELETE FROM checkpoints", "checkpoint is missing"),
        ("UPDATE checkpoint_chunks SET bytes = 'text'", "altered"),
        ("DELETE FROM checkpoint_chunks", "cannot recover"),
        ("UPDATE events SET given = 0.5 WHERE decision = 3", "row 4 of events"),
        ("UPDATE decisions SET arm = 'socks'", "altered"),
    ],
)
def test_a_damaged_journal_is_refused(path, damage, named):
    agent = nb.Agent(ARMS, path=path)
    serve(agent, 10)
    crash(agent)
    query(path, damage)
    for _ in range(2):  # the first failure must not keep the lock
        with pytest.raises(ValueError, match=named):
            nb.Agent(ARMS, path=path)
