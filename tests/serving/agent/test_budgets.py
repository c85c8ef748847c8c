import math
from contextlib import ExitStack

import numpy as np
import pytest

import neuralbandit as nb
from agents import Clock, crash
from neuralbandit._base.errors import UnknownBudgetError
from neuralbandit._serving.cluster import mailbox
from neuralbandit._serving.stores.database import ConflictError

DAY = 86400
ARMS, COUPON = ["none", "coupon"], {"coupon": 1}
GAINS = {"keen": 0.6, "mild": 0.2, "cold": -0.1}


def people_of(count, seed=0):
    kinds = np.random.default_rng(seed).choice(list(GAINS), count, p=[0.2, 0.4, 0.4])
    return [{"kind": kind} for kind in kinds.tolist()]


def reward_of(person, arm, random):
    return float(random.random() < 0.2 + (arm == "coupon") * GAINS[person["kind"]])


def visit(agent, count, clock=None, times=None, unit=1, seed=0):
    """Returns each visitor's kind, and whether they got a coupon."""
    random, people, got = np.random.default_rng([seed, 1]), people_of(count, seed), []
    for at, person in enumerate(people):
        if times is not None:
            clock.now = float(times[at])
        choice = agent.choose(person)
        agent.reward(choice.id, unit * reward_of(person, choice.arm, random))
        got.append(choice.arm == "coupon")
    return np.array([person["kind"] for person in people]), np.array(got)


def opened(place, clock, arms=ARMS, **settings):
    return nb.Agent(arms, seed=0, clock=clock, reward_window=600, sync=False, **place, **settings)


@pytest.mark.parametrize(("unit", "cost"), [(1, 1), (1e6, 1e-4), (1e-4, 1e6)])
def test_a_mean_goes_to_those_who_gain_most_in_any_unit(clock, unit, cost):
    agent = opened({}, clock)
    agent.set_budget("coupons", {"coupon": cost}, mean=0.15 * cost)
    kinds, got = visit(agent, 6000, unit=unit)
    assert (got.cumsum() <= 0.15 * np.arange(1, 6001) + 1e-9).all()
    assert got[3000:].mean() > 0.135 and (kinds[3000:][got[3000:]] == "keen").mean() > 0.9
    budget = agent.stats().budgets["coupons"]
    assert budget.spent == pytest.approx(got.sum() * cost)
    assert budget.price == pytest.approx(GAINS["keen"] * unit / cost, rel=0.35)


def test_a_total_is_paced_by_the_daily_cycle_of_traffic(clock):
    agent = opened({}, clock)
    agent.set_budget("coupons", COUPON, total=300, every=DAY)
    hours = np.r_[np.linspace(0, 18, 500, endpoint=False), np.linspace(18, 24, 1500, False)]
    for day in range(3):
        kinds, got = visit(agent, 2000, clock, day * DAY + 3600 * hours, seed=day)
        assert got.sum() == agent.stats().budgets["coupons"].spent <= 300
    assert got.sum() >= 285 and (kinds[got] == "keen").mean() > 0.85
    assert got[:500].sum() == pytest.approx(75, abs=25)


def test_a_budget_that_is_more_than_is_worth_spending_is_not_spent(clock):
    agent = opened({}, clock)
    agent.set_budget("coupons", COUPON, total=4000, every=DAY)
    kinds, got = visit(agent, 4000, clock, np.linspace(0, DAY, 4000, endpoint=False))
    assert got[kinds == "cold"].mean() < 0.2 and got[1000:][kinds[1000:] == "keen"].mean() > 0.95
    assert agent.stats().budgets["coupons"].price == 0


