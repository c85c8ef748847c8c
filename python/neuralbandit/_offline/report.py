"""Several policies on one log, beside the logging policy and a random player."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from neuralbandit._encoding import Encoder
from neuralbandit._offline import matching
from neuralbandit._offline.estimates import METHODS, Estimate, estimate
from neuralbandit._offline.evaluation import score
from neuralbandit._offline.log import Log
from neuralbandit._offline.reward_model import RewardModel
from neuralbandit._policies.base import Policy

Contender = Policy | Callable[..., Policy]  # one to score as it stands, or one to build and teach
Results = dict[str, dict[str, Estimate]]

LOGGED, RANDOM = "logging policy", "random player"
_METHOD_NAMES = {"dr": "doubly robust", "ips": "inverse-propensity", "snips": "self-normalised"}


def compare_on_log(contenders: dict[str, Contender], log: Log, seed: int) -> Results:
    matching.check_log(log)
    model, ones = RewardModel(log, seed), np.ones(len(log))
    results = {
        LOGGED: {
            method: estimate(method, ones, log.rewards, 0 * ones, log._reward_range, 0.95)
            for method in METHODS
        },
        RANDOM: score(None, log, model, learn=False),
    }
    scaled = log._with(log._decisions, Encoder.fit(log._decisions.columns, scale=True))
    for name, contender in contenders.items():
        if isinstance(contender, Policy):
            results[name] = score(contender, log, model, learn=False)
        else:
            policy = contender(scaled.n_features, scaled.n_arms, seed=seed)
            results[name] = score(policy, scaled, model, learn=True)
    return results


def format_report(results: Results, method: str) -> str:
    shown = {name: estimates[method] for name, estimates in results.items()}
    width = max(map(len, shown)) + 2
    lines = [f"{'':{width}}{'reward a round':>14}{'95% interval':>26}{'effective rows':>16}"]
    for name, one in shown.items():
        interval = "{:.4g} to {:.4g}".format(*one.interval)
        lines.append(
            f"{name:{width}}{one.value:14.4g}{interval:>26}{one.effective_sample_size:16,.0f}"
        )
    lines += [
        "",
        f"The first line is what the log earned; the others are {_METHOD_NAMES[method]} estimates.",
        "A policy given by name starts untrained, and learns each row after being scored on it.",
    ]
    low, high = shown[LOGGED].interval
    if alike := [
        name
        for name, one in shown.items()
        if name != LOGGED and one.interval[0] <= high and low <= one.interval[1]
    ]:
        lines.append(f"This log does not tell the logging policy apart from: {', '.join(alike)}.")
    doubters: dict[str, list[str]] = {}
    for name, one in shown.items():
        for doubt in one.warnings:
            doubters.setdefault(doubt, []).append(name)
    lines += [f"Warning ({', '.join(names)}): {doubt}." for doubt, names in doubters.items()]
    return "\n".join(lines)
