import numpy as np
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
