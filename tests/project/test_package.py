import re

import neuralbandit as nb
from support import ROOT, run_python

IMPORTED_PACKAGES = """
import sys, numpy.random
before = set(sys.modules)
import neuralbandit
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before}
              - {*sys.stdlib_module_names, "numpy"}))
"""


def test_importing_brings_in_nothing_but_numpy():
    assert run_python("-c", IMPORTED_PACKAGES).stdout.split() == ["neuralbandit"]


def test_the_version_is_the_projects():
    stated = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert nb.__version__ == stated[1]
