"""LinUCB and Vowpal Wabbit on described candidates. Both get scales from the whole stream."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.peers import streams, vw
from bench.problems.candidates import Features, Page

Array = NDArray[np.float64]
Ranker = Callable[[int], list[int]]
"""Plays the page of this number and learns from it. Returns the candidate shown in each slot."""

NAME_PENALTIES = {"names": 1.0, "shrunk names": 6.0}  # the ridge on each name's own weight


def linucb_grid(*kinds: str) -> list[str]:
    return [f"{alpha}{kind}" for alpha, kind in itertools.product(streams.ALPHAS, kinds)]


def _columns(rows: Sequence[Features]) -> pd.DataFrame:
    """Categories are one-hot, flags stay, and other numbers are standardised."""
    frame = pd.get_dummies(pd.DataFrame(rows), dtype=float)
    scaled = frame.loc[:, ~frame.fillna(0).isin([0, 1]).all()]
    frame[scaled.columns] = (scaled - scaled.mean()) / scaled.std()
    return frame.fillna(0)


class Prepared:
    """Pages in the forms that the peers read."""

    def __init__(self, pages: Sequence[Page], slots: int) -> None:
        self.pages, self.slots = pages, slots
        described = {name: one for page in pages for name, one in page.candidates.items()}
        numbers = {name: number for number, name in enumerate(described)}
        self.offers = [np.array([numbers[name] for name in page.candidates]) for page in pages]
        self.arms = _columns([*described.values()]).to_numpy()
        self.contexts = _columns([page.context for page in pages]).to_numpy()

    @functools.cached_property
    def texts(self) -> list[tuple[str, list[str]]]:
        """Each page's context and candidates. A name that recurs is a feature."""
        recurs = np.bincount(np.concatenate(self.offers)) > 1
        arms = [
            f"{text} id{n}" if recurs[n] else text for n, text in enumerate(vw.rows_text(self.arms))
        ]
        contexts = vw.rows_text(self.contexts)
        return [
            (c, [arms[n] for n in offer]) for c, offer in zip(contexts, self.offers, strict=True)
        ]


class LinUCB:
    """One ridge regression for all candidates. With a finite `penalty`, each name also has a
    weight: the hybrid model of Li et al., with those weights solved out of the matrix."""

    def __init__(self, size: int, n_names: int, alpha: float, penalty: float) -> None:
        self.alpha, self.names = alpha, np.isfinite(penalty)
        self.inverse, self.target = np.eye(size), np.zeros(size)
        self.counts = np.full(n_names, penalty)
        self.rewards, self.sums = np.zeros(n_names), np.zeros((n_names if self.names else 1, size))

    def scores(self, rows: Array, names: NDArray[np.intp]) -> Array:
        counts = self.counts[names]
        rest = rows - self.sums[names] / counts[:, None] if self.names else rows
        leverage = rest @ self.inverse
        doubt = np.sqrt((leverage * rest).sum(axis=1) + 1 / counts)
        return leverage @ self.target + self.rewards[names] / counts + self.alpha * doubt

    def learn(self, row: Array, name: int, reward: float) -> None:
        rest, surprise, weight = row, reward, 1.0
        if self.names:
            count = self.counts[name]
            rest, surprise = row - self.sums[name] / count, reward - self.rewards[name] / count
            weight = count / (count + 1)
            self.counts[name] += 1
            self.rewards[name] += reward
            self.sums[name] += row
        leverage = self.inverse @ rest
        self.inverse -= np.outer(leverage, leverage / (1 / weight + leverage @ rest))
        self.target += weight * surprise * rest


def _linucb(setting: str, data: Prepared) -> Ranker:
    """The setting is an α, then any of "crosses", "names" and "shrunk names", with commas."""
    alpha, *kinds = setting.split(", ")
    crossed = data.contexts if "crosses" in kinds else data.contexts[:, :0]
    contexts, arms = (np.column_stack([np.ones(len(X)), X]) for X in (crossed, data.arms))
    size = contexts.shape[1] * arms.shape[1]
    penalty = min(NAME_PENALTIES.get(kind, np.inf) for kind in ["", *kinds])
    model = LinUCB(size, len(arms), streams.alpha_of(alpha), penalty)

    def play(number: int) -> list[int]:
        offer = data.offers[number]
        rows = (arms[offer, :, None] * contexts[number]).reshape(len(offer), size)
        shown = np.argsort(-model.scores(rows, offer), kind="stable")[: data.slots].tolist()
        for arm in shown:
            model.learn(rows[arm], offer[arm], data.pages[number].rewards[arm])
        return shown

    return play


def _vw(options: str, data: Prepared, seed: int) -> Ranker:
    if data.slots == 1:
        learner = vw.Learner(options, seed)
        return lambda n: [learner.play(vw.round_text(*data.texts[n]), data.pages[n].rewards)]
    ranker = vw.ranker(options, data.slots, random.Random(seed))

    def play(number: int) -> list[int]:
        shown, lesson = ranker.rank(*data.texts[number])
        ranker.learn(lesson, [data.pages[number].rewards[arm] for arm in shown])
        return shown

    return play


def misses(setting: str, data: Prepared, seed: int) -> Iterator[tuple[int, float]]:
    """For each page, its part of the share of all slots that earn nothing."""
    play = _linucb(setting, data) if setting.startswith("α") else _vw(setting, data, seed)
    for number, page in enumerate(data.pages):
        earned = sum(page.rewards[arm] for arm in play(number))
        yield 1, (1 - earned / data.slots) / len(data.pages)
