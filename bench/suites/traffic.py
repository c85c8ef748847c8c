"""AdaptiveBandit on simulated click traffic, against the peers at their best."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

import neuralbandit as nb
from bench.harness.measurements import POLICIES, Figures, Table, measurement
from bench.peers import tuning
from bench.problems.jobs import HELD_OUT
from bench.problems.traffic import (
    ROUNDS,
    SEEDS,
    WORLDS,
    TwoArms,
    recoveries,
    share_of_random_regret,
)

Runs = dict[str, Any]


def _play(world: nb.Stream, seed: int, trace: bool = False) -> tuple[nb.Policy, nb.Result]:
    policy = nb.AdaptiveBandit(world.n_features, world.n_arms, seed=seed)
    return policy, nb.run(policy, world, trace=trace, progress=False)


def _against_the_peers(result: Runs) -> Figures:
    shares, ratios, runs = [], {}, result.get("runs", {})
    for name in WORLDS:
        ours = [run["share"] for run in runs.get(name, [])]
        row = {"World": name, "AdaptiveBandit": f"{np.mean(ours):.3f}" if ours else "–"}
        against = []
        problem = tuning.problem_name(name, result.get("held out", True))
        for peer in ("LinUCB", "VW", "Thompson", "Linear Thompson"):
            if best := tuning.best("traffic", problem, peer):
                row[peer] = f"{np.mean(best.losses[: len(ours) or None]):.3f}"
                against.append(best.losses)
        if against and ours:
            ratios[name], row["Ours ÷ the best peer's"] = tuning.ratio(
                ours, min(against, key=np.mean)
            )
        shares.append(row)
    return {
        "shares": shares,
        "mean": f"{statistics.geometric_mean(ratios.values()):.2f}" if ratios else "",
        "worst": f"{max(ratios.values()):.2f} ({max(ratios, key=ratios.get)})" if ratios else "",
        "upsets": [_upsets(name, its_runs) for name, its_runs in runs.items()] or "",
    }


def _upsets(name: str, runs: list[dict[str, Any]]) -> dict[str, Any]:
    row = {"World": name}
    row["Real changes"] = sum(run["real changes"] for run in runs)
    row["Changes reported"] = sum(run["changes"] for run in runs)
    if after := [ratio for run in runs for ratio in run["recoveries"]]:
        row["Reward after ÷ before: mean"] = f"{np.mean(after):.3f}"
        row["Worst"] = f"{min(after):.3f}"
    return row


@measurement(quick={"seeds": 1, "rounds": 900}, code=POLICIES, present=_against_the_peers)
def regret(
    names: Sequence[str] = tuple(WORLDS),
    seeds: int = SEEDS,
    rounds: int = ROUNDS,
    held_out: bool = True,
) -> Runs:
    """For each seed: regret as a share of a random player's, the changes reported, and the expected
    reward in the 10,000 rounds after each outage or wave of bots over that in the 10,000 before."""

    def run(name: str, seed: int) -> dict[str, Any]:
        world = WORLDS[name](seed, rounds)
        is_upset = bool(world.outages or world.bots)
        policy, result = _play(world, seed, trace=is_upset)
        after = recoveries(world, result.trace.arms) if is_upset else []
        return {
            "share": round(share_of_random_regret(result), 5),
            "real changes": len(world.drift_rounds),
            "changes": len(policy.changes),
            "recoveries": [round(ratio, 4) for ratio in after],
        }

    first = HELD_OUT * held_out
    runs = {name: [run(name, first + seed) for seed in range(seeds)] for name in names}
    return {"held out": held_out, "runs": runs}


@measurement(quick={"names": ["two_arms"], "seeds": 2, "rounds": 900}, slow=True, code=POLICIES)
def worst_seed(
    names: Sequence[str] = (*WORLDS, "two_arms"), seeds: int = 50, rounds: int = ROUNDS
) -> Table:
    """Regret as a share of a random player's, over many seeds. Two arms play 100,000 rounds."""

    def row(name: str) -> dict[str, Any]:
        make, length = (WORLDS[name], rounds) if name in WORLDS else (TwoArms, min(rounds, 100_000))
        shares = [share_of_random_regret(_play(make(s, length), s)[1]) for s in range(seeds)]
        return {
            "World": name,
            "Seeds": seeds,
            "Rounds": f"{length:,}",
            "Median": f"{np.median(shares):.3f}",
            "Worst": f"{max(shares):.3f}",
        }

    return [row(name) for name in names]
