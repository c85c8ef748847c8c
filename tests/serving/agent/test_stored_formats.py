"""A journal and a shared store of version 2, each copied while its agent was serving."""

import gzip
import json

import pytest

import neuralbandit as nb
from agents import Clock
from support import FIXTURES


@pytest.mark.parametrize("kind", ["journal", "store"])
def test_version_2_opens(kind, path):
    """They hold rankings, candidates, parts, an erasure, events to replay and an unread message."""
    expected = json.loads((FIXTURES / "agent_v2.json").read_text())[kind]
    path.write_bytes(gzip.decompress((FIXTURES / f"agent_{kind}_v2.db.gz").read_bytes()))
    place = {"path": path} if kind == "journal" else {"storage": f"sqlite:///{path}"}
    with nb.Agent(clock=Clock(29), **place) as agent:
        stats = agent.stats()
        counts = [stats.decisions, stats.rewarded, stats.expired, stats.learnt, stats.held_out]
        assert (counts, len(agent.log())) == (expected["counts"], expected["logged"])
        assert agent.scores({"u": {"n": 1}}) == pytest.approx(expected["scores"])
        assert agent.config["sync"]
        assert not agent.reward(expected["pending"], 1, part="click")
        assert agent.reward(expected["pending"], 0.5)
        assert agent.stats().total_reward == stats.total_reward + 0.75
