"""From the same weights and the same draws, the core and the NumPy reference stay together."""

import math

import numpy as np
import pytest

import neuralbandit as nb
from saved_weights import flat, state_of

MODELS = [nb.Model(1, 1.0), nb.Model(21, 0.1, bias=True), nb.Model((5, 3), 0.5, bias=True)]
TOLERANCE = 1e-4


class SplitMix64:
    """The core's generator, with the one method of NumPy's that the reference draws from."""

    def __init__(self, state):
        self.state = state

    def random(self, shape=None):
        if shape is not None:
            return np.reshape([self.random() for _ in range(math.prod(shape))], shape)
        self.state = bits = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return ((bits ^ bits >> 31) >> 11) / 2**53


def copy_state(policy, reference):
    state = state_of(policy)
    reference._rng = SplitMix64(state.random)
    for arm, models in enumerate(state.networks):
        for networks, layers in zip(reference._models, models, strict=True):
            for depth, layer in enumerate(layers):
                weights = networks.weights[depth][arm]
                weights[:] = layer[: len(weights)].reshape(weights.shape)
                if networks.biases:
                    networks.biases[depth][arm] = layer[-1]
    if state.log_weights.size:
        reference._exp3.log_weights.flat = state.log_weights


def reference_weights(reference, arm):
    return flat(
        arrays[depth][arm]
        for networks in reference._models
        for depth in range(len(networks.weights))
        for arrays in (networks.weights, networks.biases)
        if arrays
    )


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize(
    "weighting", [{}, {"weighting": "greedy"}, {"max_weight": math.inf}], ids=str
)
@pytest.mark.parametrize(
    "name, options",
    [
        ("NeuralBandit1", {}),
        ("NeuralBandit1", {"hidden": (18, 4), "bias": True}),
        ("NeuralBandit2", {"models": MODELS}),
        ("NeuralBandit3", {"models": MODELS}),
        ("NeuralBandit2", {}),
        ("NeuralBandit3", {}),
    ],
)
def test_round_by_round(name, options, weighting):
    options = {"gamma": 0.4, "seed": 5, **options, **weighting}
    policy, reference = (getattr(home, name)(9, 4, **options) for home in (nb, nb.reference))
    copy_state(policy, reference)
    rng = np.random.default_rng(0)
    near_ties = 0
    for round_ in range(80):
        x = rng.normal(size=9) * (rng.random(9) < 0.7)
        available = [0, 2, 3] if round_ % 4 == 0 else None
        assert_close(policy.scores(x), reference.scores(x))
        if np.diff(np.sort(reference._all_scores(x.astype("f4")), axis=None)).min() < 1e-6:
            near_ties += 1
            continue
        assert_close(policy.probabilities(x, available), reference.probabilities(x, available))

        ours, theirs = policy.choose(x, available), reference.choose(x, available)
        assert ours.arm == theirs.arm
        assert_close(ours.probability, theirs.probability)

        reward = rng.random()
        policy.learn(x, ours, reward)
        reference.learn(x, theirs, reward)
        layers = [layer for model in state_of(policy).networks[ours.arm] for layer in model]
        assert_close(flat(layers), reference_weights(reference, ours.arm))
        if name != "NeuralBandit1":
            assert_close(policy.model_probabilities, reference.model_probabilities)
    assert near_ties < 50  # uncapped steps saturate some of the networks


@pytest.mark.parametrize("share_set", [0.05, 1])
@pytest.mark.parametrize("name", ["NeuralBandit1", "NeuralBandit2", "NeuralBandit3"])
def test_batch_scores(name, share_set):
    options = {"bias": True} if name == "NeuralBandit1" else {"models": MODELS}
    policy, reference = (
        getattr(home, name)(40, 3, **options, seed=0) for home in (nb, nb.reference)
    )
    copy_state(policy, reference)
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 40)) * (rng.random((150, 40)) < share_set)
    assert_close(policy.scores(X), reference.scores(X))
