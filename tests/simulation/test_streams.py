"""Every kind of stream under every drift, beside a round-by-round description of it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import neuralbandit as nb
from neuralbandit._simulation import streams
from neuralbandit.drift import Abrupt, ContextShift, Gradual, Return, Rotate

N_ROWS, N_ARMS, ROUNDS = 60, 3, 600
_rng = np.random.default_rng(0)
CONTEXTS = _rng.integers(0, 3, (N_ROWS, 2)).astype(float)  # each comes back, with other outcomes
LABELS = _rng.integers(0, N_ARMS, N_ROWS)
TABLE = _rng.random((N_ROWS, N_ARMS))
OUTCOMES = {"labels": LABELS, "means": TABLE, "rewards": TABLE}

# How many places the arms have moved by round t, on average, and where a plot marks the drift.
DRIFTS = {
    None: (lambda t: 0, []),
    Rotate(130): (lambda t: t // 130, [130, 260, 390, 520]),
    Abrupt(77): (lambda t: t >= 77, [77]),
    Abrupt([5, 300, 9000]): (lambda t: (t >= 5) + (t >= 300), [5, 300]),
    Return(100, 250): (lambda t: 100 <= t < 250, [100, 250]),
    Gradual(100, 500): (lambda t: min(max(t - 100, 0) / 400, 1), [100, 500]),
}
EVERY_DRIFT = [*DRIFTS, ContextShift(200, feature=1)]

kinds = pytest.mark.parametrize("kind", OUTCOMES)


def build(kind, contexts=CONTEXTS, **options):
    options = {"rounds": ROUNDS, "seed": 0, **options}
    return getattr(nb.Stream, f"from_{kind}")(contexts, OUTCOMES[kind], **options)


def column(stream, field):
    parts = [getattr(block, field) for block in stream.blocks()]
    if parts[0] is None:
        return None
    return np.concatenate([part.toarray() if sparse.issparse(part) else part for part in parts])


def everything(stream):
    return [column(stream, field) for field in ("contexts", "rewards", "means", "oracle")]


def payoffs_of(kind):
    return np.eye(N_ARMS)[LABELS] if kind == "labels" else TABLE


def moved(payoffs, places):
    whole, part = divmod(float(places), 1)
    before, after = (np.roll(payoffs, int(whole) + extra, axis=-1) for extra in (0, 1))
    return (1 - part) * before + part * after


def assert_best_for_context(arm, row, payoffs):
    totals = payoffs[(CONTEXTS[row] == CONTEXTS).all(axis=1)].sum(axis=0)
    assert totals[arm] == pytest.approx(totals.max())


@kinds
@pytest.mark.parametrize("drift", DRIFTS, ids=repr)
def test_the_arms_move_and_the_oracle_follows(kind, drift):
    stream, (places_at, marks) = build(kind, drift=drift, shuffle=False), DRIFTS[drift]
    contexts, rewards, means, oracle = everything(stream)
    assert list(stream.drift_rounds) == marks and len(contexts) == ROUNDS
    for t in range(ROUNDS):
        row, places = t % N_ROWS, float(places_at(t))
        expected = moved(payoffs_of(kind), places)
        assert (contexts[t] == CONTEXTS[row]).all()
        if kind == "means":
            assert np.allclose(means[t], expected[row]) and set(rewards[t]) <= {0, 1}
        else:
            either = [moved(payoffs_of(kind)[row], way(places)) for way in (np.floor, np.ceil)]
            assert rewards[t].tolist() in [each.tolist() for each in either]
            assert_best_for_context(oracle[t], row, expected)


@kinds
def test_rewards_follow_a_gradual_drift_on_average(kind):
    stream = build(kind, rounds=120_000, drift=Gradual(0, 120_000), shuffle=False)
    quarters = column(stream, "rewards").reshape(4, -1, N_ROWS, N_ARMS).mean(axis=1)
    for quarter, rewards in enumerate(quarters):
        expected = moved(payoffs_of(kind), (quarter + 0.5) / 4)
        assert np.abs(rewards - expected).max() < 0.09  # four standard errors


@kinds
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_shift_brings_other_contexts_that_pay_as_before(kind, form):
    stream = build(kind, form(CONTEXTS), drift=ContextShift(200, feature=1), shuffle=False)
    contexts, rewards, means, oracle = everything(stream)
    cut = min((0, 1), key=lambda value: abs((CONTEXTS[:, 1] <= value).mean() - 0.5))
    low, high = np.flatnonzero(CONTEXTS[:, 1] <= cut), np.flatnonzero(CONTEXTS[:, 1] > cut)
    rows = np.append(np.resize(low, 200), np.resize(high, ROUNDS - 200))
    np.testing.assert_array_equal(contexts, CONTEXTS[rows])
    np.testing.assert_array_equal(means if kind == "means" else rewards, payoffs_of(kind)[rows])
    assert list(stream.drift_rounds) == [200]
    for t in range(ROUNDS if kind != "means" else 0):
        assert_best_for_context(oracle[t], rows[t], payoffs_of(kind))


@kinds
@pytest.mark.parametrize("drift", EVERY_DRIFT, ids=repr)
def test_regret_is_measured_against_the_moving_oracle(kind, drift):
    stream = build(kind, drift=drift)
    result = nb.run(nb.baselines.Exp3(2, N_ARMS, seed=0), stream, trace=True)
    _, rewards, means, oracle = everything(stream)
    worth, oracle = (means, means.argmax(axis=1)) if kind == "means" else (rewards, oracle)
    best, played = (worth[np.arange(ROUNDS), arms].sum() for arms in (oracle, result.trace.arms))
    assert (result.oracle_reward, result.regret) == pytest.approx((best, best - played))


@given(st.sampled_from(list(OUTCOMES)), st.sampled_from(EVERY_DRIFT), st.integers(3, 200))
def test_the_rounds_do_not_depend_on_the_blocks_or_on_earlier_plays(kind, drift, block_rounds):
    stream = build(kind, drift=drift)
    whole = everything(stream)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_BLOCK_ROUNDS", block_rounds)
        np.testing.assert_equal(everything(stream), whole)


@kinds
@pytest.mark.parametrize(
    "form", [pd.DataFrame, np.asfortranarray, sparse.coo_array, np.ndarray.tolist, np.uint8]
)
def test_every_form_of_table_gives_the_same_rounds(kind, form):
    np.testing.assert_equal(everything(build(kind, form(CONTEXTS))), everything(build(kind)))


def test_rows_are_shuffled_once_by_the_seed_and_looped():
    def order(**options):
        stream = nb.Stream.from_labels(np.arange(N_ROWS)[:, None], LABELS, **options)
        return stream.seed, column(stream, "contexts")[:, 0].tolist()

    seed, one_pass = order()
    assert sorted(one_pass) == list(range(N_ROWS)) != one_pass
    assert order(seed=seed, rounds=150)[1] == (one_pass * 3)[:150]
    assert order(seed=1)[1] != order(seed=2)[1]


def test_arms_are_the_labels_in_sorted_order():
    stream = nb.Stream.from_labels(np.eye(4), ["pine", "ash", "fir", "ash"], shuffle=False)
    assert column(stream, "rewards").argmax(axis=1).tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda: nb.Stream.from_labels(CONTEXTS, LABELS[1:]), ValueError, "each of the 60"),
        (lambda: nb.Stream.from_labels(np.eye(2), [1, np.nan]), ValueError, "row 1 is missing"),
        (lambda: nb.Stream.from_labels(np.eye(2), ["a", None]), TypeError, "must sort"),
        (lambda: nb.Stream.from_labels(np.empty((0, 2)), []), ValueError, "rows and columns"),
        (lambda: nb.Stream.from_labels([[0], [np.inf]], [0, 1]), ValueError, "row 1"),
        (lambda: nb.Stream.from_means(CONTEXTS, TABLE + 1), ValueError, r"in \[0, 1\]"),
        (lambda: nb.Stream.from_rewards(CONTEXTS, TABLE[:, 0]), ValueError, "has shape"),
        (lambda: build("labels", rounds=0), ValueError, "rounds"),
        (lambda: build("labels", drift=100), TypeError, "nb.drift"),
        (lambda: build("labels", drift=ContextShift(5, feature=2)), ValueError, "feature"),
        (lambda: build("labels", 0 * CONTEXTS, drift=ContextShift(5)), ValueError, "every row"),
        (lambda: Rotate(0), ValueError, "every"),
        (lambda: Rotate(1e5), TypeError, "integer"),
        (lambda: Abrupt([]), ValueError, "at least one"),
        (lambda: Abrupt([9, 3]), ValueError, "must come after"),
        (lambda: Gradual(5, 5), ValueError, "must come after"),
        (lambda: Return(9, 3), ValueError, "must come after"),
    ],
)
def test_a_mistake_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
