"""The classic policies: their speed, their reward, and their settings for the paper's figures."""

from collections.abc import Sequence

import neuralbandit as nb
from bench.harness import timing
from bench.harness.measurements import POLICIES, Table, measurement
from bench.harness.timing import micros
from bench.peers import libraries
from bench.problems.tables import covertype_sample, covertype_stream, one_hot_stream, read_covertype

GRIDS = {
    "Banditron": ("gamma", (0.005, 0.02, 0.05, 0.15)),
    "LinUCB": ("alpha", (0.1, 0.5, 2, 8)),
    "ContextualThompson": ("alpha", (0.05, 0.2, 0.8, 3)),
    "UCB": ("alpha", (0.01, 0.05, 0.25, 1)),
    "UCT": ("alpha", (0.01, 0.05, 0.25, 1)),
    "Exp3": ("gamma", (0.0005, 0.002, 0.01, 0.05)),
    "Exp4": ("gamma", (0.001, 0.005, 0.02, 0.08)),
    "EpochGreedy": ("exploitation", (0.03, 0.1, 0.3, 1)),
}
GRID_SEED = 1000  # one that the paper's figures do not use
IN_THE_PAPER = {"LinUCB": "0.72", "ContextualThompson": "0.73", "Banditron": "0.57"}


def _make(name: str, stream: nb.Stream, seed: int = 0, **options: float) -> nb.Policy:
    return getattr(nb.baselines, name)(stream.n_features, stream.n_arms, seed=seed, **options)


def _looped_covertype(rounds: int, seed: int, drift: nb.drift.Rotate | None = None) -> nb.Stream:
    X, y = (array[: 100 * rounds] for array in read_covertype("binned"))
    return nb.Stream.from_labels(X, y, rounds=rounds, drift=drift, seed=seed)


@measurement(quick={"rounds": 200, "turns": 1}, timed=True, code=POLICIES)
def speed(rounds: int = 50_000, turns: int = 3) -> Table:
    """In `nb.run`, on binned Covertype."""
    stream = covertype_stream(rounds)
    timers = {name: timing.simulation(_make(name, stream), stream) for name in GRIDS}
    return [{"": "µs a round", **{k: micros(t) for k, t in timing.medians(timers, turns).items()}}]


@measurement(quick={"rounds": 200, "theirs": 30, "turns": 1}, timed=True, code=POLICIES)
def linucb(rounds: int = 20_000, theirs: int = 300, turns: int = 3) -> Table:
    """One round at a time from Python, on binned Covertype. Each peer has its input ready-made."""
    X, y = covertype_sample(rounds)
    timers = {"neuralbandit": timing.choose_and_learn(nb.baselines.LinUCB(X.shape[1], 7), X, y)}
    timers |= {name: make(X[:theirs], y[:theirs]) for name, make in libraries.LINUCB.items()}
    times = timing.medians(timers, turns)
    return [
        {"LinUCB": k, "µs a round": micros(t), "Against ours": f"{t / times['neuralbandit']:.0f}×"}
        for k, t in times.items()
    ]


@measurement(quick={"sizes": [(1000, 50)], "rounds": 200}, timed=True, code=POLICIES)
def sparse(
    sizes: Sequence[tuple[int, int]] = ((10**4, 50), (10**6, 50), (10**7, 50), (10**6, 500)),
    rounds: int = 10_000,
) -> Table:
    """Banditron with 7 arms, on random one-hot contexts."""
    streams = {size: one_hot_stream(*size, 7, rounds) for size in sizes}
    timers = {size: timing.simulation(_make("Banditron", s), s) for size, s in streams.items()}
    return [
        {"Columns": f"{columns:,}", "Values set": n_set, "µs a round": micros(each)}
        for (columns, n_set), each in timing.medians(timers, 3).items()
    ]


@measurement(quick={"rounds": 300}, slow=True, code=POLICIES)
def rewards(rounds: int = 5_000_000) -> Table:
    """At their defaults, on one seed of binned Covertype."""
    stream = _looped_covertype(rounds, seed=0)

    def reward(name: str) -> str:
        result = nb.run(_make(name, stream), stream, progress=False)
        return f"{result.mean_reward(last=min(rounds, 100_000)):.3f}"

    return [
        {"Policy": name, "Mean reward in the last 100,000": reward(name), "The paper": theirs}
        for name, theirs in IN_THE_PAPER.items()
    ]


@measurement(quick={"rounds": 50}, slow=True, code=POLICIES)
def grids(rounds: int = 2_000_000) -> Table:
    """Tunes one option of each, by mean reward. The winners stand in `_paper/experiments.py`."""
    streams = {
        "Best without drift": _looped_covertype(rounds, GRID_SEED),
        "Best with drift": _looped_covertype(rounds, GRID_SEED, nb.drift.Rotate(500_000)),
    }

    def best(name: str, stream: nb.Stream) -> str:
        option, values = GRIDS[name]
        policies = {value: _make(name, stream, GRID_SEED, **{option: value}) for value in values}
        rewards = {v: nb.run(p, stream, progress=False).mean_reward() for v, p in policies.items()}
        print(name, {value: round(reward, 4) for value, reward in rewards.items()}, flush=True)
        return f"{max(rewards, key=rewards.__getitem__):g}"

    return [
        {"Baseline": name, "Option": f"`{option}`", "Grid": ", ".join(f"{v:g}" for v in values)}
        | {heading: best(name, stream) for heading, stream in streams.items()}
        for name, (option, values) in GRIDS.items()
    ]
