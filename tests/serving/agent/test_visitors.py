from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from threading import Barrier

import numpy as np
import pytest

import neuralbandit as nb
from agents import ARMS, all_stored_bytes, crash

HOUR, DAY = 3600, 86400


def opened(place, clock, reward_window=600, **settings):
    return nb.Agent(
        ARMS, seed=0, clock=clock, reward_window=reward_window, sync=False, **place, **settings
    )


def earned(agent, clock):
    """Each decision's reward, once all have closed."""
    clock.now += 100 * DAY
    agent.flush()
    return agent.log().rewards.tolist()


def test_an_order_goes_to_the_latest_decision_before_it(anywhere, clock):
    with opened(anywhere, clock) as agent:
        for clock.now in 0, 100, 200:
            agent.choose({}, visitor=42)
        assert agent.reward_visitor("42", 30, time=150) and agent.reward_visitor(42, 5)
        assert agent.reward_visitor(42, 1, time=datetime.fromtimestamp(50, timezone.utc))
        assert not agent.reward_visitor(42, 9, time=-50) and not agent.reward_visitor("nobody", 9)
        assert earned(agent, clock) == [1, 30, 5]


def test_the_same_visitor_part_and_time_count_once(anywhere, clock):
    with opened(anywhere, clock) as agent:
        agent.choose({}, visitor="u")
        clock.now = 100
        orders = [("a", 10), ("a", 10), ("b", 10), (None, 10), (None, 10), (None, 20)]
        counted = [agent.reward_visitor("u", 1, part=part, time=time) for part, time in orders]
        assert counted == [True, False, True, True, False, True]
        assert agent.stats().repeated == 2 and earned(agent, clock) == [4]


def test_an_order_that_is_sent_again_does_not_go_to_a_batch_that_is_still_open(anywhere, clock):
    with opened(anywhere, clock) as agent:
        agent.choose_many([{"who": "u"}], visitor="who")
        clock.now = 10
        agent.choose({}, visitor="u")
        clock.now = 20
        assert agent.reward_visitor("u", 30, part="order", time=20)
        clock.now = 1000
        assert agent.stats().rewarded == 1
        assert not agent.reward_visitor("u", 30, part="order", time=20)
        assert earned(agent, clock) == [0, 30]


def test_an_order_that_is_sent_again_does_not_go_to_a_newer_decision(anywhere, clock):
    with opened(anywhere, clock) as agent:
        agent.choose({}, visitor="u")
        clock.now = 10
        assert agent.reward_visitor("u", 30, part="order", time=10)
        clock.now = 20
        agent.choose({}, visitor="u")
        assert not agent.reward_visitor("u", 30, part="order", time=10)
        assert earned(agent, clock) == [30, 0]


def test_a_refused_reward_does_not_hide_its_visitor_from_the_next(anywhere, clock):
    with opened(anywhere, clock, reward_range=(0, 10)) as agent:
        choice = agent.choose({}, visitor="u")
        with pytest.raises(ValueError, match="reward_range"):
            agent.reward_many([11], [choice.id])
        assert agent.reward_visitor("u", 3) and earned(agent, clock) == [3]


def test_a_ranking_needs_the_arm_that_earned_it(anywhere, clock):
    with opened(anywhere, clock) as agent:
        page = agent.rank({}, 2, visitor="u")
        with pytest.raises(ValueError, match="which arm"):
            agent.reward_visitor("u", 1)
        [absent] = set(ARMS) - {choice.arm for choice in page}
        assert not agent.reward_visitor("u", 1, arm=absent)
        assert agent.reward_visitor("u", 3, arm=page[0].arm)
        assert earned(agent, clock) == [3, 0]


def test_time_decides_whether_a_reward_was_inside_the_window(anywhere, clock):
    with opened(anywhere, clock) as agent:
        first = agent.choose({})
        clock.now = 500
        assert agent.reward(first.id, 1, time=100)  # so rewards lag by 400 s
        inside, outside = agent.choose({}), agent.choose({})
        clock.now = 1300
        agent.flush()
        assert agent.reward(inside.id, 2, time=1050) and not agent.reward(outside.id, 3, time=1150)
        assert agent.stats().late == 1 and earned(agent, clock) == [1, 2, 0]


def test_a_time_in_the_future_is_refused(anywhere, clock):
    with opened(anywhere, clock) as agent:
        choice = agent.choose({}, visitor="u")
        for reward, whose in (agent.reward, choice.id), (agent.reward_visitor, "u"):
            with pytest.raises(ValueError, match="in the future"):
                reward(whose, 1, time=HOUR)
        assert earned(agent, clock) == [0]


def test_a_nightly_upload_finds_decisions_whose_windows_closed_hours_ago(anywhere, clock):
    with opened(anywhere, clock, HOUR) as agent:
        for day in range(3):
            times = day * DAY + HOUR * np.arange(23)
            for hour, clock.now in enumerate(times.tolist()):
                agent.choose({}, visitor=hour)
            clock.now = (day + 1) * DAY
            counted = agent.reward_many(np.ones(23), visitors=range(23), times=times + 60)
            assert day == 0 or counted.all()


@pytest.mark.parametrize("is_batch", [False, True])
def test_two_nightly_uploads_in_a_row_may_fail(anywhere, clock, is_batch):
    with opened(anywhere, clock, HOUR) as agent:
        unsent = []
        for day in range(8):
            clock.now = day * DAY
            if day in (1, 2, 5):
                times = np.multiply(unsent, DAY)
                assert agent.reward_many([1] * len(unsent), visitors=unsent, times=times).all()
                unsent = []
            if is_batch:
                agent.choose_many([{"who": day}], visitor="who")
            else:
                agent.choose({}, visitor=day)
            agent.flush()
            unsent.append(day)
        assert earned(agent, clock) == [1] * 5 + [0] * 3


