"""What late clicks cost an agent, and how soon a better arm takes over."""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb
from bench.common import machine, print_table

MAX_DELAY = 1000
TRAINING, TRIAL, LAST = 100_000, 20_000, 1000
PROBLEMS: dict[str, Callable[..., tuple[NDArray[Any], NDArray[Any]]]] = {
    "clicks": nb.datasets.clicks,
    "synthetic": nb.datasets.synthetic,
}


class Site:
    """One visitor a second. With a delay, which is uniform, only the clicks are reported."""

    def __init__(self, n_arms: int, max_delay: int, seed: int) -> None:
        self.now, self.max_delay = 0, max_delay
        self.random = np.random.default_rng([seed, 1])
        self.clicks: dict[int, list[str]] = defaultdict(list)
        window = max(max_delay, 1)
        self.agent = nb.Agent(range(n_arms), seed=seed, reward_window=window, clock=self.clock)

    def clock(self) -> float:
        return float(self.now)

    def serve(self, X: NDArray[Any], means: NDArray[Any]) -> NDArray[np.intp]:
        agent, names, played = self.agent, [f"f{i}" for i in range(X.shape[1])], []
        lucks = self.random.random(len(X)).tolist()
        delays = (self.random.random(len(X)) * (self.max_delay + 1)).astype(int).tolist()
        for x, rates, luck, delay in zip(X.tolist(), means.tolist(), lucks, delays, strict=True):
            self.now += 1
            choice = agent.choose({name: 1 for name, on in zip(names, x, strict=True) if on})
            played.append(choice.arm)
            if not self.max_delay:
                agent.reward(choice.id, luck < rates[choice.arm])
            elif luck < rates[choice.arm]:
                self.clicks[self.now + delay].append(choice.id)
            for clicked in self.clicks.pop(self.now, ()):
                agent.reward(clicked, 1.0)
        return np.array(played)

    def alarms(self) -> int:
        return len(self.agent._copy_learner().policy.changes)


def regret(means: NDArray[Any], played: NDArray[np.intp]) -> float:
    return float((means.max(axis=1) - means[np.arange(len(played)), played]).sum())


def trial(problem: str, max_delay: int, seed: int) -> tuple[float, int, float, float]:
    """Regret and alarms in training, then the newcomer's share of the trial's last visitors:
    of all, and of those for whom it is strictly the best."""
    X, means = PROBLEMS[problem](rows=TRAINING + TRIAL, seed=seed)
    site = Site(means.shape[1], max_delay, seed)
    lost = regret(means[:TRAINING], site.serve(X[:TRAINING], means[:TRAINING]))
    alarms = site.alarms()
    site.agent.add_arm(means.shape[1])
    # A quarter better than the best of the others, so it only ties with one that always pays.
    best = means[TRAINING:].max(axis=1)
    played = site.serve(X[TRAINING:], np.column_stack([means[TRAINING:], (1.25 * best).clip(0, 1)]))
    is_new = played[-LAST:] == means.shape[1]
    return lost, alarms, is_new.mean(), is_new[best[-LAST:] < 1].mean()


def delay_row(prompt: NDArray[Any], late: NDArray[Any]) -> list[str]:
    extra = (late[:, 0] - prompt[:, 0]) / prompt[:, 0].mean()
    error = statistics.stdev(extra) / len(extra) ** 0.5
    return [
        f"{prompt[:, 0].mean():.0f}",
        f"{late[:, 0].mean():.0f}",
        f"{extra.mean():+.0%} ± {error:.0%}",
        f"{prompt[:, 1].sum():.0f}, {late[:, 1].sum():.0f}",
    ]


def summary(shares: NDArray[Any]) -> str:
    return f"{shares.mean():.0%} (worst {shares.min():.0%}; {(shares > 0.5).sum()} seeds over half)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    arguments = parser.parse_args()
    seeds = range(max(2, arguments.seeds))
    print(f"{machine()}; {len(seeds)} seeds")
    runs = {
        (problem, delay): np.array([trial(problem, delay, seed) for seed in seeds])
        for problem in arguments.problems
        for delay in (0, MAX_DELAY)
    }
    print_table(
        ["Problem", "Regret, no delay", "Delayed", "Change ± s.e.", "False alarms in each"],
        ([name, *delay_row(runs[name, 0], runs[name, MAX_DELAY])] for name in arguments.problems),
    )
    print_table(
        ["Problem", "Delay", "Newcomer's share", "Where it is strictly the best"],
        ([*case, summary(table[:, 2]), summary(table[:, 3])] for case, table in runs.items()),
    )


if __name__ == "__main__":
    main()
