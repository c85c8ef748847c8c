"""Streams with candidates, slots and late rewards."""

import dataclasses
import itertools

import numpy as np
import pytest
import scipy.sparse

import neuralbandit as nb

N_FEATURES, N_ARMS = 3, 8


class Listed(nb.Stream):
    n_features, n_arms = N_FEATURES, N_ARMS

    def __init__(self, *blocks):
        self.listed = blocks

    def blocks(self):
        yield from self.listed


class Diary(nb.Policy):
    """Plays the lowest arm, and writes down all that it is told."""

    def __init__(self):
        super().__init__(N_FEATURES, N_ARMS)
        self.entries = []

    def on_choose(self, request):
        self.entries.append(("choose", request.context[0]))
        return nb.Decision(request.available[0], 1.0)

    def on_learn(self, request, decision, reward):
        self.entries.append(("learn", request.context[0], decision.position, reward))

    def on_reset_arm(self, arm):
        self.entries.append(("reset", arm))


def block(seed=0, size=60, **changes):
    rng = np.random.default_rng(seed)
    means, available = rng.random((size, 5)), rng.random((size, 5)) < 0.6
    available[:, 2] = True
    fields = {
        "candidates": rng.normal(size=(7, 4)),
        "names": np.arange(7),
        "offers": np.array([rng.permutation(7)[:5] for _ in range(size)]),
        "attention": rng.random((size, 3)),
        "delays": rng.integers(0, 90, size),
    }
    rewards = rng.random(means.shape) < means
    whole = nb.Block(rng.normal(size=(size, N_FEATURES)), rewards, means, available, **fields)
    return dataclasses.replace(whole, **changes)


def numbered(first, size, width=N_ARMS, **fields):
    contexts = np.zeros((size, N_FEATURES))
    contexts[:, 0] = range(first, first + size)
    return nb.Block(contexts, np.ones((size, width)), **fields)


def thompson():
    return nb.baselines.ContextualThompson(N_FEATURES, N_ARMS, seed=0)


def test_a_run_is_a_loop_of_rank_and_learn():
    blocks, policy = [block(0), block(1)], thompson()
    result = nb.run(policy, Listed(*blocks), trace=True)

    twin, waiting, totals = thompson(), [], np.zeros(4)
    for number, (one, row) in enumerate(itertools.product(blocks, range(60))):
        columns = np.flatnonzero(one.available[row])
        rows, x, attention = one.offers[row, columns], one.contexts[row], one.attention[row]
        decisions = twin.rank(x, 3, candidates=one.candidates[rows], arms=one.names[rows])
        played = [columns[list(rows).index(decision.arm)] for decision in decisions]
        attention, empty = attention[: len(played)], 3 - len(played)
        rewards = attention * one.rewards[row, played]
        assert result.trace.arms[number].tolist() == played + [-1] * empty
        assert result.trace.rewards[number].tolist() == [*rewards, *[0] * empty]
        chances = [decision.probability for decision in decisions]
        assert result.trace.probabilities[number].tolist() == chances + [0] * empty

        pages = itertools.permutations(one.means[row, columns], len(played))
        worths = np.array(list(pages)) @ attention
        lost = worths.max() - attention @ one.means[row, played]
        totals += rewards.sum(), lost, worths.max(), worths.mean()
        due = number + one.delays[row]
        waiting += [(due, x, *outcome) for outcome in zip(decisions, rewards, strict=True)]
        waiting.sort(key=lambda outcome: outcome[0])
        while waiting and (waiting[0][0] <= number or number == 119):
            twin.learn(*waiting.pop(0)[1:])

    figures = result.total_reward, result.regret, result.oracle_reward, result.random_reward
    np.testing.assert_allclose(figures, totals)
    offer = {"candidates": blocks[0].candidates, "arms": blocks[0].names}
    assert policy.scores(x, **offer).tolist() == twin.scores(x, **offer).tolist()


def test_sparse_candidates_and_a_missing_trace_change_nothing():
    sparse = block(candidates=scipy.sparse.csr_array(block().candidates))
    traced = nb.run(thompson(), Listed(block()), trace=True)
    assert nb.run(thompson(), Listed(sparse)).regret == traced.regret


