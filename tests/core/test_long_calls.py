"""Calls that release the GIL: matrices scored in slices, signals, and threads left at exit."""

import numpy as np
import pytest
from scipy import sparse

import neuralbandit as nb
from support import N_ARMS, N_FEATURES, problem, run_python


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_matrix])
def test_a_long_matrix_scores_as_its_rows_do(form):
    policy, contexts = nb.NeuralBandit1(N_FEATURES, N_ARMS, seed=0), problem(1025)[0]
    expected = [policy.scores(x) for x in contexts]
    np.testing.assert_allclose(policy.scores(form(contexts)), expected, atol=1e-5)
    for row in (1024, 700):
        contexts[row, 2] = np.nan
        with pytest.raises(ValueError, match=f"feature 2 of row {row} is NaN"):
            policy.probabilities(form(contexts))


ENDLESS_SCORES = """
import signal
import numpy as np
import neuralbandit as nb
policy = nb.NeuralBandit1(100_000, 1, hidden=1)
contexts = np.broadcast_to(np.zeros(100_000, np.float32), (10**7, 100_000))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
policy.scores(contexts)
"""


def test_ctrl_c_stops_the_scoring_of_a_huge_matrix():
    assert "KeyboardInterrupt" in run_python("-c", ENDLESS_SCORES).stderr


BUSY_DAEMONS = """
import threading
import numpy as np
import neuralbandit as nb
policy, contexts, started = nb.NeuralBandit2(5, 3), np.ones((100, 5)), threading.Event()
def score():
    while True:
        policy.scores(contexts)
        started.set()
for _ in range(2):
    threading.Thread(target=score, daemon=True).start()
started.wait()
"""


def test_python_exits_cleanly_while_daemon_threads_use_a_policy():
    done = run_python("-c", BUSY_DAEMONS)
    assert (done.returncode, done.stderr) == (0, "")
