"""One time for all workers: the learner's, however far their own clocks are from it."""

from collections.abc import Callable

from neuralbandit._serving.cluster.lease import Lease

_SLEW = 0.01  # a learner returns to its own clock by this share of the time that passes


class SharedClock:
    def __init__(self, read: Callable[[], float]) -> None:
        self.read_own, self.skew = read, 0.0
        self.is_checked = False
        self._readings: dict[int, float] = {}  # by count of beats: the latest before it went up

    def __call__(self) -> float:
        return self.read_own() - self.skew

    def compare(self, seen: Lease, before: float) -> None:
        """`before` is by its own clock, from before the lease was read."""
        self._readings[seen.beats] = before
        # The learner read its clock for this beat only after it had committed the one before.
        earlier = [beats for beats in self._readings if beats <= seen.beats - 2]
        if earlier and (start := self._readings[max(earlier)]) <= (end := self.read_own()):
            self.skew = min(max(self.skew, start - seen.time), end - seen.time)
            self.is_checked = True
        for beats in earlier:
            del self._readings[beats]

    def slew(self, seconds: float) -> None:
        self._readings.clear()
        self.skew -= min(max(self.skew, -_SLEW * seconds), _SLEW * seconds)
