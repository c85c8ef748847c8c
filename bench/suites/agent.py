"""An agent with plain arms, in one process: its speed, its memory, and how it learns."""

import functools
import sqlite3
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb
from bench.harness import timing
from bench.harness.machine import in_a_fresh_process, resident_bytes
from bench.harness.measurements import Figures, Table, measurement
from bench.harness.timing import micros, seconds
from bench.peers import gittins, vw
from bench.problems.visitors import N_ARMS, Clock, categories_among_ids, shoppers

VW = "VW linear, no journal"
YOUNG_ROUNDS = 10_000


def choose_and_reward(agent: nb.Agent) -> Callable[[dict[str, Any], list[float]], Any]:
    choose, reward = agent.choose, agent.reward

    def play(context: dict[str, Any], rewards: list[float]) -> Any:
        choice = choose(context)
        reward(choice.id, rewards[choice.arm])
        return choice.arm

    return play


@measurement(quick={"rounds": 400, "turns": 2}, timed=True)
def speed(rounds: int = 200_000, turns: int = 100) -> Figures:
    """`choose` and `reward` on dicts of five categories and five numbers, with 10 arms. VW has its
    text ready. The peers keep no journal. With `sync=True`, only one round in 20 is played."""
    played, arms = shoppers(rounds).rounds(), vw.plain_arms(N_ARMS)
    texts = [(vw.round_text(vw.features_text(c), arms), rewards) for c, rewards in played]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as agents:

        def timer(path: str = "", step: int = 1, **options: Any) -> timing.Timer:
            file = Path(folder, path) if path else None
            agent = agents.enter_context(nb.Agent(range(N_ARMS), path=file, seed=0, **options))
            return timing.in_parts(choose_and_reward(agent), played[::step], turns)

        timers = {
            "In memory": timer(),
            "With a journal, `sync=False`": timer("a.db", sync=False),
            "With `sync=True`": timer("b.db", step=20, sync=True),
            "NeuralBandit1, in memory": timer(policy=nb.NeuralBandit1),
            "NeuralBandit1, with such a journal": timer(
                "c.db", sync=False, policy=nb.NeuralBandit1
            ),
            VW: timing.in_parts(vw.Learner().play, texts, turns),
            "gittins, no journal": timing.in_parts(
                gittins.choose_and_reward(N_ARMS), played, turns
            ),
        }
        times = {name: np.concatenate(t) for name, t in timing.in_turns(timers, turns).items()}
    ratios = {name: f"{times[VW].mean() / each.mean():.2f}" for name, each in times.items()}
    table = [
        {
            "": name,
            "Mean, µs": micros(each.mean()),
            "Median": micros(np.median(each)),
            "99th percentile": micros(np.percentile(each, 99)),
            "Times as fast as VW": ratios[name],
        }
        for name, each in times.items()
    ]
    young = micros(times["In memory"][:YOUNG_ROUNDS].mean())
    return {"rounds": table, "young": young, "ratio": ratios["In memory"]}


@measurement(quick={"rounds": 300}, timed=True)
def journal(rounds: int = 140_000) -> Table:
    """The journal that `speed`'s rounds leave. A copy taken while serving stands for a crash."""
    with tempfile.TemporaryDirectory() as folder:
        path, crashed = Path(folder, "agent.db"), Path(folder, "crashed.db")
        agent = nb.Agent(range(N_ARMS), path=path, seed=0, sync=False)
        timing.seconds_each(choose_and_reward(agent), shoppers(rounds).rounds())
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("VACUUM INTO ?", (str(crashed),))
        reading, closing_time = seconds(agent.log), seconds(agent.close)
        size = history_bytes(path)

        def opening(path: Path) -> str:
            with ExitStack() as opened:
                return f"{seconds(lambda: opened.enter_context(nb.Agent(path=path))):.2f}"

        return [
            {
                "Decisions": f"{rounds:,}",
                "Bytes each": f"{size / rounds:.0f}",
                "`log()`, µs each": micros(reading / rounds),
                "`close`, s": f"{closing_time:.2f}",
                "Reopening, s": opening(path),
                "After a crash, s": opening(crashed),
            }
        ]


def history_bytes(path: Path) -> int:
    """The pages of a journal's tables and indexes, but for its checkpoints."""
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT sum(pgsize) FROM dbstat WHERE name NOT LIKE '%checkpoint%'"
        return connection.execute(query).fetchone()[0]


