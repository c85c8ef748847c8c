"""Files and decisions that were altered, checksum and all, are refused or harmless.

`scripts/sanitize address --mutations 1000 -k fuzz` runs many more, under the sanitizers.
"""

import contextlib
import copy
import functools
import operator
import random
import struct

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._policies import file_format
from neuralbandit._policies.native import from_bytes, to_bytes
from support import X, problem

INTEGERS = [0, 1, 2, 3, 7, 64, 255, 1000, 65536, 2**24, 2**31 - 1, -1, -2, -(2**31)]
REALS = [0.0, -1.0, 0.5, 1.0, 1e-45, 1e-30, 1e30, 3e38, -3e38, np.inf, -np.inf, np.nan]
PATTERNS = [
    *(struct.pack("<i", value) for value in INTEGERS),
    *(struct.pack("<q", value) for value in [*INTEGERS, 2**32, 2**63 - 1, -(2**63)]),
    *(struct.pack("<f", value) for value in REALS),
    *(struct.pack("<d", value) for value in [*REALS, 5e-324, 1e308, -1e308]),
]
SETTINGS = [*INTEGERS[:6], -1, 2**70, *REALS, None, True, "", "greedy", [], [1, 2], {}, [{}]]


def likely_counts(data):
    """Offsets of small integers, at any alignment. Most other bytes are only weights."""
    octets = np.frombuffer(data, np.uint8)
    return np.flatnonzero((octets[:-3] != 0) & (octets[2:-1] == 0) & (octets[3:] == 0)).tolist()


def mutated(data, counts, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        end = len(data)
        anywhere, near = rng.randint(0, end), rng.randint(0, min(end, 200))
        at = rng.choice([anywhere, near, end - near, rng.choice(counts or [0])])
        match rng.randrange(10):
            case 0:
                del data[at : at + rng.choice([1, 4, 8, end])]
            case 1:
                data[at:at] = rng.choice(PATTERNS)
            case 2 | 3 if at < end:
                data[at] = (data[at] + rng.choice([1, -1, 128])) % 256
            case _:
                pattern = rng.choice(PATTERNS)
                data[at : at + len(pattern)] = pattern
    return bytes(data)


def paths_in(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths_in(value[key], (*path, key))


def with_a_setting_changed(header, rng):
    header = copy.deepcopy(header)
    *parents, key = rng.choice(list(paths_in(header)))
    functools.reduce(operator.getitem, parents, header)[key] = rng.choice(SETTINGS)
    return header


def exercise(policy):
    contexts = np.resize(problem(40)[0], (40, policy.n_features))
    for turn, x in enumerate(contexts):
        decision = policy.choose(x)
        assert 0 <= decision.arm < policy.n_arms
        policy.learn(x, decision, turn % 2)
    assert policy.probabilities(contexts).shape == policy.scores(contexts).shape
    policy.reset_arm(policy.add_arm() - 1)
    to_bytes(policy)


@pytest.fixture
def cases(request, in_core):
    if not in_core:
        pytest.skip("a policy written in Python is not saved, and cannot crash")
    return map(random.Random, range(request.config.getoption("--mutations")))


def test_fuzzed_files(cases, policy):
    header, state = file_format.unpack(to_bytes(policy))
    counts, refused = likely_counts(state), 0
    for rng in cases:
        if rng.random() < 0.2:
            parts = with_a_setting_changed(header, rng), bytes(state)
        else:
            parts = header, mutated(state, counts, rng)
        try:
            exercise(from_bytes(b"".join(file_format.pack(*parts))))
        except ValueError:
            refused += 1
    assert refused > 0
    exercise(from_bytes(b"".join(file_format.pack(header, bytes(state)))))  # so not all are refused


def test_fuzzed_decisions(cases, policy):
    for rng in cases:
        version, arm, probability, memo = policy.choose(X).__getstate__()
        decision = nb.Decision(arm, probability)
        decision.__setstate__((version, arm, probability, mutated(memo, [], rng)))
        with contextlib.suppress(ValueError):
            policy.learn(X, decision, rng.choice([0.0, 1.0]))
    assert policy.probabilities(X).sum() == pytest.approx(1)


def test_fuzzed_decisions_of_a_ranking(cases, policy, takes_candidates):
    offer = {"candidates": np.eye(3), "arms": [2, 0, 1]} if takes_candidates else {}
    for rng in cases:
        decision = policy.rank(X, 2, **offer)[1]
        state = list(decision.__getstate__())
        index, value = rng.choice(INTEGERS), rng.choice(REALS)
        field = rng.choice([4, 5, 6, 7])  # the position, the arm, and the description's two parts
        state[field] = [index, index, [index], [value]][field - 4]
        decision.__setstate__(tuple(state))
        with contextlib.suppress(ValueError):
            policy.learn(X, decision, rng.choice([0.0, 1.0]))
    assert policy.probabilities(X, **offer).sum() == pytest.approx(1)
