import re
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import neuralbandit as nb
from neuralbandit import baselines
from support import N_ARMS, future, problem


def test_banditron_plays_a_million_sparse_columns_as_it_plays_the_used_ones():
    rng = np.random.default_rng(0)
    narrow = rng.permuted(np.tile(np.arange(200) < 50, (2000, 1)), axis=1) * rng.random((2000, 200))
    labels = narrow[:, :N_ARMS].argmax(axis=1)
    packed = sparse.csr_matrix(narrow)
    wide = sparse.csr_matrix((packed.data, packed.indices * 5000, packed.indptr), (2000, 10**6))

    def arms_played(contexts):
        policy = baselines.Banditron(contexts.shape[1], N_ARMS, seed=0)
        result = nb.run(policy, nb.Stream.from_labels(contexts, labels, seed=0), trace=True)
        policy.learn(contexts[0], policy.choose(contexts[0]), 1.0)
        return result.trace.arms.tolist(), policy.scores(contexts).tolist()

    expected = arms_played(narrow)
    tracemalloc.start()
    try:
        assert arms_played(wide) == expected
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 10**6  # less than one dense row


@pytest.mark.parametrize(
    "cls, n_features, n_arms, gigabytes",
    [
        (baselines.Banditron, 10**8, 10**5, 8e4),
        (baselines.LinUCB, 10**6, 10, 8e4),
        (baselines.ContextualThompson, 10**8, 10**5, 8e12),
        (baselines.Exp4, 10**8, 1000, 543 * 400),
        (baselines.EpochGreedy, 10**8, 10**4, 25 * 4000),
    ],
)
def test_too_large_a_baseline_is_refused_with_its_size(cls, n_features, n_arms, gigabytes):
    with pytest.raises(MemoryError) as caught:
        cls(n_features, n_arms)
    stated = float(re.search(r"would need ([\d.]+) GB", str(caught.value))[1])
    assert gigabytes <= stated <= 1.3 * gigabytes  # rows are padded


@pytest.mark.parametrize("cls", [baselines.UCB, baselines.UCT, baselines.Exp3])
def test_the_others_take_no_room_for_features(cls):
    row = sparse.csr_matrix(([1.0], [10**8 - 1], [0, 1]), (1, 10**8))
    policy = cls(10**8, 1000, seed=0)
    policy.learn(row, policy.choose(row), 1.0)
    assert len(policy.__getstate__()["saved"]) < 100_000


@pytest.mark.parametrize("cls, options", [(baselines.UCB, {}), (baselines.UCT, {"split_after": 1})])
def test_counts_stop_at_max_memory_and_change_nothing(cls, options):
    contexts, _ = problem(200)
    policy = cls(contexts.shape[1], N_ARMS, max_memory=2000, **options)
    with pytest.raises(MemoryError, match="max_memory, which is 2000 bytes"):
        for x in contexts:
            before = policy.__getstate__()
            policy.learn(x, policy.choose(x), 1.0)
    assert policy.__getstate__() == before


def test_uct_refuses_features_that_are_not_binary():
    policy = baselines.UCT(6, N_ARMS)
    before = future(policy)
    with pytest.raises(ValueError, match="binary features.*feature 2 is 0.5"):
        policy.learn([1, 0, 0.5, 0, 0, 0], nb.Decision(0, 1.0), 1.0)
    assert future(policy) == before
