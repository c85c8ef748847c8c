"""Speed against the peers and the machine's bound, and how cost grows. About five minutes."""

import argparse
from pathlib import Path

from bench import adaptive_step
from bench.common import machine
from bench.speed import bound, growth, instruction_sets, threads


def main() -> None:
    parts = {
        "peers": lambda: instruction_sets.main(arguments.chart),
        "bound": lambda: (bound.main(), adaptive_step.main()),
        "growth": growth.main,
        "threads": threads.main,
    }
    parser = argparse.ArgumentParser(prog="scripts/bench speed", description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all of them")
    parser.add_argument("--chart", type=Path, help="where to draw the comparison with the peers")
    arguments = parser.parse_args()
    print(machine())
    for name in [arguments.part] if arguments.part else parts:
        parts[name]()


if __name__ == "__main__":
    main()
