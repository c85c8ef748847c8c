"""The command line. Each command is a module with `add_arguments` and `execute`."""

import argparse
import io
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from neuralbandit._base.messages import reading_logger
from neuralbandit._base.version import __version__
from neuralbandit._cli import (
    choose,
    compare,
    evaluate,
    info,
    move,
    report,
    reproduce,
    reward,
    run,
    serve,
)
from neuralbandit._experiments.comparison.driver import CompareError

_COMMANDS = (run, compare, reproduce, evaluate, choose, reward, serve, report, move, info)
_USER_MISTAKE, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = re.sub(r"(?is)(://|password\s*=).*", r"\1...", message)  # a misplaced address
        self.exit(_USER_MISTAKE, f"{self.prog}: {message}\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="neuralbandit", description="Contextual bandits with neural networks.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for command in _COMMANDS:
        name, summary = command.__name__.rpartition(".")[2], command.__doc__
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(execute=command.execute)
        command.add_arguments(own)
    return parser


@contextmanager
def _telling_how_files_are_read() -> Iterator[None]:
    reading_logger.setLevel(logging.INFO)
    reading_logger.addHandler(handler := logging.StreamHandler())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda note, *_, **__: print(f"Note: {note}.", file=sys.stderr)
            yield
    finally:
        reading_logger.removeHandler(handler)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # for what the locale's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        with _telling_how_files_are_read():
            arguments.execute(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (ValueError, OSError, ImportError, MemoryError, CompareError) as error:
        print("neuralbandit:", *str(error).splitlines(), file=sys.stderr)
        return _USER_MISTAKE
    except KeyboardInterrupt:
        print("neuralbandit: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0
