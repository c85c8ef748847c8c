"""Decisions between being made and being learnt from.

Clicks arrive early and non-clicks late, so learning from each as it arrives would show the policy
a world of clicks. Instead, decisions are released in the order in which they were made: the policy
sees the stream that it would have seen with no delay, only later.
"""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Final

from neuralbandit._agent.arms import Arm, Name

# A few lost rewards should not stop learning for a whole window. Settled decisions overtake the
# pending ones once they outnumber them by this much, which shifts the mean reward by 2% at most.
OVERTAKING_RATIO = 50

# A decision's place. Checkpoints hold these values.
QUEUED: Final = 0
OVERTAKEN: Final = 1  # it is released as soon as it is settled
DROPPED: Final = 2  # it takes a reward, but is never released


@dataclass(slots=True)
class Record:
    number: int
    time: float
    id: str
    arm: Arm
    probability: float
    context: str  # as JSON, which is compact, and safe from changes to the caller's dict
    default_reward: float
    ticket: bytes
    offer: tuple[Name, ...] = ()  # only an agent without a journal needs it
    place: int = QUEUED
    reward: float | None = None


Release = Callable[[Record, float], None]


class Backlog:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.pending: OrderedDict[str, Record] = OrderedDict()  # without a reward, oldest first
        self._queue: deque[Record] = deque()
        self._n_blocking = 0  # both pending and queued
        for record in records:
            if record.reward is None:
                self.pending[record.id] = record
            if record.place == QUEUED:
                self._queue.append(record)
                self._n_blocking += record.reward is None

    def add(self, record: Record) -> None:
        self.pending[record.id] = record
        self._queue.append(record)
        self._n_blocking += 1

    def settle(self, record: Record, reward: float, release: Release) -> None:
        record.reward = reward
        del self.pending[record.id]
        if record.place == QUEUED:
            self._n_blocking -= 1
            self._release_due(release)
        elif record.place == OVERTAKEN:
            release(record, reward)

    def held(self) -> list[Record]:
        """Every decision that is pending or queued, oldest first."""
        unqueued = [record for record in self.pending.values() if record.place != QUEUED]
        return sorted([*unqueued, *self._queue], key=lambda record: record.number)

    def unreleased_from(self, number: int) -> list[Record]:
        return [one for one in self.held() if one.number >= number and one.place != DROPPED]

    def drop_from(self, number: int) -> int:
        """Drops the decisions from this one on, rewarded or not, and counts them."""
        dropped = self.unreleased_from(number)
        for record in dropped:
            record.place = DROPPED
        while self._queue and self._queue[-1].place == DROPPED:
            self._n_blocking -= self._queue.pop().reward is None
        return len(dropped)

    def rewind(self, now: float) -> None:
        """After the clock is set back: a window never starts in the future."""
        for record in reversed(self.pending.values()):
            if record.time <= now:
                break
            record.time = now

    def _release_due(self, release: Release) -> None:
        queue = self._queue
        while queue:
            record = queue[0]
            if record.reward is not None:
                queue.popleft()
                release(record, record.reward)
            elif len(queue) - self._n_blocking >= OVERTAKING_RATIO * self._n_blocking:
                queue.popleft().place = OVERTAKEN
                self._n_blocking -= 1
            else:
                return
