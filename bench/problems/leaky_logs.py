"""Logs with honest columns, and with columns that were recorded after the decision."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.problems.tables import OBD_SAMPLES, data_file

SEGMENTS = 4
AFTER_THE_REWARD = {
    "dwell": "Number that is 0 without a click",
    "noisy_dwell": "Number that is larger after a click",
    "faint_dwell": "Number that is a little larger after a click",
    "exit_page": "Category that tells a click",
    "basket": "Category that only some clicks set",
}
AFTER_THE_ARM = {"price": "The shown arm's price, with noise", "title": "The shown arm's title"}


class World(NamedTuple):
    frame: pd.DataFrame
    rule: Any  # the best arm's, for each row
    truth: float


def world(seed: int) -> World:
    """Its size, arms, click rates and logging policy are all drawn. The logging policy goes by
    `segment`; `keenness` multiplies the chance of a click by up to four."""
    random = np.random.default_rng(seed)
    rows, n_arms = int(random.choice([2000, 5000, 20_000])), int(random.choice([2, 3, 8]))
    rates = random.uniform(0.3, 1, (SEGMENTS, n_arms)) * random.choice([0.05, 0.2, 0.6])
    explore, favourite = random.choice([1, 0.5, 0.2]), random.integers(n_arms, size=SEGMENTS)
    segment, keenness = random.integers(SEGMENTS, size=rows), random.uniform(0.4, 1.6, rows)
    arm = np.where(
        random.random(rows) < explore, random.integers(n_arms, size=rows), favourite[segment]
    )
    click = random.random(rows) < rates[segment, arm] * keenness
    frame = pd.DataFrame(
        {
            "segment": np.array(list("wxyz"))[segment],
            "keenness": keenness,
            "age": random.integers(18, 80, rows),
            "city": np.char.add("c", random.zipf(1.5, rows).clip(max=300).astype(str)),
            "action": arm,
            "reward": click,
            "probability": explore / n_arms + (1 - explore) * (arm == favourite[segment]),
            "dwell": click * random.uniform(20, 60, rows),
            "noisy_dwell": random.exponential(5 + 40 * click),
            "faint_dwell": random.exponential(5 + 5 * click),
            "exit_page": np.where(click, random.choice(["cart", "item"], rows), "home"),
            "basket": np.where(click & (random.random(rows) < 0.3), "full", "empty"),
            "price": (5 + 7 * arm) * random.uniform(0.9, 1.1, rows),
            "title": np.char.add("t", arm.astype(str)),
        }
    )
    return World(frame, np.eye(n_arms)[rates.argmax(axis=1)[segment]], rates.max(axis=1).mean())


def real_logs() -> Iterator[tuple[str, pd.DataFrame]]:
    """As they were published, less the other outcomes of a trial."""
    roles = {"item_id": "action", "click": "reward", "propensity_score": "probability"}
    for sample, file in OBD_SAMPLES.items():
        yield f"Open Bandit, {sample}", pd.read_csv(data_file(file)).rename(columns=roles)
    voters = pd.read_csv(data_file("voting.csv.gz"))
    voters["probability"] = np.where(voters.treatment == "Control", 5 / 9, 1 / 9)
    yield "Voting", voters.rename(columns={"treatment": "action", "voted": "reward"})
    customers, outcomes = (
        pd.read_csv(data_file("hillstrom.csv.gz")),
        ["visit", "conversion", "spend"],
    )
    for outcome in outcomes:
        frame = customers.assign(reward=customers[outcome], probability=1 / 3).drop(
            columns=outcomes
        )
        yield f"E-mail, {outcome}", frame.rename(columns={"segment": "action"})
