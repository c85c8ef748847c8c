import math

import numpy as np
import pytest
from scipy import stats

from neuralbandit._serving.report.lift import interval, mean_of, typical_reward


def width(report):
    return report.interval[1] - report.interval[0]


def test_independent_symmetric_rewards_get_welchs_interval(report_on):
    half = np.random.default_rng(0).normal(size=500)
    agent, holdout = np.r_[half, -half] + 0.3, np.r_[half[:15], -half[:15]] * 2
    report = report_on(np.r_[agent, holdout], held_out=np.arange(1030) >= 1000)
    welch = stats.ttest_ind(agent, holdout, equal_var=False)
    error = 0.3 / welch.statistic * stats.t.ppf(0.975, 29.5)
    assert report.lift == pytest.approx(0.3)
    assert np.mean(report.interval) == pytest.approx(0.3)
    assert width(report) == pytest.approx(2 * error, rel=0.025)


@pytest.mark.parametrize("cluster", ["visitors", "requests"])
def test_copies_within_a_visitor_or_a_page_add_no_certainty(report_on, cluster):
    rewards, held = np.random.default_rng(0).random(400), np.arange(400) % 4 == 0
    once = report_on(rewards, held_out=held)
    copies = {cluster: np.arange(400).repeat(5)}
    five_times = report_on(rewards.repeat(5), held_out=held.repeat(5), **copies)
    assert five_times.interval == pytest.approx(once.interval)


def test_a_visitors_code_is_not_taken_for_a_requests_number(report_on):
    rewards, held = np.random.default_rng(0).random(400), np.arange(400) % 4 == 0
    mixed = report_on(rewards, held_out=held, visitors=np.r_[[-1] * 200, np.arange(200)])
    assert mixed.interval == pytest.approx(report_on(rewards, held_out=held).interval)


def test_the_open_window_is_left_out_with_its_early_clicks(report_on):
    rewards, held = np.random.default_rng(0).random(400) < 0.2, np.arange(400) % 4 == 0
    closed = report_on(rewards, held_out=held)
    report = report_on(
        np.r_[rewards, 1, 1, np.nan], held_out=np.r_[held, 0, 0, 1], is_open=np.arange(403) >= 400
    )
    assert (report.lift, report.interval) == (closed.lift, closed.interval)
    assert "Still waiting 3" in " ".join(str(report).split())


def test_a_good_month_is_no_lift_when_the_holdouts_share_changes(report_on):
    share = np.repeat([0, 0.1, 0.5], 1000)
    held = np.arange(3000) % 10 < share * 10
    report = report_on(np.repeat([9.0, 5, 1], 1000), held_out=held, holdout=share)
    assert report.lift == pytest.approx(0, abs=1e-9)
    assert "Not compared 1,000" in " ".join(str(report).split())


def test_a_holdout_with_no_click_yet_is_not_certain(report_on):
    rows = np.arange(10_000)
    report = report_on(rows % 100 == 99, held_out=rows < 50)
    assert report.interval[0] < 0 < report.lift


def test_too_few_visitors_bound_nothing(report_on):
    rows = np.arange(1000)
    report = report_on(rows % 3, held_out=rows < 90, visitors=rows // 10)
    assert report.interval == (-math.inf, math.inf)
    assert "too few visitors" in str(report)


@pytest.mark.parametrize("held", [False, True])
def test_one_group_alone_has_no_lift(report_on, held):
    report = report_on([0, 1] * 50, held_out=[held] * 100)
    assert (report.lift, report.interval) == (None, None)


@pytest.mark.parametrize("lift", [0, 0.03])
def test_the_interval_covers_the_truth_when_visitors_return(lift):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        visitors = np.arange(1500).repeat(rng.geometric(0.2, 1500))
        held = (rng.random(1500) < 0.1)[visitors]
        clicks = 1.0 * (rng.random(len(held)) < rng.beta(0.5, 4.5, 1500)[visitors] + lift * ~held)
        means = [mean_of(clicks[g], np.ones(g.sum()), visitors[g]) for g in (~held, held)]
        low, high = interval(*means, typical_reward(clicks))
        covered.append(low <= lift <= high)
    assert 0.93 <= np.mean(covered) <= 0.98


def test_an_arm_that_is_graded_more_often_does_not_count_for_more(report_on):
    rows = np.arange(4000)
    arms, held = rows % 2, rows >= 2000
    is_graded = (arms == held) | (rows % 20 < 2)
    rewards = np.where(is_graded, 1.0 + 4 * arms, np.nan)
    report = report_on(rewards, arms=arms, arm_names=["small", "large"], held_out=held)
    assert report.lift == pytest.approx(0, abs=1e-9)
    said = " ".join(str(report).split())
    assert "was 3.00 with the agent" in said and "Not graded 1,800" in said
    assert "50.0% small" in said


@pytest.mark.parametrize("unit", [1e-300, -1, 1e300])
def test_the_interval_follows_the_rewards_unit(report_on, unit):
    rewards, held = np.random.default_rng(0).lognormal(size=400), np.arange(400) % 4 == 0
    scaled = np.array(report_on(rewards * unit, held_out=held).interval) / unit
    assert sorted(scaled) == pytest.approx(report_on(rewards, held_out=held).interval)