def test_a_batch_spends_on_the_rows_that_gain_most_whatever_their_order(anywhere, clock):
    with opened(anywhere, clock) as agent:
        random, people = np.random.default_rng(1), people_of(2000)
        for _ in range(2):
            batch = agent.choose_many(people)
            rewards = [reward_of(*pair, random) for pair in zip(people, batch.arms, strict=True)]
            agent.reward_many(rewards, batch.ids)
        agent.set_budget("coupons", COUPON, total=300, every=DAY)
        for sign in 0, 1, -1:
            clock.now += DAY
            rows = sorted(people, key=lambda person: sign * GAINS[person["kind"]])
            batch = agent.choose_many(rows)
            kinds = [
                row["kind"] for row, arm in zip(rows, batch.arms, strict=True) if arm != "none"
            ]
            assert 290 <= len(kinds) == agent.stats().budgets["coupons"].spent <= 300
            assert kinds.count("keen") > 0.7 * len(kinds)  # a fifth of the rows are
            rewards = [reward_of(*pair, random) for pair in zip(rows, batch.arms, strict=True)]
            agent.reward_many(rewards, batch.ids)


def test_a_mean_counts_only_the_new_decisions_of_a_batch(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY) as agent:
        agent.set_budget("coupons", COUPON, mean=0.1)
        for n_visitors in 500, 600:
            agent.choose_many([{"who": row % n_visitors} for row in range(1200)], visitor="who")
            stats = agent.stats()
            assert stats.decisions == n_visitors
            assert 0.08 * n_visitors <= stats.budgets["coupons"].spent <= 0.1 * n_visitors


def test_what_is_not_affordable_is_not_offered_and_the_log_says_so(anywhere, clock):
    with opened(anywhere, clock) as agent:
        agent.set_budget("coupons", {"coupon": 0.1}, total=0.3, every=DAY)
        clock.now = DAY - 1
        agent.choose_many([{}] * 3, available=["coupon"])
        budget = agent.stats().budgets["coupons"]
        assert (budget.spent, budget.forced) == (0.3, 0)
        assert agent.probabilities({}) == {"none": pytest.approx(1), "coupon": 0}
        choice = agent.choose({})
        assert (choice.arm, choice.probability) == ("none", pytest.approx(1))
        clock.now += DAY
        assert agent.stats().budgets["coupons"].spent == 0
        assert agent.probabilities({})["coupon"] > 0
        agent.flush()
        assert agent.log().available[-1] == ("none",)


def test_probabilities_are_those_of_the_next_choice(clock):
    agent = opened({}, clock, ["none", "coupon", "gift"])
    agent.set_budget("spend", {"coupon": 1, "gift": 3}, mean=0.2)
    random, surprise, variance = np.random.default_rng(0), 0, 0
    for person in people_of(3000):
        chances, choice = agent.probabilities(person), agent.choose(person)
        assert choice.probability == pytest.approx(chances[choice.arm])
        surprise += (choice.arm == "coupon") - chances["coupon"]
        variance += chances["coupon"] * (1 - chances["coupon"])
        agent.reward(choice.id, reward_of(person, choice.arm, random))
    assert abs(surprise) < 4 * math.sqrt(variance)


def test_the_two_exceptions_are_counted(anywhere, clock):
    with opened(anywhere, clock, ["small", "large"], holdout=0.5) as agent:
        agent.set_budget("spend", {"small": 1, "large": 5}, total=0, every=DAY)
        choices = [agent.choose({}, visitor=visitor, baseline="large") for visitor in range(20)]
        assert all(one.arm == ("large" if one.held_out else "small") for one in choices)
        n_held, budget = sum(one.held_out for one in choices), agent.stats().budgets["spend"]
        assert (budget.held_out, budget.forced) == (n_held, 20 - n_held)
        assert budget.spent == budget.exempt == 20 + 4 * n_held


def test_rankings_of_named_candidates_keep_every_budget(anywhere, clock):
    offer = {name: {} for name in ("ad 1", "ad 2", "ad 3", "video", "post")}
    with opened(anywhere, clock, [], sticky=DAY) as agent:
        agent.set_budget("ads", {"ad 1": 1, "ad 2": 1, "ad 3": 1}, total=7, every=DAY)
        agent.set_budget("bytes", {"video": 10, "ad 3": 10}, mean=2)
        clock.now = DAY - 1
        pages = [agent.rank({}, 3, candidates=offer, visitor=visitor) for visitor in range(40)]
        shown = [choice.arm for page in pages for choice in page]
        budgets = agent.stats().budgets
        assert budgets["ads"].spent == sum(arm.startswith("ad") for arm in shown) == 7
        assert 0 < 10 * (shown.count("video") + shown.count("ad 3")) <= 2 * len(shown)
        assert len(pages[-1]) < 3 and agent.rank({}, 3, candidates=offer, visitor=39) == pages[-1]


