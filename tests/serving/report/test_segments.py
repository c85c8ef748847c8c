import re
from types import SimpleNamespace

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._serving.report import segments

ARMS = ["shoes", "bags", "hats"]
ROWS = 6000
NO_DIFFERENCE = "The results do not show that any group of visitors needs a different option."


@pytest.fixture
def shop(report_on):
    """Each visitor mostly `gets` an arm, and their `best` one clicks four times as often."""

    def shop(values, gets, best=None, keenness=1, pay=lambda clicks: clicks, **columns):
        rng, rows = np.random.default_rng(1), len(values)
        noise = zip(rng.choice(list("xyz"), rows).tolist(), rng.random(rows).tolist(), strict=True)
        contexts = [
            {"kind": kind, "size": size, "id": f"u{row}", **values[row]}
            for row, (kind, size) in enumerate(noise)
        ]
        arms = np.where(rng.random(rows) < 0.7, gets, rng.integers(3, size=rows))
        rates = keenness * np.where(arms == (gets if best is None else best), 0.2, 0.05)
        rewards = pay(1.0 * (rng.random(rows) < rates))
        columns = {"probabilities": np.where(arms == gets, 0.8, 0.1), **columns}
        return report_on(rewards, arms=arms, arm_names=ARMS, contexts=contexts, **columns)

    return shop


def rules(report):
    return {segment.rule: segment.arm for segment in report.segments}


def in_turn(*contexts, rows=ROWS):
    """The contexts over and over, and which one each row has."""
    turns = np.arange(rows) % len(contexts)
    return [contexts[turn] for turn in turns], turns


def test_rules_are_in_the_users_keys_and_values(shop):
    rng = np.random.default_rng(0)
    countries, ages = rng.choice(["FR", "DE"], ROWS), rng.integers(18, 50, ROWS)
    people = [{"country": c, "age": a} for c, a in zip(countries, ages.tolist(), strict=True)]
    report = shop(people, np.select([countries == "DE", ages < 30], [0, 1], 2))
    assert [(s.rule, s.arm, s.share, s.arm_share) for s in report.segments] == [
        (rule, arm, pytest.approx(share, abs=0.03), pytest.approx(0.8, abs=0.04))
        for rule, arm, share in [
            ("country is DE", "shoes", 1 / 2),
            ("country is FR and age >= 30", "hats", 20 / 64),
            ("country is FR and age < 30", "bags", 12 / 64),
        ]
    ]
    assert list(report.features) == ["country", "age"]
    assert sum(report.features.values()) == pytest.approx(1)
    assert "country is FR and age < 30: bags" in str(report)
    assert "country is FR and age &lt; 30" in report.to_html()


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ({"a": {"b": True}}, {"a": {"b": False}}, ["a.b is true", "a.b is false"]),
        ({"a": "007"}, {"a": None}, ["a is 007", "a is missing"]),
        ({"a": 5}, {}, ["a is not missing", "a is missing"]),
        ({"a": -0.3}, {"a": 0.2}, ["a < 0", "a >= 0"]),
        ({"a": 0}, {"a": 1}, ["a < 1", "a >= 1"]),
        ({"a": "10"}, {"a": 31}, ["a < 30", "a >= 30"]),
        ({"a": ""}, {"a": "x or y"}, ["a is ''", "a is 'x or y'"]),
        ({"a": "missing"}, {}, ["a is 'missing'", "a is missing"]),
        (
            {"a": {"date": "2026-03-02"}},
            {"a": {"date": "2026-03-09"}},
            ["a < 2026-03-05", "a >= 2026-03-05"],
        ),
        ({"a": ["x", "y"]}, {"a": ["y"]}, ["a has x", "a lacks x"]),
        ({"a": [{"b": "x"}, {"c": 1}]}, {"a": [{"c": 1}]}, ["a.b has x", "a.b lacks x"]),
        ({"a": [1, 10]}, {"a": [1, 31]}, ["a[1] < 30", "a[1] >= 30"]),
        (
            {"a": {"datetime": "2026-03-02T01:00:00+02:00"}},
            {"a": {"datetime": "2026-03-02T23:00:00+00:00"}},
            ["the day of a is Sunday", "the day of a is Monday"],
        ),
    ],
)
def test_each_kind_of_value_makes_a_rule(shop, first, second, said):
    assert rules(shop(*in_turn(first, second))) == dict(zip(said, ARMS, strict=False))


