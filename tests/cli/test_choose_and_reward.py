import csv
import time
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import duckdb
import pytest

import neuralbandit as nb
from neuralbandit._cli import main
from neuralbandit._serving.stores.tables import Tables

CUSTOMERS = "customer_id,country,age\n007,FR,31\n8,DE,45\nu9,FR,27\n"
WEEKLY = ["--arms", "a,b", "--reward-window", "604800"]
CHOOSE = ["choose", "customers.csv", "--visitor", "customer_id", *WEEKLY]
ORDERS = ["--value", "total", "--time", "at", "--part", "order_id"]
REWARD = ["reward", "orders.csv", "--visitor", "customer_id", *ORDERS]
JOURNAL = ["--path", "mail.db"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "customers.csv").write_text(CUSTOMERS)
    return tmp_path


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def choose_hours_ago(hours, window=604800):
    then = time.time() - 3600 * hours
    with nb.Agent(["a", "b"], path="mail.db", reward_window=window, clock=lambda: then) as agent:
        return agent.choose_many("customers.csv", visitor="customer_id")


def hours_ago(hours, form="%Y-%m-%d %H:%M:%S", zone=timezone.utc):
    return datetime.fromtimestamp(time.time() - 3600 * hours, zone).strftime(form)


def earned():
    with nb.Agent(path="mail.db", clock=lambda: time.time() + 30 * 86400) as agent:
        agent.flush()
        return agent.stats().total_reward


@pytest.mark.parametrize("place", [JOURNAL, ["--storage", "sqlite:///mail.db"]])
def test_a_nightly_job_is_two_commands_and_orders_count_once(folder, capsys, place):
    assert main([*CHOOSE, *place, "--out", "tonight.csv"]) == 0
    rows = rows_of(folder / "tonight.csv")
    assert list(rows[0]) == ["visitor", "arm", "id", "probability", "held_out"]
    assert [row["visitor"] for row in rows] == ["007", "8", "u9"]
    assert {row["arm"] for row in rows} <= {"a", "b"}
    now = time.time()
    orders = f"order_id,customer_id,total,at\n1,007,30,{now}\n2,7,5,{now}\n3,,5,{now}\n"
    (folder / "orders.csv").write_text(orders)
    assert main([*REWARD, *place]) == main([*REWARD, *place]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "Wrote 3 choices to tonight.csv.",
        "3 rows: 1 counted, 0 repeated, 0 late, 2 matched nobody.",
        "3 rows: 0 counted, 1 repeated, 0 late, 2 matched nobody.",
    ]


def test_an_order_after_a_ranking_has_a_count_of_its_own(folder, capsys):
    choose_hours_ago(5)
    with nb.Agent(path="mail.db") as agent:
        agent.rank({}, 2, visitor="8")
    now = time.time()
    orders = f"order_id,customer_id,total,at\n1,007,30,{now}\n2,8,5,{now}\n"
    (folder / "orders.csv").write_text(orders)
    assert main([*REWARD, *JOURNAL]) == 0 and earned() == 30
    assert "0 matched nobody, 1 followed a ranking." in capsys.readouterr().out


def test_rewards_by_id_and_late_ones(folder, capsys):
    ids = choose_hours_ago(5, window=7200).ids
    rows = (
        f"id,value,at\n{ids[0]},2,{hours_ago(4)}\n{ids[1]},3,{hours_ago(1)}\nx,1,{hours_ago(1)}\n"
    )
    (folder / "clicks.csv").write_text(rows)
    command = ["reward", "clicks.csv", "--id", "id", "--value", "value", "--time", "at"]
    assert main([*command, *JOURNAL]) == 0
    assert "1 counted, 0 repeated, 1 late, 1 matched nobody" in capsys.readouterr().out
    assert earned() == 2


