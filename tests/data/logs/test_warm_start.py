import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb
from neuralbandit._data.logs import overlap
from records import log_of
from support import FIXTURES, run_python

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


def test_marks_are_the_same_as_the_first_release_made():
    saved = json.loads((FIXTURES / "marks_v1.json").read_text())
    log = log_of(*saved["records"], arms=["a", "b"])
    assert overlap.mark(log) == saved["mark"]


@pytest.mark.parametrize("chunk", [1, 7])
def test_a_mark_does_not_depend_on_how_the_rows_are_cut_up(monkeypatch, chunk):
    contexts = [{"tags": ["x", "y", "z"][: row % 4], "n": row % 2} for row in range(90)]
    log = log_of(contexts, [0, 1] * 45, [0, 0, 1] * 30, None, arms=[0, 1])
    whole = overlap.mark(log)
    monkeypatch.setattr(overlap, "_CACHED", chunk)
    assert overlap.mark(log) == whole


class Listener(nb.Policy):
    def on_learn(self, request, decision, reward):
        self.heard = [*getattr(self, "heard", []), (request.context.tolist(), decision, reward)]


def test_a_policy_hears_each_row_as_the_log_encodes_it():
    contexts = [
        {"tags": ["x", "y"][: row % 3], "age": row % 4 or None, "id": f"u{row}", "v": [row, 0.5]}
        | {"when": datetime(2024, 1, 1) + timedelta(hours=7 * row)}
        for row in range(200)
    ]
    actions, rewards = [0, 1, 1, 0, 1] * 40, [-1, 0, 3, 1, 0] * 40
    log = log_of(contexts, actions, rewards, [0.4] * 200, arms=[0, 1])
    listener = Listener(log.n_features, 2)
    nb.warm_start(listener, log)
    rows, decisions, heard = zip(*listener.heard, strict=True)
    np.testing.assert_array_equal(rows, log.encode())
    assert list(decisions) == [nb.Decision(arm, 0.4) for arm in actions]
    assert list(heard) == [0, 0.25, 1, 0.5, 0.25] * 40


def test_without_probabilities_every_arm_on_offer_counts_as_equally_likely():
    offers = [[0, 1, 2], [1, 2], [2]]
    log = log_of([{}] * 3, [0, 1, 2], [1, 0, 1], None, arms=range(3), available=offers)
    listener = Listener(1, 3)
    nb.warm_start(listener, log)
    assert [decision.probability for _, decision, _ in listener.heard] == [1 / 3, 1 / 2, 1]
    with pytest.raises(ValueError, match=r"no probabilities.*can still warm"):
        nb.evaluate(listener, log)


def test_the_rows_of_retired_arms_can_be_skipped(logged):
    frame = logged(300)
    kept = frame[frame["action"] != "shoe"]
    skipping, filtered = (nb.Agent(["bag", "hat"], seed=0) for _ in range(2))
    with pytest.raises(ValueError, match=r"lacks: 'shoe'.*unknown_arms='skip'"):
        nb.warm_start(skipping, nb.Log.from_table(frame))
    nb.warm_start(skipping, nb.Log.from_table(frame), unknown_arms="skip")
    nb.warm_start(filtered, nb.Log.from_table(kept))
    assert skipping.scores({"country": "FR"}) == filtered.scores({"country": "FR"})
    assert list(skipping.arms) == ["bag", "hat"]


@pytest.mark.parametrize(
    ("unknown_arms", "message"), [("skip", "lacks: 'bag', 'hat'"), ("add", "one of error, skip")]
)
def test_skipping_every_row_is_a_mistake(logged, unknown_arms, message):
    with pytest.raises(ValueError, match=message):
        nb.warm_start(nb.Agent([1, 2]), nb.Log.from_table(logged(50)), unknown_arms=unknown_arms)


LONG_WARM_START = """
import os, signal, threading
import neuralbandit as nb
import pandas as pd
frame = pd.DataFrame({"x": 1, "action": [0, 1] * 50_000, "reward": 1})
log = nb.Log.from_table(frame, probability=None)
policy = nb.NeuralBandit1(1, 2, hidden=(2000, 2000))
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    nb.warm_start(policy, log)
except KeyboardInterrupt:
    print("stopped early" if not policy._notes else "finished")
"""


def test_other_threads_run_during_a_warm_start_and_ctrl_c_stops_it():
    assert run_python("-c", LONG_WARM_START).stdout == "stopped early\n"


def test_a_stored_policy_encodes_descriptions_as_the_log_that_warmed_it_did():
    """It learnt that the cheaper of two items pays. These have other names, columns and scales."""
    items = pd.DataFrame({"action": ["x", "y"], "kind": ["hat", "bag"], "price": [0.9, 0.1]})
    frame = pd.DataFrame({"n": 1, "action": ["x", "y"], "reward": [0, 1], "probability": 0.5})
    log = nb.Log.from_table(frame, items=items, scale=True)
    policy = nb.load(FIXTURES / "warm_start_described_v1.nb")
    assert nb.evaluate(policy, log, method="ips").value == 1
