"""AdaptiveBandit on tables, against the peers at their best; and its speed."""

import copy
import functools
from collections.abc import Sequence

import numpy as np

import neuralbandit as nb
from bench.harness import timing
from bench.harness.measurements import POLICIES, Figures, Table, measurement
from bench.harness.timing import micros, short
from bench.peers import tuning, vw
from bench.problems.tables import COVERTYPE, FIRST_PASS, SEEDS, TABLES, Problem, covertype_sample
from bench.problems.traffic import ROUNDS, LowRank, Steady

PEERS = ("LinUCB", "VW")


def _play(problem: Problem, seed: int, at_most: int | None) -> nb.Result:
    stream = problem.stream(seed, at_most=at_most)
    policy = nb.AdaptiveBandit(stream.n_features, stream.n_arms, seed=seed)
    return nb.run(policy, stream, progress=False)


def _with_error(losses: Sequence[float]) -> str:
    error = f" ± {np.std(losses, ddof=1) / np.sqrt(len(losses)):,.0f}" if len(losses) > 1 else ""
    return f"{np.mean(losses):,.0f}{error}" if losses else "–"


def _tables_beside_the_peers(losses: dict[str, list[float]]) -> Table:
    def row(name: str) -> dict[str, str]:
        bests = {peer: tuning.best("tables", name, peer) for peer in PEERS}
        peers = {peer: _with_error(best.losses if best else []) for peer, best in bests.items()}
        return {"Stream": name, "AdaptiveBandit": _with_error(losses.get(name, [])), **peers}

    return [row(name) for name in TABLES]


@measurement(quick={"at_most": 100, "seeds": 1}, code=POLICIES, present=_tables_beside_the_peers)
def tables(
    names: Sequence[str] = tuple(TABLES), seeds: int | None = None, at_most: int | None = None
) -> dict[str, list[float]]:
    """Each seed's mistakes on labels, or else its regret. The columns are raw."""
    return {
        name: [
            round(TABLES[name].loss(_play(TABLES[name], seed, at_most)), 1)
            for seed in range(seeds or SEEDS[name])
        ]
        for name in names
    }


def _covertype_beside_the_peers(rewards: dict[str, list[list[float]]]) -> Figures:
    table, headline = [], {}
    for name in COVERTYPE:
        first = {}
        for peer in PEERS:
            best = tuning.best("covertype", name, peer)
            first[peer] = 1 - np.mean(best.losses) / FIRST_PASS if best else None
        first["AdaptiveBandit"], overall, last = (
            np.mean(rewards[name], 0) if name in rewards else [None] * 3
        )
        cells = {f"First pass: {who}": reward for who, reward in first.items()}
        cells |= {"All rounds": overall, "Last 100,000": last}
        table.append(
            {"Stream": name} | {k: "–" if v is None else f"{v:.4f}" for k, v in cells.items()}
        )
        if name == "binned":
            headline = {who.lower(): "" if v is None else f"{v:.2f}" for who, v in first.items()}
    return {"rewards": table, **headline}


@measurement(quick={"at_most": 200, "seeds": 1}, code=POLICIES, present=_covertype_beside_the_peers)
def covertype(
    names: Sequence[str] = tuple(COVERTYPE), seeds: int = 1, at_most: int | None = None
) -> dict[str, list[list[float]]]:
    """Each seed's mean reward in the first pass, in all 5 million rounds, and at the end."""

    def rewards(result: nb.Result) -> list[float]:
        first, last = min(FIRST_PASS, result.rounds), min(100_000, result.rounds)
        return [round(result.mean_reward(**s), 5) for s in ({"first": first}, {}, {"last": last})]

    return {
        name: [rewards(_play(COVERTYPE[name], seed, at_most)) for seed in range(seeds)]
        for name in names
    }


