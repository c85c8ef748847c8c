"""The public Agent: it checks its arguments, and hands them to its session."""

from __future__ import annotations

import math
import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NoReturn

from neuralbandit._base import checks
from neuralbandit._base.exports import exported
from neuralbandit._base.files import PathLike
from neuralbandit._core import core
from neuralbandit._data.encoding import Context, NamedPolicy
from neuralbandit._data.encoding.names import Name, check_name
from neuralbandit._data.logs.log import Log
from neuralbandit._serving import opening
from neuralbandit._serving.cluster.worker import Worker
from neuralbandit._serving.journalled import JournalSession
from neuralbandit._serving.memory import MemorySession
from neuralbandit._serving.results import Choice, Stats
from neuralbandit._serving.session import CLOSED, Lesson, Session
from neuralbandit._serving.settings import MakePolicy
from neuralbandit._serving.state import State, read_description

if TYPE_CHECKING:
    from neuralbandit._serving.report import Report

Available = Iterable[Name] | None
Candidates = Mapping[Any, Context | None] | Iterable[Context] | None

MAX_SLOTS = 100
MAX_LABEL_LENGTH = 1000  # of a visitor, a part or an agent's name
_MAX_PART = 1e300  # so that no sum of parts overflows

_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


@exported
class Agent:
    """Chooses or ranks for dicts of features, and learns from rewards that come later.

    With a `path` or `storage`, every call is committed before it returns, and opening it again
    carries on where the agent stopped. An argument that is left out keeps its stored value, or for
    a new agent takes its default. Threads may share any agent; processes need `storage`.

    Args:
        arms: Names, as strings or integers, or a dict of names and their features.
        path: An SQLite journal, for one process. Without it or `storage`, the agent is in memory.
        storage: The URL of a store for many processes: `sqlite:///ads.db` or `postgresql://...`.
        name: Tells agents in one store apart. Default: "default".
        seed: Default: a fresh one.
        reward_window: Seconds for which a decision waits for its reward. Default: 600.
        default_reward: What a decision earns if none comes. Default: 0.
        reward_range: The lowest and the highest reward. Default: (0, 1).
        policy: A built-in policy's class, or a function of `(n_features, n_arms, seed=...)` that
            returns such a policy. Default: `AdaptiveBandit`.
        clock: Returns the time in seconds.
        n_features: The most features that can have weights of their own. Default: 16,384 for
            `AdaptiveBandit`, and 512 for any other policy.
        sync: Wait for the disk on every call, so that a power cut loses nothing. Default: False.
        expire_while_down: Learn from decisions whose windows passed while the agent was not
            running, as suits a job that runs now and then. Default: False.
        checkpoint_every: Events between checkpoints of the policy. Default: 100,000.
        holdout: The share of visitors who get the baseline, for `report`. Default: 0.
        keep: Seconds for which history is kept. Default: for ever, as with `math.inf`.
    """

    def __init__(
        self,
        arms: Iterable[Name] | Mapping[Any, Context | None] | None = None,
        *,
        path: PathLike | None = None,
        seed: int | None = None,
        reward_window: float | None = None,
        default_reward: float | None = None,
        reward_range: tuple[float, float] | None = None,
        policy: MakePolicy | None = None,
        clock: Callable[[], float] = time.time,
        n_features: int | None = None,
        sync: bool | None = None,
        expire_while_down: bool | None = None,
        checkpoint_every: int | None = None,
        storage: str | None = None,
        name: str = "default",
        holdout: float | None = None,
        keep: float | None = None,
    ) -> None:
        if not callable(clock):
            raise TypeError(f"clock must be a function, but got {checks.describe(clock)}")
        settings = {
            "reward_window": reward_window,
            "default_reward": default_reward,
            "reward_range": reward_range,
            "sync": sync,
            "expire_while_down": expire_while_down,
            "checkpoint_every": checkpoint_every,
            "holdout": holdout,
            "keep": keep,
        }
        given = opening.Arguments(
            None if arms is None else opening.check_arms(arms),
            policy,
            seed,
            n_features,
            {key: value for key, value in settings.items() if value is not None},
        )
        self._name = _label("name", name)
        self._session: Session
        if storage is not None:
            if path is not None:
                raise ValueError("pass either path or storage, not both")
            self._session = Worker(given, storage, self._name, clock)
            weakref.finalize(self, _when_collected, self._session.close)
        elif path is not None:
            self._session = JournalSession(given, path, clock)
            weakref.finalize(self, _when_collected, self._session.abandon).atexit = False
        else:
            self._session = MemorySession(given, clock)
        self._reader = core.Reader(self._session.state.named.engine)
        self._low, self._high = self._session.state.settings.reward_range
        _sessions.add(self._session)

    def choose(
        self,
        context: Context,
        available: Available = None,
        candidates: Candidates = None,
        *,
        visitor: str | int | None = None,
        baseline: Name | None = None,
    ) -> Choice:
        """Picks one of the `available` arms (default: all), or one of the `candidates`.

        Candidates are a dict of names and their features, or a list of features, and then the
        choice's `arm` is an index. `visitor` is stored, for the hold-out and for `erase`, and is
        not a feature. A request that is held out gets `baseline`, or else a uniform choice.
        """
        if visitor is not None:
            visitor = _visitor(visitor)
        visit = self._reader.visit(context, available, candidates, 0, visitor, baseline)
        return self._session.choose(visit)[0]

    def rank(
        self,
        context: Context,
        k: int = 3,
        available: Available = None,
        candidates: Candidates = None,
        *,
        visitor: str | int | None = None,
        baseline: Iterable[Name] | None = None,
    ) -> list[Choice]:
        """Fills `k` slots without replacement, or as many as there are on offer. See `choose`."""
        k = checks.integer("k", k, 1, MAX_SLOTS)
        if visitor is not None:
            visitor = _visitor(visitor)
        visit = self._reader.visit(context, available, candidates, k, visitor, baseline)
        return self._session.choose(visit)

    def reward(self, id: str, value: float, *, part: str | None = None) -> bool:
        """Rewards the choice with this id. Returns False if it is a repeat or comes too late.

        Each `part` counts once, and may be any finite number. Their sum, held to `reward_range`,
        is learnt when the window closes. A reward with no `part` is final.
        """
        if part is not None:
            part, value = _label("part", part), _reward(value, -_MAX_PART, _MAX_PART)
        elif type(value) is not float or not self._low <= value <= self._high:
            value = _reward(value, self._low, self._high)
        if not isinstance(id, str):
            raise TypeError(f"id must be a choice's .id, but got {checks.describe(id)}")
        if not id.isascii():
            raise ValueError(f"this agent never issued the id {id[:80]!r:.80}")
        return self._session.reward(id, value, part or "")

    def add_arm(self, name: Name, features: Context | None = None) -> None:
        """Puts a new arm into service. A name that was used before starts afresh."""
        description = read_description(self._reader, features)
        self._session.change_arm("add_arm", check_name(name), description)

    def describe_arm(self, name: Name, features: Context | None) -> None:
        """Replaces an arm's features. It keeps its reputation."""
        description = read_description(self._reader, features)
        self._session.change_arm("describe_arm", check_name(name), description)

    def remove_arm(self, name: Name) -> None:
        """Takes an arm out of service. Rewards that are still due for it are accepted."""
        self._session.change_arm("remove_arm", check_name(name), None)

    def probabilities(
        self, context: Context, available: Available = None, candidates: Candidates = None
    ) -> dict[Name, float]:
        """Each one's chance of being chosen now, outside the hold-out. Nothing is recorded."""
        visit = self._reader.visit(context, available, candidates, 0, None, None)
        return self._session.probabilities(visit)

    def scores(
        self, context: Context, available: Available = None, candidates: Candidates = None
    ) -> dict[Name, float]:
        """The reward that the policy expects of each one on offer. Nothing is recorded."""
        visit = self._reader.visit(context, available, candidates, 0, None, None)
        return self._session.scores(visit)

    def stats(self) -> Stats:
        """Counts of decisions and rewards, in all and for each arm."""
        return self._session.stats()

    def flush(self) -> None:
        """Returns once all that is due has been learnt, and this process chooses with it."""
        with self._session.slow_call():
            self._session.flush()

    @property
    def arms(self) -> list[Name]:
        """The arms in service, oldest first."""
        return self._session.look(lambda state: list(state.named.arms))

    @property
    def config(self) -> dict[str, Any]:
        """The settings in force, as plain data."""
        return self._session.look(State.config)

    def log(self, *, since: float | None = None) -> Log:
        """The decisions made from the clock time `since` on, for `evaluate` and `warm_start`.

        A decision enters the log when the policy may learn from it, so the clicks of the current
        window do not flatter it. In memory, only the latest 100,000 are kept.
        """
        past = self._session.past(_time("since", -math.inf if since is None else since))
        log = past.as_log()
        if past.has_overflowed:
            warnings.warn(
                f"an agent without a path logs only its latest {len(log):,} decisions", stacklevel=2
            )
        return log

    def report(self, since: float | None = None) -> Report:
        """What the agent has earned over its hold-out, from the clock time `since` on."""
        from neuralbandit._serving.reporting import as_report

        past = self._session.past(_time("since", -math.inf if since is None else since))
        if past.has_overflowed:
            warnings.warn("an agent without a path reports only its latest decisions", stacklevel=2)
        return as_report(past, self._name)

    def prune(self, *, before: float) -> int:
        """Deletes history from before a clock time, and returns how many decisions it held.

        What has been learnt stays, as do `stats` and the decisions that are still waiting.
        """
        with self._session.slow_call():
            return self._session.prune(_time("before", before))

    def forget(self, start: float, end: float) -> int:
        """Unlearns the decisions made from `start` up to `end`, and returns how many there were."""
        start, end = _time("start", start), _time("end", end)
        if start > end:
            raise ValueError(f"start must not be after end, but {start} is after {end}")
        with self._session.slow_call():
            return self._session.forget(start, end)

    def erase(self, visitor: str | int) -> int:
        """Wipes a visitor's ids and contexts from all that the agent keeps; returns how many."""
        with self._session.slow_call():
            return self._session.erase(_label("visitor", _visitor(visitor)))

    def close(self) -> None:
        """Writes a checkpoint and releases the store. Closing twice is harmless."""
        with self._session.slow_call():
            self._session.close()
        _sessions.discard(self._session)

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        session = self._session
        n_arms, counts = session.state.engine.n_arms(), session.state.engine.counts()
        return (
            f"<{'closed ' if session.refusal == CLOSED else ''}Agent {session.place}: "
            f"{n_arms:,} arms, {counts['decisions']:,} decisions>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("an agent cannot be pickled or copied; give it a path to keep it")

    def _copy_policy(self) -> NamedPolicy:
        return self._session.copy_policy()

    def _teach(self, lesson: Lesson) -> None:
        with self._session.slow_call():
            self._session.teach(lesson)

    def _is_healthy(self) -> bool:
        return self._session.is_healthy()


def _reward(value: Any, low: float, high: float) -> float:
    return checks.real("reward", float(value) if isinstance(value, Decimal) else value, low, high)


def _time(what: str, value: Any) -> float:
    return checks.real(what, value, -math.inf, math.inf)


def _visitor(visitor: Any) -> str:
    if isinstance(visitor, str):
        return visitor and _label("visitor", visitor)  # a missing cookie is no visitor
    if isinstance(visitor, bool) or not hasattr(visitor, "__index__"):
        raise TypeError(f"visitor must be a string or an integer, not {checks.describe(visitor)}")
    return _label("visitor", str(int(visitor)))


def _label(what: str, text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a string, but got {checks.describe(text)}")
    is_storable = len(text) <= MAX_LABEL_LENGTH and text.encode(errors="replace").decode() == text
    if not text or not is_storable or "\0" in text:
        raise ValueError(
            f"{what} must be 1 to {MAX_LABEL_LENGTH:,} characters of valid Unicode without NUL, "
            f"but is {text[:60]!r}"
        )
    return str.__str__(text)


def _when_collected(release: Callable[[], None]) -> None:
    if threading.current_thread().name.startswith("neuralbandit-"):
        threading.Thread(target=release, daemon=True).start()  # or it would wait for itself
    else:
        with suppress(RuntimeError):
            release()


_forking: list[Session] = []
_one_fork = threading.RLock()


def _before_fork() -> None:
    _one_fork.acquire()
    for session in list(_sessions):
        session.before_fork()
        _forking.append(session)


def _after_fork(is_child: bool) -> None:
    while _forking:
        session = _forking.pop()
        session.after_fork_in_child() if is_child else session.after_fork_in_parent()
    _one_fork.release()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=lambda: _after_fork(False),
    after_in_child=lambda: _after_fork(True),
)
