"""Batches and budgets."""

import itertools
import os
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import neuralbandit as nb
from bench.harness import stores
from bench.harness.measurements import Table, measurement
from bench.harness.timing import micros, seconds, seconds_each
from bench.problems.budgets import DAY, Campaign, best_reward, campaign, share_of_lift
from bench.problems.visitors import Clock

ARMS = ["a", "b", "c", "d", "e"]
WORLDS = ("clicks", "revenue", "models", "evening buyers")
ALL_STORES = (stores.MEMORY, stores.JOURNAL, *stores.SHARED)


def _customers(n_rows: int) -> pd.DataFrame:
    """An id, five columns of categories and five of numbers."""
    draw = np.random.default_rng(0)
    columns: dict[str, Any] = {"customer": np.arange(n_rows)}
    for key, count in {"country": 30, "plan": 3, "device": 4, "source": 12, "city": 500}.items():
        levels = [f"{key[0]}{level}" for level in range(count)]
        columns[key] = pd.Categorical.from_codes(draw.integers(count, size=n_rows), levels)
    for key, most in {"age": 80, "orders": 20, "days": 365}.items():
        columns[key] = draw.integers(most, size=n_rows)
    for key in "spent", "score":
        columns[key] = draw.gamma(2, 20, n_rows).round(2)
    return pd.DataFrame(columns)


def _trained(place: stores.Place) -> nb.Agent:
    agent = nb.Agent(ARMS, seed=0, reward_window=7 * DAY, **place)
    batch = agent.choose_many(_customers(2000), visitor="customer")
    agent.reward_many(np.random.default_rng(0).random(2000) < 0.1, batch.ids)
    agent.flush()
    return agent


def _apart(work: Callable[..., Any], *arguments: object) -> Any:
    with stores.FORKS.Pool(1) as pool:
        return pool.apply(work, arguments)


@measurement(quick={"n_rows": 500, "n_durable": 20, "kinds": ALL_STORES[:2]}, timed=True)
def batches(
    n_rows: int = 200_000, n_durable: int = 3000, kinds: Sequence[str] = ALL_STORES
) -> Table:
    """A frame of ten columns and an id, and five arms, with default settings. The loop is given its
    dicts ready made; on a durable store it is timed on fewer rows."""
    frame, table = _customers(n_rows), []
    for kind in kinds:
        head = frame if kind == stores.MEMORY else frame[:n_durable]
        rows = zip(head.drop(columns="customer").to_dict("records"), head.customer, strict=True)
        with stores.empty(kind) as place, _trained(place) as agent:
            loop = seconds_each(lambda row, who: agent.choose(row, visitor=who), list(rows)).mean()
        with stores.empty(kind) as place, _trained(place) as agent:
            batch = seconds(agent.choose_many, frame, None, None, "customer") / n_rows
        table.append(
            {
                "": kind,
                "A loop of `choose`, µs a row": micros(loop),
                "`choose_many`": micros(batch),
                "Times as fast": f"{loop / batch:.1f}",
            }
        )
    return table


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _hold(n_rows: int, n_batches: int) -> dict[str, str]:
    frame, agent, size = _customers(n_rows), _trained({}), n_rows // n_batches
    before, began = _resident_bytes(), time.process_time()
    for start in range(0, n_rows, size):
        agent.choose_many(frame[start : start + size], visitor="customer")
    taken = time.process_time() - began
    return {
        "Pending decisions": f"{agent.stats().pending:,}",
        "Batches": f"{n_batches}",
        "Bytes each": f"{(_resident_bytes() - before) / n_rows:,.0f}",
        "µs each": micros(taken / n_rows),
    }


