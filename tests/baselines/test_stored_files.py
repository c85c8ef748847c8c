"""What the first release stored for each baseline, and what damage to it can do."""

import json

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._policies import file_format
from neuralbandit._policies.native import from_bytes
from support import FIXTURES

FOLDER = FIXTURES / "baselines_v1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
X = [1, 0, 1, 1]


def test_every_baseline_has_a_file():
    assert {each["kind"] for each in EXPECTED.values()} == set(nb.baselines.__all__)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_baseline_opens_whole(name):
    policy, expected = nb.load(FOLDER / f"{name}.nb"), EXPECTED[name]
    assert type(policy) is getattr(nb.baselines, expected["kind"])
    assert policy.config.items() >= expected["config"].items()
    np.testing.assert_allclose(policy.scores(X), expected["scores"], atol=1e-5)
    np.testing.assert_allclose(policy.probabilities(X), expected["probabilities"], atol=1e-5)


def damaged_states(state):
    yield state[:-1]
    yield state + b"\0"
    extremes = [np.float64(value).tobytes() for value in (1e300, -1e29, 1e-300, 0)]
    extremes += [np.float32(3e38).tobytes(), b"\xff" * 4, b"\x01\0\0\0"]
    for at in range(0, len(state), 4):
        for extreme in extremes:
            yield (state[:at] + extreme + state[at + len(extreme) :])[: len(state)]


@pytest.mark.parametrize("name", EXPECTED)
def test_damage_behind_a_valid_checksum_is_refused_or_harmless(name):
    header, state = file_format.unpack((FOLDER / f"{name}.nb").read_bytes())
    refused = 0
    for damaged in damaged_states(bytes(state)):
        try:
            policy = from_bytes(b"".join(file_format.pack(header, damaged)))
        except ValueError:
            refused += 1
            continue
        for x in (X, [0, 1, 0, 0], X):
            policy.learn(x, policy.choose(x), 1.0)
        assert np.isfinite(policy.scores(X)).all()
        assert policy.probabilities(X).sum() == pytest.approx(1)
    assert refused > 2
