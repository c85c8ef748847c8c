# Every build of the core (_generic, _avx2, _avx512, _neon) has this interface.
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._contexts import Contexts
from neuralbandit._policies.hooks import Hooks

class Engine:
    def n_arms(self) -> int: ...
    def choose(
        self, x: Contexts, available: NDArray[np.int64] | None, /
    ) -> tuple[int, float, bytes]: ...
    def learn(
        self, x: Contexts, arm: int, probability: float, ticket: bytes, reward: float, /
    ) -> None: ...
    def scores(self, x: Contexts, /) -> NDArray[np.float64]: ...
    def probabilities(
        self, x: Contexts, available: NDArray[np.int64] | None, /
    ) -> NDArray[np.float64]: ...
    def add_arm(self) -> int: ...
    def reset_arm(self, arm: int, /) -> None: ...
    def inspect(self, name: str, /) -> NDArray[np.float64]: ...
    def write(self) -> tuple[int, bytes]: ...
    def read(self, state: bytes | memoryview, memory_limit: float, /) -> None: ...
    def play(
        self,
        contexts: Contexts,
        tables: tuple[NDArray[Any] | None, ...],
        begin: int,
        end: int,
        totals: NDArray[np.float64],
        records: tuple[NDArray[Any], ...],
        /,
    ) -> int: ...

class Setup:
    def __init__(
        self, n_features: int, n_arms: int, seed: int, identity: int, memory_limit: float, /
    ) -> None: ...

class Model:
    def __init__(
        self, hidden: Sequence[int], learning_rate: float, bias: bool, seed: int | None, /
    ) -> None: ...

class NeuralOptions:
    def __init__(
        self,
        models: Sequence[Model],
        gamma: float,
        greedy_weighting: bool,
        max_weight: float,
        threads: int,
        /,
    ) -> None: ...

def row_hashes(contexts: Contexts, /) -> NDArray[np.uint64]: ...
def python_policy(setup: Setup, hooks: Hooks, /) -> Engine: ...
def neural_bandit1(setup: Setup, options: NeuralOptions, /) -> Engine: ...
def neural_bandit2(setup: Setup, options: NeuralOptions, gamma_model: float, /) -> Engine: ...
def neural_bandit3(setup: Setup, options: NeuralOptions, gamma_model: float, /) -> Engine: ...
