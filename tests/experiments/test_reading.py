"""Tables, frames, CSV and plots."""

import csv
import io
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import neuralbandit as nb
from neuralbandit._experiments.comparison.intervals import mean_over_seeds
from support import problem


@pytest.fixture
def ax():
    return Figure().add_subplot()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("n_seeds", [2, 3, 5, 20, 10_000])
def test_intervals_are_students(n_seeds):
    values = np.random.default_rng(0).normal(size=n_seeds)
    mean, margin = mean_over_seeds(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(expected, rel=1e-5)


def test_the_table_shows_means_intervals_and_speed(comparison):
    results = comparison["linear"]
    rewards = [result.total_reward / 2500 for result in results]
    low, high = stats.ttest_1samp(rewards, 0).confidence_interval()
    header, _, row = str(comparison).splitlines()[:3]
    assert row.split()[:5] == [
        "linear",
        "3",
        f"{np.mean(rewards):.4f}",
        "±",
        f"{(high - low) / 2:.4f}",
    ]
    assert header.endswith("rounds a second")
    assert row.endswith(f" {7500 / sum(result.seconds for result in results):,.0f}")


def test_one_round_of_one_seed_prints_and_plots(policies, ax):
    tiny = nb.compare(
        policies,
        lambda seed: nb.Stream.from_labels(*problem(50), rounds=1, seed=seed),
        seeds=1,
        n_jobs=1,
    )
    assert "no interval" in str(tiny) and "nan" not in str(tiny)
    assert tiny.plot("regret_per_round", ax=ax).lines[0].get_xdata().tolist() == [1]


def test_frames_have_a_row_for_each_run_or_window(comparison):
    runs = comparison.to_frame().set_index(["policy", "seed"])
    assert len(runs) == 6 and runs.regret["linear", 2] == comparison["linear"][2].regret
    windows = comparison.to_frame(curves=True).groupby(["policy", "seed"])
    assert (windows.reward.sum() == runs.total_reward).all()
    assert (windows.cumulative_regret.last() == runs.regret).all()


def test_no_name_opens_as_a_spreadsheet_formula(make_stream, tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    plain = ["a;=1", 'a,"b"\n=1', "γ = 0.1"]
    policies = dict.fromkeys(formulas + plain, nb.baselines.Exp3)
    nb.compare(policies, make_stream, seeds=1, n_jobs=1).to_csv(tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["policy"] for row in rows] == [f"'{name}" for name in formulas] + plain
    assert b'"a;=1"' in (tmp_path / "runs.csv").read_bytes()


def test_cumulative_regret_is_drawn_with_bands_and_marks_of_drift(comparison, ax):
    assert comparison.plot(ax=ax) is ax
    regrets = [result.regret for result in comparison["linear"]]
    _, linear, *marks = ax.lines
    assert linear.get_xydata()[-1] == pytest.approx([2500, np.mean(regrets)])
    band = ax.collections[1].get_paths()[0].vertices
    ends = band[band[:, 0] == 2500, 1]
    interval = stats.ttest_1samp(regrets, 0).confidence_interval()
    assert (ends.min(), ends.max()) == pytest.approx(interval, rel=1e-5)
    assert [mark.get_xdata()[0] for mark in marks] == [1000, 2000]
    assert legend_of(ax) == ["committee", "linear", "drift"]


@pytest.mark.parametrize("rounds", [7, 999, 2501, 10_001, 50_000])
def test_regret_per_round_adds_up_to_the_regret(rounds, make_stream, ax):
    comparison = nb.compare(
        {"exp3": nb.baselines.Exp3},
        lambda seed: make_stream(seed=seed, rounds=rounds),
        seeds=1,
        n_jobs=1,
    )
    ends, rates = comparison.plot("regret_per_round", ax=ax).lines[0].get_data()
    widths = np.diff(ends, prepend=0)
    assert rates @ widths == pytest.approx(comparison["exp3"][0].regret)
    assert widths[-1] >= widths[0]


def test_streams_of_different_lengths_are_drawn_as_far_as_the_shortest(policies, make_stream, ax):
    ragged = nb.compare(
        policies, lambda seed: make_stream(seed=seed, rounds=seed), seeds=[1500, 905], n_jobs=1
    )
    assert ragged.plot(ax=ax).lines[0].get_xdata()[-1] == 905
    assert ragged.plot_models("committee", ax=ax).lines[-1].get_xdata()[-1] == 905


@pytest.mark.parametrize("arm", [None, 2])
def test_a_committees_trust_is_drawn(comparison, ax, arm):
    comparison.plot_models("committee", arm=arm, ax=ax)
    trust = np.mean([each.curve.model_probabilities for each in comparison["committee"]], axis=0)
    expected = trust.mean(axis=1) if arm is None else trust[:, arm]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), expected[:, 1])
    assert legend_of(ax) == ["hidden 2, rate 1", "hidden [3, 2], rate 0.5", "drift"]


def test_one_runs_trust_is_drawn(comparison, ax):
    comparison.plot_models("committee", arm=0, seed=2, ax=ax)
    trust = comparison["committee"][2].curve.model_probabilities
    np.testing.assert_allclose(ax.lines[0].get_ydata(), trust[:, 0, 0])
    with pytest.raises(ValueError, match="no run with seed 3"):
        comparison.plot_models("committee", seed=3)


def test_models_of_one_shape_are_told_apart(make_stream, ax):
    def committee(n_features, n_arms, seed):
        models = [nb.Model(2), nb.Model(2), nb.Model(2, bias=True)]
        return nb.NeuralBandit2(n_features, n_arms, models=models, seed=seed)

    nb.compare({"alike": committee}, make_stream, seeds=1, n_jobs=1).plot_models("alike", ax=ax)
    assert legend_of(ax)[:3] == [
        "model 0: hidden 2, rate 0.1",
        "model 1: hidden 2, rate 0.1",
        "model 2: hidden 2, rate 0.1, bias",
    ]


def test_names_are_drawn_as_written(make_stream, ax):
    names = ["_hidden", r"$\nonsense{$"]
    nb.compare(dict.fromkeys(names, nb.baselines.Exp3), make_stream, seeds=1, n_jobs=1).plot(ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert legend_of(ax) == [*names, "drift"]


def test_what_cannot_be_shown_is_named(comparison):
    with pytest.raises(KeyError, match="only committee, linear"):
        comparison["other"]
    with pytest.raises(ValueError, match="cumulative_regret, regret_per_round"):
        comparison.plot("other")
    with pytest.raises(ValueError, match="only committees"):
        comparison.plot_models("linear")
    with pytest.raises(ValueError, match="arm 4"):
        comparison.plot_models("committee", arm=4)


@pytest.mark.parametrize("module, method", [("matplotlib", "plot"), ("pandas", "to_frame")])
def test_a_missing_extra_says_what_to_install(comparison, monkeypatch, module, method):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module}"):
        getattr(comparison, method)()
