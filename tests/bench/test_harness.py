"""The benchmarks' own machinery. `scripts/bench --quick` runs the suites themselves."""

import numpy as np
import pytest

import neuralbandit as nb
from support import ROOT, run_bench

pytest.importorskip("vowpalwabbit")


@pytest.fixture(autouse=True)
def results(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    from bench.harness import results

    monkeypatch.setattr(results, "RESULTS", tmp_path)
    return results


def test_the_docs_hold_the_stored_results():
    finished = run_bench("--check")
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_a_page_gets_the_stored_figures_in_place_of_its_own(results):
    from bench.harness import measurements, pages

    figures = {"rounds": [{"": "Ours", "µs": 3}, {"": "Theirs"}], "ratio": "2.5"}
    entry = {"machine": "an abacus", "release": nb.__version__, "result": figures}
    results.store("agent", "speed", entry)
    page = "It is <!-- bench agent.speed.ratio -->9<!-- end -->×.\n\n"
    page += "<!-- bench agent.speed.rounds -->\nstale\n<!-- end -->\n"
    filled = pages.fill(page, measurements.find(["agent"]))
    assert filled.startswith("It is <!-- bench agent.speed.ratio -->2.5<!-- end -->×.")
    assert "|  | µs |\n|---|---|\n| Ours | 3 |\n| Theirs | – |\n" in filled
    assert "stale" not in filled and "an abacus" in filled and "earlier" not in filled

    results.store("agent", "speed", entry | {"release": "0.0.1"})
    assert pages.fill(page, measurements.find(["agent"])).count("(earlier release)") == 2


def test_tuning_judges_by_all_seeds_and_never_plays_a_run_twice():
    from bench.peers import tuning

    losses, played = {"lucky": [1, 9, 9], "steady": [2, 2, 2], "poor": [8, 8, 8]}, []

    def play(setting, seed):
        played.append((setting, seed))
        return [(100, losses[setting][seed])]

    for _ in range(2):
        tuning.tune("toy", "problem", "peer", list(losses), play, tuning.Plan(3, finalists=2), True)
    assert tuning.best("toy", "problem", "peer") == tuning.Best("steady", [2, 2, 2])
    assert len(played) == len(set(played)) == 7


def test_the_compiled_route_gives_the_probabilities_of_vws_documented_calls():
    from bench.peers import vw
    from vowpalwabbit import Workspace

    ours, documented = vw.Learner(), Workspace(f"{vw.LINEAR} --quiet")
    for number in range(200):
        text = vw.round_text(f"kind{number % 3}", vw.plain_arms(3))
        lines = text.split("\n")
        arm, probability = ours.choose(text)
        assert probability == pytest.approx(documented.predict(lines)[arm])
        reward = float(arm == number % 3)
        ours.learn(arm, probability, reward)
        lines[arm + 1] = f"0:{-reward}:{probability} {lines[arm + 1]}"
        documented.learn(lines)


def test_both_peers_are_charged_for_every_mistake_where_equal_rows_differ_in_label():
    from bench.peers import streams, vw

    labels = np.random.default_rng(0).integers(2, size=1000)
    stretches = streams.stretches_of(nb.Stream.from_labels(np.ones((1000, 1)), labels, seed=0))
    for setting in (streams.ALPHAS[0], vw.LINEAR):
        assert 430 < sum(loss for _, loss in streams.regrets(setting, stretches, seed=0)) < 570


def test_the_hybrid_linucb_equals_a_ridge_regression_with_a_column_for_each_name():
    from bench.peers.candidates import LinUCB

    rng, model = np.random.default_rng(0), LinUCB(size=3, n_names=4, alpha=0.5, penalty=6.0)
    rows, names, rewards = rng.normal(size=(40, 3)), rng.integers(4, size=40), rng.random(40)
    for lesson in zip(rows, names, rewards, strict=True):
        model.learn(*lesson)
    X = np.hstack([rows, np.eye(4)[names]])
    inverse = np.linalg.inv(X.T @ X + np.diag([1] * 3 + [6] * 4))
    bounds = X @ inverse @ X.T @ rewards + 0.5 * np.sqrt((X @ inverse * X).sum(axis=1))
    np.testing.assert_allclose(model.scores(rows, names), bounds)
