import pytest

from neuralbandit._base import limits

V1, V2, NO_LIMIT = "memory.limit_in_bytes", "memory.max", 2**63 - 4096


@pytest.mark.parametrize(
    ("own_groups", "files"),
    [
        ("0::/", {V2: 1000}),
        ("0::/a/b", {f"a/b/{V2}": 1000, f"a/{V2}": 2000}),
        ("0::/a/b", {f"a/b/{V2}": "max", f"a/{V2}": 1000, f"other/{V2}": 10}),
        ("5:cpu:/\n4:memory:/a\n0::/", {f"memory/a/{V1}": 1000, f"memory/{V1}": NO_LIMIT}),
        ("4:memory:/docker/a:b", {f"memory/{V1}": 1000}),
    ],
    ids=["container", "own group", "group above", "version 1", "version 1 in a container"],
)
def test_the_tightest_control_group_sets_the_limit(tmp_path, monkeypatch, own_groups, files):
    for name, content in {"own": own_groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    assert limits.memory_limit.__wrapped__() == 800


def test_without_control_groups_the_machine_sets_it(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "absent")
    assert 1e8 < limits.memory_limit.__wrapped__() < 1e14
