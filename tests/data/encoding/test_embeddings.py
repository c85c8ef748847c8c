"""Long vectors are stored packed, and reach the default policy as a learnt projection."""

import base64
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import neuralbandit as nb
from agents import crash

LENGTH = 160


def topics(count, seed=0):
    """Vectors around two centres, and which centre each has."""
    rng = np.random.default_rng(seed)
    centres, labels = (
        np.random.default_rng(99).normal(size=(2, LENGTH)),
        rng.integers(2, size=count),
    )
    return (centres[labels] + 2 * rng.normal(size=(count, LENGTH))).astype(np.float32), labels


def play(agent, vectors, labels, **options):
    """Whether each choice was right."""
    right = []
    for vector, label in zip(vectors, labels, strict=True):
        choice = agent.choose({"text": vector}, **options)
        right.append(choice.arm == label)
        agent.reward(choice.id, float(right[-1]))
    return np.array(right)


def new_agent(**options):
    return nb.Agent(range(2), seed=0, **options)


def logged(context):
    agent = new_agent()
    agent.reward(agent.choose(context).id, 1)
    return agent.log().contexts[0]


@settings(max_examples=20)
@given(arrays(np.float32, st.integers(128, 131), elements=st.floats(-1e6, 1e6, width=32)))
def test_the_log_gives_a_vector_back_exactly(vector):
    assert logged({"v": vector}) == logged({"v": vector.tolist()}) == {"v": vector.tolist()}


@pytest.mark.parametrize(
    "value",
    [
        [1_700_000_000.5] * LENGTH,
        list(range(LENGTH)),
        [None] + [0.1] * LENGTH,
        {"float32_base64": "a user's own"},
    ],
    ids=["times", "integers", "missing", "look-alike"],
)
def test_what_packing_would_change_is_not_packed(value):
    assert logged({"v": value}) == {"v": value}


def test_a_journal_holds_a_vector_as_base64_of_its_floats(tmp_path):
    (vector,), _ = topics(1)
    with new_agent(path=tmp_path / "a.db") as agent:
        agent.choose({"v": vector})
    with closing(sqlite3.connect(tmp_path / "a.db")) as journal:
        (context,) = journal.execute("SELECT context FROM decisions").fetchone()
    packed = base64.b64encode(vector.astype("<f4").tobytes()).decode()
    assert context == f'{{"v":{{"float32_base64":"{packed}"}}}}'


@pytest.mark.parametrize("units", [1, 1e-6, np.logspace(-3, 3, LENGTH)], ids=["1", "tiny", "mixed"])
def test_what_varies_most_is_learnt_soon_in_any_units(units):
    vectors, labels = topics(500)
    assert play(new_agent(), (vectors + 50) * units, labels)[-200:].mean() > 0.9


def test_a_direction_of_little_variance_is_found_from_the_rewards():
    rng = np.random.default_rng(0)
    loud = rng.normal(size=(5000, 48)) @ rng.normal(size=(48, LENGTH)) / 7
    quiet = rng.choice([-1, 1], LENGTH) / np.sqrt(LENGTH)
    sides = rng.integers(2, size=5000)
    vectors = loud - np.outer(loud @ quiet, quiet) + np.outer(sides - 0.5, quiet)
    assert play(new_agent(), vectors, sides)[-500:].mean() > 0.85


def test_an_absurd_vector_does_not_spoil_those_after_it():
    vectors, labels = topics(600)
    vectors[200] *= 1e12
    vectors[201] = 0
    assert play(new_agent(), vectors, labels)[-200:].mean() > 0.9


def test_items_never_shown_are_matched_to_visitors_by_their_vectors():
    rng, agent, right = np.random.default_rng(0), nb.Agent([], seed=0), []
    for _ in range(400):
        items, wanted = rng.normal(size=(4, LENGTH)), rng.integers(4)
        context = {"taste": items[wanted] + rng.normal(size=LENGTH)}
        choice = agent.choose(context, candidates=[{"item": item} for item in items])
        right.append(choice.arm == wanted)
        agent.reward(choice.id, float(right[-1]))
    assert np.mean(right[-100:]) > 0.9


def test_a_one_hot_vector_keeps_a_weight_for_each_element():
    levels = np.random.default_rng(0).integers(LENGTH, size=3000)
    assert play(new_agent(), np.eye(LENGTH)[levels], levels % 2)[-300:].mean() > 0.9


def test_a_crashed_agent_goes_on_exactly_as_it_would_have(tmp_path):
    vectors, labels = topics(300)
    steady, agent = new_agent(), new_agent(path=tmp_path / "a.db", checkpoint_every=130)
    play(steady, vectors, labels)
    play(agent, vectors[:200], labels[:200])
    crash(agent)
    with nb.Agent(path=tmp_path / "a.db") as agent:
        play(agent, vectors[200:], labels[200:])
        assert agent.scores({"text": vectors[0]}) == steady.scores({"text": vectors[0]})


def test_a_log_and_the_agent_read_a_vector_alike():
    agent = new_agent()
    play(agent, *topics(400))
    warmed = new_agent()
    nb.warm_start(warmed, agent.log())
    assert play(warmed, *topics(50, seed=1)).mean() > 0.85
    assert nb.evaluate(agent, agent.log(), method="snips").value > 0.9


@pytest.mark.parametrize("repeats", [1, 150])
def test_no_vector_of_an_erased_visitor_is_left(tmp_path, repeats):
    (vector,), _ = topics(1)

    def is_stored():
        stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        start = vector.tobytes()[:24]
        return start in stored or base64.b64encode(start) in stored

    with new_agent(path=tmp_path / "a.db") as agent:
        play(agent, [vector] * repeats, [0] * repeats, visitor="u1")
    assert is_stored()
    with nb.Agent(path=tmp_path / "a.db") as agent:
        agent.erase("u1")
    assert not is_stored()


def test_a_snapshot_holds_no_vector():
    (vector,), _ = topics(1)
    agent = new_agent()
    play(agent, [vector], [0])
    names = agent._copy_policy().engine
    assert vector.tobytes() in names.write(False)
    assert vector.tobytes()[:8] not in names.write(True)
