"""Reward against time: one pass of binned Covertype from Python, for us and the tuned peers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb
from bench.harness import timing
from bench.harness.charts import Point, Scatter
from bench.harness.measurements import POLICIES, Figures, measurement
from bench.harness.timing import micros, short
from bench.peers import streams, tuning, vw
from bench.problems.tables import FIRST_PASS, covertype_sample

OURS = ("AdaptiveBandit", "NeuralBandit2")
Array = NDArray[Any]
Player = Callable[[Array, Array], tuple[Array, Array]]
"""From the next contexts and labels to each round's seconds and reward."""


def _policy(policy: nb.Policy) -> Player:
    def play_all(X: Array, y: Array) -> tuple[Array, Array]:
        choose, learn, arms = policy.choose, policy.learn, []

        def play(x: Array, label: int) -> None:
            decision = choose(x)
            learn(x, decision, 1.0 if decision.arm == label else 0.0)
            arms.append(decision.arm)

        rounds = list(zip(X.astype(np.float64), y.tolist(), strict=True))
        return timing.seconds_each(play, rounds), np.equal(arms, y)

    return play_all


def _vw(options: str, n_arms: int) -> Player:
    learner, arms_text = vw.Learner(options), vw.arms_text(vw.plain_arms(n_arms))

    def play_all(X: Array, y: Array) -> tuple[Array, Array]:
        texts = [f"shared |s {text}{arms_text}" for text in vw.rows_text(X)]
        rounds, arms = list(zip(texts, np.eye(n_arms)[y].tolist(), strict=True)), []
        seconds = timing.seconds_each(
            lambda text, pays: arms.append(learner.play(text, pays)), rounds
        )
        return seconds, np.equal(arms, y)

    return play_all


def _players(n_features: int, n_arms: int) -> dict[str, Player]:
    best = functools.partial(tuning.best, "covertype", "binned")
    alpha = streams.alpha_of(best("LinUCB").setting)
    return {
        **{name: _policy(getattr(nb, name)(n_features, n_arms, seed=0)) for name in OURS},
        "LinUCB": _policy(nb.baselines.LinUCB(n_features, n_arms, alpha=alpha, seed=0)),
        "VW linear": _vw(best("VW linear").setting, n_arms),
        "VW cubic": _vw(best("VW").setting, n_arms),
    }


def _figures(result: dict[str, Any]) -> Figures:
    if not result:
        return {}
    passes, vws = result["passes"], result["passes"]["VW cubic"]["seconds"]
    each = {name: one["seconds"] / result["rounds"] for name, one in passes.items()}
    points = [
        Point(name, 1e6 * each[name], one["reward"], name in OURS) for name, one in passes.items()
    ]

    def catching_up(goal: dict[str, float]) -> dict[str, str]:
        cells = {"VW's": f"{goal['reward']:.3f}"}
        if "rounds" in goal:
            cells["Ours, after rounds"] = f"{goal['rounds']:,}"
            cells["Share of VW's time"] = f"1/{short(vws / goal['seconds'])}"
        return cells

    return {
        "passes": [
            {"": name, "Mean reward": f"{one['reward']:.3f}", "µs a round": micros(each[name])}
            for name, one in passes.items()
        ],
        "goals": [{"Reward": name, **catching_up(goal)} for name, goal in result["goals"].items()],
        "chart": Scatter("Microseconds a round, from Python", "Mean reward", points),
    }


@measurement(
    quick={"rounds": 300, "window": 100, "turns": 2}, timed=True, code=POLICIES, present=_figures
)
def covertype(rounds: int = FIRST_PASS, window: int = 20_000, turns: int = 60) -> dict[str, Any]:
    """All play the same rounds, by turns. The goals are the rewards of VW's best setting, which
    AdaptiveBandit has reached once its own never falls below them again."""
    X, y = covertype_sample(rounds)
    players = _players(X.shape[1], int(y.max()) + 1)
    parts = [
        {name: play(X[rows], y[rows]) for name, play in players.items()}
        for rows in np.array_split(np.arange(rounds), turns)
    ]
    seconds, rewards = (
        {name: np.cumsum(np.concatenate([part[name][i] for part in parts])) for name in players}
        for i in range(2)
    )

    def goal(span: int) -> dict[str, float]:
        def means(name: str) -> Array:
            before = np.concatenate([np.zeros(span), rewards[name]])[:rounds]
            return (rewards[name] - before) / np.minimum(np.arange(rounds) + 1, span)

        reward = float(means("VW cubic")[-1])
        at = int(np.flatnonzero(means("AdaptiveBandit") < reward).max(initial=-1)) + 1
        if at == rounds:
            return {"reward": reward}
        return {"reward": reward, "rounds": at + 1, "seconds": float(seconds["AdaptiveBandit"][at])}

    return {
        "rounds": rounds,
        "passes": {
            name: {"reward": rewards[name][-1] / rounds, "seconds": seconds[name][-1]}
            for name in players
        },
        "goals": {"Mean so far": goal(rounds), f"In the latest {window:,} rounds": goal(window)},
    }
