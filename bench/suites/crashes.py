"""Kills an agent's process, or damages its journal, and checks that against what was acknowledged.

The calls depend only on their position, so at the end the survivor must equal, bit for bit, an
agent that made the same calls and never stopped.
"""

import json
import logging
import multiprocessing
import os
import random
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import MutableMapping
from contextlib import ExitStack, closing
from pathlib import Path

import neuralbandit as nb
from bench.harness.measurements import Table, measurement

ARMS = ["a", "b", "c", "d"]
SETTINGS = {"seed": 0, "reward_window": 80, "checkpoint_every": 500}  # a second passes in each call
MAX_DELAY = 50  # decisions: some rewards come too late, and some twice
SHARE_WHILE_OPENING = 0.2
FUTURE_ROUNDS = 300


class Script:
    """Even calls choose, and odd ones reward an earlier choice."""

    def __init__(self, position: int, made: MutableMapping[int, tuple[str, str]]) -> None:
        self.position, self.made = position, made

    def clock(self) -> float:
        return float(self.position)

    def call(self, agent: nb.Agent) -> list[object]:
        draw, latest = random.Random(self.position), self.position // 2
        if self.position % 2 == 0:
            choice = agent.choose({"age": draw.random(), "page": f"p{draw.randrange(300)}"})
            self.made[latest] = choice.id, choice.arm
            outcome = ["chose", choice.id, choice.arm]
        else:
            decision, arm = self.made[max(0, latest - draw.randrange(MAX_DELAY))]
            value = draw.random() * (1 if arm == "b" else 0.7)
            outcome = ["rewarded" if agent.reward(decision, value) else "ignored", decision, value]
        self.position += 1
        return outcome


def calls_in(agent: nb.Agent) -> int:
    stats = agent.stats()
    return stats.decisions + stats.rewarded + stats.repeated + stats.late


def future(agent: nb.Agent) -> list[tuple[str, float]]:
    """Its next choices, which depend on all that it has learnt and on its random state."""
    choices = []
    for number in range(FUTURE_ROUNDS):
        choice = agent.choose({"age": number / FUTURE_ROUNDS, "page": f"p{number}"})
        agent.reward(choice.id, number % 2)
        choices.append((choice.arm, choice.probability))
    return choices


def query(path: Path, statement: str) -> list[tuple]:
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def write_until_killed(path: Path, position: int, receipts: Path) -> None:
    output = os.open(receipts, os.O_WRONLY | os.O_APPEND)
    script = Script(position, {})
    agent = nb.Agent(ARMS, path=path, clock=script.clock, **SETTINGS)
    script.position = calls_in(agent)
    recent = query(path, f"SELECT id, arm FROM decisions ORDER BY number DESC LIMIT {MAX_DELAY}")
    script.made = {(script.position - 1) // 2 - back: row for back, row in enumerate(recent)}
    os.write(output, f'["opened", {script.position}]\n'.encode())
    while True:
        os.write(output, f"{json.dumps(script.call(agent))}\n".encode())


def kill_a_writer(path: Path, position: int, draw: random.Random) -> list[list]:
    """Returns what it acknowledged."""
    receipts = path.with_name("receipts")
    receipts.write_text("")
    writer = multiprocessing.get_context("fork").Process(
        target=write_until_killed, args=(path, position, receipts)
    )
    writer.start()
    if draw.random() > SHARE_WHILE_OPENING:
        while writer.is_alive() and not receipts.stat().st_size:
            time.sleep(0.001)
    time.sleep(draw.uniform(0, 0.06))
    writer.kill()
    writer.join()
    assert writer.exitcode == -9, "the writer failed by itself"
    return [json.loads(line) for line in receipts.read_text().split("\n")[:-1]]


def kill_and_check(path: Path, kills: int, seed: int) -> Table:
    draw, position, acknowledged = random.Random(seed), 0, []
    while_opening = in_flight = 0
    for _ in range(kills):
        receipts = kill_a_writer(path, position, draw)
        if not receipts:
            while_opening += 1
            continue
        (_, recovered), *calls = receipts
        assert recovered - position in (0, 1), f"{position} acknowledged, but {recovered} recovered"
        in_flight += recovered - position
        position = recovered + len(calls)
        acknowledged += calls

    script = Script(0, {})
    twin = nb.Agent(ARMS, clock=script.clock, **SETTINGS)
    while script.position < position:
        script.call(twin)
    with nb.Agent(ARMS, path=path, clock=script.clock, **SETTINGS) as agent:
        if calls_in(agent) > position:
            script.call(twin)
        assert agent.stats() == twin.stats(), "the counts differ"
        assert future(agent) == future(twin), "the policies differ"

    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    stored = {
        "chose": dict(query(path, "SELECT id, arm FROM outcomes")),
        "rewarded": dict(query(path, "SELECT id, reward FROM outcomes WHERE status = 'rewarded'")),
    }
    for kind, decision, value in acknowledged:
        if kind in stored:
            assert stored[kind].pop(decision, None) == value, f"lost or twice: {kind} {decision}"
    return [
        {
            "Kills": kills,
            "While opening": while_opening,
            "Between a commit and its receipt": in_flight,
            "Calls acknowledged": f"{len(acknowledged):,}",
        }
    ]


@measurement(quick={"kills": 6})
def journal(kills: int = 200, seed: int = 0) -> Table:
    """Fails if an acknowledged call is lost or counted twice, or if the survivor differs."""
    with tempfile.TemporaryDirectory() as folder:
        return kill_and_check(Path(folder) / "agent.db", kills, seed)


def contents(path: Path, script: Script) -> list[object]:
    """All that a program can get from a journal. It rewards what is pending."""
    with nb.Agent(path=path, clock=script.clock) as agent:
        log = agent.log()
        columns = log.contexts, log.actions, list(log.rewards), list(log.probabilities)
        counted = [agent.reward(decision, 0.5) for decision, _ in script.made.values()]
        return [*columns, counted, agent.stats(), agent.config, agent.scores({"page": "p1"})]


@measurement(quick={"flips": 15})
def bits(flips: int = 1000, seed: int = 0) -> Table:
    """One bit is flipped in each copy of a journal, which is then opened and read. Fails if it has
    other contents, or raises anything but a `ValueError`. The small policy leaves most of the file
    to the rows."""
    policies = {
        "AdaptiveBandit": {},
        "LinUCB on 8 features": {"policy": nb.baselines.LinUCB, "n_features": 8},
    }

    def row(name: str, path: Path) -> dict[str, object]:
        script, draw, outcomes = Script(0, {}), random.Random(seed), Counter[str]()
        options = SETTINGS | policies[name] | {"sync": False}
        with nb.Agent(ARMS, path=path, clock=script.clock, **options) as agent:
            while script.position < 400:
                script.call(agent)
        whole, expected = path.read_bytes(), contents(path, script)
        for flip in range(flips):
            damaged, copy = bytearray(whole), path.with_name(f"{flip}.db")
            damaged[at := draw.randrange(len(whole))] ^= 1 << draw.randrange(8)
            copy.write_bytes(damaged)
            try:
                assert contents(copy, script) == expected, f"other contents, by byte {at}"
                outcomes["The same contents"] += 1
            except ValueError:
                outcomes["Refused"] += 1
            for file in path.parent.glob(f"{copy.name}*"):
                file.unlink()
        return {"": name, "Flips": f"{flips:,}", **dict(sorted(outcomes.items()))}

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        logging.disable(logging.WARNING)  # of each checkpoint that another stands in for
        stack.callback(logging.disable, logging.NOTSET)
        return [row(name, Path(folder, f"{name}.db")) for name in policies]
