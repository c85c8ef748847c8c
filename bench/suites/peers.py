"""The search for the peers' best settings. Runs that bench/results/peers holds are not repeated."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from bench.harness.measurements import Table, measurement
from bench.peers import bayesian, linear, streams, tuning, vw
from bench.peers import candidates as on_candidates
from bench.peers import front_page as on_front_page
from bench.peers.tuning import Plan
from bench.problems import experiments as real
from bench.problems import jobs as simulated
from bench.problems import tables as table_problems
from bench.problems import traffic as worlds
from bench.problems.candidates import REAL
from bench.problems.front_page import ROUNDS as VISITS
from bench.problems.jobs import HELD_OUT

QUICK = Plan(seeds=1)
PEERS = ("LinUCB", "VW")
LINEAR_PEERS = ("Thompson", "LinUCB", "Linear Thompson")
CODE = ("bench/peers", "bench/problems")


def _traffic_plan(name: str, peer: str) -> Plan:
    """A round of VW with 200 arms takes most of a millisecond."""
    if peer == "LinUCB":
        return Plan(worlds.SEEDS, finalists=2, trial_seeds=1 if name == "low_rank" else 5)
    if name == "low_rank":
        return Plan(1, trial_rounds=32_000)
    if name in ("steady", "cycle", "outages", "curved", "long_tail"):  # their start is typical
        return Plan(5, trial_rounds=100_000)
    if name == "no_signal":  # VW is the better peer here, and its seeds differ widely
        return Plan(5, finalists=2, trial_seeds=3)
    return Plan(5)


def _table_plan(name: str, peer: str) -> Plan:
    seeds = table_problems.SEEDS[name]
    if name == "MNIST":
        return Plan(seeds, trial_rounds=3000)
    if peer == "LinUCB":
        return Plan(seeds, trial_seeds=seeds)
    if name in table_problems.SYNTHETIC:
        return Plan(seeds, trial_rounds=16_000)
    return Plan(seeds, finalists=2, trial_seeds=1 if name in ("letter", "electricity") else 2)


def _has_played(group: str, problem: str, seeds: int) -> bool:
    """Of the peers that play all their settings at once."""
    best = tuning.best(group, problem, "Thompson")
    return best is not None and len(best.losses) >= seeds


def _grids(*vw_learners: str) -> dict[str, list[str]]:
    return {"LinUCB": streams.ALPHAS, "VW": vw.grid(*vw_learners)}


def _winners(group: str, names: Sequence[str], peers: Sequence[str] = PEERS) -> Table:
    def setting(name: str, peer: str) -> str:
        best = tuning.best(group, name, peer)
        return f"`{best.setting.removeprefix(vw.UNCROSSED).strip()}`" if best else "–"

    return [{"": name, **{p: setting(name, p) for p in peers}} for name in names]


@measurement(quick={"names": ["bots"], "rounds": 500}, slow=True, code=CODE)
def traffic(
    names: Sequence[str] = tuple(worlds.WORLDS),
    peers: Sequence[str] = (*PEERS, "Thompson"),
    rounds: int = worlds.ROUNDS,
    held_out: bool = True,
) -> Table:
    """The loss is regret, as a share of a random player's. VW plays only the tuning seeds, on which
    it is behind another peer in every world."""
    keep, first = rounds == worlds.ROUNDS, HELD_OUT * held_out

    @functools.lru_cache(5)
    def world(name: str, seed: int) -> list[streams.Stretch]:
        return streams.stretches_of(streams.Standardised(worlds.WORLDS[name](first + seed, rounds)))

    def play(name: str, setting: str, seed: int) -> Iterator[tuple[int, float]]:
        stretches = world(name, seed)
        at_random = sum((s.means.max(axis=1) - s.means.mean(axis=1)).sum() for s in stretches)
        for length, regret in streams.regrets(setting, stretches, seed):
            yield length, regret / at_random

    for name in names:
        problem = tuning.problem_name(name, held_out)
        for peer, grid in _grids(vw.LINEAR).items():
            if peer in peers and not (held_out and peer == "VW"):
                plan = _traffic_plan(name, peer) if keep else QUICK
                playing = functools.partial(play, name)
                tuning.tune("traffic", problem, peer, grid, playing, plan, keep)
        # Without the context, all of low_rank's arms are nearly alike.
        is_due = "Thompson" in peers and name != "low_rank" and keep
        if is_due and not _has_played("traffic", problem, worlds.SEEDS):
            _ridges_on_traffic(problem, [world(name, seed) for seed in range(worlds.SEEDS)])
    problems = [tuning.problem_name(name, held_out) for name in names]
    return _winners("traffic", problems, (*PEERS, "Thompson", "Linear Thompson"))


def _ridges_on_traffic(problem: str, seeds: list[list[streams.Stretch]]) -> None:
    """Thompson sampling, and in worlds of up to 20 features its linear form."""
    is_narrow = max(stretches[0].n_features for stretches in seeds) <= 20
    grid = linear.thompson()
    if is_narrow:
        grid += [linear.Setting("Linear Thompson", w, r) for w in (0.3, 0.6) for r in (30, 1000)]
    losses = []
    for seed, stretches in enumerate(seeds):
        X, rewards, means = (
            np.vstack([getattr(stretch.block, part) for stretch in stretches])
            for part in ("contexts", "rewards", "means")
        )
        job = simulated.Job.prompt([], X if is_narrow else X[:, :0], rewards, means)
        losses.append(job.share_of_random_regret(linear.play(job, grid, seed)))
    tuning.keep_best("traffic", problem, linear.names(grid, [0]), losses)


def _player(problem: table_problems.Problem, at_most: int | None) -> tuning.Play:
    @functools.cache
    def stretches(seed: int) -> list[streams.Stretch]:
        return streams.stretches_of(problem.stream(seed, scaled=True, at_most=at_most))

    return lambda setting, seed: streams.regrets(setting, stretches(seed), seed)


@measurement(quick={"names": ["weather"], "at_most": 100}, slow=True, code=CODE)
def tables(
    names: Sequence[str] = tuple(table_problems.TABLES),
    peers: Sequence[str] = PEERS,
    at_most: int | None = None,
) -> Table:
    """The loss is mistakes, or regret. On MNIST and 100 arms, VW runs without `--cubic`."""
    for name in names:
        play = _player(table_problems.TABLES[name], at_most)
        learners = [vw.LINEAR] if name in ("MNIST", "100 arms") else [vw.LINEAR, vw.CUBIC]
        for peer in peers:
            grid = _grids(*learners)[peer]
            plan = QUICK if at_most else _table_plan(name, peer)
            tuning.tune("tables", name, peer, grid, play, plan, keep=not at_most)
    return _winners("tables", names)


@measurement(quick={"names": ["binned"], "at_most": 100}, slow=True, code=CODE)
def covertype(
    names: Sequence[str] = tuple(table_problems.COVERTYPE), at_most: int | None = None
) -> Table:
    """The loss is mistakes in the first pass. On binned rows, VW also runs without `--cubic`."""
    for name in names:
        first = dataclasses.replace(
            table_problems.COVERTYPE[name], rounds=table_problems.FIRST_PASS
        )
        play = _player(first, at_most)
        grids = _grids(vw.CUBIC, vw.LINEAR)
        if name == "binned":
            grids["VW linear"] = vw.grid(vw.LINEAR)
        for peer, grid in grids.items():
            plan = Plan(1, trial_rounds=None if peer == "LinUCB" else 80_000)
            tuning.tune("covertype", name, peer, grid, play, plan, keep=not at_most)
    return _winners("covertype", names)


@measurement(quick={"at_most": 30}, slow=True, code=CODE)
def candidates(names: Sequence[str] = tuple(REAL), at_most: int | None = None) -> Table:
    """The loss is the share of slots that earn nothing."""

    @functools.lru_cache(2)
    def prepared(name: str, seed: int) -> on_candidates.Prepared:
        return on_candidates.Prepared(REAL[name].pages(seed)[:at_most], REAL[name].slots)

    def play(name: str, setting: str, seed: int) -> Iterator[tuple[int, float]]:
        return on_candidates.misses(setting, prepared(name, seed), seed)

    plan = QUICK if at_most else Plan(10, finalists=3, trial_seeds=2)
    for name in names:
        # Crosses with MovieLens's 671 users would make LinUCB's matrix 1.6 GB.
        kinds = [", crosses"] if name == "Cars" else [", names", ", shrunk names"]
        ranks = REAL[name].slots > 1
        grids = {
            "LinUCB": on_candidates.linucb_grid("", *kinds),
            "VW": vw.ranking_grid(" -q sa", "") if ranks else vw.grid(vw.LINEAR, vw.UNCROSSED),
        }
        for peer, grid in grids.items():
            playing = functools.partial(play, name)
            tuning.tune("candidates", name, peer, grid, playing, plan, keep=not at_most)
    return _winners("candidates", names)


@measurement(quick={"rounds": 30}, slow=True, code=CODE)
def front_page(rounds: int = VISITS, held_out: bool = True) -> Table:
    """The loss is regret after the first day. Held-out pages are played by VW alone, with the
    setting that beat all others on the tuning pages."""
    keep, problem = rounds == VISITS, tuning.problem_name("Front page", held_out)

    def play(setting: str, seed: int) -> Iterator[tuple[int, float]]:
        return on_front_page.regrets(setting, HELD_OUT * held_out + seed, rounds)

    # A page takes VW's own mode for slots 2 ms, so that has only its crosses and its lower rate.
    grid = vw.ranking_grid(" -q sa", "")
    grid = [s for s in grid if "--ccb" not in s or ("-q" in s and s.endswith("-l 0.05"))]
    searches = {
        "VW": (grid, Plan(10, trial_rounds=20_000)),
        "LinUCB": (streams.ALPHAS, Plan(10)),
    }
    if held_out and (tuned := tuning.best("candidates", "Front page", "VW")):
        searches = {"VW": ([tuned.setting], Plan(8))}
    for peer, (grid, plan) in searches.items():
        tuning.tune("candidates", problem, peer, grid, play, plan if keep else QUICK, keep)
    return _winners("candidates", [problem])


@measurement(quick={"names": ["conversions"], "share": 0}, slow=True, code=CODE)
def experiments(
    names: Sequence[str] = tuple(real.EXPERIMENTS), share: float = 1, held_out: bool = True
) -> Table:
    """The loss is 1 less the lift over a random player. Each headline test has a new peer."""
    for name in names:
        problem = tuning.problem_name(name, held_out)
        if share and tuning.best("experiments", problem, "Thompson"):
            continue
        grid = linear.thompson() + linear.LINUCB
        grid += [linear.Setting("LinUCB", 3, ridge) for ridge in (300, 3000)]
        if name == "headlines":
            grid = linear.thompson(1, 100, 300, 1000, 3000)
        losses = []
        for seed in real.seeds_of(name, share, held_out):
            run = real.EXPERIMENTS[name](seed)
            losses.append(1 - real.lift(run, [linear.play(job, grid, seed) for job in run]))
        if share:
            tuning.keep_best("experiments", problem, linear.names(grid, [0]), losses)
    return _winners("experiments", [tuning.problem_name(n, held_out) for n in names], LINEAR_PEERS)


@measurement(quick={"names": ["nightly"], "seeds": 1, "scale": 0.02}, slow=True, code=CODE)
def jobs(
    names: Sequence[str] = tuple(simulated.JOBS),
    seeds: int = simulated.SEEDS,
    held_out: bool = True,
    scale: float = 1,
) -> Table:
    """The loss is regret, as a share of a random player's. A peer waits for none, a tenth or three
    tenths of the window before it counts a decision."""
    for name in names:
        problem, losses = tuning.problem_name(name, held_out), []
        its_seeds = simulated.seeds_of(name, seeds, held_out)
        if scale == 1 and _has_played("jobs", problem, len(its_seeds)):
            continue
        for seed in its_seeds:
            job = simulated.job(name, seed, scale)
            waits = [share * job.window for share in (0, 0.1, 0.3)]
            played = np.vstack([linear.play(job, linear.GRID, seed, wait) for wait in waits])
            losses.append(job.share_of_random_regret(played))
        if scale == 1:
            tuning.keep_best("jobs", problem, linear.names(linear.GRID, waits), losses)
    return _winners("jobs", [tuning.problem_name(n, held_out) for n in names], LINEAR_PEERS)


@measurement(quick={"names": ["nightly"], "seeds": 1, "scale": 0.02}, slow=True, code=CODE)
def bayesianbandits(
    names: Sequence[str] = (
        *simulated.JOBS,
        "voting",
        "visits",
        "conversions",
        "dollars",
        "routing",
    ),
    seeds: int = simulated.SEEDS,
    scale: float = 1,
) -> Table:
    """On the held-out seeds of the jobs and the experiments, with the same losses. On a job it
    waits for a tenth or three tenths of the window."""

    @functools.lru_cache(3)
    def job(name: str, seed: int) -> simulated.Job:
        if name in simulated.JOBS:
            return simulated.job(name, HELD_OUT + seed, scale)
        return real.EXPERIMENTS[name](HELD_OUT + seed)[0]

    def play(name: str, setting: str, seed: int) -> Iterator[tuple[int, float]]:
        one, (precision, wait) = job(name, seed), settings[setting]
        arms = bayesian.play(one, precision, seed, wait * one.window)
        is_job = name in simulated.JOBS
        yield (
            len(arms),
            one.share_of_random_regret(arms) if is_job else 1 - real.lift([one], [arms]),
        )

    table = []
    for name in names:
        group = "jobs" if name in simulated.JOBS else "experiments"
        settings = {
            f"precision {precision}" + f", waits {wait} of the window" * (wait > 0): (
                precision,
                wait,
            )
            for precision in bayesian.PRECISIONS
            for wait in ((0.1, 0.3) if group == "jobs" else (0,))
        }
        its_seeds = (
            simulated.seeds_of(name, seeds, True)
            if group == "jobs"
            else real.seeds_of(name, 1, True)
        )
        plan = Plan(len(its_seeds), trial_seeds=len(its_seeds) // 4) if scale == 1 else QUICK
        problem, playing = tuning.problem_name(name, True), functools.partial(play, name)
        tuning.tune(group, problem, "bayesianbandits", list(settings), playing, plan, scale == 1)
        table += _winners(group, [problem], ["bayesianbandits"])
    return table
