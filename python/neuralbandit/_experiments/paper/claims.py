"""The paper's claims, each as a measurement and a rule that judges it.

Policies are compared seed by seed, since they met the same streams. A claim that one beats
another holds if the 95% interval of the difference is above 0, and fails if it is below.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neuralbandit._experiments.comparison.intervals import Mean, mean_over_seeds
from neuralbandit._experiments.paper.experiments import (
    COMMITTEES,
    PAPER_BASELINES,
    READINGS,
    ROUNDS_BETWEEN_DRIFTS,
    TEN_ALIKE,
    WIDTHS,
    Experiment,
    label,
    single,
)
from neuralbandit._simulation.results import Result, last_rounds

Results = Mapping[str, Sequence[Result]]  # under one reading, by the policies' plain names

HOLDS, UNCLEAR, FAILS = "holds", "unclear", "does not hold"

_REWARD_TOLERANCE = 0.02  # around a figure that the paper gives in whole percent
_CLOSE_REGRET = 0.1  # as a share of the lower regret
_RECOVERED = 0.95  # of the reward before the first drift


class Finding(NamedTuple):
    claim: str
    verdict: str
    measured: str


def _synthetic(results: Results) -> Iterator[Finding]:
    singles = [single(width) for width in WIDTHS]
    five = single(5)
    yield Finding("C=5 is the best single model", *_beats(results, five, singles))
    yield Finding("C=25 is very close to it", *_close(results, [five, single(25)]))
    for committee in COMMITTEES:
        claim = f"{committee} beats every single model"
        yield Finding(claim, *_beats(results, committee, singles))
    yield Finding("Ten models of C=5 beat one", *_beats(results, TEN_ALIKE, [five]))


def _covertype(results: Results) -> Iterator[Finding]:
    stated = {"Banditron": 0.57, "LinUCB": 0.72, "ContextualThompson": 0.73, "NeuralBandit3": 0.73}
    for name, reward in stated.items():
        final = _final_reward(results[name])
        verdict = HOLDS if abs(final.value - reward) <= _REWARD_TOLERANCE else FAILS
        yield Finding(f"{name} ends at {reward}", verdict, final.text(".3f"))
    rivals = [*COMMITTEES, *PAPER_BASELINES]
    yield Finding("NeuralBandit2 has the lowest regret", *_beats(results, "NeuralBandit2", rivals))
    alike = ["LinUCB", "ContextualThompson", "NeuralBandit3"]
    yield Finding("LinUCB, Thompson and NeuralBandit3 are very close", *_close(results, alike))
    gains = [_difference(results[name], results["LinUCB"], _last_reward) for name in COMMITTEES]
    measured = ", ".join(gain.text("+.3f") for gain in gains)
    yield Finding("Both committees end above LinUCB", _above_zero(gains), measured)


def _drift(results: Results) -> Iterator[Finding]:
    times = {
        name: recovery_times(results[name], ROUNDS_BETWEEN_DRIFTS)
        for name in (*COMMITTEES, *PAPER_BASELINES)
    }
    verdict = HOLDS if 25_000 <= statistics.median(times["Banditron"]) <= 100_000 else FAILS
    claim = "Banditron recovers in about 50,000 rounds"
    yield Finding(claim, verdict, _describe(times["Banditron"]))
    for name in COMMITTEES:
        verdict = HOLDS if max(times[name]) <= 350_000 else FAILS
        yield Finding(f"{name} recovers within 350,000 rounds", verdict, _describe(times[name]))
    for name in ("LinUCB", "ContextualThompson"):
        verdict = HOLDS if math.isinf(times[name][0]) else FAILS
        yield Finding(f"{name} does not survive the first drift", verdict, _describe(times[name]))
    for name in COMMITTEES:
        yield Finding(f"{name} beats Banditron", *_beats(results, name, ["Banditron"]))
    second, third = (statistics.median(times[name]) for name in COMMITTEES)
    measured = f"medians of {_describe([third])} and {_describe([second])}"
    verdict = UNCLEAR if third == second else HOLDS if third < second else FAILS
    claim = "NeuralBandit3 recovers sooner than NeuralBandit2"
    yield Finding(claim, verdict, measured)


FINDINGS: dict[str, Callable[[Results], Iterator[Finding]]] = {
    "synthetic": _synthetic,
    "covertype": _covertype,
    "drift": _drift,
}


def as_markdown(experiment: Experiment, results: Results) -> str:
    """A row for each claim, and a column for each reading."""
    lines = [
        f"| The paper's claim | {' | '.join(reading.title for reading in READINGS)} |",
        "|---" * (1 + len(READINGS)) + "|",
    ]
    readings = ({name: results[label(name, one)] for name in experiment.neural} for one in READINGS)
    columns = [FINDINGS[experiment.name]({**results, **neural}) for neural in readings]
    for row in zip(*columns, strict=True):
        cells = [f"**{each.verdict.capitalize()}**: {each.measured}" for each in row]
        lines.append(f"| {row[0].claim} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def recovery_times(results: Sequence[Result], period: int) -> list[float]:
    """For each drift, the rounds until the mean reward is back near its level before the first.

    That level is the mean of the first period's last fifth. Infinity: not before the next drift.
    """
    ends = results[0].curve.rounds
    reward = np.mean([each.curve.reward for each in results], axis=0) / np.diff(ends, prepend=0)
    level = reward[(ends > 0.8 * period) & (ends <= period)].mean()
    times = []
    for drift in range(period, ends[-1], period):
        back = ends[(ends > drift) & (ends <= drift + period) & (reward >= _RECOVERED * level)]
        times.append(float(back[0] - drift) if len(back) else math.inf)
    return times


def _describe(times: Sequence[float]) -> str:
    finite = [time for time in times if math.isfinite(time)]
    if not finite:
        return "never"
    span = " to ".join(f"{time:,.0f}" for time in sorted({min(finite), max(finite)}))
    return (
        span if len(finite) == len(times) else f"{span}, after {len(finite)} of {len(times)} drifts"
    )


def _regret(result: Result) -> float:
    return result.regret


def _last_reward(result: Result) -> float:
    return result.mean_reward(last=last_rounds(result))


def _final_reward(results: Sequence[Result]) -> Mean:
    return mean_over_seeds([_last_reward(each) for each in results])


def _difference(
    ours: Sequence[Result], theirs: Sequence[Result], measure: Callable[[Result], float]
) -> Mean:
    return mean_over_seeds([measure(a) - measure(b) for a, b in zip(ours, theirs, strict=True)])


def _above_zero(differences: Sequence[Mean]) -> str:
    if all(each.value - each.margin > 0 for each in differences):
        return HOLDS
    return FAILS if any(each.value + each.margin < 0 for each in differences) else UNCLEAR


def _beats(results: Results, name: str, rivals: Iterable[str]) -> tuple[str, str]:
    """The verdict, and the regret beside that of the strongest rival who decides it."""
    leads = {
        rival: _difference(results[rival], results[name], _regret)
        for rival in rivals
        if rival != name
    }
    verdict = _above_zero(list(leads.values()))
    deciding = [rival for rival, lead in leads.items() if _above_zero([lead]) == verdict]
    strongest = min(deciding, key=lambda rival: leads[rival].value)
    lead = leads[strongest]
    size = Mean(abs(lead.value), lead.margin).text(",.0f")
    side = "less" if lead.value > 0 else "more"
    rival = strongest.removeprefix("NeuralBandit1 ")
    return verdict, f"{size} {side} regret than {rival}"


def _close(results: Results, names: Iterable[str]) -> tuple[str, str]:
    regrets = [statistics.fmean(map(_regret, results[name])) for name in names]
    gap = max(regrets) / min(regrets) - 1
    return HOLDS if gap <= _CLOSE_REGRET else FAILS, f"regrets {gap:.0%} apart"
