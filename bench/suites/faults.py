"""Kills the workers of a shared store, or its server, and checks it against their receipts.

The policy is a ridge regression on nothing but a bias, so each arm's score must be its rewards' sum
over one more than their count. An update that is lost or learnt twice shows there.
"""

import functools
import os
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path

import numpy as np

import neuralbandit as nb
from bench.harness import stores
from bench.harness.measurements import Table, measurement
from bench.harness.stores import POSTGRES, SHARED, Place

ARMS = list("abcd")
POLICY = functools.partial(nb.baselines.LinUCB, alpha=0)
WORKERS = 3
WINDOW = 2.0  # seconds; a decision whose worker was killed before its reward then expires
PAUSE = 0.001  # between rounds, so that the learner keeps up


def _open(place: Place) -> nb.Agent:
    return nb.Agent(ARMS, policy=POLICY, n_features=8, reward_window=WINDOW, **place)


def _serve(place: Place, receipts: Path) -> None:
    output = os.open(receipts, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    agent, draw = _open(place), random.Random()
    while True:
        choice, value = agent.choose({}, [draw.choice(ARMS)]), draw.random()
        os.write(output, f"chose {choice.id} {choice.arm}\n".encode())
        while True:
            try:
                if agent.reward(choice.id, value):
                    os.write(output, f"rewarded {choice.id} {value}\n".encode())
                break
            except OSError:
                time.sleep(0.05)
        time.sleep(PAUSE)


def _check(place: Place, receipts: list[list[str]], had_outages: bool) -> dict[str, str]:
    with _open(place) as agent:
        agent.flush()
        while agent.stats().pending:
            time.sleep(0.1)
        agent.flush()
        stats, scores = agent.stats(), agent.scores({})
    # PostgreSQL holds an arm's name as JSON.
    outcomes = """SELECT id, trim(arm, '"'), reward, status, dropped, forgotten FROM @outcomes"""
    rows = stores.query(place, outcomes)
    stored = {
        "chose": {id: arm for id, arm, *_ in rows},
        "rewarded": {id: str(reward) for id, _, reward, status, *_ in rows if status == "rewarded"},
    }
    assert len(stored["chose"]) == len(rows) == stats.decisions, stats
    assert len(stored["rewarded"]) == stats.rewarded, stats
    # During an outage `choose` answers without recording, so only a reward is a promise.
    promises = [line for line in receipts if line[0] == "rewarded" or not had_outages]
    for kind, decision, value in promises:
        assert stored[kind].pop(decision, None) == value, f"lost or twice: {kind} {decision}"
    # A choice whose write seemed to fail may reach the store after all, and is then forgotten.
    updates = [
        (arm, reward)
        for _, arm, reward, _, dropped, forgotten in rows
        if not (dropped or forgotten)
    ]
    assert promises and not stats.skipped and stats.learnt == len(updates), (len(updates), stats)
    assert stats.dropped == sum(dropped for *_, dropped, _ in rows), stats
    for arm in ARMS:
        taught = [reward for played, reward in updates if played == arm]
        np.testing.assert_allclose(scores[arm], sum(taught) / (1 + len(taught)), rtol=3e-7)
    return {
        "Learners in all": f"{stores.query(place, 'SELECT epoch FROM @lease')[0][0] - 1}",
        "Calls acknowledged": f"{len(promises):,}",
        "Decisions dropped as downtime": f"{stats.dropped:,}",
        "Choices not recorded": f"{stats.unrecorded:,}",
    }


def _under(
    fault: Callable[[list[BaseProcess], Callable[[], BaseProcess]], None], kind: str, outages: bool
) -> dict[str, str]:
    with stores.empty(kind) as place, tempfile.TemporaryDirectory() as folder:
        receipts = Path(folder, "receipts")
        start = functools.partial(stores.start, _serve, place, receipts)
        workers = [start() for _ in range(WORKERS)]
        while not (receipts.exists() and receipts.stat().st_size):
            assert all(worker.is_alive() for worker in workers)
            time.sleep(0.01)
        fault(workers, start)
        for worker in workers:
            stores.kill(worker)
        lines = [line.split() for line in receipts.read_text().split("\n")[:-1]]
        return _check(place, lines, outages)


@measurement(quick={"kinds": [stores.SQLITE], "kills": 2})
def kills(kinds: Sequence[str] = SHARED, kills: int = 200) -> Table:
    """One of three workers is killed at a random moment, and replaced."""

    def fault(workers: list[BaseProcess], start: Callable[[], BaseProcess]) -> None:
        draw = random.Random(0)
        for _ in range(kills):
            time.sleep(draw.uniform(0, 0.3))
            victim = draw.randrange(WORKERS)
            stores.kill(workers[victim])
            workers[victim] = start()

    return [{"": kind, "Kills": kills, **_under(fault, kind, outages=False)} for kind in kinds]


@measurement(quick={"restarts": 1, "apart": 0.3})
def restarts(restarts: int = 20, apart: float = 1.5) -> Table:
    """Each restart follows a crash, from which the server has to recover."""

    def fault(*_workers: object) -> None:
        for _ in range(restarts):
            time.sleep(apart)
            stores.postgres_server().restart("immediate")
        time.sleep(apart)

    return [{"": POSTGRES, "Crashes": restarts, **_under(fault, POSTGRES, outages=True)}]
