import pytest

import neuralbandit as nb
from agents import ARMS, crash, learnt, query, serve


def test_only_available_arms_are_played():
    agent = nb.Agent(ARMS, seed=0)
    assert {agent.choose({}, iter(["hats", "bags"])).arm for _ in range(50)} == {"bags", "hats"}
    with pytest.raises(ValueError, match="duplicate name, 'hats'"):
        agent.choose({}, ["hats", "bags", "hats"])
    assert agent.choose({}, ["hats"]).probability == 1
    assert agent.probabilities({}, ["hats"]) == {"shoes": 0, "bags": 0, "hats": 1}


def test_a_removed_arm_is_never_played_and_the_last_may_go():
    agent = nb.Agent(ARMS, seed=0)
    agent.remove_arm("shoes")
    assert agent.arms == ["bags", "hats"]
    assert {choice.arm for choice in serve(agent, 50)} == {"bags", "hats"}
    assert sum(agent.probabilities({}).values()) == pytest.approx(1)
    agent.remove_arm("bags")
    agent.remove_arm("hats")
    with pytest.raises(ValueError, match="every arm has been removed"):
        agent.choose({})
    agent.add_arm("socks")
    assert agent.choose({}).arm == "socks"


@pytest.mark.parametrize("successor", ["socks", "hats"])
@pytest.mark.parametrize("stop", [crash, nb.Agent.close])
def test_a_removed_arms_rewards_are_accepted_and_teach_no_successor(path, successor, stop):
    with nb.Agent(ARMS, seed=0, path=path) as agent:
        serve(agent, 100)
        due = [agent.choose({}, ["hats"]) for _ in range(100)]
        agent.remove_arm("hats")
        agent.add_arm(successor)
        stop(agent)
    with nb.Agent(path=path) as agent:
        before = learnt(agent)
        assert all(agent.reward(choice.id, 1) for choice in due)
        assert learnt(agent) == before
        assert agent.stats().rewarded == 200
        assert agent.stats().arms[successor].rewarded == 0


def test_a_successor_inherits_nothing():
    agent = nb.Agent(["old", "fair"], policy=nb.baselines.LinUCB, n_features=8)
    for arm in ["old", "fair"] * 100:
        choice = agent.choose({"one": 1}, [arm])
        agent.reward(choice.id, 1 if choice.arm == "old" else 0.8)
    agent.remove_arm("old")
    agent.add_arm("new")
    assert agent.choose({"one": 1}).arm == "fair"


def test_arms_that_come_and_go_reuse_their_places(either):
    with nb.Agent(ARMS, seed=0, path=either) as agent:
        for campaign in range(500):
            agent.add_arm(campaign)
            serve(agent, 2)
            agent.remove_arm(campaign)
        assert agent._copy_policy().policy.n_arms == 4
        assert list(agent.stats().arms) == ARMS


@pytest.mark.parametrize("replaces", [False, True])
def test_a_better_newcomer_takes_the_traffic(replaces):
    agent = nb.Agent(ARMS, seed=0)
    for round in range(5000):
        if round == 3000:
            if replaces:
                agent.remove_arm("hats")
            agent.add_arm("socks")
        choice = agent.choose({})
        agent.reward(choice.id, {"socks": 0.7, "shoes": 0.5}.get(choice.arm, 0.2))
    assert agent.probabilities({})["socks"] > 0.9


def test_an_offer_that_repeats_is_stored_once(path):
    with nb.Agent(range(500), path=path, policy=nb.baselines.Exp3) as agent:
        for turn in range(100):
            agent.choose({}, range(400) if turn % 2 else reversed(range(400)))
    assert query(path, "SELECT count(*) FROM texts") == [(1,)]
    assert query(path, "SELECT DISTINCT json_array_length(available) FROM outcomes") == [(400,)]
