"""Rankings, which every policy gives, and candidates, which a policy takes or refuses."""

import copy
import pickle

import numpy as np
import pytest
from scipy import sparse, stats

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, X, future, problem

CANDIDATES = np.array([[1.0, 0, 0.5], [0, 1, 0.25], [0, 1, 2], [0, 0, -1]])
OFFER = {"candidates": CANDIDATES, "arms": [3, 0, 2, 1]}


class OneBlock(nb.Stream):
    def __init__(self, contexts, means, **fields):
        rewards = np.random.default_rng(0).random(np.shape(means)) < means
        self.block = nb.Block(contexts, rewards, means, **fields)

    def blocks(self):
        yield self.block


@pytest.fixture
def fresh(make, takes_candidates):
    if not takes_candidates:
        pytest.skip("it takes no candidates")
    return make()


@pytest.fixture
def taught(fresh):
    for x, label in zip(*problem(30), strict=True):
        for decision in fresh.rank(x, 2, **OFFER):
            fresh.learn(x, decision, float(decision.arm == label))
    return fresh


def assert_pages_come_as_often_as_their_probabilities_say(policy, draws, candidates=None):
    def chances_without(arm):
        left = [other for other in range(N_ARMS) if other != arm]
        if candidates is None:
            return policy.probabilities(X, left)
        chances = np.zeros(N_ARMS)
        chances[left] = policy.probabilities(X, candidates=np.take(candidates, left, 0), arms=left)
        return chances

    expected, counts = np.zeros((2, N_ARMS, N_ARMS))
    offer = {} if candidates is None else {"candidates": candidates, "arms": range(N_ARMS)}
    for _ in range(draws):  # pending decisions may move the probabilities
        chances = chances_without(None)[:, None] * [*map(chances_without, range(N_ARMS))]
        first, second = policy.rank(X, 2, **offer)
        chance = first.probability * second.probability
        assert chance == pytest.approx(chances[first.arm, second.arm], rel=1e-4)
        expected += chances
        counts[first.arm, second.arm] += 1
    low, high = stats.binom.interval(1 - 1e-6, draws, expected / draws)
    assert ((low <= counts) & (counts <= high)).all()


def test_a_ranking_of_one_slot_is_a_choice(policy):
    twin = copy.deepcopy(policy)
    for x, label in zip(*problem(50), strict=True):
        (ranked,), chosen = policy.rank(x, 1, [3, 0, 1]), twin.choose(x, [3, 0, 1])
        assert (ranked.arm, ranked.position) == (chosen.arm, chosen.position)
        assert ranked.probability == pytest.approx(chosen.probability)
        policy.learn(x, ranked, float(ranked.arm == label))
        twin.learn(x, chosen, float(chosen.arm == label))


def test_each_slots_probability_is_conditional_on_those_before(policy):
    for x in problem(20)[0]:
        left = set(range(N_ARMS))
        twin = copy.deepcopy(policy)
        for position, decision in enumerate(policy.rank(x, 3)):
            assert decision.position == position
            assert decision.probability == pytest.approx(twin.probabilities(x, left)[decision.arm])
            left.remove(decision.arm)


def test_rankings_come_as_often_as_their_probabilities_say(make, in_core):
    policy = make()
    draws = 1000 if in_core else 100
    assert_pages_come_as_often_as_their_probabilities_say(policy, draws)


