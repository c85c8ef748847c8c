import functools
import os

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, problem


def test_each_result_is_that_of_a_plain_run(comparison, policies, make_stream, contents):
    expected = {
        name: [
            nb.run(make(N_FEATURES, N_ARMS, seed=seed), make_stream(seed=seed)) for seed in range(3)
        ]
        for name, make in policies.items()
    }
    assert contents(comparison) == contents(expected)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_results_do_not_depend_on_the_workers(backend, comparison, policies, make_stream, contents):
    with joblib.parallel_config(backend):
        assert contents(nb.compare(policies, make_stream, seeds=3, n_jobs=2)) == contents(
            comparison
        )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_workers_play_a_large_table_from_shared_memory(form, contents):
    contexts, labels = problem(50_000)
    table, parent = form(contexts), os.getpid()

    def make_stream(seed):
        values = table.data if sparse.issparse(table) else np.asarray(table)
        assert os.getpid() == parent or not values.flags.writeable
        return nb.Stream.from_labels(table, labels, rounds=1000, seed=seed)

    compare = functools.partial(nb.compare, {"linear": nb.baselines.LinUCB}, make_stream, seeds=2)
    assert contents(compare(n_jobs=2)) == contents(compare(n_jobs=1))


def test_seeds_may_be_listed(comparison, policies, make_stream):
    listed = nb.compare(policies, make_stream, seeds=[2, 0], n_jobs=1)
    assert [each.regret for each in listed["linear"]] == [
        comparison["linear"][seed].regret for seed in (2, 0)
    ]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failed_run_is_named_and_the_others_are_kept(n_jobs, make_stream, tmp_path):
    def fragile(n_features, n_arms, seed):
        return nb.baselines.Exp3(n_features, n_arms, gamma=1 / abs(seed - 1), seed=seed)

    policies = {"fragile": fragile, "sound": nb.baselines.Exp3}
    message = "'fragile' failed with seed 1: ZeroDivisionError.*5 of 6 runs finished"
    with pytest.raises(nb.CompareError, match=message) as caught:
        nb.compare(policies, make_stream, seeds=3, n_jobs=n_jobs, folder=tmp_path)
    assert "in fragile" in str(caught.value.__cause__)
    assert caught.value.finished.to_frame().seed.tolist() == [0, 2, 0, 1, 2]
    assert len(list(tmp_path.iterdir())) == 5


def test_a_worker_that_dies_is_reported(make_stream):
    policies = {"fatal": lambda n_features, n_arms, seed: os._exit(1)}
    with (
        joblib.parallel_config("loky"),
        pytest.raises(nb.CompareError, match="a worker died.*'fatal' with seed 0"),
    ):
        nb.compare(policies, make_stream, seeds=2, n_jobs=2)


def test_a_stream_that_ignores_its_seed_is_refused(policies):
    with pytest.raises(ValueError, match="met different streams for seed 0"):
        nb.compare(policies, lambda seed: nb.Stream.from_labels(*problem(50)), n_jobs=1)


def test_a_policy_that_would_carry_over_between_runs_is_refused(make_stream):
    policy = nb.baselines.Exp3(N_FEATURES, N_ARMS)
    with pytest.raises(nb.CompareError, match="a new policy each time"):
        nb.compare({"same": lambda *sizes, seed: policy}, make_stream, seeds=2, n_jobs=1)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"policies": [nb.NeuralBandit1]}, TypeError, "must map names"),
        ({"policies": {}}, ValueError, "at least one"),
        ({"policies": {1: nb.NeuralBandit1}}, TypeError, "must be text"),
        ({"policies": {"a": nb.NeuralBandit1(6, 4)}}, TypeError, "needs a new policy"),
        ({"make_stream": nb.Stream.from_labels(*problem(9))}, TypeError, "a function of"),
        ({"make_stream": lambda seed: problem(9)}, nb.CompareError, "returned tuple"),
        ({"policies": {"a": lambda *sizes, seed: None}}, nb.CompareError, "must be a Policy"),
        ({"seeds": 0}, ValueError, "seeds must be between"),
        ({"seeds": 2.0}, TypeError, "seeds must be an integer"),
        ({"seeds": []}, ValueError, "between 1 and"),
        ({"seeds": range(10**12)}, ValueError, "between 1 and 10,000"),
        ({"seeds": [1, 1]}, ValueError, "twice"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"folder": __file__}, OSError, "not a folder"),
    ],
)
def test_a_mistake_is_named(change, error, message, policies, make_stream):
    call = functools.partial(nb.compare, policies=policies, make_stream=make_stream, n_jobs=1)
    with pytest.raises(error, match=message):
        call(**change)


def test_progress_counts_runs_on_standard_error(policies, make_stream, capsys):
    nb.compare(policies, make_stream, seeds=1, n_jobs=1)
    assert capsys.readouterr() == ("", "")
    nb.compare(policies, make_stream, seeds=1, n_jobs=1, progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "0/2" in err


@pytest.mark.parametrize("unit", [1e-6, 1e20])
def test_rewards_in_any_unit_are_compared_printed_and_saved(unit, tmp_path):
    contexts = np.eye(2)[np.arange(100) % 2]
    latencies = -unit * (3 - 2 * contexts)

    def make_stream(seed):
        return nb.Stream.from_rewards(contexts, latencies, rounds=500, seed=seed)

    comparison = nb.compare({"adaptive": nb.AdaptiveBandit}, make_stream, seeds=1, n_jobs=1)
    (result,) = comparison["adaptive"]
    assert result.oracle_reward / unit == pytest.approx(-500)
    assert 0 < result.regret / unit < 100
    printed = str(comparison).partition("the oracle earns ")[2].split()[0]
    assert float(printed) / unit == pytest.approx(-1)
    comparison.save(tmp_path / "runs.nbr")
    assert nb.Comparison.load(tmp_path / "runs.nbr")["adaptive"][0].regret == result.regret
    with pytest.raises(nb.CompareError, match=r"needs rewards in \[0, 1\].*AdaptiveBandit"):
        nb.compare({"linear": nb.baselines.LinUCB}, make_stream, seeds=1, n_jobs=1)
