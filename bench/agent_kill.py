"""Kills an agent's process at random moments, and checks the journal against what was acknowledged.

The calls depend only on their position, so at the end the survivor must equal, bit for bit, an
agent that made the same calls and never stopped.
"""

import argparse
import json
import multiprocessing
import os
import random
import sqlite3
import tempfile
import time
from collections.abc import MutableMapping
from contextlib import closing
from pathlib import Path

import neuralbandit as nb

ARMS = ["a", "b", "c", "d"]
SETTINGS = {"seed": 0, "reward_window": 80, "checkpoint_every": 500}  # a second passes in each call
MAX_DELAY = 50  # decisions: some rewards come too late, and some twice
SHARE_WHILE_OPENING = 0.2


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


def run(path: Path, kills: int, seed: int) -> str:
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
        states = [one._copy_learner().policy._engine.write() for one in (agent, twin)]
        assert states[0] == states[1], "the policies differ"

    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    stored = {
        "chose": dict(query(path, "SELECT id, arm FROM outcomes")),
        "rewarded": dict(query(path, "SELECT id, reward FROM outcomes WHERE status = 'rewarded'")),
    }
    for kind, decision, value in acknowledged:
        if kind in stored:
            assert stored[kind].pop(decision, None) == value, f"lost or twice: {kind} {decision}"
    return (
        f"{kills} kills, {while_opening} while opening and {in_flight} between a commit and its "
        f"receipt. Of {len(acknowledged):,} acknowledged calls, none was lost or counted twice, "
        "and the policy equals that of an agent that never stopped."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(run(Path(folder) / "agent.db", arguments.kills, arguments.seed))


if __name__ == "__main__":
    main()
