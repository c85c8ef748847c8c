"""An experiment's numbers, and the paper's claims beside them, in Markdown."""

from neuralbandit._experiments.comparison.comparison import Comparison
from neuralbandit._experiments.paper.claims import FINDINGS, Finding
from neuralbandit._experiments.paper.experiments import READINGS, Experiment, Reading, label


def numbers(experiment: Experiment, comparison: Comparison) -> str:
    return f"# Results on {experiment.title}\n\n```text\n{comparison}\n```\n\n"


def claims(experiment: Experiment, comparison: Comparison) -> str:
    lines = [
        f"| The paper's claim | {' | '.join(reading.title for reading in READINGS)} |",
        "|---" * (1 + len(READINGS)) + "|",
    ]
    columns = [_findings(experiment, comparison, reading) for reading in READINGS]
    for row in zip(*columns, strict=True):
        cells = [f"**{each.verdict.capitalize()}**: {each.measured}" for each in row]
        lines.append(f"| {row[0].claim} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _findings(experiment: Experiment, comparison: Comparison, reading: Reading) -> list[Finding]:
    neural = {name: comparison[label(name, reading)] for name in experiment.neural}
    return list(FINDINGS[experiment.name]({**comparison, **neural}))
