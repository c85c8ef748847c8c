from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest

import neuralbandit as nb
from agents import ARMS, BEST, Clock, crash
from neuralbandit._serving import arguments, driver

HOUR, DAY = 3600, 86400
PEOPLE = [
    {"who": "u1", "country": "FR", "age": 31, "spent": 2.5, "member": True},
    {"who": "u2", "country": "DE", "age": 45, "spent": None, "member": False},
    {"who": "u3", "country": None, "age": 27, "spent": 0.25, "member": True},
]


def opened(place, clock, reward_window=DAY, **settings):
    return nb.Agent(
        ARMS, seed=0, clock=clock, reward_window=reward_window, sync=False, **place, **settings
    )


def logged(agent, clock):
    clock.now += 100 * DAY
    agent.flush()
    return agent.log()


def saved(suffix, folder):
    path = folder / f"people.{suffix}"
    getattr(pl.DataFrame(PEOPLE), f"write_{suffix}")(path)
    return path


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame, "csv", "parquet"])
def test_a_row_means_what_the_same_dict_would_mean(clock, tmp_path, form):
    agent = opened({}, clock)
    for person in PEOPLE:
        agent.choose({key: value for key, value in person.items() if key != "who"})
    people = saved(form, tmp_path) if isinstance(form, str) else form(PEOPLE)
    agent.choose_many(people, visitor="who")
    assert agent.reward_visitor("u2", 1)
    log = logged(agent, clock)
    assert np.array_equal(log.encode()[:3], log.encode()[3:]) and log.rewards[4] == 1


def test_a_batch_is_in_the_order_of_its_rows_and_is_logged_as_it_says(anywhere, clock):
    with opened(anywhere, clock, holdout=0.3) as agent:
        batch = agent.choose_many([{"row": row} for row in range(60)], ARMS[:2], baseline="hats")
        assert list(batch.to_frame()) == ["id", "arm", "probability", "held_out"]
        assert batch.held_out.any() and np.array_equal(batch.arms == "hats", batch.held_out)
        assert agent.reward_many(np.arange(60), batch.ids).all()
        log, kept = logged(agent, clock), ~batch.held_out
        assert [context["row"] for context in log.contexts] == log.rewards.tolist()
        assert log.actions == batch.arms[kept].tolist()
        assert np.array_equal(log.probabilities, batch.probabilities[kept])


def test_its_probabilities_match_the_frequencies(clock):
    agent = opened({}, clock)
    first = agent.choose_many([{}] * 100)
    agent.reward_many((first.arms == "bags") * (np.arange(100) % 4 == 0), first.ids)
    batch = agent.choose_many([{}] * 20_000)
    for arm in ARMS:
        weights = (batch.arms == arm) / batch.probabilities
        assert weights.mean() == pytest.approx(1, abs=4 * weights.std() / np.sqrt(len(batch)))


def test_sorted_rows_earn_what_shuffled_ones_do():
    def regret(arrange, seed):
        clock, random, wrong = Clock(), np.random.default_rng(seed), 0
        agent = nb.Agent(ARMS, seed=seed, clock=clock, reward_window=DAY)
        for _ in range(6):
            countries = arrange(random.choice(list(BEST), 3000).tolist())
            batch = agent.choose_many(pd.DataFrame({"country": countries}))
            is_best = batch.arms == [BEST[country] for country in countries]
            rates = np.where(np.equal(countries, "FR"), 0.3, 0.05) + 0.1 * is_best
            clock.now += DAY / 2
            buyers = batch.ids[random.random(3000) < rates]
            agent.reward_many(np.ones(len(buyers)), buyers)
            clock.now += DAY / 2 + 1
            wrong += 1 - is_best.mean()
        assert agent.stats().n_changes == 0
        return wrong / 6

    shuffled, ordered = (
        np.mean([regret(way, seed) for seed in range(3)]) for way in (list, sorted)
    )
    assert ordered == pytest.approx(shuffled, abs=0.03)


