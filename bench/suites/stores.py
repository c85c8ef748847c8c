"""Agents that share a store: their regret, writes and speed, and how long a visitor may wait."""

import gc
import itertools
import json
import random
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
import psycopg

import neuralbandit as nb
from bench.harness import stores, timing
from bench.harness.measurements import Table, measurement
from bench.harness.stores import FORKS, JOURNAL, MEMORY, POSTGRES, SHARED, SQLITE, Place
from bench.harness.timing import micros
from bench.problems.visitors import N_ARMS, Clock, shoppers
from bench.suites.agent import choose_and_reward

ARMS = range(N_ARMS)
WINDOW = 600  # an agent's default, in seconds
SECONDS_TO_START = 1.0


def _only_learn(place: Place, options: dict[str, Any], ready: Any) -> None:
    agent = nb.Agent(ARMS, seed=0, **place, **options)
    agent.flush()
    ready.set()
    signal.pause()


@contextmanager
def _learner_elsewhere(place: Place, **options: Any) -> Iterator[BaseProcess]:
    """The first worker of a store becomes its learner."""
    ready = FORKS.Event()
    process = stores.start(_only_learn, place, options, ready)
    try:
        stores.wait_for(ready)
        yield process
    finally:
        process.kill()
        process.join()


def _serve_on_time(
    place: Place, seed: int, rounds: int, part: slice, rate: float, start: float
) -> float:
    visitors, arms = shoppers(rounds, seed), []
    with nb.Agent(ARMS, seed=seed, sync=False, **place) as agent:
        play = choose_and_reward(agent)
        for number, one in zip(range(rounds)[part], visitors.rounds(part), strict=True):
            time.sleep(max(0, start + number / rate - time.monotonic()))
            arms.append(play(*one))
    return visitors.regret(arms, part)


@measurement(quick={"counts": [2], "rounds": 40, "seeds": 1})
def workers(
    counts: Sequence[int] = (8,), rounds: int = 30_000, rate: float = 1500, seeds: int = 3
) -> Table:
    """Regret on the same visitors, who come in real time and go to the workers in turn. With
    `sync=False`, so that the disk does not set the pace."""

    def regret(kind: str, count: int, seed: int) -> float:
        pace = np.inf if kind == MEMORY else rate
        with stores.empty(kind) as place, ProcessPoolExecutor(count, FORKS) as pool:
            start = time.monotonic() + SECONDS_TO_START * (kind != MEMORY)
            shares = [
                pool.submit(_serve_on_time, place, seed, rounds, slice(i, None, count), pace, start)
                for i in range(count)
            ]
            return sum(share.result() for share in shares)

    cases = {"1 in memory": (MEMORY, 1)} | {f"{n} on {SQLITE}": (SQLITE, n) for n in counts}
    regrets = {
        name: np.array([regret(*case, s) for s in range(seeds)]) for name, case in cases.items()
    }
    first = regrets["1 in memory"]
    return [
        {
            "Workers": name,
            "Regret": f"{each.mean():,.0f}",
            "Over the first row's": f"{each.sum() / first.sum():.2f}",
            "On its worst seed": f"{(each / first).max():.2f}",
        }
        for name, each in regrets.items()
    ]


def _bytes_written(place: Place) -> int:
    if stores.file_of(place) is None:
        return int(stores.query(place, "SELECT pg_current_wal_lsn() - '0/0'")[0][0])
    return int(Path("/proc/self/io").read_text().partition("wchar:")[2].split()[0])


def _bytes_a_decision(kind: str, categories: int, earlier: int, rounds: int, rate: float) -> float:
    draw = random.Random(0)

    def play(agent: nb.Agent) -> None:
        category = draw.randrange(categories)
        choice = agent.choose({"category": f"c{category}"})
        agent.reward(choice.id, draw.random() < (0.3 if choice.arm == category % N_ARMS else 0.1))

    with ExitStack() as stack:
        if kind == POSTGRES:  # whose log is the whole server's
            place = {"storage": stack.enter_context(stores.own_server()).url}
        else:
            place = stack.enter_context(stores.empty(kind))
        with nb.Agent(ARMS, seed=0, sync=False, **place) as agent:
            for _ in range(earlier):
                play(agent)
        with nb.Agent(sync=True, **place) as agent:
            agent.flush()
            play(agent)  # a new learner publishes its first update, to find out what that costs
            agent.flush()
            before, start = _bytes_written(place), time.monotonic()
            for number in range(1, rounds + 1):
                play(agent)
                time.sleep(max(0, start + number / rate - time.monotonic()))
            agent.flush()
            return (_bytes_written(place) - before) / rounds


