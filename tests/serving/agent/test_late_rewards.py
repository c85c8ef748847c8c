import random

import pytest

import neuralbandit as nb
from agents import ARMS, BEST, Traffic, learnt, serve
from support import run_python


def test_a_reward_counts_once_and_only_within_its_window(either, clock):
    with nb.Agent(["only"], path=either, clock=clock, reward_window=10, default_reward=0.25) as a:
        first, second, third = (a.choose({}) for _ in range(3))
        assert len({first.id, second.id, third.id}) == 3
        assert a.reward(third.id, 1) is True
        assert a.reward(third.id, 0) is False
        clock.now = 10
        assert a.reward(first.id, 0.5) is True
        clock.now = 10.5
        assert a.reward(second.id, 1) is False
        a.choose({})
        stats = a.stats()
    for tally in (stats, stats.arms["only"]):
        assert (tally.decisions, tally.rewarded, tally.expired, tally.pending) == (4, 2, 1, 1)
        assert tally.total_reward == 1.75
    assert (stats.repeated, stats.late, stats.learnt) == (1, 1, 3)


def test_a_policy_that_waits_learns_the_same_in_whatever_order_rewards_arrive(clock):
    options = {"seed": 0, "clock": clock, "policy": nb.baselines.LinUCB, "n_features": 8}
    prompt, late = (nb.Agent(ARMS, **options) for _ in range(2))
    contexts = [{"country": country} for country in list(BEST) * 100]
    for context, choice in [(context, prompt.choose(context)) for context in contexts]:
        prompt.reward(choice.id, choice.arm == BEST[context["country"]])
    choices = [(context, late.choose(context)) for context in contexts]
    for context, choice in reversed(choices):
        if choice.arm == BEST[context["country"]]:
            late.reward(choice.id, 1)
    assert late.stats().learnt < 10
    clock.now = 601
    assert late.stats().learnt == 300
    assert learnt(late) == (learnt(prompt))


def test_early_clicks_and_late_silence_cause_no_bias_and_no_alarm(clock):
    agent = nb.Agent(["worse", "better"], seed=0, clock=clock)
    rates, draw = {"worse": 0.1, "better": 0.2}, random.Random(0)
    for _ in range(4):  # bursts, each followed by a lull in which all its windows close
        for _ in range(3000):
            clock.now += 0.3
            choice = agent.choose({})
            if draw.random() < rates[choice.arm]:
                agent.reward(choice.id, 1)
        assert agent.scores({})["better"] == pytest.approx(0.2, abs=0.04)
        assert agent.log().rewards.mean() < 0.21
        clock.now += 1000
    assert agent.stats().changes == []
    assert agent.probabilities({})["better"] > 0.9


def test_a_few_lost_rewards_do_not_hold_up_learning(clock):
    agent = nb.Agent(ARMS, seed=0, clock=clock)
    forgotten = [agent.choose({}) for _ in range(3)]
    serve(agent, 400)
    assert agent.stats().learnt == 400
    agent.reward(forgotten[1].id, 1)
    assert agent.stats().learnt == 401
    clock.now = 601
    assert agent.stats().learnt == 403


def test_looking_does_not_change_the_run(either):
    quiet, watched = Traffic(), Traffic()
    quiet.run(nb.Agent(ARMS, seed=0, reward_window=20, clock=quiet.clock), 200)
    with nb.Agent(ARMS, seed=0, reward_window=20, clock=watched.clock, path=either) as agent:
        for step in range(200):
            watched.run(agent, 1)
            watched.clock.now += 0.5
            agent.probabilities({f"unseen {step}": "x"})
            agent.stats()
            watched.clock.now -= 0.5
    assert watched.seen == quiet.seen


def test_windows_teach_the_same_whether_they_close_one_by_one_or_together(clock):
    watched, quiet = (nb.Agent(ARMS, seed=0, clock=clock) for _ in range(2))
    for second in range(200):
        clock.now = second
        watched.choose({})
        quiet.choose({})
    for second in range(600, 801):
        clock.now = second
        watched.stats()
    assert learnt(watched) == (learnt(quiet))


def test_a_clock_that_is_set_back_does_not_stall_the_windows(clock):
    agent = nb.Agent(ARMS, clock=clock, reward_window=10)
    clock.now = 1e9
    agent.choose({})
    clock.now = 100
    agent.choose({})
    clock.now = 111
    assert agent.stats().expired == 2


def test_one_wrong_reading_of_the_clock_closes_no_window(either, clock):
    clock.now = 1.8e9
    with nb.Agent(ARMS, clock=clock, path=either) as agent:
        ids = [agent.choose({}).id for _ in range(100)]
        for call in agent.stats, lambda: agent.choose({}):
            clock.now -= 3600
            call()
            clock.now += 3601
        assert all(agent.reward(one, 1) for one in ids)
        clock.now += 601
        assert agent.stats().pending == 0


def test_a_visitor_pays_for_only_a_few_of_a_lulls_updates(either, clock):
    with nb.Agent(ARMS, clock=clock, path=either, policy=nb.baselines.Exp3) as agent:
        first, *_ = [agent.choose({}) for _ in range(2000)]
        last = agent.choose({})
        clock.now = 601
        agent.choose({})
        assert agent._driver.state.stats().learnt == 32
        assert [agent.reward(one.id, 1) for one in (first, last)] == [False, False]
        assert (agent.stats().learnt, agent.stats().late) == (2001, 2)


FLAT = """
import resource, sys, neuralbandit as nb
now, peaks = 0.0, []
agent = nb.Agent(["a", "b"], path=sys.argv[1] or None, clock=lambda: now, policy=nb.baselines.Exp3)
for rounds in (30_000, 20_000) if sys.argv[1] else (105_000, 50_000):
    for _ in range(rounds):
        now += 1
        agent.choose({"user": f"u{now}", "page": "x" * 200})
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(agent.stats().pending, peaks[1] / peaks[0])
"""


def test_memory_is_flat_when_rewards_never_come(either):
    pending, growth = run_python("-c", FLAT, str(either or "")).stdout.split()
    assert pending == "601"
    assert float(growth) < 1.05


def test_an_agent_in_memory_says_that_its_log_is_cut(clock):
    agent = nb.Agent(ARMS, clock=clock, policy=nb.baselines.Exp3)
    serve(agent, 100_010)
    with pytest.warns(UserWarning, match="latest 100,000 decisions"):
        assert len(agent.log()) == 100_000