def test_rewards_that_come_only_at_night_are_not_learnt_as_an_outage(clock):
    agent, random = opened({}, clock, 2 * DAY), np.random.default_rng(0)
    for day in range(8):
        choices = []
        for clock.now in (day * DAY + np.linspace(0, DAY, 1000, endpoint=False)).tolist():
            choices.append(agent.choose({}))
        assert day < 4 or agent.scores({})["bags"] == pytest.approx(0.3, abs=0.08)
        rates = [0.3 if choice.arm == "bags" else 0.1 for choice in choices]
        ids = np.array([choice.id for choice in choices])[random.random(1000) < rates]
        agent.reward_many(np.ones(len(ids)), ids)
    assert agent.stats().n_changes == 0 and [one.arm for one in choices].count("bags") > 800


def test_a_returning_visitor_gets_the_same_decision(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY) as agent:
        first = agent.choose({"visit": 1}, visitor="u")
        assert agent.reward(first.id, 1)
        clock.now = DAY - 1
        assert agent.choose({"visit": 2}, visitor="u") == first
        assert agent.choose_many([{"who": "u"}], visitor="who").ids.tolist() == [first.id]
        assert agent.stats().decisions == 1
        clock.now = DAY + 1
        assert agent.choose({}, visitor="u").id != first.id
        assert agent.choose({}).id != agent.choose({}).id


def test_a_sticky_window_runs_on_after_the_sticking(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY) as agent:
        first, second = agent.choose({}, visitor="u"), agent.choose({}, visitor="v")
        clock.now = DAY + 590
        assert agent.reward(first.id, 1)
        clock.now = DAY + 610
        assert not agent.reward(second.id, 1)


def test_it_sticks_only_while_its_arm_is_on_offer(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY) as agent:
        first = agent.choose({}, visitor="u")
        second = agent.choose({}, set(ARMS) - {first.arm}, visitor="u")
        assert second.arm != first.arm and agent.choose({}, visitor="u") == second
        agent.remove_arm(second.arm)
        assert agent.choose({}, visitor="u").arm != second.arm


def test_a_baseline_sticks_only_while_it_can_be_shown(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY, holdout=0.5) as agent:
        firsts = {who: agent.choose({}, visitor=who, baseline="hats") for who in range(10)}
        who = next(who for who, choice in firsts.items() if choice.held_out)
        assert agent.choose({}, visitor=who, baseline="bags") == firsts[who]
        agent.remove_arm("hats")
        assert agent.choose({}, visitor=who, baseline="bags").arm == "bags"


def test_a_page_sticks_whole(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY) as agent:
        page = agent.rank({}, 3, visitor="u")
        agent.reward(page[1].id, 1)
        assert agent.rank({}, 3, visitor="u") == page and agent.stats().decisions == 3


def test_the_hold_out_sticks_and_the_log_has_each_visitor_once(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY, holdout=0.5) as agent:
        visits = [[agent.choose({}, visitor=who) for who in range(30)] for _ in range(3)]
        n_held = sum(choice.held_out for choice in visits[0])
        assert visits[0] == visits[1] == visits[2] and 0 < n_held == agent.stats().held_out
        assert len(earned(agent, clock)) == 30 - n_held


@pytest.mark.parametrize("stop", [crash, nb.Agent.close])
def test_it_sticks_across_a_restart_and_orders_still_count_once(stored, clock, stop):
    agent = opened(stored, clock, sticky=DAY)
    choice, page = agent.choose({}, visitor="u"), agent.rank({}, 2, visitor="v")
    assert agent.reward_visitor("u", 30, part="order", time=0) and agent.reward(page[0].id, 1)
    stop(agent)
    clock.now = HOUR
    with opened(stored, clock) as agent:
        assert agent.choose({}, visitor="u") == choice and agent.rank({}, 2, visitor="v") == page
        assert not agent.reward_visitor("u", 30, part="order", time=0)


def test_every_page_sticks_whole_across_a_restart(stored, clock):
    """Recovery reads 500 decisions at a time, which ends in the middle of one."""
    with opened(stored, clock, sticky=DAY) as agent:
        pages = [agent.rank({}, 3, visitor=who) for who in range(170)]
    with opened(stored, clock) as agent:
        assert [agent.rank({}, 3, visitor=who) for who in range(170)] == pages


def test_two_requests_that_reach_two_workers_at_once_make_one_decision(shared, clock):
    def visit(agent):
        return [(together.wait(30), agent.choose({}, visitor=who))[1] for who in range(30)]

    together = Barrier(2)
    with opened(shared, clock, sticky=DAY) as one, opened(shared, clock) as other:
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(visit, (one, other))
        assert first == second and one.stats().decisions == 30


def test_an_erased_visitor_who_returns_gets_a_new_decision(anywhere, clock):
    with opened(anywhere, clock, sticky=DAY) as agent:
        first = agent.choose_many([{"who": "ada-1815", "town": "Ockham"}], visitor="who").ids[0]
        agent.reward_visitor("ada-1815", 30, part="order-1841")
        assert agent.erase("ada-1815") == 1
        if anywhere:
            kept = all_stored_bytes(anywhere)
            assert not any(text in kept for text in (b"ada-1815", b"Ockham", b"order-1841"))
        assert not agent.reward_visitor("ada-1815", 1)
        assert agent.choose({}, visitor="ada-1815").id != first