@measurement(quick={"sizes": [2000]}, timed=True)
def pending(sizes: Sequence[int] = (200_000, 1_000_000, 2_000_000)) -> Table:
    """Rows of ten columns, 130 bytes as JSON, and a visitor, in memory and in a fresh process: how
    much its resident memory grew, and the processor's time. After one large batch that includes
    the batch's own working memory, which is free for the next."""
    return [
        _apart(_hold, *case) for case in [*((n, 1) for n in sizes), (sizes[len(sizes) // 2], 50)]
    ]


def _regret_of_batches(world: Campaign, seed: int, place: stores.Place) -> float:
    """With a place, the agent is opened once a day, and is then told of the orders since."""
    clock, draw, regret = Clock(), np.random.default_rng(seed), 0.0
    options = {"seed": seed, "clock": clock, "reward_window": 7 * DAY, **place}
    agent, orders = nb.Agent([0, 1], **options), list[tuple[float, str, float]]()
    for day in range(int(world.times[-1] // DAY) + 1):
        due = sorted(order for order in orders if order[0] < day * DAY)
        orders = [order for order in orders if order[0] >= day * DAY]
        if place:
            agent.close()
            clock.now = day * DAY
            agent = nb.Agent(**options)
            times, ids, values = zip(*due, strict=True) if due else ([], [], [])
            agent.reward_many(values, ids, times=times)
        else:
            for clock.now, decision, value in due:
                agent.reward(decision, value)
        rows, clock.now = np.flatnonzero(world.times // DAY == day), day * DAY + 30
        batch = agent.choose_many([world.people[row] for row in rows])
        arms = batch.arms.astype(int)
        regret += (day > 0) * (world.means[rows].max(axis=1) - world.means[rows, arms]).sum()
        placed, values = clock.now + draw.exponential(DAY, len(rows)), world.rewards[rows, arms]
        orders += [one for one in zip(placed, batch.ids, values, strict=True) if one[2]]
        clock.now += 30
    agent.close()
    return regret


@measurement(quick={"worlds": ["clicks"], "seeds": 1, "days": 3, "daily": 300})
def nightly(
    worlds: Sequence[str] = WORLDS[:2], seeds: int = 5, days: int = 14, daily: int = 3000
) -> Table:
    """A batch a day, whose orders take a day on average, with a week's window. One agent never
    stops, and hears of each order as it is placed. The other has a journal, and is up for a minute
    a day. Regret counts from the second batch, since the first is random for both."""

    def row(name: str) -> dict[str, str]:
        regrets = np.zeros((seeds, 2))
        for at, seed in enumerate(range(100, 100 + seeds)):
            world = campaign(name, seed, days, daily)
            with stores.empty(stores.JOURNAL) as place:
                regrets[at] = [_regret_of_batches(world, seed, where) for where in ({}, place)]
        always, briefly = regrets.mean(axis=0)
        return {
            "": name,
            "Regret, never stopping": f"{always:,.0f}",
            "Up for a minute a day": f"{briefly:,.0f}",
            "Ratio": f"{briefly / always:.2f}",
        }

    return [row(name) for name in worlds]


def _play(world: Campaign, way: str, daily: int, seed: int) -> NDArray[np.int64]:
    """Rewards come at once, or for a batch after half a day."""
    clock, played = Clock(), []
    agent = nb.Agent(range(len(world.costs)), seed=seed, clock=clock, reward_window=0.9 * DAY)
    total = {"total": world.mean_cost * daily, "every": DAY}
    limit = total if "total" in way else {"mean": world.mean_cost}
    agent.set_budget("spend", dict(enumerate(world.costs.tolist())), **limit)
    if "batch" in way:
        for day in range(int(world.times[-1] // DAY) + 1):
            rows, clock.now = np.flatnonzero(world.times // DAY == day), day * DAY
            batch = agent.choose_many([world.people[row] for row in rows])
            played += batch.arms.tolist()
            clock.now += DAY / 2
            agent.reward_many(world.rewards[rows, batch.arms.astype(int)], batch.ids)
        return np.array(played)
    for row, clock.now in enumerate(world.times.tolist()):
        choice = agent.choose(world.people[row])
        agent.reward(choice.id, world.rewards.item(row, choice.arm))
        played.append(choice.arm)
    return np.array(played)


@measurement(quick={"worlds": ["revenue"], "seeds": 1, "days": 2, "daily": 3000})
def lift(
    worlds: Sequence[str] = WORLDS, seeds: int = 3, days: int = 5, daily: int = 20_000
) -> Table:
    """From the second day on: the lift over the best mix of arms that ignores the visitor, as a
    share of the best possible with the true means and the same budget. The agent starts knowing
    nothing. A mean's use is its highest over all decisions so far, from the 5,000th on. In "models"
    every arm costs something, so a total is exceeded by requests that can afford none."""
    table = []
    for name, way in itertools.product(worlds, ("total", "mean", "total, batch", "mean, batch")):
        shares, uses, earned = [], [], np.zeros(2)
        for seed in range(100, 100 + seeds):  # the first hundred are for tuning
            world = campaign(name, seed, days, daily)
            played, lifts = _play(world, way, daily, seed), np.zeros(2)
            costs = world.costs[played]
            for rows in (world.times // DAY == day for day in range(1, days)):
                budget = world.mean_cost * (daily if "total" in way else rows.sum())
                lifts += share_of_lift(world.means[rows], played[rows], world.costs, budget)
                best = best_reward(world.means[rows], world.costs, budget)
                earned += world.means[rows, played[rows]].sum(), best
                uses += [costs[rows].sum() / budget] * ("total" in way)
            if "mean" in way:
                so_far = costs.cumsum() / np.arange(1, len(costs) + 1) / world.mean_cost
                is_last = np.diff(world.times // DAY, append=days) > 0
                uses.append((so_far[is_last] if "batch" in way else so_far[4999:]).max())
            shares.append(lifts[0] / lifts[1])
        table.append(
            {
                "": name,
                "Budget": way,
                "Share of the best lift": f"{np.mean(shares):.1%}",
                "Worst seed": f"{min(shares):.1%}",
                "Share of the best reward": f"{earned[0] / earned[1]:.1%}",
                "Budget used": f"{min(uses):.1%} to {max(uses):.1%}",
            }
        )
    return table


def _serve(place: stores.Place, world: Campaign, turn: Any, given: Any) -> None:
    """Workers take visitors from one queue, whose head is the time. Two may take the same one."""

    def clock() -> float:
        return float(world.times[min(turn.value, len(world.times) - 1)])

    with nb.Agent(clock=clock, sync=False, **place) as agent:
        while (row := turn.value) < len(world.times):
            turn.value = row + 1
            choice = agent.choose(world.people[row])
            given[row] += choice.arm
            agent.reward(choice.id, world.rewards.item(row, choice.arm))


@measurement(quick={"kinds": [stores.SQLITE], "n_workers": 2, "days": 1, "daily": 500}, timed=True)
def workers(
    kinds: Sequence[str] = stores.SHARED, n_workers: int = 8, days: int = 3, daily: int = 5000
) -> Table:
    """Processes share a daily total of coupons, and then a mean, each for a tenth of visitors. A
    day passes in seconds, and ten times a day one is killed. What was spent is the larger of what
    the store recorded and what the workers were told."""
    table = []
    for kind, way in itertools.product(kinds, ("total", "mean")):
        world = campaign("clicks", 100, days, daily)
        turn, given = stores.FORKS.RawValue("q"), stores.FORKS.RawArray("q", len(world.times))
        limit = {"total": daily / 10, "every": DAY} if way == "total" else {"mean": 0.1}
        with stores.empty(kind) as place:
            with nb.Agent([0, 1], seed=0, clock=Clock(), reward_window=DAY, **place) as agent:
                agent.set_budget("coupons", {1: 1}, **limit)
            crew = [stores.start(_serve, place, world, turn, given) for _ in range(n_workers)]
            for row in range(daily // 10, len(world.times) - daily // 10, daily // 10):
                while turn.value < row and all(process.is_alive() for process in crew):
                    time.sleep(0.002)
                crew[at := random.randrange(n_workers)].kill()
                crew[at] = stores.start(_serve, place, world, turn, given)
            for process in crew:
                process.join()
                assert process.exitcode == 0
            with nb.Agent(clock=Clock(world.times[-1]), **place) as agent:
                agent.flush()
            rows = stores.query(place, "SELECT time, arm FROM @decisions ORDER BY number")
        times, arms = np.array(rows, float).T
        if way == "total":
            recorded = np.bincount((times // DAY).astype(int), arms)
            uses = np.maximum(recorded, np.bincount((world.times // DAY).astype(int), given))
            uses /= daily / 10
        else:
            uses = (arms.cumsum() / np.arange(1, len(arms) + 1))[min(4999, len(arms) - 1) :] * 10
        table.append({"": kind, "Budget": way, "Used": f"{min(uses):.1%} to {max(uses):.1%}"})
    return table
