"""A log from a file of Vowpal Wabbit's. The core parses its lines."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._base.files import opened
from neuralbandit._base.messages import counted, listed
from neuralbandit._core import core
from neuralbandit._data.encoding import Columns
from neuralbandit._data.logs.decisions import Decisions
from neuralbandit._data.logs.offers import Candidates, Offers
from neuralbandit._data.tables.options import as_list

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 16_000_000
_OPENING = re.compile(rb"\s*(\[?\{.*\}\]?\s*(\n|\Z)|(ccb|slates) shared|ca \S+:)")
# Only with a probability, which tells it from a time of day in a table that bars separate.
_LABEL = re.compile(rb"^[\d \t]*\d:[-+.\deE]+:(0?\.\d|1\b|\d[.\d]*e-)[^,;|\n]*\|", re.MULTILINE)


def read_vw(
    path: str | os.PathLike[str],
    arms: Sequence[Any] | None = None,
    reward_range: tuple[float, float] | None = None,
) -> tuple[Decisions, str, list[str]]:
    """The log, how the file was read, and what was left out."""
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"a VW log must be the path of a file, got {type(path).__name__}")
    try:
        with opened(path) as file:
            parsed = _parse(file)
        decisions = _decisions(parsed, None if arms is None else as_list(arms))
        if reward_range:
            _check_rewards(decisions.rewards, reward_range, parsed["lines"])
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    notes = []
    if skipped := parsed["n_unlabelled"]:
        why = " or with _skipLearn" * parsed["is_json"]
        notes.append(f"skipped {counted(skipped, 'example')} without a label{why}")
    if parsed["n_checkpoints"]:
        notes.append(f"skipped {counted(parsed['n_checkpoints'], 'checkpoint line')}")
    if parsed["is_cut"]:
        notes.append("skipped 1 line, the last, which is cut short")
    if decisions.times is None and not np.isnan(parsed["times"]).all():
        line = parsed["lines"][np.isnan(parsed["times"]).argmax()]
        notes.append(f"left out the times, since line {line} has no Timestamp in ISO 8601")
    if not reward_range and decisions.rewards.min() < 0 and decisions.rewards.max() <= 0:
        # Losses: costs of 0 to 1 are as usual as 0 to -1.
        reward_range = min(float(decisions.rewards.min()), -1.0), 0.0
    decisions = replace(decisions, reward_range=reward_range)
    layout = "single-line" if parsed["are_numbered"] else "multi-line"
    how = "dsjson" if parsed["is_json"] else f"{layout} text"
    return decisions, f"{counted(len(decisions), 'example')} (VW's {how})", notes


def looks_like_vw(path: str) -> bool:
    """By its first lines, since such files go by any name."""
    with opened(path) as file:
        start = file.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8) + file.readline(MAX_LINE_BYTES)
    return bool(_OPENING.match(start) or _LABEL.search(start))


def _parse(file: Any) -> dict[str, Any]:
    reader, lines_on = core.VwReader(), 0  # of a fault, past those that the reader has had
    try:
        while block := file.read(BLOCK_BYTES):
            block += (rest := file.readline(MAX_LINE_BYTES + 1))
            if len(rest) > MAX_LINE_BYTES:
                lines_on = block.count(b"\n", 0, -1) + 1
                raise ValueError(f"a line must be at most {MAX_LINE_BYTES:,} bytes long")
            # A file may end in the middle of a character.
            reader.read(block[: codecs.utf_8_decode(block)[1]])
        return reader.finish()
    except UnicodeDecodeError as error:
        line = reader.line_number() + block.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line}: this is not UTF-8 text; if it is gzipped, end its name in .gz"
        ) from None
    except ValueError as error:
        raise ValueError(f"line {reader.line_number() + lines_on}: {error}") from None


def _decisions(parsed: dict[str, Any], arms: list[Any] | None) -> Decisions:
    n_rows, weights, times = len(parsed["played"]), parsed["weights"], parsed["times"]
    if not n_rows:
        raise ValueError(
            f"none of its {counted(parsed['n_unlabelled'], 'example')} has a contextual-bandit "
            "label: action:cost:probability or, in dsjson, _label_cost and _label_probability"
        )
    offers, played = Offers(parsed["offer_starts"], parsed["offer_members"]), parsed["played"]
    if parsed["are_numbered"]:
        arms, offers, played = _numbered(offers, parsed["offered"], played, arms)
        candidates = Candidates.plain(len(arms))
    elif arms is not None:
        raise ValueError("arms= names numbered actions, but this log describes its actions")
    else:
        arms, names = parsed["names"], parsed["name_of_description"]
        candidates = Candidates(names, Columns.from_core(*parsed["descriptions"]))
    return Decisions(
        tuple(arms),
        candidates,
        offers,
        Columns.from_core(*parsed["contexts"]),
        parsed["offered"],
        played,
        0.0 - parsed["costs"],  # unlike negation, this makes no -0.0
        parsed["probabilities"],
        None if np.isnan(times).any() else times,
        weights=None if (weights == 1).all() else weights,
        offers_are_known=len(parsed["offer_members"]) > 0,
    )


def _numbered(
    offers: Offers, offered: NDArray[Any], actions: NDArray[Any], arms: list[Any] | None
) -> tuple[list[Any], Offers, NDArray[np.intp]]:
    """Actions count from 1, or from 0 if there is a 0. An empty offer stands for them all."""
    first = int(min(actions.min(), offers.members.min(initial=1), 1))
    last = int(max(actions.max(), offers.members.max(initial=0)))
    if arms is None:
        arms = list(range(first, last + 1))
    if len(set(map(str, arms))) < len(arms):
        raise ValueError(f"arms must not repeat, got {listed(arms)}")
    if last - first >= len(arms):
        raise ValueError(f"its actions run from {first} to {last}, but arms lists {listed(arms)}")
    if len(arms) < 2:
        raise ValueError(
            f"every label is for action {last}; name all the actions in arms= or, if the examples "
            "are multi-line, end each with an empty line"
        )
    members, starts = offers.members - first, offers.starts.copy()
    for everything in np.flatnonzero(np.diff(starts) == 0):  # offers are distinct: one at most
        members = np.insert(members, starts[everything], np.arange(len(arms)))
        starts[everything + 1 :] += len(arms)
    offers = Offers(starts, members)
    return arms, offers, offers.places(offered, actions - first)


def _check_rewards(rewards: NDArray[Any], limits: tuple[float, float], lines: NDArray[Any]) -> None:
    outside = (rewards < limits[0]) | (rewards > limits[1])
    if outside.any():
        reward = rewards[outside.argmax()]
        raise ValueError(
            f"line {lines[outside.argmax()]}: the cost {0 - reward:g} is the reward {reward:g}, "
            f"which is outside reward_range, {limits}"
        )