def test_each_slot_of_a_ranking_adds_to_what_a_mean_allows(anywhere, clock):
    with opened(anywhere, clock, ["a", "b", "c"]) as agent:
        agent.set_budget("fees", {"a": 1, "b": 1, "c": 1}, mean=1)
        assert [len(agent.rank({}, 3)) for _ in range(3)] == [3, 3, 3]


def test_a_mean_is_kept_by_rankings_that_another_budget_cuts_short(clock):
    agent = opened({}, clock, ["free", "paid", "barred"])
    agent.set_budget("fees", {"paid": 1}, mean=0.4)
    agent.set_budget("stock", {"barred": 1}, total=0, every=DAY)
    shown = [choice.arm for _ in range(50) for choice in agent.rank({}, 3)]
    assert 0 < shown.count("paid") <= 0.4 * len(shown)


def test_a_price_stays_finite_in_the_most_unlike_units(clock):
    agent = opened({}, clock)
    agent.set_budget("coupons", {"coupon": 1e-99}, mean=1e-100)
    _, got = visit(agent, 500, unit=1e299)
    assert 0 < got.mean() <= 0.1 and 0 < agent.stats().budgets["coupons"].price < math.inf


def test_setting_it_again_keeps_what_it_has_spent(stored, clock):
    for start, total in enumerate([5, 5, 8]):
        with opened(stored, clock) as agent:
            agent.set_budget("coupons", COUPON, total=total, every=DAY)
            arms = agent.choose_many([{}] * 100).arms.tolist()
            assert arms.count("coupon") == [5, 0, 3][start]
            budget = agent.stats().budgets["coupons"]
            assert (budget.spent, budget.total, budget.every) == (total, total, DAY)
    with opened(stored, clock) as agent:
        agent.remove_budget("coupons")
        assert agent.stats().budgets == {} and agent.probabilities({})["coupon"] > 0


@pytest.mark.parametrize("stop", [crash, nb.Agent.close])
def test_it_is_recovered_exactly(path, stop):
    def run(place, restarts):
        clock, seen = Clock(), []
        agent = opened(place, clock)
        agent.set_budget("daily", COUPON, total=60, every=DAY)
        agent.set_budget("overall", COUPON, mean=0.2)
        for part in range(4):
            times = (part + np.linspace(0, 1, 300)) * 0.7 * DAY
            seen += visit(agent, 300, clock, times, seed=part)[1].tolist()
            seen += agent.choose_many(people_of(20)).arms.tolist()
            if restarts:
                stop(agent)
                agent = opened(place, clock)
            seen.append(agent.stats().budgets)
        agent.close()
        return seen

    assert run({"path": path}, restarts=True) == run({}, restarts=False)


def test_eight_workers_share_a_total_and_a_kill_loses_little(shared, clock):
    with ExitStack() as stack:
        first = stack.enter_context(opened(shared, clock))
        first.set_budget("coupons", COUPON, total=100, every=DAY)
        workers = [first, *(stack.enter_context(opened(shared, clock)) for _ in range(7))]
        clock.now, n_coupons = DAY - 1, 0
        for turn in range(600):
            if turn == 50:
                workers.pop()  # it never gives back what it holds
            n_coupons += workers[turn % len(workers)].choose({}).arm == "coupon"
        assert 95 <= n_coupons == first.stats().budgets["coupons"].spent <= 100


def test_a_worker_gives_back_what_it_has_not_spent(shared, clock):
    with opened(shared, clock) as staying:
        staying.set_budget("coupons", COUPON, total=3, every=DAY)
        clock.now = DAY - 1
        with opened(shared, clock) as leaving:
            leaving.choose({}, available=["none"])
            leaving.choose_many([{}] * 10, available=["none"])
            leaving.choose({}, available=["none"])
        staying.choose_many([{}] * 3, available=["coupon"])
        budget = staying.stats().budgets["coupons"]
        assert (budget.spent, budget.forced) == (3, 0)


