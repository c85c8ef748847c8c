import collections
import itertools

import numpy as np
import pytest

import neuralbandit as nb


def test_the_visits_are_the_rounds_that_run_plays():
    stream = nb.datasets.front_page(rounds=1500, seed=3)
    result = nb.run(nb.baselines.LinUCB(stream.n_features, stream.n_arms), stream, trace=True)
    visits = list(stream.visits())
    pages = [
        [list(visit.candidates)[column] for column in columns]
        for visit, columns in zip(visits, result.trace.arms, strict=True)
    ]
    shown = list(zip(visits, pages, strict=True))
    assert [visit.rewards(page) for visit, page in shown] == result.trace.rewards.tolist()
    assert sum(visit.regret(page) for visit, page in shown) == pytest.approx(result.regret)

    block, visit = list(stream.blocks())[-1], visits[-1]
    assert block.contexts[-1, -2:].tolist() == [visit.context["mobile"], visit.context["hour"]]
    numbers = [[each["age"], *each["embedding"]] for each in visit.candidates.values()]
    assert block.candidates[:, 8:].tolist() == numbers


def test_a_longer_stream_starts_alike_and_another_seed_does_not():
    def start(rounds, seed):
        block = next(nb.datasets.front_page(rounds=rounds, seed=seed).blocks())
        return [part[:20].tolist() for part in (block.means, block.rewards, block.delays)]

    assert start(20, 1) == start(10**12, 1) != start(20, 2)


def test_articles_last_a_day_and_a_day_has_ten_thousand_visits():
    blocks = list(nb.datasets.front_page(rounds=30_000).blocks())
    assert len(blocks) == 72
    assert sum(len(block.rewards) for block in blocks[:24]) == 10_000
    ages = collections.defaultdict(list)
    for block in blocks:
        assert len(block.names) == 100
        for name, age in zip(block.names, block.candidates[:, 8], strict=True):
            ages[name].append(age)
    assert all(ages[name] == list(range(24)) for name in range(100, 300))


def test_clicks_are_rare_late_and_daily_and_lower_slots_are_looked_at_less():
    stream = nb.datasets.front_page(rounds=10_000)
    blocks = list(stream.blocks())
    rates = [block.rewards.mean() for block in blocks]
    assert 0.005 < min(rates) < 0.6 * max(rates) < 0.05
    looks = np.vstack([block.attention for block in blocks]).mean(axis=0)
    np.testing.assert_allclose(looks, [1, 0.6, 0.35], atol=0.02)
    assert np.concatenate([block.delays for block in blocks]).mean() > 5
    visits = list(itertools.islice(stream.visits(), 2000))
    assert 80 < np.mean([visit.delay for visit in visits]) < 100
    assert np.diff([visit.time for visit in visits]).min() > 0


@pytest.mark.parametrize("numbers", [[1, 1], [1, 2, 3, 4], [1000]])
def test_an_impossible_page_is_refused(numbers):
    visit = next(nb.datasets.front_page().visits())
    with pytest.raises(ValueError, match="up to 3 different names"):
        visit.rewards([f"article {number}" for number in numbers])
