"""Reading Vowpal Wabbit's logs: time and memory, against its own parser."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pylibvw
from vowpalwabbit import Workspace

import neuralbandit as nb
from bench.harness.machine import in_a_fresh_process, peak_bytes
from bench.harness.measurements import Table, measurement
from bench.harness.timing import seconds

CODE = (
    "cpp/neuralbandit/vw",
    "cpp/bindings/columns.cpp",
    "python/neuralbandit/_data/logs/readers/vw.py",
)
N_ITEMS, ON_OFFER = 200, 8
FORMATS = {  # VW's flags, and the lines of an example
    "Single-line": (f"--cb {ON_OFFER}", 1),
    "Multi-line": ("--cb_adf", ON_OFFER + 2),
    "dsjson": ("--cb_adf --dsjson", 1),
}


def _features(random: np.random.Generator, rows: int, each: int) -> Iterator[dict[str, Any]]:
    """`each` numbers and as many categories."""
    keys = [f"{kind}{k}" for kind in ("number", "category") for k in range(each)]
    numbers = random.normal(size=(rows, each)).round(4)
    words = np.array([f"v{level}" for level in range(50)])[random.integers(50, size=(rows, each))]
    for some, others in zip(numbers, words, strict=True):
        yield dict(zip(keys, some.tolist() + others.tolist(), strict=True))


def _text(features: dict[str, Any]) -> str:
    return " ".join(
        f"{key}{'=' if key[0] == 'c' else ':'}{value}" for key, value in features.items()
    )


def _examples(form: str, count: int) -> Iterator[str]:
    random, draws = np.random.default_rng(0), Random(0)
    items = list(_features(random, N_ITEMS, 2))
    item_texts = [f"|item {_text(item)}\n" for item in items]
    for context in _features(random, count, 5):
        played, cost = draws.randrange(ON_OFFER), -int(draws.random() < 0.1)
        outcome = f"{cost}:{1 / ON_OFFER}"
        if form == "Single-line":
            yield f"{played + 1}:{outcome} |user {_text(context)}\n"
            continue
        offer = draws.sample(range(N_ITEMS), ON_OFFER)
        if form == "Multi-line":
            lines = [item_texts[item] for item in offer]
            lines[played] = f"0:{outcome} {lines[played]}"
            yield f"shared |user {_text(context)}\n{''.join(lines)}\n"
        else:
            label = {"_label_cost": cost, "_label_probability": 1 / ON_OFFER}
            label |= {"_label_Action": played + 1, "_labelIndex": played}
            shown = {"user": context, "_multi": [{"item": items[item]} for item in offer]}
            order = [1 + (played + k) % ON_OFFER for k in range(ON_OFFER)]
            rest = {"Timestamp": "2024-04-18T12:00:00.0000000Z", "a": order, "c": shown}
            event = label | rest | {"p": [1 / ON_OFFER] * ON_OFFER}
            yield json.dumps(event, separators=(",", ":")) + "\n"


def _with_neuralbandit(path: Path, form: str) -> int:
    return len(nb.Log.from_vw(path))


def _vw_from_python(path: Path, form: str) -> int:
    vw, count = Workspace(f"{FORMATS[form][0]} --quiet"), 0
    with path.open() as file:
        for text in file.read().split("\n\n")[:-1] if form == "Multi-line" else file:
            parsed = vw._parse(text.rstrip("\n"))
            if form == "Single-line":
                pylibvw.vw._finish_example(vw, parsed[0])
            else:
                pylibvw.vw._finish_example_multi_ex(vw, parsed)
            count += 1
    return count


def _vw_by_itself(path: Path, form: str) -> int:
    vw = Workspace(arg_list=[*FORMATS[form][0].split(), "--noop", "--quiet", "-d", str(path)])
    count = vw.get_weighted_examples()
    vw.finish()
    return int(count)


def _measure(read: Callable[[Path, str], int], path: Path, form: str) -> tuple[float, int, int]:
    before, counts = peak_bytes(), []
    taken = seconds(lambda: counts.append(read(path, form)))
    return taken, peak_bytes() - before, counts[0]


@measurement(quick={"lines": 100, "events": 10, "turns": 1}, timed=True, code=CODE)
def speed(lines: int = 1_000_000, events: int = 200_000, turns: int = 2) -> Table:
    """A context has five numbers and five categories, and each of 8 actions out of 200 has two and
    two. The readers take turns, each in a fresh process, and the best turn counts. Memory is the
    growth of the peak."""
    readers = {
        "`Log.from_vw`": _with_neuralbandit,
        "VW, called from Python": _vw_from_python,
        "VW's own loop": _vw_by_itself,
    }
    table = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.vw"
        for form, (_, lines_each) in FORMATS.items():
            count = events if form == "dsjson" else lines // lines_each
            with path.open("w") as file:
                file.writelines(_examples(form, count))
            runs = [
                [in_a_fresh_process(_measure, read, path, form) for read in readers.values()]
                for _ in range(turns)
            ]
            best = [min(turn) for turn in zip(*runs, strict=True)]
            assert [found for _, _, found in best] == [count] * len(readers), best
            size = f"{count * lines_each:,} lines, {path.stat().st_size / 1e6:,.0f} MB"
            times = {name: f"{one[0]:.2f} s" for name, one in zip(readers, best, strict=True)}
            memory = f"{best[0][1] / 1e6:,.0f} MB"
            table.append({"Format": form, "File": size, **times, "Our memory": memory})
    return table
