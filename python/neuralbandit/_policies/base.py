import copy
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralbandit._base import checks
from neuralbandit._base.contexts import Arms, Contexts, as_arms, as_matrix
from neuralbandit._base.exports import exported
from neuralbandit._base.files import PathLike, replace_file
from neuralbandit._base.limits import MAX_ARMS, MAX_FEATURES, MAX_SLOTS, memory_limit
from neuralbandit._core import core
from neuralbandit._policies.decision import Decision, Slot
from neuralbandit._policies.hooks import Hooks, Request

Available = Sequence[int] | NDArray[np.integer[Any]] | None

_PICKLE_VERSION = 2
_new = object.__new__  # looked up once, since `choose` is called millions of times


@exported
class Policy:
    """Chooses an arm for a context, and learns from that arm's reward.

    To write one in Python, subclass this, call `super().__init__` and fill in the `on_...` hooks:
    `on_choose` and `on_learn` are enough for `run`. `options` are the subclass's own keyword
    arguments, for `config`. The other methods are final; they check their arguments, and let one
    thread in at a time.
    """

    def __init__(
        self,
        n_features: int,
        n_arms: int,
        *,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.__n_features = checks.integer("n_features", n_features, 1, MAX_FEATURES)
        n_arms = checks.integer("n_arms", n_arms, 1, MAX_ARMS)
        self.__seed = checks.seed(seed)
        self.__options = dict(options or {})
        # Plain data that is saved with the policy, such as what a warm start trained it on.
        self._notes: dict[str, Any] = {}
        self.__start_engine(n_arms)

    @final
    def choose(
        self, x: Any, available: Available = None, *, candidates: Any = None, arms: Available = None
    ) -> Decision:
        """Picks an arm for the context `x`, among the `available` ones (default: all).

        Or picks one of the `candidates`, a matrix with a row of features for each. `arms` says
        which arm each row is, so that it can earn a reputation.
        """
        if candidates is not None or arms is not None:
            return self.rank(x, 1, available, candidates=candidates, arms=arms)[0]
        decision = _new(Decision)
        decision._slot = None
        decision._arm, decision._probability, decision._memo = self._engine.choose(
            x, None if available is None else as_arms(available)
        )
        return decision

    @final
    def rank(
        self,
        x: Any,
        k: int,
        available: Available = None,
        *,
        candidates: Any = None,
        arms: Available = None,
    ) -> list[Decision]:
        """As `choose`, but fills `k` slots without replacement, or as many as are on offer."""
        k = checks.integer("k", k, 1, MAX_SLOTS)
        slots = self._engine.rank(x, *_offer(available, candidates, arms), k)
        decisions = []
        for position, (row, arm, probability, memo, indices, values) in enumerate(slots):
            decision = Decision(row if arm < 0 else arm, probability)
            decision._memo, decision._slot = memo, Slot(position, arm, indices, values)
            decisions.append(decision)
        return decisions

    @final
    def learn(self, x: Any, decision: Decision, reward: float) -> None:
        """Learns that `decision`, made for `x`, paid `reward`. It may come late.

        `AdaptiveBandit` takes any finite reward, and the other policies one in [0, 1].
        """
        if not isinstance(decision, Decision):
            raise TypeError(
                "decision must be what choose() returned, or a Decision(arm, probability), "
                f"but got {checks.describe(decision)}"
            )
        if type(reward) is not float:
            reward = checks.real("reward", reward, -math.inf, math.inf)
        self._engine.learn(
            x, decision._arm, decision._probability, decision._memo, decision._slot, reward
        )

    @final
    def scores(
        self, x: Any, *, candidates: Any = None, arms: Available = None
    ) -> NDArray[np.float64]:
        """How good each arm looks, for one context or a matrix of them. Changes nothing.

        With `candidates`, how good each of those looks, for one context.
        """
        return self._engine.evaluate(False, x, *_offer(None, candidates, arms))

    @final
    def probabilities(
        self, x: Any, available: Available = None, *, candidates: Any = None, arms: Available = None
    ) -> NDArray[np.float64]:
        """The chance of playing each arm, for one context or a matrix of them. Changes nothing.

        With `candidates`, each one's chance of taking the first slot, for one context.
        """
        return self._engine.evaluate(True, x, *_offer(available, candidates, arms))

    @final
    def add_arm(self) -> int:
        """Adds an untrained arm, and returns its index."""
        return self._engine.add_arm()

    @final
    def reset_arm(self, arm: int) -> None:
        """Forgets an arm, so that its place can be reused. Its earlier decisions teach nothing."""
        self._engine.reset_arm(checks.integer("arm", arm, 0, self.n_arms - 1))

    @final
    def save(self, path: PathLike) -> None:
        """Writes the policy to a file, atomically, for `load`."""
        replace_file(path, self._saved_parts())

    @property
    def config(self) -> dict[str, Any]:
        """The arguments that build this policy afresh, as plain data."""
        return {
            "n_features": self.__n_features,
            "n_arms": self.n_arms,
            **copy.deepcopy(self.__options),
            "seed": self.__seed,
        }

    @property
    def n_features(self) -> int:
        return self.__n_features

    @property
    def n_arms(self) -> int:
        return self._engine.n_arms()

    def on_choose(self, request: Request) -> Decision:
        """Hook: picks one of `request.available`."""
        raise self.__missing("on_choose")

    def on_learn(self, request: Request, decision: Decision, reward: float) -> None:
        """Hook: learns from a reward."""
        raise self.__missing("on_learn")

    def on_scores(self, request: Request) -> ArrayLike:
        """Hook: returns a score for every arm."""
        raise self.__missing("on_scores")

    def on_probabilities(self, request: Request) -> ArrayLike:
        """Hook: returns a probability for every arm, 0 for those not available."""
        raise self.__missing("on_probabilities")

    def on_add_arm(self) -> None:
        """Hook: makes room for arm number `self.n_arms`."""
        raise self.__missing("on_add_arm")

    def on_reset_arm(self, arm: int) -> None:
        """Hook: forgets an arm."""
        raise self.__missing("on_reset_arm")

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.config.items())
        return f"{type(self).__name__}({arguments})"

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name != "_engine"}
        return {"version": _PICKLE_VERSION, "attributes": attributes, "core": self._engine.write()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("this policy was pickled by a newer neuralbandit; upgrade to read it")
        vars(self).update(state["attributes"])
        n_arms, core_state = state["core"]
        self.__start_engine(n_arms)
        self._engine.read(core_state, memory_limit(), False, state["version"] > 1)

    def _build_engine(self, setup: core.Setup, n_arms: int) -> core.Engine:
        return core.python_policy(setup, Hooks(self, n_arms))

    def _memory_allowance(self) -> float:
        return memory_limit()

    def _saved_parts(self) -> list[bytes]:
        raise TypeError(
            f"{type(self).__name__} is written in Python, so loading it would run code; "
            "use pickle instead of save()"
        )

    def __start_engine(self, n_arms: int) -> None:
        settings = {name: value for name, value in self.__options.items() if name != "threads"}
        description = repr((type(self).__qualname__, self.__n_features, self.__seed, settings))
        identity = zlib.crc32(description.encode()) or 1
        setup = core.Setup(
            self.__n_features, n_arms, self.__seed, identity, self._memory_allowance()
        )
        self._engine = self._build_engine(setup, n_arms)

    def __missing(self, hook: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {hook}()")


def _offer(available: Available, candidates: Any, arms: Available) -> tuple[Contexts | None, Arms]:
    """The descriptions and the arms that are on offer. The core checks that they go together."""
    if candidates is None:
        if arms is not None:
            raise ValueError(
                "arms says which arm each candidate is; without candidates, use available"
            )
        return None, None if available is None else as_arms(available)
    if available is not None:
        raise ValueError("give available or candidates, not both; arms= names the candidates")
    if isinstance(candidates, Mapping):
        raise TypeError("a policy takes candidates as a matrix of numbers; an Agent takes dicts")
    if isinstance(candidates, (list, tuple)) and not candidates:
        candidates = np.empty((0, 0))
    descriptions, count = as_matrix("candidates", candidates)
    checks.integer("the number of candidates", count, 1, MAX_ARMS)
    if isinstance(arms, (set, frozenset)):
        raise TypeError("arms must be in the order of the candidates, so it cannot be a set")
    return descriptions, None if arms is None else as_arms(arms, "arms")
