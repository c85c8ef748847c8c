"""The two things that the paper's algorithms are made of: networks, and Exp3."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._policies.model import Model, widths

Array = NDArray[Any]


_HALF, _ONE = np.array(0.5, np.float32), np.array(1, np.float32)  # quicker than Python numbers


def sigmoid(z: Array) -> Array:
    result: Array = _HALF + _HALF * np.tanh(_HALF * z)  # this form cannot overflow
    return result


def appended(array: Array, row: Any) -> Array:
    """With one more row. It is a view of an array that has room for more, so few calls copy."""
    room, size = array.base, len(array)
    if not (
        isinstance(room, np.ndarray) and room.shape[1:] == array.shape[1:] and len(room) > size
    ):
        room = np.concatenate([array, array])
    room[size] = row
    return room[: size + 1]


class Networks:
    """One model's networks. Every array has the arm as its first axis."""

    def __init__(self, model: Model, n_features: int, n_arms: int, rng: np.random.Generator):
        self.model, self.rng = model, rng
        *hidden, (top, _) = shapes = list(pairwise((n_features, *widths(model), 1)))
        self.weights = [self.drawn((n_arms, *shape)) for shape in [*hidden, (top,)]]
        self.biases = [self.drawn((n_arms, units)) for _, units in shapes if model.bias]

    def drawn(self, shape: tuple[int, ...]) -> Array:
        return 0.5 - self.rng.random(shape, dtype=np.float32)

    def scores(self, x: Array) -> Array:
        """Every arm's output at once."""
        layer = x[None]
        for depth, weights in enumerate(self.weights):
            z = layer @ (weights if weights.ndim == 3 else weights[:, :, None])
            layer = sigmoid(z + self.biases[depth][:, None] if self.biases else z)
        return layer.ravel()

    def forward(self, x: Array, arm: int) -> tuple[float, list[Array]]:
        """One arm's output, and the input of each of its layers."""
        inputs = [x]
        for depth, weights in enumerate(self.weights[:-1]):
            z = inputs[-1].dot(weights[arm])
            inputs.append(sigmoid(z + self.biases[depth][arm] if self.biases else z))
        logit = float(inputs[-1].dot(self.weights[-1][arm]))
        if self.biases:
            logit += self.biases[-1].item(arm)
        return 0.5 + 0.5 * math.tanh(0.5 * logit), inputs

    def train(self, x: Array, arm: int, reward: float, weight: float) -> None:
        """One backpropagation step on ½(reward - output)²."""
        output, inputs = self.forward(x, arm)
        step = min(self.model.learning_rate * weight, 1e6)
        delta: Any = step * (reward - output) * output * (1 - output)
        for depth in reversed(range(len(inputs))):
            below, weights = inputs[depth], self.weights[depth][arm]
            if self.biases:
                self.biases[depth][arm] += delta
            if weights.ndim == 1:  # the output unit
                change = delta * below
                delta = change * weights * (_ONE - below)
            else:
                change = below[:, None].dot(delta[None])
                if depth > 0:
                    delta = weights.dot(delta) * below * (_ONE - below)
            weights += change

    def add_arm(self) -> None:
        for arrays in (self.weights, self.biases):
            arrays[:] = [appended(a, self.drawn(a.shape[1:])) for a in arrays]

    def reset_arm(self, arm: int) -> None:
        for array in self.weights + self.biases:
            array[arm] = self.drawn(array.shape[1:])


class Exp3:
    """Independent Exp3 distributions over the models, one a row."""

    def __init__(self, n_rows: int, n_models: int, gamma: float) -> None:
        self.gamma = gamma
        self.log_weights = np.zeros((n_rows, n_models))
        self.resets = np.zeros(n_rows, dtype=int)

    def probabilities(self) -> Array:
        weights = np.exp(self.log_weights - self.log_weights.max(axis=1, keepdims=True))
        shares: Array = weights / weights.sum(axis=1, keepdims=True)
        return (1 - self.gamma) * shares + self.gamma / len(weights[0])

    def draw(self, rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A model for each of the rows, and the probabilities with which they were drawn."""
        probabilities = self.probabilities()[rows]
        passed = probabilities.cumsum(axis=1)[:, :-1] <= rng.random((len(rows), 1))
        models = passed.sum(axis=1)
        return models, probabilities[np.arange(len(rows)), models]

    def credit(self, rows: Any, models: Any, drawn_with: Any, reward: Any) -> None:
        n_models = self.log_weights.shape[1]
        self.log_weights[rows, models] += self.gamma * reward / (drawn_with * n_models)

    def add_row(self) -> None:
        self.log_weights = appended(self.log_weights, 0)
        self.resets = appended(self.resets, 0)

    def reset_row(self, row: int) -> None:
        self.log_weights[row] = 0
        self.resets[row] += 1
