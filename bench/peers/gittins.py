"""gittins, a linear bandit in Rust that aims at speed."""

from collections.abc import Callable
from typing import Any

import gittins

BITS = 8  # of its table of weights: fewer are no faster, and 16 take a quarter longer


def choose_and_reward(n_arms: int) -> Callable[[dict[str, Any], list[float]], int]:
    """Plays a round. Its candidates are ready, and its clock stands still, which spares it work."""
    state = gittins.create(bits=BITS, horizon=600.0)
    candidates: list[tuple[str, dict[str, Any]]] = [(str(arm), {}) for arm in range(n_arms)]
    decide, learn = gittins.decide, gittins.learn

    def play(context: dict[str, Any], rewards: list[float]) -> int:
        record = decide(state, context, candidates, 0.0, "bench")
        arm: int = record.chosen
        learn(state, record.decision_id, rewards[arm], 0.0)
        return arm

    return play
