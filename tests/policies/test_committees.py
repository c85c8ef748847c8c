import copy
import itertools

import numpy as np
import pytest

import neuralbandit as nb
from saved_weights import flat, start_of, state_of
from support import N_ARMS, N_FEATURES, X, forget_feature, play, problem

committees = pytest.mark.parametrize("cls", [nb.NeuralBandit2, nb.NeuralBandit3])
paper_policies = pytest.mark.parametrize(
    "cls", [nb.NeuralBandit1, nb.NeuralBandit2, nb.NeuralBandit3]
)


@committees
def test_the_default_is_the_papers_fifteen_models(cls):
    models = cls(2, 2).config["models"]
    assert sorted((model["hidden"], model["learning_rate"]) for model in models) == [
        (width, step) for width in (1, 5, 25, 50, 100) for step in (0.01, 0.1, 1)
    ]


@committees
def test_exp3_settles_on_the_model_that_learns_and_never_overflows(cls):
    stream = nb.Stream.from_labels(*problem(1000), rounds=2_000_000, seed=0)
    models = [nb.Model(1, 1e-9), nb.Model(8, 1.0)]
    policy = cls(N_FEATURES, N_ARMS, models=models, gamma=0.05, seed=0)
    assert nb.run(policy, stream).mean_reward(last=1000) > 0.8
    expected = np.broadcast_to([0.05, 0.95], policy.model_probabilities.shape)
    np.testing.assert_allclose(policy.model_probabilities, expected)


@committees
def test_a_bare_decision_teaches_the_networks_but_credits_no_model(cls):
    policy = cls(N_FEATURES, N_ARMS, seed=0)
    before = policy.scores(X)
    policy.learn(X, nb.Decision(2, 0.5), 1.0)
    assert policy.scores(X)[2] > before[2]
    np.testing.assert_allclose(policy.model_probabilities, 1 / 15)


@pytest.mark.parametrize("home", [nb, nb.reference])
@pytest.mark.parametrize("name", ["NeuralBandit1", "NeuralBandit2", "NeuralBandit3"])
def test_tied_scores_go_to_the_lowest_arm(home, name):
    # Steps of a million saturate every output at exactly 1.
    options = {"hidden": 3, "learning_rate": 1.0, "bias": True}
    if name != "NeuralBandit1":
        options = {"models": [nb.Model(**options)] * 2}
    policy = getattr(home, name)(N_FEATURES, 3, gamma=0, max_weight=np.inf, seed=0, **options)
    for arm in range(3):
        policy.learn(X, nb.Decision(arm, 1e-6), 1.0)
    assert len(set(policy.scores(X))) == 1
    np.testing.assert_allclose(policy.probabilities(X), [1, 0, 0])
    assert policy.choose(X, available=[2, 1]).arm == 1