def test_with_too_few_on_offer_the_ranking_is_shorter(policy):
    page = policy.rank(X, 3, available=[2, 0, 2])
    assert sorted(decision.arm for decision in page) == [0, 2]
    assert page[-1].probability == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"k": 0}, ValueError, "k must be between 1 and 100"),
        ({"k": 1.5}, TypeError, "k must be an integer"),
        ({"available": []}, ValueError, "available is empty"),
        ({"available": [N_ARMS]}, ValueError, "arm 4 is unknown"),
        ({"arms": [0, 1]}, ValueError, "without candidates, use available"),
        ({**OFFER, "available": [0]}, ValueError, "not both"),
        ({**OFFER, "arms": [0, 1]}, ValueError, "each of the 4 candidates, but names 2"),
        ({**OFFER, "arms": [0, 1, 2, 1]}, ValueError, "arm 1 twice"),
        ({**OFFER, "arms": [0, 1, 2, -1]}, ValueError, "arm -1 is unknown"),
        ({**OFFER, "arms": {0, 1, 2, 3}}, TypeError, "cannot be a set"),
        ({"candidates": []}, ValueError, "number of candidates must be between 1 and 100,000"),
        ({"candidates": np.ones((100_001, 1))}, ValueError, "number of candidates"),
        ({"candidates": [1.0, 2.0]}, ValueError, "candidates must be a matrix"),
        ({"candidates": [[1.0], [1.0, 2.0]]}, ValueError, "rows of equal length"),
        ({"candidates": [[1.0], [np.inf]]}, ValueError, "in the candidates, feature 0 of row 1"),
        ({"candidates": {"a": {"price": 1}}}, TypeError, "an Agent takes dicts"),
        ({"candidates": [{"price": 1}]}, TypeError, "candidates must hold real numbers"),
    ],
)
def test_a_bad_offer_is_refused_by_its_cause_and_changes_nothing(arguments, error, cause):
    policy = nb.baselines.ContextualThompson(N_FEATURES, N_ARMS)
    before = pickle.dumps(policy)
    with pytest.raises(error, match=cause):
        policy.rank(X, **{"k": 2, **arguments})
    assert pickle.dumps(policy) == before


def test_a_policy_that_cannot_use_features_says_so(make, takes_candidates):
    if takes_candidates:
        pytest.skip("it takes candidates")
    policy = make()
    before = future(policy)
    theirs = nb.baselines.LinUCB(N_FEATURES, N_ARMS).choose(X, **OFFER)
    for call in (
        lambda: policy.choose(X, candidates=CANDIDATES),
        lambda: policy.rank(X, 2, **OFFER),
        lambda: policy.scores(X, **OFFER),
        lambda: policy.probabilities(X, **OFFER),
        lambda: policy.learn(X, theirs, 1.0),
        lambda: nb.run(policy, OneBlock([X], [[0.5] * 4], candidates=CANDIDATES)),
    ):
        with pytest.raises(ValueError, match="cannot use candidates or their features"):
            call()
    assert future(policy) == before


def test_pages_of_candidates_come_as_often_as_their_probabilities_say(taught):
    assert_pages_come_as_often_as_their_probabilities_say(taught, 1000, CANDIDATES[:N_ARMS])


def test_a_candidate_has_the_probability_that_probabilities_reports(taught):
    for x in problem(20)[0]:
        expected = taught.probabilities(x, candidates=CANDIDATES)
        decision = taught.choose(x, candidates=CANDIDATES)
        assert decision.probability == pytest.approx(expected[decision.arm])
        assert expected.sum() == pytest.approx(1)


@pytest.mark.parametrize("state", ["fresh", "taught"])
@pytest.mark.parametrize("arms", [np.arange(4), None], ids=["named", "nameless"])
def test_the_order_and_form_of_the_candidates_do_not_matter(make, request, state, arms):
    policy, order = request.getfixturevalue(state), [2, 0, 3, 1]
    candidates = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])  # tied, until it has learnt
    expected = policy.probabilities(X, candidates=candidates, arms=arms)[order]
    for form in (np.asfortranarray, sparse.csr_array, np.ndarray.tolist):
        offer = {
            "candidates": form(candidates[order]),
            "arms": None if arms is None else arms[order],
        }
        np.testing.assert_allclose(policy.probabilities(X, **offer), expected, atol=1e-6)


