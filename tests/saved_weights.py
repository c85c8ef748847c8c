"""Reads the paper's policies' saved weights, as docs/reference/formats.md lays them out."""

import io
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuralbandit._policies.model import widths
from neuralbandit._policies.neural_options import models_in


class State(NamedTuple):
    random: int
    networks: list  # [arm][model][layer]: a row per input, then the biases if any
    log_weights: np.ndarray


def start_of(section, state):
    """Past the section's name, version and length."""
    name = len(section).to_bytes(4, "little") + section.encode()
    return state.index(name) + len(name) + 4 + 8


def state_of(policy):
    state = policy._engine.write()[1]
    data = io.BytesIO(state)
    data.seek(start_of("neural policy", state))
    random = int.from_bytes(data.read(8), "little")
    data.seek(start_of("networks", state))

    def network(model):
        layers = pairwise((policy.n_features, *widths(model), 1))
        shapes = [(inputs + model.bias, units) for inputs, units in layers]
        return [np.frombuffer(data.read(4 * a * b), "<f4").reshape(a, b) for a, b in shapes]

    models = models_in(policy.config)
    networks = [[network(model) for model in models] for _ in range(policy.n_arms)]
    log_weights = b""
    while rest := data.read():
        data = io.BytesIO(rest[start_of("exp3", rest) :])
        log_weights += data.read(8 * len(models))
    return State(random, networks, np.frombuffer(log_weights, "<f8"))


def flat(layers):
    return np.concatenate([layer.ravel() for layer in layers]).astype(np.float64)
