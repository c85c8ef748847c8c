import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuralbandit as nb
from neuralbandit._data.logs.readers import vw

SINGLE = "2:-1:0.25 first|user age:31 country=FR\n1:0.5:0.75 |user age:58\n"
MULTI = """shared |user age:31
hat|item price:9.5
0:-1:0.25 'bag |item price:40

shared |user age:58
0:0.5:0.75 hat|item price:8
bag|item price:40
"""
EVENT = {
    "_label_cost": -1,
    "_label_probability": 0.25,
    "_label_Action": 2,
    "_labelIndex": 1,
    "a": [2, 1],
    "c": {"user": {"age": 31}, "_multi": [{"price": 9.5}, {"price": 40}]},
}


def event(**changes):
    return json.dumps({k: v for k, v in (EVENT | changes).items() if v is not None}) + "\n"


DSJSON = event() + event(_label_cost=0.5, _label_probability=0.75, _labelIndex=0).replace(
    "Index", "index"
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vw")

    def read(content, name="log", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return nb.Log.from_vw(folder / name, **options)

    return read


def content_of(log):
    return log.contexts, log.candidates, log.actions, [*log.rewards], [*log.probabilities]


@pytest.mark.parametrize(
    ("text", "actions"), [(SINGLE, [2, 1]), (MULTI, ["bag", "hat"]), (DSJSON, [1, 0])]
)
def test_each_format_gives_actions_rewards_and_probabilities(read, text, actions):
    log = read(text)
    assert content_of(log)[2:] == (actions, [1, -0.5], [0.25, 0.75])
    assert (log.contexts[0]["user.age"], log.weights, log.times) == (31, None, None)


@pytest.mark.parametrize("text", [SINGLE, MULTI, DSJSON])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n"),
        lambda text: "\ufeff" + text,
        lambda text: f"\n\n{text}\n\n",
        str.rstrip,
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text, save):
    assert content_of(read(save(text))) == content_of(read(text))
    zipped = read(gzip.compress(save(text).encode()), "log.GZ")
    assert content_of(zipped) == content_of(read(text))


@pytest.mark.parametrize("text", [SINGLE, MULTI + "\n", DSJSON])
def test_examples_may_straddle_blocks_and_keep_their_line_numbers(read, monkeypatch, text):
    whole = read(text * 600)
    monkeypatch.setattr(vw, "BLOCK_BYTES", 50)
    assert content_of(read(text * 600)) == content_of(whole)
    assert len(whole) == 1200
    for bad in (b"oops\n", b"\xff\n"):
        with pytest.raises(ValueError, match=f"line {text.count(chr(10)) * 600 + 1}: "):
            read(text.encode() * 600 + bad)


@pytest.mark.parametrize(
    ("features", "context"),
    [
        ("| a:1.5 b:-2e1 a:1 c:nan", {"a": 2.5, "b": -20}),
        ("|u c=FR d:US |v c=é=", {"u.c": "FR", "u.d": "US", "v.c": "é="}),
        ("|u new\tmobile new | old", {"u.words": ["new", "mobile"], "words": "old"}),
        ("|e :0.5 :0 | :3", {"e[0]": 0.5, "e[1]": 0, "values[0]": 3}),
        ("|u:2 age:31 new", {"u.age": 62, "u.new": 2}),
        ("|", {}),
    ],
)
def test_features_keep_their_names(read, features, context):
    assert read(f"1:0:1 |\n2:0:1 {features}\n1:0:1 |\n").contexts == [{}, context, {}]


def test_a_feature_that_stops_or_skips_stays_in_its_rows(read):
    log = read("1:0:1 | a:1 b:1 c:1\n2:0:1 | a:2 c:2\n1:0:1 | b:3 c:3\n")
    assert log.contexts == [{"a": 1, "b": 1, "c": 1}, {"a": 2, "c": 2}, {"b": 3, "c": 3}]


def test_json_features_keep_their_names(read):
    seen = {"u": [{"c": "FR"}, {"new": True, "_text": "a b", "no": None}], "e": [0.5, 2], "_x": 1}
    (context,) = read(event(c=seen)).contexts
    assert context == {"u.c": "FR", "u.new": 1, "u.words": ["a", "b"], "e[0]": 0.5, "e[1]": 2}


def test_an_events_context_encodes_as_the_same_dict_does(read):
    seen = {"user": {"country": "FR", "tags": ["a", "b"], "new": True}, "look": [0.5, 2], "n": 3}
    log = read(event(c=seen) + event(c={"user": {"country": "US"}}))
    np.testing.assert_array_equal(log.encode(seen), log.encode()[0])
    assert np.count_nonzero(log.encode(seen)) == 7


NAMES = st.text(min_size=1).filter(lambda name: not set(name) & set("_."))
VALUES = st.text() | st.floats(-1e16, 1e16) | st.integers(-(2**53), 2**53) | st.booleans()


@given(
    st.dictionaries(NAMES, VALUES), st.booleans(), st.sampled_from([(",", ":"), (" ,\t", " : ")])
)
def test_json_reads_back_as_python_wrote_it(read, context, escaped, separators):
    line = json.dumps(EVENT | {"c": context}, ensure_ascii=escaped, separators=separators)
    assert read(line).contexts == [context]


def test_every_escape_is_read(read):
    text = r'"a\"\\\/\b\f\n\r\t\u0041\u00E9\u20ac\ud83d\ude00z"'
    assert read(event(c={"k": 0.5}).replace("0.5", text)).contexts == [{"k": json.loads(text)}]


@pytest.mark.parametrize(
    "value",
    ["", "tru", "1 2", "[1,]", "{1:2}", '{"a" 1}', "[1}", "'a'", r'"\x"', r'"\u12"', "1}}}"],
)
def test_what_is_not_json_is_refused(read, value):
    with pytest.raises(ValueError, match="line 1: .*one JSON object: expected"):
        read(event(c={"k": 0.5}).replace("0.5", value))


def test_each_row_keeps_the_descriptions_that_it_was_shown(read):
    dear = {"item.price": 40}
    assert read(MULTI).candidates == [{"hat": {"item.price": p}, "bag": dear} for p in (9.5, 8)]
    assert read(MULTI.replace("hat", "bag")).actions == [1, 0]  # tags that repeat name nothing


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("| a\n7:0:0.5 | b\n\n7:0:0.5 | a\n| b\n", [1, 0]),
        ("| a\n0:0:0.5 | b", [1]),
        ("1:0:0.5 | a\n\n2:0:0.5 | b\n\n", [1, 2]),
        ("0:0:0.5 | a\n2:0:0.5 | b\n", [0, 2]),
    ],
)
def test_the_layout_is_told_without_a_shared_line(read, text, actions):
    assert read(text).actions == actions