def test_late_rewards_cross_blocks_and_none_is_left_at_the_end():
    diary = Diary()
    nb.run(diary, Listed(numbered(0, 3, delays=[3, 0, 1000]), numbered(3, 2)))
    told = [f"{entry[0]} {entry[1]:.0f}" for entry in diary.entries]
    assert ", ".join(told) == (
        "choose 0, choose 1, learn 1, choose 2, choose 3, learn 0, learn 3, choose 4, learn 4, "
        "learn 2"
    )


def test_a_policy_in_python_ranks_plain_arms_and_is_told_the_slot():
    diary = Diary()
    result = nb.run(diary, Listed(numbered(0, 1, attention=[1, 0.5])), trace=True)
    assert result.trace.arms.tolist() == [[0, 1]]
    assert diary.entries[2:] == [("learn", 0, 0, 1.0), ("learn", 0, 1, 0.5)]


def test_a_new_name_takes_over_its_arm_and_gets_none_of_the_old_ones_rewards():
    diary = Diary()
    old, new = numbered(0, 1, 2, names=[2, 3], delays=[5]), numbered(1, 2, 2, names=[10, 3])
    nb.run(diary, Listed(old, new))
    assert [entry[:2] for entry in diary.entries] == [
        ("choose", 0),
        ("reset", 2),
        *itertools.chain(*((("choose", number), ("learn", number)) for number in (1, 2))),
    ]


def test_streams_that_differ_only_in_their_candidates_do_not_share_kept_runs(tmp_path):
    def regret(**changes):
        policies, stream = {"a": nb.baselines.LinUCB}, Listed(block(**changes))
        kept = nb.compare(policies, lambda seed: stream, seeds=1, n_jobs=1, folder=tmp_path)
        return kept["a"][0].regret

    assert len({regret(), regret(candidates=np.eye(7)), regret(delays=None)}) == 3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"candidates": np.ones(7)}, "candidates must be a matrix"),
        ({"candidates": np.full((7, 2), np.nan)}, "in the candidates, feature 0 of row 0 is NaN"),
        ({"candidates": scipy.sparse.csr_array((7, 2**20 + 1))}, "at most 1048576 features"),
        ({"candidates": None, "names": None}, "it has neither"),
        ({"names": np.arange(6)}, r"names must hold 7 names .* shape \(6,\)"),
        ({"names": list("abcdefg")}, "names must hold 7 names"),
        ({"names": np.arange(7) - 1}, "holds -1"),
        ({"names": np.zeros(7, int), "available": None}, "round 0 offers the name 0 twice"),
        ({"names": np.arange(7) * 8, "available": None}, "both play as arm 0 of 8"),
        ({"offers": np.full((60, 5), 7)}, "below 7 and from 0, but holds 7"),
        ({"offers": np.zeros((60, 0), int)}, "1 to 100,000 candidates, but holds 0"),
        ({"offers": np.zeros((59, 5), int)}, "60 by 5"),
        ({"offers": None}, "each of the 7 arms"),
        ({"attention": 0.5}, "a number for each slot"),
        ({"attention": np.ones((2, 3))}, "a number for each slot"),
        ({"attention": []}, "1 to 100 slots"),
        ({"attention": [1, np.nan]}, r"in \[0, 1\], but holds nan"),
        ({"oracle": np.zeros(60, int)}, "takes no oracle"),
        ({"delays": np.full(60, 0.5)}, "delays must hold 60 numbers of rounds"),
        ({"delays": np.full(60, -1)}, "holds -1"),
    ],
)
def test_a_bad_block_is_refused_by_its_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        nb.run(thompson(), Listed(block(**changes)))


def test_a_trace_needs_as_many_slots_throughout():
    stream = Listed(block(), block(attention=[1.0]))
    assert nb.run(thompson(), stream).rounds == 120
    with pytest.raises(ValueError, match="as many slots"):
        nb.run(thompson(), stream, trace=True)
