"""The module built from this folder, for the instruction set in use. It is never shipped."""

import pytest

import neuralbandit as nb

probes = pytest.importorskip(
    f"neuralbandit._core._probes_{nb.simd()}",
    reason="built without NEURALBANDIT_PROBES, which scripts/test turns on",
)
