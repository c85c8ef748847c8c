import json

import numpy as np
import pytest

from neuralbandit._serving.report import Counts, Outcomes, build

MARCH = 1_772_323_200.0  # its first day in 2026


@pytest.fixture
def report_on():
    """Builds a report from rewards. A column that is left out takes its plainest form."""

    def report_on(rewards, changes=(), counts=None, name="default", budgets=None, **columns):
        rows = len(rewards)
        plain = {
            "times": MARCH + np.arange(rows) * 60,
            "arms": np.zeros(rows, int),
            "held_out": np.zeros(rows, bool),
            "visitors": np.full(rows, -1),
            "requests": np.arange(rows),
            "is_open": np.zeros(rows, bool),
            "rewards": rewards,
            "probabilities": np.full(rows, 0.5),
            "positions": np.zeros(rows, int),
        }
        names = columns.pop("arm_names", ["hats"])
        contexts = columns.pop("contexts", [{}] * rows)
        contexts = [json.dumps(context, separators=",:") for context in contexts]
        arrays = {key: np.asarray(column) for key, column in (plain | columns).items()}
        arrays["held_out"] = arrays["held_out"].astype(bool)
        outcomes = Outcomes(arm_names=names, contexts=contexts, **arrays)
        return build(outcomes, changes, counts or Counts(), name, budgets)

    return report_on
