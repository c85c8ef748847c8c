import json

import pytest

import neuralbandit as nb
from neuralbandit._cli import main
from support import run_python


def test_run_sets_the_result_beside_a_random_player_and_the_oracle(capsys):
    assert main(["run", "--rounds", "20000"]) == 0
    random, ours, oracle = (
        float(line.split()[-3]) for line in capsys.readouterr().out.splitlines()[3:6]
    )
    assert random < ours < oracle


def test_json_matches_the_library(capsys):
    assert main(["run", "--policy", "NB3", "--rounds", "3000", "--seed", "4", "--json"]) == 0
    stream = nb.Stream.from_means(*nb.datasets.synthetic(seed=4), rounds=3000, seed=4)
    result = nb.run(nb.NeuralBandit3(20, 10, seed=4), stream)
    expected = {"rounds": 3000, "total_reward": result.total_reward, "regret": result.regret}
    expected["mean_reward"] = result.mean_reward()
    assert json.loads(capsys.readouterr().out).items() >= expected.items()


def test_a_single_round_is_reported(capsys):
    assert main(["run", "--rounds", "1"]) == 0
    assert "Oracle" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["run", "--policy", "best"], "nb1, nb2, nb3"),
        (["run", "nowhere"], "covertype"),
        (["run", "--rounds", "0"], "--rounds"),
        (["run", "--rounds", "many"], "--rounds"),
        (["run", "--seed", "-1"], "seed"),
        (["walk"], "run"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, message):
    done = run_python("-m", "neuralbandit", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1 and message in done.stderr


def test_info_names_the_instruction_set(capsys):
    assert main(["info"]) == 0
    assert f"instruction set  {nb.simd()}" in capsys.readouterr().out