def test_a_column_of_categories_keeps_its_meaning_when_it_is_all_digits_or_missing(clock, tmp_path):
    def share_right(plans):
        file.write_text("who,plan\n" + "".join(f"u{at},{plan}\n" for at, plan in enumerate(plans)))
        batch = agent.choose_many(file, visitor="who")
        is_right = batch.arms == [best.get(plan) for plan in plans]
        agent.reward_many(is_right, batch.ids)
        return is_right.mean()

    agent, file = opened({}, clock), tmp_path / "people.csv"
    best = {"pro": "hats", "free": "bags", "team": "hats", "trial": "shoes"}
    best |= {"10": "shoes", "20": "bags", "30": "shoes"}
    share_right(list(best) * 200)
    share_right([""] * 20)
    assert share_right(["10", "20", "30"] * 50) > 0.8


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_one_bad_row_is_named_and_nothing_is_recorded(anywhere, clock, form):
    with opened(anywhere, clock) as agent:
        with pytest.raises(ValueError, match=r"row 3\b.*'age'"):
            agent.choose_many(form([{"age": 1.0}, {"age": 2.0}, {"age": np.inf}]))
        with pytest.raises(ValueError, match="'customer'"):
            agent.choose_many(form(PEOPLE), visitor="customer")
        assert agent.stats().decisions == len(agent.choose_many([])) == 0


def test_a_batch_beyond_the_limit_is_refused(clock, monkeypatch):
    agent = opened({}, clock)
    with pytest.raises(ValueError, match="10,000,000 rows"):
        agent.choose_many(pd.DataFrame(index=range(10_000_001)))
    monkeypatch.setattr(arguments, "MAX_ROWS", 2)
    with pytest.raises(ValueError, match="at most 2 rows"):
        agent.reward_many([1, 1, 1], ["a", "b", "c"])


def test_it_needs_a_window_that_was_stated(anywhere):
    with nb.Agent(ARMS, **anywhere) as agent, pytest.raises(ValueError, match="reward_window"):
        agent.choose_many(PEOPLE)


def test_ctrl_c_leaves_no_half_batch_and_spends_nothing(anywhere, clock, monkeypatch):
    @contextmanager
    def interrupting(*_):
        def step(_):
            raise KeyboardInterrupt

        yield step

    with opened(anywhere, clock, sticky=DAY) as agent:
        agent.set_budget("gifts", {"hats": 1}, total=50, every=DAY)
        people = [{"who": row} for row in range(2500)]
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(driver, "progress_bar", interrupting)
            agent.choose_many(people, visitor="who")
        assert agent.stats().decisions == 0
        assert 45 <= agent.choose_many(people, visitor="who").arms.tolist().count("hats") <= 50
        assert agent.stats().decisions == 2500


def test_a_job_that_is_run_again_gives_the_same_choices_with_sticky(stored, clock):
    people = [{"who": row % 90} for row in range(100)]
    agent = opened(stored, clock, sticky=HOUR)
    first = agent.choose_many(people, visitor="who").to_frame()
    crash(agent)
    clock.now = 600
    with opened(stored, clock) as agent:
        assert agent.choose_many(people, visitor="who").to_frame().equals(first)
        assert agent.stats().decisions == first["id"].nunique() == 90


@pytest.mark.parametrize("hours", [0, 0.3, 7])
def test_nightly_mail_to_the_same_people_is_learnt_truly_even_if_run_again(clock, hours):
    agent, random = opened({}, clock, 7 * DAY, sticky=DAY / 2), np.random.default_rng(0)
    people, orders, first = pd.DataFrame({"who": range(3000)}), np.empty((0, 2)), None
    for clock.now in sorted([night * DAY for night in range(8)] + [5 * DAY + hours * HOUR]):
        who, times = orders[orders[:, 1] < clock.now].T
        agent.reward_many(np.ones(len(who)), visitors=who.astype(int), times=times)
        batch = agent.choose_many(people, visitor="who")
        assert clock.now < 3 * DAY or agent.scores({})["bags"] == pytest.approx(0.2, abs=0.03)
        if first != (first := batch.ids[0]):
            who = np.flatnonzero(random.random(3000) < np.where(batch.arms == "bags", 0.2, 0.1))
            times = clock.now + random.uniform(0, DAY, len(who))
            orders = np.vstack([orders, np.column_stack([who, times])])


def test_a_batch_waits_for_an_agent_that_is_up_for_a_minute_a_day(stored, clock):
    with opened(stored, clock, HOUR) as agent:
        agent.choose_many(PEOPLE, visitor="who")
    clock.now = DAY
    orders = {"visitors": ["u1", "u2", "stranger", None], "times": [600, 2 * HOUR, 600, 600]}
    with opened(stored, clock, HOUR) as agent:
        agent.stats()
        assert agent.reward_many([30, 5, 5, 5], **orders).tolist() == [True, False, False, False]
        assert not agent.reward_many([30, 5, 5, 5], **orders).any()
    clock.now = 3 * DAY
    with opened(stored, clock, HOUR) as agent:
        agent.choose_many(PEOPLE, visitor="who")
        stats = agent.stats()
        assert (stats.learnt, stats.dropped, stats.total_reward, stats.repeated) == (3, 0, 30, 1)


