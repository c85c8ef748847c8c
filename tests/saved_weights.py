"""Reads the paper's policies' weights from their saved state, as docs/formats.md lays it out."""

import io
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuralbandit._policies.model import widths
from neuralbandit._policies.neural_options import models_in

SECTION_HEADER = 22


class State(NamedTuple):
    random: int
    networks: list  # [arm][model][layer]: a row per input, then the biases if any
    log_weights: np.ndarray


def state_of(policy):
    data = io.BytesIO(policy._engine.write()[1])
    data.seek(SECTION_HEADER + 12 + 8 * policy.n_arms)
    random = int.from_bytes(data.read(8), "little")
    data.read(8 * policy.n_arms)  # each arm's count of steps

    def network(model):
        layers = pairwise((policy.n_features, *widths(model), 1))
        shapes = [(inputs + model.bias, units) for inputs, units in layers]
        return [np.frombuffer(data.read(4 * a * b), "<f4").reshape(a, b) for a, b in shapes]

    models = models_in(policy.config)
    networks = [[network(model) for model in models] for _ in range(policy.n_arms)]
    return State(random, networks, np.frombuffer(data.read(), "<f8"))


def flat(layers):
    return np.concatenate([layer.ravel() for layer in layers]).astype(np.float64)