@measurement(quick={"earlier": [20], "rounds": 3, "kinds": [JOURNAL, SQLITE]}, slow=True)
def writes(
    kinds: Sequence[str] = (JOURNAL, *SHARED),
    earlier: Sequence[int] = (0, 16_000),
    categories: int = 1600,
    rounds: int = 1500,
    rate: float = 5,
) -> Table:
    """Bytes written for each decision and its reward, in real time, by a durable agent: all that
    the process writes to SQLite's files, or PostgreSQL's WAL. It ends with a publication, which
    for the larger policy comes about once in a run of this length anyway."""
    with ProcessPoolExecutor(len(kinds) * len(earlier), FORKS) as pool:
        runs = {
            (kind, count): pool.submit(_bytes_a_decision, kind, categories, count, rounds, rate)
            for kind in kinds
            for count in earlier
        }
    return [
        {"": kind}
        | {f"kB, after {n:,} decisions": f"{runs[kind, n].result() / 1000:.1f}" for n in earlier}
        for kind in kinds
    ]


@measurement(quick={"threads": 4, "turns": 1}, timed=True)
def threads(threads: int = 100, latency: float = 0.02, turns: int = 9) -> Table:
    """Threads of one worker all call at the same moment, through a proxy that delays each round
    trip to PostgreSQL. The time is until the last has its answer."""
    with (
        stores.empty(POSTGRES) as place,
        stores.Proxy(place["storage"], latency) as proxy,
        nb.Agent(ARMS, storage=proxy.url) as agent,
        ThreadPoolExecutor(threads) as pool,
    ):
        ids, everyone = [""] * threads, threading.Barrier(threads)

        def choose(thread: int) -> None:
            everyone.wait()
            ids[thread] = agent.choose({"thread": thread}).id

        def reward(thread: int) -> None:
            everyone.wait()
            assert agent.reward(ids[thread], 1.0)

        agent.flush()
        timers = {
            f"`{call.__name__}`": lambda call=call: timing.seconds(
                lambda: list(pool.map(call, range(threads)))
            )
            for call in (choose, reward)
        }
        runs = timing.in_turns(timers, turns)
        assert agent.stats().learnt == threads * turns
    return [
        {"": name, "Median, s": f"{np.median(times):.2f}", "Longest, s": f"{np.max(times):.2f}"}
        for name, times in runs.items()
    ]


@measurement(quick={"faults": []})
def stall(faults: Sequence[str] = ("is locked", "is gone")) -> Table:
    """Something happens to a table that only the learner writes, while a worker in another process
    serves. The time is until that worker reports a stall."""
    statements = {
        "is locked": "LOCK TABLE nb_default_decisions",
        "is gone": "ALTER TABLE nb_default_decisions RENAME TO gone; COMMIT",
    }

    def row(fault: str) -> dict[str, str]:
        with (
            stores.empty(POSTGRES) as place,
            _learner_elsewhere(place),
            nb.Agent(ARMS, timeout=1, **place) as agent,
            psycopg.connect(place["storage"]) as outsider,
        ):
            agent.flush()
            outsider.execute(statements[fault])
            start = time.monotonic()
            while not agent.stats().stalled:
                assert agent.reward(agent.choose({}).id, 1.0) and time.monotonic() < start + 60
            return {"The table": fault, "Seconds": f"{time.monotonic() - start:.0f}"}

    return [row(fault) for fault in faults]


@measurement(quick={"kinds": [SQLITE], "trials": 1})
def takeover(kinds: Sequence[str] = SHARED, trials: int = 3) -> Table:
    """From killing the learner until another worker has learnt a new reward, and published it."""

    def seconds(kind: str, trial: int) -> float:
        with (
            stores.empty(kind) as place,
            _learner_elsewhere(place) as learner,
            nb.Agent(ARMS, **place) as survivor,
        ):
            time.sleep(0.13 * trial)  # at different points of the learner's beat
            stores.kill(learner)
            survivor.reward(survivor.choose({}).id, 1.0)
            taken = timing.seconds(survivor.flush)
            assert survivor.stats().learnt == 1
            return taken

    runs = {kind: [seconds(kind, trial) for trial in range(trials)] for kind in kinds}
    return [
        {"": kind, "Median, s": f"{np.median(times):.1f}", "Longest, s": f"{max(times):.1f}"}
        for kind, times in runs.items()
    ]


