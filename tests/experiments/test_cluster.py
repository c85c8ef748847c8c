"""On a real Dask cluster of two processes, which listens on this machine alone."""

import json
import os
import threading
import time
from collections import Counter

import joblib
import pytest
from distributed import Client, LocalCluster

import neuralbandit as nb
from neuralbandit._cli import main
from support import problem


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as started:
        yield started


def test_a_cluster_gives_the_same_results_and_gets_the_data_once(
    cluster, policies, tmp_path, contents
):
    arrivals, players = tmp_path / "arrivals", tmp_path / "players"
    client_process = os.getpid()

    def note_process(file):
        with file.open("a") as lines:
            print(os.getpid(), file=lines)

    class Data:
        def __init__(self):
            self.table = problem(500)

        def __setstate__(self, state):
            vars(self).update(state)
            note_process(arrivals)

    data = Data()

    def make_stream(seed):
        if os.getpid() != client_process:
            note_process(players)
            # Stays busy until the other worker has taken a run too.
            for _ in range(100):
                if len(set(players.read_text().split())) < 2:
                    time.sleep(0.1)
        return nb.Stream.from_labels(*data.table, seed=seed)

    with Client(cluster) as client, joblib.parallel_config("dask"):
        workers = {str(process) for process in client.run(os.getpid).values()}
        remote = nb.compare(policies, make_stream, seeds=6, folder=tmp_path / "runs")

    assert set(players.read_text().split()) == workers
    assert Counter(arrivals.read_text().split()) == dict.fromkeys(workers, 1)
    assert len(list((tmp_path / "runs").iterdir())) == 12
    assert contents(remote) == contents(nb.compare(policies, make_stream, seeds=6, n_jobs=1))


def test_the_command_line_takes_a_scheduler(cluster, capsys):
    def regret(*where):
        assert main(["compare", "--policy", "exp3", "--rounds", "500", "--json", *where]) == 0
        return json.loads(capsys.readouterr().out)["policies"]["exp3"]["regret"]

    tasks_before = cluster.scheduler.n_tasks
    assert regret("--scheduler", cluster.scheduler_address) == regret("--jobs", "1")
    assert cluster.scheduler.n_tasks >= tasks_before + 5


def test_a_module_that_the_workers_lack_is_named(cluster, policies, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def make_stream(seed): ...")
    monkeypatch.syspath_prepend(tmp_path)
    from only_here import make_stream

    with (
        Client(cluster),
        joblib.parallel_config("dask"),
        pytest.raises(nb.CompareError, match="No module named 'only_here'; every worker must"),
    ):
        nb.compare(policies, make_stream, seeds=2)


def test_a_stream_that_cannot_be_sent_is_an_error(cluster, policies):
    lock = threading.Lock()
    with Client(cluster), joblib.parallel_config("dask"), pytest.raises(TypeError, match="pickle"):
        nb.compare(policies, lambda seed: lock, seeds=2)


def test_a_worker_that_dies_is_reported(cluster, make_stream):
    policies = {"fatal": lambda n_features, n_arms, seed: os._exit(1)}
    with Client(cluster) as client, joblib.parallel_config("dask"):
        with pytest.raises(nb.CompareError, match="a worker died.*'fatal' with seed 0"):
            nb.compare(policies, make_stream, seeds=1)
        client.wait_for_workers(2)
