"""The two things that the paper's algorithms are made of: networks, and Exp3."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._policies.model import Model, widths

Array = NDArray[Any]


def sigmoid(z: Array) -> Array:
    result: Array = 1 / (1 + np.exp(np.minimum(-z, 80)))  # float32 overflows a little later
    return result


class Networks:
    """One model's networks. weights[layer][arm] is inputs × units; biases[layer][arm] 1 × units."""

    def __init__(self, model: Model, n_features: int, n_arms: int, rng: np.random.Generator):
        self.model, self.rng = model, rng
        shapes = list(pairwise((n_features, *widths(model), 1)))
        self.weights = [self.drawn((n_arms, inputs, units)) for inputs, units in shapes]
        self.biases = [self.drawn((n_arms, 1, units)) for _, units in shapes if model.bias]

    def drawn(self, shape: tuple[int, ...]) -> Array:
        return 0.5 - self.rng.random(shape, dtype=np.float32)

    def activations(self, x: Array, arms: int | slice) -> list[Array]:
        """Every layer's, from the input `x` (1 × features), for one arm or a slice of them."""
        layers = [x]
        for depth, weights in enumerate(self.weights):
            z = layers[-1] @ weights[arms]
            layers.append(sigmoid(z + self.biases[depth][arms] if self.biases else z))
        return layers

    def scores(self, x: Array) -> Array:
        return self.activations(x, slice(None))[-1].ravel()

    def score(self, x: Array, arm: int) -> float:
        return float(self.activations(x, arm)[-1].item())

    def train(self, x: Array, arm: int, reward: float, weight: float) -> None:
        """One backpropagation step on ½(reward - output)²."""
        *inputs, last = self.activations(x, arm)
        output = last.item()
        step = min(self.model.learning_rate * weight, 1e6)
        delta = np.array([[step * (reward - output) * output * (1 - output)]], dtype=np.float32)
        for depth in reversed(range(len(inputs))):
            below, weights = inputs[depth], self.weights[depth][arm]
            change = np.dot(below.T, delta)
            if self.biases:
                self.biases[depth][arm] += delta
            if depth > 0:
                delta = np.dot(delta, weights.T) * below * (1 - below)
            weights += change

    def add_arm(self) -> None:
        for arrays in (self.weights, self.biases):
            arrays[:] = [np.concatenate([a, self.drawn((1, *a.shape[1:]))]) for a in arrays]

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
        self.log_weights = np.pad(self.log_weights, ((0, 1), (0, 0)))
        self.resets = np.append(self.resets, 0)

    def reset_row(self, row: int) -> None:
        self.log_weights[row] = 0
        self.resets[row] += 1
