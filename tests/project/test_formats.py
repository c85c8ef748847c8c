"""What tests/make_fixtures.py stored under each release gives the answers that it gave then."""

import json
import lzma
import pickle

import numpy as np
import pytest

import neuralbandit as nb
from agents import Clock
from make_fixtures import BEST, END, X, answers_of, place_of
from support import FIXTURES


def stored(name):
    """Runs a test on each release's file of this name."""
    files = sorted(FIXTURES.glob(f"format_*/{name}.xz"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda it: f"{it.parent.name}-{it.stem}")


def unpacked(file):
    return lzma.decompress(file.read_bytes())


def answers(file):
    return json.loads(file.with_name("answers.json").read_text())[file.name.partition(".")[0]]


@stored("*.db")
def test_an_agent_that_was_killed_opens_whole(file, tmp_path):
    """It has open windows, a hold-out, described arms, an erasure, and in a store unread calls."""
    expected, path, clock = answers(file), tmp_path / "agent.db", Clock(END)
    pending, scores = expected.pop("pending"), expected.pop("scores")
    path.write_bytes(unpacked(file))
    with nb.Agent(clock=clock, **place_of(file.name.partition(".")[0], path)) as agent:
        found = answers_of(agent)
        for country, now in found.pop("scores").items():
            # The learner of format 2 had other models, so only its conclusions carry over.
            assert np.argmax(now) == np.argmax(scores[country])
            if file.parent.name != "format_2":
                assert now == pytest.approx(scores[country], rel=0.02)
        assert (found, agent.config["sync"]) == (expected, True)
        assert [agent.reward(pending, 1, part=part) for part in ("click", "order")] == [False, True]
        n_learnt, clock.now = agent.stats().learnt, END + 100
        agent.flush()
        stats = agent.stats()
        assert (stats.pending, stats.rejected, stats.dropped) == (0, 0, 0)
        assert stats.learnt - n_learnt == len(agent.log()) - len(found["logged"]) > 30
        assert agent.erase("last") == 1


@stored("policy.nb")
def test_a_saved_policy_learns_from_its_pickled_decision(file, tmp_path):
    (tmp_path / "policy.nb").write_bytes(unpacked(file))
    policy = nb.load(tmp_path / "policy.nb")
    before = policy.scores(X)
    np.testing.assert_allclose(before, answers(file), atol=1e-2)
    decision = pickle.loads(unpacked(file.with_name("decision.pickle.xz")))
    policy.learn(X, decision, 0.0)
    assert policy.scores(X)[decision.arm] < before[decision.arm]


@stored("river.pickle")
def test_a_river_policy_knows_what_it_had_learnt(file):
    policy, arms = pickle.loads(unpacked(file)), list(BEST.values())
    assert [policy.pull(arms, {"country": country}) for country in BEST] == arms


@stored("coba.pickle")
def test_a_coba_learner_knows_what_it_had_learnt(file):
    learner, arms = pickle.loads(unpacked(file)), list(BEST.values())
    assert [learner.predict({"country": country}, arms)[0] for country in BEST] == arms