def test_numbered_actions_may_be_named_and_offered_in_part(read):
    log = read("1 3:0:0.5 | a\n2:0:0.5 | a\n", arms=["a", "b", "c", "d"])
    assert (log.actions, log.available) == (["c", "b"], [("a", "c"), ("a", "b", "c", "d")])
    with pytest.raises(ValueError, match="from 1 to 3, but arms lists 'a', 'b'"):
        read("3:0:0.5 | a\n", arms=["a", "b"])
    with pytest.raises(ValueError, match="this log describes its actions"):
        read(MULTI, arms=["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        SINGLE + "| a\n1:0:0 | a\n",
        MULTI + "\n| a\n| b\n\nshared | a\n| b\n",
        DSJSON + event(_skipLearn=True) + event(_label_cost=None, _label_probability=None),
    ],
)
def test_unlabelled_examples_are_skipped_and_counted(read, text):
    with pytest.warns(UserWarning, match="skipped 2 examples"):
        assert [*read(text).rewards] == [1, -0.5]


def test_an_event_keeps_its_time_and_stands_for_those_dropped(read):
    stamps = ["2024-04-18T12:00:00.2500000Z", "2024-04-18 14:00:01+02:00"]
    log = read(event(pdrop=0.75, Timestamp=stamps[0]) + event(Timestamp=stamps[1]))
    assert ([*log.weights], [*log.times]) == ([4, 1], [1713441600.25, 1713441601])
    assert [*log[1:].weights] == [1]
    with pytest.warns(UserWarning, match="line 2 has no Timestamp"):
        assert read(event(Timestamp=stamps[0]) + event(Timestamp="noon")).times is None


def test_losses_get_a_range_that_ends_at_zero(read):
    assert read("1:1:1 |\n2:0:1 |\n")._reward_range == (-1, 0)
    assert read("1:-1:1 |\n2:0:1 |\n")._reward_range == (0, 1)
    with pytest.raises(ValueError, match="line 2: the cost 0.5 is the reward -0.5"):
        read(SINGLE, reward_range=(0, 1))


