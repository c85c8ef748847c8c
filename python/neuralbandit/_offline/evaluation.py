"""What a policy would have earned on a log."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._offline import matching, overlap
from neuralbandit._offline.estimates import METHODS, Estimate, estimate
from neuralbandit._offline.learner import HoldsLearner, Learner
from neuralbandit._offline.log import Log
from neuralbandit._offline.reward_model import RewardModel
from neuralbandit._policies.decision import Decision

BLOCK_ROWS = 1024

# For a block of rows, the chance of playing each of the log's arms.
_Chances = Iterator[tuple[slice, NDArray[Any]]]


def evaluate(
    policy: Any,
    log: Log,
    *,
    method: str = "dr",
    learn: bool = False,
    confidence: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """Estimate the mean reward that a policy or an agent would have earned on a log.

    `policy` may also be an array of probabilities over `log.arms`: one row, or one for each
    decision. `method` is "dr" (doubly robust), "ips" (inverse propensity) or "snips"
    (self-normalised). With `learn`, a copy is scored on each row and then learns from it.
    `seed` draws the reward model's folds. The policy is never changed. If the log cannot support
    the answer, or the policy was trained on it, there is a warning.
    """
    if method not in METHODS:
        raise ValueError(f"method must be 'dr', 'ips' or 'snips', got {method!r}")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, got {confidence!r}")
    if policy is None:
        raise TypeError("expected a policy, an agent or an array of probabilities, got None")
    matching.check_log(log)
    model = RewardModel(log, seed) if method == "dr" else None
    result = score(policy, log, model, learn=learn, confidence=confidence)[method]
    for doubt in result.warnings:
        warnings.warn(doubt, stacklevel=2)
    return result


def score(
    policy: Any, log: Log, model: RewardModel | None, *, learn: bool, confidence: float = 0.95
) -> dict[str, Estimate]:
    """Every method's estimate from one pass; "dr" needs a model. None plays at random."""
    leaks: tuple[str, ...] = ()
    if policy is None:
        chances = _uniform(log)
    elif isinstance(policy, (np.ndarray, list, tuple)):
        if learn:
            raise ValueError("an array of probabilities cannot learn; leave out learn=True")
        chances = _given(policy, log)
    else:
        is_agent = isinstance(policy, HoldsLearner)
        learner = policy._copy_learner() if is_agent else matching.learner_of(policy, log)
        arms = matching.match(learner, log, is_agent=is_agent, scoring=True)
        if matching.is_own_log(learner, log) or overlap.overlaps(learner.trained_on, log):
            leaks = (
                "this policy was trained on rows of this log, so the estimate flatters it; score "
                "it on later rows, or score a fresh policy with learn=True",
            )
        elif is_agent and (live := policy.stats().learnt):
            leaks = (
                f"this agent has learnt from {live:,} live decisions; if this log records any of "
                "them, the estimate flatters it",
            )
        chances = (_while_learning if learn else _as_it_stands)(learner, log, arms)

    weights, corrections = np.empty(len(log)), np.zeros(len(log))
    for at, block in chances:
        played = np.arange(len(block)), log._decisions.actions[at]
        weights[at] = block[played] / matching.probabilities(log)[at]
        if model is not None:
            predicted = model.predict(at)
            corrections[at] = (block * predicted).sum(axis=1) - weights[at] * predicted[played]
    results = (
        estimate(method, weights, log.rewards, corrections, log._reward_range, confidence)
        for method in METHODS
        if model is not None or method != "dr"
    )
    return {one.method: replace(one, warnings=leaks + one.warnings) for one in results}


def _blocks(log: Log) -> Iterator[slice]:
    return (slice(at, min(at + BLOCK_ROWS, len(log))) for at in range(0, len(log), BLOCK_ROWS))


def _uniform(log: Log) -> _Chances:
    offers = log._decisions.offers
    for at in _blocks(log):
        chances = np.zeros((at.stop - at.start, log.n_arms))
        offered = log._decisions.offered[at]
        for offer in np.unique(offered):
            chances[np.ix_(offered == offer, offers[offer])] = 1 / len(offers[offer])
        yield at, chances


def _given(probabilities: Any, log: Log) -> _Chances:
    given = np.asarray(probabilities, float)
    shape = (len(log), log.n_arms)
    if given.shape not in (shape, shape[1:]):
        raise ValueError(f"probabilities must have shape {shape} or {shape[1:]}, got {given.shape}")
    if not ((given >= 0).all() and np.allclose(given.sum(axis=-1), 1, atol=1e-4)):
        raise ValueError("each row of probabilities must be at least 0 and sum to 1")
    return ((at, np.broadcast_to(given, shape)[at]) for at in _blocks(log))


def _offers(log: Log, arms: NDArray[np.intp]) -> list[list[int]]:
    """Each distinct set of available arms, in the learner's indices."""
    offers = [arms[log._decisions.offers[at]] for at in range(len(log._decisions.offers))]
    usable = [offer[offer >= 0].tolist() for offer in offers]
    for offer in np.unique(log._decisions.offered):
        if not usable[offer]:
            row = int((log._decisions.offered == offer).argmax()) + 1
            raise ValueError(f"row {row}: the agent has removed every arm that was on offer")
    return usable


def _in_log_order(chances: NDArray[Any], arms: NDArray[np.intp]) -> NDArray[Any]:
    return np.where(arms >= 0, chances[:, arms], 0.0)


def _as_it_stands(learner: Learner, log: Log, arms: NDArray[np.intp]) -> _Chances:
    policy, offers = learner.policy, _offers(log, arms)
    for at, block in learner.encoder.blocks(log._decisions.columns):
        chances = np.empty((len(block), policy.n_arms))
        offered = log._decisions.offered[at]
        for offer in np.unique(offered):
            alike = offered == offer
            chances[alike] = policy.probabilities(block[alike], available=offers[offer])
        yield at, _in_log_order(chances, arms)


def _while_learning(learner: Learner, log: Log, arms: NDArray[np.intp]) -> _Chances:
    policy, offers = copy.deepcopy(learner.policy), _offers(log, arms)
    played, logged = arms[log._decisions.actions].tolist(), matching.probabilities(log).tolist()
    rewards, offered = matching.unit_rewards(learner, log), log._decisions.offered.tolist()
    for at, block in learner.encoder.blocks(log._decisions.columns):
        chances = np.empty((len(block), policy.n_arms))
        for row, x in enumerate(block, at.start):
            chances[row - at.start] = policy.probabilities(x, available=offers[offered[row]])
            if played[row] >= 0:
                policy.learn(x, Decision(played[row], logged[row]), rewards[row])
        yield at, _in_log_order(chances, arms)