def test_orders_as_a_spreadsheet_saves_them(folder):
    choose_hours_ago(5)
    when = hours_ago(1, "%d.%m.%Y %H:%M")
    text = f"Orders\n\nOrder ID;Customer ID;Total;At\n1;007;1.234,50;{when}\n;;;\n2;8;0,25;{when}\n"
    (folder / "orders.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert main([*REWARD, *JOURNAL, "--date-format", "%d.%m.%Y %H:%M"]) == 0
    assert earned() == 1234.75


def test_local_times_are_read_in_their_zone(folder, capsys):
    choose_hours_ago(2)
    when = hours_ago(1, zone=ZoneInfo("America/Denver"))
    (folder / "orders.csv").write_text(f"order_id,customer_id,total,at\n1,8,30,{when}\n")
    assert main([*REWARD, *JOURNAL, "--time-zone", "America/Denver"]) == 0
    assert "1 counted" in capsys.readouterr().out
    (folder / "orders.csv").write_text(f"order_id,customer_id,total,at\n1,8,30,{when}-07:00\n")
    assert main([*REWARD, *JOURNAL, "--time-zone", "America/Denver"]) == 2
    assert "name their zone" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,8,,2020-01-01 10:00", "row 2: column 'total'"),
        ("2,8,lots,2020-01-01 10:00", "'lots'"),
        ("2,8,5,", "row 2: column 'at'"),
        ("2,8,5,2999-01-01 10:00", "in the future"),
    ],
)
def test_one_bad_order_is_named_and_none_is_recorded(folder, capsys, row, cause):
    choose_hours_ago(5)
    orders = f"order_id,customer_id,total,at\n1,007,30,{hours_ago(1)}\n{row}\n"
    (folder / "orders.csv").write_text(orders)
    assert main([*REWARD, *JOURNAL]) == 2
    assert cause in capsys.readouterr().err and earned() == 0


def test_a_night_with_no_customers_and_no_orders_is_no_error(folder, capsys):
    (folder / "customers.csv").write_text("customer_id,age\n")
    (folder / "orders.csv").write_text("order_id,customer_id,total,at\n")
    assert main([*CHOOSE, *JOURNAL, "--out", "tonight.csv"]) == main([*REWARD, *JOURNAL]) == 0
    assert rows_of(folder / "tonight.csv") == [] and "0 rows" in capsys.readouterr().out


def test_text_is_no_formula_in_a_csv_and_is_unchanged_in_parquet(folder):
    (folder / "customers.csv").write_text('customer_id,age\n=1+1,3\n"a,""b",4\n@x,5\n')
    for out in "tonight.csv", "tonight.parquet":
        assert main([*CHOOSE, *JOURNAL, "--arms=-30%", "--out", out]) == 0
    written = [(row["visitor"], row["arm"]) for row in rows_of(folder / "tonight.csv")]
    assert written == [("'=1+1", "'-30%"), ('a,"b', "'-30%"), ("'@x", "'-30%")]
    stored = duckdb.sql("SELECT visitor, arm, probability, held_out FROM 'tonight.parquet'")
    assert stored.fetchall() == [
        (who, "-30%", pytest.approx(1), False) for who in ("=1+1", 'a,"b', "@x")
    ]


