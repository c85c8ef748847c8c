"""What AdaptiveBandit makes of descriptions, beyond what every policy that takes them must."""

import pickle

import numpy as np

import neuralbandit as nb


class OneBlock(nb.Stream):
    def __init__(self, contexts, means, **fields):
        rewards = np.random.default_rng(0).random(means.shape) < means
        self.block = nb.Block(contexts, rewards, means, **fields)

    def blocks(self):
        yield self.block


def taught(contexts, prices, means):
    """Each round offers candidates that are never seen again, described by a raw price."""
    policy = nb.AdaptiveBandit(contexts.shape[1], 1, seed=0)
    offers = np.arange(prices.size).reshape(prices.shape)
    nb.run(policy, OneBlock(contexts, means, candidates=prices.reshape(-1, 1), offers=offers))
    return policy


PRICES = np.random.default_rng(1).uniform(1000, 9000, (4000, 6))
MENU = np.arange(1000, 9001, 500)[:, None]


def test_a_best_price_in_the_middle_is_found():
    policy = taught(np.ones((4000, 1)), PRICES, 0.5 * np.exp(-(((PRICES - 4000) / 1500) ** 2)))
    assert 3500 <= MENU[policy.probabilities([1], candidates=MENU).argmax()] <= 4500


def test_the_best_price_may_depend_on_the_visitors_budget():
    budgets = np.random.default_rng(2).uniform(2, 8, (4000, 1))
    policy = taught(budgets, PRICES, 0.6 * np.exp(-(((PRICES / 1000 - budgets) / 1.5) ** 2)))
    for budget in (3, 5, 7):
        best = MENU[policy.scores([budget], candidates=MENU).argmax()]
        assert abs(best - 1000 * budget) <= 1000


def test_a_description_of_zeros_is_a_description():
    policy, rng = nb.AdaptiveBandit(1, 52, seed=0), np.random.default_rng(0)
    for discounts in rng.uniform(0.01, 10, (3000, 5, 1)):
        arms = rng.choice(50, 5, replace=False).tolist()
        decision = policy.choose([1], candidates=discounts, arms=arms)
        chance = 0.05 + 0.07 * discounts[arms.index(decision.arm), 0]
        policy.learn([1], decision, float(rng.random() < chance))
    zero, tiny = policy.scores([1], candidates=[[0], [1e-9]], arms=[50, 51])
    assert abs(zero - tiny) < 0.001


def test_arms_that_are_never_on_offer_take_little_room():
    sizes = []
    for n_arms in (4, 10_004):
        policy = nb.AdaptiveBandit(3, n_arms, seed=0)
        for x in np.random.default_rng(0).normal(size=(200, 3)):
            policy.learn(x, policy.choose(x, range(4)), 0.5)
        sizes.append(len(pickle.dumps(policy)))
    assert sizes[1] - sizes[0] < 150 * 10_000
