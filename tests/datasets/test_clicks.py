import numpy as np

import neuralbandit as nb


def test_click_rates_depend_on_the_segment_alone_and_lie_between_2_and_6_percent():
    X, means = nb.datasets.clicks(rows=2000, seed=3)
    assert X.shape == (2000, 20) and means.shape == (2000, 10)
    assert (X[:, :8].sum(axis=1) == 1).all()
    assert len(np.unique(np.column_stack([X[:, :8], means]), axis=0)) == 8
    assert len(np.unique(means, axis=0)) == 8
    assert 0.02 <= means.min() < 0.025 and 0.055 < means.max() <= 0.06
    np.testing.assert_allclose(X[:, 8:].mean(axis=0), 0.5, atol=0.05)
