"""What the default policy learns while windows are open, and from silence."""

import heapq
import random

import numpy as np
import pytest

import neuralbandit as nb
from agents import crash, learnt

HOUR, DAY = 3600, 86_400


class Shop:
    """Visitors come at a steady pace, and each arm's orders take an exponential time."""

    def __init__(self, clock, rates, delays, pace):
        self.clock, self.rates, self.delays, self.pace = clock, rates, delays, pace
        self.draw, self.orders, self.played = random.Random(0), [], []

    def run(self, agent, visitors, *, in_turn=False, upload_every=1):
        """`in_turn` offers one arm at a time, so that each keeps its share of the evidence."""
        names = list(self.rates)
        for _ in range(visitors):
            self.clock.now += self.pace
            number = len(self.played)
            while (
                number % upload_every == 0 and self.orders and self.orders[0][0] <= self.clock.now
            ):
                agent.reward(heapq.heappop(self.orders)[1], 1)
            choice = agent.choose({}, [names[number % len(names)]] if in_turn else None)
            self.played.append(choice.arm)
            if self.draw.random() < self.rates[choice.arm]:
                delay = self.draw.expovariate(1 / self.delays[choice.arm])
                heapq.heappush(self.orders, (self.clock.now + delay, choice.id))


def test_a_long_window_does_not_hold_up_learning(clock):
    shop = Shop(clock, {"poor": 0.05, "good": 0.15}, {"poor": 60, "good": 60}, pace=1)
    agent = nb.Agent(shop.rates, seed=0, reward_window=30 * DAY, clock=clock)
    shop.run(agent, 4000)
    assert shop.played[2000:].count("good") > 1700
    assert agent.scores({})["good"] == pytest.approx(0.15, abs=0.03)
    assert len(agent.log()) == agent.stats().learnt < 10  # closed decisions only


def test_a_slow_arm_is_not_taken_for_a_poor_one(clock):
    """By the end, the slow arm has paid only 0.4 × 0.57 a decision, and the quick one 0.3."""
    shop = Shop(clock, {"quick": 0.3, "slow": 0.4}, {"quick": HOUR, "slow": 2 * DAY}, pace=40)
    agent = nb.Agent(shop.rates, seed=0, reward_window=14 * DAY, clock=clock)
    shop.run(agent, 8640, in_turn=True)
    assert agent.scores({})["slow"] > agent.scores({})["quick"]


def test_a_nightly_upload_is_no_daily_outage(clock):
    shop = Shop(clock, {"poor": 0.1, "good": 0.2}, {"poor": 60, "good": 60}, pace=DAY / 2000)
    agent = nb.Agent(shop.rates, seed=0, reward_window=3 * DAY, clock=clock)
    shop.run(agent, 2500, in_turn=True, upload_every=2000)
    for _ in range(2):  # only the second upload shows that the first was complete
        early = agent.scores({})
        assert early["good"] / early["poor"] == pytest.approx(2, rel=0.25)
        shop.run(agent, 2000, in_turn=True, upload_every=2000)
    for _ in range(12):
        shop.run(agent, 500, in_turn=True, upload_every=2000)
        assert agent.scores({}) == pytest.approx(shop.rates, abs=0.05)
    assert agent.stats().changes == []


def test_silence_counts_once_it_outlasts_the_usual_pause(clock):
    shop = Shop(clock, {"first": 0.9, "second": 0.0}, {"first": 1, "second": 1}, pace=1)
    agent = nb.Agent(shop.rates, seed=0, reward_window=30 * DAY, clock=clock)
    shop.run(agent, 500)
    shop.rates["first"] = 0.0
    shop.run(agent, 1500)
    assert agent.scores({})["first"] < 0.6


def test_parts_count_as_they_come(clock):
    agent = nb.Agent(["clicks", "sells"], seed=0, reward_window=DAY, clock=clock)
    sales = []
    for number in range(600):
        clock.now += 1
        choice = agent.choose({}, [agent.arms[number % 2]])
        agent.reward(choice.id, 1, part="click")
        sales += [choice.id] * (choice.arm == "sells")
        if len(sales) > 5:
            agent.reward(sales.pop(0), 2, part="order")
    assert agent.scores({}) == pytest.approx({"clicks": 1, "sells": 3}, rel=0.2)


