"""An agent on described candidates and rankings: reward against the peers, speed, and size."""

import itertools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import neuralbandit as nb
from bench.harness import timing
from bench.harness.machine import in_a_fresh_process
from bench.harness.measurements import Figures, Table, measurement
from bench.harness.timing import micros
from bench.peers import tuning, vw
from bench.problems import front_page as site
from bench.problems.candidates import REAL, Page, embedded, products
from bench.problems.jobs import HELD_OUT
from bench.problems.visitors import Clock, shoppers
from bench.suites.agent import history_bytes, megabytes_added

CLICK_RATE = 0.1


def _mean_reward(pages: Sequence[Page], slots: int, seed: int) -> float:
    agent, earned = nb.Agent(seed=seed), 0.0
    for context, candidates, rewards in pages:
        pays = dict(zip(candidates, rewards, strict=True))
        for choice in agent.rank(context, k=slots, candidates=candidates):
            agent.reward(choice.id, pays[choice.arm])
            earned += pays[choice.arm]
    return round(earned / slots / len(pages), 5)


def _beside_the_peers(rewards: dict[str, list[float]]) -> Figures:
    def cell(values: Sequence[float]) -> str:
        error = np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0
        return f"{np.mean(values):.3f} ± {error:.3f}" if len(values) else "–"

    def row(name: str) -> dict[str, str]:
        bests = {peer: tuning.best("candidates", name, peer) for peer in ("LinUCB", "VW")}
        peers = {peer: cell([1 - x for x in b.losses] if b else []) for peer, b in bests.items()}
        return {"": name, "Agent": cell(rewards.get(name, [])), **peers}

    return [row(name) for name in REAL]


@measurement(quick={"seeds": 1, "at_most": 30}, present=_beside_the_peers)
def reward(
    names: Sequence[str] = tuple(REAL), seeds: int = 10, at_most: int | None = None
) -> dict[str, list[float]]:
    """Each seed's mean reward a slot, in one pass. The agent gets raw features."""
    return {
        name: [
            _mean_reward(REAL[name].pages(seed)[:at_most], REAL[name].slots, seed)
            for seed in range(seeds)
        ]
        for name in names
    }


def _front_page_beside_the_peers(result: dict[str, Any]) -> Figures:
    regrets = result.get("regrets", [])
    problem = tuning.problem_name("Front page", result.get("held out", True))
    bests = {peer: tuning.best("candidates", problem, peer) for peer in ("LinUCB", "VW")}
    runs = {"Agent": regrets, **{peer: best.losses for peer, best in bests.items() if best}}
    vws = runs.get("VW", [])

    def row(name: str, losses: list[float]) -> dict[str, Any]:
        cells = {"": name, "Seeds": len(losses), "Regret": f"{np.mean(losses):,.0f}"}
        if seeds := min(len(losses), len(vws)):
            cells["Over VW's"] = f"{np.sum(losses[:seeds]) / np.sum(vws[:seeds]):.2f}"
            cells["On its worst seed"] = f"{max(np.divide(losses[:seeds], vws[:seeds])):.2f}"
        return cells

    table = [row(name, losses) for name, losses in runs.items() if losses]
    return {"regret": table or "", "ratio": table[0].get("Over VW's", "") if regrets else ""}


@measurement(quick={"seeds": 1, "rounds": 40}, present=_front_page_beside_the_peers)
def front_page(seeds: int = 8, rounds: int = site.ROUNDS, held_out: bool = True) -> dict[str, Any]:
    """Each seed's regret after the first day. The agent gets dicts, and hears only of clicks."""

    def regret(seed: int) -> float:
        clock = Clock()
        agent = nb.Agent(seed=seed, clock=clock)

        def show(visit: Any) -> tuple[list[str], site.Report]:
            page = agent.rank(visit.context, k=site.SLOTS, candidates=visit.candidates)

            def report(clicks: list[float]) -> None:
                for choice in itertools.compress(page, clicks):
                    agent.reward(choice.id, 1.0)

            return [choice.arm for choice in page], report

        return round(sum(site.regrets(show, seed, rounds, clock)), 1)

    regrets = [regret(HELD_OUT * held_out + seed) for seed in range(seeds)]
    return {"held out": held_out, "regrets": regrets}


