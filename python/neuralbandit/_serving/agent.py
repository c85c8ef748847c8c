"""The public Agent: it checks its arguments, and hands them to its driver."""

from __future__ import annotations

import math
import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._base.exports import exported
from neuralbandit._base.files import PathLike
from neuralbandit._base.messages import counted, listed
from neuralbandit._core import core
from neuralbandit._data.encoding import Context, NamedPolicy
from neuralbandit._data.encoding.names import Name, check_name
from neuralbandit._serving import arguments, opening, settings
from neuralbandit._serving.cluster.worker import Worker
from neuralbandit._serving.driver import ADD, CLOSED, DESCRIBE, REMOVE, Driver, Result
from neuralbandit._serving.inline import Inline, Journalled
from neuralbandit._serving.learner import Learner, Training
from neuralbandit._serving.results import Batch, Choice, Stats
from neuralbandit._serving.state import logger

if TYPE_CHECKING:
    from neuralbandit._data.logs.log import Log
    from neuralbandit._serving.explanation import Explanation
    from neuralbandit._serving.history import Past
    from neuralbandit._serving.report import Report

Available = Iterable[Name] | None
Candidates = Mapping[Any, Context | None] | Iterable[Context] | None

MAX_SLOTS = 100
# What becomes of a reward, as the core numbers it.
VERDICTS = "counted", "repeated", "late", "matched nobody", "repeated or late", "followed a ranking"

