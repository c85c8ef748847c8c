import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb

NOON = pd.Timestamp("2024-04-18 12:00").timestamp()


def times(values, **options):
    frame = pd.DataFrame({"at": values, "x": [1, 2], "action": ["a", "b"], "reward": [1, 0]})
    return nb.Log.from_table(frame.assign(probability=0.5), time="at", **options).times.tolist()


@pytest.mark.parametrize(
    ("written", "unit"),
    [(45400.5, "serial"), (NOON * 1e3, "milli"), (NOON * 1e6, "micro"), (NOON * 1e9, "nano")],
)
def test_times_in_another_unit_are_converted_unless_told_not_to(written, unit):
    with pytest.warns(UserWarning, match=f"'at' as .*{unit}.*date_format='%s'"):
        assert times([written] * 2) == pytest.approx([NOON] * 2, abs=1e-3)
    assert times([written] * 2, date_format="%s") == [written] * 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seconds", [[NOON, NOON + 1], [0, 45400]])
def test_seconds_stay_seconds(seconds):
    assert times(seconds) == seconds


def test_a_feature_that_could_be_serial_dates_is_pointed_out():
    frame = pd.DataFrame({"day": [45400, 45500], "y": [0, 1]})
    with pytest.warns(UserWarning, match="'day' is read as numbers.*serial dates"):
        nb.datasets.read_table(frame, label="y")


def test_dates_without_dashes_are_pointed_out():
    with pytest.warns(UserWarning, match="'at' as seconds; write dates as"):
        times([20240301, 20240302])


@pytest.mark.parametrize(
    "written", ["2024-04-18 14:00:00 +0200", "2024-04-18 12:00 PM", "4/18/2024, 12:00:00 PM"]
)
def test_times_as_shops_write_them(written):
    assert times([written] * 2) == [NOON] * 2


def test_a_stated_format_makes_a_column_dates():
    assert times(["18.4.24"] * 2, date_format="%d.%m.%y") == [NOON - 12 * 3600] * 2


@pytest.mark.filterwarnings("ignore:read column")
@pytest.mark.parametrize(
    ("step", "write", "is_feature"),
    [
        (60, lambda at: at, False),
        (-60, lambda at: at * 1000, False),
        (-60, lambda at: pd.to_datetime(at, unit="s"), True),
    ],
)
def test_the_times_that_a_log_is_sorted_by_are_found(step, write, is_feature):
    at = NOON + step * np.arange(30)
    frame = pd.DataFrame({"at": write(at), "action": [0, 1] * 15, "reward": 0, "probability": 0.5})
    with pytest.warns(UserWarning, match="time='at'"):
        log = nb.Log.from_table(frame)
    assert (log.times.tolist(), "at" in log.contexts[0]) == (at.tolist(), is_feature)
    assert nb.Log.from_table(frame, features=["at"]).times is None
