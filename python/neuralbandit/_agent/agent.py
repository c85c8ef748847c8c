"""The public Agent: it lets one caller at a time into its session."""

from __future__ import annotations

import math
import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, NoReturn, TypeVar

from neuralbandit import _checks
from neuralbandit._agent import history
from neuralbandit._agent.arms import Name, check_names
from neuralbandit._agent.database import JournalError, check_path, reader
from neuralbandit._agent.opening import Arguments
from neuralbandit._agent.results import Choice, Stats
from neuralbandit._agent.session import Session
from neuralbandit._agent.settings import MakePolicy, policy_options
from neuralbandit._encoding import Context
from neuralbandit._exports import exported
from neuralbandit._files import PathLike
from neuralbandit._offline.learner import Learner
from neuralbandit._offline.log import Log

_Result = TypeVar("_Result")

_TURN_SECONDS = 0.0002  # locks are not fair: without a pause, no waiting thread would get in

_CLOSED = "this agent is closed"
_BUSY = "this agent was called from within one of its own calls, as by a signal handler or a clock"
_FORKED = (
    "this agent belongs to the parent of this forked process; serve from one process with "
    "threads, or create the agent after the fork"
)

_open_agents: weakref.WeakSet[Agent] = weakref.WeakSet()


@exported
class Agent:
    """Chooses among named arms for dicts of features, and learns from rewards that come later.

    With a `path`, every call is committed to an SQLite journal before it returns, and opening the
    path again carries on where the agent stopped. An argument that is left out keeps the journal's
    value, or for a new agent takes its default. Threads may share an agent; processes may not.

    Args:
        arms: Names, as strings or integers.
        path: The journal. Without one, the agent lives in memory.
        seed: Default: a fresh one.
        reward_window: Seconds for which a decision waits for its reward. Default: 600.
        default_reward: What a decision earns if none comes. Default: 0.
        reward_range: The lowest and the highest reward. Default: (0, 1).
        policy: A built-in policy's class, or a function of `(n_features, n_arms, seed=...)` that
            returns such a policy. Default: `AdaptiveBandit`.
        clock: Returns the time in seconds.
        n_features: The length of an encoded context. Default: 512.
        sync: Wait for the disk on every call, so that a power cut loses nothing. Default: False.
        expire_while_down: Learn from decisions whose windows passed while the agent was not
            running, as suits a job that runs now and then. Default: False.
        checkpoint_every: Events between checkpoints of the policy. Default: 100,000.
    """

    def __init__(
        self,
        arms: Iterable[Name] | None = None,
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
    ) -> None:
        if not callable(clock):
            raise TypeError(f"clock must be a function, but got {_checks.describe(clock)}")
        settings = {
            "reward_window": reward_window,
            "default_reward": default_reward,
            "reward_range": reward_range,
            "sync": sync,
            "expire_while_down": expire_while_down,
            "checkpoint_every": checkpoint_every,
        }
        given = Arguments(
            None if arms is None else check_names(arms),
            policy,
            seed,
            n_features,
            {name: value for name, value in settings.items() if value is not None},
        )
        self._path = None if path is None else check_path(path)
        self._lock = threading.RLock()  # reentrant, so that a nested call fails instead of hanging
        self._refusal: str | None = None
        self._session = Session(given, self._path, clock)
        _open_agents.add(self)

    def choose(self, context: Context, available: Iterable[Name] | None = None) -> Choice:
        """Picks one of the `available` arms (default: all) for a dict of features."""
        return self._call(Session.choose, context, available)

    def reward(self, id: str, value: float) -> bool:
        """Rewards the choice with this id. Returns False if it is a repeat or comes too late."""
        return self._call(Session.reward, id, value)

    def add_arm(self, name: Name) -> None:
        """Puts a new arm into service. A name that was used before starts afresh."""
        self._call(Session.add_arm, name)

    def remove_arm(self, name: Name) -> None:
        """Takes an arm out of service. Rewards that are still due for it are accepted."""
        self._call(Session.remove_arm, name)

    def probabilities(
        self, context: Context, available: Iterable[Name] | None = None
    ) -> dict[Name, float]:
        """Each arm's chance of being chosen now. Looking does not change what happens next."""
        return self._call(Session.probabilities, context, available)

    def stats(self) -> Stats:
        """Counts of decisions and rewards, in all and for each arm."""
        return self._call(Session.stats)

    @property
    def arms(self) -> list[Name]:
        """The arms in service, oldest first."""
        return self._call(lambda session: list(session.state.roster.by_name))

    @property
    def config(self) -> dict[str, Any]:
        """The settings in force, as plain data."""
        state = self._call(lambda session: session.state)
        return {
            **asdict(state.settings),
            "seed": state.seed,
            "n_features": state.encoder.n_features,
            "policy": policy_options(state.policy),
        }

    def log(self, *, since: float | None = None) -> Log:
        """The decisions made from the clock time `since` on, for `evaluate` and `warm_start`.

        A decision enters the log when the policy may learn from it, so the clicks of the current
        window do not flatter it. Without a journal, only the latest 100,000 are kept.
        """
        start = -math.inf if since is None else _checks.real("since", since, -math.inf, math.inf)

        def snapshot(session: Session) -> tuple[Any, ...]:
            state = session.catch_up()
            held = {record.number for record in state.backlog.held()}
            return state, state.number, held, list(state.history or ()), list(state.roster.by_name)

        # The rest is slow, and runs while other threads serve.
        state, last, held, remembered, arms = self._call(snapshot)
        if self._path is None:
            rows = sorted(row for row in remembered if row.time >= start)
            if len(rows) == history.KEPT_IN_MEMORY < state.counts.decisions - len(held):
                warnings.warn(
                    f"an agent without a path logs only its latest {len(rows):,} decisions",
                    stacklevel=2,
                )
        else:
            with reader(self._path) as connection:
                rows = list(history.from_journal(connection, start, last, held))
        return history.as_log(rows, arms, state.settings.reward_range, state.origin)

    def prune(self, *, before: float) -> int:
        """Deletes history from before a clock time, and returns how many decisions it held.

        What has been learnt stays, as do `stats` and the decisions that are still waiting.
        """
        end = _checks.real("before", before, -math.inf, math.inf)
        self._call(Session.checkpoint)  # only what a checkpoint covers can go
        total = 0
        after: int | None = 0
        while after is not None:
            n_deleted, after = self._call(Session.prune, end, after)
            total += n_deleted
            time.sleep(_TURN_SECONDS)
        return total

    def close(self) -> None:
        """Writes a checkpoint and releases the journal. Closing twice is harmless."""
        with self._lock:
            if self._refusal == _BUSY:
                raise RuntimeError(_BUSY)
            if self._refusal is None:
                self._refusal = _CLOSED
                _open_agents.discard(self)
                self._session.close()

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = self._session.state
        where = "in memory" if self._path is None else f"at {self._path}"
        return (
            f"<{'closed ' if self._refusal == _CLOSED else ''}Agent {where}: "
            f"{len(state.roster.by_name):,} arms, {state.counts.decisions:,} decisions>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("an agent cannot be pickled or copied; give it a path to keep it")

    def _copy_learner(self) -> Learner:
        return self._call(Session.copy_learner)

    def _teach(self, lesson: Callable[[Learner], None]) -> None:
        self._call(Session.teach, lesson)

    def _call(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        with self._lock:
            if self._refusal is not None:
                raise RuntimeError(self._refusal)
            session = self._session
            try:
                self._refusal = _BUSY
                if session.is_torn:
                    session.mend()
                result = work(session, *arguments)
                journal = session.journal
                if journal is not None and session.state.number >= journal.checkpoint_due:
                    journal.try_checkpoint(session.state)
                return result
            except (ValueError, TypeError, JournalError):
                raise  # these come before any change
            except BaseException:
                session.is_torn = True  # Ctrl-C, say, between a commit and its effect
                raise
            finally:
                self._refusal = None


def _disown_agents() -> None:
    for agent in list(_open_agents):
        agent._lock, agent._refusal = threading.RLock(), _FORKED
        if agent._session.journal is not None:
            agent._session.journal.database.disown()
    _open_agents.clear()


os.register_at_fork(after_in_child=_disown_agents)
