"""LinUCB and Vowpal Wabbit on the front page. Both learn each page when its clicks are reported."""

import dataclasses
import functools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

import neuralbandit as nb
from bench.peers import streams, vw
from bench.problems import front_page
from bench.problems.front_page import FIRST_DAY, SLOTS

HOUR_COLUMN, AGE_COLUMN = -1, 8


def _standardised(hours: Any) -> Any:
    """Both the hour and an article's age are about uniform over a day."""
    return (hours - 12) / 7


class _Standardised(nb.Stream):
    def __init__(self, stream: nb.Stream) -> None:
        self.n_features, self.n_arms, self.rounds = stream.n_features, stream.n_arms, stream.rounds
        self._stream = stream

    def blocks(self) -> Iterator[nb.Block]:
        for block in self._stream.blocks():
            contexts, candidates = np.array(block.contexts), np.array(block.candidates)
            contexts[:, HOUR_COLUMN] = _standardised(contexts[:, HOUR_COLUMN])
            candidates[:, AGE_COLUMN] = _standardised(candidates[:, AGE_COLUMN])
            yield dataclasses.replace(block, contexts=contexts, candidates=candidates)


class _VowpalWabbit:
    """An article's name has a namespace of its own: it is shown too seldom to be crossed."""

    def __init__(self, options: str, seed: int) -> None:
        self._ranker, self._live = vw.ranker(options, SLOTS, random.Random(seed)), None

    def __call__(self, visit: Any) -> tuple[list[str], front_page.Report]:
        if visit.candidates is not self._live:
            self._live, self._names = visit.candidates, [*visit.candidates]
            self._lines = [
                f"{vw.features_text(one | {'age': _standardised(one['age'])})} |i {name.split()[1]}"
                for name, one in visit.candidates.items()
            ]
        context = vw.features_text(visit.context | {"hour": _standardised(visit.context["hour"])})
        shown, lesson = self._ranker.rank(context, self._lines)
        return [self._names[arm] for arm in shown], functools.partial(self._ranker.learn, lesson)


def regrets(setting: str, seed: int, rounds: int) -> Iterator[tuple[int, float]]:
    """After the first day."""
    if setting in streams.ALPHAS:
        stream = _Standardised(nb.datasets.front_page(rounds=rounds, seed=seed))
        alpha = streams.alpha_of(setting)
        policy = nb.baselines.LinUCB(stream.n_features, stream.n_arms, alpha=alpha, seed=seed)
        curve = nb.run(policy, stream, progress=False).curve
        yield rounds, float(curve.regret[curve.rounds > min(FIRST_DAY, rounds // 2)].sum())
    else:
        yield from ((1, x) for x in front_page.regrets(_VowpalWabbit(setting, seed), seed, rounds))
