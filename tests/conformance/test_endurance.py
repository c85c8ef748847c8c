import pickle
import threading

import numpy as np
import pytest

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, X, play, problem


def assert_sound(policy, contexts):
    assert not np.isnan(policy.scores(contexts)).any()
    probabilities = policy.probabilities(contexts)
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_constant_context_gives_no_nan(make, value):
    policy, contexts = make(), np.full((1, N_FEATURES), value)
    nb.run(policy, nb.Stream.from_means(contexts, [[0.1, 0.9, 0.2, 0.0]], rounds=1000, seed=0))
    assert_sound(policy, contexts)


@pytest.mark.parametrize("scale", [1.0, 5e6], ids=["raw", "near the largest"])
def test_collinear_unscaled_features_give_no_nan(make, in_core, scale):
    rng = np.random.default_rng(0)
    age, price = rng.uniform(18, 90, 5000), rng.lognormal(5, 2, 5000)
    time = 1.7e9 + np.arange(5000)
    contexts = scale * np.column_stack([age, 2 * age, price, price + age, time, time])
    rounds = 100_000 if in_core and scale == 1 else 2000
    stream = nb.Stream.from_labels(contexts, rng.integers(0, N_ARMS, 5000), rounds=rounds, seed=0)
    policy = make()
    if isinstance(policy, nb.baselines.UCT):  # the one policy that may refuse
        with pytest.raises(ValueError, match="UCT needs binary features"):
            nb.run(policy, stream)
    else:
        nb.run(policy, stream)
        assert_sound(policy, contexts[:50])


def test_a_tiny_logged_probability_gives_no_nan(policy):
    for reward in (1.0, 0.0, 1.0):
        policy.learn(X, nb.Decision(0, 1e-300), reward)
    assert_sound(pickle.loads(pickle.dumps(policy)), problem(10)[0])


def test_decisions_that_are_never_rewarded_leave_nothing_behind(policy):
    policy.choose(X)
    size = len(pickle.dumps(policy))
    for _ in range(2000):
        policy.choose(X)
    assert len(pickle.dumps(policy)) <= size + 16


def test_threads_that_share_a_policy_do_not_corrupt_it(policy, in_core):
    stream = nb.Stream.from_labels(*problem(100), rounds=5000 if in_core else 200, seed=0)
    jobs = [
        lambda: nb.run(policy, stream),
        lambda: play(policy, 200),
        lambda: [policy.scores(problem(200 if in_core else 5)[0]) for _ in range(10)],
        lambda: [policy.reset_arm(arm % N_ARMS) for arm in range(20)],
    ]
    finished = []
    threads = [threading.Thread(target=lambda job=job: finished.append(job())) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(finished) == len(jobs)
    assert_sound(pickle.loads(pickle.dumps(policy)), problem(10)[0])


def test_only_adaptive_bandit_keeps_rounds(policy):
    """So the others have nothing to erase. UCB and UCT grow with distinct contexts alone."""
    if isinstance(policy, nb.AdaptiveBandit):
        pytest.skip("it replays its latest rounds")
    rounds = 20_000 if isinstance(policy, nb.baselines.UCT) else 300  # until its tree is whole
    stream = nb.Stream.from_labels(*problem(300), rounds=rounds, seed=0)
    nb.run(policy, stream)
    size = len(pickle.dumps(policy))
    nb.run(policy, stream)
    assert len(pickle.dumps(policy)) <= size + 16


def test_the_callers_floating_point_mode_is_kept(policy):
    nb.run(policy, nb.Stream.from_labels(*problem(50)))
    assert np.float32(1e-38) / np.float32(4) * np.float32(4) > 0
