"""Play one policy on one stream, and report its reward and regret."""

import argparse
import json

from neuralbandit._base import checks
from neuralbandit._base.messages import aligned
from neuralbandit._cli import data
from neuralbandit._cli.policies import DEFAULT_POLICY, POLICIES, policy_named
from neuralbandit._core import simd
from neuralbandit._simulation.results import Result, last_rounds
from neuralbandit._simulation.runner import run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data.add_arguments(parser)
    parser.add_argument(
        "--policy",
        default=DEFAULT_POLICY,
        metavar="NAME",
        help=f"one of {', '.join(POLICIES)} (default: {DEFAULT_POLICY})",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def execute(arguments: argparse.Namespace) -> None:
    make_policy = policy_named(arguments.policy)
    seed = checks.seed(arguments.seed)
    stream = data.stream_maker(arguments)(seed=seed)
    policy = make_policy(stream.n_features, stream.n_arms, seed=seed)
    result = run(policy, stream)
    if arguments.json:
        names = {"data": arguments.data, "policy": arguments.policy.lower(), "seed": seed}
        print(json.dumps({**names, "simd": simd(), **_figures(result)}))
        return
    name = type(policy).__name__
    offered = "3 of 100 articles" if data.has_candidates(arguments) else f"{stream.n_arms} arms"
    print(
        f"{name} on {arguments.data}: {result.rounds:,} rounds, {stream.n_features} features, "
        f"{offered}, seed {seed}\n"
    )
    print(_report(name, result))


def _figures(result: Result) -> dict[str, float]:
    return {
        "rounds": result.rounds,
        "total_reward": result.total_reward,
        "mean_reward": result.mean_reward(),
        "regret": result.regret,
        "last_rounds": last_rounds(result),
        "last_mean_reward": result.mean_reward(last=last_rounds(result)),
        "oracle_reward": result.oracle_reward,
        "random_reward": result.random_reward,
        "seconds": result.seconds,
    }


def _report(name: str, result: Result) -> str:
    players = [
        ("Random player", result.random_reward, result.oracle_reward - result.random_reward),
        (name, result.total_reward, result.regret),
        ("Oracle", result.oracle_reward, 0.0),
    ]
    rows = [("", "reward a round", "total reward", "regret")]
    for player, reward, regret in players:
        rows.append((player, f"{reward / result.rounds:.4f}", f"{reward:,.0f}", f"{regret:,.0f}"))
    last = last_rounds(result)
    lately, pace = result.mean_reward(last=last), 1e6 * result.seconds / result.rounds
    return "\n".join(
        [
            *aligned(rows),
            "",
            "The oracle knows the best arm for each context. Regret is the reward lost against it.",
            f"In the last {last:,} rounds {name} earned {lately:.4f} a round.",
            f"It took {result.seconds:.1f} s: {pace:.2f} microseconds a round ({simd()}).",
        ]
    )
