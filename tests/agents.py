"""A clock that tests set, and simulated traffic for agents."""

import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

import neuralbandit as nb
from neuralbandit._serving.cluster import registry
from neuralbandit._serving.inline import Journalled

ARMS = ["shoes", "bags", "hats"]
BEST = {"FR": "shoes", "DE": "bags", "JP": "hats"}


class Clock:
    def __init__(self, now=0.0):
        self.now = now

    def __call__(self):
        return self.now


def serve(agent, rounds, seed=0):
    """Rewards each choice at once, and returns the choices."""
    countries, choices = random.Random(seed).choices(list(BEST), k=rounds), []
    for country in countries:
        choices.append(agent.choose({"country": country}))
        agent.reward(choices[-1].id, choices[-1].arm == BEST[country])
    return choices


class Traffic:
    """A second a step: new features, restricted and changing arms, late and repeated clicks."""

    def __init__(self):
        self.clock, self.random = Clock(), random.Random(0)
        self.due, self.seen = {}, []

    def run(self, agent, steps):
        for _ in range(steps):
            self.clock.now += 1
            step, draw = int(self.clock.now), self.random
            if step % 70 == 0:
                agent.add_arm(step)
            elif step % 70 == 35 and step > 70:
                agent.remove_arm(step - 35)
            country = draw.choice(list(BEST))
            context = {"country": country, "page": f"p{draw.randrange(step)}", "new": step % 2}
            choice = agent.choose(context, ARMS[:2] if step % 5 == 0 else None)
            self.seen.append((choice.arm, choice.probability))
            if draw.random() < (0.8 if choice.arm == BEST[country] else 0.2):
                for _ in range(draw.choice([1, 1, 1, 2])):
                    self.due.setdefault(step + draw.randrange(25), []).append(choice.id)
            self.seen += [agent.reward(clicked, 1) for clicked in self.due.pop(step, [])]


def query(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def crash(agent):
    """Stops an agent as a kill would: with no last checkpoint, and no word to other workers."""
    driver = agent._driver
    if isinstance(driver, Journalled):
        return driver.close(is_abandoned=True)
    if follower := getattr(driver, "_running", None):
        with follower.gate:
            feeder, follower._step = follower.feeder, lambda: None
            follower._drop_feeder()
            if feeder:  # so that nobody has to sit out its silence
                aged = "UPDATE @lease SET beat_at = 0 WHERE epoch = ?"
                follower._database.write(aged, (feeder.epoch,))
    return agent.close()


@contextmanager
def full_disk(size=0):
    """No file may be written past this size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def is_learning(worker):
    feeder = worker._driver._running.feeder
    return feeder is not None and feeder.is_alive


def has_recovered(agent):
    """Whether it reaches its store and its learner, after an outage."""
    with suppress(OSError):
        agent.flush()
        return True


def policy_bytes(agent):
    return agent._copy_policy().policy._engine.write()[1]


def learnt(agent):
    """Its weights and vocabularies, and what it would make of its replay.

    Not the replay's own bytes: they hold decisions' numbers, and each restart takes up a number.
    """
    named = agent._copy_policy()
    policy, x = named.policy, np.zeros(named.policy.n_features)
    before = policy._engine.write(True), len(policy._engine.write()[1]), named.engine.write(False)
    if isinstance(policy, nb.AdaptiveBandit):
        for step in range(100):
            policy.learn(x, nb.Decision(0, 1), step % 2)
    return before, policy._engine.write(True)


def known_keys(agent):
    return agent._copy_policy().engine.vocabulary().keys()


def select(place, statement, *values):
    """Rows from an agent's tables, wherever they are. `@` stands before a table's name."""
    if "path" in place:
        return query(place["path"], statement.replace("@", ""), *values)
    database = registry.connect(place["storage"], place.get("name", "default")).sibling()
    with closing(database), database.transaction(writing=not statement.startswith("SELECT")):
        return database.read(statement, values)


change = select


def all_stored_bytes(place):
    """Of an SQLite file and its WAL, or of every row in PostgreSQL."""
    url = str(place.get("path") or place["storage"])
    if url.startswith("postgresql"):
        listed = "SELECT tablename FROM pg_tables WHERE tablename ~ '^nb_'"
        rows = [select(place, f"SELECT * FROM {table}") for (table,) in select(place, listed)]
        cells = [cell for table in rows for row in table for cell in row]
        return b"".join(cell if type(cell) is bytes else str(cell).encode() for cell in cells)
    # In another process, since closing the file in this one would release SQLite's locks.
    path = Path(url.removeprefix("sqlite:///"))
    return subprocess.run(["cat", *path.parent.glob(f"{path.name}*")], capture_output=True).stdout


def until(holds, seconds=30):
    """Waits for another thread or process. The limit only stops a hang."""
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
