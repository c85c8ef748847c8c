"""Draws mean curves, with their bands and with marks where drift occurs."""

from collections.abc import Iterable, Sequence
from typing import Any

from neuralbandit._base.errors import require_extra
from neuralbandit._experiments.comparison.curves import MeanCurve

_INCHES = (9.0, 4.8)
_N_COLOURS = 10
_DASHES = ("-", "--", ":", "-.")


def require_matplotlib() -> None:
    require_extra("plot", "plotting", "matplotlib")


def new_figure(inches: tuple[float, float]) -> Any:
    """For saving: it needs no display."""
    require_matplotlib()
    from matplotlib.figure import Figure

    return Figure(figsize=inches, layout="constrained")


def draw_curve(ax: Any, curve: MeanCurve, style: int, n_curves: int) -> Any:
    rounds, (mean, margin) = curve
    colour, dash = f"C{style % _N_COLOURS}", _DASHES[style // _N_COLOURS % len(_DASHES)]
    marker = "o" if len(rounds) == 1 else None
    (line,) = ax.plot(rounds, mean, color=colour, linestyle=dash, linewidth=1.3, marker=marker)
    # The lines alone set the scale: the band of a few seeds can be wide enough to flatten them.
    extent = ax.dataLim.frozen()
    shade = min(0.18, 0.7 / n_curves)  # or many bands add up to mud
    ax.fill_between(rounds, mean - margin, mean + margin, color=colour, alpha=shade, linewidth=0)
    ax.dataLim.set(extent)
    return line


def finish_axes(ax: Any, quantity: str, drift_rounds: Iterable[int]) -> Any:
    """Returns one of the marks of drift, if there are any."""
    from matplotlib.ticker import EngFormatter, StrMethodFormatter

    ax.set(xlabel="Rounds", ylabel=quantity.replace("_", " ").capitalize())
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.update_datalim([(0, 0)])
    ax.margins(x=0, y=0.08)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    marks = [
        ax.axvline(at, color="0.55", linestyle=":", linewidth=0.9, zorder=1) for at in drift_rounds
    ]
    return marks[0] if marks else None


def add_legend(owner: Any, lines: Sequence[Any], labels: Sequence[str], **place: Any) -> None:
    """`owner` is axes or a figure. Labels are shown as written, even with a $ or a leading _."""
    legend = owner.legend(lines, ["-"] * len(lines), frameon=False, fontsize="small", **place)
    for line, text, label in zip(lines, legend.get_texts(), labels, strict=True):
        line.set_label(label)
        text.set(text=label, parse_math=False)


def draw(
    ax: Any, curves: Sequence[tuple[str, MeanCurve]], quantity: str, drift_rounds: Iterable[int]
) -> Any:
    if ax is None:
        require_matplotlib()
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_INCHES, layout="constrained").gca()
    lines = [draw_curve(ax, curve, style, len(curves)) for style, (_, curve) in enumerate(curves)]
    labels = [label for label, _ in curves]
    if (mark := finish_axes(ax, quantity, drift_rounds)) is not None:
        lines.append(mark)
        labels.append("drift")
    add_legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
