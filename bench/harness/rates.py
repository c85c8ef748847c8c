"""This machine's rates for the things that a round is made of, on the instruction set in use."""

import ctypes
import functools
import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

import neuralbandit as nb
from bench.harness.results import ROOT
from bench.harness.timing import seconds

_EIGEN = Path(sysconfig.get_path("purelib")) / "cmeel.prefix" / "include" / "eigen3"
_FLAGS = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mavx512dq", "-mfma"]}
_IN_FIRST_CACHE = 16 * 1024
_VALUES_PER_TIMING = 30_000_000


@functools.cache
def kernels() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "rates.so"
        command = [os.environ.get("CXX", "c++"), "-std=c++17", "-O3", "-w", "-shared", "-fPIC"]
        command += [*_FLAGS.get(nb.simd(), []), f"-I{ROOT / 'cpp'}", f"-I{_EIGEN}"]
        subprocess.run([*command, Path(__file__).with_suffix(".cpp"), "-o", library], check=True)
        return ctypes.CDLL(str(library))


def seconds_per_value(kernel: str, working_set: int = _IN_FIRST_CACHE) -> float:
    """For "multiply_add", "sigmoids", "reads" or "updates" of float32s, over so many bytes."""
    function = getattr(kernels(), kernel)
    function.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
    function.restype = ctypes.c_int64
    size = working_set // 64 * 16
    memory = np.full(size + 16, 0, dtype=np.float32)
    aligned = memory.ctypes.data + -memory.ctypes.data % 64
    passes, values_a_pass = max(1, _VALUES_PER_TIMING // size), function(aligned, size, 1)
    return seconds(function, aligned, size, passes) / (passes * values_a_pass)