def test_a_range_has_both_its_ends(shop):
    people, turns = in_turn({"age": 15}, {"age": 20}, {"age": 60}, {})
    said = rules(shop(people, np.array([0, 1, 2, 2])[turns]))
    assert said == {"age < 20": "shoes", "age >= 20 and age < 50": "bags"} | {
        "(age >= 50, or is missing)": "hats"
    }


def test_choices_that_the_rewards_do_not_bear_out_are_no_segments(shop):
    people, turns = in_turn({"member": True}, {"member": False})
    report = shop(people, turns, best=0, keenness=1 + 3 * turns)
    assert (report.segments, report.features) == ([], {})
    assert NO_DIFFERENCE in str(report) and NO_DIFFERENCE in report.to_html()


def test_an_arm_is_not_credited_with_a_good_season(shop):
    people, turns = in_turn({"country": "FR"}, {"country": "DE"})
    is_late = np.arange(ROWS) > ROWS / 2
    assert not shop(people, turns ^ ~is_late, best=-1, keenness=1 + 9 * is_late).segments


def test_an_arm_is_not_credited_with_keen_visitors(report_on):
    rng = np.random.default_rng(0)
    side, is_keen = rng.integers(2, size=ROWS), rng.random(ROWS) < 0.8
    arms = np.where(rng.random(ROWS) < np.where(is_keen, 0.95, 0.5), side, 1 - side)
    people = [{"side": int(s), "keen": bool(k)} for s, k in zip(side, is_keen, strict=True)]
    clicks = rng.random(ROWS) < np.where(is_keen, 0.5, 0.02)
    assert not report_on(clicks, arms=arms, arm_names=ARMS, contexts=people).segments


def test_after_tastes_swap_the_latest_are_shown(shop):
    people, turns = in_turn({"country": "FR"}, {"country": "DE"})
    report = shop(people, turns ^ (np.arange(ROWS) > ROWS / 2))
    assert rules(report) == {"country is FR": "bags", "country is DE": "shoes"}


def test_segments_that_have_ended_are_not_shown(shop):
    people, turns = in_turn({"country": "FR"}, {"country": "DE"})
    assert not shop(people, np.where(np.arange(ROWS) < 0.8 * ROWS, turns, 2)).segments


def test_candidates_of_one_kind_pool_their_evidence(report_on):
    rng = np.random.default_rng(0)
    people, turns = in_turn({"fan": "sport"}, {"fan": "art"})
    suits = rng.random(ROWS) < 0.95
    arms = 2 * rng.integers(10, size=ROWS) + (turns == suits)
    clicks = rng.random(ROWS) < np.where(suits, 0.2, 0.05)
    assert report_on(clicks, arms=arms, arm_names=range(20), contexts=people).features == {"fan": 1}


def test_an_embedding_tells_segments_apart_though_no_element_does(shop):
    turns = np.arange(2000) % 2
    vectors = np.random.default_rng(0).normal(size=(2000, 128)).round(2)
    vectors[:, 32:] += turns[:, None]
    report = shop([{"prompt": vector} for vector in vectors.tolist()], turns)
    assert report.features == {"prompt": 1}
    assert all(segment.rule.startswith("component 1 of prompt") for segment in report.segments)


@pytest.mark.parametrize(("gains", "n_segments"), [((0.3, 0.05), 2), ((0.2, 0.2), 0)])
def test_a_budget_goes_to_those_who_gain_most(report_on, gains, n_segments):
    rng = np.random.default_rng(0)
    people, turns = in_turn({"country": "FR"}, {"country": "DE"})
    arms = np.where(rng.random(ROWS) < 0.8, turns, 1 - turns)
    clicks = rng.random(ROWS) < 0.1 + (arms == 0) * np.take(gains, turns)
    budgets = {"coupons": SimpleNamespace(price=0.06, costs={"shoes": 1})}
    report = report_on(clicks, budgets=budgets, arms=arms, arm_names=ARMS, contexts=people)
    assert len(report.segments) == n_segments


