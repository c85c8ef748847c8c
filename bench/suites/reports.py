"""Whether reports and explanations mean what they say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import neuralbandit as nb
from bench.harness import stores
from bench.harness.measurements import Table, measurement
from bench.harness.timing import seconds, short
from bench.problems.segments import ARMS, SHOPS, Shop
from neuralbandit._serving.report import Counts, Outcomes, build

HOLDOUT = 0.05
AGENT_RATE, WINDOW = 0.1, 200
OPEN_SHARE = 0.1  # of the decisions, the latest


@dataclass(frozen=True)
class Site:
    visitors: int
    rate: float = 0.05
    slots: int = 1
    has_ids: bool = True
    has_regulars: bool = False
    sells: bool = False


SITES = {
    "Clicks": Site(10_000),
    "Clicks, about 15 of them in the hold-out": Site(1500),
    "A few regulars make most visits": Site(10_000, has_regulars=True),
    "Pages of 4 slots, and no visitor ids": Site(10_000, slots=4, has_ids=False),
    "Revenue": Site(20_000, rate=0.02, sells=True),
    "Revenue, from about 15 sales in the hold-out": Site(4000, rate=0.02, sells=True),
}

Run = tuple[nb.Report, float]  # and the true lift


def simulate(site: Site, gain: float, rng: np.random.Generator) -> Run:
    visits = rng.geometric(1 / 4 if site.has_ids else 1, site.visitors)
    if site.has_regulars:
        visits = rng.zipf(2, site.visitors).clip(max=200)
    requests = np.arange(visits.sum()).repeat(site.slots)
    visitors = rng.permutation(np.arange(site.visitors).repeat(visits))[requests]
    held, rows = (rng.random(site.visitors) < HOLDOUT)[visitors], len(visitors)
    keenness = rng.beta(1, 7, site.visitors)[visitors] * 8  # its mean is 1
    rewards = 1.0 * (rng.random(rows) < site.rate * keenness * np.where(held, 1, 1 + gain))
    if site.sells:
        rewards *= rng.lognormal(-0.5, 1, rows)  # its mean is 1
    outcomes = Outcomes(
        times=requests,
        arms=np.zeros(rows, int),
        arm_names=["any"],
        rewards=rewards,
        probabilities=np.ones(rows),
        positions=np.arange(rows) % site.slots,
        contexts=["{}"] * rows,
        held_out=held,
        visitors=visitors if site.has_ids else np.full(rows, -1),
        requests=requests,
        is_open=requests > (1 - OPEN_SHARE) * requests[-1],
    )
    return build(outcomes, [], Counts()), site.rate * gain


def serve(gain: float, rng: np.random.Generator, requests: int = 4000) -> Run:
    """The baseline suits one country of two. With a `gain`, another arm suits the other better."""
    now, keenness = 0.0, rng.beta(1, 7, requests // 4) * 8
    agent = nb.Agent(
        ["old", "new"],
        holdout=0.1,
        reward_window=WINDOW,
        clock=lambda: now,
        seed=int(rng.integers(2**32)),
    )
    gains = []
    for visitor in rng.integers(len(keenness), size=requests).tolist():
        now += 1
        choice = agent.choose({"country": f"c{visitor % 2}"}, visitor=visitor, baseline="old")
        extra = AGENT_RATE * gain * (2 if visitor % 2 else -1) * (choice.arm == "new")
        if rng.random() < (AGENT_RATE + extra) * keenness[visitor]:
            agent.reward(choice.id, 1)
        if not choice.held_out and now < requests - WINDOW:
            gains.append(extra)
    return agent.report(), float(np.mean(gains))


def covered(play: Callable[[float, np.random.Generator], Run], runs: int, seed: int) -> dict:
    row = {}
    for heading, gain in ("Covered, with no lift", 0), ("Covered, with a lift", 0.4):
        results = (play(gain, np.random.default_rng([seed, run, gain > 0])) for run in range(runs))
        hits = [report.interval[0] <= truth <= report.interval[1] for report, truth in results]
        row[heading] = f"{np.mean(hits):.1%}"
    return row


@measurement(quick={"runs": 2}, code=["python/neuralbandit/_serving/report"])
def coverage(runs: int = 400, seed: int = 0) -> Table:
    """How often the 95% interval holds the true lift. Visitors differ in how much they click, and
    come four times on average. One in twenty is held out. A lift is 40% more reward.
    """
    return [
        {"Traffic": name, **covered(lambda *draw, site=site: simulate(site, *draw), runs, seed)}
        for name, site in SITES.items()
    ]


@measurement(quick={"runs": 2})
def agent_coverage(runs: int = 400, seed: int = 0) -> Table:
    """The same through `Agent.report`, while the agent learns: 4,000 requests from 1,000 visitors,
    one in ten of them held out. Clicks are reported at once, and the last 5% of windows are open.
    """
    return [{"Traffic": "An agent that is learning", **covered(serve, runs, seed)}]


@measurement(quick={"runs": 1, "decisions": 1000})
def segments(runs: int = 50, decisions: int = 20_000, seed: int = 0) -> Table:
    """An agent serves three arms to visitors with eight features, of which two make them keener on
    every arm. A segment's best arm pays double. A report is right if it names the keys that were
    planted and no others, and finds all three arms; where nothing was planted, if it has none.
    """

    def is_right(shop: Shop, run: int) -> bool:
        report = shop.served(decisions, seed + run).report()
        arms = {segment.arm for segment in report.segments}
        return set(report.features) == shop.keys and len(arms) == (3 if shop.keys else 0)

    return [
        {"Traffic": name, "Right": f"{sum(is_right(shop, run) for run in range(runs))} of {runs}"}
        for name, shop in SHOPS.items()
    ]


@measurement(quick={"runs": 1, "decisions": [200]})
def explanations(runs: int = 10, decisions: Sequence[int] = (1000, 20_000), seed: int = 0) -> Table:
    """How often the 95% intervals of `Agent.explain` hold the true mean reward, over every arm and
    200 new visitors a run, on the traffic of `segments`. In brackets is their median width, as a
    share of that mean.
    """

    def cell(shop: Shop, served: int) -> str:
        intervals, truths = [], []
        for run in range(seed, seed + runs):
            agent = shop.served(served, run)
            contexts, means, _ = shop.visitors(200, np.random.default_rng([run, 1]))
            answers = [agent.explain(context).arms for context in contexts]
            intervals += [arms[name].interval for arms in answers for name in ARMS]
            truths += means.ravel().tolist()
        low, high = np.transpose(intervals) / truths
        return f"{np.mean((low <= 1) & (high >= 1)):.0%} ({np.median(high - low):.2f})"

    return [
        {"Traffic": name, **{f"After {n:,} decisions": cell(shop, n) for n in decisions}}
        for name, shop in SHOPS.items()
    ]


@measurement(quick={"decisions": 1000}, timed=True)
def duration(decisions: int = 1_000_000, seed: int = 0) -> Table:
    """`Agent.report` on a journal of that traffic, with three segments."""
    with stores.empty(stores.JOURNAL) as place:
        shop = SHOPS["Three segments, by country"]
        with shop.served(decisions, seed, sync=False, **place) as agent:
            return [{"Decisions": f"{decisions:,}", "Seconds": short(seconds(agent.report))}]
