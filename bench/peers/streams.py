"""LinUCB and Vowpal Wabbit on streams of plain arms."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

import neuralbandit as nb
from bench.peers import vw

ALPHAS = [f"α={alpha}" for alpha in (0.1, 0.25, 0.05, 0.5, 0.02, 1)]


def alpha_of(setting: str) -> float:
    return float(setting.removeprefix("α="))


class Standardised(nb.Stream):
    """Columns other than flags get the mean and deviation that they have in the first block."""

    def __init__(self, stream: nb.Stream) -> None:
        self.n_features, self.n_arms, self._stream = stream.n_features, stream.n_arms, stream

    def blocks(self) -> Iterator[nb.Block]:
        sample = next(self._stream.blocks()).contexts
        numeric = ((sample != 0) & (sample != 1)).any(axis=0)
        centre, scale = sample.mean(axis=0) * numeric, np.where(numeric, sample.std(axis=0), 1)
        for block in self._stream.blocks():
            yield dataclasses.replace(block, contexts=(block.contexts - centre) / scale)


class Stretch(nb.Stream):
    """One block of a stream. Its text is written once, for all of VW's settings."""

    def __init__(self, block: nb.Block) -> None:
        # A table's own oracle errs where equal rows differ in label, and would excuse those rounds.
        self.block = dataclasses.replace(block, oracle=None)
        self.n_features, self.n_arms = block.contexts.shape[1], block.rewards.shape[1]
        self.rounds = len(block.rewards)
        self.means = block.rewards if block.means is None else block.means

    def blocks(self) -> Iterator[nb.Block]:
        yield self.block

    @functools.cached_property
    def contexts_text(self) -> list[str]:
        return vw.rows_text(self.block.contexts)


def stretches_of(stream: nb.Stream) -> list[Stretch]:
    return [Stretch(block) for block in stream.blocks()]


def regrets(setting: str, stretches: list[Stretch], seed: int) -> Iterator[tuple[int, float]]:
    """Each stretch's rounds and regret as it is played, so that a hopeless setting can stop."""
    n_features, n_arms = stretches[0].n_features, stretches[0].n_arms
    if setting in ALPHAS:
        policy = nb.baselines.LinUCB(n_features, n_arms, alpha=alpha_of(setting), seed=seed)
        for stretch in stretches:
            yield stretch.rounds, nb.run(policy, stretch, progress=False).regret
        return
    play, arms = vw.Learner(setting, seed).play, vw.arms_text(vw.plain_arms(n_arms))
    for stretch in stretches:
        rounds = zip(stretch.contexts_text, stretch.block.rewards.tolist(), strict=True)
        played = [play(f"shared |s {context}{arms}", rewards) for context, rewards in rounds]
        earned = stretch.means[np.arange(stretch.rounds), played]
        yield stretch.rounds, float((stretch.means.max(axis=1) - earned).sum(dtype=float))