def test_a_superseded_decision_is_not_blamed(clock):
    """Half of one arm's visitors are back in a second, long before they could have ordered."""
    agent = nb.Agent(["left", "stayed", "next"], seed=0, reward_window=HOUR, clock=clock)
    draw, orders = random.Random(0), []
    for visitor in range(6000):
        clock.now += 1
        while orders and orders[0][0] <= clock.now:
            agent.reward_visitor(heapq.heappop(orders)[1], 1)
        agent.choose({}, ["stayed" if visitor % 2 else "left"], visitor=visitor)
        if visitor % 4 == 0:
            clock.now += 1
            agent.choose({}, ["next"], visitor=visitor)
        if draw.random() < 0.3:
            heapq.heappush(orders, (clock.now + draw.uniform(30, 90), visitor))
    assert agent.scores({}) == pytest.approx(dict.fromkeys(agent.arms, 0.3), abs=0.06)


@pytest.mark.parametrize("leaving", [0, 3])
def test_the_same_people_every_night_are_not_expected_to_order_later(clock, leaving):
    """The window is long, but only those who leave the list ever grow old in it."""
    agent = nb.Agent(["good", "poor"], seed=0, reward_window=7 * DAY, clock=clock)
    rng, people, rates = np.random.default_rng(0), np.arange(4000), {"good": 0.2, "poor": 0.1}
    for night in range(6):
        left, people = people[:leaving], people[leaving:]
        for half, arm in enumerate(rates):
            agent.choose_many([{"id": n} for n in people[half::2].tolist()], [arm], visitor="id")
        clock.now += DAY
        chances = np.resize(list(rates.values()), len(people))
        buyers = np.r_[people[rng.random(len(people)) < chances], left[:1]]
        values, times = rng.lognormal(-0.125, 0.5, len(buyers)), [clock.now - HOUR] * len(buyers)
        agent.reward_many(values, visitors=buyers, times=times)
        agent.flush()
        if night >= 2:
            assert agent.scores({}) == pytest.approx(rates, abs=0.05)


def test_arms_that_are_graded_at_different_rates_keep_their_values(clock):
    agent = nb.Agent(["often", "seldom"], seed=0, default_reward="skip", clock=clock)
    draw, grades = random.Random(0), {"often": (0.9, 0.5), "seldom": (0.15, 0.8)}
    for number in range(3000):
        clock.now += 1
        choice = agent.choose({}, [agent.arms[number % 2]])
        share, quality = grades[choice.arm]
        if draw.random() < share:
            agent.reward(choice.id, draw.random() < quality)
    assert agent.scores({}) == pytest.approx({"often": 0.5, "seldom": 0.8}, abs=0.1)


def test_with_skip_a_part_of_zero_makes_silence_count(clock):
    agent = nb.Agent(["only"], seed=0, default_reward="skip", reward_window=DAY, clock=clock)
    draw = random.Random(0)
    for _ in range(4000):
        clock.now += 1
        choice = agent.choose({})
        if draw.random() < 0.5:
            agent.reward(choice.id, 0, part="shown")
            if draw.random() < 0.4:
                agent.reward(choice.id, 1, part="click")
    assert agent.scores({})["only"] == pytest.approx(0.4, abs=0.07)


@pytest.mark.parametrize("policy", [nb.AdaptiveBandit, nb.baselines.LinUCB])
def test_a_hang_is_not_the_best_latency(clock, policy):
    options = {"reward_range": (-10, 0), "reward_window": 20, "n_features": 8}
    agent = nb.Agent(["steady", "hangs"], seed=0, policy=policy, clock=clock, **options)
    draw = random.Random(0)
    for number in range(1000):
        clock.now += 1
        choice = agent.choose({}, [agent.arms[number % 2]])
        if choice.arm == "steady" or draw.random() > 1 / 3:
            agent.reward(choice.id, -draw.uniform(0.5, 1.5))
    assert agent.scores({})["hangs"] < agent.scores({})["steady"] - 0.3


def test_silence_stays_zero_where_penalties_are_rare(clock):
    agent = nb.Agent(["only"], seed=0, reward_window=20, clock=clock)
    for number in range(2000):
        clock.now += 1
        choice = agent.choose({})
        if number % 10 == 9:
            agent.reward(choice.id, -1)
    assert agent.scores({})["only"] == pytest.approx(-0.1, abs=0.03)


