import json

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb
from neuralbandit._data.logs import decisions
from neuralbandit._data.logs.reward_model import RewardModel
from records import log_of
from support import future

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ITEMS = pd.DataFrame({"action": ["bag", "hat", "shoe"], "price": [40, 9.5, 60]})


def fresh(log):
    return nb.NeuralBandit1(log.n_features, log.n_arms, bias=True, gamma=0.1, seed=0)


def best_arms(frame):
    return np.eye(3)[(frame["country"] == "FR").to_numpy(int)]


def records(contexts, actions, rewards, chances, **options):
    return log_of(contexts, actions, rewards, chances, arms=range(3), **options)


def test_the_propensity_estimates_equal_their_formulas(logged):
    frame = logged()
    log = nb.Log.from_table(frame)
    policy = fresh(log)
    played = [log.arms.index(action) for action in frame["action"]]
    w = policy.probabilities(log.encode())[np.arange(len(log)), played] / frame["probability"]
    ips, snips = (nb.evaluate(policy, log, method=method) for method in ("ips", "snips"))
    assert ips.value == pytest.approx(np.mean(w * frame["reward"]))
    assert snips.value == pytest.approx(np.average(frame["reward"], weights=w))
    assert ips.effective_sample_size == pytest.approx(w.sum() ** 2 / (w**2).sum())


@pytest.mark.parametrize("pays", [0.9, 0.02])
def test_intervals_cover_the_truth_and_doubly_robust_errs_least(logged, pays):
    found = {"ips": [], "snips": [], "dr": []}
    for seed in range(60):
        frame = logged(300, seed, pays)
        contexts = [{"country": country} for country in frame["country"]]
        played = frame["action"].map({"bag": 0, "hat": 1, "shoe": 2})
        log = records(contexts, played, frame["reward"], frame["probability"])
        for method, estimates in found.items():
            estimates.append(nb.evaluate(best_arms(frame), log, method=method))
    for estimates in found.values():
        assert np.mean([e.interval[0] <= pays <= e.interval[1] for e in estimates]) >= 0.9
        assert np.mean([e.interval[1] - e.interval[0] for e in estimates]) < 0.3
    errors = {method: np.mean([(e.value - pays) ** 2 for e in found[method]]) for method in found}
    assert errors["dr"] < (0.3 if pays > 0.5 else 1.2) * errors["ips"]


@pytest.mark.parametrize("items", [None, ITEMS], ids=["plain", "described"])
def test_the_reward_model_never_sees_the_reward_that_it_predicts(logged, items):
    def predictions():
        log = nb.Log.from_table(frame, items=items)
        (block,) = log._decisions.blocks(None)
        return RewardModel(log, 0).predict(block).reshape(200, 3)

    frame = logged(200)
    before = predictions()
    frame.loc[17, "reward"] = 1 - frame.loc[17, "reward"]
    after = predictions()
    np.testing.assert_array_equal(before[17], after[17])
    assert (before != after).any()


def test_a_learning_policy_is_scored_on_each_row_before_it_learns_it():
    X = np.random.default_rng(0).integers(0, 2, (300, 6)).astype(float)
    played = np.random.default_rng(1).integers(0, 4, 300)
    rewards = 1.0 * (played == X[:, 0])
    contexts = [dict(zip("abcdef", x, strict=True)) for x in X]
    log = log_of(contexts, played, rewards, [0.25] * 300, arms=range(4))
    policy, twin, earned = fresh(log), fresh(log), []
    for x, arm, reward in zip(X, played, rewards, strict=True):
        earned.append(twin.probabilities(x)[arm] / 0.25 * reward)
        twin.learn(x, nb.Decision(arm, 0.25), reward)
    assert nb.evaluate(policy, log, method="ips", learn=True).value == pytest.approx(
        np.mean(earned)
    )
    assert future(policy) == future(fresh(log))


@pytest.mark.parametrize("learn", [False, True])
def test_only_the_arms_on_offer_are_played(learn):
    played = [0, 1, 2] * 10
    log = records([{}] * 30, played, [1, 0, 0] * 10, [1] * 30, available=[[arm] for arm in played])
    assert nb.evaluate(fresh(log), log, method="ips", learn=learn).value == pytest.approx(1 / 3)


def test_a_sound_log_gets_no_warning(logged):
    frame = logged()
    assert nb.evaluate(best_arms(frame), nb.Log.from_table(frame)).warnings == ()


def test_a_log_without_clicks_leaves_room_for_some():
    log = records([{}] * 300, [0, 1, 2] * 100, [0] * 300, [1 / 3] * 300)
    with pytest.warns(UserWarning, match="only 0 of the log's 300 rows were rewarded"):
        low, high = nb.evaluate([1, 0, 0], log).interval
    assert (low, high) == (0, pytest.approx(1.96**2 / 100, rel=1e-3))


