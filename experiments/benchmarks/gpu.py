"""Check and time everything that runs on a CUDA card: python experiments/benchmarks/gpu.py

It needs the dev extra. Rows for mamba-ssm appear if that is installed. Exits with 1 if a check or a row fails.
"""

import copy
import importlib.util
import subprocess
import sys
from pathlib import Path

import torch
from race import describe_hardware, race
from workloads import scan_inputs

from lliediff import models
from lliediff.ops.scan import selective_scan

HAS_MAMBA_SSM = importlib.util.find_spec("mamba_ssm") is not None
PHOTO = [1, 400, 600]


def agrees(label: str, found: list[torch.Tensor], expected: list[torch.Tensor], tolerance: float) -> bool:
    """Compares an output, then its gradients as one vector."""
    found, expected = ([parts[0], torch.cat([part.flatten() for part in parts[1:]])] for parts in (found, expected))
    errors = [
        float((a.detach().cpu() - b.detach()).norm() / b.detach().norm()) for a, b in zip(found, expected, strict=True)
    ]
    passed = all(error < tolerance for error in errors)
    print(f"{'ok' if passed else 'FAILED'}: {label}, output off by {errors[0]:.1e}, gradients by {errors[1]:.1e}")
    return passed


def check_scan(backend: str, device: str) -> bool:
    tensors, order = scan_inputs([2, 101, 149], "cpu")
    results = []
    for name, where in (backend, device), ("auto", "cpu"):
        output = selective_scan(*(tensor.to(where) for tensor in tensors), order.to(where), name)
        results.append([output, *torch.autograd.grad(output.square().sum(), tensors)])
    return agrees(f"scan ({backend}) against the CPU kernel", *results, 1e-4)


def check_glma(bf16: bool, device: str) -> bool:
    torch.manual_seed(0)
    network, dark, results = models.build("glma"), torch.rand(2, 3, 100, 150) / 5, []
    for where in device, "cpu":
        placed = copy.deepcopy(network).to(where)
        with torch.autocast(where, torch.bfloat16, enabled=bf16):
            output = placed(dark.to(where))
        results.append([output, *torch.autograd.grad((output - 0.5).square().mean(), list(placed.parameters()))])
    return agrees(f"GLMA in {'bf16' if bf16 else 'float32'} against the CPU", *results, 5e-2 if bf16 else 5e-3)


def tables() -> dict[str, dict[str, dict]]:
    backends = {"Triton": "auto", "mambapy": "mambapy"} | ({"mamba-ssm": "mamba_ssm"} if HAS_MAMBA_SSM else {})
    scans = {label: {"kind": "scan", "backend": name} for label, name in backends.items()}
    networks = {
        f"{label}, {'bf16' if bf16 else 'float32'}": {"kind": "network", "bf16": bf16, **case}
        for label, case in {
            "GLMA": {"name": "glma"},
            "HVI-CIDNet": {"name": "hvi_cidnet", "channels_last": True},
        }.items()
        for bf16 in (False, True)
    }
    eca = {
        "bf16, channels-last, compiled": {"kind": "eca_diff", "bf16": True, "compiled": True},
        "bf16, channels-last": {"kind": "eca_diff", "bf16": True},
        "float32, channels-last": {"kind": "eca_diff"},
        "Eager float32": {"kind": "eca_diff", "plain": True},
    }
    plan = [
        ("Scan forward, 300×200", scans, [1, 200, 300], False),
        ("Scan forward and backward, 8 × 64²", scans, [8, 64, 64], True),
        ("600×400", networks, PHOTO, False),
        ("Training step, 8 × 128²", networks, [8, 128, 128], True),
        ("ECA-Diff, one step, 600×400", eca, PHOTO, False),
        ("ECA-Diff, training step with an L1 loss, 4 × 128²", eca, [4, 128, 128], True),
    ]
    return {
        title: {label: case | {"size": size, "train": train, "device": "cuda"} for label, case in cases.items()}
        for title, cases, size, train in plan
    }


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("This script needs a CUDA card, and torch sees none.")
    describe_hardware()
    print(
        f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, mamba-ssm {'' if HAS_MAMBA_SSM else 'not '}found"
    )
    tests = Path(__file__).parents[2] / "tests/ops/scan/test_operator.py"
    passed = [subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "", "-k", "cuda", tests]) == 0]
    passed += [check_scan(backend, "cuda") for backend in ["auto", *["mamba_ssm"] * HAS_MAMBA_SSM]]
    passed += [check_glma(bf16, "cuda") for bf16 in (False, True)]
    passed += [race(title, cases, 10).keys() == cases.keys() for title, cases in tables().items()]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
