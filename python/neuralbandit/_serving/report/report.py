"""The public Report."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from neuralbandit._base.exports import exported
from neuralbandit._base.files import PathLike, replace_file
from neuralbandit._serving.report import wording
from neuralbandit._serving.report.outcomes import Counts, Outcomes
from neuralbandit._serving.report.segments import Segment
from neuralbandit._serving.report.summary import Summary

PRINTED_ARMS = 5


@exported
class Report:
    """What an agent earned, against its hold-out if it has one. `Agent.report` makes it."""

    def __init__(self, _summary: Summary) -> None:
        self._summary = _summary

    @property
    def lift(self) -> float | None:
        """The mean reward per decision less the hold-out's, or None until both have results."""
        return self._summary.lift

    @property
    def interval(self) -> tuple[float, float] | None:
        """The lift's 95% interval. It is infinite while a group has under ten visitors."""
        return self._summary.interval

    @property
    def segments(self) -> list[Segment]:
        """Who gets what, largest first. It is empty unless the rewards bear out a difference."""
        return list(self._summary.segments)

    @property
    def features(self) -> dict[str, float]:
        """The keys that tell the segments apart, with importances that add up to 1."""
        return dict(self._summary.features)

    def to_html(self, path: PathLike | None = None) -> str:
        """Returns the report as a self-contained page, and writes it to `path` if there is one."""
        from neuralbandit._serving.report.page import render

        page = render(self._summary)
        if path is not None:
            replace_file(path, [page.encode()])
        return page

    def __str__(self) -> str:
        summary = self._summary
        counts = [*wording.decisions(summary), *wording.mishaps(summary)]
        counts.append(("Changes noticed", len(summary.changes), ""))
        arms = [
            f"{arm.share:7.1%}  {wording.arm_name(arm.name)}"
            for arm in sorted(summary.arms, key=lambda arm: -arm.share)[:PRINTED_ARMS]
        ]
        segments = [
            f"{each.share:7.1%}  {wording.plain(each.rule, wording.MAX_RULE)}: "
            + wording.plain(each.arm)
            for each in summary.segments
        ]
        spending = "Budget {} ({})\n  Spent: {}\n  Price now: {}"
        paragraphs = [
            f"{wording.headline(summary)}\n{textwrap.fill(wording.explanation(summary), 88)}",
            wording.period(summary),
            "\n".join(f"{title:22}{count:13,}" for title, count, _ in counts),
            "\n".join([f"Shown most, of {summary.n_arms:,}:", *arms]) if arms else "",
            "\n".join([wording.differences(summary), *segments]) if arms else "",
            "\n".join(spending.format(*budget) for budget in wording.budgets(summary)),
        ]
        return "\n\n".join(filter(None, paragraphs))

    def __repr__(self) -> str:
        return f"<Report: {wording.headline(self._summary)}>"


def build(
    outcomes: Outcomes,
    changes: Iterable[float],
    counts: Counts,
    name: str = "default",
    budgets: Mapping[str, Any] | None = None,
) -> Report:
    """`changes` are the clock times at which the agent noticed one."""
    return Report(Summary(outcomes, changes, counts, name, budgets or {}))
