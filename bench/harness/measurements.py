"""A measurement is a function in bench/suites, named `module.function` on the command line.

Its docstring is its method, and its defaults are its full size. It returns a table, which is a list
of rows that each map a heading to a cell, or a dict of such tables, charts and single figures.
"""

import hashlib
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import neuralbandit as nb
from bench.harness import results
from bench.harness.charts import Scatter
from bench.harness.machine import machine

Table = list[dict[str, Any]]
Figures = Table | dict[str, Table | Scatter | str]

PRODUCT = ("cpp", "python")
POLICIES = (
    "cpp",
    *(f"python/neuralbandit/{part}" for part in ("_policies", "_simulation", "baselines.py")),
)


class Missing(Exception):
    """A public data set, or a program, is not on this machine."""


@dataclass(frozen=True)
class Measurement:
    function: Callable[..., Any]
    quick: Mapping[str, object]
    timed: bool
    code: Sequence[str]
    present: Callable[[Any], Figures] | None
    slow: bool

    @property
    def suite(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    @property
    def name(self) -> str:
        return f"{self.suite}.{self.function.__name__}"

    @property
    def group(self) -> str:
        return "slow" if self.slow else "speed" if self.timed else "reward"

    @property
    def defaults(self) -> dict[str, Any]:
        return {k: p.default for k, p in inspect.signature(self.function).parameters.items()}

    def run(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        arguments = {**self.defaults, **arguments}
        return {
            "machine": machine(),
            "release": nb.__version__,
            "method": " ".join((self.function.__doc__ or "").split()),
            "arguments": arguments,
            "code": self.digest(),
            "result": results.plain(self.function(**arguments)),
        }

    def store(self, entry: dict[str, Any]) -> None:
        results.store(self.suite, self.function.__name__, entry)

    def stored(self) -> dict[str, Any]:
        return results.read(self.suite).get(self.function.__name__, {})

    def figures(self, entry: Mapping[str, Any]) -> Figures | None:
        return self.present(entry.get("result", {})) if self.present else entry.get("result")

    def is_current(self) -> bool:
        return self.stored().get("code") == self.digest()

    def digest(self) -> str:
        """Of the source that the figures depend on."""
        files = [Path(inspect.getfile(self.function))]
        for path in (results.ROOT / part for part in self.code):
            found = sorted(path.rglob("*")) if path.is_dir() else [path]
            files += [file for file in found if file.suffix in (".py", ".cpp", ".hpp")]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def measurement(
    *,
    quick: Mapping[str, object],
    timed: bool = False,
    slow: bool = False,
    code: Sequence[str] = PRODUCT,
    present: Callable[[Any], Figures] | None = None,
) -> Callable[[Callable[..., Any]], Measurement]:
    """`quick` holds the arguments of the form that CI runs, in about a second.

    A `timed` measurement needs a quiet machine. A `slow` one takes many minutes, and runs only when
    it is named. `code` names the source that it measures. With `present`, the function returns
    plain data, and `present` makes the figures from that whenever they are shown: it can so add the
    peers' latest results.
    """
    return lambda function: Measurement(function, quick, timed, code, present, slow)


def find(suites: Collection[str] | None = None) -> dict[str, Measurement]:
    """The measurements of these suites, or of all."""
    found = {}
    for module in pkgutil.iter_modules([str(results.ROOT / "bench" / "suites")]):
        if suites is not None and module.name not in suites:
            continue
        for value in vars(importlib.import_module(f"bench.suites.{module.name}")).values():
            if isinstance(value, Measurement) and value.suite == module.name:
                found[value.name] = value
    return found
