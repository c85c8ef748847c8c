import functools

import numpy as np
import pytest

import neuralbandit as nb
from support import problem, run_python

coba = pytest.importorskip("coba")
quick = functools.partial(nb.NeuralBandit1, learning_rate=1.0, gamma=0.1, bias=True)


def environments(form=list, rows=1500):
    X, y = problem(rows)
    contexts = [form(x.tolist()) for x in X]
    return coba.Environments.from_supervised(contexts, ["abcd"[k] for k in y], label_type="c")


def late_reward(environment, **options):
    learner = nb.integrations.coba.Learner(quick, seed=0)
    results = list(coba.SequentialCB(**options).evaluate(environment, learner))
    return np.mean([result["reward"] for result in results[-500:]])


def test_it_beats_cobas_random_learner_in_an_experiment():
    learners = [nb.integrations.coba.Learner(quick, seed=0), coba.RandomLearner()]
    result = coba.Experiment(environments().materialize(), learners).run(quiet=True)
    means = result.interactions.to_pandas().groupby("learner_id")["reward"].mean()
    assert means[0] > 0.6 > 0.3 > means[1]
    assert result.learners.to_pandas()["family"][0] == "NeuralBandit1"


@pytest.mark.parametrize(
    "form",
    [lambda x: {at: 1 for at, on in enumerate(x) if on}, lambda x: [str(x[0]), x[1], None]],
    ids=["sparse", "mixed"],
)
def test_it_learns_from_any_form_of_context(form):
    assert late_reward(environments(form)[0]) > 0.8


def test_it_learns_in_batches():
    assert late_reward(environments().batch(4)[0]) > 0.8


def test_it_learns_and_is_scored_off_policy():
    logged = environments(rows=2500).logged(coba.RandomLearner())[0]
    assert late_reward(logged, record=["reward"], learn="off", eval="ips") > 0.7


def test_a_reward_outside_the_range_is_refused():
    learner = nb.integrations.coba.Learner(quick, reward_range=(-1, 1))
    learner.learn([1.0], "a", -1, 0.5)
    with pytest.raises(ValueError, match="reward_range"):
        learner.learn([1.0], "a", 2, 0.5)


@pytest.mark.parametrize("name", ["coba", "river"])
def test_a_missing_library_says_what_to_install(name):
    code = f"import sys; sys.modules['{name}'] = None; import neuralbandit.integrations.{name}"
    assert f"pip install {name}" in run_python("-c", code).stderr
