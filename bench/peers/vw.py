"""Vowpal Wabbit (VW) by its fastest route from Python: the compiled module under its wrappers.

A round is parsed once, and no Python wrapper is built. The decisions are those of its documented
calls, several times as fast. The context goes in namespace `s`, and the arm in `a`.
"""

import itertools
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pylibvw
from numpy.typing import NDArray
from vowpalwabbit import Workspace

from bench.harness.timing import Timer, seconds, seconds_each

LINEAR = "--cb_explore_adf --squarecb -q sa"
CUBIC = f"{LINEAR} --cubic ssa -b 22"
UNCROSSED = "--cb_explore_adf --squarecb"


def grid(*learners: str) -> list[str]:
    """VW's defaults are a scale of 10 and a rate of 0.5."""
    return [
        f"{learner} --gamma_scale {scale} -l {rate}"
        for scale, rate, learner in itertools.product((100, 1000, 10), (0.05, 0.5), learners)
    ]


def ranking_grid(*crosses: str) -> list[str]:
    by_score = [f"--cb_adf{cross} -l {rate}" for cross in crosses for rate in (0.05, 0.5)]
    return by_score + grid(*(f"--ccb_explore_adf --squarecb{cross}" for cross in crosses))


def rows_text(X: NDArray[Any]) -> list[str]:
    """Dense rows in VW's text format, without their zeros."""
    rows, columns = X.nonzero()
    pairs = zip(columns.tolist(), X[rows, columns].tolist(), strict=True)
    words = [f"f{i}" if value == 1 else f"f{i}:{value:.6g}" for i, value in pairs]
    edges = np.searchsorted(rows, np.arange(len(X) + 1)).tolist()
    return [" ".join(words[start:stop]) for start, stop in itertools.pairwise(edges)]


def features_text(features: Mapping[str, Any]) -> str:
    """Strings are categories, and the rest are numbers or vectors."""
    words = []
    for key, value in features.items():
        if isinstance(value, str):
            words.append(f"{key}={value}".replace(" ", "_").replace(":", "_").replace("|", "_"))
        elif np.ndim(value):
            words += [f"{key}{i}:{number:.6g}" for i, number in enumerate(value)]
        else:
            words.append(f"{key}:{value:.6g}")
    return " ".join(words)


def plain_arms(n_arms: int) -> list[str]:
    return [f"arm{arm}" for arm in range(n_arms)]


def arms_text(arms: Sequence[str]) -> str:
    return "".join(f"\n|a {arm}" for arm in arms)


def round_text(context: str, arms: Sequence[str]) -> str:
    return f"shared |s {context}{arms_text(arms)}"


class Learner:
    """One VW model. Every `choose` must be followed by its `learn`."""

    def __init__(self, options: str = LINEAR, seed: int = 0) -> None:
        self._vw = Workspace(f"{options} --quiet")
        self._uniform = random.Random(seed).random
        self._round: list[Any] = []

    def choose(self, text: str) -> tuple[int, float]:
        """An arm and its probability, for a `round_text`."""
        self._round = self._vw._parse(text)
        pylibvw.vw.predict_multi(self._vw, self._round)
        probabilities, left = self._round[0].get_action_scores(), self._uniform()
        for arm, probability in enumerate(probabilities):
            left -= probability
            if left < 0:
                return arm, probability
        return probabilities.index(max(probabilities)), max(probabilities)

    def learn(self, arm: int, probability: float, reward: float) -> None:
        label = f"0:{-reward}:{probability}"
        self._round[arm + 1].set_label_string(self._vw, label, pylibvw.vw.lContextualBandit)
        pylibvw.vw.learn_multi(self._vw, self._round)
        pylibvw.vw._finish_example_multi_ex(self._vw, self._round)

    def play(self, text: str, rewards: Sequence[float]) -> int:
        arm, probability = self.choose(text)
        self.learn(arm, probability, rewards[arm])
        return arm


