"""A comparison as text, as columns and as CSV."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from neuralbandit._base.messages import aligned
from neuralbandit._experiments.comparison.intervals import Mean, mean_over_seeds
from neuralbandit._experiments.comparison.storage import Runs
from neuralbandit._simulation.results import Result, last_rounds

_RUN_COLUMNS = (
    *("policy", "seed", "rounds", "total_reward", "mean_reward", "regret"),
    *("oracle_reward", "random_reward", "seconds", "rounds_per_second"),
)
_CURVE_COLUMNS = ("policy", "seed", "rounds", "reward", "regret", "cumulative_regret")


def summary(results: Sequence[Result], last: int) -> dict[str, Mean]:
    return {
        "mean_reward": mean_over_seeds([each.mean_reward() for each in results]),
        "last_mean_reward": mean_over_seeds([each.mean_reward(last=last) for each in results]),
        "regret": mean_over_seeds([each.regret for each in results]),
    }


def common_last_rounds(results: Mapping[str, Sequence[Result]]) -> int:
    return min(last_rounds(each) for of_policy in results.values() for each in of_policy)


def pace(results: Sequence[Result]) -> float:
    """Rounds a second."""
    return sum(each.rounds for each in results) / max(sum(each.seconds for each in results), 1e-9)


def as_text(results: Mapping[str, Sequence[Result]]) -> str:
    if not results:
        return "No runs."
    last = common_last_rounds(results)
    # Rewards may be in any unit, so small ones get more digits.
    size = max(
        np.abs(each.curve.reward).sum() / each.rounds for of in results.values() for each in of
    )
    digits = max(4, 1 - math.floor(math.log10(size))) if size > 0 else 4
    rate = f".{digits}f"
    rows = [["", "seeds", "reward a round", f"in the last {last:,}", "regret", "rounds a second"]]
    for name, of_policy in results.items():
        means = zip(
            summary(of_policy, last).values(), (rate, rate, f",.{digits - 4}f"), strict=True
        )
        cells = [mean.text(spec) for mean, spec in means]
        rows.append([name, str(len(of_policy)), *cells, f"{pace(of_policy):,.0f}"])
    streams = max(results.values(), key=len)
    rounds = sum(each.rounds for each in streams)
    oracle = sum(each.oracle_reward for each in streams) / rounds
    random = sum(each.random_reward for each in streams) / rounds
    return "\n".join(
        [
            *aligned(rows),
            "",
            f"Over {rounds / len(streams):,.0f} rounds, the oracle earns {oracle:{rate}} a round "
            f"and a random player {random:{rate}}.",
            "± gives a 95% interval for the mean over seeds."
            if len(streams) > 1
            else "One seed gives no interval.",
        ]
    )


def as_rows(runs: Runs, curves: bool) -> tuple[Sequence[str], Iterator[Sequence[Any]]]:
    """The columns' names, and a row for each run, or for each window of each run."""
    rows_of = _curve_rows if curves else _run_rows
    rows = (
        (name, seed, *row)
        for name, by_seed in runs.items()
        for seed, run in by_seed.items()
        for row in rows_of(run.result)
    )
    return (_CURVE_COLUMNS if curves else _RUN_COLUMNS), rows


def _run_rows(result: Result) -> Iterable[Sequence[Any]]:
    earned = (result.total_reward, result.mean_reward(), result.regret)
    yardsticks = (result.oracle_reward, result.random_reward)
    return [(result.rounds, *earned, *yardsticks, result.seconds, pace([result]))]


def _curve_rows(result: Result) -> Iterable[Sequence[Any]]:
    curve = result.curve
    columns = (curve.rounds, curve.reward, curve.regret, curve.regret.cumsum())
    return zip(*(column.tolist() for column in columns), strict=True)
