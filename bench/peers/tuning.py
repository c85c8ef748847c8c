"""Finds a peer's best setting on a problem, and keeps every run in bench/results/peers.

A run that is kept is never played again, so a search can be stopped and taken up later.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.harness import results
from bench.harness.machine import machine

Play = Callable[[str, int], Iterable[tuple[int, float]]]
"""From a setting and a seed to each stretch of the run: its rounds, and the loss in them."""

Runs = dict[str, dict[str, float | None]]
"""The losses of each setting, by seed. None: stopped, when it had lost more than the finalists."""


@dataclass(frozen=True)
class Plan:
    """Every setting plays a trial, and the best few then play all the seeds in full."""

    seeds: int
    finalists: int = 1
    trial_seeds: int = 1
    trial_rounds: int | None = None

    def __str__(self) -> str:
        length = f"the first {self.trial_rounds:,} rounds" if self.trial_rounds else "all rounds"
        return (
            f"Every setting on {length} of {self.trial_seeds} seed(s); "
            f"the best {self.finalists} on {self.seeds} seed(s) in full"
        )


@dataclass(frozen=True)
class Best:
    setting: str
    losses: list[float]


def tune(
    group: str, problem: str, peer: str, grid: Sequence[str], play: Play, plan: Plan, keep: bool
) -> None:
    key = f"{problem}: {peer}"
    runs: Runs = results.read(f"peers/{group}").get(key, {}).get("runs", {}) if keep else {}

    def loss(setting: str, seed: int, rounds: int | None = None, bound: float = math.inf) -> float:
        label = f"{seed}, first {rounds}" if rounds else str(seed)
        known = runs.setdefault(setting, {})
        if label not in known or (known[label] is None and bound == math.inf):
            known[label] = _total(play(setting, seed), rounds or math.inf, bound)
            if keep:
                entry = {"machine": machine(), "method": str(plan), "runs": runs}
                results.store(f"peers/{group}", key, entry)
            print(f"{key}, {setting}, seed {label}: {known[label]}", flush=True)
        return math.inf if (value := known[label]) is None else value

    trials: dict[str, float] = {}
    for setting in grid:
        bound = sorted([*trials.values(), *[math.inf] * plan.finalists])[plan.finalists - 1]
        total = 0.0
        for seed in range(plan.trial_seeds):
            if total < math.inf:
                total += loss(setting, seed, plan.trial_rounds, bound - total)
        trials[setting] = total
    for setting in sorted(trials, key=trials.__getitem__)[: plan.finalists]:
        for seed in range(plan.seeds):
            loss(setting, seed)


def keep_best(
    group: str, problem: str, settings: Sequence[tuple[str, str]], losses: Sequence[Sequence[float]]
) -> None:
    """Of peers that play all their settings at once. `losses` has a row for each seed, and a column
    for each peer and setting."""
    totals = [sum(column) for column in zip(*losses, strict=True)]
    for peer in dict(settings):
        own = [column for column, (name, _) in enumerate(settings) if name == peer]
        column = min(own, key=totals.__getitem__)
        run = {str(seed): float(f"{row[column]:.6g}") for seed, row in enumerate(losses)}
        method = f"The best of {len(own)} settings, which each played every seed"
        entry = {"machine": machine(), "method": method, "runs": {settings[column][1]: run}}
        results.store(f"peers/{group}", f"{problem}: {peer}", entry)


def problem_name(name: str, held_out: bool) -> str:
    """Held-out seeds are kept as a problem of their own, and numbered from 0 there."""
    return f"{name}, held out" if held_out else name


def best(group: str, problem: str, peer: str) -> Best | None:
    """Among the settings that have played the most seeds, the one with the least mean loss."""
    runs: Runs = results.read(f"peers/{group}").get(f"{problem}: {peer}", {}).get("runs", {})
    played = []
    for setting, known in runs.items():
        losses: list[float] = []
        while (loss := known.get(str(len(losses)))) is not None:
            losses.append(loss)
        played += [Best(setting, losses)] if losses else []
    return min(played, key=lambda b: (-len(b.losses), statistics.mean(b.losses)), default=None)


def ratio(ours: Iterable[float], theirs: Iterable[float]) -> tuple[float, str]:
    """Of the means on the seeds that both played, and the same as text, with its standard error."""
    pairs = np.array(list(zip(ours, theirs, strict=False)))
    value = pairs[:, 0].mean() / pairs[:, 1].mean()
    spread = (pairs[:, 0] - value * pairs[:, 1]).std() / abs(pairs[:, 1].mean())
    error = f" ± {spread / math.sqrt(len(pairs) - 1):.2f}" if len(pairs) > 1 else ""
    return value, f"{value:.2f}{error}"


def _total(stretches: Iterable[tuple[int, float]], limit: float, bound: float) -> float | None:
    played, total = 0, 0.0
    for rounds, loss in stretches:
        played, total = played + rounds, total + loss
        if total > bound:
            return None
        if played >= limit:
            break
    return float(f"{total:.6g}")
