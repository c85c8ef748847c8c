import pytest

import neuralbandit as nb
from agents import ARMS, Clock, serve
from neuralbandit._cli import main

NEW_YEAR = 1_798_761_600  # 2027


@pytest.fixture(params=["path", "storage"])
def place(request, tmp_path):
    """Of an agent that is running, with 100 decisions on each side of New Year."""
    clock, file = Clock(NEW_YEAR - 100), tmp_path / "ads.db"
    place = str(file) if request.param == "path" else f"sqlite:///{file}"
    with nb.Agent(ARMS, clock=clock, reward_window=5, **{request.param: place}) as agent:
        for _ in range(2):
            serve(agent, 100)
            clock.now += 200
        serve(agent, 1)  # its window is still open
        agent.flush()
        yield place


def test_it_prints_and_writes_the_report_of_a_running_agent(place, tmp_path, capsys):
    for since, decisions in [("2026-12-31", 200), ("2027-01-01T01:00+01:00", 100)]:
        assert main(["report", place, "--since", since, "--html", str(tmp_path / "r.html")]) == 0
        assert f"Chosen by the agent {decisions} " in " ".join(capsys.readouterr().out.split())
        assert f"<td>{decisions}</td>" in (tmp_path / "r.html").read_text("utf-8")


def test_the_page_never_replaces_a_database(place, tmp_path, capsys):
    assert main(["report", place, "--html", str(tmp_path / "ads.db")]) == 2
    assert "would overwrite" in capsys.readouterr().err


@pytest.mark.parametrize("scheme", ["", "sqlite:///"])
def test_a_mistyped_place_is_named_and_not_created(tmp_path, capsys, scheme):
    assert main(["report", f"{scheme}{tmp_path}/typo.db"]) == 2
    assert "typo.db" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [["host=db password = 'hunter2'"], ["me:hunter2@db/ads"], ["host=db", "PASSWORD=hunter2"]],
)
def test_a_misplaced_password_is_never_repeated(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(main(["report", *words]))
    assert "hunter2" not in capsys.readouterr().err
