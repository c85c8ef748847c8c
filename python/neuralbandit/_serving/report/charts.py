"""The page's charts, as SVG. Positions are percentages, so text keeps its size at any width."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from neuralbandit._serving.report import wording
from neuralbandit._serving.report.lift import Mean, Z
from neuralbandit._serving.report.markup import tag
from neuralbandit._serving.report.summary import Summary
from neuralbandit._serving.report.timeline import Timeline

COLOURED_ARMS = 8  # more colours cannot be told apart
TIME_LABELS = 6


def rewards_chart(summary: Summary, timeline: Timeline) -> Element:
    groups = {"holdout": summary.holdout_by_period, "agent": summary.agent_by_period}
    values = [mean.value for means in groups.values() for mean in means if mean]
    ticks = _round_ticks(min([0, *values]), max([0, *values]))
    scale, unit = (100, "%") if summary.are_clicks else (1, "")

    def height(value: float) -> float:
        return min(max((ticks[-1] - value) / (ticks[-1] - ticks[0]), 0), 1)

    shapes, marks = [], []
    for group, means in groups.items():
        for run in _runs(means, timeline):
            spread = [(x, mean.value, Z * mean.error) for x, mean in run]
            upper = [(x, height(value + error)) for x, value, error in spread]
            lower = [(x, height(value - error)) for x, value, error in reversed(spread)]
            line = [(x, height(mean.value)) for x, mean in run]
            shapes.append(tag("polygon", points=_points(upper + lower), class_=group))
            shapes.append(tag("polyline", points=_points(line), class_=group))
            for x, mean in run:
                tip = f"{wording.reward(summary, mean.value)} over {mean.rows:,} decisions"
                at = {"cx": _percent(x), "cy": _percent(height(mean.value))}
                marks.append(tag("circle", tag("title", tip), r=2.5, class_=group, **at))
    labels = {height(tick): f"{tick * scale:,.10g}{unit}" for tick in ticks}
    stretched = tag("svg", *shapes, viewBox="0 0 1 1", preserveAspectRatio="none")
    content = [*_change_marks(summary.changes, timeline), stretched, *marks]
    return _chart("Average reward over time", content, labels, timeline)


def shares_chart(summary: Summary, timeline: Timeline) -> Element:
    bars = []
    for period, decisions in enumerate(summary.decisions_by_period):
        if not decisions:
            continue
        parts = [
            (f"arm{at}", wording.arm_name(arm.name), float(arm.shares[period]))
            for at, arm in enumerate(summary.arms[:COLOURED_ARMS])
        ]
        parts.append(("others", "All others", 1 - sum(share for _, _, share in parts)))
        column = {
            "x": _percent((period + 0.04) / timeline.periods),
            "width": _percent(0.92 / timeline.periods),
        }
        top = 1.0
        for colour, name, share in parts:
            top -= share
            if share > 1e-4:
                tip = tag("title", f"{name}: {share:.1%} ({timeline.label(period)})")
                size = {"y": _percent(top), "height": _percent(share)}
                bars.append(tag("rect", tip, class_=colour, **column, **size))
    labels = {1 - share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
    return _chart("Each option's share over time", bars, labels, timeline)


def _chart(
    title: str, content: list[Element], labels: dict[float, str], timeline: Timeline
) -> Element:
    axes = []
    for height, label in labels.items():
        y = _percent(height)
        axes.append(tag("line", x1=0, x2="100%", y1=y, y2=y, class_="grid"))
        axes.append(tag("text", label, x=-8, y=y, dy=4, text_anchor="end"))
    for period in range(0, timeline.periods, math.ceil(timeline.periods / TIME_LABELS)):
        x = _percent((period + 0.5) / timeline.periods)
        axes.append(tag("text", timeline.label(period), x=x, y="100%", dy=20, class_="time"))
    margin = f"padding-left: {max(4, *map(len, labels.values())) + 1}ch"
    return tag("figure", tag("svg", *axes, *content, role="img", aria_label=title), style=margin)


def _change_marks(changes: list[float], timeline: Timeline) -> Iterator[Element]:
    # Rounded, so that thousands of them cannot black out the chart.
    for position in sorted({round(timeline.position(time), 2) for time in changes}):
        if position >= 0:
            x = _percent(position)
            yield tag("line", x1=x, x2=x, y1=0, y2="100%", class_="change")


def _runs(means: Sequence[Mean | None], timeline: Timeline) -> Iterator[list[tuple[float, Mean]]]:
    """A period with no decisions breaks the line."""
    for has_decisions, run in groupby(enumerate(means), lambda item: item[1] is not None):
        if has_decisions:
            yield [((period + 0.5) / timeline.periods, mean) for period, mean in run if mean]


def _round_ticks(low: float, high: float) -> list[float]:
    """About five, from `low` or below to `high` or above."""
    high = 1 if low == high else high
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= high - low)
    return [step * at for at in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _percent(fraction: float) -> str:
    return f"{fraction:.2%}"


def _points(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:.4f},{y:.4f}" for x, y in points)
