"""SQLite's files: damage, a full disk, their locks and their log."""

import shutil
import sqlite3
import stat
import sys
from contextlib import closing

import pytest

import neuralbandit as nb
from agents import ARMS, full_disk, serve, until
from neuralbandit._serving.stores import files, tables
from neuralbandit._serving.stores.sqlite import Sqlite
from support import run_bench, run_python


@pytest.fixture(params=["path", "storage"])
def in_a_file(request, path):
    return {"path": path} if request.param == "path" else {"storage": f"sqlite:///{path}"}


def test_only_its_owner_can_read_an_agents_files(in_a_file, path):
    with nb.Agent(ARMS, **in_a_file) as agent:
        serve(agent, 1)
        modes = {stat.S_IMODE(one.stat().st_mode) for one in path.parent.glob("ads.db*[blm]")}
    assert modes == {0o600}


def test_a_file_that_was_shared_on_purpose_stays_so(path):
    nb.Agent(ARMS, storage=f"sqlite:///{path}").close()
    path.chmod(0o664)
    nb.Agent(ARMS, storage=f"sqlite:///{path}", name="another").close()
    assert stat.S_IMODE(path.stat().st_mode) == 0o664


@pytest.mark.skipif(sys.version_info < (3, 11), reason="sqlite3 cannot set limits")
def test_a_burst_binds_no_more_values_than_an_old_sqlite_allows(in_a_file, monkeypatch):
    def connect(*arguments):
        connection = unlimited(*arguments)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        return connection

    unlimited = files.connect
    monkeypatch.setattr(files, "connect", connect)
    with nb.Agent(ARMS, reward_window=600, **in_a_file) as agent:
        assert agent.reward_many([1] * 1500, agent.choose_many([{}] * 1500).ids).all()
        assert agent.stats().learnt == 1500


def test_every_checkpoint_of_the_log_follows_a_commit_of_its_own(in_a_file, path, monkeypatch):
    """SQLite's WAL-reset bug needs a checkpoint that starts on a log that is wholly folded."""

    def trace(statement):
        if "wal_checkpoint" in statement:
            # Of the WAL's index: the frames in the log, and how many of those have been folded.
            [(n_frames, n_folded)] = [[int.from_bytes(index(at), sys.byteorder) for at in (16, 96)]]
            unfolded.append(n_frames - n_folded)

    def index(at):
        with open(files._guards[path][1], "rb", buffering=0, closefd=False) as shared:
            return shared.seek(at) and shared.read(4)

    def connect(*arguments):
        connection = untraced(*arguments)
        connection.set_trace_callback(trace)
        return connection

    untraced, unfolded = files.connect, []
    monkeypatch.setattr(files, "connect", connect)
    with nb.Agent(ARMS, checkpoint_every=5, **in_a_file) as agent:
        agent.choose({}, visitor="u1")
        serve(agent, 10)
        agent.erase("u1")
    assert len(unfolded) >= 4
    assert min(unfolded) > 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the locks for it")
def test_copying_the_files_by_hand_does_not_let_a_reader_delete_the_log(in_a_file, path, tmp_path):
    count = f"import sqlite3; db = sqlite3.connect({str(path)!r}); "
    count += f"print(*db.execute('SELECT count(*) FROM {'nb_default_' * ('path' not in in_a_file)}"
    count += "outcomes').fetchone()); db.close()"
    with nb.Agent(ARMS, **in_a_file) as agent:
        for total in 5, 10:
            serve(agent, 5)
            agent.flush()
            for file in tmp_path.glob("ads.db*"):
                shutil.copy(file, tmp_path / "copy")
            assert run_python("-c", count).stdout == f"{total}\n"
            assert path.with_name("ads.db-wal").exists()


def test_a_full_disk_is_refused_without_a_recovery(path, monkeypatch):
    recoveries, recover = [], tables.Tables.recover
    with nb.Agent(ARMS, path=path) as agent:
        serve(agent, 5)
        monkeypatch.setattr(
            tables.Tables, "recover", lambda it: recoveries.append(1) or recover(it)
        )
        with full_disk():
            for _ in range(10):
                with pytest.raises(OSError, match="recorded nothing"):
                    agent.choose({})
        assert not recoveries
        serve(agent, 1)
        assert (agent.stats().learnt, len(recoveries)) == (6, 1)


def test_a_full_disk_does_not_hold_up_the_folding_of_the_log(path):
    with nb.Agent(ARMS, path=path) as agent, full_disk(), pytest.raises(OSError):
        agent._driver.learner.archive.fold_log()


def test_a_batch_that_holds_the_lock_for_long_is_no_outage(path, monkeypatch, caplog):
    def slowly(database, *arguments):
        yield from insertions(database, *arguments)
        if arguments[0] == "claims":
            with monkeypatch.context() as patch:
                patch.setattr(agent._driver._running, "_step", beat)
                until(lambda: len(beats) > 1)

    def beat():
        beats.append(agent._driver._database.sibling(0.01))
        if len(beats) == 1:  # it gives up, and the next shows that this has been dealt with
            with closing(beats[0]) as database:
                database.write("UPDATE @lease SET beats = beats")

    insertions, beats = Sqlite.insertions, []
    with nb.Agent(ARMS, reward_window=600, storage=f"sqlite:///{path}") as agent:
        monkeypatch.setattr(Sqlite, "insertions", slowly)
        agent.choose_many([{}] * 10)
        assert "is down" not in caplog.text
        assert agent.stats().decisions == 10


def test_a_flipped_bit_is_noticed_or_changes_nothing():
    result = run_bench("crashes.bits", "--quick")
    assert result.returncode == 0, result.stderr
    assert "Refused" in result.stdout


def test_a_restored_backup_of_a_store_serves(path, tmp_path):
    with nb.Agent(ARMS, storage=f"sqlite:///{path}") as agent:
        pending = agent.choose({})
        serve(agent, 3)
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            connection.execute("VACUUM INTO ?", (str(tmp_path / "backup.db"),))
    with nb.Agent(storage=f"sqlite:///{tmp_path}/backup.db") as restored:
        assert restored.reward(pending.id, 1)
        assert restored.stats().learnt == 4