@measurement(quick={"categories": 20, "rounds": 400, "seeds": 1})
def categories(categories: int = 2000, rounds: int = 100_000, seeds: int = 3) -> Figures:
    """Each category fixes which of two arms pays, beside three ids that never recur. The share of
    right choices is that in the last twentieth of the rounds."""
    shares = []
    for seed in range(seeds):
        visitors, last = categories_among_ids(categories, rounds, seed), slice(-rounds // 20, None)
        play = choose_and_reward(nb.Agent(range(2), seed=seed))
        arms = [play(*one) for one in visitors.rounds()][last]
        shares.append(1 - visitors.regret(arms, last) / len(arms))
    return {"share": f"{np.mean(shares):.3f}", "worst": f"{min(shares):.3f}"}


def megabytes_added(decide: Callable[[int], object], marks: Sequence[int]) -> dict[str, str]:
    """The memory that this process has gained after each mark's number of calls."""
    start, row = resident_bytes(), {}
    for made, mark in zip([0, *marks], marks, strict=False):
        for number in range(made, mark):
            decide(number)
        row[f"{mark:,}"] = f"{(resident_bytes() - start) / 1e6:.0f}"
    return row


def _unrewarded(has_journal: bool, marks: Sequence[int]) -> dict[str, str]:
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.db") if has_journal else None
        with nb.Agent(range(N_ARMS), path=path, seed=0, reward_window=10_000, clock=clock) as agent:

            def decide(number: int) -> None:
                clock.now = float(number)
                agent.choose({"user": f"u{number}", "page": f"p{number % 50}", "age": number % 61})

            return megabytes_added(decide, marks)


@measurement(quick={"marks": [100, 200]})
def memory(marks: Sequence[int] = (10_000, 100_000, 300_000, 500_000, 1_000_000)) -> Table:
    """Decisions that are never rewarded, each with a new user id, in a window of 10,000."""
    return [
        {"MB added after": name, **in_a_fresh_process(_unrewarded, has_journal, marks)}
        for name, has_journal in {"In memory": False, "With a journal": True}.items()
    ]


class _Site:
    """One visitor a second. With a delay, which is uniform, only the clicks are reported."""

    def __init__(self, n_arms: int, max_delay: int, seed: int) -> None:
        self.clock, self.max_delay = Clock(), max_delay
        self.random = np.random.default_rng([seed, 1])
        self.clicks: dict[float, list[str]] = defaultdict(list)
        window = max(max_delay, 1)
        self.agent = nb.Agent(range(n_arms), seed=seed, reward_window=window, clock=self.clock)

    def serve(self, X: NDArray[Any], means: NDArray[Any]) -> NDArray[np.intp]:
        agent, names, played = self.agent, [f"f{i}" for i in range(X.shape[1])], []
        lucks = self.random.random(len(X)).tolist()
        delays = self.random.integers(self.max_delay + 1, size=len(X)).tolist()
        for x, rates, luck, delay in zip(X.tolist(), means.tolist(), lucks, delays, strict=True):
            self.clock.now += 1
            choice = agent.choose({name: 1 for name, on in zip(names, x, strict=True) if on})
            played.append(choice.arm)
            if not self.max_delay:
                agent.reward(choice.id, luck < rates[choice.arm])
            elif luck < rates[choice.arm]:
                self.clicks[self.clock.now + delay].append(choice.id)
            for clicked in self.clicks.pop(self.clock.now, ()):
                agent.reward(clicked, 1.0)
        return np.array(played)


class _Trial(NamedTuple):
    regret: float  # in training
    later_regret: float  # after its first fifth
    changes: int  # reported in training
    newcomer: float  # its share of the last visitors
    newcomer_where_best: float  # and of those for whom it is strictly the best


def _trial(problem: str, rounds: int, max_delay: int, seed: int) -> _Trial:
    X, means = getattr(nb.datasets, problem)(rows=rounds + rounds // 5, seed=seed)
    site = _Site(means.shape[1], max_delay, seed)
    played = site.serve(X[:rounds], means[:rounds])
    regrets = means[:rounds].max(axis=1) - means[np.arange(rounds), played]
    changes = len(site.agent.stats().changes)
    site.agent.add_arm(means.shape[1])
    best = means[rounds:].max(axis=1)
    played = site.serve(X[rounds:], np.column_stack([means[rounds:], (1.25 * best).clip(0, 1)]))
    is_new = played[-1000:] == means.shape[1]
    return _Trial(
        regret=regrets.sum(),
        later_regret=regrets[rounds // 5 :].sum(),
        changes=changes,
        newcomer=is_new.mean(),
        newcomer_where_best=is_new[best[-1000:] < 1].mean(),
    )


@measurement(quick={"rounds": 200, "delay": 10, "seeds": 2})
def late_clicks(rounds: int = 100_000, delay: int = 1000, seeds: int = 8) -> Figures:
    """Either every reward comes at once, or only clicks are reported, up to `delay` decisions late.
    Then an arm is added that pays a quarter more than each visitor's best, for a fifth as long."""
    delays, newcomers = [], []
    for problem in ("clicks", "synthetic"):
        trial = functools.partial(_trial, problem, rounds)
        prompt, late = (
            np.rec.fromrecords([trial(d, seed) for seed in range(seeds)], names=_Trial._fields)
            for d in (0, delay)
        )
        extra = (late.regret - prompt.regret) / prompt.regret.mean()
        error = statistics.stdev(extra) / seeds**0.5
        delays.append(
            {
                "Problem": f"`{problem}`",
                "Regret, no delay": f"{prompt.regret.mean():,.0f}",
                "Delayed": f"{late.regret.mean():,.0f}",
                "Change ± standard error": f"{extra.mean():+.0%} ± {error:.0%}",
                "After the first fifth": (
                    f"{prompt.later_regret.mean():,.0f}, {late.later_regret.mean():,.0f}"
                ),
                "False changes in all runs": f"{prompt.changes.sum()}, {late.changes.sum()}",
            }
        )
        newcomers += [
            {
                "Problem": f"`{problem}`",
                "Delay": name,
                "Mean share": f"{runs.newcomer.mean():.0%}",
                "Worst seed": f"{runs.newcomer.min():.0%}",
                "Where strictly the best": (
                    f"{runs.newcomer_where_best.mean():.0%}; "
                    f"worst {runs.newcomer_where_best.min():.0%}"
                ),
            }
            for name, runs in {"None": prompt, f"{delay:,}": late}.items()
        ]
    return {"delays": delays, "newcomers": newcomers}
