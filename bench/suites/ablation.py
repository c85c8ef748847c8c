"""AdaptiveBandit with one part left out at a time.

The shipped class has no switches. This builds its sources once more, with the constants of
tuning.hpp made variables, and leaves a part out by giving its constants neutral values.
"""

import ctypes
import dataclasses
import importlib.metadata
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import neuralbandit as nb
from bench.harness.measurements import POLICIES, Table, measurement
from bench.harness.results import ROOT
from bench.problems import tables
from bench.problems.traffic import WORLDS

CORE = ROOT / "cpp" / "neuralbandit"
TUNING = Path("neuralbandit/adaptive/tuning.hpp")

PARTS: dict[str, dict[str, float]] = {
    "Nothing": {},
    "Level": {"kLevelHazard": 0, "kSilence": 1e12},
    "The prior's spike at zero": {"kUselessOdds": 0},
    "Wandering weights": {"kLeastDrift": 0},
    "Network": {"kLeastWeight": 2, "kMinReplays": 0, "kMaxReplays": 0},
    "Exclusive head": {"kFirstExclusiveOdds": -30, "kExclusiveBenefit": -1e9},
    "Knots": {"kKnotStrength": 0},
    "Streaks and the network": {"kStandardErrors": 1e9},
    "Optimism, but for neglected arms": {"kOptimism": 1e-3},
    "More optimism for neglected arms": {"kNeglect": 0},
    "Change detector": dict.fromkeys(
        ("kSwapHazard", "kRiseHazard", "kFallHazard", "kSilentShare"), 0
    ),
}
_ROTATING = dataclasses.replace(
    tables.COVERTYPE["raw"], rounds=60_000, drift=nb.drift.Abrupt(40_000)
)
STREAMS: dict[str, Callable[[int], nb.Stream]] = {
    **{name: WORLDS[name] for name in ("bots", "keen", "curved", "wandering", "changes")},
    "electricity": tables.TABLES["electricity"].stream,
    "Covertype": _ROTATING.stream,
}


def _settable_tuning() -> tuple[str, dict[str, float]]:
    text = (ROOT / "cpp" / TUNING).read_text()
    constant = r"constexpr double (k\w+) =\s+([^;]+);"
    defaults = {name: float(value.replace("'", "")) for name, value in re.findall(constant, text)}
    return re.sub(constant, r'extern "C" { [[gnu::used]] inline double \1 = \2; }', text), defaults


def _build(folder: Path, tuning: str) -> ctypes.CDLL:
    (folder / TUNING).parent.mkdir(parents=True)
    (folder / TUNING).write_text(tuning)
    others = ("policies/policy", "base/rows", "nn/row_kernels")
    sources = [*CORE.glob("adaptive/**/*.cpp"), *(CORE / f"{name}.cpp" for name in others)]
    eigen = importlib.metadata.distribution("cmeel-eigen").locate_file(
        "cmeel.prefix/include/eigen3"
    )
    flags = ["-std=c++17", "-O2", "-march=native", "-DNDEBUG", "-w", "-shared", "-fPIC"]
    includes = [f"-I{path}" for path in (folder, CORE.parent, eigen)]
    driver, library = ROOT / "bench" / "ablation" / "driver.cpp", folder / "ablation.so"
    subprocess.run(["c++", *flags, *includes, driver, *sources, "-o", library], check=True)
    return ctypes.CDLL(str(library))


def _regret_on(stream: nb.Stream, seed: int, library: ctypes.CDLL) -> Callable[[], float]:
    def whole(field: Callable[[nb.Block], Any]) -> Any:
        return np.ascontiguousarray(np.concatenate([field(block) for block in blocks]), np.float64)

    blocks = list(stream.blocks())
    contexts, rewards = whole(lambda block: block.contexts), whole(lambda block: block.rewards)
    means = whole(lambda block: block.rewards if block.means is None else block.means)
    arms = np.empty(len(means), np.intc)

    def regret() -> float:
        sizes = ctypes.c_int64(len(arms)), contexts.shape[1], means.shape[1]
        library.play(*sizes, contexts.ctypes, rewards.ctypes, seed, arms.ctypes)
        return float(means.max(axis=1).sum() - means[np.arange(len(arms)), arms].sum())

    return regret


@measurement(quick={"streams": []}, slow=True, code=POLICIES)
def parts(streams: Sequence[str] = tuple(STREAMS), seeds: int = 3) -> Table:
    """Mean regret with one part left out, over that with none. Covertype is 60,000 raw rounds, with
    the labels rotated after 40,000."""
    tuning, defaults = _settable_tuning()
    if unknown := {name for part in PARTS.values() for name in part} - set(defaults):
        raise ValueError(f"tuning.hpp no longer has {sorted(unknown)}")
    totals = {part: dict.fromkeys(streams, 0.0) for part in PARTS}
    with tempfile.TemporaryDirectory() as folder:
        library = None
        for name in streams:
            library = library or _build(Path(folder), tuning)
            for seed in range(seeds):
                regret = _regret_on(STREAMS[name](seed), seed, library)
                for part, neutral in PARTS.items():
                    for constant, value in (defaults | neutral).items():
                        ctypes.c_double.in_dll(library, constant).value = value
                    totals[part][name] += regret()
    whole = totals.pop("Nothing")
    return [
        {"Left out": part, **{name: f"{total / whole[name]:.2f}" for name, total in row.items()}}
        for part, row in totals.items()
    ]
