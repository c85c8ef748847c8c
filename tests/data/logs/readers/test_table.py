import json
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

import neuralbandit as nb

CSV = """when,country,age,offer,action,reward,probability
2024-01-01 00:00:10,FR,30,7|9,7,1,0.5
2024-01-01 00:00:20,US,,"[7, 8, 9]",9,0,25%
2024-01-01 00:00:30,FR,50,,7,12.5,1
"""


@pytest.fixture
def read(tmp_path):
    def read(content=CSV, **options):
        (tmp_path / "log.csv").write_text(content)
        return nb.Log.from_table(tmp_path / "log.csv", available="offer", time="when", **options)

    return read


def test_a_log_keeps_names_offers_and_times(read):
    log = read()
    assert (log.arms, log.actions) == ((7, 8, 9), [7, 9, 7])
    assert log.contexts == [
        {"country": "FR", "age": 30},
        {"country": "US"},
        {"country": "FR", "age": 50},
    ]
    assert log.available == [(7, 9), (7, 8, 9), (7, 8, 9)]
    assert (log.times - 1704067200).tolist() == [10, 20, 30]
    assert (log.rewards.tolist(), log.probabilities.tolist()) == ([1, 0, 12.5], [0.5, 0.25, 1])


@pytest.mark.parametrize("offer", ["7|9|", '"(7, 9,)"', '"{7,9}"', "7.0|9.0"])
def test_offers_read_alike_however_they_are_written(read, offer):
    log = read(CSV.replace("7|9", offer).replace("50,,", "50,  ,"))
    assert log.available == [(7, 9), (7, 8, 9), (7, 8, 9)]


def test_an_offered_arm_keeps_its_commas_and_brackets(read):
    offer = '"hat, red|bag (new)"'
    rows = f'1,{offer},"hat, red",1,0.5\n2,{offer},bag (new),0,0.5\n'
    log = read("when,offer,action,reward,probability\n" + rows)
    assert log.available == [("bag (new)", "hat, red")] * 2


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("t", "f")])
def test_a_reward_may_be_an_answer(read, yes, no):
    content = CSV.replace("7,1,", f"7,{yes},").replace("9,0,", f"9,{no},").replace("12.5", no)
    assert read(content).rewards.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("separator", "cells", "arms"),
    [
        (",", ["1", "1,000", "500"], ("1", "1,000", "500")),
        (";", ["1", "1.000", "2.500"], ("1", "1.000", "2.500")),
        (",", ["1", "1.000", "2.000"], (1, 2)),
        (";", ["1", "1,000", "2,000"], (1, 2)),
    ],
)
def test_a_thousand_is_not_the_arm_one(tmp_path, separator, cells, arms):
    rows = [("action", "reward"), *((f'"{cell}"', "1") for cell in cells)]
    (tmp_path / "log.csv").write_text("\n".join(map(separator.join, rows)))
    assert nb.Log.from_table(tmp_path / "log.csv", probability=0.25).arms == arms


def test_versions_that_are_one_number_are_not_merged_in_silence(tmp_path):
    (log := tmp_path / "log.csv").write_text("action,reward\n3.1,1\n3.10,0\n3.9,1\n")
    with pytest.raises(ValueError, match=r"'3\.1', '3\.10'.*categorical"):
        nb.Log.from_table(log, probability=0.3)
    arms = nb.Log.from_table(log, probability=0.3, categorical="action").arms
    assert arms == ("3.1", "3.10", "3.9")


def test_arms_fixes_their_names_and_order(read):
    log = read(arms=["9", "8", "7", "6"])
    assert (log.n_arms, log.actions, log.available[0]) == (4, ["7", "9", "7"], ("9", "7"))
    with pytest.raises(ValueError, match="the log has 9"):
        read(arms=[7, 8])


