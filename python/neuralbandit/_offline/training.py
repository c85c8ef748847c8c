"""Teaches a policy or an agent from a log."""

from __future__ import annotations

from typing import Any

from neuralbandit._offline import matching, overlap
from neuralbandit._offline.learner import HoldsLearner, Learner
from neuralbandit._offline.log import Log
from neuralbandit._policies.decision import Decision

MAX_MARKS = 100  # logs remembered, so that a daily warm start does not grow without end


def warm_start(policy: Any, log: Log) -> None:
    """Train a policy or an agent on each row of a log, in order.

    It remembers the log's features and arms, and `evaluate` will say if it meets these rows
    again. A log that does not match raises ValueError before anything is learnt.
    """
    matching.check_log(log)
    if isinstance(policy, HoldsLearner):
        policy._teach(lambda learner: _train(learner, log, is_agent=True))
    else:
        learner = matching.learner_of(policy, log)
        _train(learner, log, is_agent=False)
        matching.keep_names(learner)


def _train(learner: Learner, log: Log, *, is_agent: bool) -> None:
    arms = matching.match(learner, log, is_agent=is_agent, scoring=False)
    played, chances = arms[log._decisions.actions].tolist(), matching.probabilities(log).tolist()
    rewards = matching.unit_rewards(learner, log)
    learn = learner.policy.learn
    for at, block in learner.encoder.blocks(log._decisions.columns):
        for x, arm, chance, reward in zip(block, played[at], chances[at], rewards[at], strict=True):
            if arm >= 0:
                learn(x, Decision(arm, chance), reward)
    learner.trained_on = [*learner.trained_on, overlap.mark(log)][-MAX_MARKS:]
