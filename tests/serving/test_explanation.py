import numpy as np
import pytest

import neuralbandit as nb

ARMS = ["shoes", "bags", "hats"]
VISITOR = {"user": {"country": "FR", "age": 31}, "taste": [0.5, 1.0], "device": "phone"}


def trained(**settings):
    """The French like bags, and everybody else shoes."""
    now, rng = 0, np.random.default_rng(0)
    agent = nb.Agent(ARMS, seed=0, reward_window=1, clock=lambda: now, **settings)
    for _ in range(2000):
        now += 1
        user = {"country": str(rng.choice(["FR", "DE", "US"])), "age": int(rng.integers(18, 70))}
        device = str(rng.choice(["phone", "desktop"]))
        choice = agent.choose({"user": user, "taste": rng.random(2), "device": device})
        best = "bags" if user["country"] == "FR" else "shoes"
        agent.reward(choice.id, rng.random() < (0.6 if choice.arm == best else 0.2))
    return agent


@pytest.fixture(scope="module")
def agent():
    return trained()


def test_the_figures_are_the_agents_own(agent):
    arms = agent.explain(VISITOR).arms
    assert {name: arm.expected for name, arm in arms.items()} == agent.scores(VISITOR)
    assert {name: arm.probability for name, arm in arms.items()} == agent.probabilities(VISITOR)
    assert all(arm.interval[0] < arm.expected < arm.interval[1] for arm in arms.values())
    assert next(iter(arms)) == "bags" and arms["bags"].expected == pytest.approx(0.6, abs=0.15)


def test_a_reason_is_what_leaving_its_feature_out_does_to_the_edge(agent):
    why = agent.explain(VISITOR)
    leader, runner_up, _ = why.arms

    def edge(context):
        scores = agent.scores(context)
        return scores[leader] - scores[runner_up]

    without = {
        "user.country": VISITOR | {"user": {"age": 31}},
        "user.age": VISITOR | {"user": {"country": "FR"}},
        "taste": {"user": VISITOR["user"], "device": "phone"},
        "device": {"user": VISITOR["user"], "taste": VISITOR["taste"]},
    }
    effects = {key: edge(VISITOR) - edge(rest) for key, rest in without.items()}
    assert dict(why.reasons) == pytest.approx(effects, abs=1e-12)
    assert [key for key, _ in why.reasons] == sorted(effects, key=lambda key: -abs(effects[key]))
    assert why.reasons[0][0] == "user.country" and why.reasons[0][1] > 0.1


def test_explaining_changes_nothing():
    looked, twin = trained(), trained()
    looked.explain(VISITOR | {"new": "key"}, candidates={"socks": {"price": 3}, "bags": None})
    assert looked.stats() == twin.stats()
    played = [[agent.choose({}) for _ in range(50)] for agent in (looked, twin)]
    assert all(
        (a.arm, a.probability) == (b.arm, b.probability) for a, b in zip(*played, strict=True)
    )


def test_the_offer_is_respected_even_from_an_iterator(agent):
    alone = agent.explain(VISITOR, available=iter(["hats"]))
    assert (list(alone.arms), alone.reasons) == (["hats"], [])
    assert set(agent.explain({}, candidates=[{"price": 1}, {"price": 2}]).arms) == {0, 1}


def test_a_policy_without_intervals_has_none():
    why = nb.Agent(ARMS, policy=nb.NeuralBandit1).explain(VISITOR)
    assert {arm.interval for arm in why.arms.values()} == {None} and "nan" not in str(why)


def test_it_prints_as_a_short_table_of_text(agent):
    lines = str(agent.explain(VISITOR | {"unseen": None})).splitlines()
    effects = [line.split() for line in lines[lines.index("") + 2 :]]
    assert lines[lines.index("") + 1].startswith("bags leads ") and effects[0][0] == "user.country"
    assert all(float(effect) for _, effect in effects)
    assert len({len(effect) for _, effect in effects}) == 1
    many = dict.fromkeys(f"\x1b[{number}J" for number in range(50))
    lines = str(agent.explain(dict.fromkeys(many, 1), candidates=many)).splitlines()
    assert len(lines) < 30 and "and 40 more" in lines and "".join(lines).isprintable()


@pytest.mark.parametrize(
    ("context", "named"),
    [
        ({"age": np.inf}, "age"),
        ([1, 2], "dict"),
        ({f"key{at}": 1 for at in range(5000)}, r"at most \d+ keys"),
    ],
)
def test_a_bad_context_is_named(agent, context, named):
    with pytest.raises((TypeError, ValueError), match=named):
        agent.explain(context)


def test_a_number_that_is_never_missing_is_compared_with_its_mean():
    """Youth is why b leads, so without the age it would lead by less, and not as for a baby."""
    agent, rng = nb.Agent(["b", "c"], seed=0), np.random.default_rng(0)
    for age in rng.integers(18, 80, 6000).tolist():
        choice = agent.choose({"age": age})
        agent.reward(
            choice.id, rng.random() < (0.25 if (choice.arm == "b") == (age < 40) else 0.08)
        )
    assert agent.scores({}) == pytest.approx(agent.scores({"age": 48.5}), abs=0.02)
    why = agent.explain({"age": 22})
    assert next(iter(why.arms)) == "b" and why.reasons[0][1] > 0.05
