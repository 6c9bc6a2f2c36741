"""mamba-ssm needs CUDA to build, so stand-ins play its part here."""

import sys
from types import SimpleNamespace

import pytest
from mambapy.pscan import pscan
from torch.nn import functional

from lliediff.errors import UserError
from lliediff.ops.scan import selective_scan
from lliediff.ops.scan.mamba_ssm import scan_with


def grouped_scan(u, delta, a, b, c, delta_bias, delta_softplus):
    """`selective_scan_fn`'s contract: u and delta (B, D, L), A (D, N), B and C (B, groups, N, L)."""
    assert delta_softplus
    delta = functional.softplus(delta + delta_bias[:, None]).mT[..., None]
    b, c = (part.repeat_interleave(len(a) // part.shape[1], dim=1).permute(0, 3, 1, 2) for part in (b, c))
    return (pscan((delta * a).exp(), delta * u.mT[..., None] * b) * c).sum(-1).mT


def test_layout_of_the_four_directions(scan_inputs, assert_matches_float64):
    assert_matches_float64(lambda *inputs: scan_with(grouped_scan, *inputs), scan_inputs())


@pytest.mark.parametrize(
    ("package", "kernel", "cause"),
    [(False, False, r"pip install .*\[mamba\]"), (True, False, "CUDA kernel is missing"), (True, True, "only on CUDA")],
)
def test_asking_for_it_names_the_cause(scan_inputs, monkeypatch, package, kernel, cause):
    module = SimpleNamespace(selective_scan_fn=grouped_scan, __spec__=None)
    monkeypatch.setitem(sys.modules, "mamba_ssm.ops.selective_scan_interface", module if package else None)
    monkeypatch.setitem(sys.modules, "selective_scan_cuda", module if kernel else None)
    monkeypatch.setenv("LLIEDIFF_SCAN", "mamba_ssm")
    with pytest.raises(UserError, match=cause):
        selective_scan(*scan_inputs())
