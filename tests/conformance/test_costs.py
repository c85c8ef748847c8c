"""What a round and a new arm cost, counted in allocations and in Python calls, and never timed."""

import ctypes
import json
import os
import pickle
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import neuralbandit as nb
from neuralbandit._core import core
from neuralbandit._simulation.blocks import check_block
from support import N_ARMS, problem

ROUNDS = 2000
SETTLED = 8200  # until then, AdaptiveBandit may learn its first rounds again
END = SETTLED + ROUNDS


class Rounds(nb.Stream):
    """One block, so that only the number of rounds differs between two of these."""

    def __init__(self, size, ranked, described):
        (contexts, labels), fields = problem(size), {}
        if ranked:
            fields = {"attention": [1, 0.5], "delays": np.full(size, 5)}
        if described:
            fields |= {"candidates": np.eye(N_ARMS), "names": np.arange(N_ARMS)}
        self.block = nb.Block(contexts, np.eye(N_ARMS)[labels], **fields)

    def blocks(self):
        yield self.block


def count_allocations(make, in_core, described):
    """Runs in the process that has the counter."""
    counter = (ctypes.c_size_t * 2).in_dll(ctypes.CDLL(None), "allocated")

    def spent(work):
        before = np.array(counter[:])
        work()
        return (counter[:] - before).tolist()

    def bytes_to_add(count):
        policy = make()
        return spent(lambda: [policy.add_arm() for _ in range(count)])[1]

    def calls_in_settled_rounds(*kind):
        policy, loop = make(), core.RoundLoop()
        block = check_block(Rounds(END, *kind).block, N_ARMS)
        slots = (END, 1 if block.attention is None else block.attention.shape[1])
        records = *np.empty((2, END)), np.empty(slots, np.int64), *np.empty((2, *slots))
        played, calls = [0], 0

        def play_until(end):
            played[0] = loop.play(policy._engine, block, played[0], end, records)

        while played[0] < SETTLED:
            play_until(SETTLED)
        for_no_round = spent(lambda: play_until(played[0]))[0]
        while played[0] < END:
            calls += spent(lambda: play_until(END))[0] - for_no_round
        return calls

    kinds = [(False, False), (True, described)] if in_core else []
    return {
        "arms": [bytes_to_add(200), bytes_to_add(2000)],
        "rounds": [calls_in_settled_rounds(*kind) for kind in kinds],
        "control": spent(lambda: [np.ones(1000) for _ in range(ROUNDS)])[0],
    }


@pytest.fixture(scope="module")
def allocations(tmp_path_factory):
    """`count_allocations`, in one process for all the policies."""
    if platform.libc_ver()[0] != "glibc" or "LD_PRELOAD" in os.environ:
        pytest.skip("the counter stands in front of glibc's allocator")
    library = tmp_path_factory.mktemp("counter") / "counter.so"
    source = Path(__file__).with_name("count_allocations.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    added = {"LD_PRELOAD": str(library), "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, __file__], env=os.environ | added, **pipes) as counting:

        def ask(*arguments):
            pickle.dump(arguments, counting.stdin)
            counting.stdin.flush()
            answer = json.loads(counting.stdout.readline())
            assert "error" not in answer, answer["error"]
            return answer

        yield ask


def test_a_settled_round_allocates_nothing_and_a_new_arm_only_its_share(
    allocations, make, in_core, takes_candidates
):
    counts = allocations(make, in_core, takes_candidates)
    assert counts["control"] >= ROUNDS
    # What a policy keeps may double a few times.
    assert max(counts["rounds"], default=0) < ROUNDS / 100, counts
    # Ten times the arms: a hundred times the bytes if each new arm copied the others.
    assert counts["arms"][1] < 25 * counts["arms"][0], counts


@pytest.mark.parametrize("ranked", [False, True])
def test_no_python_runs_for_a_round(make, in_core, takes_candidates, ranked):
    calls = []

    def count_calls(size):
        policy, stream = make(), Rounds(size, ranked, ranked and takes_candidates)
        calls.clear()
        sys.setprofile(lambda *_: calls.append(None))
        try:
            nb.run(policy, stream)
        finally:
            sys.setprofile(None)
        return len(calls)

    size = ROUNDS if in_core else 20
    count_calls(size)  # fills the caches
    assert (count_calls(2 * size) - count_calls(size) < size / 2) == in_core


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        try:
            print(json.dumps(count_allocations(*pickle.load(sys.stdin.buffer))), flush=True)
        except Exception as error:
            print(json.dumps({"error": repr(error)}), flush=True)
