from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from neuralbandit._base import checks
from neuralbandit._base.errors import require_extra
from neuralbandit._base.exports import exported
from neuralbandit._base.files import PathLike, as_csv, replace_file
from neuralbandit._base.limits import MAX_ARMS
from neuralbandit._experiments.comparison import curves, plots, storage, tables
from neuralbandit._experiments.comparison.intervals import Mean
from neuralbandit._simulation.results import Result


@exported
class Comparison(Mapping[str, list[Result]]):
    """What `compare` returns: for each policy's name, a `Result` for each seed. Print it."""

    def __init__(self, runs: storage.Runs) -> None:
        self._runs = runs

    def __getitem__(self, name: str) -> list[Result]:
        if name not in self._runs:
            raise KeyError(f"there is no policy {name!r} here, only {', '.join(self._runs)}")
        return [run.result for run in self._runs[name].values()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return tables.as_text(self)

    def to_frame(self, *, curves: bool = False) -> Any:
        """A pandas frame with a row for each run or, with `curves`, for each of its windows."""
        pandas = require_extra("plot", "to_frame", "pandas")
        header, rows = tables.as_rows(self._runs, checks.flag("curves", curves))
        return pandas.DataFrame(rows, columns=list(header))

    def to_csv(self, path: PathLike, *, curves: bool = False) -> None:
        """Writes the rows of `to_frame`, such that no name opens as a spreadsheet formula."""
        replace_file(path, [as_csv(*tables.as_rows(self._runs, checks.flag("curves", curves)))])

    def save(self, path: PathLike) -> None:
        """Writes every run to one file, atomically, for `Comparison.load`."""
        storage.write(path, self._runs)

    @staticmethod
    def load(path: PathLike) -> Comparison:
        """Reads what `save` wrote. Nothing in the file is run as code."""
        return Comparison(storage.read(path))

    def plot(self, kind: str = "cumulative_regret", *, ax: Any = None) -> Any:
        """Draws `"cumulative_regret"` or `"regret_per_round"`, and returns Matplotlib's axes."""
        curve_of = curves.KINDS[checks.one_of("kind", kind, curves.KINDS)]
        lines = [(name, curve_of(results)) for name, results in self.items()]
        return plots.draw(ax, lines, kind, self._drift_rounds())

    def plot_models(
        self, name: str, *, arm: int | None = None, seed: int | None = None, ax: Any = None
    ) -> Any:
        """Draws a committee's chance of drawing each model, and returns Matplotlib's axes.

        `NeuralBandit3` chooses for each arm: give an `arm`, or see the mean over them. Likewise,
        a `seed` shows one run.
        """
        checks.one_of("name", name, self._runs)
        arm = None if arm is None else checks.integer("arm", arm, 0, MAX_ARMS - 1)
        if seed is not None and seed not in self._runs[name]:
            raise ValueError(f"{name!r} has no run with seed {seed!r}")
        results = self[name] if seed is None else [self._runs[name][seed].result]
        rounds, (mean, margin) = curves.model_probabilities(name, results, arm)
        known = dict(enumerate(next(iter(self._runs[name].values())).model_names))
        lines = [
            (known.get(model, f"model {model}"), (rounds, Mean(mean[:, model], margin[:, model])))
            for model in range(mean.shape[1])
        ]
        ax = plots.draw(ax, lines, "chance of being drawn", self._drift_rounds())
        ax.set_ylim(0, min(1, ax.get_ylim()[1]))
        only = [f"{what} {it}" for what, it in [("arm", arm), ("seed", seed)] if it is not None]
        ax.set_title(", ".join([name, *only]), parse_math=False)
        return ax

    def _drift_rounds(self) -> list[int]:
        """Those that every run shares."""
        runs = [run for by_seed in self._runs.values() for run in by_seed.values()]
        return sorted(set.intersection(*(set(run.drift_rounds) for run in runs))) if runs else []
