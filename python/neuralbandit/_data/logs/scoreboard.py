"""Several policies on one log, beside the logging policy and a random player."""

from collections.abc import Callable

import numpy as np

from neuralbandit._base.limits import MAX_ARMS
from neuralbandit._base.messages import aligned
from neuralbandit._data.logs.estimates import METHODS, Estimate, Evidence, estimate
from neuralbandit._data.logs.evaluation import check_scorable, score
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.reward_model import RewardModel
from neuralbandit._policies.base import Policy

Contender = Policy | Callable[..., Policy]  # one to score as it stands, or one to build and teach
Results = dict[str, dict[str, Estimate]]

LOGGED, RANDOM = "logging policy", "random player"
_METHOD_NAMES = {"dr": "doubly robust", "ips": "inverse-propensity", "snips": "self-normalised"}


def compare_on_log(contenders: dict[str, Contender], log: Log, seed: int) -> Results:
    check_scorable(log)
    model, as_logged = RewardModel(log, seed), Evidence(np.ones(len(log)), np.zeros(len(log)))
    results = {
        LOGGED: {method: estimate(method, as_logged, log, 0.95) for method in METHODS},
        RANDOM: score(None, log, model, seed=seed),
    }
    scaled = Log._of(log._decisions, scale=True)
    n_arms = log.n_arms if 0 < log.n_arms <= MAX_ARMS else 1  # with one, names are not used
    for name, contender in contenders.items():
        if isinstance(contender, Policy):
            results[name] = score(contender, log, model, seed=seed)
        else:
            policy = contender(scaled.n_features, n_arms, seed=seed)
            results[name] = score(policy, scaled, model, learn=True, seed=seed)
    return results


def format_report(results: Results, method: str) -> str:
    shown = {name: estimates[method] for name, estimates in results.items()}
    rows = [("", "reward a round", "95% interval", "effective rows")]
    for name, one in shown.items():
        interval = "{:.4g} to {:.4g}".format(*one.interval)
        rows.append((name, f"{one.value:.4g}", interval, f"{one.effective_sample_size:,.0f}"))
    lines = [
        *aligned(rows),
        "",
        f"The first line is what the log earned; the others are {_METHOD_NAMES[method]} estimates.",
        "A policy given by name starts untrained, and learns each row after being scored on it.",
    ]
    if note := shown[RANDOM].note:
        lines.append(f"Note: {note}.")
    low, high = shown[LOGGED].interval
    if alike := [
        name
        for name, one in shown.items()
        if name != LOGGED and one.interval[0] <= high and low <= one.interval[1]
    ]:
        lines.append(f"This log does not tell the logging policy apart from: {', '.join(alike)}.")
    warned: dict[str, list[str]] = {}
    for name, one in shown.items():
        for caution in one.warnings:
            warned.setdefault(caution, []).append(name)
    lines += [f"Warning ({', '.join(names)}): {caution}." for caution, names in warned.items()]
    return "\n".join(lines)
