import os
import platform
import subprocess
import sys

import pytest

import neuralbandit as nb
from neuralbandit._core import usable_variants
from support import ROOT, run_python


@pytest.mark.parametrize("variant", [name for name in usable_variants() if name != nb.simd()])
def test_the_cores_maths_holds_on_every_other_instruction_set(variant):
    tests = ROOT / "tests"
    folders = [tests / "core", tests / "policies" / "test_released_files.py"]
    done = run_python(
        "-m", "pytest", "-qp", "no:cacheprovider", *folders, NEURALBANDIT_SIMD=variant
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("variant", usable_variants())
def test_an_instruction_set_can_be_forced(variant):
    done = run_python(
        "-c", "import neuralbandit as nb; print(nb.simd())", NEURALBANDIT_SIMD=variant
    )
    assert done.stdout.strip() == variant


def test_one_that_the_cpu_lacks_is_refused_with_the_choices():
    lacking = "avx2" if nb.simd() == "neon" else "neon"
    done = run_python("-c", "import neuralbandit", NEURALBANDIT_SIMD=lacking)
    assert f"NEURALBANDIT_SIMD asks for {lacking!r}" in done.stderr
    assert nb.simd() in done.stderr.splitlines()[-1]


EVERY_POLICY = """
import numpy as np, neuralbandit as nb
classes = [nb.AdaptiveBandit, nb.NeuralBandit1, nb.NeuralBandit2, nb.NeuralBandit3]
for cls in classes + [getattr(nb.baselines, name) for name in nb.baselines.__all__]:
    policy = cls(3, 3, seed=0)
    nb.run(policy, nb.Stream.from_labels(np.eye(3), [0, 1, 2], rounds=40, seed=0), progress=False)
    policy.scores(np.ones((2, 3)))
agent = nb.Agent(["a", "b"], seed=0)
agent.reward(agent.choose({"city": "Oslo", "age": 30}).id, 1)
print(nb.simd())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several builds")
@pytest.mark.parametrize("cpu, variant", [("Nehalem", "generic"), ("Haswell", "avx2")])
def test_an_older_cpu_meets_no_instruction_that_it_lacks(qemu, cpu, variant):
    if variant not in usable_variants():
        pytest.skip(f"{variant} was not built, or this CPU lacks it")
    forced = ("NEURALBANDIT_SIMD", "OPENBLAS_CORETYPE")
    done = subprocess.run(
        [qemu, "-cpu", cpu, sys.executable, "-c", EVERY_POLICY],
        env={name: value for name, value in os.environ.items() if name not in forced},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.strip()) == (0, variant), done.stderr