def test_recovery_is_exact_in_the_middle_of_the_windows(path, clock):
    def run(stops):
        clock.now = 0
        shop = Shop(clock, {"a": 0.1, "b": 0.2}, {"a": 30, "b": 300}, pace=1)
        options = {"seed": 0, "reward_window": 900, "clock": clock}
        options |= {"path": path, "sync": False} if stops else {}
        agent = nb.Agent(shop.rates, **options)
        for turn in range(6):
            shop.run(agent, 251, upload_every=125)
            if stops:
                crash(agent) if turn % 2 else agent.close()
                agent = nb.Agent(**options)
        with agent:
            return shop.played, learnt(agent)

    assert run(stops=True) == run(stops=False)


def test_a_forgotten_decision_teaches_no_more(tmp_path, clock):
    def run(late_value):
        clock.now = 0
        options = {"path": tmp_path / f"{late_value}.db", "sync": False, "clock": clock}
        agent = nb.Agent(["a", "b"], seed=0, reward_window=DAY, **options)
        ids = []
        for number in range(300):
            clock.now += 1
            ids.append(agent.choose({}).id)
            if number % 5 == 0:
                agent.reward(ids[-1], 1)
        agent.forget(100, 201)
        for decision in ids[101:200:5]:
            agent.reward(decision, late_value)
        clock.now += 2 * DAY
        with agent:
            return list(agent.scores({}).values())

    np.testing.assert_array_equal(run(1), run(50))


def test_the_first_upload_is_not_taken_for_all_that_its_batch_will_earn(clock):
    """Orders of the first, even batch go on coming when the poor arm is hardly played any more."""
    n_changes = 0
    for seed in range(4):
        clock.now, rng, orders = 0, np.random.default_rng(seed), []
        agent = nb.Agent([0, 1], seed=seed, reward_window=7 * DAY, clock=clock)
        for clock.now in range(0, 4 * DAY, DAY):
            due = [id for time, id in orders if clock.now - DAY <= time < clock.now]
            agent.reward_many(np.ones(len(due)), due)
            batch = agent.choose_many([{}] * 3000)
            ids = batch.ids[rng.random(3000) < np.where(batch.arms == 1, 0.2, 0.1)]
            orders += zip(clock.now + rng.exponential(DAY, len(ids)), ids, strict=True)
        n_changes += agent.stats().n_changes
    assert n_changes == 0


def test_late_refunds_are_no_change_and_count_against_their_arm(clock):
    agent, draw = (
        nb.Agent(["returned", "kept"], seed=0, reward_window=DAY, clock=clock),
        random.Random(0),
    )
    refunds = []
    for _ in range(40_000):
        clock.now += 20
        while refunds and refunds[0][0] <= clock.now:
            agent.reward(heapq.heappop(refunds)[1], -40, part="refund")
        choice = agent.choose({})
        if draw.random() < {"returned": 0.16, "kept": 0.12}[choice.arm]:
            agent.reward(choice.id, 40, part="order")
            if choice.arm == "returned" and draw.random() < 0.6:
                heapq.heappush(refunds, (clock.now + draw.uniform(3, 6) * HOUR, choice.id))
    assert agent.stats().n_changes <= 1
    assert agent.stats().arms["returned"].decisions < 12_000
    assert agent.scores({})["kept"] == pytest.approx(4.8, rel=0.15)
    assert 1 < agent.scores({})["returned"] < 7  # 6.4 before refunds, and 2.56 after


def test_an_export_that_is_days_behind_keeps_the_best_arm(clock):
    """The newest batches are in no upload yet, which says nothing of how they did."""
    agent = nb.Agent([0, 1], seed=0, reward_window=7 * DAY, clock=clock)
    rng, orders, shares = np.random.default_rng(0), [], []
    for night in range(12):
        clock.now = night * DAY
        due = [id for time, id in orders if night - 4 <= time < night - 3]
        agent.reward_many(np.ones(len(due)), due)
        batch = agent.choose_many([{}] * 3000)
        ids = batch.ids[rng.random(3000) < np.where(batch.arms == 1, 0.1, 0.05)]
        orders += zip(night + rng.exponential(0.3, len(ids)), ids, strict=True)
        shares.append(np.mean(batch.arms == 1))
    assert np.mean(shares[6:]) > 0.85
    assert agent.scores({})[1] == pytest.approx(0.1, abs=0.03)


def test_three_missed_uploads_are_waited_for(clock):
    shop = Shop(clock, {"poor": 0.1, "good": 0.2}, {"poor": 60, "good": 60}, pace=DAY / 1000)
    agent = nb.Agent(shop.rates, seed=0, reward_window=7 * DAY, clock=clock)
    shop.run(agent, 4001, in_turn=True, upload_every=1000)
    for _ in range(6):
        shop.run(agent, 990, in_turn=True, upload_every=8000)
        assert agent.scores({}) == pytest.approx(shop.rates, abs=0.06)
    assert agent.stats().n_changes == 0


