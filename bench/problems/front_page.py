"""`nb.datasets.front_page`, played visit by visit with its late clicks."""

import heapq
from collections.abc import Callable, Iterator
from typing import Any

import neuralbandit as nb

ROUNDS, FIRST_DAY, SLOTS = 50_000, 10_000, 3

Report = Callable[[list[float]], object]
Player = Callable[[Any], tuple[list[str], Report]]
"""From a visit to the page that it is shown, and to where that page's rewards go."""


def regrets(player: Player, seed: int, rounds: int, clock: Any = None) -> Iterator[float]:
    """Each visit's regret, or 0 in the first day. `clock.now` follows the visits."""
    waiting: list[tuple[float, int, Report, list[float]]] = []
    for number, visit in enumerate(nb.datasets.front_page(rounds=rounds, seed=seed).visits()):
        if clock:
            clock.now = visit.time
        while waiting and waiting[0][0] <= visit.time:
            _, _, report, rewards = heapq.heappop(waiting)
            report(rewards)
        page, report = player(visit)
        heapq.heappush(waiting, (visit.time + visit.delay, number, report, visit.rewards(page)))
        yield visit.regret(page) if number >= min(FIRST_DAY, rounds // 2) else 0.0
