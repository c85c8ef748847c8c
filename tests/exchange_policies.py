"""Passes saved policies and an agent's journal between two builds, for scripts/check-arm.

save FOLDER          plays each built-in policy, and saves it with its scores and its reward
check THEIRS OURS    loads the other build's policies, and compares the two builds
"""

import json
import sys
from pathlib import Path

import numpy as np

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, X, problem

TAKE_CANDIDATES = [nb.AdaptiveBandit, nb.baselines.LinUCB, nb.baselines.ContextualThompson]
POLICIES = [nb.AdaptiveBandit, nb.NeuralBandit1, nb.NeuralBandit2, nb.NeuralBandit3]
POLICIES += [getattr(nb.baselines, name) for name in nb.baselines.__all__]
OFFER = {"candidates": np.eye(N_ARMS), "arms": range(N_ARMS)}
# Not ASCII, since a char is signed on x86-64 and unsigned on Arm Linux, and names are hashed.
CITIES = ["Zürich", "東京", "Kraków"]
DISHES = {name: {"dish": name, "price": 9.5} for name in ("rösti", "寿司", "żurek")}
# Rounding differs, so two runs may part ways. This is several times the noise of their rewards.
REWARD_TOLERANCE = 0.05


def scores(policy):
    described = policy.scores(X, **OFFER) if type(policy) in TAKE_CANDIDATES else []
    return [*policy.scores(problem(20)[0]).ravel(), *policy.scores(X), *described]


def agent_scores(agent):
    return [list(agent.scores({"city": city}, candidates=DISHES).values()) for city in CITIES]


def save_agent(folder):
    with nb.Agent([], path=folder / "agent.db", seed=0, clock=lambda: 0.0) as agent:
        for city, favourite in [*zip(CITIES, DISHES, strict=True)] * 200:
            for choice in agent.rank({"city": city}, 2, candidates=DISHES):
                agent.reward(choice.id, float(choice.arm == favourite))
        (folder / "agent.json").write_text(json.dumps(agent_scores(agent)))


def check_agent(folder):
    with nb.Agent(path=folder / "agent.db", clock=lambda: 0.0) as agent:
        found = agent_scores(agent)
    np.testing.assert_allclose(found, json.loads((folder / "agent.json").read_text()), atol=1e-4)
    assert np.argmax(found, axis=1).tolist() == [0, 1, 2]
    print(f"the other build's journal opens on {nb.simd()}")


def save(folder):
    folder.mkdir(parents=True)
    save_agent(folder)
    for cls in POLICIES:
        policy = cls(N_FEATURES, N_ARMS, seed=0)
        result = nb.run(policy, nb.Stream.from_labels(*problem(5000), seed=0))
        for x, label in zip(*problem(100 if cls in TAKE_CANDIDATES else 0), strict=True):
            for decision in policy.rank(x, 2, **OFFER):
                policy.learn(x, decision, float(decision.arm == label))
        policy.save(folder / f"{cls.__name__}.nb")
        figures = {"simd": nb.simd(), "reward": result.mean_reward(), "scores": scores(policy)}
        (folder / f"{cls.__name__}.json").write_text(json.dumps(figures))


def check(their_folder, our_folder):
    check_agent(their_folder)
    for name in (cls.__name__ for cls in POLICIES):
        theirs, ours = (
            json.loads((folder / f"{name}.json").read_text())
            for folder in (their_folder, our_folder)
        )
        assert theirs["simd"] != ours["simd"] == nb.simd()
        policy = nb.load(their_folder / f"{name}.nb")
        np.testing.assert_allclose(scores(policy), theirs["scores"], atol=1e-4, err_msg=name)
        nb.run(policy, nb.Stream.from_labels(*problem(100), seed=1))
        rewards = name + "".join(f", {one['reward']} on {one['simd']}" for one in (ours, theirs))
        assert abs(ours["reward"] - theirs["reward"]) < REWARD_TOLERANCE, rewards
        print(f"{rewards}; the other build's file loads")


if __name__ == "__main__":
    {"save": save, "check": check}[sys.argv[1]](*map(Path, sys.argv[2:]))