def test_arms_that_the_log_never_tried_widen_the_interval():
    log = records([{}] * 400, [0] * 400, [0, 1] * 200, [1] * 400)
    half = nb.evaluate([0.5, 0.5, 0], log, method="ips")
    assert "weights average 0.50" in half.warnings[0]
    assert half.interval[0] < 0.25 < 0.75 < half.interval[1]  # arm 1 may pay anything
    none = nb.evaluate([0, 1, 0], log, method="snips")
    assert (none.interval, none.effective_sample_size) == ((0, 1), 0)
    assert "says nothing" in str(none)


@pytest.mark.parametrize("method", ["ips", "snips", "dr"])
@pytest.mark.parametrize("low", [0, 10])
def test_an_arm_that_was_never_logged_may_pay_anything_in_the_declared_range(method, low):
    random = np.random.default_rng(0)
    played, rewards = random.integers(2, size=5000), low + 1.0 * (random.random(5000) < 0.05)
    log = records([{}] * 5000, played, rewards, [0.5] * 5000, reward_range=(low, low + 5))
    estimate = nb.evaluate([0.47, 0.47, 0.06], log, method=method)
    assert "6.0% of its play to arms that the log never tried" in estimate.warnings[0]
    worst, best = (low + 0.94 * 0.05 + 0.06 * pays for pays in (0, 5))
    assert estimate.interval[0] < worst < best < estimate.interval[1] < best + 0.1


def test_arms_that_a_short_log_missed_by_chance_widen_nothing():
    played = np.random.default_rng(0).integers(1000, size=1000)
    log = log_of([{}] * 1000, played, [0, 1] * 500, [0.001] * 1000, arms=range(1000))
    assert nb.evaluate([0.001] * 1000, log).warnings == ()


def test_doubly_robust_equals_its_formula_however_the_rows_are_cut_up(monkeypatch):
    random = np.random.default_rng(0)
    offers = [random.permutation(3)[: random.integers(1, 4)].tolist() for _ in range(90)]
    played, rewards = [offer[0] for offer in offers], random.random(90)
    contexts, chances = [{"x": x} for x in rewards + played], [1 / len(one) for one in offers]
    log = records(contexts, played, rewards, chances, available=offers)
    (block,) = log._decisions.blocks(None)
    predictions = np.split(RewardModel(log, 0).predict(block), block.starts[1:])
    policy, terms = fresh(log), []
    for x, offer, predicted, reward in zip(log.encode(), offers, predictions, rewards, strict=True):
        plays, at = policy.probabilities(x, offer)[sorted(offer)], sorted(offer).index(offer[0])
        terms.append(plays @ predicted + plays[at] * len(offer) * (reward - predicted[at]))
    monkeypatch.setattr(decisions, "MAX_PLACES", 7)
    assert nb.evaluate(policy, log).value == pytest.approx(np.mean(terms))


@pytest.mark.parametrize("method", ["ips", "snips", "dr"])
def test_a_row_counts_for_those_that_were_dropped_with_it(tmp_path, method):
    """The first action pays, but only for keen visitors, of whom three in four were dropped."""
    random, lines = np.random.default_rng(0), []
    for keen in [True] * 200 + [False] * 800:
        played = int(random.integers(2))
        actions = [played + 1, 2 - played]
        event = {"_label_cost": -float(keen and not played), "_label_probability": 0.5}
        event |= {"_label_Action": played + 1, "_labelIndex": played, "a": actions, "p": [0.5, 0.5]}
        event |= {"c": {"keen": keen, "_multi": [{"id": "a"}, {"id": "b"}]}, "pdrop": 0.75 * keen}
        lines.append(json.dumps(event))
    (tmp_path / "log.json").write_text("\n".join(lines))
    log = nb.Log.from_vw(tmp_path / "log.json")
    estimate, plays = nb.evaluate([1, 0], log, method=method), np.array(log.actions) == 0
    assert 0.3 < estimate.interval[0] < 0.5 < estimate.interval[1] < 0.7  # unweighted, it is 0.2
    weights = 2 * plays * log.weights
    assert estimate.effective_sample_size == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    if method != "dr":
        total = (log.weights if method == "ips" else weights).sum()
        assert estimate.value == pytest.approx(weights @ log.rewards / total)


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ([0.5, 0.5], {}, "shape"),
        ([1, 1, -1], {}, "sum to 1"),
        ([1, 0, 0], {"method": "dm"}, "method"),
        ([1, 0, 0], {"learn": True}, "cannot learn"),
        (nb.NeuralBandit1(9, 3), {}, "built for 9 and 3"),
    ],
)
def test_a_mistake_is_named(policy, options, message):
    with pytest.raises(ValueError, match=message):
        nb.evaluate(policy, records([{}], [0], [1], [0.5]), **options)
