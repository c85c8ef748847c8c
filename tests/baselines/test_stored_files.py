"""What the first release stored for each baseline, and what damage to it can do."""

import json

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._policies import file_format
from neuralbandit._policies.native import from_bytes
from support import FIXTURES

FOLDERS = {1: "baselines_v1", 2: "policies_v2"}
FOLDER = FIXTURES / FOLDERS[1]
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
X = [1, 0, 1, 1]
OFFER = {"candidates": [[1.0], [2.0]], "arms": [0, 1]}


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


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", EXPECTED)
def test_damage_behind_a_valid_checksum_is_refused_or_harmless(name, version):
    header, state = file_format.unpack((FIXTURES / FOLDERS[version] / f"{name}.nb").read_bytes())
    form = file_format.Format(file_format.MAGIC, version, "policy")
    refused = harmless = 0
    for damaged in damaged_states(bytes(state)):
        try:
            policy = from_bytes(b"".join(file_format.pack(header, damaged, form)))
        except ValueError:
            refused += 1
            continue
        harmless += 1
        for x in (X, [0, 1, 0, 0], X):
            policy.learn(x, policy.choose(x), 1.0)
        assert np.isfinite(policy.scores(X)).all()
        assert policy.probabilities(X).sum() == pytest.approx(1)
        if isinstance(policy, (nb.baselines.LinUCB, nb.baselines.ContextualThompson)):
            policy.learn(X, policy.rank(X, 2, **OFFER)[1], 1.0)
            assert np.isfinite(policy.scores(X, **OFFER)).all()
    assert refused > 2 and harmless > 2