@pytest.mark.parametrize(
    ("out", "cause"),
    [("gone/a.csv", "no folder"), ("a.xlsx", ".csv or .parquet"), ("customers.csv", "overwrite")],
)
def test_a_bad_out_is_found_before_anything_is_recorded(folder, capsys, out, cause):
    assert main([*CHOOSE, *JOURNAL, "--out", out]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["customers.csv"]


def test_a_run_that_fails_leaves_the_last_file_as_it_was(folder, capsys):
    (folder / "tonight.csv").write_text("yesterday's")
    command = ["choose", "customers.csv", "--arms", "a,b", "--visitor", "customer_id"]
    assert main([*command, *JOURNAL, "--out", "tonight.csv"]) == 2
    assert "--reward-window" in capsys.readouterr().err and not (folder / "mail.db").exists()
    assert (folder / "tonight.csv").read_text() == "yesterday's" and not list(folder.glob("*.tmp"))


def test_with_sticky_a_second_run_writes_the_same_file(folder):
    for out in "first.csv", "second.csv":
        assert main([*CHOOSE, *JOURNAL, "--sticky", "3600", "--out", out]) == 0
    assert rows_of(folder / "first.csv") == rows_of(folder / "second.csv")


@pytest.mark.parametrize("place", [["--path", "typo.db"], ["--storage", "sqlite:///typo.db"]])
def test_rewards_for_a_mistyped_place_make_no_agent(folder, capsys, place):
    (folder / "orders.csv").write_text(f"order_id,customer_id,total,at\n1,8,30,{hours_ago(1)}\n")
    assert main([*REWARD, *place]) == 2
    assert "no agent" in capsys.readouterr().err and not (folder / "typo.db").exists()


def test_ids_come_back_without_the_marks_that_kept_them_text(folder, capsys):
    (folder / "customers.csv").write_text("customer_id,age\n+33612,3\n007,4\n008,5\n'Ali,6\n")
    assert main([*CHOOSE, *JOURNAL, "--out", "tonight.csv"]) == 0
    phone, *_, quoted = (row["visitor"] for row in rows_of(folder / "tonight.csv"))
    assert (phone, quoted) == ("'+33612", "'Ali")
    ids = phone, "'007", '"=""008"""', quoted
    orders = "".join(f"{at},{who},5,{time.time()}\n" for at, who in enumerate(ids))
    (folder / "orders.csv").write_text(f"order_id,customer_id,total,at\n{orders}")
    assert main([*REWARD, *JOURNAL]) == 0
    assert "4 rows: 4 counted" in capsys.readouterr().out


def test_amounts_that_a_spreadsheet_turned_into_dates_are_refused(folder, capsys):
    choose_hours_ago(5)
    orders = f"order_id,customer_id,total,at\n1,8,2026-05-19,{hours_ago(1)}\n"
    (folder / "orders.csv").write_text(orders)
    assert main([*REWARD, *JOURNAL]) == 2
    assert "'total' must hold rewards, but holds dates" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "note"),
    [(["45794", "45800"], "serial dates"), (["31 y", "45 y", "27"], "mostly holds numbers")],
)
def test_choose_says_how_it_read_the_file_and_what_was_unclear(folder, capsys, cells, note):
    rows = "".join(f"u{at},{cell}\n" for at, cell in enumerate(cells))
    (folder / "customers.csv").write_text(f"customer_id,since\n{rows}")
    assert main([*CHOOSE, *JOURNAL, "--out", "tonight.csv"]) == 0
    how, said = capsys.readouterr().err.splitlines()
    assert how.startswith(f"Read customers.csv: {len(cells)} rows") and "feature columns: 1" in how
    assert said.startswith("Note: column 'since'") and note in said


def test_a_column_that_changed_its_name_overnight_is_noted(folder, capsys):
    (folder / "customers.csv").write_text(CUSTOMERS + "u,FR,30\n" * 50)
    choose_hours_ago(9 * 24, window=60)
    with nb.Agent(path="mail.db") as agent:
        agent.flush()
    assert main([*CHOOSE, *JOURNAL, "--out", "tonight.csv"]) == 0
    assert "Note" not in capsys.readouterr().err
    (folder / "customers.csv").write_text(CUSTOMERS.replace("country", "Country"))
    assert main([*CHOOSE, *JOURNAL, "--out", "tonight.csv"]) == 0
    assert "only the file has 'Country (category)'" in capsys.readouterr().err


@pytest.mark.parametrize("place", [JOURNAL, ["--storage", "sqlite:///mail.db"]])
def test_a_renamed_column_is_noticed_on_the_second_night_for_one_recovery(
    folder, capsys, monkeypatch, place
):
    def recover(store):
        recoveries.append(store)
        return recover_unseen(store)

    recoveries, recover_unseen = [], Tables.recover
    rows = "".join(f"{n},{'FR' if n % 2 else 'DE'}\n" for n in range(200))
    (folder / "customers.csv").write_text(f"customer_id,country\n{rows}")
    assert main([*CHOOSE, *place, "--out", "first.csv"]) == 0
    (folder / "customers.csv").write_text(f"customer_id,land\n{rows}")
    assert main(["reward", "first.csv", "--id", "id", "--value", "probability", *place]) == 0
    monkeypatch.setattr(Tables, "recover", recover)
    assert main([*CHOOSE, *place, "--out", "second.csv"]) == 0
    assert len(recoveries) <= 1  # each reads every pending decision
    assert "only the file has 'land" in capsys.readouterr().err
