"""The network's kernels against naive twins, and its gradients against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from neuralbandit._core import core

parts = core.adaptive
N_INPUTS, N_ARMS, WIDTH = 5, 3, 64
widths, seeds = st.sampled_from([64, 128, 192, 256]), st.integers(0, 2**32)
rows = st.lists(st.integers(0, 9), max_size=21)


@given(rows, widths, seeds)
def test_combine_rows_is_a_weighted_sum(indices, width, seed):
    rng = np.random.default_rng(seed)
    matrix, values = rng.normal(size=(10, width)), rng.normal(size=len(indices))
    found = parts.combine_rows(list(zip(indices, values, strict=True)), matrix.ravel(), width)
    np.testing.assert_allclose(found, values @ matrix[indices], atol=1e-4)


@given(rows, widths, seeds)
def test_dot_rows_is_a_product_with_each_row(indices, width, seed):
    rng = np.random.default_rng(seed)
    matrix, vector = rng.normal(size=(10, width)), rng.normal(size=width)
    found = parts.dot_rows([(index, 0) for index in indices], matrix.ravel(), vector)
    np.testing.assert_allclose(found, matrix[indices] @ vector, atol=1e-4)


@given(widths, seeds)
def test_list_positive_keeps_what_is_above_zero(width, seed):
    values = np.random.default_rng(seed).integers(-2, 3, width).tolist()
    assert parts.list_positive(values) == [(i, v) for i, v in enumerate(values) if v > 0]


def log_loss(weights, examples, independent_share, exclusive_share):
    first, second, heads = weights
    total = 0
    for pairs, arm, reward, former in examples:
        active = np.maximum(sum(value * first[index] for index, value in pairs), 0)
        hidden = np.maximum(np.append(active, 1) @ second, 0)
        hidden[0] = 1
        logits = (heads @ hidden).reshape(N_ARMS, 2, 2)[:, int(former)]
        for share, p in [
            (independent_share, expit(logits[arm, 0])),
            (exclusive_share, softmax(logits[:, 1])[arm]),
        ]:
            total -= share * (reward * np.log(p) + (1 - reward) * np.log1p(-p))
    return total


def network_with_batch(exclusive_share):
    rng = np.random.default_rng(0)
    options = core.AdaptiveOptions()
    options.first_width = options.second_width = WIDTH
    network = parts.Network(N_INPUTS, N_ARMS, options)
    examples = [
        (
            [(int(index), rng.normal()) for index in rng.choice(N_INPUTS, 3, replace=False)],
            i % N_ARMS,
            rng.choice([0, 0.25, 1]),
            i % 2 == 0,
        )
        for i in range(12)
    ]
    network.add_batch(examples, exclusive_share)
    return network, examples


@pytest.mark.parametrize("layer", range(3))
@pytest.mark.parametrize("exclusive_share", [0, 0.3, 1])
def test_gradients_match_finite_differences(layer, exclusive_share):
    network, examples = network_with_batch(exclusive_share)
    for _ in range(5):  # the heads start at zero, which would hide the layers below
        network.train(0.02, 0)
    weights = [np.reshape(network.weights(i), (-1, WIDTH)) for i in range(3)]
    gradient = np.reshape(network.gradient(0, layer), (-1, WIDTH))
    # Each head descends on its own loss, and the shared layers on the blend.
    shares = (1, 1) if layer == 2 else (1 - exclusive_share, exclusive_share)

    def loss_after(move):
        moved = [matrix + move if i == layer else matrix for i, matrix in enumerate(weights)]
        return log_loss(moved, examples, *shares)

    assert np.abs(gradient).max() > 1e-3
    for direction in np.random.default_rng(1).normal(size=(10, *gradient.shape)):
        slope = (loss_after(1e-7 * direction) - loss_after(-1e-7 * direction)) / 2e-7
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-3, abs=1e-4)


def test_steps_match_plain_adam_and_rms_prop():
    network, _ = network_with_batch(0.5)
    rate, decay = 0.01, 0.02
    momentum, squares, typical = [0, 0, 0], [0, 0, 0], 0
    for step in range(1, 5):
        before = [np.reshape(network.weights(i), (-1, WIDTH)) for i in range(3)]
        gradients = [np.reshape(network.gradient(0, i), (-1, WIDTH)) for i in range(3)]
        network.train(rate, decay)
        for i, gradient in enumerate(gradients):
            if i == 0:
                squares[i] += (np.mean(gradient**2, axis=1, keepdims=True) - squares[i]) / step
                move = gradient / np.sqrt(squares[i] + 0.5 * typical + 1e-14)
                typical += 0.1 * (squares[i].mean() - typical)
            else:
                momentum[i] += 0.1 * (gradient - momentum[i])
                squares[i] += (gradient**2 - squares[i]) / step
                move = 1.5 * momentum[i] / np.sqrt(squares[i] + 1e-14)
            # Of the second layer, only the bias's row is sure to be used in every step.
            rows = slice(-1, None) if i == 1 else slice(None)
            after = np.reshape(network.weights(i), (-1, WIDTH))
            expected = (1 - decay) * before[i] - rate * move
            np.testing.assert_allclose(after[rows], expected[rows], atol=1e-5)
