"""An agent whose features are long vectors. `outcomes.experiments` has the routing of prompts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import neuralbandit as nb
from bench.harness import timing
from bench.harness.measurements import Table, measurement
from bench.harness.timing import micros
from bench.peers import vw
from bench.problems.tables import read_mnist
from bench.suites.agent import choose_and_reward

Array = NDArray[Any]
N_ARMS = 4


def embeddings(count: int, length: int, rng: np.random.Generator) -> Array:
    """Of unit length. The variance along the k-th axis is 1 / k, much as in models of text."""
    vectors = rng.normal(size=(count, length)) / np.sqrt(np.arange(1, length + 1))
    vectors = np.fft.irfft(np.fft.rfft(vectors) * np.exp(1j * np.arange(length // 2 + 1) ** 2))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def clicks(visitors: Array, items: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each item's chance of a click from each visitor, by their dot product, and the clicks."""
    affinity = visitors @ items.T
    means = 1 / (1 + np.exp(2 - 1.5 * affinity / affinity.std()))
    return means, (rng.random(means.shape) < means).astype(float)


def traffic(
    rounds: int, length: int, n_items: int, seed: int
) -> tuple[list[tuple[dict[str, Array], list[float]]], Array, Array]:
    """The rounds, the items' vectors, and the chances of a click."""
    rng = np.random.default_rng(seed)
    visitors, items = embeddings(rounds, length, rng), embeddings(n_items, length, rng)
    means, paid = clicks(visitors, items, rng)
    contexts = [{"visitor": vector} for vector in visitors]
    return list(zip(contexts, paid.tolist(), strict=True)), items, means


def among(items: Array, seed: int) -> Callable[..., Any]:
    arms = {number: {"item": vector} for number, vector in enumerate(items)}
    return choose_and_reward(nb.Agent(arms, seed=seed))


@measurement(quick={"lengths": [128], "rounds": 40, "turns": 2}, timed=True)
def speed(lengths: Sequence[int] = (384, 1536), rounds: int = 5000, turns: int = 20) -> Table:
    """A new agent's `choose` and `reward` on one vector, with 4 arms. VW has its text ready."""
    table = []
    for length in lengths:
        played, arms = traffic(rounds, length, N_ARMS, 0)[0], vw.plain_arms(N_ARMS)
        texts = [(vw.round_text(vw.features_text(c), arms), rewards) for c, rewards in played]
        timers = {
            "ours": timing.in_parts(
                choose_and_reward(nb.Agent(range(N_ARMS), seed=0)), played, turns
            ),
            "VW": timing.in_parts(vw.Learner().play, texts, turns),
        }
        ours, theirs = map(np.mean, timing.in_turns(timers, turns).values())
        table.append(
            {
                "Numbers": f"{length:,}",
                "µs a round": micros(ours),
                "VW": micros(theirs),
                "Times as fast as VW": f"{theirs / ours:.2f}",
            }
        )
    return table


@measurement(quick={"lengths": [16, 128], "rounds": 20, "turns": 2}, timed=True)
def both_sides(lengths: Sequence[int] = (16, 384), rounds: int = 5000, turns: int = 20) -> Table:
    """A vector for the visitor, and one of the same length for each of 100 described arms."""
    timers = {}
    for length in lengths:
        played, items, _ = traffic(rounds, length, 100, 0)
        timers[length] = timing.in_parts(among(items, 0), played, turns)
    means = {length: np.mean(times) for length, times in timing.in_turns(timers, turns).items()}
    return [
        {
            "Numbers on each side": length,
            "µs a round": micros(mean),
            "Times the first": f"{mean / means[lengths[0]]:.1f}",
        }
        for length, mean in means.items()
    ]


def _regret(n_items: int, is_described: bool, rounds: int, seed: int) -> float:
    played, items, means = traffic(rounds, 384, n_items, seed)
    play = (
        among(items, seed)
        if is_described
        else choose_and_reward(nb.Agent(range(n_items), seed=seed))
    )
    arms = [play(*one) for one in played]
    return float(means.max(axis=1).sum() - means[np.arange(rounds), arms].sum())


def _mistakes(rounds: int, seed: int) -> float:
    images, digits = read_mnist()
    play = choose_and_reward(nb.Agent(range(10), seed=seed))
    rows, paid = np.random.default_rng(seed).permutation(len(digits))[:rounds], np.eye(10).tolist()
    return sum(play({"image": images[row] / 255}, paid[digits[row]]) != digits[row] for row in rows)


@measurement(quick={"rounds": 30, "seeds": 1, "with_mnist": False})
def regret(rounds: int = 10_000, seeds: int = 5, with_mnist: bool = True) -> Table:
    """Clicks follow the dot product of two vectors of 384 numbers. On MNIST, regret is mistakes."""
    problems: dict[str, Callable[[int], float]] = {
        "4 arms, known by name": lambda seed: _regret(N_ARMS, False, rounds, seed),
        "100 arms, each with its vector": lambda seed: _regret(100, True, rounds, seed),
    }
    if with_mnist:
        problems["MNIST as one vector"] = lambda seed: _mistakes(rounds, seed)
    found = {name: [play(100 + seed) for seed in range(seeds)] for name, play in problems.items()}
    return [
        {"": name, "Mean regret": f"{np.mean(each):,.0f}", "Worst": f"{max(each):,.0f}"}
        for name, each in found.items()
    ]
