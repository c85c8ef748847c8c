"""What a policy would have earned on a log."""

import copy
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base import checks
from neuralbandit._data.encoding import NamedPolicy
from neuralbandit._data.logs import chances, matching, naming, overlap
from neuralbandit._data.logs.estimates import METHODS, Estimate, Evidence, estimate
from neuralbandit._data.logs.log import Log
from neuralbandit._data.logs.order import teaching_order
from neuralbandit._data.logs.reward_model import RewardModel

# An arm that a random player would have played this often was not left out by chance.
MIN_DUE_PLAYS = 10

_AFTER_LOGGED_SLOTS = (
    "this is the mean reward of one slot that the policy fills after the slots above it were "
    "filled as logged; only for the first slot, log[log.positions == 0], is that an unbiased "
    "estimate of what its own rankings would earn"
)
_IN_OWN_RANKINGS = (
    "this is the mean reward a slot of the policy's own rankings; it assumes that a reward does "
    "not depend on the other slots, and that each logged probability is the arm's overall chance "
    "of standing in that slot; if they are conditional on the slots above, only the first slot, "
    "log[log.positions == 0], is unbiased"
)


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
    `seed` decides all that is drawn, such as the reward model's folds. The policy is never
    changed. If the log cannot support the answer, or the policy was trained on it, there is a
    warning.
    """
    checks.one_of("method", method, METHODS)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, got {confidence!r}")
    if policy is None:
        raise TypeError("expected a policy, an agent or an array of probabilities, got None")
    check_scorable(log)
    seed = checks.seed(seed)
    model = RewardModel(log, seed) if method == "dr" else None
    result = score(policy, log, model, (method,), learn=learn, confidence=confidence, seed=seed)
    for caution in result[method].warnings:
        warnings.warn(caution, stacklevel=2)
    return result[method]


def check_scorable(log: Log) -> None:
    matching.check_log(log)
    if log.probabilities is None:
        raise ValueError(
            "this log has no probabilities, so it cannot score a policy: an arm may look good only "
            "because it was shown to keener visitors. It can still warm one. If the arms were "
            "drawn uniformly at random, pass that chance as probability="
        )


def score(
    policy: Any,
    log: Log,
    model: RewardModel | None,
    methods: tuple[str, ...] = METHODS,
    *,
    learn: bool = False,
    confidence: float = 0.95,
    seed: int,
) -> dict[str, Estimate]:
    """Each method's estimate from one pass; "dr" needs a model. None plays at random."""
    order, cautions = teaching_order(log, seed) if learn else (None, ())
    if policy is None:
        chances_in = chances.uniform(log)
    elif isinstance(policy, (np.ndarray, list, tuple)):
        if learn:
            raise ValueError("an array of probabilities cannot learn; leave out learn=True")
        chances_in = chances.of_rule(policy, log)
    else:
        if isinstance(policy, naming.Serving):
            named = policy._copy_policy()
        else:
            note = naming.note_of(policy, log)
            named = naming.named_by(copy.deepcopy(policy) if learn else policy, note)
        chances_in = chances.of_policy(named, log, policy, order, learn=learn, seed=seed)
        cautions = _training_cautions(named, log, policy) + cautions
    evidence = _evidence(chances_in, log, model, order)
    results = (estimate(method, evidence, log, confidence) for method in methods)
    return {
        one.method: replace(one, warnings=cautions + one.warnings, note=_note_on_rankings(log))
        for one in results
    }


def _evidence(
    chances_in: chances.Chances, log: Log, model: RewardModel | None, order: NDArray[Any] | None
) -> Evidence:
    assert log.probabilities is not None
    weights, corrections, shown = np.empty(len(log)), np.zeros(len(log)), np.empty(len(log))
    is_tried = _tried_candidates(log)
    all_tried = is_tried.all()
    with ThreadPoolExecutor(1) as pool:  # the model predicts while the core plays
        for block in log._decisions.blocks(order):
            predicting = model and pool.submit(model.predict, block)
            rows, chance = block.rows, chances_in(block)
            weights[rows] = chance[block.played] / log.probabilities[rows]
            on_offer = block.total(chance)  # less than 1 for a rule that ignores the offer
            tried = on_offer if all_tried else block.total(chance * is_tried[block.candidates])
            shown[rows] = tried
            if model and predicting:
                predicted = predicting.result()
                expected = block.total(chance * predicted) + (1 - on_offer) * model.mean
                corrections[rows] = expected - weights[rows] * predicted[block.played]
    return Evidence(weights, corrections, 1 - float(np.average(shown, weights=log.weights)))


def _tried_candidates(log: Log) -> NDArray[np.bool_]:
    """All but those of the arms that were often on offer, and never played."""
    rows = log._decisions
    arms, sizes = rows.candidates.arms + 1, np.diff(rows.offers.starts)  # 0 is the nameless
    due = np.repeat(np.bincount(rows.offered, minlength=len(sizes)) / sizes, sizes)
    is_tried = np.bincount(arms[rows.offers.members], due, log.n_arms + 1) < MIN_DUE_PLAYS
    is_tried[0] = is_tried[rows.actions + 1] = True
    return is_tried[arms]


def _training_cautions(named: NamedPolicy, log: Log, owner: Any) -> tuple[str, ...]:
    if matching.is_own_log(named, log) or overlap.overlaps(named.trained_on, log):
        return (
            "this policy was trained on rows of this log, so the estimate flatters it; score it "
            "on later rows, or score a fresh policy with learn=True",
        )
    if isinstance(owner, naming.Serving) and (live := owner.stats().learnt):
        return (
            f"this agent has learnt from {live:,} live decisions; if this log records any of "
            "them, the estimate flatters it",
        )
    return ()


def _note_on_rankings(log: Log) -> str | None:
    if log.positions is None or not log.positions.any():
        return None
    return _IN_OWN_RANKINGS if log._decisions.taken is None else _AFTER_LOGGED_SLOTS
