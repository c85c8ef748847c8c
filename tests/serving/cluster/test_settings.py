"""What a program passes is what it gets, in a deploy and in its rollback."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

import neuralbandit as nb
from agents import ARMS, select, serve, until


def played(agent):
    return {agent.choose({}).arm for _ in range(60)}


def test_a_deploy_and_its_rollback_each_get_their_list(stored):
    for arms, served in [("ab", "ab"), ("abc", "abc"), ("ab", "ab"), (None, "ab"), ("", "ab")]:
        with nb.Agent(arms if arms is None else list(arms), **stored) as agent:
            assert agent.arms == list(served)


def test_in_the_middle_of_a_deploy_each_worker_offers_its_own_arms(start):
    old, new = start(["a", "b"]), start(["b", "c"])
    unlisted = start(None)
    old.add_arm("x")
    for worker in old, new, unlisted:
        worker.flush()
    assert [played(one) for one in (old, new, unlisted)] == [set("abx"), set("bcx"), set("bcx")]
    with pytest.raises(ValueError, match="unknown arm 'c'"):
        old.choose({}, ["c"])
    assert new.reward(old.choose({}, ["a"]).id, 1)
    new.remove_arm("b")
    rolled_back = start(["a", "b"])
    until(lambda: old.arms == unlisted.arms == rolled_back.arms == ["a", "x"])
    assert new.arms == ["c", "x"]


def test_more_arms_than_the_policy_has_room_for_are_refused_whole(stored):
    policy = functools.partial(nb.baselines.UCB, max_memory=1000)
    nb.Agent(["a", "b"], policy=policy, **stored).close()
    with pytest.raises(MemoryError, match="max_memory"):
        nb.Agent(["a", "b", *range(100)], **stored)
    with nb.Agent(**stored) as agent:
        assert agent.arms == ["a", "b"]
        with pytest.raises(MemoryError, match="max_memory"):
            for arm in range(100):
                agent.add_arm(arm)
        assert (agent.arms, agent.stats().rejected) == (["a", "b", *range(arm)], 0)


def test_an_arm_that_returns_to_the_list_keeps_what_was_learnt(stored):
    with nb.Agent(ARMS, seed=0, **stored) as agent:
        serve(agent, 100)
        agent.flush()
        before = agent.scores({"country": "JP"}), agent.stats().arms["hats"]
    nb.Agent(ARMS[:2], **stored).close()
    with nb.Agent(ARMS, **stored) as agent:
        assert (agent.scores({"country": "JP"}), agent.stats().arms["hats"]) == before


def test_workers_that_add_arms_at_once_all_take_effect(start):
    workers = [start(), start(), start()]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda at: workers[at].add_arm(at, {"v": [0.5] * (2 + at)}), range(3)))
    for worker in workers:
        worker.flush()
        assert set(worker.scores({})) == {*ARMS, 0, 1, 2}


def test_other_settings_apply_with_a_warning_and_spare_earlier_decisions(start, clock, caplog):
    site = start(clock=clock, reward_window=600)
    earlier = site.choose({})
    assert "changed" not in caplog.text
    start(clock=clock, reward_window=5, holdout=0.5).close()
    assert "reward_window is 5.0, but was 600.0" in caplog.text
    assert "holdout is 0.5, but was 0.0" in caplog.text
    site.flush()
    later = site.choose({})
    clock.now = 100
    assert site.stats().expired == 1
    assert [site.reward(one.id, 1) for one in (earlier, later)] == [True, False]
    assert start(clock=clock).config["reward_window"] == 5


@pytest.mark.parametrize("other", [{"seed": 1}, {"n_features": 64}, {"policy": nb.NeuralBandit1}])
def test_the_policy_its_seed_and_its_width_conflict(path, other):
    place = {"storage": f"sqlite:///{path}"}
    nb.Agent(ARMS, seed=0, **place).close()
    with pytest.raises(ValueError, match="conflict"):
        nb.Agent([*ARMS, "socks"], holdout=0.5, **other, **place)
    with nb.Agent(**place) as agent:
        assert (agent.arms, agent.config["holdout"]) == (ARMS, 0)


@pytest.mark.parametrize("policy", [nb.AdaptiveBandit, nb.baselines.LinUCB])
def test_another_reward_range_loses_nothing(stored, policy, clock):
    def held_out(agent):
        return [agent.choose({}, visitor=visitor).held_out for visitor in range(20)]

    stored |= {"clock": clock, "seed": 0}
    with nb.Agent(ARMS, policy=policy, reward_range=(0, 1), holdout=0.3, **stored) as agent:
        serve(agent, 40)
        pending, were_held_out = agent.choose({}), held_out(agent)
        agent.flush()  # after those choices, since their silence teaches too
        before = agent.scores({"country": "FR"})
    with nb.Agent(ARMS, reward_range=(-5, 500), **stored) as agent:
        # A policy that needs a range has learnt where in it the rewards lie.
        low, width = (0, 1) if policy is nb.AdaptiveBandit else (-5, 505)
        expected = {arm: low + width * score for arm, score in before.items()}
        assert agent.scores({"country": "FR"}) == pytest.approx(expected)
        assert held_out(agent) == were_held_out
        assert agent.reward(pending.id, 300)
        with pytest.raises(ValueError, match="reward_range"):
            agent.reward(agent.choose({}).id, 501)
    if policy is nb.AdaptiveBandit:
        with nb.Agent(reward_range=(-math.inf, math.inf), **stored) as agent:
            assert agent.reward(agent.choose({}).id, 1e6)


def test_keep_applies_when_a_later_worker_passes_it(start, shared, clock):
    learner = start(clock=clock)
    serve(learner, 5)
    learner.flush()
    clock.now = 10_000
    serve(start(clock=clock, keep=1000), 2)
    until(lambda: select(shared, "SELECT count(*) FROM @decisions") == [(2,)])
