import functools

import pytest

import neuralbandit as nb
from support import problem


@pytest.fixture(scope="session")
def make_stream():
    drift = nb.drift.Rotate(1000)
    return functools.partial(nb.Stream.from_labels, *problem(300), rounds=2500, drift=drift)


@pytest.fixture(scope="session")
def policies():
    models = [nb.Model(2, 1.0), nb.Model((3, 2), 0.5)]
    return {
        "committee": functools.partial(nb.NeuralBandit3, models=models),
        "linear": lambda n_features, n_arms, seed: nb.baselines.LinUCB(
            n_features, n_arms, seed=seed
        ),
    }


@pytest.fixture(scope="session")
def comparison(policies, make_stream):
    return nb.compare(policies, make_stream, seeds=3, n_jobs=1)


@pytest.fixture(scope="session")
def contents():
    """All that a comparison holds, but for the time that it took."""

    def of_result(result):
        totals = [result.total_reward, result.regret, result.oracle_reward, result.random_reward]
        curves = [None if each is None else each.tolist() for each in vars(result.curve).values()]
        return result.rounds, totals, curves, result.mean_reward(last=123)

    return lambda comparison: [
        (name, [of_result(result) for result in results]) for name, results in comparison.items()
    ]