@committees
def test_a_model_with_its_own_seed_starts_alike_in_any_committee(cls):
    first, second = (cls(N_FEATURES, 2, models=[nb.Model(seed=7)], seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first.scores(X), second.scores(X))
    first, second = (cls(N_FEATURES, 2, models=[nb.Model()], seed=seed) for seed in (0, 1))
    assert not np.allclose(first.scores(X), second.scores(X))


MIXED = [nb.Model(hidden, bias=hidden != 90) for hidden in (3, (70, 4), (37, 5), 90, (9, 2))]


@pytest.mark.parametrize("share_set", [0.02, 1])
@pytest.mark.parametrize(
    "cls, options",
    [
        (nb.NeuralBandit1, {"hidden": 300}),
        (nb.NeuralBandit2, {}),
        (nb.NeuralBandit3, {}),
        (nb.NeuralBandit3, {"models": MIXED}),
    ],
)
def test_the_number_of_threads_never_changes_the_result(cls, options, share_set):
    rng = np.random.default_rng(0)
    contexts = rng.random((200, 400)) * (rng.random((200, 400)) < share_set)
    labels = rng.integers(0, 5, 200)

    def outcome(threads):
        policy = cls(400, 5, threads=threads, seed=0, **options)
        stream = nb.Stream.from_labels(contexts, labels, seed=0)
        trace = nb.run(policy, stream, trace=True).trace
        nb.run(policy, stream)
        batches = policy.scores(contexts), policy.probabilities(contexts)
        return trace.arms, trace.probabilities, *batches

    alone = outcome(1)
    for threads in (2, 7):
        np.testing.assert_equal(outcome(threads), alone)


@pytest.mark.parametrize(
    "cls, options",
    [
        (nb.NeuralBandit1, {"hidden": 2}),
        (nb.NeuralBandit2, {"models": [nb.Model(1), nb.Model(2)]}),
        (nb.NeuralBandit3, {"models": [nb.Model(1), nb.Model(2)]}),
    ],
)
def test_a_million_sparse_columns_are_never_made_dense(cls, options):
    from scipy import sparse

    rows, rng = 20_000, np.random.default_rng(0)  # 160 GB if dense
    labels = rng.integers(0, 2, rows)
    columns = np.column_stack([labels, rng.integers(2, 1_000_000, (rows, 49))])
    values = np.tile([1.0] + [0.02] * 49, rows)
    contexts = sparse.csr_array(
        (values, columns.ravel(), np.arange(rows + 1) * 50), shape=(rows, 1_000_000)
    )
    policy = cls(1_000_000, 2, gamma=0.1, seed=0, **options)
    assert nb.run(policy, nb.Stream.from_labels(contexts, labels, seed=0)).mean_reward() > 0.6
    assert policy.probabilities(contexts).shape == (rows, 2)


@paper_policies
def test_learning_restores_the_callers_floating_point_mode(cls):
    play(cls(N_FEATURES, N_ARMS, seed=0), 3)
    smallest_normal = np.finfo(np.float64).smallest_normal
    assert smallest_normal / 4 > 0


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"models": []}, ValueError, "models"),
        ({"models": [25]}, TypeError, "Model"),
        ({"gamma": 1.5}, ValueError, "gamma"),
        ({"gamma": np.nan}, ValueError, "gamma"),
        ({"gamma_model": 0}, ValueError, "gamma_model"),
        ({"weighting": "none"}, ValueError, "inverse"),
        ({"max_weight": 0.5}, ValueError, "max_weight"),
        ({"threads": 0}, ValueError, "threads"),
    ],
)
@committees
def test_a_bad_option_is_named(cls, options, error, message):
    with pytest.raises(error, match=message):
        cls(2, 2, **options)


@pytest.mark.parametrize(
    "options", [{"hidden": 0}, {"hidden": ()}, {"hidden": 10**9}, {"learning_rate": 0}]
)
def test_a_bad_model_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        nb.Model(**options)


@committees
def test_a_policy_too_large_for_memory_is_refused_with_its_size(cls):
    with pytest.raises(MemoryError, match=r"would need 21\d{3}\.\d GB"):
        cls(10_000_000, 1000)


@pytest.mark.parametrize("steps, factor", [(152 * 2**15, 1), (153 * 2**15, 0.99)])
def test_an_arms_weights_decay_only_after_five_million_steps(steps, factor):
    young, old = (nb.NeuralBandit2(6, 2, threads=2, seed=0) for _ in range(2))
    state = bytearray(old._engine.write()[1])
    at = start_of("neural policy", state) + 8  # past the generator, at arm 0's count
    state[at : at + 8] = (steps - 1).to_bytes(8, "little")
    old._engine.read(state, 1e9, False, True)
    for policy in (young, old):
        policy.learn(np.ones(6), nb.Decision(0, 0.5), 1.0)
    for arm, expected in enumerate((factor, 1)):
        for before, after in zip(*(state_of(p).networks[arm] for p in (young, old)), strict=True):
            np.testing.assert_allclose(flat(after), expected * flat(before), rtol=1e-6)


@pytest.mark.parametrize("cls", [nb.NeuralBandit1, nb.NeuralBandit2, nb.baselines.EpochGreedy])
def test_activations_kept_from_choosing_teach_as_fresh_ones_do(cls):
    rng, policy = np.random.default_rng(0), cls(N_FEATURES, N_ARMS, seed=0)
    between = [
        lambda x: None,
        lambda x: policy.scores(2 * x),
        lambda x: policy.scores(np.roll(x, 1)),
        lambda x: policy.scores([x, 1 - x]),
        lambda x: policy.probabilities(x, [1, 3]),
        lambda x: policy.reset_arm(rng.integers(N_ARMS)),
        lambda x: policy.learn(x, nb.Decision(rng.integers(N_ARMS), 0.5), 1.0),
        lambda x: forget_feature(policy, False, N_FEATURES - 1),
    ]
    for x, interrupt in zip(problem(120)[0], itertools.cycle(between)):
        policy.choose(x)
        interrupt(x)
        fresh, decision = copy.deepcopy(policy), nb.Decision(rng.integers(N_ARMS), 0.5)
        for each in (policy, fresh):
            each.learn(x, decision, 0.25)
        assert policy._engine.write() == fresh._engine.write()
