"""LinUCB and ContextualThompson on candidates, against one joint ridge regression in NumPy."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import neuralbandit as nb
from support import forget_feature

N_FEATURES, WIDTH, N_ARMS, N_SLOTS = 3, 4, 5, 3


class JointRidge:
    """Every cross, then a number for each arm, then one for each slot but the first."""

    def __init__(self, ridge, bias):
        self.ridge, self.constant, self.rounds = ridge, [1.0] * bias, []

    def row(self, x, description, arm, position=0):
        crosses = np.outer([*x, *self.constant], [*description, *self.constant])
        return np.r_[crosses.ravel(), np.arange(N_ARMS) == arm, np.arange(1, N_SLOTS) == position]

    def predict(self, x, candidates, arms):
        rows = np.array([self.row(*shown) for shown, _ in self.rounds])
        inverse = np.linalg.inv(self.ridge * np.eye(rows.shape[1]) + rows.T @ rows)
        weights = inverse @ rows.T @ [reward for _, reward in self.rounds]
        asked = np.array([self.row(x, *one) for one in zip(candidates, arms, strict=True)])
        return asked @ weights, np.sqrt(np.einsum("ij,jk,ik->i", asked, inverse, asked))


def draw_offer(rng):
    """Sparse, so that crosses turn up one by one."""
    x = rng.normal(size=N_FEATURES) * (rng.random(N_FEATURES) < 0.6)
    candidates = rng.normal(size=(4, WIDTH)) * (rng.random((4, WIDTH)) < 0.4)
    candidates[:, 0] += 3
    return x, candidates, rng.permutation(N_ARMS)[:4] if rng.random() < 0.7 else None


def teach(policy, joint, rng, rounds):
    for _ in range(rounds):
        x, candidates, arms = draw_offer(rng)
        for decision in policy.rank(x, N_SLOTS, candidates=candidates, arms=arms):
            row = decision.arm if arms is None else list(arms).index(decision.arm)
            arm, reward = -1 if arms is None else decision.arm, rng.random()
            policy.learn(x, decision, reward)
            joint.rounds.append(([x.copy(), candidates[row], arm, decision.position], reward))


def assert_agree(policy, joint, rng):
    for _ in range(5):
        x, candidates, arms = draw_offer(rng)
        means, deviations = joint.predict(x, candidates, [-1] * 4 if arms is None else arms)
        bonus = policy.config["alpha"] if isinstance(policy, nb.baselines.LinUCB) else 0
        scores = policy.scores(x, candidates=candidates, arms=arms)
        np.testing.assert_allclose(scores, means + bonus * deviations, atol=1e-9)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("cls", [nb.baselines.LinUCB, nb.baselines.ContextualThompson])
def test_scores_are_those_of_a_joint_regression(cls, bias):
    rng, joint = np.random.default_rng(0), JointRidge(0.7, bias)
    policy = cls(N_FEATURES, N_ARMS, ridge=0.7, bias=bias, seed=0)
    for rounds in (1, 2, 5, 100):
        teach(policy, joint, rng, rounds)
        assert_agree(policy, joint, rng)
        policy = pickle.loads(pickle.dumps(policy))


@pytest.mark.parametrize("of_descriptions", [False, True])
def test_a_forgotten_feature_is_as_if_it_had_always_been_zero(of_descriptions):
    rng, joint = np.random.default_rng(0), JointRidge(0.7, True)
    policy = nb.baselines.LinUCB(N_FEATURES, N_ARMS, ridge=0.7)
    teach(policy, joint, rng, 50)
    size = len(pickle.dumps(policy))
    for index in (1, 2, 1):
        assert forget_feature(policy, of_descriptions, index)
        for shown, _ in joint.rounds:
            shown[of_descriptions][index] = 0
        policy = pickle.loads(pickle.dumps(policy))
        assert_agree(policy, joint, rng)
        teach(policy, joint, rng, 30)
        assert_agree(policy, joint, rng)
    assert len(pickle.dumps(policy)) == size


def test_a_reset_arm_starts_afresh_and_what_it_taught_the_others_stays():
    rng, policy = np.random.default_rng(0), nb.baselines.LinUCB(N_FEATURES, N_ARMS + 1)
    teach(policy, JointRidge(1, True), rng, 50)
    x, candidates = rng.normal(size=N_FEATURES), np.tile(rng.normal(size=WIDTH), (N_ARMS + 1, 1))
    before = policy.scores(x, candidates=candidates, arms=range(N_ARMS + 1))
    policy.reset_arm(1)
    after = policy.scores(x, candidates=candidates, arms=range(N_ARMS + 1))
    assert before[1] != before[N_ARMS]
    assert after.tolist() == [before[0], before[N_ARMS], *before[2:]]


def test_only_the_crosses_that_were_seen_take_memory():
    policy = nb.baselines.LinUCB(2, 1)
    candidates = scipy.sparse.csr_array(([1.0, 2.0], ([0, 1], [7, 2**20 - 1])), shape=(2, 2**20))
    for decision in policy.rank([1, 0], 2, candidates=candidates):
        policy.learn([1, 0], decision, float(decision.arm))
    assert np.argmax(policy.scores([1, 0], candidates=candidates)) == 1
    assert len(pickle.dumps(policy)) < 2000


def test_too_many_crosses_are_refused_and_change_nothing():
    policy, x = nb.baselines.LinUCB(1000, 1), np.ones(1000)
    decision = policy.choose(x, candidates=np.ones((1, 10_000)))
    before = pickle.dumps(policy)
    with pytest.raises(MemoryError, match="GB of memory"):
        policy.learn(x, decision, 1.0)
    assert pickle.dumps(policy) == before
