import functools
import signal
import threading

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._experiments.comparison import runs
from support import N_ARMS, N_FEATURES, play, problem, run_python

X, y = problem(100)


def table(seed, X=X, y=y, **options):
    return nb.Stream.from_labels(X, y, seed=seed, **options)


@pytest.fixture
def is_played(tmp_path, monkeypatch):
    """Whether a comparison of one run had to play it."""
    played = []

    def watched(policy, stream, **options):
        played.append(policy)
        return nb.run(policy, stream, **options)

    def compare(make_policy=nb.NeuralBandit1, make_stream=table, name="policy"):
        played.clear()
        nb.compare({name: make_policy}, make_stream, seeds=1, n_jobs=1, folder=tmp_path)
        return bool(played)

    monkeypatch.setattr(runs, "run", watched)
    return compare


def trained(*sizes, seed):
    policy = nb.NeuralBandit1(*sizes, seed=seed)
    play(policy, 1)
    return policy


def test_a_kept_run_is_reused_under_any_name(is_played):
    assert is_played()
    assert not is_played()
    assert not is_played(name="../renamed", make_stream=functools.partial(table, X=X.copy()))


@pytest.mark.parametrize(
    "other", [functools.partial(nb.NeuralBandit1, gamma=0.1), nb.reference.NeuralBandit1, trained]
)
def test_another_policy_is_played(is_played, other):
    assert is_played()
    assert is_played(other)
    assert not is_played(other)


@pytest.mark.parametrize(
    "change",
    [
        {"X": np.vstack([X[:-1], 1 - X[-1]])},
        {"X": X[:, ::-1]},
        {"y": np.append(y[:-1], (y[-1] + 1) % N_ARMS)},
        {"rounds": 101},
        {"shuffle": False},
        {"drift": nb.drift.Abrupt(50)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_stream_is_played(is_played, change):
    assert is_played()
    assert is_played(make_stream=functools.partial(table, **change))


@pytest.mark.parametrize("name, value", [("__version__", "99"), ("simd", lambda: "other")])
def test_another_version_or_instruction_set_is_played(is_played, monkeypatch, name, value):
    assert is_played()
    monkeypatch.setattr(runs, name, value)
    assert is_played()


def test_a_users_stream_is_known_by_its_rounds(is_played):
    class Own(nb.Stream):
        n_features, n_arms = N_FEATURES, N_ARMS

        def __init__(self, last_reward, seed):
            self.last_reward = last_reward

        def blocks(self):
            yield nb.Block(X, np.eye(N_ARMS)[y])
            yield nb.Block(X[:1], np.full((1, N_ARMS), self.last_reward))

    assert is_played(make_stream=functools.partial(Own, 0.5))
    assert not is_played(make_stream=functools.partial(Own, 0.5))
    assert is_played(make_stream=functools.partial(Own, 0.6))


def test_a_users_policy_is_known_by_options_that_it_keeps_out_of_its_config(is_played):
    class Fixed(nb.Policy):
        def __init__(self, n_features, n_arms, arm, seed):
            super().__init__(n_features, n_arms, seed=seed)
            self.arm, self.does_not_pickle = arm, threading.Lock()

        def on_choose(self, request):
            return nb.Decision(self.arm, 1.0)

        def on_learn(self, request, decision, reward):
            pass

    assert is_played(functools.partial(Fixed, arm=0))
    assert not is_played(functools.partial(Fixed, arm=0))
    assert is_played(functools.partial(Fixed, arm=1))


POLICY_SOURCE = """
import neuralbandit as nb
ARM = 0
def pick(request):
    return ARM + 0
class Fixed(nb.Policy):
    chance = 1.0
    def on_choose(self, request):
        return nb.Decision(pick(request), self.chance)
    def on_learn(self, request, decision, reward):
        self.last = reward
"""


@pytest.mark.parametrize(
    "edit", [("= 0", "= 1"), ("+ 0", "+ 1"), ("1.0", "0.5"), ("= reward", "= -reward")], ids=str
)
def test_a_users_policy_is_played_again_once_its_code_is_edited(is_played, edit):
    def defined(source):
        exec(source, names := {"__name__": "script"})
        return names["Fixed"]

    assert is_played(defined(POLICY_SOURCE))
    assert not is_played(defined("# A comment.\n" + POLICY_SOURCE))
    assert is_played(defined(POLICY_SOURCE.replace(*edit)))


def test_a_damaged_run_is_played_again(is_played, tmp_path):
    assert is_played()
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    assert is_played()
    assert not is_played()


KILLED_AT_THE_THIRD_RUN = """
import os, signal, sys
import neuralbandit as nb
def make_stream(seed):
    if seed == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return nb.Stream.from_means(*nb.datasets.synthetic(rows=500), seed=seed)
nb.compare({"nb1": nb.NeuralBandit1}, make_stream, n_jobs=1, folder=sys.argv[1])
"""


def test_a_killed_comparison_resumes(tmp_path, contents):
    assert run_python("-c", KILLED_AT_THE_THIRD_RUN, tmp_path).returncode == -signal.SIGKILL
    kept = {file: file.read_bytes() for file in tmp_path.iterdir()}
    make_stream = functools.partial(nb.Stream.from_means, *nb.datasets.synthetic(rows=500))
    compare = functools.partial(nb.compare, {"nb1": nb.NeuralBandit1}, make_stream, seeds=4)

    assert contents(compare(folder=tmp_path, n_jobs=2)) == contents(compare(n_jobs=1))
    # A run played again would hold another time.
    assert len(kept) == 2 and all(file.read_bytes() == data for file, data in kept.items())
    assert len(list(tmp_path.iterdir())) == 4
