import functools
import pickle

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit.baselines import LinUCB
from support import FIXTURES, problem, run_python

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


@pytest.mark.parametrize("form", [list, lambda action: dict(zip("ab", action, strict=True))])
def test_actions_that_never_recur_are_learnt_from_their_features(form):
    learner, random = nb.integrations.coba.Learner(LinUCB, seed=0), np.random.default_rng(0)
    right = []
    for sign in random.choice([-1.0, 1.0], 400).tolist():
        features = random.normal(size=(4, 2))
        actions = [form(row) for row in features.tolist()]
        best = actions[(sign * features[:, 0]).argmax()]
        action, probability, extras = learner.predict([sign], actions)
        assert learner.score([sign], actions, action) == pytest.approx(probability)
        right.append(action == best)
        learner.learn([sign], action, float(right[-1]), probability, **extras)
    assert np.mean(right[-100:]) > 0.7  # a random player gets a quarter


def test_a_policy_that_cannot_use_the_actions_features_says_so():
    learner = nb.integrations.coba.Learner(quick)
    with pytest.warns(UserWarning, match="NeuralBandit1 cannot use the actions' features"):
        assert learner.predict([1.0], [(0.5, 2), (3, 1)])[0] in [(0.5, 2), (3, 1)]


@pytest.mark.filterwarnings("error")
def test_a_python_policy_gets_a_row_of_numbers_as_it_is_and_one_hot_actions_as_arms():
    class Last(nb.Policy):
        def on_choose(self, request):
            seen.append(request.context.tolist())
            return nb.Decision(request.available[-1], 1.0)

    seen, learner = [], nb.integrations.coba.Learner(Last)
    assert learner.predict([0.1, float("nan"), -3], [(1, 0), (0, 1)])[0] == (0, 1)
    assert seen == [[0.1, 0, -3]]
    with pytest.raises(ValueError, match="row of 3 numbers"):
        learner.predict([1, 2], [(1, 0), (0, 1)])


def test_a_learner_that_a_release_pickled_knows_what_it_had_learnt():
    learner = pickle.loads((FIXTURES / "coba_v2.pickle").read_bytes())
    assert [learner.predict({"from": arm}, ["FR", "US"])[0] for arm in ("US", "FR")] == ["US", "FR"]
    with pytest.raises(ValueError, match=r"reward_range=\(0, 50\)"):
        learner.learn({"from": "FR"}, "FR", 51, 0.5)
