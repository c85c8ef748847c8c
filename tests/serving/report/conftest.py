import numpy as np
import pytest

from neuralbandit._serving.report import Counts, Outcomes, build

MARCH = 1_772_323_200.0  # its first day in 2026


@pytest.fixture
def report_on():
    """Builds a report from rewards. A column that is left out takes its plainest form."""

    def report_on(rewards, changes=(), counts=None, name="default", **columns):
        rows = len(rewards)
        plain = {
            "times": MARCH + np.arange(rows) * 60,
            "arms": np.zeros(rows, int),
            "held_out": np.zeros(rows, bool),
            "visitors": np.full(rows, -1),
            "requests": np.arange(rows),
            "is_open": np.zeros(rows, bool),
            "rewards": rewards,
        }
        names = columns.pop("arm_names", ["hats"])
        arrays = {key: np.asarray(column) for key, column in (plain | columns).items()}
        return build(Outcomes(arm_names=names, **arrays), changes, counts or Counts(), name)

    return report_on
