import functools
import gzip
from pathlib import Path

import numpy as np
import pooch
import pytest

import neuralbandit as nb


def test_the_synthetic_problem_depends_on_its_first_three_features_alone():
    X, means = nb.datasets.synthetic(rows=2000, seed=4)
    assert X.shape == (2000, 20) and means.shape == (2000, 10)
    assert len(np.unique(np.column_stack([X[:, :3], means]), axis=0)) == 8
    assert len(np.unique(means, axis=0)) == 8


def test_its_means_follow_a_clipped_pareto_law():
    tables = (nb.datasets.synthetic(rows=200, seed=seed)[1] for seed in range(100))
    means = np.concatenate([np.unique(table, axis=0) for table in tables])
    for level in (0.1, 0.5, 1):
        assert (means >= level).mean() == pytest.approx((1 + level) ** -5, abs=0.02)
    assert means.min() >= 0 and means.max() == 1


def test_covertype_is_binned_as_in_the_paper(shared_data):
    X, y = nb.datasets.covertype()
    assert X.shape == (581_012, 94) and set(np.unique(y)) == set(range(7))
    assert (X.sum(axis=1) == 12).all()
    np.testing.assert_allclose(X[:, :50].mean(axis=0), 0.2, atol=0.04)
    result = nb.run(nb.NeuralBandit1(94, 7, hidden=1), nb.Stream.from_labels(X, y, seed=0))
    assert result.oracle_reward / result.rounds == pytest.approx(0.9335, abs=1e-4)


def test_covertype_is_read_from_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURALBANDIT_DATA", str(tmp_path))
    row = [*range(-3, 51), 7]
    (tmp_path / "covtype.data.gz").write_bytes(gzip.compress(",".join(map(str, row)).encode()))
    X, y = nb.datasets.covertype("raw")
    assert (X.tolist(), y.tolist()) == ([row[:-1]], [6])


@pytest.mark.parametrize(
    "content",
    [b"plain text", gzip.compress(b"1,2,3"), gzip.compress(b"1,")[:-9]],
    ids=["not gzip", "too few columns", "cut short"],
)
def test_a_damaged_copy_is_named(tmp_path, monkeypatch, content):
    monkeypatch.setenv("NEURALBANDIT_DATA", str(tmp_path))
    (tmp_path / "covtype.data.gz").write_bytes(content)
    with pytest.raises(ValueError, match="covtype.data.gz"):
        nb.datasets.covertype()


def offline(url, file, *_):
    raise ConnectionError


def behind_a_proxy(url, file, *_):
    Path(file).write_text("<html>Please log in</html>")


@pytest.mark.parametrize("download", [offline, behind_a_proxy])
def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch, download):
    monkeypatch.setenv("NEURALBANDIT_DATA", str(tmp_path))
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path)
    monkeypatch.setattr("pooch.retrieve", functools.partial(pooch.retrieve, downloader=download))
    with pytest.raises(OSError, match="set NEURALBANDIT_DATA"):
        nb.datasets.covertype()
