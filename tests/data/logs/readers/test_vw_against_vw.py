"""The same text through Vowpal Wabbit's own parser."""

import gzip
import re
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuralbandit as nb

vowpalwabbit = pytest.importorskip("vowpalwabbit")

SINGLE, MULTI, DSJSON = "--cb 9", "--cb_explore_adf", "--cb_explore_adf --dsjson"
SAMPLES = {
    "cb_explore_cover.dat": SINGLE,
    "cb_eval": SINGLE,
    "cb_test.ldf": MULTI,
    "cb_test_non_binary_costs.ldf": MULTI,
    "cb_adf_sm.data": MULTI,
    "cb_load.dat": MULTI,
    "dsjson_cb.json": DSJSON,
    "cb_simple_pdrop.json": DSJSON,
}


def as_vw_reads(text, flags):
    """Of each labelled example: action, cost, probability, and the sum of each line's values."""
    workspace = vowpalwabbit.Workspace(f"{flags} --noconstant --quiet")
    rows, unlabelled = [], 0
    for written in re.split(r"\n\s*\n" if flags == MULTI else "\n", text.strip("\n")):
        parsed = workspace.parse(written)
        sums, label = [] if flags != MULTI or written.startswith("shared") else [0], None
        for line in parsed if isinstance(parsed, list) else [parsed]:
            sums.append(sum(value for _, value in line.iter_features()))
            for entry in line.get_label(vowpalwabbit.LabelType.CONTEXTUAL_BANDIT).costs:
                if entry.probability > 0:
                    action = entry.action if flags == SINGLE else len(sums) - 2
                    label = [action, entry.cost, entry.probability]
        workspace.finish_example(parsed)
        rows += [[*label, *sums]] if label else []
        unlabelled += not label
    workspace.finish()
    return rows, unlabelled


def total(features):
    values = features.values()
    return sum(1 if isinstance(v, str) else len(v) if isinstance(v, list) else v for v in values)


def check(path, text, flags):
    expected, unlabelled = as_vw_reads(text, flags)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        log = nb.Log.from_vw(path)
    assert [int(str(note.message).split()[1]) for note in notes] == [unlabelled][: bool(unlabelled)]
    assert len(log) == len(expected)
    for row, (action, context) in enumerate(zip(log.actions, log.contexts, strict=True)):
        offer = {} if flags == SINGLE else log.candidates[row]
        place = list(offer).index(action) if offer else action
        ours = [place, -log.rewards[row], log.probabilities[row], total(context)]
        np.testing.assert_allclose([*ours, *map(total, offer.values())], expected[row], 1e-5, 1e-4)


@pytest.mark.parametrize(("name", "flags"), SAMPLES.items())
def test_vws_own_samples_read_as_it_reads_them(shared_data, name, flags):
    path = shared_data / "vw" / f"{name}.gz"
    check(path, gzip.decompress(path.read_bytes()).decode(), flags)


def test_the_sample_with_several_costs_is_refused(shared_data):
    with pytest.raises(ValueError, match="line 1: .*several costs"):
        nb.Log.from_vw(shared_data / "vw" / "cb_multi_cost.dat.gz")


NUMBERS = st.sampled_from(["1", "0", "-2", "+3", "0.25", ".5", "-.5", "5.", "1e1", "2.5E-2", "007"])
WORDS = ["a", "é", "12", "k=v", "k=w", "c:text", "x:{}", "y:{}", "k=u:{}", ":{}"]


@st.composite
def features(draw):
    text = ""
    for name in draw(
        st.lists(st.sampled_from(["", "u", "item", "s:0.5"]), min_size=1, unique=True)
    ):
        words = draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4, unique=True))
        gap = draw(st.sampled_from([" ", "  ", "\t"]))
        text += f"|{name} " + gap.join(word.format(draw(NUMBERS)) for word in words) + " "
    return text


@st.composite
def example(draw, flags):
    label = f":{draw(NUMBERS)}:{draw(st.sampled_from(['1', '0.5', '.125', '1e-3']))} "
    tag = draw(st.sampled_from(["", "t", "'t ", " "]))
    if flags == SINGLE:
        offered = draw(st.sampled_from(["", "1 ", "9 1 "]))
        return f"{offered}{draw(st.integers(2, 8))}{label}{tag}{draw(features())}\n"
    lines = draw(st.lists(features(), min_size=2, max_size=3))
    played = draw(st.integers(0, len(lines) - 1))
    lines[played] = f"{draw(st.integers(0, 3))}{label}{tag}{lines[played]}"
    shared = [f"shared {draw(features())}"] * draw(st.booleans())
    return "\n".join([*shared, *lines]) + "\n\n"


@pytest.mark.parametrize("flags", [SINGLE, MULTI])
@given(data=st.data())
def test_any_sound_text_reads_as_vw_reads_it(tmp_path_factory, flags, data):
    text = "".join(data.draw(st.lists(example(flags), min_size=1, max_size=3)))
    (path := tmp_path_factory.getbasetemp() / "sound.vw").write_text(text, encoding="utf-8")
    check(path, text, flags)