@measurement(quick={"rounds": 20, "turns": 1}, timed=True)
def postgres(rounds: int = 300, turns: int = 11) -> Table:
    """`choose` against psycopg's insert of the same context as one row, with the same durability.
    The learner is another process."""
    contexts = shoppers(rounds).contexts
    requests, rows = [(c,) for c in contexts], [((json.dumps(c),),) for c in contexts]

    def row(sync: bool) -> dict[str, str]:
        with (
            stores.empty(POSTGRES) as place,
            _learner_elsewhere(place, sync=sync),
            nb.Agent(ARMS, sync=sync, **place) as agent,
            psycopg.connect(place["storage"], autocommit=True) as connection,
        ):
            cursor = connection.cursor()
            cursor.execute(f"SET synchronous_commit = {'on' if sync else 'off'}")
            cursor.execute("CREATE TABLE bare (id bigserial PRIMARY KEY, context text)")

            def insert(values: tuple[str]) -> None:
                cursor.execute("INSERT INTO bare (context) VALUES (%s)", values)

            timers = {
                "bare": lambda: timing.seconds_each(insert, rows),
                "ours": lambda: timing.seconds_each(agent.choose, requests),
            }
            bare, ours = timing.medians(timers, turns).values()
            assert agent.stats().decisions == rounds * turns
        cells = {"Bare insert, µs": micros(bare), "`choose`, µs": micros(ours)}
        return {"": f"`sync={sync}`", **cells, "Ratio": f"{ours / bare:.2f}"}

    return [row(False), row(True)]


def _serve_flat_out(place: Place, seconds: float) -> int:
    rounds = itertools.cycle(shoppers(2000).rounds())
    with nb.Agent(ARMS, **place) as agent:
        end = time.monotonic() + seconds
        in_time = itertools.takewhile(lambda _: time.monotonic() < end, rounds)
        return len(timing.seconds_each(choose_and_reward(agent), in_time))


@measurement(quick={"seconds": 0.1}, timed=True)
def capacity(seconds: float = 5, workers: int = 2) -> Table:
    """Workers choose and reward as fast as they can, with `sync=False`, on the same machine as the
    store and the learner. The learner's rate is the decisions that it took in for each second of
    its CPU time, and is set against that of an agent in memory that serves as many."""

    def in_memory(count: int) -> float:
        play, rounds = choose_and_reward(nb.Agent(ARMS, seed=0)), shoppers(2000).rounds()
        started = time.process_time()
        timing.seconds_each(play, itertools.islice(itertools.cycle(rounds), count))
        return time.process_time() - started

    def row(kind: str) -> dict[str, str]:
        with stores.empty(kind) as place, nb.Agent(ARMS, seed=0, sync=False, **place) as learner:
            learner.flush()
            with ProcessPoolExecutor(workers, FORKS) as pool:
                started = time.process_time()
                served = sum(pool.map(_serve_flat_out, [place] * workers, [seconds] * workers))
            behind = timing.seconds(learner.flush)
            busy, stats = time.process_time() - started, learner.stats()
        assert stats.decisions == served == stats.learnt + stats.skipped
        return {
            "": kind,
            "Decisions a second": f"{served / seconds:,.0f}",
            "Seconds to catch up": f"{behind:.1f}",
            "Updates skipped": f"{stats.skipped:,}",
            "The learner's rate": f"{served / busy:,.0f}",
            "Over an agent's in memory": f"{in_memory(served) / busy:.2f}",
        }

    return [row(kind) for kind in SHARED]


@measurement(quick={"in_a_file": 200, "on_a_server": 200}, timed=True, slow=True)
def longest(
    kinds: Sequence[str] = (MEMORY, JOURNAL, *SHARED),
    in_a_file: int = 1_000_000,
    on_a_server: int = 100_000,
) -> Table:
    """Each `choose`, with its reward if it is clicked. A fifth of all the decisions are pending at
    a time. Seven tenths of the way there is a lull, in which every window closes. On a store, this
    worker is the learner too. With `sync=False`."""
    rounds = shoppers(min(in_a_file, 20_000)).rounds()

    def row(kind: str) -> dict[str, str]:
        decisions = on_a_server if kind == POSTGRES else in_a_file
        clock, numbers, pending = Clock(), itertools.count(), decisions // 5
        options = {"seed": 0, "clock": clock, "sync": False}
        with stores.empty(kind) as place, nb.Agent(ARMS, **options, **place) as agent:

            def play(context: dict[str, Any], rewards: list[float]) -> None:
                clock.now += WINDOW if next(numbers) == decisions * 7 // 10 else WINDOW / pending
                choice = agent.choose(context)
                if rewards[choice.arm]:
                    agent.reward(choice.id, 1.0)

            gc.freeze()
            times = timing.seconds_each(play, itertools.islice(itertools.cycle(rounds), decisions))
            gc.unfreeze()
        return {
            "": kind,
            "Decisions": f"{decisions:,}",
            "Median, µs": micros(np.median(times)),
            "99.99th percentile, ms": f"{1e3 * np.percentile(times, 99.99):.1f}",
            "Longest, ms": f"{1e3 * times.max():.1f}",
            "Over 20 ms": f"{(times > 0.02).sum():,}",
        }

    return [row(kind) for kind in kinds]
