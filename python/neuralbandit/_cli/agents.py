"""The options that say where an agent lives and how it is set, shared by the commands."""

import argparse
from typing import Any

from neuralbandit._serving.agent import Agent
from neuralbandit._serving.opening import NoAgentError

STORAGE_HELP = "sqlite:///FILE or postgresql://HOST/DATABASE"


def _default_reward(text: str) -> float | str:
    return text if text == "skip" else float(text)


def _arms(text: str) -> list[str] | None:
    return [name.strip() for name in text.split(",") if name.strip()] or None


_SECONDS = {"type": float, "metavar": "SECONDS"}
_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "arms": ("the arms on offer (default: the latest list)", {"type": _arms, "metavar": "A,B"}),
    "reward_window": ("604800 is a week (default: 600, but a batch needs one)", _SECONDS),
    "default_reward": ("if none comes, or skip", {"type": _default_reward, "metavar": "VALUE"}),
    "reward_range": ("default: any", {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}),
    "holdout": ("of visitors, such as 0.05 (default: 0)", {"type": float, "metavar": "SHARE"}),
    "keep": ("of history (default: all)", _SECONDS),
    "sticky": ("for which a visitor keeps their choice", _SECONDS),
    "timeout": ("to wait for the store (default: 5)", _SECONDS),
    "sync": (
        "wait for the disk (default)",
        {"action": argparse.BooleanOptionalAction},
    ),
}


def add_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", default="default", help="the agent's name in the store")


def add_place(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--storage", metavar="URL", help=STORAGE_HELP)
    add("--path", metavar="FILE", help="a journal, for one process at a time")
    add_name(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the agent", "What is left out stays as stored.")
    for name, (meaning, form) in _SETTINGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", help=meaning, **form)


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Agent`."""
    names = "path", "storage", "name", *_SETTINGS
    return {name: getattr(arguments, name, None) for name in names}


def open_for_batches(arguments: argparse.Namespace) -> Agent:
    """A new agent is made only if it could take a batch, so a mistake leaves nothing behind."""
    given = options(arguments)
    try:
        if given["arms"] and given["reward_window"] is None:
            Agent(path=given["path"], storage=given["storage"], name=given["name"]).close()
        return Agent(**given)
    except NoAgentError:
        raise ValueError(
            "there is no agent of that name there; 'neuralbandit choose' makes one if it is "
            "given --arms and --reward-window"
        ) from None
