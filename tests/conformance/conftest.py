"""Finds every public policy by itself, so that a new one is held to the same contract."""

import functools
import inspect

import pytest

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, play

# The reference's default committee is too slow for thousands of rounds in each test.
FEW_MODELS = [nb.Model(3, 0.5), nb.Model((4, 2), 1.0, bias=True)]


def public_policies():
    modules = [nb, *filter(inspect.ismodule, (getattr(nb, name) for name in nb.__all__))]
    members = [getattr(module, name) for module in modules for name in module.__all__]
    classes = filter(inspect.isclass, members)
    return [cls for cls in classes if issubclass(cls, nb.Policy) and cls is not nb.Policy]


def name_of(cls):
    return f"{cls.__module__}.{cls.__name__}".removeprefix("neuralbandit.")


@pytest.fixture(params=public_policies(), ids=name_of)
def cls(request):
    return request.param


@pytest.fixture
def in_core(cls):
    return cls.__module__ != "neuralbandit.reference"


@pytest.fixture
def takes_candidates(cls):
    return cls in (nb.AdaptiveBandit, nb.baselines.LinUCB, nb.baselines.ContextualThompson)


@pytest.fixture
def make(cls, in_core):
    options = {"n_features": N_FEATURES, "n_arms": N_ARMS, "seed": 1}
    if not in_core and "models" in inspect.signature(cls).parameters:
        options["models"] = FEW_MODELS
    return functools.partial(cls, **options)


@pytest.fixture
def policy(make):
    """One that has been playing for a while."""
    policy = make()
    play(policy, 300, seed=99)
    return policy