@measurement(quick={"rounds": 40, "turns": 2}, timed=True)
def speed(arms: int = 100, rounds: int = 20_000, turns: int = 40) -> Figures:
    """A choice and its reward, for a context of 10 features and arms that each have 10. VW crosses
    the two, has its text ready, and plays a tenth of the rounds. The agent starts untrained."""
    offer, contexts = products(arms), shoppers(rounds).contexts
    clicks = (np.random.default_rng(0).random(rounds) < CLICK_RATE).astype(float).tolist()
    played = list(zip(contexts, clicks, strict=True))
    lines = [f"{name} {vw.features_text(features)}" for name, features in offer.items()]
    texts = [(vw.round_text(vw.features_text(c), lines), [r] * arms) for c, r in played[::10]]
    described, bare = nb.Agent(offer, seed=0), nb.Agent(seed=0)

    def among_its_arms(context: dict[str, Any], click: float) -> None:
        described.reward(described.choose(context).id, click)

    def among_candidates(context: dict[str, Any], click: float) -> None:
        bare.reward(bare.choose(context, candidates=offer).id, click)

    timers = {
        "Arms described once": timing.in_parts(among_its_arms, played, turns),
        "Dicts given in each request": timing.in_parts(among_candidates, played, turns),
        "VW": timing.in_parts(vw.Learner().play, texts, turns),
    }
    means = {name: np.mean(times) for name, times in timing.in_turns(timers, turns).items()}
    table = [
        {"": name, "µs a round": micros(mean), "Times as fast as VW": f"{means['VW'] / mean:.1f}"}
        for name, mean in means.items()
    ]
    return {"rounds": table, "ratio": table[0]["Times as fast as VW"]}


@measurement(quick={"sizes": [20, 40], "rounds": 3, "turns": 1}, timed=True)
def many(sizes: Sequence[int] = (100, 1000, 10_000), rounds: int = 40, turns: int = 5) -> Table:
    """The top 10 of arms that are described by 32-number embeddings, and the ten rewards."""
    rng = np.random.default_rng(0)
    played = [(c, rng.random(10) < CLICK_RATE) for c in shoppers(rounds).contexts]

    def timer(size: int) -> timing.Timer:
        agent = nb.Agent(embedded(size), seed=0)

        def play(context: dict[str, Any], clicks: Sequence[bool]) -> None:
            for choice, click in zip(agent.rank(context, k=10), clicks, strict=True):
                agent.reward(choice.id, float(click))

        return lambda: timing.seconds_each(play, played)

    times = timing.medians({size: timer(size) for size in sizes}, turns)
    return [
        {"Arms on offer": f"{size:,}", "µs a page": micros(t), "µs an arm": f"{1e6 * t / size:.2f}"}
        for size, t in times.items()
    ]


@measurement(quick={"pages": 20})
def journal(arms: int = 200, pages: int = 5000) -> Table:
    """The journal's growth, without its checkpoints, for three slots that are each rewarded."""
    offer, contexts = products(arms), shoppers(pages).contexts
    cases = {
        "Arms described once": (offer, {}),
        "The same, named in `available`": (offer, {"available": [*offer]}),
        "Dicts given in each request": ([], {"candidates": offer}),
    }

    def row(name: str, its_arms: Any, request: dict[str, Any]) -> dict[str, str]:
        clicks = itertools.cycle([1.0] + [0.0] * 9)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "agent.db")
            with nb.Agent(its_arms, path=path, seed=0, sync=False) as agent:
                for context in contexts:
                    for choice in agent.rank(context, k=3, **request):
                        agent.reward(choice.id, next(clicks))
            return {"": name, "Bytes a page": f"{history_bytes(path) / pages:,.0f}"}

    return [row(name, *case) for name, case in cases.items()]


def _fresh_names(has_journal: bool, marks: Sequence[int], offered: int) -> dict[str, str]:
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.db") if has_journal else None
        with nb.Agent([], path=path, seed=0, reward_window=1000, clock=clock) as agent:

            def decide(number: int) -> None:
                if number % offered == 0:
                    clock.now += 1
                    offer = {f"n{n}": {"price": n % 97} for n in range(number, number + offered)}
                    choice = agent.choose({"page": f"p{number % 7}"}, candidates=offer)
                    agent.reward(choice.id, number % 11 == 0)

            return megabytes_added(decide, marks)


@measurement(quick={"marks": [100, 200]})
def memory(
    marks: Sequence[int] = (100_000, 500_000, 1_000_000, 1_500_000, 2_000_000), offered: int = 4
) -> Table:
    """Candidates whose names never recur, a few in each request."""
    return [
        {"MB added after so many names": name}
        | in_a_fresh_process(_fresh_names, has_journal, marks, offered)
        for name, has_journal in {"In memory": False, "With a journal": True}.items()
    ]
