"""`nb.compare` on more than one core."""

import functools

import neuralbandit as nb
from bench.harness.measurements import Figures, measurement
from bench.harness.timing import seconds
from bench.problems.tables import read_covertype


@measurement(quick={"rounds": 100, "seeds": 1}, timed=True)
def workers(rounds: int = 250_000, seeds: int = 10) -> Figures:
    """Two workers against one, their start included: NeuralBandit2 and LinUCB on Covertype."""
    X, y = (array[: 100 * rounds] for array in read_covertype("binned"))
    make_stream = functools.partial(nb.Stream.from_labels, X, y, rounds=rounds)
    policies, regrets = {"NeuralBandit2": nb.NeuralBandit2, "LinUCB": nb.baselines.LinUCB}, []

    def compare(n_jobs: int) -> None:
        comparison = nb.compare(policies, make_stream, seeds=seeds, n_jobs=n_jobs, progress=False)
        regrets.append([result.regret for results in comparison.values() for result in results])

    gain = seconds(compare, 1) / seconds(compare, 2)
    assert regrets[0] == regrets[1], "the number of workers changed the results"
    return {"gain": f"{gain:.2f}", "runs": str(len(regrets[0]))}
