"""The order in which rows are taught."""

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._data.logs.leaks import Screening
from records import log_of

ROWS = 200


class Listener(nb.Policy):
    """Notes the first feature of each lesson, which is the row's number."""

    def __init__(self):
        super().__init__(1, 3)
        self.heard = []

    def on_learn(self, request, decision, reward):
        self.heard.append((int(request.context[0]), decision.arm, reward))


@pytest.fixture(autouse=True)
def unscreened(monkeypatch):
    """A sorted row's number gives it away, but these tests need it to tell the order."""
    monkeypatch.setattr(nb.Log, "_screening", Screening({}, {}))


def columns(seed=0):
    random = np.random.default_rng(seed)
    return random.integers(3, size=ROWS), 1.0 * (random.random(ROWS) < 0.2)


def numbered(actions, rewards, times=None):
    contexts = [{"row": row} for row in range(len(actions))]
    return log_of(contexts, actions, rewards, None, arms=range(3), times=times)


def taught(actions, rewards, times=None):
    listener = Listener()
    nb.warm_start(listener, numbered(actions, rewards, times))
    assert sorted(listener.heard) == list(zip(range(ROWS), actions, rewards, strict=False))
    return [row for row, _, _ in listener.heard]


@pytest.mark.filterwarnings("error")
def test_a_log_with_times_is_taught_in_their_order_even_if_that_sorts_its_rewards():
    actions, rewards = columns()
    times = np.random.default_rng(1).random(ROWS) + rewards
    assert taught(actions, rewards, times) == np.argsort(times).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("actions", "rewards"),
    [
        columns(),
        (columns()[0], np.zeros(ROWS)),
        (np.zeros(ROWS, int), columns()[1]),
        (columns()[0], np.eye(ROWS)[0]),  # one click, which may well come first
        (np.arange(ROWS) // 20 % 3, columns()[1]),  # arms that take turns
        ([0, 0, 1, 2], [1, 1, 0, 0]),
    ],
)
def test_a_log_that_is_not_plainly_sorted_is_taught_as_it_stands(actions, rewards):
    assert taught(actions, rewards) == list(range(len(actions)))


@pytest.mark.parametrize(
    ("key", "sort"),
    [
        ("reward", lambda actions, rewards: rewards),
        ("reward", lambda actions, rewards: -rewards),
        ("arm", lambda actions, rewards: actions),
        ("arm", lambda actions, rewards: (actions + 1) % 3 - rewards / 2),
    ],
)
def test_a_sorted_log_is_shuffled_the_same_way_each_time(key, sort):
    actions, rewards = columns()
    order = np.argsort(sort(actions, rewards), kind="stable")
    with pytest.warns(UserWarning, match=f"sorted by {key}, so they were shuffled"):
        first, second = (taught(actions[order], rewards[order]) for _ in range(2))
    assert first == second
    assert abs(np.corrcoef(first, range(ROWS))[0, 1]) < 0.2


def test_sorted_files_that_were_joined_are_shuffled():
    rewards = np.tile(np.arange(2000) < 500, 2)
    with pytest.warns(UserWarning, match="sorted by reward"):
        nb.warm_start(
            Listener(), log_of([{}] * 4000, np.arange(4000) % 3, rewards, None, arms=range(3))
        )


def test_rows_that_are_sorted_within_each_day_are_shuffled_within_it():
    actions, rewards = columns()
    days = np.arange(ROWS) % 4
    with pytest.warns(UserWarning, match="same time are sorted by reward"):
        rows = taught(actions, np.sort(rewards), days)
    assert days[rows].tolist() == sorted(days)
    assert rows[:50] != sorted(rows[:50])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_policy_that_learns_as_it_is_scored_gets_the_same_order(logged):
    frame = logged(600).assign(time=np.arange(600.0))

    def scored(frame, **options):
        log = nb.Log.from_table(frame, features=["country"], **options)
        policy = nb.baselines.LinUCB(log.n_features, log.n_arms, seed=0)
        return nb.evaluate(policy, log, learn=True, method="ips")

    by_reward = frame.sort_values("reward")
    assert scored(by_reward, time="time").value == pytest.approx(scored(frame).value)
    assert "sorted by reward" in scored(by_reward).warnings[0]