@measurement(quick={"ages": [0, 200], "rounds": 200, "turns": 1}, timed=True, code=POLICIES)
def speed(
    ages: Sequence[int] = (0, 20_000, 100_000, 500_000), rounds: int = 10_000, turns: int = 5
) -> Figures:
    """The next rounds of binned Covertype, at several ages. VW's cost is the same at all."""
    X, y = covertype_sample(ages[-1] + rounds)
    few = slice(max(200, rounds // 5))
    rivals = {"VW linear": vw.LINEAR, "VW cubic": vw.CUBIC}
    peers = {name: vw.choose_and_learn(options, X[few], y[few]) for name, options in rivals.items()}
    policy, table = nb.AdaptiveBandit(X.shape[1], 7, seed=0), []

    def stream(rows: slice) -> nb.Stream:
        return nb.Stream.from_rewards(X[rows], np.eye(7)[y[rows]], shuffle=False)

    def from_python(rows: slice) -> timing.Times:
        return timing.choose_and_learn(copy.deepcopy(policy), X[rows], y[rows])()

    def in_a_run(rows: slice) -> float:
        return nb.run(copy.deepcopy(policy), stream(rows), progress=False).seconds / rounds

    for played, age in zip([0, *ages], ages, strict=False):
        if age > played:
            nb.run(policy, stream(slice(played, age)), progress=False)
        rows = slice(age, age + rounds)
        ours = {way: functools.partial(way, rows) for way in (from_python, in_a_run)}
        times = timing.in_turns(ours | peers, turns)
        median = {name: np.median([turn.mean() for turn in times[name]]) for name in times}
        table.append(
            {
                "From round": f"{age:,}",
                "From Python, µs": micros(median[from_python]),
                "In `nb.run`, µs": micros(median[in_a_run]),
                **{f"× {name}": short(median[name] / median[from_python]) for name in rivals},
                # Each turn makes the same calls, so their least leaves out the system's pauses.
                "Longest round, ms": f"{1e3 * np.min(times[from_python], axis=0).max():.2f}",
            }
        )
    return {
        "ages": table,
        "young": table[0]["From Python, µs"],
        "settled": table[-1]["From Python, µs"],
        "young_ratio": table[0]["× VW linear"],
        "settled_ratio": table[-1]["× VW linear"],
    }


@measurement(quick={"rounds": 200, "seeds": 1, "turns": 2}, timed=True, code=POLICIES)
def clicks(rounds: int = ROUNDS, seeds: int = 3, turns: int = 30) -> Figures:
    """`choose` and `learn` from Python on steady clicks, from the first round."""

    def means(seed: int) -> dict[str, float]:
        world = Steady(seed, rounds)
        X = np.concatenate([block.contexts for block in world.blocks()]).astype(np.float64)
        rewards = [row for block in world.blocks() for row in block.rewards.tolist()]
        policy = nb.AdaptiveBandit(world.n_features, world.n_arms, seed=seed)
        choose, learn, arms = policy.choose, policy.learn, vw.plain_arms(world.n_arms)

        def play(x: np.ndarray, pays: list[float]) -> None:
            decision = choose(x)
            learn(x, decision, pays[decision.arm])

        texts = [vw.round_text(text, arms) for text in vw.rows_text(X[::10])]
        timers = {
            "ours": timing.in_parts(play, list(zip(X, rewards, strict=True)), turns),
            "VW": timing.in_parts(
                vw.Learner().play, list(zip(texts, rewards[::10], strict=True)), turns
            ),
        }
        return {name: np.mean(times) for name, times in timing.in_turns(timers, turns).items()}

    runs = [means(seed) for seed in range(seeds)]
    ours, vws = (np.mean([run[name] for run in runs]) for name in ("ours", "VW"))
    return {"ours": micros(ours), "vw": micros(vws), "ratio": short(vws / ours)}


@measurement(quick={"arms": 400, "rounds": 100, "turns": 1}, timed=True, code=POLICIES)
def offers(arms: int = 10_000, rounds: int = 5000, turns: int = 5) -> Table:
    """`choose` and `learn` with 200 arms on offer, out of 200 and out of many more."""
    world = LowRank(0, rounds)
    played = [
        (x, rewards)
        for block in world.blocks()
        for x, rewards in zip(block.contexts, block.rewards.tolist(), strict=True)
    ]

    def timer(n_arms: int) -> timing.Timer:
        policy, stride = nb.AdaptiveBandit(world.n_features, n_arms, seed=0), n_arms // 200
        offer = np.arange(200) * stride

        def play(x: np.ndarray, rewards: list[float]) -> None:
            decision = policy.choose(x, offer)
            policy.learn(x, decision, rewards[decision.arm // stride])

        return lambda: timing.seconds_each(play, played)

    times = timing.medians({n_arms: timer(n_arms) for n_arms in (200, arms)}, turns)
    return [
        {
            "200 on offer, out of": f"{n:,}",
            "µs a round": micros(t),
            "Ratio": f"{t / times[200]:.2f}",
        }
        for n, t in times.items()
    ]
