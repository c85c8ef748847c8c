"""Reports of real agents, under the settings that change what a decision is."""

import numpy as np
import pytest

import neuralbandit as nb


def test_a_visitor_who_sticks_counts_once_and_only_after_their_window():
    now = 0
    agent = nb.Agent(
        ["a", "b"], sticky=100, reward_window=10, holdout=0.5, clock=lambda: now, seed=0
    )
    for now in range(5):  # noqa: B007
        choices = [agent.choose({}, visitor=visitor) for visitor in range(200)]
    for choice in choices[:50]:
        agent.reward(choice.id, 1)
    now = 50
    assert agent.report().lift is None
    now = 200
    clicks, held = np.arange(200) < 50, np.array([choice.held_out for choice in choices])
    assert agent.report().lift == pytest.approx(clicks[~held].mean() - clicks[held].mean())


def test_silence_that_is_skipped_is_no_reward_of_zero():
    now = 0
    agent = nb.Agent(["a", "b"], default_reward="skip", clock=lambda: now, seed=0)
    for arm, graded_every, reward in ("a", 1, -100), ("b", 10, -300):
        for number in range(100):
            choice = agent.choose({}, available=[arm])
            if number % graded_every == 0:
                agent.reward(choice.id, reward)
    now = 1000
    said = " ".join(str(agent.report()).split())
    assert "average reward was -200." in said and "Not graded 90" in said
