import csv
import json
import sys

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._cli import main, reproduce
from support import problem

SMALL = ["--seeds", "2", "--jobs", "1"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(tmp_path):
    sizes = np.random.default_rng(0).normal(size=400)
    lines = [f"{size:.3f};{'big' if size > 0 else 'small'}" for size in sizes]
    (tmp_path / "table.csv").write_text("\n".join(["size;kind", *lines]))
    return ["table.csv", "--label", "kind"]


def test_json_matches_the_library(capsys):
    assert main(["compare", "--policy", "NB1,exp3", "--rounds", "2000", "--json", *SMALL]) == 0
    printed = json.loads(capsys.readouterr().out)["policies"]
    streams = [
        nb.Stream.from_means(*nb.datasets.synthetic(seed=seed), rounds=2000, seed=seed)
        for seed in range(2)
    ]
    regrets = [nb.run(nb.NeuralBandit1(20, 10, seed=each.seed), each).regret for each in streams]
    assert list(printed) == ["nb1", "exp3"]
    assert printed["nb1"]["regret"] == pytest.approx(np.mean(regrets))


def test_a_table_is_compared_into_every_kind_of_file(table, tmp_path, capsys):
    outputs = ["--plot", "a.png", "--csv", "a.csv", "--save", "a.nbr", "--folder", "runs"]
    assert main(["compare", *table, "--policy", "linucb", "exp3", *outputs, *SMALL]) == 0
    saved = nb.Comparison.load("a.nbr")
    assert capsys.readouterr().out == f"{saved}\n"
    assert saved["linucb"][0].mean_reward() > 0.9 > saved["exp3"][0].mean_reward()
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 5
    assert len(list((tmp_path / "runs").iterdir())) == 4


def test_outputs_may_go_in_the_folder_that_the_command_makes(tmp_path):
    outputs = ["--folder", "out/runs", "--csv", "out/runs/a.csv", "--save", "out/a.nbr"]
    assert main(["compare", "--policy", "exp3", "--rounds", "100", *outputs, *SMALL]) == 0
    assert (tmp_path / "out/runs/a.csv").is_file() and (tmp_path / "out/a.nbr").is_file()


def test_a_policy_that_fails_is_named_and_the_others_are_shown(table, capsys):
    assert main(["compare", *table, "--policy", "uct", "linucb", *SMALL]) == 2
    out, err = capsys.readouterr()
    assert "linucb" in out and "uct" not in out
    assert "'uct' failed with seed 0" in err.splitlines()[-1] and "binary" in err


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["compare", "--policy", "best"], "nb1, nb2, nb3"),
        (["compare", "nowhere"], "covertype"),
        (["compare", "--seeds", "0"], "--seeds"),
        (["compare", "--jobs", "0"], "--jobs"),
        (["compare", "--plot", "a.doc"], ".png, .svg, .pdf"),
        (["compare", "--csv", "nowhere/a.csv"], "no folder"),
        (["compare", "--csv", "."], "is a folder"),
        (["compare", "--folder", "out", "--save", "out"], "is a folder"),
        (["compare", "table.csv", "--label", "kind", "--csv", "table.csv"], "would overwrite"),
        (["reproduce", "6"], "1, 2, 3, 4, 5"),
    ],
)
def test_a_mistake_gets_one_line_before_any_run(arguments, message, capsys):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert out == "" and len(err.splitlines()) == 1 and message in err


@pytest.mark.parametrize(
    "module, arguments",
    [
        ("matplotlib", ["compare", "--plot", "a.png"]),
        ("matplotlib", ["reproduce"]),
        ("distributed", ["compare", "--scheduler", "unused"]),
    ],
)
def test_a_missing_extra_says_what_to_install(module, arguments, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    assert main(arguments) == 2
    assert f"pip install {module}" in capsys.readouterr().err


@pytest.mark.parametrize("number, experiment", [(1, "synthetic"), (2, "covertype"), (5, "drift")])
def test_reproduce_writes_a_figure_and_its_numbers(
    number, experiment, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(reproduce, "_QUICK_SHORTENING", 2000)
    monkeypatch.setattr(nb.datasets, "covertype", lambda: problem(200))
    assert main(["reproduce", str(number), "--quick", "--seeds", "1", "--jobs", "1"]) == 0
    out, err = capsys.readouterr()
    folder = tmp_path / "figures"
    names = [f"figure{number}.png", f"figure{number}.csv", f"{experiment}.md", f"{experiment}.nbr"]
    assert {file.name for file in folder.iterdir()} == {*names, "runs"}
    assert out.startswith((folder / f"{experiment}.md").read_text()) and "runs" in err

    saved = nb.Comparison.load(folder / f"{experiment}.nbr")
    with (folder / f"figure{number}.csv").open(newline="") as file:
        last_rows = {row["policy"]: row for row in csv.DictReader(file)}
    assert list(last_rows) == list(saved)
    if number != 5:
        regret = float(last_rows["NeuralBandit2 (greedy)"]["cumulative_regret"])
        assert regret == pytest.approx(saved["NeuralBandit2 (greedy)"][0].regret)


def test_without_covertype_reproduce_says_what_still_works(monkeypatch, capsys):
    def offline():
        raise OSError("could not download Covertype")

    monkeypatch.setattr(nb.datasets, "covertype", offline)
    assert main(["reproduce"]) == 2
    assert "reproduce 1" in capsys.readouterr().err