@pytest.mark.parametrize("failure", [ConflictError("another was first"), KeyboardInterrupt()])
def test_funds_are_not_spent_unless_their_reservation_was_committed(
    shared, clock, monkeypatch, failure
):
    def fail_once(database, post):
        monkeypatch.undo()
        other.choose_many([{}] * 5, available=["coupon"])
        raise failure

    with opened(shared, clock) as agent:
        agent.set_budget("coupons", COUPON, total=5, every=DAY)
        with opened(shared, clock) as other:
            monkeypatch.setattr(mailbox, "send", fail_once)
            try:
                agent.choose({}, available=["none"])
            except KeyboardInterrupt:
                assert agent.stats().decisions == 5
            assert agent.choose({}).probability == pytest.approx(1)
            assert agent.stats().budgets["coupons"].spent == 5


@pytest.mark.parametrize("limit", [{"total": 10, "every": DAY}, {"mean": 0.1}])
def test_a_batch_that_is_drawn_again_is_not_charged_for_its_first_try(shared, clock, limit):
    def fail_once(*_):
        patch.undo()
        raise ConflictError("another was first")

    with opened(shared, clock) as agent, pytest.MonkeyPatch.context() as patch:
        agent.set_budget("coupons", COUPON, **limit)
        patch.setattr(mailbox, "send", fail_once)
        assert 8 <= agent.choose_many([{}] * 100).arms.tolist().count("coupon") <= 10


@pytest.mark.parametrize(
    ("costs", "limit", "cause"),
    [
        *(
            ({"coupon": cost}, {"mean": 1}, "the cost of 'coupon'")
            for cost in (-1, math.inf, math.nan, "1", None)
        ),
        ({}, {"mean": 1}, "costs must name"),
        (["coupon"], {"mean": 1}, "costs must be a dict"),
        (COUPON, {}, "either total"),
        (COUPON, {"mean": 1, "total": 1, "every": 1}, "either total"),
        (COUPON, {"total": 1}, "total and every"),
        (COUPON, {"mean": 1, "every": 1}, "total and every"),
        (COUPON, {"total": -1, "every": 1}, "total must"),
        (COUPON, {"total": 1, "every": 0}, "every must"),
        (COUPON, {"mean": math.nan}, "mean must"),
    ],
)
def test_bad_terms_are_named_and_change_nothing(clock, costs, limit, cause):
    agent = opened({}, clock)
    with pytest.raises((TypeError, ValueError), match=cause):
        agent.set_budget("coupons", costs, **limit)
    assert agent.stats().budgets == {}


def test_an_unknown_budget_is_named_and_so_is_a_mistyped_arm(anywhere, clock, caplog):
    with opened(anywhere, clock) as agent:
        agent.set_budget("coupons", {"cuopon": 1, 7: 2}, mean=0.1)
        assert "'cuopon'" in caplog.text
        with pytest.raises(UnknownBudgetError, match="'cupons'; the budgets are 'coupons'"):
            agent.remove_budget("cupons")
        assert agent.stats().budgets["coupons"].costs == {"cuopon": 1, 7: 2}


def test_a_policy_that_cannot_take_a_budget_says_so():
    with pytest.raises(ValueError, match="cannot take a budget"):
        nb.Agent(ARMS, policy=nb.NeuralBandit1).set_budget("coupons", COUPON, mean=0.1)


@pytest.mark.parametrize("policy", [nb.baselines.LinUCB, nb.baselines.ContextualThompson])
def test_the_linear_baselines_take_one(clock, policy):
    agent = opened({}, clock, policy=policy, n_features=16)
    agent.set_budget("coupons", COUPON, mean=0.15)
    kinds, got = visit(agent, 3000)
    assert 0.12 < got.mean() <= 0.15 and (kinds[got] == "keen").mean() > 0.7
