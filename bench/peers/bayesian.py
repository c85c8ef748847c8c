"""`bayesianbandits` on a job: Thompson sampling, with a model of its own for each arm.

Responses get its logistic regression, and other rewards its normal one. It draws once for each
call, so a batch is cut into short calls. It cannot revise an outcome, so a reward that comes after
`wait` seconds is lost to it.
"""

import warnings

import numpy as np

from bench.peers.linear import steps
from bench.problems.jobs import Array, Job

PRECISIONS = (30, 300, 3000)  # of the prior on each weight, in rounds, as a ridge would be
GROWTH = 0.05


def play(job: Job, precision: float, seed: int, wait: float = 0) -> Array:
    import bayesianbandits as bb

    rounds, arms = job.rewards.shape
    rewards = job.rewards * (job.delays <= wait)
    is_binary = np.isin(rewards, (0, 1)).all()
    # It has one prior for all weights, so the intercept is freed by scale. The unit of the rewards,
    # and so the weight of a round, is given to it with hindsight.
    X = np.column_stack([np.full(rounds, 3 * precision**0.5), job.features])
    if is_binary:
        X[:, 0] *= rewards.std()
        models = [bb.BayesianGLM(precision * rewards.var()) for _ in range(arms)]
    else:
        rewards = (rewards - rewards.mean()) / rewards.std()
        models = [bb.NormalRegressor(precision, beta=2) for _ in range(arms)]
    its_arms = [bb.Arm(arm, learner=model) for arm, model in enumerate(models)]
    agent = bb.ContextualAgent(its_arms, bb.ThompsonSampling(), random_seed=seed)
    played, counted = np.zeros(rounds, int), 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a Laplace fit stopped short
        for rows in steps(job.times, GROWTH):
            due = np.arange(counted, np.searchsorted(job.times, job.times[rows.start] - wait))
            counted += len(due)
            for arm in np.unique(played[due]).tolist():
                own = due[played[due] == arm]
                agent.select_for_update(arm).update(X[own], rewards[own, arm])
            played[rows] = agent.pull(X[rows])
    return played
