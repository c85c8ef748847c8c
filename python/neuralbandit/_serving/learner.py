"""The one learner: it holds an agent's whole state, and keeps its store in step with it.

An agent in memory or with a journal runs it inside its calls. In a cluster, one worker feeds it.
"""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from neuralbandit._core import core
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._serving.settings import UNLIMITED
from neuralbandit._serving.state import State, logger
from neuralbandit._serving.stores.database import DeposedError
from neuralbandit._serving.stores.store import Store

Training = Callable[[NamedPolicy, int], None]  # with the number that its rounds are to have
Exclusively = Callable[[Callable[[float], Any]], Any]

UPDATES_A_TURN = 256  # while catching up: a millisecond or two, and then other threads get in
CLOSINGS_A_TURN = 2000
_CHECKPOINT_SECONDS = 86400.0
_RETRIES_PER_CHECKPOINT = 4
_SWEEPS_KEPT = 24  # history outlives `keep` by this fraction of it, or by a day


class Learner:
    """`exclusively(work)` does work(now) with the state to itself, and then commits.

    The methods down to `maintain` are for such work. The rest are slow, call it themselves, and are
    for whoever holds `slow`.
    """

    def __init__(self, store: Store, state: State, exclusively: Exclusively) -> None:
        self.store, self._exclusively = store, exclusively
        self.archive = store.sibling()  # for the slow work, so that commits need not wait for it
        self.slow = threading.Lock()
        self.session = state.new_session()
        self.replace_state(state)
        self.due_time = -math.inf  # at which to call `maintain`, at the latest
        self._swept, self._last_sweep = 0, -math.inf
        self._checkpointed = store.latest_checkpoint()
        self._has_warned = False

    def replace_state(self, state: State) -> None:
        self.state = state
        self.store.bind(state)
        self.session.attach(state.engine)

    def step(self, now: float) -> bool:
        """Closes some windows, and teaches. True if more is due."""
        engine = self.state.engine
        if engine.is_behind(now):
            engine.advance(now, engine.overdue(now, CLOSINGS_A_TURN)[0], UPDATES_A_TURN)
        return engine.is_behind(now)

    def end_batches(self, now: float) -> None:
        if self.state.status().awaits_flush:
            self.session.tick(now, True)

    def maintain(self, now: float, *, is_forced: bool = False) -> bool:
        """Lets `keep` do away with what is too old. True if `tidy` has something to do."""
        status, settings = self.state.status(), self.state.settings()
        if status.refusal and not self._has_warned:
            self._has_warned = True
            logger.warning("the agent's policy is refusing to learn: %s", status.refusal)
        keep, horizon = settings["keep"], settings.get("horizon", 0)
        between = min(keep / _SWEEPS_KEPT, _CHECKPOINT_SECONDS)
        is_time = is_forced or not 0 <= now - self._last_sweep < between
        # Old decisions that are still to be learnt would put it off for another whole period.
        if is_time and (is_forced or not self.state.engine.is_behind(now)):
            self._last_sweep = now
            if keep < UNLIMITED:
                first = min(self.store.first_since(now - keep, status.number), status.oldest_held)
                if first > horizon:
                    self.session.configure({"horizon": (horizon := first)}, now)
        number, moment = self._checkpointed
        self.due_time = max(self._last_sweep + between, now + between / _SWEEPS_KEPT)
        is_old = status.number > number and now - moment >= _CHECKPOINT_SECONDS
        is_long = status.number - number >= settings["checkpoint_every"]
        return horizon > self._swept or (self.store.has_checkpoints and (is_old or is_long))

    def housekeep(self, *, is_due: bool, in_background: bool = True) -> None:
        """Tidies if that is due, or folds a long log. Does nothing if slow work is under way."""

        def work() -> None:
            try:
                with suppress(RuntimeError, OSError):  # the agent has been closed, or is down
                    self.tidy() if is_due else self.archive.fold_log()
            finally:
                self.slow.release()

        if not (is_due or self.archive.has_long_log()) or not self.slow.acquire(blocking=False):
            return
        if not in_background:
            return work()
        try:
            threading.Thread(target=work, name="neuralbandit-housekeeper", daemon=True).start()
        except RuntimeError:  # no thread can start, as when Python is exiting
            self.slow.release()

    def tidy(self) -> None:
        """Writes a checkpoint, which only shortens recovery, and deletes what `keep` has let go."""
        try:
            horizon = self._checkpoint()
            if horizon > self._swept:
                self.archive.prune(math.inf, horizon - 1, [])
                self.archive.rewrite_checkpoints(lambda old: old.engine.exclude([], True, horizon))
                self.archive.fold_log(wipe=True)
                self._swept = horizon
            self.archive.fold_log()
        except DeposedError:
            pass  # its successor will write one
        except (OSError, ValueError) as error:
            logger.warning("a checkpoint failed, and will be tried again: %s", error)
            status, every = self.state.status(), int(self.state.settings()["checkpoint_every"])
            retry = status.number - every + max(every // _RETRIES_PER_CHECKPOINT, 1)
            self._checkpointed = retry, status.time

    def prune(self, before: float) -> int:
        # First: what is held at the checkpoint is among these, or else newer than them all.
        last, held = self._exclusively(
            lambda _: (self.state.status().number, self.state.engine.held(""))
        )
        self._checkpoint()
        return self.archive.prune(before, last, held)

    def forget(self, start: float, end: float) -> int:
        def forget(now: float) -> int:
            self.store.append(self.state)
            replayed, count = self.archive.forget(start, end)
            if replayed is not None:
                self.replace_state(replayed)
                self._checkpointed = replayed.status()[:2]
            return count

        count: int = self._exclusively(forget)
        return count

    def erase(self, visitor: str) -> int:
        """Its rows are blanked last, so that after a crash they can be found and erased again."""

        def wipe(state: State) -> None:
            # Nobody knows any more whose the pruned decisions were.
            state.engine.exclude(numbers, True, pruned_through + 1)

        def erase(now: float) -> None:
            recent = self.store.find_visitor(visitor, searched)
            numbers[:] = sorted({*numbers, *recent, *self.state.engine.held(visitor)})
            wipe(self.state)

        searched = self._exclusively(lambda _: self.state.status().number)
        numbers = self.archive.find_visitor(visitor, 0)
        pruned_through = self.archive.pruned_through()
        self._exclusively(erase)
        if numbers or pruned_through:
            self._checkpoint()
            self.archive.rewrite_checkpoints(wipe)
            self.archive.blank(numbers)
        self.archive.fold_log(wipe=True)
        return len(numbers)

    def train(self, training: Training) -> None:
        def train(now: float) -> None:
            named = self.state.named.copy()
            training(named, self.state.status().number + 1)
            self.session.tick(now, False)  # so that no decision has the number of those rounds
            self.store.append(self.state)
            before = self.state.named
            try:
                self.state.adopt(named)
                # No replay could reach this state, so older checkpoints are of no use.
                self.archive.save(self.archive.capture(self.state), is_only=True)
            except BaseException:
                self.state.adopt(before)
                raise
            self._checkpointed = self.state.status()[:2]

        self._exclusively(train)

    def _checkpoint(self) -> int:
        """Returns the horizon of `keep` that it is of."""

        def capture(now: float) -> tuple[Any, ...]:
            self.store.append(self.state)
            captured = self.archive.capture(self.state, buffer)
            return captured, self.state.status()[:2], self.state.settings().get("horizon", 0)

        buffer = core.Buffer(self.archive.room_for_capture())
        captured, moment, horizon = self._exclusively(capture)
        self.archive.save(captured)
        self._checkpointed = moment
        return int(horizon)


def warn_of_dropping(n_dropped: int, seconds_down: float) -> None:
    if n_dropped:
        logger.warning(
            "the agent was down for %.0f s, so it will not learn from its last %d decisions; "
            "if rewards wait for it while it is down, pass expire_while_down=True",
            seconds_down,
            n_dropped,
        )
