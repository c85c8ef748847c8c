"""Choices among described candidates, where every candidate's reward is known. Values are raw."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.problems.tables import data_file

Features = dict[str, Any]

FILMS_OFFERED = 20
PERSON = ["college", "hsg2", "coml5"]


class Page(NamedTuple):
    context: Features
    candidates: dict[str, Features]
    rewards: list[float]  # in the candidates' order


@functools.cache
def _people() -> list[Page]:
    table = pd.read_csv(data_file("cars.csv.gz"))
    # The number of an offer gives most answers away, so it is neither a feature nor the order.
    cars = table.drop(columns=["person", "offer", "chosen", *PERSON])
    cars = cars.astype(dict.fromkeys(cars.select_dtypes("number"), float)).to_dict("records")
    people, chosen = table[PERSON].astype(float).to_dict("records"), table["chosen"].to_numpy(float)
    return [
        Page(people[rows[0]], {f"car{row}": cars[row] for row in rows}, chosen[rows].tolist())
        for rows in table.groupby("person").indices.values()
    ]


def cars(seed: int) -> list[Page]:
    """Each of 4,654 people once, with 6 cars whose names never recur. Their choice pays 1."""

    def shuffled(page: Page) -> Page:
        items, order = [*page.candidates.items()], rng.permutation(len(page.rewards)).tolist()
        return Page(page.context, dict(items[i] for i in order), [page.rewards[i] for i in order])

    rng, people = np.random.default_rng(seed), _people()
    return [shuffled(people[i]) for i in rng.permutation(len(people))]


@functools.cache
def _ratings() -> tuple[pd.DataFrame, dict[int, Features]]:
    table = pd.read_csv(data_file("movielens.csv.gz"))
    films = {}
    for film, year, genres in table[["film", "year", "genres"]].drop_duplicates().to_numpy():
        listed = [] if genres == "(no genres listed)" else genres.split("|")
        films[film] = dict.fromkeys(listed, 1.0) | ({} if np.isnan(year) else {"year": year})
    return table, films


def movielens(seed: int) -> list[Page]:
    """A user and 20 films that they rated, each rating once at most. Four stars or more pay 1."""
    (table, films), rng, pages = _ratings(), np.random.default_rng(seed), []
    film, liked = table["film"].to_numpy(), (table["rating"] >= 4).to_numpy(float)
    for user, rows in table.groupby("user").indices.items():
        dealt = rng.permutation(rows)[: len(rows) // FILMS_OFFERED * FILMS_OFFERED]
        for hand in dealt.reshape(-1, FILMS_OFFERED):
            offered = {f"film{number}": films[number] for number in film[hand].tolist()}
            pages.append(Page({"user": f"user{user}"}, offered, liked[hand].tolist()))
    return [pages[i] for i in rng.permutation(len(pages))]


@dataclass(frozen=True)
class Problem:
    pages: Callable[[int], list[Page]]  # from a seed
    slots: int = 1


REAL = {
    "Cars": Problem(cars),
    "MovieLens": Problem(movielens),
    "MovieLens, top three": Problem(movielens, slots=3),
}


def products(count: int, seed: int = 0) -> dict[str, Features]:
    """Ten features each: three categories and seven numbers."""
    rng = np.random.default_rng(seed)
    return {
        f"p{number}": {key: f"v{rng.integers(12)}" for key in ("brand", "colour", "shelf")}
        | {f"n{i}": value for i, value in enumerate(rng.random(7).round(3).tolist())}
        for number in range(count)
    }


def embedded(count: int, size: int = 32) -> dict[str, Features]:
    vectors = np.random.default_rng(0).standard_normal((count, size), np.float32)
    return {f"p{number}": {"embedding": vector} for number, vector in enumerate(vectors)}
