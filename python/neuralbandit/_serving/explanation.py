"""Why an agent prefers what it does, for one context."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from neuralbandit._base.messages import aligned
from neuralbandit._serving.report.wording import plain

MAX_WORK = 200_000  # keys times arms, with each 100 characters of the context counted as an arm
PRINTED = 10  # arms, and reasons


@dataclass(frozen=True)
class Forecast:
    expected: float
    interval: tuple[float, float] | None
    """For the expected reward, at 95%. None if the policy has no intervals."""
    probability: float


@dataclass(frozen=True)
class Explanation:
    """The leader's edge is its expected reward less the runner-up's."""

    arms: dict[str | int, Forecast]
    """The leader first, then the runner-up, and so on."""
    reasons: list[tuple[str, float]]
    """Each feature, and how much smaller that edge would be without it. The largest come first."""

    def __str__(self) -> str:
        names, arms = [plain(name) for name in self.arms], list(self.arms.values())
        size = max(abs(arm.expected) for arm in arms)
        digits = max(2 - math.floor(math.log10(size)), 0) if size else 0
        form = f",.{digits}f" if 1e-6 < size < 1e12 else ".3g"
        rows = [("Arm", "Expected reward", "95% interval", "Chance of being chosen")]
        for name, arm in zip(names[:PRINTED], arms, strict=False):
            interval = " to ".join(f"{end:{form}}" for end in arm.interval or ()) or "unknown"
            rows.append((name, f"{arm.expected:{form}}", interval, f"{arm.probability:.1%}"))
        lines = aligned(rows) + [f"and {len(arms) - PRINTED:,} more"] * (len(arms) > PRINTED)
        effects = [(plain(feature), f"{effect:+{form}}") for feature, effect in self.reasons]
        if shown := [row for row in effects if row[1].strip("+-0.")][:PRINTED]:
            edge = f"{arms[0].expected - arms[1].expected:{form}}"
            lead = f"{names[0]} leads {names[1]} by {edge}."
            lines += ["", f"{lead} Without each feature, that would fall by:", *aligned(shown)]
        return "\n".join(lines)


def explain(
    context: Mapping[str, Any],
    forecast: Callable[[list[Any]], Sequence[Any]],
) -> Explanation:
    """`forecast` is `Agent._forecast`, on one offer."""
    names, _ = forecast([context])  # which refuses a bad context in the usual words
    most = MAX_WORK // (len(names) + len(str(context)) // 100)
    without = list(islice(_leaving_one_out(context), most + 1))
    if len(without) > most:
        raise ValueError(f"explain takes at most {most:,} keys with a request of this size")
    names, (scores, probabilities, low, high) = forecast([context, *(rest for _, rest in without)])
    order = np.argsort(-scores[0], kind="stable")
    columns = (column[0, order].tolist() for column in (scores, low, high, probabilities))
    arms = {
        names[at]: Forecast(score, None if math.isnan(start) else (start, end), probability)
        for at, score, start, end, probability in zip(order, *columns, strict=True)
    }
    if len(arms) < 2:
        return Explanation(arms, [])
    edges = scores[:, order[0]] - scores[:, order[1]]
    reasons = zip((key for key, _ in without), (edges[0] - edges[1:]).tolist(), strict=True)
    return Explanation(arms, sorted(reasons, key=lambda reason: -abs(reason[1])))


def _leaving_one_out(context: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    whole = dict(context.items())
    for key, value in whole.items():
        if hasattr(value, "items"):  # a mapping, or a row of pandas
            for inner, rest in _leaving_one_out(value):
                yield f"{key}.{inner}", whole | {key: rest}
        else:
            yield key, {other: kept for other, kept in whole.items() if other != key}
