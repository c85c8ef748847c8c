"""Whatever an agent has been through, its store gives back the learner's state, bit for bit.

That is what lets another process take over in the middle of the windows.
"""

import random
from contextlib import closing, suppress

import pytest

import neuralbandit as nb
from agents import ARMS, crash
from neuralbandit._serving.stores.images import Capture

HOUR, DAY = 3600, 86_400


def assert_recoverable(agent):
    def compare(learner):
        def both(now):
            learner.store.append(learner.state)
            with closing(learner.store.sibling()) as store:
                return [Capture(state).sections() for state in (learner.state, store.recover())]

        return [[b"".join(part) for part in one] for one in learner._exclusively(both)]

    live, recovered = agent._as_learner(compare)
    assert [ours == theirs for ours, theirs in zip(live, recovered, strict=True)] == [True] * 3


def serve_a_while(agent, clock, draw, choices):
    for _ in range(25):
        clock.now += draw.choice([1, 60, 2 * HOUR])
        visitor, context = f"u{draw.randrange(8)}", {"page": draw.choice("xyz")}
        value, part = draw.choice([0, 1, 30]), draw.choice([None, "click", "order"])
        time = draw.choice([None, clock.now - HOUR])
        match draw.randrange(8):
            case 0:
                choices += agent.rank(context, 2, visitor=visitor)
            case 1:
                choices.append(agent.choose(context, candidates={"x": {"price": value}, "y": None}))
            case 2 | 3 if choices:
                agent.reward(draw.choice(choices[-10:]).id, value, part=part, time=time)
            case 4:
                agent.reward_visitor(visitor, value, part=part, time=time, arm=draw.choice(ARMS))
            case _:
                choices.append(agent.choose(context, visitor=draw.choice([visitor, None])))


@pytest.mark.parametrize("seed", range(2))
def test_recovery_is_exact_after_any_operation(stored, clock, seed):
    draw, choices = random.Random(seed), []
    options = {"clock": clock, "sync": False, "n_features": 64, "timeout": 60, **stored}
    terms = {"reward_window": DAY, "sticky": HOUR * (seed % 2), "holdout": 0.1}
    agent = nb.Agent(ARMS, seed=seed, checkpoint_every=40, **terms, **options)
    operations = {
        "erase": lambda: agent.erase(f"u{draw.randrange(8)}"),
        "forget": lambda: agent.forget(clock.now - 9 * HOUR, clock.now - HOUR),
        "prune": lambda: agent.prune(before=clock.now - 3 * DAY),
        "batch": lambda: agent.choose_many([{"who": f"u{n}"} for n in range(5)], visitor="who"),
        "arm": lambda: (agent.remove_arm if "x" in agent.arms else agent.add_arm)("x"),
        "budget": lambda: agent.set_budget("b", {"hats": 1}, total=draw.randrange(9), every=DAY),
        "warm start": lambda: nb.warm_start(agent, agent.log()),
        "crash": lambda: crash(agent),
    }
    for name in draw.sample(list(operations) * 2, 2 * len(operations)):
        serve_a_while(agent, clock, draw, choices)
        with suppress(*[ValueError] * (name in ("forget", "warm start"))):  # too far back, or early
            operations[name]()
        if name == "crash":
            agent = nb.Agent(**options)
        serve_a_while(agent, clock, draw, choices)
        assert_recoverable(agent)
    agent.close()