def test_numbers_pass_through_in_the_order_of_their_columns(logged):
    frame = logged(50).assign(big=np.arange(50) * 1e9, age=7)
    log = nb.Log.from_table(frame, features=["noise", "big", "age"])
    np.testing.assert_array_equal(log.encode(), frame[["noise", "big", "age"]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        *(
            ("25%", bad, "row 2: .*'probability'")
            for bad in ("", "0", "1.01", "-0.5", "NA", "high")
        ),
        ("9,0,25%", "9,,25%", "row 2: column 'reward'.*missing"),
        ("9,0,25%", ",0,25%", "row 2: column 'action'.*missing"),
        ("7|9", "8|9", r"row 1: .*one of the arms in 'offer' \(8, 9\)"),
        ("7|9", "[]", r"row 1: .*one of the arms in 'offer' \(none\)"),
    ],
)
def test_a_row_that_cannot_be_trusted_is_refused_by_number(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(CSV.replace(old, new))


def test_a_reward_outside_the_stated_range_is_refused(read):
    with pytest.raises(ValueError, match="row 3: .*12.5"):
        read(reward_range=(0, 10))


def test_an_outcome_cannot_be_a_feature(read):
    with pytest.raises(ValueError, match="'reward' is an outcome"):
        read(features=["age", "reward"])


def frame(**columns):
    plain = {"action": ["a", "b", "a"], "reward": [1, 0, 0], "probability": 0.5}
    return pd.DataFrame(plain | columns)


def saved(table, folder, form):
    if form == "pandas":
        return table
    if form == "polars":
        return pl.DataFrame(table.to_dict("list"), strict=False)
    if form == "parquet":
        saved(table, folder, "polars").write_parquet(path := folder / "log.parquet")
    else:
        table.to_csv(path := folder / "log.csv", index=False)
    return path


FORMS = ["pandas", "polars", "parquet", "csv"]


@pytest.mark.parametrize(("given", "kept"), [(None, None), (0.25, [0.25] * 3), (1.0, [1] * 3)])
def test_a_probability_may_be_unrecorded_or_constant(given, kept):
    table = frame(x=[1, 2, 4])
    log = nb.Log.from_table(table.drop(columns="probability"), probability=given)
    assert kept == (given and log.probabilities.tolist())
    assert (log[[True, False, True]].probabilities is None) == (given is None)
    with pytest.warns(UserWarning, match="left out 'probability'"):
        assert nb.Log.from_table(table, probability=given).contexts == log.contexts


def test_a_whole_number_is_still_the_position_of_the_probabilities():
    assert nb.Log.from_table(frame(), probability=2).probabilities.tolist() == [0.5] * 3
    with pytest.raises(ValueError, match="for a constant, write 1.0"):
        nb.Log.from_table(frame(), probability=1)


@pytest.mark.parametrize("constant", [0.0, -0.5, 1.5, float("nan")])
def test_a_constant_must_be_a_probability(constant):
    with pytest.raises(ValueError, match="above 0 and at most 1"):
        nb.Log.from_table(frame(), probability=constant)


@pytest.mark.parametrize("form", ["pandas", "csv"])
def test_a_table_without_probabilities_is_told_what_to_pass(tmp_path, form):
    with pytest.raises(ValueError, match="no column 'probability'.*probability=None"):
        nb.Log.from_table(saved(frame().drop(columns="probability"), tmp_path, form))


@pytest.mark.parametrize(
    ("slots", "positions"), [([1, 3, 2], [0, 2, 1]), ([0, 2, 1], [0, 2, 1]), ([2, 2, 3], [1, 1, 2])]
)
def test_positions_count_from_one_unless_there_is_a_zero(slots, positions):
    log = nb.Log.from_table(frame(slot=slots), position="slot")
    assert (log.positions.tolist(), log.contexts) == (positions, [{}] * 3)


@pytest.mark.parametrize("slot", [-1, 1.5, None, 101])
def test_a_position_that_is_no_slot_is_refused(slot):
    with pytest.raises(ValueError, match="row 2: column 'slot' must hold a position"):
        nb.Log.from_table(frame(slot=[1, slot, 2]), position="slot")


CONTEXTS = [{"country": "FR", "age": 20}, {"country": "7", "tags": ["x", "y"], "age": 0.5}, {}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("write", [dict, json.dumps])
def test_a_column_may_hold_whole_contexts(tmp_path, form, write):
    first = CONTEXTS[0] | {"tags": None}  # Polars takes a struct's fields from the first row
    table = frame(seen=[write(first), write(CONTEXTS[1]), None], hour=[3, 5, 9])
    log = nb.Log.from_table(saved(table, tmp_path, form), context="seen")
    assert log.contexts == [
        one | {"hour": hour} for one, hour in zip(CONTEXTS, table["hour"], strict=True)
    ]
    alone = nb.Log.from_table(saved(table, tmp_path, form), context="seen", features=["seen"])
    assert alone.contexts == CONTEXTS


def test_a_context_may_be_nested_and_hold_vectors_and_gaps():
    cells = [
        '{"user": {"age": 20, "date": "today"}, "v": [0.5, 2]}',
        '{"user": {"age": NaN}}',
        "{}",
    ]
    contexts = nb.Log.from_table(frame(seen=cells), context="seen").contexts
    assert contexts == [{"user.age": 20, "user.date": "today", "v[0]": 0.5, "v[1]": 2}, {}, {}]


def test_a_serial_date_stays_in_its_hour():
    with pytest.warns(UserWarning, match="serial"):
        times = nb.Log.from_table(frame(day=45400.3333333333), time="day").times
    assert pd.Timestamp(times[0], unit="s") == pd.Timestamp("2024-04-18 08:00")


def test_unlike_dicts_keep_their_types_and_the_frame_is_unchanged():
    contexts = [{"a": 1.5}, {"b": "2"}, {"c": 3}]
    table = frame(seen=contexts)
    assert nb.Log.from_table(table, context="seen").contexts == contexts
    assert table["seen"].tolist() == contexts


@pytest.mark.parametrize(
    "cell", ['{"a": 1', "[1]", "FR", '{"a": 1e99}', "[" * 5000, '{1: "x"}', "{'a': int('1')}"]
)
def test_a_cell_that_is_no_context_is_refused_by_row(cell):
    with pytest.raises(ValueError, match="column 'seen' .*row 2") as refusal:
        nb.Log.from_table(frame(seen=["{}", cell, "{}"]), context="seen")
    assert len(str(refusal.value)) < 200


def test_a_column_of_empty_contexts_gets_a_warning():
    with pytest.warns(UserWarning, match="'seen' holds no features"):
        nb.Log.from_table(frame(seen=["{}", None, "NULL"]), context="seen")


def test_a_key_cannot_also_be_a_column():
    with pytest.raises(ValueError, match="'age' is both"):
        nb.Log.from_table(frame(seen=CONTEXTS, age=1), context="seen")


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("write", [dict, json.dumps])
def test_contexts_that_were_not_asked_for_get_a_message(tmp_path, logged, form, write):
    table = logged(30).assign(seen=[write({"age": age}) for age in range(30)])
    with pytest.warns(UserWarning, match="context='seen'"):
        nb.Log.from_table(saved(table, tmp_path, form))
    with pytest.raises(ValueError, match="context='seen'"):
        nb.Log.from_table(saved(table, tmp_path, form), ignore=["country", "noise"])


@pytest.mark.parametrize(
    ("form", "vector"), [*((form, list) for form in FORMS), ("pandas", np.array), ("csv", np.array)]
)
def test_a_vector_gives_a_feature_for_each_element(tmp_path, form, vector):
    table = frame(v=[vector([0.5, -1e-3]), None, vector([2.0, 0.0])], x=[1, 2, 4])
    log = nb.Log.from_table(saved(table, tmp_path, form), features=["v", "x"])
    assert log.contexts == [
        {"x": 1, "v[0]": 0.5, "v[1]": -1e-3},
        {"x": 2},
        {"x": 4, "v[0]": 2, "v[1]": 0},
    ]


@pytest.mark.parametrize("form", ["pandas", "csv"])
def test_nan_is_missing_in_a_vector_and_in_a_saved_dict(tmp_path, form):
    table = frame(v=[[0.5, np.nan], [None, 1.0], None], seen=[{"a": np.nan}, {"a": 1}, {}])
    log = nb.Log.from_table(saved(table, tmp_path, form), context="seen")
    assert log.contexts == [{"v[0]": 0.5}, {"v[1]": 1, "a": 1}, {}]


@pytest.mark.parametrize("write", [str, json.dumps, lambda tags: str(np.array(tags))])
def test_lists_saved_as_text_are_still_lists(tmp_path, write):
    tags = [["a, b", "crème"], [], ["it's", "a, b"]]
    log = nb.Log.from_table(saved(frame(tags=list(map(write, tags))), tmp_path, "csv"))
    assert [context.get("tags", []) for context in log.contexts] == tags


def test_dates_in_a_saved_dict_are_read_back(tmp_path):
    zones = timezone.utc, timezone(timedelta(hours=-5))
    seen = [{"at": datetime(2026, 3, 1, 9, tzinfo=zone)} for zone in zones]
    table = frame(seen=[*seen, {"at": date(2026, 3, 2)}])
    log = nb.Log.from_table(saved(table, tmp_path, "csv"), context="seen")
    assert [context["at"].hour for context in log.contexts] == [9, 14, 0]


def test_a_vector_that_numpy_printed_in_part_is_refused():
    with pytest.raises(ValueError, match="'v' were cut short"):
        nb.Log.from_table(frame(v=str(np.full(2000, 0.5))))


@pytest.mark.parametrize("form", ["pandas", "csv"])
@pytest.mark.parametrize(
    ("odd", "message"), [([1.5], "length 2, but holds 1"), ([1.5, 1e30], r"'v\[1\]' is beyond")]
)
def test_an_unsound_vector_is_refused_by_row(tmp_path, form, odd, message):
    with pytest.raises(ValueError, match=f"row 3: .*{message}"):
        nb.Log.from_table(saved(frame(v=[[0.5, 1.0], None, odd]), tmp_path, form))


@pytest.mark.parametrize(
    ("above", "below", "note"),
    [
        ("", "Total,,{spend},{reward},", "totals"),
        ("", ",,{spend},{reward},", "totals"),
        ("", "FR,Grand total,{spend},{reward},0.5", "totals"),
        (",,EUR,clicks,share\n", "", "units"),
        (",,-,-,-\n", "", "units"),
    ],
)
def test_a_row_of_totals_or_units_is_left_out_of_a_log_as_of_a_table(tmp_path, above, below, note):
    rows = [f"{'FU'[k % 2]},{'ab'[k % 3 > 0]},{k * 1.5},{k % 4 // 3},0.5\n" for k in range(40)]
    path, header = tmp_path / "log.csv", "country,action,spend,reward,probability\n"
    path.write_text(header + above + "".join(rows) + below.format(spend=1170, reward=10))
    with pytest.warns(UserWarning, match=note):
        log = nb.Log.from_table(path)
    with pytest.warns(UserWarning, match=note):
        _, labels = nb.datasets.read_table(path, label="action")
    assert (len(log), log.arms, log.rewards.sum(), len(labels)) == (40, ("a", "b"), 10, 40)


def test_a_frame_may_have_periods_intervals_and_sparse_columns():
    frame = pd.DataFrame({"action": [0, 1], "reward": [1, 0], "probability": 0.5})
    frame["month"] = pd.PeriodIndex(["2026-03", None], freq="M")
    frame["flag"] = pd.arrays.SparseArray([0, 1])
    frame["band"] = pd.arrays.IntervalArray.from_breaks([0, 1, 2])
    contexts = [{"month": "2026-03", "flag": 0, "band": "(0, 1]"}, {"flag": 1, "band": "(1, 2]"}]
    assert nb.Log.from_table(frame).contexts == contexts


@pytest.mark.parametrize("codes", [["01067", "10115", "20095"], ["10115", "80331"]])
def test_codes_that_were_warmed_from_a_file_are_known_as_text_and_as_numbers(tmp_path, codes):
    random = np.random.default_rng(0)
    town, arm = random.integers(len(codes), size=3000), random.integers(2, size=3000)
    paid = random.random(3000) < np.where(arm == town % 2, 0.6, 0.1)
    frame = pd.DataFrame({"code": np.array(codes)[town], "action": arm, "reward": paid})
    frame.to_csv(tmp_path / "towns.csv", index=False)
    agent = nb.Agent([0, 1], seed=0)
    nb.warm_start(agent, nb.Log.from_table(tmp_path / "towns.csv", probability=0.5))
    for k, code in enumerate(codes):
        assert agent.probabilities({"code": code})[k % 2] > 0.8
        assert agent.probabilities({"code": int(code)}) == agent.probabilities({"code": code})
