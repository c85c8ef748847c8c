import ast
import graphlib
import re

import pytest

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


LOADED = """
import pathlib, sys
import neuralbandit
files = [getattr(module, "__file__", "") for name, module in sys.modules.items()
         if name.partition(".")[0] == "neuralbandit"]
texts = [pathlib.Path(file).read_text("utf-8") for file in files if file.endswith(".py")]
print(sum(len(text.splitlines()) for text in texts), "sqlite3" in sys.modules)
"""


def test_importing_loads_only_a_thin_layer():
    lines, has_sqlite = run_python("-c", LOADED).stdout.split()
    assert 1000 < int(lines) <= 3500
    assert has_sqlite == "False"


PACKAGE = ROOT / "python" / "neuralbandit"


def imports_by_module():
    """Imports inside functions, and those for type checkers, count too."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                parts = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {part if part in files else node.module for part in parts}
    return {module: (imported & set(files)) - {module} for module, imported in graph.items()}


def test_no_modules_import_each_other_in_a_circle():
    graph = imports_by_module()
    assert "neuralbandit._policies.hooks" in graph["neuralbandit._policies.base"]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_the_thin_layer_knows_nothing_of_the_wings():
    def part(module):
        return [*module.split("."), ""][1]

    wings = {"_experiments", "_data", "_serving", "_cli"}
    # The adapters load with their libraries, and the top level only hands out a wing's names.
    outside = {*wings, "integrations", "", "__main__"}
    crossings = {
        (module, imported)
        for module, imports in imports_by_module().items()
        for imported in imports
        if part(module) not in outside and part(imported) in wings
    }
    assert {module for module, _ in crossings} == {"neuralbandit.datasets"}  # for `read_table`


def test_the_version_is_the_projects():
    stated = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert nb.__version__ == stated[1]