def test_looking_at_candidates_changes_nothing(taught):
    before = pickle.dumps(taught)
    for ask in (taught.scores, taught.probabilities):
        ask(1 - X, candidates=np.ones((2, 50)))
    assert pickle.dumps(taught) == before


def test_a_late_reward_teaches_the_description_that_was_shown(taught):
    candidates = CANDIDATES.copy()
    page = taught.rank(X, 3, candidates=candidates, arms=OFFER["arms"])
    untaught = taught.scores(X, **OFFER).tolist()
    reloaded, reloaded_page = pickle.loads(pickle.dumps((taught, page)))
    candidates[:] = 0
    for policy, decisions in ((taught, page), (reloaded, reloaded_page)):
        for decision in decisions * 50:
            policy.learn(X, decision, 1.0)
    assert taught.scores(X, **OFFER).tolist() == reloaded.scores(X, **OFFER).tolist() != untaught
    assert taught.rank(X, 3, **OFFER) == reloaded.rank(X, 3, **OFFER)


def test_the_context_changes_the_order_of_candidates_never_shown_before(fresh):
    contexts = problem(3000)[0]
    candidates = np.random.default_rng(1).uniform(-1, 1, (3 * 3000, 1))
    offers = np.arange(3 * 3000).reshape(-1, 3)
    means = 0.5 + 0.4 * candidates[offers, 0] * (2 * contexts[:, :1] - 1)
    nb.run(fresh, OneBlock(contexts, means, candidates=candidates, offers=offers))
    for x, best in ((X, 1), (X * [0, 1, 1, 1, 1, 1], 0)):
        assert fresh.probabilities(x, candidates=[[-0.7], [0.7]])[best] > 0.9


@pytest.mark.parametrize("description", [0.0, 1.0], ids=["no features", "the same features"])
def test_candidates_that_look_alike_are_told_apart_by_name(fresh, description):
    offer = {"candidates": np.full((3, 2), description)}
    means = np.tile([0.2, 0.7, 0.2], (2000, 1))
    nb.run(fresh, OneBlock(np.tile(X, (2000, 1)), means, names=np.arange(3), **offer))
    assert fresh.probabilities(X, arms=range(3), **offer)[1] > 0.9


def test_a_mediocre_item_does_not_keep_the_top_slot_by_that_slots_clicks(fresh):
    """The better one is kept out of the top slot, but for a little exploration."""
    rng, offer = np.random.default_rng(0), {"candidates": np.eye(2), "arms": [0, 1]}
    pages = {}
    for best in (0, 1):  # decisions for either order, from another policy
        other = nb.baselines.LinUCB(N_FEATURES, N_ARMS, alpha=0)
        other.learn(X, other.choose(X, candidates=np.eye(2)[[best]], arms=[best]), 1.0)
        pages[best] = other.rank(X, 2, **offer)
    for _ in range(3000):
        for decision in pages[int(rng.random() < 0.15)]:
            rate = [0.4, 0.8][decision.arm] * [1, 0.25][decision.position]
            fresh.learn(X, decision, float(rng.random() < rate))
    assert fresh.probabilities(X, **offer)[1] > 0.9


def test_unscaled_candidates_give_no_nan(fresh):
    rng = np.random.default_rng(0)
    price, time = rng.lognormal(5, 2, 4000), 1.7e15 + np.arange(4000)
    candidates = np.column_stack([price, 2 * price, time, time])
    contexts = np.resize(candidates[:1000].T, (N_FEATURES, 1000)).T
    fields = {"offers": np.arange(4000).reshape(-1, 4), "names": np.arange(4000) % 4}
    nb.run(fresh, OneBlock(contexts, rng.random((1000, 4)), candidates=candidates, **fields))
    reloaded = pickle.loads(pickle.dumps(fresh))
    assert np.isfinite(reloaded.scores(contexts[0], candidates=candidates[:9])).all()
    assert reloaded.probabilities(contexts[0], candidates=candidates[:9]).sum() == pytest.approx(1)
