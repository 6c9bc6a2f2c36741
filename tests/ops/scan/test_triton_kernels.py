"""Checks of the GPU kernels that need no GPU. With one, test_operator.py runs them for real."""

import os
import subprocess
import sys

import pytest
import torch

from lliediff.ops.scan import operator, selective_scan

triton = pytest.importorskip("triton")
from lliediff.ops.scan import triton_kernels  # noqa: E402

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
pytestmark = pytest.mark.slow


if INTERPRETED:

    @pytest.mark.parametrize(
        "sizes",
        [
            {"batch": 2, "length": 71, "channels": 3, "directions": 2, "states": 2},
            {"batch": 1, "length": 1, "channels": 4, "directions": 1, "states": 1},
            {"batch": 1, "length": 33, "channels": 17, "directions": 1, "states": 1},
            {"batch": 1, "length": 66 * 32, "channels": 1, "directions": 1, "states": 1},  # two spans of chunks
        ],
    )
    def test_output_and_gradients(scan_inputs, assert_matches_float64, monkeypatch, sizes):
        monkeypatch.setattr(operator, "_kernels", lambda _: triton_kernels)
        inputs = scan_inputs(**sizes)
        inputs[4] /= 30  # a memory that spans many chunks
        assert_matches_float64(selective_scan, inputs)
        with torch.no_grad():
            torch.testing.assert_close(
                selective_scan(*inputs), selective_scan(*inputs, "reference"), rtol=1e-4, atol=1e-4
            )

else:

    def test_in_the_interpreter():
        """Triton reads its switch when it is first imported, so this file runs again in a fresh process."""
        command = [sys.executable, "-m", "pytest", "-q", "-m", "slow", "-p", "no:cacheprovider", __file__]
        process = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "TRITON_INTERPRET": "1"})
        assert "4 passed" in process.stdout, process.stdout + process.stderr

    @pytest.mark.parametrize("capability", [80, 90])
    @pytest.mark.parametrize(
        ("name", "backwards"),
        [(name, backwards) for name in ("sum_chunks", "carry") for backwards in (False, True)]
        + [("scan_chunks", None), ("differentiate_chunks", None)],
    )
    def test_compiles_ahead_of_time(name, backwards, capability):
        kernel = getattr(triton_kernels, name)
        paper = {"DIRECTIONS": 4, "RANK": 2, "STATES": 16, "D": 64, "T": operator.CHUNK, "SPAN": 64}
        paper |= {"WIDTH": 16 if name == "carry" else 64, "BACKWARDS": backwards}
        constants = {key: value for key, value in paper.items() if key in kernel.arg_names}
        kinds = {"order": "*i64", "length": "i32", "chunks": "i32"} | dict.fromkeys(constants, "constexpr")
        source = triton.compiler.ASTSource(
            kernel, {key: kinds.get(key, "*fp32") for key in kernel.arg_names}, constants
        )
        compiled = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", capability, 32))
        assert f".target sm_{capability}" in compiled.asm["ptx"]
        assert compiled.asm["cubin"]