def test_a_final_zero_for_the_rest_promises_no_more_orders(clock):
    """Only buyers grow older than the zeros, but there are few of them."""
    agent = nb.Agent(["only"], seed=0, reward_window=7 * DAY, clock=clock)
    draw, reports, scores = random.Random(0), [], []
    for number in range(24_000):
        clock.now += DAY / 2000
        while reports and reports[0][0] <= clock.now:
            agent.reward(*heapq.heappop(reports)[1:])
        buys = draw.random() < 0.1
        delay = draw.expovariate(2 / DAY) if buys else 3 * DAY
        heapq.heappush(reports, (clock.now + delay, agent.choose({}).id, buys))
        if number > 6000 and number % 500 == 0:
            scores.append(agent.scores({})["only"])
    assert scores == pytest.approx([0.1] * len(scores), abs=0.03)


def test_a_batch_beside_live_traffic_is_no_change(clock):
    """Its silence falls due in lumps, while its orders trickle in among those of the site."""
    shop = Shop(clock, {"only": 0.1}, {"only": DAY / 2}, pace=DAY / 1000)
    agent = nb.Agent(shop.rates, seed=0, reward_window=7 * DAY, clock=clock)
    shop.run(agent, 3000)
    for id in agent.choose_many([{}] * 20_000).ids[::10]:
        heapq.heappush(shop.orders, (clock.now + shop.draw.expovariate(2 / DAY), id))
    scores = []
    for _ in range(20):
        shop.run(agent, 100)
        scores.append(agent.scores({})["only"])
    assert np.percentile(scores, [20, 80]) == pytest.approx(0.1, abs=0.04)
    assert agent.stats().n_changes == 0


def nightly_batches(agent, clock, nights, rates, delay, *, zeros_after=None, upload_every=1):
    rng, reports = np.random.default_rng(0), []
    for night in range(1, nights + 1):
        batch = agent.choose_many([{}] * 2000)
        buys = rng.random(2000) < np.take(rates, batch.arms.tolist())
        delays = np.where(buys, rng.exponential(delay, 2000), zeros_after or np.inf)
        reports += zip(clock.now + delays, batch.ids, buys.astype(float), strict=True)
        clock.now += DAY
        if night % upload_every == 0:
            due = [report for report in reports if report[0] < clock.now]
            reports = [report for report in reports if report[0] >= clock.now]
            agent.reward_many([value for *_, value in due], [id for _, id, _ in due])
            agent.flush()


def test_silence_that_was_held_back_is_no_change(clock):
    """The second upload shows that the first was complete, when the poor arm is hardly played."""
    agent = nb.Agent([0, 1], seed=0, reward_window=14 * DAY, clock=clock)
    nightly_batches(agent, clock, 15, [0.1, 0.2], HOUR, upload_every=5)
    assert agent.stats().n_changes == 0


def test_orders_that_take_days_do_not_make_the_favourite_flip(clock):
    shares = []
    for seed in range(4):
        agent = nb.Agent(range(3), seed=seed, reward_window=30 * DAY, clock=clock)
        rng, orders = np.random.default_rng(seed), []
        for night in range(16):
            batch = agent.choose_many([{}] * 3000)
            buys = rng.random(3000) < np.take([0.05, 0.1, 0.2], batch.arms.tolist())
            delays = rng.exponential(5 * DAY, buys.sum())
            orders += zip(clock.now + delays, batch.ids[buys], strict=True)
            clock.now += DAY
            due = [id for time, id in orders if clock.now - DAY <= time < clock.now]
            agent.reward_many([1] * len(due), due)
            shares += [np.mean(batch.arms == 2)] * (night >= 5)
    assert np.mean(shares) > 0.9


def test_with_skip_zeros_may_come_days_after_the_orders(path, clock):
    options = {"seed": 0, "default_reward": "skip", "reward_window": 4 * DAY, "clock": clock}
    options |= {"path": path, "sync": False}
    agent = nb.Agent([0, 1], **options)
    nightly_batches(agent, clock, 16, [0.1, 0.2], DAY / 4, zeros_after=2.5 * DAY)
    scores = agent.scores({})
    assert scores[1] == pytest.approx(0.2, abs=0.07)
    crash(agent)
    with nb.Agent(**options) as agent:
        assert agent.scores({}) == scores
