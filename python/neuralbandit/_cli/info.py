"""Show the version, the instruction set in use and the policies' names."""

import argparse
import os
import platform

import numpy as np

from neuralbandit._base.version import __version__
from neuralbandit._cli.policies import POLICIES
from neuralbandit._core import simd, usable_variants


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(arguments: argparse.Namespace) -> None:
    facts = {
        "neuralbandit": __version__,
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "instruction set": f"{simd()} (usable here: {', '.join(usable_variants())})",
        "data folder": os.environ.get("NEURALBANDIT_DATA") or "not set (NEURALBANDIT_DATA)",
        "policies": ", ".join(POLICIES),
    }
    for name, value in facts.items():
        print(f"{name:17}{value}")
