"""The linear model's weights, against Bayesian regression worked out in NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from native import probes


def pairs(x):
    return [(index, x[index]) for index in np.flatnonzero(x).tolist()]


def problem(size, rows):
    rng = np.random.default_rng(size)
    X = rng.normal(size=(rows, size)) * (rng.random((rows, size)) < 0.6)
    means, variances = rng.normal(0, 0.3, size), rng.uniform(0.1, 1, size)
    weights = rng.normal(means, np.sqrt(variances))
    return rng, X, means, variances, weights, probes.adaptive.JointWeights(means, variances)


@pytest.mark.parametrize("size", [1, 5, 16, 17, 33, 48, 64])
@pytest.mark.parametrize(("rows", "refits"), [(12, False), (300, True)])
def test_normal_observations_give_the_exact_posterior(size, rows, refits):
    """Each width has its own kernel for the quadratic form."""
    rng, X, means, variances, weights, model = problem(size, rows + 20)
    X, asked = X[:rows], X[rows:]
    targets = X @ weights + rng.normal(0, 0.5, rows)
    for x, target in zip(X, targets, strict=True):
        model.learn_normal(pairs(x), target, 4)
    if refits:
        model.refit()
    covariance = np.linalg.inv(np.diag(1 / variances) + 4 * X.T @ X)
    mean = covariance @ (means / variances + 4 * X.T @ targets)
    found = np.transpose([model.forecast(pairs(x)) for x in asked])
    np.testing.assert_allclose(found[0], asked @ mean, atol=5e-3)
    np.testing.assert_allclose(found[1], np.sum(asked @ covariance * asked, axis=1), rtol=1e-2)


@pytest.mark.parametrize("late_share", [0, 0.5])
def test_clicks_give_about_the_mode_of_the_logistic_posterior(late_share):
    """A late click is first taught as a miss, and then as a success without a trial. Where
    clicks are likelier than not, that leaves it the miss's curvature, which is too high."""
    rng, X, means, variances, weights, model = problem(4, 4000)
    clicks = rng.random(len(X)) < expit(X @ weights)
    late = clicks & (rng.random(len(X)) < late_share)
    for row, x in enumerate(X):
        model.learn_click(pairs(x), float(clicks[row] and not late[row]), 1)
        if late[row]:
            model.learn_click(pairs(x), 1, 0)
    model.refit()

    def loss(w):
        return np.sum(np.logaddexp(0, X @ w) - clicks * (X @ w)) + np.sum(
            (w - means) ** 2 / variances / 2
        )

    mode = minimize(loss, means).x
    slopes = expit(X @ mode) * expit(-X @ mode)
    errors = np.sqrt(np.diag(np.linalg.inv(np.diag(1 / variances) + X.T * slopes @ X)))
    found = np.transpose([model.forecast(pairs(x)) for x in np.eye(4)])
    assert (np.abs(found[0] - mode) < errors).all()
    np.testing.assert_allclose(np.sqrt(found[1]), errors, rtol=0.25 if late_share else 0.1)


@pytest.mark.parametrize(("mean", "deviation"), [(0, 0.3), (1, 0.5), (-2, 1)])
def test_many_arms_give_a_prior_with_their_mean_and_variance(mean, deviation):
    """The grid's variances are a factor of three apart."""
    weights = np.random.default_rng(0).normal(mean, deviation, 40)
    found, variance = probes.adaptive.fit_prior([(weight, 1000) for weight in weights])
    assert found == pytest.approx(weights.mean(), abs=deviation / 6)
    assert 1 / 1.8 < variance / weights.var() < 1.8


def test_the_leader_alone_says_whether_a_feature_is_worth_exploring():
    idle, moving = (probes.adaptive.fit_prior([(weight, 2000)])[1] for weight in (0, 0.6))
    assert idle < 0.005
    assert moving > 0.1
