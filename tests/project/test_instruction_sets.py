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
