import copy
import json
import pickle
import re

import pytest

import neuralbandit as nb
from neuralbandit._policies import file_format
from support import future, play


@pytest.fixture
def saved(policy, in_core, tmp_path):
    if not in_core:
        with pytest.raises(TypeError, match="written in Python"):
            policy.save(tmp_path / "policy")
        pytest.skip("a policy written in Python is not saved")
    policy.add_arm()
    policy.reset_arm(0)
    policy.save(tmp_path / "policy")
    return tmp_path / "policy"


def test_a_loaded_policy_goes_on_as_if_never_stopped(policy, saved):
    loaded = nb.load(saved)
    assert (type(loaded), loaded.config) == (type(policy), policy.config)
    assert play(loaded, 500) == play(policy, 500)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alike_and_apart(policy, clone):
    twin = clone(policy)
    assert play(twin, 200) == play(policy, 200)
    before = future(policy)
    play(twin, 10)
    assert future(policy) == before


def test_the_config_is_plain_data(policy):
    assert json.loads(json.dumps(policy.config)) == policy.config


def test_any_newer_section_says_to_upgrade(saved):
    header, view = file_format.unpack(saved.read_bytes())
    state = bytes(view)
    # A section starts with the length of its name, the name, and a small version.
    starts = re.finditer(rb"(?s)(?=([\x03-\x28])\0\0\0([A-Za-z][\w ]+)[\x01-\x08]\0\0\0)", state)
    sections = {found[2].decode(): found.end(2) for found in starts if found[1][0] == len(found[2])}
    assert "policy" in sections and len(sections) > 1
    for name, at in sections.items():
        newer = state[:at] + bytes([state[at] + 1]) + state[at + 1 :]
        saved.write_bytes(b"".join(file_format.pack(header, newer)))
        with pytest.raises(ValueError, match=f"section '{name}' .* upgrade neuralbandit$"):
            nb.load(saved)


def test_a_truncated_or_altered_file_is_refused(saved):
    whole = saved.read_bytes()
    for at in (0, 5, 9, 13, 30, len(whole) // 2, len(whole) - 1):
        altered = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for damaged in (whole[:at], altered):
            saved.write_bytes(damaged)
            with pytest.raises(ValueError, match="not a saved|truncated"):
                nb.load(saved)
