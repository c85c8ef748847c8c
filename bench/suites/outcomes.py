"""The default agent on real experiments and on simulated jobs, against the peers at their best.

`held_out=False` plays the seeds that defaults may be tuned on. Only the others are reported.
"""

import heapq
import itertools
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import neuralbandit as nb
from bench.harness.measurements import Figures, measurement
from bench.peers import tuning
from bench.problems import experiments as real
from bench.problems import jobs as simulated
from bench.problems.jobs import Array, Job
from bench.problems.visitors import Clock

PEERS = ("Thompson", "LinUCB", "Linear Thompson", "bayesianbandits")
Runs = dict[str, Any]


def play(job: Job, seed: int) -> Array:
    """The arms that an agent plays. It hears only of responses, each when it comes."""
    clock, played, waiting = Clock(), [], []
    agent = nb.Agent(range(job.rewards.shape[1]), seed=seed, reward_window=job.window, clock=clock)
    times, firsts = np.unique(job.times, return_index=True)
    spans = itertools.pairwise([*firsts.tolist(), len(job.times)])
    for now, (first, end) in zip(times.tolist(), spans, strict=True):
        while waiting and waiting[0][0] <= now:
            clock.now, decision, reward = heapq.heappop(waiting)
            agent.reward(decision, reward)
        clock.now = now
        if end == first + 1:
            choice = agent.choose(job.contexts[first])
            ids, arms = [choice.id], [choice.arm]
        else:
            batch = agent.choose_many(job.contexts[first:end])
            ids, arms = batch.ids.tolist(), batch.arms.tolist()
        played += arms
        for row, (decision, arm) in enumerate(zip(ids, arms, strict=True), first):
            if reward := job.rewards.item(row, arm):
                heapq.heappush(waiting, (now + job.delays.item(row, arm), decision, reward))
    return np.array(played)


def _play_at_once(job: Job, seed: int) -> Array:
    agent, played = nb.Agent(range(job.rewards.shape[1]), seed=seed), []
    for context, rewards in zip(job.contexts, job.rewards.tolist(), strict=True):
        choice = agent.choose(context)
        agent.reward(choice.id, rewards[choice.arm])
        played.append(choice.arm)
    return np.array(played)


def _play_headlines(tests: list[Job], seed: int, adds_arms: bool) -> list[Array]:
    """One agent lives through all the tests."""
    agent, choices = nb.Agent(seed=seed), []
    for number, test in enumerate(tests):
        columns = {f"{number}.{column}": column for column in range(test.rewards.shape[1])}
        offer = None if adds_arms else {name: {} for name in columns}
        if adds_arms:
            finished = list(agent.arms)
            for name in columns:
                agent.add_arm(name)
            for name in finished:
                agent.remove_arm(name)
        played = []
        for clicks in test.rewards.tolist():
            choice = agent.choose({}, candidates=offer)
            played.append(columns[choice.arm])
            agent.reward(choice.id, clicks[played[-1]])
        choices.append(np.array(played))
    return choices


def _compared(
    group: str, runs: Runs, measure: Callable[[Array], Array], form: str
) -> tuple[list[dict], dict[str, float]]:
    """A row for each problem, and our mean over the best peer's, on the seeds that both played.

    The best peer is the best on all of its seeds. `measure` turns its losses into our figure.
    """
    table, ratios = [], {}
    for name, ours in runs.get("runs", {}).items():
        problem = tuning.problem_name(name.partition(",")[0], runs["held out"])
        bests = {peer: best for peer in PEERS if (best := tuning.best(group, problem, peer))}
        row = {"": name, "Seeds": len(ours), "Agent": f"{np.mean(ours):{form}}"}
        row |= {p: f"{measure(np.mean(b.losses[: len(ours)])):{form}}" for p, b in bests.items()}
        if bests:
            losses = min((best.losses for best in bests.values()), key=np.mean)
            ratios[name], row["Ours ÷ the best peer's"] = tuning.ratio(
                ours, measure(np.array(losses))
            )
        table.append(row)
    return table, ratios


def _lifts(runs: Runs) -> Figures:
    table, ratios = _compared("experiments", runs, lambda loss: 1 - loss, ".1%")
    if not ratios:
        return {"lifts": table or "", "mean": "", "worst": ""}
    problems = {name.partition(",")[0] for name in ratios}
    means = [np.mean([r for name, r in ratios.items() if name.startswith(p)]) for p in problems]
    worst = min(ratios, key=ratios.__getitem__)
    return {
        "lifts": table,
        "mean": f"{np.mean(means):.2f}",
        "worst": f"{ratios[worst]:.2f} ({worst})",
    }


@measurement(quick={"names": ["conversions"], "share": 0}, present=_lifts)
def experiments(
    names: Sequence[str] = tuple(real.EXPERIMENTS), share: float = 1, held_out: bool = True
) -> Runs:
    """Each seed's lift over a random player, on this share of the seeds. Headlines are played as
    candidates and as arms, and count once in the mean."""
    runs: dict[str, list[float]] = {}
    for name in names:
        for seed in real.seeds_of(name, share, held_out):
            jobs = real.EXPERIMENTS[name](seed)
            if name == "headlines":
                ways = {
                    "headlines, as candidates": _play_headlines(jobs, seed, adds_arms=False),
                    "headlines, as arms": _play_headlines(jobs, seed, adds_arms=True),
                }
            else:
                ways = {name: [_play_at_once(jobs[0], seed)]}
            for way, choices in ways.items():
                runs.setdefault(way, []).append(round(float(real.lift(jobs, choices)), 5))
    return {"held out": held_out, "runs": runs}


def _regrets(runs: Runs) -> Figures:
    table, ratios = _compared("jobs", runs, lambda loss: loss, ".3f")
    if not ratios:
        return {"regrets": table or "", "mean": "", "worst": ""}
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    return {"regrets": table, "mean": f"{mean:.2f}", "worst": f"{ratios[worst]:.2f} ({worst})"}


@measurement(
    quick={"names": ["nightly", "slow_winners"], "seeds": 1, "scale": 0.02}, present=_regrets
)
def jobs(
    names: Sequence[str] = tuple(simulated.JOBS),
    seeds: int = simulated.SEEDS,
    held_out: bool = True,
    scale: float = 1,
) -> Runs:
    """Each seed's regret, as a share of a random player's. A seed is a world of its own."""

    def regret(name: str, seed: int) -> float:
        job = simulated.job(name, seed, scale)
        return round(float(job.share_of_random_regret(play(job, seed))), 5)

    runs = {n: [regret(n, seed) for seed in simulated.seeds_of(n, seeds, held_out)] for n in names}
    return {"held out": held_out, "runs": runs}
