"""UCB knows a context by a hash, which could confirm a guess at an erased visitor's."""

import neuralbandit as nb


def visit(agent, visitor, latitude):
    choice = agent.choose({"latitude": latitude}, visitor=visitor)
    agent.reward(choice.id, 0.5)
    agent.flush()


def knows(agent, latitude):
    return 0.5 in agent.scores({"latitude": latitude}).values()


def new_agent():
    return nb.Agent(["a"], policy=lambda *sizes, seed: nb.baselines.UCB(*sizes, alpha=0, seed=seed))


def test_erasing_a_visitor_removes_their_contexts_and_no_others():
    agent = new_agent()
    for number in range(5):
        visit(agent, f"u{number}", 48.1 + number)
    agent.erase("u1")
    assert [knows(agent, 48.1 + number) for number in range(5)] == [True, False, True, True, True]
    agent.erase("u4")
    assert [knows(agent, 48.1 + number) for number in range(5)] == [True, False, True, True, False]


def test_a_shared_context_goes_once_nobody_is_left_who_had_it():
    agent = new_agent()
    visit(agent, "first", 48.1)
    visit(agent, "second", 48.1)
    agent.erase("first")
    assert knows(agent, 48.1)
    agent.erase("second")
    assert not knows(agent, 48.1)
