"""Writes the stored figures into the README and the docs.

A page marks the place of a figure with `<!-- bench NAME -->` and `<!-- end -->`. NAME is that of a
measurement, or `module.function.key` if it returns a dict. A table gets a caption with its command
and its machine, and any figure from an earlier release says so. A chart goes to
docs/figures/SUITE.svg.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import neuralbandit as nb
from bench.harness.charts import Scatter
from bench.harness.measurements import Measurement, Table, find
from bench.harness.results import ROOT

PLACE = re.compile(r"(<!-- bench (\w+\.\w+)(?:\.(\w+))? -->).*?(<!-- end -->)", re.DOTALL)
NOT_MEASURED = "(not measured)"


def outdated() -> Iterator[tuple[Path, str]]:
    """The pages that disagree with the results, each with the text that it should have."""
    measurements = find()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        if (filled := fill(text, measurements)) != text:
            yield page, filled
    for one in measurements.values():
        figures = one.figures(one.stored())
        for chart in figures.values() if isinstance(figures, dict) else ():
            file = ROOT / "docs" / "figures" / f"{one.suite}.svg"
            if isinstance(chart, Scatter) and not (
                file.exists() and file.read_text(encoding="utf-8") == chart.svg()
            ):
                yield file, chart.svg()


def fill(text: str, measurements: Mapping[str, Measurement]) -> str:
    def figure(place: re.Match[str]) -> str:
        opening, name, key, closing = place.groups()
        entry = measurements[name].stored()
        figures = measurements[name].figures(entry)
        value = figures[key] if figures and key else figures or ""
        starts_a_line = text[: place.start()][-1:] in ("", "\n")
        if value and isinstance(value, str) and starts_a_line:
            raise ValueError(f"{opening} starts a line, which Markdown would then take for HTML")
        age = " (earlier release)" if entry and entry.get("release") != nb.__version__ else ""
        if isinstance(value, list):
            where = f", on {entry['machine']}" if entry else ""
            value = f"\n{markdown(value)}\n\n*`scripts/bench {name}`{where}{age}.*\n"
        elif value:
            value += age
        return (
            opening
            + (value or (f"\n{NOT_MEASURED}\n" if starts_a_line else NOT_MEASURED))
            + closing
        )

    return PLACE.sub(figure, text)


def markdown(table: Table) -> str:
    headings = list(dict.fromkeys(heading for row in table for heading in row))
    rows = [headings, *([str(row.get(heading, "–")) for heading in headings] for row in table)]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])