_drivers: weakref.WeakSet[Driver] = weakref.WeakSet()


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
        default_reward: What a decision earns if none comes, or "skip" for nothing. Default: 0.
        reward_range: The lowest and the highest reward. Default: none, or (0, 1) for a policy
            other than `AdaptiveBandit`.
        policy: A built-in policy's class, or a function of `(n_features, n_arms, seed=...)` that
            returns such a policy. Default: `AdaptiveBandit`.
        clock: Returns the time in seconds.
        n_features: The most features that can have weights of their own. Default: 16,384 for
            `AdaptiveBandit`, and 512 for any other policy.
        sync: Wait for the disk on every call, so that a power cut loses nothing. Default: True.
        expire_while_down: Learn from decisions whose windows passed while the agent was not
            running, as suits a job that runs now and then. Default: False.
        checkpoint_every: Events between checkpoints of the policy. Default: 100,000.
        holdout: The share of visitors who get the baseline, for `report`. Default: 0.
        keep: Seconds for which history is kept. Default: for ever, as with `math.inf`.
        timeout: The most seconds that a call waits for a shared store. Default: 5.
        sticky: Seconds for which a returning visitor gets the same choice. Default: 0.
    """

    def __init__(
        self,
        arms: Iterable[Name] | Mapping[Any, Context | None] | None = None,
        *,
        path: PathLike | None = None,
        seed: int | None = None,
        reward_window: float | None = None,
        default_reward: float | str | None = None,
        reward_range: tuple[float, float] | None = None,
        policy: opening.MakePolicy | None = None,
        clock: Callable[[], float] = time.time,
        n_features: int | None = None,
        sync: bool | None = None,
        expire_while_down: bool | None = None,
        checkpoint_every: int | None = None,
        storage: str | None = None,
        name: str = "default",
        holdout: float | None = None,
        keep: float | None = None,
        timeout: float | None = None,
        sticky: float | None = None,
    ) -> None:
        if not callable(clock):
            raise TypeError(f"clock must be a function, but got {checks.describe(clock)}")
        stated = {
            "reward_window": reward_window,
            "default_reward": default_reward,
            "reward_range": reward_range,
            "sync": sync,
            "expire_while_down": expire_while_down,
            "checkpoint_every": checkpoint_every,
            "holdout": holdout,
            "keep": keep,
            "timeout": timeout,
            "sticky": sticky,
        }
        named = None if arms is None else opening.check_arms(arms)
        given = opening.Arguments(named, policy, seed, n_features, settings.to_stored(stated))
        self._name = arguments.label("name", name)
        self._driver: Driver
        if storage is not None:
            if path is not None:
                raise ValueError("pass either path or storage, not both")
            self._driver = Worker(given, storage, self._name, clock)
            weakref.finalize(self, _when_collected, self._driver.close)
        elif path is not None:
            self._driver = journalled = Journalled(given, path, clock)
            weakref.finalize(self, _when_collected, partial(journalled.close, is_abandoned=True))
        else:
            self._driver = Inline(given, clock)
        self._reader = core.Reader(self._driver.state.named.engine)
        _drivers.add(self._driver)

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
        choice's `arm` is an index. `visitor` is stored, for the hold-out, `sticky`,
        `reward_visitor` and `erase`, and is not a feature. A request that is held out gets
        `baseline`, or else a uniform choice.
        """
        if visitor is not None:
            visitor = arguments.visitor_id(visitor)
        visit = self._reader.visit(context, available, candidates, 0, visitor, baseline)
        choice: Choice = self._driver.serve(visit)[0]
        return choice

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
        page: list[Choice] = self._driver.serve(
            self._visit(context, available, candidates, k, visitor, baseline)
        )
        return page

    def choose_many(
        self,
        people: Any,
        available: Available = None,
        candidates: Candidates = None,
        visitor: str | None = None,
        baseline: Name | None = None,
    ) -> Batch:
        """Chooses for each row of a list of dicts, a table or a file: for all of them, or none.

        `visitor` names a column, which is then no feature. The agent needs a `reward_window`.
        """
        from neuralbandit._data.people import read_people

        if not self._look(lambda: self._driver.state.settings()["has_stated_window"]):
            raise ValueError(
                "a batch needs an agent whose reward_window was stated, since the default of ten "
                "minutes would lose its rewards; pass reward_window=7 * 86400 for a week"
            )
        offer = self._reader.visit({}, available, candidates, 0, None, baseline)
        drawn = self._driver.enter(self._driver.choose_many, read_people(people, visitor), offer)
        digits, names, played, probabilities, held_out = drawn
        return Batch(digits.view("U40"), np.array(names, object)[played], probabilities, held_out)

    def reward(
        self, id: str, value: float, *, part: str | None = None, time: float | None = None
    ) -> bool:
        """Rewards the choice with this id. Returns False if it is a repeat or comes too late.

        Each `part` counts once, and they add up. A reward with no `part` is final. `time` is when
        the reward happened, if that was before now.
        """
        has_counted: bool = self._driver.serve(arguments.reward(id, value, part, time))
        return has_counted

    def reward_visitor(
        self,
        visitor: str | int,
        value: float,
        *,
        part: str | None = None,
        time: float | None = None,
        arm: Name | None = None,
    ) -> bool:
        """Credits the visitor's latest decision before `time`, or their latest of `arm`.

        Returns False if there is none, or it is too late. The same part and time count once.
        """
        call = arguments.visitors_reward(visitor, value, part, time, arm)
        has_counted: bool = self._driver.serve(call)
        return has_counted

    def reward_many(
        self,
        values: Any,
        ids: Any = None,
        visitors: Any = None,
        parts: Any = None,
        times: Any = None,
    ) -> NDArray[np.bool_]:
        """Rewards by `ids`, or by `visitors` and `times`. Says for each row whether it counted."""
        return np.equal(self._reward_many(values, ids, visitors, parts, times), 0)

    def add_arm(self, name: Name, features: Context | None = None) -> None:
        """Puts a new arm into service. A name that was removed before starts afresh."""
        self._driver.enter(self._driver.change_arm, ADD, check_name(name), features)

    def describe_arm(self, name: Name, features: Context | None) -> None:
        """Replaces an arm's features. It keeps its reputation."""
        self._driver.enter(self._driver.change_arm, DESCRIBE, check_name(name), features)

    def remove_arm(self, name: Name) -> None:
        """Takes an arm out of service. Rewards that are still due for it are accepted."""
        self._driver.enter(self._driver.change_arm, REMOVE, check_name(name), None)

    def set_budget(
        self,
        name: str,
        costs: Mapping[Any, float],
        *,
        total: float | None = None,
        every: float | None = None,
        mean: float | None = None,
    ) -> None:
        """Limits what arms or named candidates cost, and spends it on those who gain most.

        The limit is a `total` for `every` so many seconds, counted from 1970 in UTC, or a `mean`
        for each decision. Other names cost nothing. Setting it again keeps what it has spent.
        """
        terms = arguments.budget(costs, total, every, mean)
        self._driver.enter(self._driver.change_budget, arguments.label("name", name), *terms)
        if (arms := self.arms) and (strange := sorted(terms[0].keys() - arms, key=str)):
            logger.warning(
                "the budget %r has costs for %s, which no arm is called", name, listed(strange)
            )

    def remove_budget(self, name: str) -> None:
        """Lifts a budget, and forgets what it has spent."""
        self._driver.enter(self._driver.change_budget, arguments.label("name", name), {}, 0, 0)

    def probabilities(
        self, context: Context, available: Available = None, candidates: Candidates = None
    ) -> dict[Name, float]:
        """Each one's chance of being chosen now, outside the hold-out. Nothing is recorded."""

        def ask() -> dict[Name, float]:
            names, _, chances, *_ = self._driver.forecast(visit, False, True, False)
            others = self._driver.session.arms() if candidates is None else ()
            return dict.fromkeys(others, 0.0) | dict(zip(names, chances, strict=True))

        visit = self._visit(context, available, candidates)
        return self._look(ask, is_forecast=True)

    def scores(
        self, context: Context, available: Available = None, candidates: Candidates = None
    ) -> dict[Name, float]:
        """The reward that the policy expects of each one on offer. Nothing is recorded."""
        visit = self._visit(context, available, candidates)
        names, scores, *_ = self._look(
            lambda: self._driver.forecast(visit, True, False, False), is_forecast=True
        )
        return dict(zip(names, scores, strict=True))

    def explain(
        self, context: Context, available: Available = None, candidates: Candidates = None
    ) -> Explanation:
        """What each one on offer should earn, and which features give the best its edge."""
        from neuralbandit._serving.explanation import explain

        offer: Any = [
            list(it) if isinstance(it, Iterator) else it for it in (available, candidates)
        ]
        return explain(context, lambda contexts: self._forecast(offer[0], offer[1], contexts))

    def stats(self) -> Stats:
        """Counts of decisions and rewards, in all and for each arm."""
        return self._driver.enter(self._driver.stats)

    def flush(self) -> None:
        """Returns once all that is due has been learnt, and this process chooses with it."""
        self._driver.enter(self._driver.flush)

    @property
    def arms(self) -> list[Name]:
        """The arms that this program offers, oldest first."""
        return self._look(lambda: self._driver.session.arms())

    @property
    def config(self) -> dict[str, Any]:
        """The settings in force, as plain data."""
        return self._look(lambda: self._driver.state.config())

    def log(self, *, since: float | None = None) -> Log:
        """The decisions made from the clock time `since` on, for `evaluate` and `warm_start`.

        A decision enters the log once those before it have their outcomes, so the clicks of the
        current window do not flatter it. In memory, only the latest 100,000 are kept.
        """
        return self._past(since, "logs").as_log()

    def report(self, since: float | None = None) -> Report:
        """What the agent has earned and learnt, from the clock time `since` on."""
        from neuralbandit._serving.reporting import as_report

        return as_report(self._past(since, "reports"), self._name)

    def prune(self, *, before: float) -> int:
        """Deletes history from before a clock time, and returns how many decisions it held.

        What has been learnt stays, as do `stats` and the decisions that are still waiting.
        """
        before = arguments.moment("before", before)
        return self._as_learner(lambda learner: learner.prune(before))

    def forget(self, start: float, end: float) -> int:
        """Unlearns the decisions made from `start` up to `end`, and returns how many there were."""
        start, end = arguments.moment("start", start), arguments.moment("end", end)
        if start > end:
            raise ValueError(f"start must not be after end, but {start} is after {end}")
        return self._as_learner(lambda learner: learner.forget(start, end))

    def erase(self, visitor: str | int) -> int:
        """Wipes a visitor's ids and contexts from all that the agent keeps; returns how many."""
        known_as = arguments.label("visitor", arguments.visitor_id(visitor))
        return self._as_learner(lambda learner: learner.erase(known_as), known_as)

    def close(self) -> None:
        """Writes a checkpoint and releases the store. Closing twice is harmless."""
        self._driver.enter(self._driver.close)
        _drivers.discard(self._driver)

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        driver = self._driver
        stats = driver.state.stats() if driver.refusal else self._look(lambda: driver.state.stats())
        return (
            f"<{'closed ' if driver.refusal == CLOSED else ''}Agent {driver.place}: "
            f"{len(stats.arms):,} arms, {stats.decisions:,} decisions>"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("an agent cannot be pickled or copied; give it a path to keep it")

    def _visit(
        self,
        context: Context,
        available: Available = None,
        candidates: Candidates = None,
        k: int = 0,
        visitor: Any = None,
        baseline: Any = None,
    ) -> core.Visit:
        visitor = None if visitor is None else arguments.visitor_id(visitor)
        return self._reader.visit(context, available, candidates, k, visitor, baseline)

    def _together(self, calls: list[tuple[str, dict[str, Any]]]) -> list[Any]:
        """Several calls of "choose", "rank", "reward" or "reward_visitor", in one commit.

        Gives each one's result or exception, which is `MustWait` if it has to be made alone.
        """
        read: dict[str, Callable[..., Any]] = {
            "choose": self._visit,
            "rank": lambda k=3, **rest: self._visit(k=checks.integer("k", k, 1, MAX_SLOTS), **rest),
            "reward": arguments.reward,
            "reward_visitor": arguments.visitors_reward,
        }
        results: list[Any] = []
        for method, given in calls:
            try:
                results.append(read[method](**given))
            except (TypeError, ValueError) as error:
                results.append(error)
        places = [at for at, call in enumerate(results) if not isinstance(call, Exception)]
        served = self._driver.serve_together([results[at] for at in places])
        for at, result in zip(places, served, strict=True):
            results[at] = result[0] if calls[at][0] == "choose" and type(result) is list else result
        return results

    def _reward_many(self, *columns: Any) -> NDArray[np.uint8]:
        """For each row, an index into `VERDICTS`."""
        reports = self._driver.session.read_reports(*arguments.reward_columns(*columns))
        verdicts = np.frombuffer(self._driver.enter(self._driver.reward_many, reports), np.uint8)
        if len(rows := np.flatnonzero(verdicts == VERDICTS.index("followed a ranking"))):
            logger.warning(
                "%s, from row %d, followed a ranking and did not count; say which arm earned "
                "each, with reward_visitor(arm=) or by its id",
                counted(len(rows), "reward"),
                rows[0] + 1,
            )
        return verdicts

    def _forecast(
        self, available: Available, candidates: Candidates, contexts: list[Context]
    ) -> tuple[list[Name], NDArray[np.float64]]:
        """The names on offer; and scores, probabilities, low and high, by context and name."""

        def ask(*, intervals: bool) -> list[Any]:
            return [self._driver.forecast(one, True, True, intervals) for one in visits]

        visits = [self._visit(context, available, candidates) for context in contexts]
        has_intervals = self.config["policy"]["kind"] == "AdaptiveBandit"
        answers = self._look(partial(ask, intervals=has_intervals), is_forecast=True)
        names = answers[0][0]
        values = [[one or [math.nan] * len(names) for one in answer[1:]] for answer in answers]
        return names, np.array(values).swapaxes(0, 1)

    def _look(self, question: Callable[[], Result], *, is_forecast: bool = False) -> Result:
        return self._driver.enter(partial(self._driver.look, question, is_forecast=is_forecast))

    def _past(self, since: float | None, verb: str) -> Past:
        start = -math.inf if since is None else arguments.moment("since", since)
        past = self._driver.enter(self._driver.past, start, verb == "logs")
        if past.has_overflowed:
            count = len(past.columns["times"])
            message = f"an agent without a path {verb} only its latest {count:,} decisions"
            warnings.warn(message, stacklevel=3)
        return past

    def _as_learner(self, work: Callable[[Learner], Result], erasing: str = "") -> Result:
        def work_as_learner() -> Result:
            with self._driver.as_learner(erasing) as learner:
                return work(learner)

        return self._driver.enter(work_as_learner)

    def _copy_policy(self) -> NamedPolicy:
        return self._driver.enter(self._driver.copy_policy)

    def _teach(self, training: Training) -> None:
        self._as_learner(lambda learner: learner.train(training))

    def _health(self) -> str:
        return self._driver.health()


def _when_collected(release: Callable[[], None]) -> None:
    if threading.current_thread().name.startswith("neuralbandit-"):
        threading.Thread(target=release, daemon=True).start()  # or it would wait for itself
    else:
        with suppress(RuntimeError):
            release()


_one_fork, _forking = threading.RLock(), ExitStack()


def _before_fork() -> None:
    _one_fork.acquire()
    for driver in list(_drivers):
        _forking.enter_context(driver.forking())


def _after_fork(*, is_child: bool) -> None:
    _forking.close()
    for driver in list(_drivers) if is_child else ():
        driver.after_fork_in_child()
    _one_fork.release()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=partial(_after_fork, is_child=False),
    after_in_child=partial(_after_fork, is_child=True),
)
