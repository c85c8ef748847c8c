"""AdaptiveBandit's time a round on binned Covertype, against Vowpal Wabbit's. About a minute.

The sides take turns, each on its next stretch of the stream. AdaptiveBandit trains hardest while
it is young, so it is timed at several ages. VW's cost does not depend on its age, and its contexts
are turned into text before the clock starts.
"""

import copy
import time

import numpy as np

import neuralbandit as nb
from bench import peers
from bench.common import interleaved, machine, print_table
from bench.speed.timers import covertype

AGES = (0, 20_000, 100_000, 500_000)
ROUNDS, VW_ROUNDS = 10_000, 2_000


def call_times(policy: nb.Policy, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Seconds for each round's choose and learn."""
    choose, learn, clock = policy.choose, policy.learn, time.perf_counter
    rows, labels, ticks = list(X), y.tolist(), [0.0]
    ticks[0] = clock()
    for x, label in zip(rows, labels, strict=True):
        decision = choose(x)
        learn(x, decision, 1.0 if decision.arm == label else 0.0)
        ticks.append(clock())
    return np.diff(ticks)


def main() -> None:
    X, y = covertype()
    texts = [peers.features_text(x) for x in X[:VW_ROUNDS]]
    rewards = np.eye(7)[y[:VW_ROUNDS]].tolist()
    vw = {
        (kind, configuration): kind(7, configuration)
        for kind in (peers.Learner, peers.LeanLearner)
        for configuration in ("cubic", "linear")
    }
    policy, played = nb.AdaptiveBandit(X.shape[1], 7, seed=0), 0

    def stream(first: int, count: int) -> nb.Stream:
        rows = slice(first, first + count)
        return nb.Stream.from_rewards(X[rows], np.eye(7)[y[rows]], shuffle=False)

    def row(age: int) -> list[str]:
        nonlocal played
        if age > played:
            nb.run(policy, stream(played, age - played), progress=False)
        played = age
        rows, stretch, calls = slice(age, age + ROUNDS), stream(age, ROUNDS), []

        def from_python() -> float:
            calls.append(call_times(copy.deepcopy(policy), X[rows], y[rows]))
            return calls[-1].mean()

        times = interleaved(
            {
                "python": from_python,
                "run": lambda: (
                    nb.run(copy.deepcopy(policy), stretch, progress=False).seconds / ROUNDS
                ),
                **{k: lambda k=k: peers.seconds_a_round(vw[k], texts, rewards) for k in vw},
            }
        )
        ours = times["python"], times["run"]
        return [
            f"{age:,}",
            f"{ours[0] * 1e6:.1f}; {ours[1] * 1e6:.1f}",
            *(
                f"{times[k] * 1e6:.0f} µs: {times[k] / ours[0]:.1f}×; {times[k] / ours[1]:.1f}×"
                for k in vw
            ),
            # Each repeat makes the same calls, so the least of them leaves out the system's pauses.
            f"{np.min(calls, axis=0).max() * 1e3:.2f}",
        ]

    print(machine())
    print("Each pair is: choose + learn from Python; nb.run")
    rivals = ["VW cubic", "VW linear", "Lean VW cubic", "Lean VW linear"]
    print_table(["From round", "µs", *rivals, "Longest round, ms"], map(row, AGES))


if __name__ == "__main__":
    main()
