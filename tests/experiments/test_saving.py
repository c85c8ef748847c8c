import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import neuralbandit as nb
from neuralbandit._experiments.comparison.storage import FORMAT
from neuralbandit._policies import file_format
from support import FIXTURES

FIXTURE = FIXTURES / "comparison_v1.nbr"


def test_a_saved_or_pickled_comparison_comes_back_whole(comparison, contents, tmp_path):
    comparison.save(tmp_path / "saved")
    for copy in (nb.Comparison.load(tmp_path / "saved"), pickle.loads(pickle.dumps(comparison))):
        assert contents(copy) == contents(comparison)
        assert str(copy) == str(comparison)


def test_the_first_releases_file_opens():
    loaded = nb.Comparison.load(FIXTURE)
    assert loaded.to_frame()[["policy", "seed", "rounds", "total_reward"]].values.tolist() == [
        ["nb3", 0, 20, 2.0],
        ["nb3", 1, 20, 4.0],
        ["exp3", 0, 20, 5.0],
        ["exp3", 1, 20, 7.0],
    ]
    assert loaded["exp3"][1].mean_reward(last=10) == 0.4
    legend = loaded.plot_models("nb3", ax=Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [
        "hidden 2, rate 0.1",
        "hidden 3, rate 1",
        "drift",
    ]


def test_other_files_are_refused(tmp_path):
    whole = FIXTURE.read_bytes()
    header, state = file_format.unpack(whole, FORMAT)
    newer = file_format.pack(header, bytes(state), FORMAT._replace(version=2))
    for data, message in [
        (b"", "not a saved neuralbandit comparison"),
        ((FIXTURES / "neuralbandit1_v1.nb").read_bytes(), "not a saved neuralbandit comparison"),
        (whole[:-1], "truncated"),
        (b"".join(newer), "upgrade"),
    ]:
        (tmp_path / "file").write_bytes(data)
        with pytest.raises(ValueError, match=message):
            nb.Comparison.load(tmp_path / "file")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2)


@settings(max_examples=200)
@given(data=st.data())
def test_damage_behind_a_valid_checksum_is_refused_or_harmless(tmp_path_factory, data):
    header, view = file_format.unpack(FIXTURE.read_bytes(), FORMAT)
    state = bytearray(view)
    if data.draw(st.booleans()):
        entry = data.draw(st.sampled_from(header["runs"]))
        entry[data.draw(st.sampled_from(list(entry)))] = data.draw(SCALARS | st.lists(SCALARS))
    else:
        state[data.draw(st.integers(0, len(state) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(b"".join(file_format.pack(header, bytes(state), FORMAT)))
    try:
        loaded = nb.Comparison.load(path)
    except ValueError as error:
        assert str(error).startswith("cannot load")
    else:
        assert "nan" not in str(loaded)
