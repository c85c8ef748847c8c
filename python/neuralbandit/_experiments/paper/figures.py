"""The five figures: a panel for each reading of the update rule, and one for other baselines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neuralbandit._base.files import as_csv, replace_file
from neuralbandit._experiments.comparison import curves, plots
from neuralbandit._experiments.comparison.comparison import Comparison
from neuralbandit._experiments.paper.experiments import (
    OTHER_BASELINES,
    PAPER_BASELINES,
    READINGS,
    Experiment,
    label,
)


class Figure(NamedTuple):
    experiment: str
    quantity: str


FIGURES = {
    1: Figure("synthetic", "cumulative_regret"),
    2: Figure("covertype", "cumulative_regret"),
    3: Figure("covertype", "regret_per_round"),
    4: Figure("drift", "cumulative_regret"),
    5: Figure("drift", "regret_per_round"),
}

Panels = dict[str, dict[str, str]]  # by title: each line's name in the legend, and its policy


def write(number: int, experiment: Experiment, comparison: Comparison, folder: Path) -> None:
    """Writes the figure as a PNG, and its curves as a CSV."""
    quantity = FIGURES[number].quantity
    means = {name: curves.KINDS[quantity](results) for name, results in comparison.items()}
    seeds = len(next(iter(comparison.values())))
    panels = _panels(experiment)
    figure = _draw(panels, means, quantity, comparison._drift_rounds())
    method = f"Mean of {seeds} seeds, with 95% bands" if seeds > 1 else "One seed"
    figure.suptitle(f"Figure {number}: {experiment.title}. {method}.")
    figure.savefig(folder / f"figure{number}.png")

    rows = (
        (name, int(at), float(value), None if np.isnan(margin) else float(margin))
        for name, (rounds, mean) in means.items()
        for at, value, margin in zip(rounds, *mean, strict=True)
    )
    header = ("policy", "rounds", quantity, "margin_95")
    replace_file(folder / f"figure{number}.csv", [as_csv(header, rows)])


def _panels(experiment: Experiment) -> Panels:
    def baselines(names: Sequence[str]) -> dict[str, str]:
        return {name: name for name in names if name in experiment.policies}

    panels = {
        reading.title: {name: label(name, reading) for name in experiment.neural}
        | baselines(PAPER_BASELINES)
        for reading in READINGS
    }
    if others := baselines(OTHER_BASELINES):
        panels["Baselines that the paper does not plot"] = others
    return panels


def _draw(
    panels: Panels, means: dict[str, curves.MeanCurve], quantity: str, drift_rounds: list[int]
) -> Any:
    is_square = len(panels) == 4
    figure = plots.new_figure((11, 7.5) if is_square else (11, 4.8))
    grid = figure.subplots(*((2, 2) if is_square else (1, len(panels))), squeeze=False).ravel()
    # One scale, to compare by eye; but in figure 1 the first reading would flatten the others.
    first, *others = grid if is_square else grid[1:]
    for ax in others:
        ax.sharey(first)
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    legend = {}
    for ax, (title, lines) in zip(grid, panels.items(), strict=True):
        for name, policy in lines.items():
            legend[name] = plots.draw_curve(ax, means[policy], names.index(name), len(lines))
        mark = plots.finish_axes(ax, quantity, drift_rounds)
        ax.set_title(title, fontsize="medium")
    for ax in grid:
        ax.set_ylim(bottom=0)
    if mark is not None:
        legend["drift"] = mark
    columns = 6 if is_square else 4
    plots.add_legend(
        figure, list(legend.values()), list(legend), loc="outside lower center", ncols=columns
    )
    return figure
