"""Contexts as columns of bins, and a set of one column's bins as a condition in words."""

import re
from calendar import day_name
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain, compress, islice, pairwise, repeat, zip_longest
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralbandit._data.encoding import load_context
from neuralbandit._data.tables.spellings import PLAIN_NUMBER

MIN_VISITORS = 100  # so that neither a rule nor a value in it can point at a person
MAX_COLUMNS = 200  # of the most frequent keys
MAX_ITEMS, MAX_VALUES, QUANTILES = 32, 60, 100  # of a list or a vector; a category; a number
MIN_EMBEDDING, COMPONENTS = 128, 8  # no one element of so long a vector says much
_SPELLINGS = {None: "missing", True: "true", False: "false"}
_UNCLEAR = re.compile(r"^(missing|not .*|\s.*|)$|\s$| (and|or) ")  # in a rule, without quotes


@dataclass(frozen=True)
class Column:
    key: str
    name: str  # the key, a part of it such as `taste[3]`, or a tag
    kind: str  # "number", "category" or "tag"
    bins: NDArray[Any]  # of each row; 0 for a missing number, or a value too rare to name
    labels: list[str]  # from bin 1 on: its value, or the lowest number in it

    def condition(self, allowed: NDArray[Any]) -> str:
        inside, outside = (list(compress(self.labels, bins[1:])) for bins in (allowed, ~allowed))
        has_unnamed = allowed[0] and not self.bins.all()
        if self.kind == "tag":
            return f"{self.key} {'has' if 'true' in inside else 'lacks'} {self.name}"
        if self.kind == "category":
            if has_unnamed or (self.bins.all() and len(inside) > 3 * len(outside)):
                return f"{self.name} is not {' or '.join(outside)}"
            return f"{self.name} is {' or '.join(inside)}"
        if not inside or not outside:
            return f"{self.name} is {'not ' if inside else ''}missing"
        first, end = self.labels.index(inside[0]), self.labels.index(inside[-1]) + 1
        bounds = [f">= {inside[0]}"][:first] + [f"< {edge}" for edge in self.labels[end:][:1]]
        text = " and ".join(f"{self.name} {bound}" for bound in bounds)
        return f"({text}, or is missing)" if has_unnamed else text


def read_columns(contexts: Iterable[str], visitors: NDArray[Any]) -> list[Column]:
    """`contexts` are JSON, and `visitors` has a code for each, from 0 up."""
    columns = []
    found = _series("", [load_context(text or "{}") for text in contexts])
    for key, name, kind, values in islice(found, MAX_COLUMNS):
        is_ordered = kind in ("number", "date")
        bins, labels = _ranges(values) if is_ordered else _categories(values, visitors)
        if kind == "date":
            kind, labels[1:] = "number", [str(date.fromordinal(int(day))) for day in labels[1:]]
        if labels:
            columns.append(Column(key, name, kind, bins, labels))
    return columns


def _series(key: str, values: list[Any]) -> Iterator[tuple[str, str, str, list[Any]]]:
    """The key, name, kind and values of each column in one key's values, whatever their types."""
    types = set(map(type, values))
    if str in types and types & {int, float}:  # as a form and a file send the same key
        values = [float(v) if type(v) is str and PLAIN_NUMBER.fullmatch(v) else v for v in values]
        types = set(map(type, values))

    def only(*wanted: type, otherwise: Any = None) -> list[Any]:
        if types.issubset(wanted):
            return values
        return [value if type(value) in wanted else otherwise for value in values]

    if types & {str, bool}:
        yield key, key, "category", only(str, bool)
    if types & {int, float}:
        yield key, key, "number", only(int, float)
    if types & {date, datetime}:
        days = only(date, datetime)
        times = [
            day.utctimetuple() if type(day) is datetime else day and day.timetuple() for day in days
        ]
        yield key, f"the hour of {key}", "number", [at and at.tm_hour for at in times]
        yield key, f"the day of {key}", "category", [at and day_name[at.tm_wday] for at in times]
        yield key, key, "date", [at and date(*at[:3]).toordinal() for at in times]
    if list in types:
        lists = only(list, otherwise=[])
        longest = max(lists, key=len)
        if len(longest) >= MIN_EMBEDDING and set(map(type, longest)) == {float}:
            for at, scores in enumerate(_components(lists, len(longest)), 1):
                yield key, f"component {at} of {key}", "number", scores
            lists = [items if len(items) < len(longest) else [] for items in lists]
        tags, vectors, objects = (
            [[item for item in items[:MAX_ITEMS] if type(item) in kinds] for items in lists]
            for kinds in ((str,), (int, float, NoneType), (dict,))
        )
        for tag in _frequent(tags):
            yield key, tag, "tag", [tag in items for items in lists]
        for at, elements in enumerate(zip_longest(*vectors)):
            yield key, f"{key}[{at}]", "number", list(elements)
        for part in _frequent(chain.from_iterable(objects)):
            gathered = [[each[part] for each in own if part in each] for own in objects]
            yield from _series(f"{key}.{part}", gathered)
    if dict in types:
        dicts = only(dict, otherwise={})
        for part in _frequent(dicts, MAX_COLUMNS):
            yield from _series(f"{key}.{part}" if key else part, [each.get(part) for each in dicts])


def _components(lists: list[Any], length: int) -> list[Any]:
    """The principal components of the vectors of that length, by subspace iteration."""
    is_full = [len(items) == length and set(map(type, items)) <= {int, float} for items in lists]
    vectors = np.array(list(compress(lists, is_full)))
    vectors -= vectors.mean(axis=0)
    axes = np.random.default_rng(0).normal(size=(length, COMPONENTS))
    for _ in range(10):
        axes = np.linalg.qr(vectors.T @ (vectors @ axes))[0]
    scores = np.full((len(lists), COMPONENTS), np.nan)
    scores[is_full] = vectors @ axes
    return list(scores.T)


def _frequent(groups: Iterable[Iterable[Any]], most: int = MAX_ITEMS) -> list[Any]:
    counts = Counter(chain.from_iterable(groups))
    return [item for item, count in counts.most_common(most) if count >= MIN_VISITORS]


def _categories(values: list[Any], visitors: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    names = _frequent([values], MAX_VALUES)
    code_of = {name: code for code, name in enumerate(names, 1)}
    codes = np.fromiter(map(code_of.get, values, repeat(0)), np.intp)
    seen = np.zeros((len(names) + 1, visitors.max() + 1), bool)
    seen[codes, visitors] = True
    is_named = np.r_[False, seen[1:].sum(1) >= MIN_VISITORS]
    labels = [
        _SPELLINGS.get(name) or (repr(name) if _UNCLEAR.search(name) else name)
        for name in compress(names, is_named[1:])
    ]
    return (is_named.cumsum() * is_named)[codes], labels


def _ranges(numbers: list[float | None]) -> tuple[NDArray[Any], list[str]]:
    values = np.array(numbers, float)
    known = np.sort(values[~np.isnan(values)])
    steps = np.unique(known[:: len(known) // QUANTILES + 1]).tolist()
    edges = [-np.inf, *(_roundest(low, high) for low, high in pairwise(steps))]
    bins = np.where(np.isnan(values), 0, np.searchsorted(edges, values, "right"))
    return bins, [f"{edge:.15g}" for edge in edges]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and at most `high`."""
    aim = round((low + 3 * high) / 4, 0 if high - low >= 1 else 300)
    rounded = (float(f"{aim:.{digits}g}") for digits in range(1, 16))
    return next((edge for edge in (0, *rounded) if low < edge <= high), high)