@pytest.mark.parametrize(("regulars", "n_segments"), [(99, 0), (100, 2)])
@pytest.mark.parametrize("values", [("gold", "plain"), (1, 0)])
def test_no_rule_describes_under_a_hundred_visitors(shop, values, regulars, n_segments):
    people, turns = in_turn(*({"tier": value} for value in values))
    visitors = np.where(turns, np.arange(ROWS) + regulars, np.arange(ROWS) // 2 % regulars)
    assert len(shop(people, turns, visitors=visitors).segments) == n_segments


def test_a_persons_value_is_never_named(shop):
    people, turns = in_turn({"mail": "none"}, {"mail": "ann@example.com"}, {"mail": None})
    report = shop(people, turns % 2, visitors=np.where(turns == 1, 0, np.arange(ROWS)))
    assert "ann@" not in report.to_html()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pay",
    [
        lambda clicks: clicks * np.random.default_rng(0).lognormal(3, 2, ROWS),
        lambda clicks: (clicks - 5) * 1e200,
        lambda clicks: np.where(np.arange(ROWS) % 5 < 2, clicks, np.nan),
    ],
    ids=["revenue", "penalties", "seldom graded"],
)
def test_any_reward_bears_segments_out(shop, pay):
    report = shop(*in_turn({"country": "FR"}, {"country": "DE"}), pay=pay)
    assert rules(report) == {"country is FR": "shoes", "country is DE": "bags"}


def test_a_sample_finds_the_same_shares(shop, monkeypatch):
    monkeypatch.setattr(segments, "MAX_ROWS", 3000)
    people, turns = in_turn({"new": True}, *[{"new": False}] * 3, rows=30_000)
    report = shop(people, turns > 0, keenness=np.where(turns, 0.5, 2))
    assert [s.share for s in report.segments] == pytest.approx([0.75, 0.25], abs=0.05)
    assert not shop(people, turns > 0, best=0, keenness=np.where(turns, 0.5, 2)).segments


def test_keys_and_values_stay_text(shop):
    report = shop(*in_turn({"<b>": "<script>x</script>"}, {"<b>": "\x1b[2J"}))
    assert "<b> is <script>x</script>" in rules(report)
    assert not re.search("<script|<b> is|\x1b", report.to_html()) and "\x1b" not in str(report)


def test_an_agent_reports_what_it_has_learnt():
    now, rng = 0, np.random.default_rng(0)
    agent = nb.Agent(ARMS, reward_window=5, clock=lambda: now, seed=0)
    winners = {"FR": "shoes", "DE": "bags", "US": "hats"}
    for country, draw in zip(rng.choice(list(winners), 4000), rng.random(4000), strict=True):
        now += 1
        choice = agent.choose({"country": str(country), "hour": int(rng.integers(24))})
        agent.reward(choice.id, draw < (0.5 if choice.arm == winners[country] else 0.1))
    assert rules(agent.report()) == {f"country is {key}": arm for key, arm in winners.items()}


def test_the_hold_out_is_evidence_where_the_agent_no_longer_explores(report_on):
    rng = np.random.default_rng(0)
    side, held = rng.integers(2, size=ROWS), rng.random(ROWS) < 0.2
    arms = np.where(held, rng.integers(2, size=ROWS), side)
    clicks = rng.random(ROWS) < np.where(arms == side, 0.2, 0.05)
    people = [{"country": ["FR", "DE"][each]} for each in side]
    report = report_on(clicks, arms=arms, arm_names=ARMS, contexts=people, held_out=held)
    assert rules(report) == {"country is FR": "shoes", "country is DE": "bags"}
    assert [segment.arm_share for segment in report.segments] == [1, 1]