def test_batches_wait_for_a_first_upload_that_comes_days_later(stored, clock):
    for night in range(4):
        clock.now = night * DAY
        with opened(stored, clock, HOUR) as agent:
            agent.choose_many(PEOPLE, visitor="who")
    with opened(stored, clock, HOUR) as agent:
        assert agent.reward_many([30] * 3, visitors=["u1"] * 3, times=[60, DAY, 2 * DAY]).all()


def test_batches_that_are_never_rewarded_close_in_the_end(clock):
    agent = opened({}, clock, HOUR)
    for night in range(20):
        clock.now = night * DAY
        agent.choose_many(PEOPLE)
    assert agent.stats().pending == 9 * len(PEOPLE)


def test_a_batch_that_is_larger_than_usual_is_not_learnt_as_silence(clock):
    agent = nb.Agent(["a", "b"], seed=0, reward_window=7 * DAY, clock=clock)
    for _ in range(3):
        ids = agent.choose_many([{}] * 1000).ids[::10]
        clock.now += DAY
        agent.reward_many([1] * len(ids), ids)
    agent.flush()
    before = agent.scores({})
    agent.choose_many([{}] * 20_000)
    for _ in range(50):
        agent.choose({})
    assert agent.scores({}) == before


def test_columns_of_a_frame_are_taken_as_they_are(anywhere, clock):
    clock.now = pd.Timestamp("2027-03-01 09:00", tz="UTC").timestamp()
    with opened(anywhere, clock) as agent:
        agent.choose_many(pd.DataFrame({"who": [7, 8]}), visitor="who")
        clock.now += 3 * HOUR
        at = pd.to_datetime(["2027-03-01 11:00"] * 3).tz_localize("Europe/Paris")
        orders = pd.DataFrame({"who": [7, None, 8], "total": [30, 5, 2], "no": [1, 2, 3], "at": at})
        for frame, is_new in (orders, True), (pl.DataFrame(orders.to_dict("list")), False):
            columns = frame["total"], None, frame["who"], frame["no"], frame["at"]
            assert agent.reward_many(*columns).tolist() == [is_new, False, is_new]
        assert agent.stats().repeated == 2


@pytest.mark.parametrize(
    ("values", "columns", "cause"),
    [
        ([1, 1], {"visitors": ["u1"], "times": [0, 0]}, "visitors has 1 rows, but values has 2"),
        ([1, 1], {"visitors": ["u1", "u2"]}, "visitors needs times"),
        ([1, 1], {}, "either ids or visitors"),
        ([1, 1], {"visitors": ["u1", "u2"], "times": [0, HOUR]}, "row 2, .* in the future"),
        ([1, np.nan], {"visitors": ["u1", "u2"], "times": [0, 0]}, "row 2 of values"),
    ],
)
def test_bad_rewards_are_named_and_none_is_recorded(anywhere, clock, values, columns, cause):
    with opened(anywhere, clock) as agent:
        agent.choose_many(PEOPLE, visitor="who")
        with pytest.raises(ValueError, match=cause):
            agent.reward_many(values, **columns)
        assert not logged(agent, clock).rewards.any()


def test_an_order_that_follows_a_ranking_is_named_and_the_rest_count(anywhere, clock, caplog):
    with opened(anywhere, clock) as agent:
        agent.choose({}, visitor="u")
        page = agent.rank({}, 2, visitor="v")
        counted = agent.reward_many([1, 2], visitors=["u", "v"], times=[0, 0])
        assert counted.tolist() == [True, False] and "row 2, followed a ranking" in caplog.text
        assert agent.reward_visitor("v", 2, time=0, arm=page[0].arm)
        assert logged(agent, clock).rewards.tolist() == [1, 2, 0]


def test_batches_are_pruned_like_the_rest_and_budgets_outlast_that(stored, clock):
    with opened(stored, clock) as agent:
        agent.set_budget("gifts", {"hats": 1}, mean=0.2)
        agent.choose_many([{}] * 50)
        assert len(logged(agent, clock)) == agent.prune(before=DAY) == 50
        budgets = agent.stats().budgets
    with opened(stored, clock) as agent:
        assert agent.stats().budgets == budgets and budgets["gifts"].spent == 10
