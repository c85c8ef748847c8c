import json
import warnings

import pytest

import neuralbandit as nb
from neuralbandit._cli import main
from support import FIXTURES

LOG = str(FIXTURES / "warm_start_log.csv")


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Size;Colour;Kind\n" + "1,5;red;a\n2,5;blue;b\n" * 20, encoding="utf-16")
    return str(path)


def test_run_plays_a_file_and_says_how_it_read_it(table, capsys):
    assert main(["run", table, "--label", "kind", "--encoding", "utf-16", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["rounds"] == 40
    assert "40 rows (separated by ';', a header, decimal commas)" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "{}"], "--label"),
        (["run", "{}", "--label", "-1"], "--encoding"),
        (["run", "{}.gone", "--label", "0"], "must be a file"),
        (["run", "synthetic", "--decimal", ","], "built in"),
        (["evaluate", "{}", "--encoding", "utf-16"], "no column 'action'"),
        (["evaluate", "{}.gone"], "No such file"),
        (["evaluate", LOG, "--policy", "nb9"], "nb9"),
    ],
)
def test_a_mistake_gets_one_line(table, capsys, arguments, message):
    assert main([argument.format(table) for argument in arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_evaluate_sets_each_policy_beside_the_log(capsys):
    saved = str(FIXTURES / "warm_start_v1.nb")
    assert main(["evaluate", LOG, "--policy", "nb1", saved, "--json"]) == 0
    policies = json.loads(capsys.readouterr().out)["policies"]
    log = nb.Log.from_table(LOG)
    assert policies["logging policy"]["dr"]["value"] == pytest.approx(log.rewards.mean())
    random = (log.rewards / log.probabilities).mean() / log.n_arms
    assert policies["random player"]["ips"]["value"] == pytest.approx(random)
    assert "trained on" in policies[saved]["dr"]["warnings"][0]
    assert "trained on" not in str(policies["nb1"])


def test_the_report_says_how_little_a_few_clicks_tell(shared_data, capsys):
    log = str(shared_data / "obd/random/men/men.csv.gz")
    columns = ["--action", "item_id", "--reward", "click", "--probability", "propensity_score"]
    assert main(["evaluate", log, *columns, "--policy", "nb1"]) == 0
    report = capsys.readouterr().out
    assert "only 46 of the log's 10,000 rows were rewarded" in report
    assert "does not tell the logging policy apart from: random player, nb1" in report


def evaluated(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--policy", "linucb", "--json"]) == 0
    return json.loads(capsys.readouterr().out)["policies"]


def test_a_vw_log_scores_as_the_same_table_does(tmp_path, capsys):
    rows = [(row % 3, 1 + row % 2, int(row % 5 == 0)) for row in range(60)]
    text, table = tmp_path / "log.data", tmp_path / "log.psv"
    text.write_text("| x:1\n" + "".join(f"{arm}:{-paid}:0.5 | x:{x}\n" for x, arm, paid in rows))
    lines = (f'{{"x": {x}}}|{arm}|{paid}\n' for x, arm, paid in rows)
    table.write_text("seen|action|reward\n" + "".join(lines))
    expected = evaluated(capsys, table, "--probability", "0.5", "--context", "seen")
    assert evaluated(capsys, text) == evaluated(capsys, text, "--format", "vw") == expected
    assert main(["evaluate", str(text), "--reward", "cost"]) == 2
    assert "--reward is for tables" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["cb_adf_sm.data", "cb_test.ldf", "dsjson_cb.json", "cb_simple_pdrop.json"]
)
def test_evaluate_reads_vws_logs_of_described_actions(shared_data, capsys, name):
    path = shared_data / "vw" / f"{name}.gz"
    policies = evaluated(capsys, path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of unlabelled examples
        log = nb.Log.from_vw(path)
    uniform = [1 / len(offer) for offer in log.available]
    random = (log.rewards / log.probabilities * uniform).mean()
    assert policies["random player"]["ips"]["value"] == pytest.approx(random)
