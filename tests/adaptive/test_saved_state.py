"""AdaptiveBandit's saved state: what was released, what is exact, and what is damaged."""

import json
import lzma
import pickle

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._policies import file_format
from support import FIXTURES


def stream(rounds, n_arms=3, seed=0):
    """A number, a category and a Unix time, with a change at round 500."""
    rng = np.random.default_rng(seed)
    number, category = rng.normal(size=rounds), rng.integers(0, 2, rounds)
    X = np.column_stack([number, category, 1.7e9 + rng.integers(0, 86400, rounds)])
    rewards = np.eye(n_arms)[(number > 0) + category]
    return nb.Stream.from_rewards(X, rewards, shuffle=False, drift=nb.drift.Abrupt(500))


def test_the_first_release_s_file_opens_and_goes_on_learning():
    expected = json.loads((FIXTURES / "adaptive_v1.json").read_text())
    policy = nb.load(FIXTURES / "adaptive_v1.nb")
    leaders = policy.scores(expected["contexts"]).argmax(axis=1)
    np.testing.assert_array_equal(leaders, np.argmax(expected["scores"], axis=1))
    assert [[change.round, change.arm] for change in policy.changes] == expected["changes"]
    assert nb.run(policy, stream(1500, n_arms=4, seed=1)).mean_reward(last=300) > 0.85


def test_that_release_s_private_switches_and_waiting_decisions_are_understood():
    """The pickle holds a policy with a narrow network, and 40 decisions that it had just made."""
    policy, decisions = pickle.loads((FIXTURES / "adaptive_switches_v1.pickle").read_bytes())
    assert policy.config == {"n_features": 2, "n_arms": 2, "seed": 0}
    assert policy.scores(np.eye(2)).argmax(axis=1).tolist() == [0, 1]
    before = policy.scores([1, 0])[0]
    for decision in decisions:
        policy.learn([1, 0], decision, 0.0)
    assert policy.scores([1, 0])[0] < before - 0.1


def test_a_file_of_format_2_opens_and_goes_on_learning(tmp_path):
    path = tmp_path / "policy.nb"
    path.write_bytes(lzma.decompress((FIXTURES / "adaptive_v2.nb.xz").read_bytes()))
    expected = json.loads((FIXTURES / "adaptive_v2.json").read_text())
    policy = nb.load(path)
    np.testing.assert_allclose(policy.scores(expected["contexts"]), expected["scores"], atol=1e-3)
    assert nb.run(policy, stream(1500, seed=1)).mean_reward(last=300) > 0.85


def test_a_policy_of_format_2_that_was_in_the_middle_of_everything_goes_on():
    """It had just reacted to a change, held 20 outcomes back, and awaited these 40."""
    stored = lzma.decompress((FIXTURES / "adaptive_changing_v2.pickle.xz").read_bytes())
    policy, decisions, expected, snapshot = pickle.loads(stored)
    offer = {"candidates": np.diag([1, 2, 3]), "arms": range(3)}
    worker = nb.AdaptiveBandit(2, 3, seed=1)
    worker._engine.read(snapshot, 1e9, True, True)
    for each in (policy, worker):
        scores = [each.scores(x, **offer) for x in np.eye(2)]
        assert np.argmax(scores, axis=1).tolist() == [1, 2]
        np.testing.assert_allclose(np.max(scores, axis=1), np.max(expected, axis=1), atol=0.01)
    assert [change.round for change in policy.changes] == [607]
    for decision in decisions:
        policy.learn([1, 0], decision, 0.0)
    assert policy.scores([1, 0], **offer)[1] < 0.97


def test_a_snapshot_chooses_alike_and_holds_no_context():
    policy, twin = nb.AdaptiveBandit(3, 3, seed=0), nb.AdaptiveBandit(3, 3, seed=1)
    nb.run(policy, stream(700))
    x, offer = [0.3, 1, 1.7e9 + 1234.5], {"candidates": [[1, 0], [0, 2.5], [3, 1]]}
    for reward in (0.0, 1.0) * 20:
        policy.learn(x, policy.choose(x, **offer), reward)
    whole, snapshot = (policy._engine.write(is_snapshot)[1] for is_snapshot in (False, True))
    assert np.float64(x[2]).tobytes() in whole
    assert np.float64(x[2]).tobytes() not in snapshot
    assert len(snapshot) < len(whole) / 3
    twin._engine.read(snapshot, 1e9, True, True)
    for asked in ({}, offer):
        assert twin.probabilities(x, **asked).tolist() == policy.probabilities(x, **asked).tolist()


def test_a_reload_is_exact_after_a_change():
    policy = nb.AdaptiveBandit(3, 3, seed=0)
    nb.run(policy, stream(700))
    twin = pickle.loads(pickle.dumps(policy))
    for each in (policy, twin):
        nb.run(each, stream(200, seed=1))
    assert policy.changes
    assert pickle.dumps(twin) == pickle.dumps(policy)


def test_damage_under_a_valid_checksum_is_refused_or_harmless(tmp_path):
    policy = nb.AdaptiveBandit(3, 3, seed=0)
    nb.run(policy, stream(600))
    path = tmp_path / "policy.nb"
    policy.save(path)
    header, state = file_format.unpack(path.read_bytes())
    rng, refused, short = np.random.default_rng(0), 0, stream(20)
    for place in rng.integers(0, len(state) - 4, 150):
        damaged = bytearray(state)
        damaged[place : place + 4] = rng.bytes(4)
        path.write_bytes(b"".join(file_format.pack(header, bytes(damaged))))
        try:
            loaded = nb.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
            refused += 1
        else:
            nb.run(loaded, short)
            assert loaded.probabilities([0.5, 1, 1.7e9]).sum() == pytest.approx(1)
    assert 15 < refused < 150
