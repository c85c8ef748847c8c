"""Undoing a bad day, and erasing a visitor."""

import itertools
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

import neuralbandit as nb
from bench.harness import stores, timing
from bench.harness.machine import in_a_fresh_process
from bench.harness.measurements import Table, measurement
from bench.harness.stores import FORKS, JOURNAL, SHARED, Place
from bench.problems.visitors import N_ARMS, Clock, shoppers
from bench.suites.agent import choose_and_reward

DAY = 86_400
BAD_DAY, DAYS = 3, 5
VISITOR, OWN_DECISIONS = "erased-visitor", 100


@measurement(quick={"a_day": 40, "seeds": 1})
def forget(a_day: int = 10_000, seeds: int = 5) -> Table:
    """Three good days, then one in which the arms' rewards are scrambled. The figure is the
    expected reward on the day after that."""

    def last_day(seed: int, sees_it: bool, forgets: bool) -> float:
        visitors, clock = shoppers(DAYS * a_day, seed), Clock()
        scrambled = np.random.default_rng(seed).permutation(N_ARMS).tolist()
        with stores.empty(JOURNAL) as place:
            agent = nb.Agent(range(N_ARMS), seed=seed, clock=clock, sync=False, **place)
            play, earned = choose_and_reward(agent), 0.0
            for number, (context, rewards) in enumerate(visitors.rounds()):
                clock.now, day = number * DAY / a_day, number // a_day
                if forgets and number == (BAD_DAY + 1) * a_day:
                    assert agent.forget(start=BAD_DAY * DAY, end=clock.now) == a_day
                if day != BAD_DAY:
                    arm = play(context, rewards)
                    earned += visitors.means[number, arm] * (day > BAD_DAY)
                elif sees_it:
                    play(context, [rewards[arm] for arm in scrambled])
            agent.close()
        return earned / a_day

    cases = {"Never saw it": (False, False), "Forgot it": (True, True), "Kept it": (True, False)}
    runs = {
        name: np.array([last_day(s, *case) for s in range(seeds)]) for name, case in cases.items()
    }
    return [
        {
            "The agent": name,
            "Reward": f"{each.mean():.4f}",
            "Over the first row's": f"{each.sum() / runs['Never saw it'].sum():.3f}",
            "On its worst seed": f"{(each / runs['Never saw it']).min():.3f}",
        }
        for name, each in runs.items()
    ]


def _fill(place: Place, decisions: int) -> list[str]:
    """Returns what would betray the visitor: their name, which is in their contexts, and ids."""
    rounds, traces = itertools.cycle(shoppers(min(decisions, 20_000)).rounds()), [VISITOR]
    with nb.Agent(range(N_ARMS), seed=0, sync=False, **place) as agent:
        for number, (context, rewards) in enumerate(itertools.islice(rounds, decisions), 1):
            visitor = f"v{number % 50_021}" if number % (decisions // OWN_DECISIONS) else VISITOR
            choice = agent.choose(context | {"mail": f"{visitor}@example.org"}, visitor=visitor)
            agent.reward(choice.id, rewards[choice.arm])
            traces += [choice.id] * (visitor == VISITOR)
    return [*traces[:2], traces[-1]]


def _traces_left(place: Place, traces: list[str]) -> int:
    if file := stores.file_of(place):
        contents = [one.read_bytes() for one in file.parent.glob(f"{file.name}*")]
        return sum(any(trace.encode() in content for content in contents) for trace in traces)
    tables = stores.query(place, "SELECT tablename FROM pg_tables WHERE tablename ~ '^nb_'")

    def is_in(table: str, trace: str) -> bool:
        found = f"SELECT 1 FROM {table} t WHERE t::text ~ '{trace}|{trace.encode().hex()}' LIMIT 1"
        return bool(stores.query(place, found))

    return sum(any(is_in(table, trace) for (table,) in tables) for trace in traces)


def _keep_serving(place: Place, ready: Any, done: Any, results: Any) -> None:
    def paced() -> Any:
        ready.set()
        while not done.is_set():
            yield ()

    def play() -> None:
        agent.reward(agent.choose({"page": "v1"}).id, 0.0)
        time.sleep(0.005)

    with nb.Agent(**place) as agent:
        times = timing.seconds_each(play, paced())
        results.put((len(times), float(times.max(initial=0)), agent.stats().unrecorded))


@measurement(quick={"decisions": 200, "kinds": [stores.SQLITE]}, slow=True)
def erase(kinds: Sequence[str] = SHARED, decisions: int = 1_000_000) -> Table:
    """One visitor has 100 of the decisions. On a store, another worker serves a visitor every 5 ms
    meanwhile. Fails if their name or ids are left in SQLite's bytes or PostgreSQL's tables."""

    def row(kind: str, place: Place) -> dict[str, str]:
        ready, done, results, cells = FORKS.Event(), FORKS.Event(), FORKS.Queue(), {}
        assert in_a_fresh_process(_traces_left, place, traces) == len(traces)
        other = kind != JOURNAL and stores.start(_keep_serving, place, ready, done, results)
        if other:
            stores.wait_for(ready)
        with nb.Agent(**place) as agent:
            agent.flush()
            counts = []
            taken = timing.seconds(lambda: counts.append(agent.erase(visitor=VISITOR)))
            done.set()
            if other:
                served, longest, unrecorded = results.get(timeout=120)
                other.join()
                cells = {"The other worker's rounds": f"{served:,}", "Not recorded": unrecorded}
                cells["Its longest, s"] = f"{longest:.2f}"
            # In another process, since closing the file in this one would release SQLite's locks.
            assert (counts, in_a_fresh_process(_traces_left, place, traces)) == ([OWN_DECISIONS], 0)
        return {"": kind, "Decisions": f"{decisions:,}", "`erase`, s": f"{taken:.1f}", **cells}

    table = []
    with stores.empty(JOURNAL) as journal:
        traces = _fill(journal, decisions)
        for kind in kinds:
            with stores.empty(kind) as place:
                move = ["-m", "neuralbandit", "move", journal["path"], place["storage"]]
                subprocess.run([sys.executable, *move], check=True)
                table.append(row(kind, place))
        return [row(JOURNAL, journal), *table]