@pytest.mark.parametrize(
    ("before", "line", "message"),
    [
        (SINGLE, "1:1:0.5 2:2 | a", "several costs"),
        (SINGLE, "1:1:0.5 2:2:0.5 | a", "several costs"),
        (SINGLE, "1 1:1:0.5 | a", "--eval"),
        (SINGLE, "-1 | a", "not a contextual-bandit label"),
        (SINGLE, "1:0:1.5 | a", "probability must be"),
        (SINGLE, "1:nan:0.5 | a", "cost must be"),
        (SINGLE, "1:0:0,5 | a", "not a contextual-bandit label"),
        (SINGLE, "10001:0:0.5 | a", "beyond 10000"),
        (SINGLE, "1:0:0.5| a", "touches the bar"),
        (SINGLE, "1:0:0.5\t| a", "a tab follows"),
        (SINGLE, "1:0:0.5 | a:1,5", "'a:1,5' is not a number"),
        (SINGLE, "1:0:0.5 | a:inf", "at most 1e"),
        (SINGLE, "1:0:0.5 |u:x a", "not a namespace"),
        (SINGLE, "1:0:0.5 | a\r2:0:0.5 | b", "must end with"),
        (SINGLE, "1:0:0.5 | " + "a" * 1001 + ":1", "over 1000 bytes"),
        (SINGLE, "action,reward", "not a VW example"),
        (MULTI, "0:0:0.5 | a", "second label"),
        (MULTI, "shared | a", "must start its example"),
        (MULTI + "\n", "shared | a", "followed by actions"),
        ("", "ccb shared | a", "--ccb_explore_adf"),
        ("", "slates shared 0.8 | a", "--slates"),
        ("", "ca 1:0.5:0.1 | a", "--cats"),
        (DSJSON, event()[:-9] + "\n", "one JSON object"),
        (DSJSON, "[1]", "must be a JSON object"),
        (DSJSON, event(_labelIndex=2), "from 0 to 1"),
        (DSJSON, event(_label_probability=None), "a label needs"),
        (DSJSON, event(_label_cost="1"), "must be a number"),
        (DSJSON, event(pdrop=1), "'pdrop' must be"),
        (DSJSON, event(_outcomes=[]), "conditional contextual"),
        (DSJSON, event(_multi=[]), "--json"),
        (DSJSON, event(c={"a": 1}), "others only number them"),
        (DSJSON, event(c={"a": [[1]]}), "array within an array"),
        (DSJSON, '{"c":' * 70 + "1" + "}" * 70, "nested"),
        (DSJSON, '{"c":' * 100_000 + "\n", "nested"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_not_read_is_refused_by_name_and_line(read, before, line, message):
    number = before.count("\n") + 1
    with pytest.raises(ValueError, match=f"log: line {number}: .*{message}") as refusal:
        read(before + line)
    assert len(str(refusal.value).partition("log: ")[2]) < 250


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "log", "none of its 0 examples"),
        ("1 | a\n3 | b\n", "log", "none of its 2 examples has a contextual-bandit label"),
        (gzip.compress(SINGLE.encode()), "log", "end its name in .gz"),
        (gzip.compress(SINGLE.encode())[:-9], "log.gz", "damaged"),
        (SINGLE.encode("utf-16"), "log", "not UTF-8"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_log_is_refused(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("text", "is_vw"),
    [
        *((text, True) for text in (SINGLE, MULTI, "\ufeff" + DSJSON, "| a\n1 2:0:1e-3 t| a")),
        ("ccb shared | a\n", True),
        ("|user id|action|reward\n0|u 1|a|1\n", False),
        ("12:30:01 | ca | 1 | 0.5\nca | 12:30:00 | 1 | 0.5\n", False),
        ('{"a": 1}\that\t1\t0.5\n', False),
    ],
)
def test_a_vw_log_is_told_from_a_table(tmp_path, text, is_vw):
    (tmp_path / "log").write_text(text, encoding="utf-8")
    assert vw.looks_like_vw(tmp_path / "log") == is_vw


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(vw, "BLOCK_BYTES", 10)
    monkeypatch.setattr(vw, "MAX_LINE_BYTES", 100)
    with pytest.raises(ValueError, match="line 3: a line must be at most 100 bytes"):
        read(SINGLE + "1:0:1 |" + " a" * 100)


PIECES = [*" \t\n\r|:='\"{}[],.-019e\0é", "shared", "nan", "1e999", "0:1:0.5", '"_multi":', "null"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=500)
@given(
    st.sampled_from([SINGLE, MULTI, DSJSON]),
    st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 3), st.sampled_from(PIECES)), max_size=4
    ),
)
def test_a_damaged_log_is_refused_or_sound(read, text, edits):
    for place, length, piece in edits:
        place %= len(text)
        text = text[:place] + piece + text[place + length :]
    try:
        log = read(text)
    except ValueError as error:
        assert "log: " in str(error)
        return
    assert np.isfinite(log.encode()).all() and np.isfinite(log.rewards).all()
    assert ((log.probabilities > 0) & (log.probabilities <= 1)).all()
    assert all(
        arm in offer
        for arm, offer in zip(log.actions, log.available or [log.arms] * len(log), strict=True)
    )


CHECKPOINT = '[{"partition":"0","offset":"1024"}]\n'


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (CHECKPOINT + DSJSON + CHECKPOINT, "2 checkpoint lines"),
        (DSJSON + event()[:30], "1 line, the last"),
        ((DSJSON + '{"c":{"city":"é').encode()[:-1], "1 line, the last"),
    ],
    ids=["checkpoints", "cut", "cut in a character"],
)
def test_lines_that_are_no_events_are_counted(read, content, count):
    with pytest.warns(UserWarning, match=f"skipped {count}"):
        assert read(content).rewards.tolist() == read(DSJSON).rewards.tolist()


def test_a_log_from_apprentice_mode_is_refused(read):
    assert len(read(event(_original_label_cost=-1))) == 1
    with pytest.raises(ValueError, match=r"line 2: .*apprentice mode"):
        read(event() + event(_original_label_cost=0))