class SlotsByScore:
    """Ranks by `--cb_adf`'s forecasts, and fills some slots at random. A slot is learnt as a round
    of its own, in which its position is a feature."""

    RANDOM_SHARE = 0.03

    def __init__(self, options: str, slots: int, draws: random.Random) -> None:
        self._vw, self._slots, self._draws = Workspace(f"{options} --quiet"), slots, draws

    def rank(self, context: str, arms: Sequence[str]) -> tuple[list[int], list[str]]:
        """The arms shown, and what `learn` needs."""
        examples = self._vw._parse(round_text(context, arms))
        pylibvw.vw.predict_multi(self._vw, examples)
        left = np.argsort(examples[0].get_action_scores(), kind="stable").tolist()  # by cost
        pylibvw.vw._finish_example_multi_ex(self._vw, examples)
        shown = []
        for _ in range(self._slots):
            explores = self._draws.random() < self.RANDOM_SHARE
            shown.append(left.pop(self._draws.randrange(len(left)) if explores else 0))
        return shown, [context, *(arms[arm] for arm in shown)]

    def learn(self, lesson: list[str], rewards: Sequence[float]) -> None:
        context, *shown = lesson
        for slot, (arm, reward) in enumerate(zip(shown, rewards, strict=True)):
            examples = self._vw._parse(f"shared |s {context}\n0:{-reward}:1 |a {arm} |p slot{slot}")
            pylibvw.vw.learn_multi(self._vw, examples)
            pylibvw.vw._finish_example_multi_ex(self._vw, examples)


class ConditionalSlots:
    """`--ccb_explore_adf`, VW's own mode for slots."""

    def __init__(self, options: str, slots: int, draws: random.Random) -> None:
        self._vw = Workspace(f"{options} --random_seed {draws.randrange(2**31)} --quiet")
        self._slots = slots

    def rank(self, context: str, arms: Sequence[str]) -> tuple[list[int], Any]:
        text = f"ccb shared |s {context}" + "".join(f"\nccb action |a {arm}" for arm in arms)
        examples = self._vw._parse(text + "\nccb slot |" * self._slots)
        pylibvw.vw.predict_multi(self._vw, examples)
        drawn = [slot[0] for slot in examples[0].get_decision_scores()]
        pylibvw.vw._finish_example_multi_ex(self._vw, examples)
        return [arm for arm, _ in drawn], (text, drawn)

    def learn(self, lesson: Any, rewards: Sequence[float]) -> None:
        text, drawn = lesson
        for (arm, probability), reward in zip(drawn, rewards, strict=True):
            text += f"\nccb slot {arm}:{-reward}:{probability} |"
        examples = self._vw._parse(text)
        pylibvw.vw.learn_multi(self._vw, examples)
        pylibvw.vw._finish_example_multi_ex(self._vw, examples)


def ranker(options: str, slots: int, draws: random.Random) -> SlotsByScore | ConditionalSlots:
    return (ConditionalSlots if "--ccb" in options else SlotsByScore)(options, slots, draws)


def choose_and_learn(options: str, X: NDArray[Any], y: NDArray[Any]) -> Timer:
    """On labelled rows, which are text before the clock starts. VW's time includes parsing it."""
    learner, n_arms = Learner(options), int(y.max()) + 1
    rounds = [
        (round_text(text, plain_arms(n_arms)), [float(a == label) for a in range(n_arms)])
        for text, label in zip(rows_text(X), y, strict=True)
    ]
    return lambda: seconds_each(learner.play, rounds)


def driver(options: str, X: NDArray[Any], y: NDArray[Any], folder: Path) -> Timer:
    """VW's own loop over a text file, less the time that it takes over a file of one line."""
    lines = [f"{label + 1} | {text}\n" for text, label in zip(rows_text(X), y, strict=True)]
    for count in (len(lines), 1):
        (folder / f"{count}.vw").write_text("".join(lines[:count]))

    def read(count: int) -> None:
        source = ["--cbify", str(y.max() + 1), "--quiet", "-d", str(folder / f"{count}.vw")]
        vw = Workspace(arg_list=[*options.split(), *source])
        assert vw.get_weighted_examples() == count
        vw.finish()

    return lambda: (seconds(read, len(lines)) - seconds(read, 1)) / (len(lines) - 1)
