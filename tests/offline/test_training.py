import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._offline import overlap
from support import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def warmed(log):
    policy = nb.NeuralBandit1(log.n_features, log.n_arms, bias=True, seed=0)
    nb.warm_start(policy, log)
    return policy


def is_flagged(policy, log):
    return "trained on rows" in str(nb.evaluate(policy, log, method="ips"))


def test_a_warm_start_learns_from_rewards_in_any_range(logged):
    frame = logged(3000)
    log = nb.Log.from_table(frame.assign(reward=frame["reward"] * 50))
    policy = warmed(log[:2500])
    assert nb.evaluate(policy, log[2500:]).value > 40
    assert log.arms[policy.scores(log.encode({"country": "FR", "noise": 0})).argmax()] == "hat"


@pytest.mark.parametrize("features", [["country", "noise"], ["country"]])
def test_rows_that_were_trained_on_are_recognised_and_no_others(logged, tmp_path, features):
    frame = logged()
    frame.to_csv(tmp_path / "log.csv", index=False)
    warmed(nb.Log.from_table(frame, features=features)[:1000]).save(tmp_path / "policy")
    policy = nb.load(tmp_path / "policy")
    again = nb.Log.from_table(tmp_path / "log.csv", features=features)
    assert is_flagged(policy, again)
    assert is_flagged(policy, again[900:])
    assert not is_flagged(policy, again[1000:])


def test_another_log_is_matched_by_name_not_by_position(logged):
    policy, later = warmed(nb.Log.from_table(logged())), logged(seed=1)
    plain = nb.Log.from_table(later)
    turned = nb.Log.from_table(later[later.columns[::-1]], arms=["shoe", "hat", "bag"])
    values = [nb.evaluate(policy, log, method="ips").value for log in (plain, turned)]
    assert values[0] == values[1] > 0.7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"noise": "din"}), "only the log has 'din"),
        (lambda frame: frame.drop(columns="noise"), "only the policy has 'noise"),
        (lambda frame: frame.replace("shoe", "sock"), "lacks: 'sock'"),
        (lambda frame: frame.assign(reward=[0] * 99 + [3]), "row 100: the reward 3"),
    ],
)
def test_a_log_that_does_not_match_teaches_nothing(logged, change, message):
    policy = warmed(nb.Log.from_table(logged(100)))
    before = policy.scores(np.eye(3))
    with pytest.raises(ValueError, match=message):
        nb.warm_start(policy, nb.Log.from_table(change(logged(100))))
    np.testing.assert_array_equal(policy.scores(np.eye(3)), before)


def test_a_policy_warmed_in_format_1_still_knows_its_log():
    log = nb.Log.from_table(FIXTURES / "warm_start_log.csv")
    assert is_flagged(nb.load(FIXTURES / "warm_start_v1.nb"), log)


def test_a_short_slice_of_a_long_training_log_is_recognised(logged, monkeypatch):
    monkeypatch.setattr(overlap, "MIN_MARK_SIZE", 8)  # so that this log counts as long
    log = nb.Log.from_table(logged(30_000))
    marks = [overlap.mark(log)]
    assert all(overlap.overlaps(marks, log[at : at + 3000]) for at in range(0, 30_000, 3000))
