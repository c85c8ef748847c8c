"""Tells a process that was paused, and so could take no rewards, from one that was only idle."""

import time

PAUSE_SECONDS = 1.5


class Pulse:
    """A thread beats it several times a second, with the time by the agent's clock."""

    def __init__(self, now: float) -> None:
        self.beat(now)

    def beat(self, now: float) -> None:
        self.reading = now
        self._real = time.time()  # unlike the monotonic clock, it runs while the machine sleeps

    def has_stopped(self) -> bool:
        return time.time() - self._real > PAUSE_SECONDS
