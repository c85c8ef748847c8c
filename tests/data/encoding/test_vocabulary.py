"""Positions go to what recurs, and come back from what has gone."""

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._data.encoding import NamedPolicy


def teach(agent, contexts):
    for context in contexts:
        agent.reward(agent.choose(context).id, 1)
    return agent._copy_policy().engine


def positions(engine, contexts):
    return [tuple(np.flatnonzero(engine.vocabulary().encode(context))) for context in contexts]


def agent_of(n_features):
    return nb.Agent(["a", "b"], seed=0, n_features=n_features, policy=nb.baselines.Banditron)


def test_thousands_of_categories_get_positions_beside_ids():
    agent, shops = agent_of(16_384), np.random.default_rng(0).integers(2000, size=20_000)
    contexts = ({"shop": f"s{shop}", "id": f"i{n}", f"key_{n}": 1} for n, shop in enumerate(shops))
    found = positions(teach(agent, contexts), [{"shop": f"s{shop}"} for shop in range(2000)])
    assert len(set(found)) > 1980
    assert max(max(found)) < 2200
    assert agent.stats().sharing == 0


def test_positions_pass_from_values_that_have_gone_to_new_ones():
    agent = agent_of(64)
    for era in range(6):
        contexts = [{"story": f"{era}-{n}"} for n in range(40)]
        found = positions(teach(agent, contexts * 50), contexts)
        assert len(set(found)) == 40 and max(max(found)) < 56


def test_stats_say_when_values_share_weights():
    agent = agent_of(64)
    engine = teach(agent, [{"shop": f"s{n}"} for n in range(100)] * 20)
    assert 20 < agent.stats().sharing < 80
    assert all(positions(engine, [{"shop": f"s{n}"} for n in range(100)]))


def test_a_missing_number_is_told_from_zero():
    engine = teach(agent_of(64), [{"age": 0}, {"age": None}, {"age": 30}] * 5)
    assert positions(engine, [{"age": 0}]) != positions(engine, [{"age": float("nan")}])


def test_a_vector_of_another_length_is_another_feature():
    short, usual = {"taste": [0.5]}, {"taste": [0.5] * 8}
    engine = teach(agent_of(64), [short] + [usual] * 3)
    for reloaded in (
        engine,
        NamedPolicy.loaded(agent_of(64)._copy_policy().policy, engine.write(False)).engine,
    ):
        one, eight = positions(reloaded, [short, usual])
        assert (len(one), len(eight), len({*one, *eight})) == (1, 8, 9)


@pytest.mark.parametrize(
    ("taught", "served", "same_as"),
    [
        (["10115", "A1"], 10115, "10115"),
        (["10115", "A1"], 10115.0, "10115"),
        (["01067"], 1067, "01067"),
        ([10115, 20095] * 5, "20095", 20095),
        (["A1", "B2", 7, 7], "7", 7),
        (["no", "yes"], True, "yes"),
        (["f", "t", "unknown"], False, "f"),
        ([False, True] * 5, "true", True),
        ([False, True] * 5, "Yes", True),
    ],
)
def test_a_key_keeps_the_kind_that_it_is_known_by(taught, served, same_as):
    vocabulary = teach(agent_of(64), [{"code": one} for one in taught]).vocabulary()
    expected = vocabulary.encode({"code": same_as})
    assert vocabulary.encode({"code": served}).tolist() == expected.tolist()
    assert expected[:56].any()


@pytest.mark.parametrize(
    ("slips", "usual", "largest"),
    [([10115], ["10115", "20095"], 1), (["unknown"] * 20, [31, 45], 45)],
)
def test_a_slip_at_the_start_does_not_decide_a_keys_kind(slips, usual, largest):
    engine = teach(agent_of(64), [{"key": one} for one in slips + usual * 20])
    assert engine.vocabulary().encode({"key": usual[1]}).max() == largest


@pytest.mark.parametrize(("taught", "served"), [(["F", "M"], 0), ([2, 3] * 5, "T")])
def test_a_letter_alone_is_no_flag(taught, served):
    vocabulary = teach(agent_of(64), [{"code": one} for one in taught]).vocabulary()
    assert not vocabulary.encode({"code": served})[:56].any()


def test_only_learning_changes_it_and_it_holds_no_text():
    agent = agent_of(64)
    before = teach(agent, [{"country": "France"}] * 3).write(False)
    for _ in range(3):
        agent.choose({"country": "Japan"})
    assert agent._copy_policy().engine.write(False) == before
    assert b"France" not in before and b"country" not in before


def test_the_order_of_a_dict_changes_nothing():
    context = {"b": 2.0, "a": 1.0, "d": "x", "c": ["z", "y"]}
    engines = [teach(agent_of(64), [one]) for one in (context, dict(reversed(context.items())))]
    assert engines[0].write(False) == engines[1].write(False)
