"""Each tuned kernel against its naive twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuralbandit as nb
from native import probes

kernels = probes.kernels
seeds = st.integers(0, 2**32)


def sigmoid(z):
    return np.exp(-np.logaddexp(0, -np.asarray(z, np.float64)))


def padded(values, fill=0):
    return np.pad(values, (0, -len(values) % kernels.lanes), constant_values=fill).astype("f4")


def layer(seed, n_features, packets):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_features) * (rng.random(n_features) < 0.5)
    width = packets * kernels.lanes
    return x, rng.normal(size=(n_features, width)).astype("f4"), rng.normal(size=width).astype("f4")


def test_the_sigmoid_keeps_its_stated_error():
    z = padded(np.linspace(-75, 75, 1_000_001))
    values = z.copy()
    kernels.apply_sigmoid(values, len(z))
    assert np.abs(values - sigmoid(z)).max() < 3e-7
    assert np.abs(values / sigmoid(z) - 1).max() < 1e-5


@pytest.mark.parametrize("z, expected", [(3e38, 1), (np.inf, 1), (-3e38, 0), (-np.inf, 0)])
def test_the_sigmoid_saturates(z, expected):
    values = padded([z])
    kernels.apply_sigmoid(values, 1)
    assert values[0] == pytest.approx(expected, abs=1e-30)


@given(seeds, st.integers(0, 40), st.integers(1, 130))
def test_an_output_ignores_its_neighbours_columns(seed, first, count):
    rng, own = np.random.default_rng(seed), slice(first, first + count)
    w, h = padded(rng.normal(size=own.stop), 5), padded(rng.random(own.stop), 0.7)
    assert kernels.dot(w, h, first, count) == pytest.approx(w[own] @ h[own], abs=1e-5)


def test_backpropagating_through_outputs():
    w, h, errors = np.random.default_rng(0).random((3, 3 * kernels.lanes), "f4")
    weights, deltas = w.copy(), errors.copy()
    kernels.backpropagate_outputs(weights, h, len(h), deltas)
    np.testing.assert_allclose(weights, w + errors * h, atol=1e-6)
    np.testing.assert_allclose(deltas, errors * w * h * (1 - h), atol=1e-6)


@pytest.mark.parametrize("n_features", [1, 20, 100])
@pytest.mark.parametrize("packets", [*range(1, 17), 28, 45])
def test_row_kernels(n_features, packets):
    x, rows, vector = layer(packets, n_features, packets)
    out = np.empty_like(vector)
    kernels.sum_rows(x, rows, vector, out)
    np.testing.assert_allclose(out, x @ rows + vector, atol=2e-5)
    kernels.sum_listed_rows(x, rows, out)
    np.testing.assert_allclose(out, x @ rows, atol=2e-5)

    inputs = np.random.default_rng(0).normal(size=(12, n_features)).astype("f4")
    product = kernels.multiply(inputs, np.vstack([rows, vector]))
    np.testing.assert_allclose(product, inputs @ rows.astype("f8") + vector, atol=5e-5)

    expected = rows + np.outer(x, vector)
    kernels.add_to_rows(x, rows, vector)
    np.testing.assert_allclose(rows, expected, atol=1e-5)


@given(seeds, st.integers(1, 300), st.sampled_from([0, 0.1, 0.5, 1]), st.sampled_from("Bfd"))
def test_finding_the_set_features_of_a_dense_row(seed, n_features, share, dtype):
    class Mirror(nb.Policy):
        def on_choose(self, request):
            self.seen = request.context
            return nb.Decision(0, 1.0)

    rng = np.random.default_rng(seed)
    x = (rng.choice([1, 127, 128, 255], n_features) * (rng.random(n_features) < share)).astype(
        dtype
    )
    mirror = Mirror(n_features, 1)
    for row in (x, x[::-1]):
        mirror.choose(row)
        np.testing.assert_array_equal(mirror.seen, row)
