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
        (["run", "front-page", "--policy", "nb2"], "cannot use candidates"),
        (["run", "front-page", "--rotate", "10"], "takes no --rotate"),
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


def test_the_front_page_is_played_as_the_library_plays_it(capsys):
    assert main(["run", "front-page", "--policy", "linucb", "--rounds", "500", "--json"]) == 0
    stream = nb.datasets.front_page(rounds=500, seed=0)
    result = nb.run(nb.baselines.LinUCB(stream.n_features, stream.n_arms), stream)
    assert json.loads(capsys.readouterr().out)["regret"] == result.regret


def test_compare_on_the_front_page_picks_the_policies_that_take_candidates(capsys):
    arguments = ["compare", "front-page", "--rounds", "200", "--seeds", "2", "--jobs", "1"]
    assert main([*arguments, "--json"]) == 0
    played = json.loads(capsys.readouterr().out)["policies"]
    assert list(played) == ["adaptive", "linucb", "contextualthompson"]
