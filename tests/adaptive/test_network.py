"""The network's kernels against naive twins, and its gradients against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax

from native import probes

parts = probes.adaptive
N_INPUTS, N_ARMS, N_UNITS = 5, 3, 64
SMOOTHING = 0.33
LAYERS = FIRST, SECOND, HEADS, DESCRIPTION = range(4)
widths, seeds = st.sampled_from([32, 64, 96, 256]), st.integers(0, 2**32)


@given(st.lists(st.integers(0, 9), max_size=21), widths, seeds)
def test_dot_rows_is_a_product_with_each_row(rows, width, seed):
    rng = np.random.default_rng(seed)
    matrix, vector = rng.normal(size=(10, width)), rng.normal(size=width)
    found = parts.dot_rows(rows, matrix.ravel(), vector)
    np.testing.assert_allclose(found, matrix[rows] @ vector, atol=1e-4)


@given(st.lists(st.integers(0, 9), max_size=21), st.sampled_from([128, 384]), seeds)
def test_sum_and_dot_rows_is_both_products_with_the_rows(rows, width, seed):
    rng = np.random.default_rng(seed)
    matrix, vector = rng.normal(size=(10, width)), rng.normal(size=width)
    factors = rng.normal(size=len(rows))
    pairs = list(zip(rows, factors, strict=True))
    sums, products = parts.sum_and_dot_rows(pairs, matrix.ravel(), vector)
    np.testing.assert_allclose(sums, factors @ matrix[rows], atol=1e-4)
    np.testing.assert_allclose(products, matrix[rows] @ vector, atol=1e-4)


@given(widths, seeds)
def test_list_positive_keeps_what_is_above_zero(width, seed):
    values = np.random.default_rng(seed).integers(-2, 3, width)
    indices, kept = parts.list_positive(values)
    assert (indices, kept) == (np.flatnonzero(values > 0).tolist(), values[values > 0].tolist())


def log_odds_of(weights, context, description, arm, former):
    """By each head, and the softmax's lead over the mean of the other arms."""
    first, second, heads, tower = weights
    active = np.maximum(sum(value * first[index] for index, value in context), 0)
    hidden = np.maximum(np.append(active, 1) @ second, 0)
    hidden[0] = 1
    shared, of_units, of_arms = np.split((heads @ hidden)[int(former) :: 2], [1, 1 + N_UNITS])
    units = np.maximum(sum((value * tower[i] for i, value in description), 0 * of_units), 0)
    logits = of_arms[1::2]
    return (
        shared[0] + units @ of_units + of_arms[2 * arm],
        logit(softmax(logits)[arm]),
        logits[arm] - np.delete(logits, arm).mean(),
    )


def log_loss(weights, start, examples, independent_share, exclusive_share):
    """After a miss, part of the softmax's move from `start` is a move of its lead."""
    total = 0
    for context, description, arm, reward, offset, weight, former in examples:
        independent, exclusive, lead = log_odds_of(weights, context, description, arm, former)
        _, before, former_lead = log_odds_of(start, context, description, arm, former)
        if expit(before + offset) > reward:
            exclusive += SMOOTHING * ((lead - former_lead) - (exclusive - before))
        for share, log_odds in [(independent_share, independent), (exclusive_share, exclusive)]:
            p = expit(log_odds + offset)
            total -= share * weight * (reward * np.log(p) + (1 - reward) * np.log1p(-p))
    return total


def network_with_batch(exclusive_share):
    rng = np.random.default_rng(0)

    def row(size):
        return [(int(index), rng.normal()) for index in rng.choice(N_INPUTS, size, replace=False)]

    examples = [
        (row(3), row(i % 4), i % N_ARMS, rng.choice([0, 0.25, 1]), *rng.random(2), i % 2 == 0)
        for i in range(12)
    ]
    return parts.Network(N_INPUTS, N_ARMS, examples, exclusive_share), examples


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("exclusive_share", [0, 0.3, 1])
def test_gradients_match_finite_differences(layer, exclusive_share):
    network, examples = network_with_batch(exclusive_share)
    for _ in range(5):  # the heads start at zero, which would hide the layers below
        network.train(0.005, 0)
    weights, gradient = [network.weights(i) for i in LAYERS], network.gradient(layer)
    # Each head descends on its own loss, and the shared layers on the blend.
    shares = (1 - exclusive_share, exclusive_share) if layer in (FIRST, SECOND) else (1, 1)

    def loss_after(move):
        moved = [matrix + move if i == layer else matrix for i, matrix in enumerate(weights)]
        return log_loss(moved, weights, examples, *shares)

    assert np.abs(gradient).max() > 1e-3
    for direction in np.random.default_rng(1).normal(size=(5, *gradient.shape)):
        slope = (loss_after(1e-7 * direction) - loss_after(-1e-7 * direction)) / 2e-7
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-3, abs=1e-4)


def test_steps_match_plain_adam_and_rms_prop():
    network, _ = network_with_batch(0.5)
    rate, decay = 0.01, 0.02
    momentum, squares, typical = [0] * 4, [0] * 4, [0] * 4
    # Of the upper layers, only these rows are sure to be used in every step.
    used = {SECOND: slice(-1, None), HEADS: slice(2)}
    for step in range(1, 5):
        before = [network.weights(i) for i in LAYERS]
        gradients = [network.gradient(i) for i in LAYERS]
        network.train(rate, decay)
        for i, gradient in enumerate(gradients):
            if i in used:
                momentum[i] += 0.1 * (gradient - momentum[i])
                squares[i] += (gradient**2 - squares[i]) / step
                move = 1.75 * momentum[i] / np.sqrt(squares[i] + 1e-12)
            else:
                squares[i] += (np.mean(gradient**2, axis=1, keepdims=True) - squares[i]) / step
                move = gradient / np.sqrt(squares[i] + 0.5 * typical[i] + 1e-12)
                typical[i] += 0.1 * (squares[i].mean() - typical[i])
            rows = used.get(i, slice(None))
            expected = (1 - decay) * before[i] - rate * move
            np.testing.assert_allclose(network.weights(i)[rows], expected[rows], atol=1e-5)
