import numpy as np
import pandas as pd
import pytest

import neuralbandit as nb

LOG = pd.DataFrame({"x": [1, 2, 4], "action": [9, 7, 9], "reward": 1, "probability": 0.5})
ITEMS = pd.DataFrame({"action": [9, 7], "topic": ["art", "golf"], "price": [9.5, None]})
DESCRIBED = {7: {"topic": "golf"}, 9: {"topic": "art", "price": 9.5}}


@pytest.mark.parametrize(
    "items", [ITEMS, ITEMS.set_index("action"), dict(reversed(DESCRIBED.items()))]
)
def test_items_describe_the_arms_whatever_their_form_and_order(items):
    log = nb.Log.from_table(LOG, items=items)
    assert (log.arms, log.actions, log.candidates) == ((7, 9), [9, 7, 9], [DESCRIBED] * 3)
    assert log.contexts == nb.Log.from_table(LOG).contexts


def test_items_may_be_a_file_with_its_own_layout_key_and_vectors(tmp_path):
    (path := tmp_path / "items.csv").write_text("e;sku\n[0.5, 1];7\n[2, 3];9\n")
    with pytest.raises(ValueError, match="items: .*no column 'action'.*item_key="):
        nb.Log.from_table(LOG, items=path)
    log = nb.Log.from_table(LOG.astype({"action": str}), items=path, item_key="sku")
    assert log.candidates[0] == {"7": {"e[0]": 0.5, "e[1]": 1}, "9": {"e[0]": 2, "e[1]": 3}}


def test_a_row_is_offered_only_its_own_items():
    log = nb.Log.from_table(LOG.assign(offer=["9", "7|9", "9"]), available="offer", items=ITEMS)
    assert log.candidates == [{9: DESCRIBED[9]}, DESCRIBED, {9: DESCRIBED[9]}]


def test_options_name_the_columns_of_either_table():
    log = nb.Log.from_table(LOG, items=ITEMS, ignore=["topic", "x"], categorical="price")
    assert (log.contexts[0], log.candidates[0]) == ({}, {7: {}, 9: {"price": "9.5"}})
    log = nb.Log.from_table(LOG.assign(y=1), items=ITEMS, features=["x", "topic"])
    assert (log.contexts[0], log.candidates[0][9]) == ({"x": 1}, {"topic": "art"})
    with pytest.raises(ValueError, match="both the log and items have a column 'price'"):
        nb.Log.from_table(LOG.assign(price=1), items=ITEMS, ignore="price")


def test_what_only_one_of_the_tables_names_is_reported():
    with pytest.warns(UserWarning, match="no row for 7"), pytest.warns(UserWarning, match="1 item"):
        log = nb.Log.from_table(LOG, items=ITEMS.assign(action=[9, 8]))
    assert log.candidates[0] == {7: {}, 9: DESCRIBED[9]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [([7, 7], "row 2: .*repeats 7"), ([7, None], "row 2: .*missing"), ([1, 2], "describes none")],
)
def test_items_that_cannot_be_matched_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        nb.Log.from_table(LOG, items=ITEMS.assign(action=keys))


@pytest.mark.filterwarnings("ignore:.*looks like an id")
def test_the_open_bandit_files_are_read_as_they_are(shared_data):
    rows, items = (shared_data / f"obd/bts/men/{name}.csv.gz" for name in ("men", "item_context"))
    columns = {"action": "item_id", "reward": "click", "probability": "propensity_score"}
    log = nb.Log.from_table(rows, **columns, position="position", time="timestamp", items=items)
    np.testing.assert_array_equal(log.positions + 1, pd.read_csv(rows)["position"])
    expected = pd.read_csv(items, index_col="item_id").iloc[:, 1:]
    assert log.candidates[0] == {
        arm: pytest.approx(row) for arm, row in expected.to_dict("index").items()
    }
