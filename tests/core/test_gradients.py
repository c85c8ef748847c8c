"""The core's learning step against finite differences of a naive forward pass."""

import copy
import math

import numpy as np
import pytest

import neuralbandit as nb
from saved_weights import flat, state_of

X = np.array([0.8, 0, -1.3, 0.4, 0, 2.0])


def output(layers, weights):
    values = X
    for layer in layers:
        matrix, weights = weights[: layer.size].reshape(layer.shape), weights[layer.size :]
        inputs = np.append(values, 1) if len(matrix) > len(values) else values
        values = 1 / (1 + np.exp(-inputs @ matrix))
    return values.item()


def descent(layers, reward):
    """Minus the gradient of ½(reward - output)²."""
    weights, step = flat(layers), 1e-5

    def loss(shift):
        return 0.5 * (reward - output(layers, weights + shift)) ** 2

    return np.array([loss(-e) - loss(e) for e in step * np.eye(len(weights))]) / (2 * step)


def weights_of(policy, arm):
    return flat(state_of(policy).networks[arm][0])


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("hidden", [1, 5, 37, (4, 3), (17, 9, 2)])
def test_a_step_follows_the_gradient(hidden, bias):
    policy = nb.NeuralBandit1(len(X), 2, hidden=hidden, learning_rate=0.5, bias=bias, seed=3)
    before = state_of(policy).networks
    assert policy.scores(X)[1] == pytest.approx(output(before[1][0], flat(before[1][0])), abs=1e-6)

    policy.learn(X, nb.Decision(1, 1.0), 0.9)
    change = weights_of(policy, 1) - flat(before[1][0])
    np.testing.assert_allclose(change, 0.5 * descent(before[1][0], 0.9), rtol=1e-4, atol=6e-8)
    np.testing.assert_array_equal(weights_of(policy, 0), flat(before[0][0]))


def expected_update(max_weight, rewards):
    """Each arm's change of weights, times its chance of being played."""
    policy = nb.NeuralBandit1(len(X), 3, hidden=4, gamma=0.3, max_weight=max_weight, seed=1)
    decisions = {decision.arm: decision for decision in (policy.choose(X) for _ in range(200))}
    updates = []
    for arm, reward in enumerate(rewards):
        twin = copy.deepcopy(policy)
        twin.learn(X, decisions[arm], reward)
        change = weights_of(twin, arm) - weights_of(policy, arm)
        updates.append(policy.probabilities(X)[arm] * change)
    return np.array(updates), state_of(policy).networks


def test_without_a_cap_the_expected_update_is_that_of_full_information():
    rewards = [1.0, 0.0, 0.2]
    uncapped, networks = expected_update(math.inf, rewards)
    full = [0.1 * descent(networks[arm][0], reward) for arm, reward in enumerate(rewards)]
    np.testing.assert_allclose(uncapped, full, rtol=1e-4, atol=6e-8)
    assert not np.allclose(expected_update(2, rewards)[0], full, atol=1e-4)


def test_greedy_weighting_learns_from_the_greedy_arm_alone():
    policy = nb.NeuralBandit1(len(X), 3, hidden=4, gamma=0.3, weighting="greedy", seed=1)
    decisions = {decision.arm: decision for decision in (policy.choose(X) for _ in range(200))}
    greedy, before = policy.scores(X).argmax(), state_of(policy).networks
    for arm in range(3):
        policy.learn(X, decisions[arm], 1.0)
        step = 0.1 / 0.8 if arm == greedy else 0
        change = weights_of(policy, arm) - flat(before[arm][0])
        np.testing.assert_allclose(change, step * descent(before[arm][0], 1), rtol=1e-4, atol=6e-8)


def test_weights_start_uniform_between_minus_and_plus_a_half():
    weights = weights_of(nb.NeuralBandit1(200, 1, hidden=100, seed=0), 0)
    assert weights.min() > -0.5 and weights.max() <= 0.5
    counts, _ = np.histogram(weights, 10, (-0.5, 0.5))
    np.testing.assert_allclose(counts, len(weights) / 10, rtol=0.1)
