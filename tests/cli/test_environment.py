import pytest

from support import run_python

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize("as_module", [True, False])
def test_an_unknown_instruction_set_is_one_line(tmp_path, as_module):
    script = tmp_path / "neuralbandit"
    script.write_text("from neuralbandit._cli import main\nmain()")
    command = ["-m", "neuralbandit"] if as_module else [script]
    done = run_python(*command, "info", NEURALBANDIT_SIMD="avx3")
    assert done.returncode == 2
    assert done.stderr.startswith("neuralbandit: NEURALBANDIT_SIMD asks for 'avx3'")
    assert done.stderr.count("\n") == 1


def test_an_ascii_locale_gets_ascii():
    command = "compare", "--policy", "exp3", "--rounds", "100", "--seeds", "2", "--jobs", "1"
    done = run_python("-m", "neuralbandit", *command, **ASCII_LOCALE)
    assert done.returncode == 0, done.stderr
    assert "95% interval" in done.stdout and done.stdout.isascii()
