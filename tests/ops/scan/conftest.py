import pytest
import torch

from lliediff.ops.scan import reference


@pytest.fixture(scope="session")
def scan_inputs():
    """Makes the operator's seven tensors and a random visiting order."""

    def make(batch=2, length=37, channels=16, directions=4, rank=2, states=4):
        torch.manual_seed(length)
        return [
            torch.randn(batch, length, channels),
            torch.randn(batch, length, directions, rank + 2 * states),
            torch.randn(directions, rank, channels) / 2,
            torch.randn(directions, channels) * 2 - 3,
            -torch.randn(directions, states, channels).exp(),
            torch.rand(directions, channels),
            torch.randn(channels),
            torch.stack([torch.randperm(length) for _ in range(directions)]),
        ]

    return make


@pytest.fixture(scope="session")
def assert_matches_float64():
    """Compares a scan's output and all seven gradients with the plain loop's in float64."""

    def check(scan, inputs, device="cpu", tolerance=2e-5):
        *tensors, order = inputs
        grad = torch.randn_like(tensors[0])
        results = []
        for function, where in (scan, (device, torch.float32)), (reference.scan, ("cpu", torch.float64)):
            leaves = [tensor.detach().to(*where).requires_grad_() for tensor in tensors]
            output = function(*leaves, order.to(where[0]))
            results.append([output.detach(), *torch.autograd.grad(output, leaves, grad.to(*where))])
        for found, expected in zip(*results, strict=True):
            scale = max(float(expected.abs().max()), 0.1)
            torch.testing.assert_close(found.cpu().double(), expected, rtol=0, atol=tolerance * scale)

    return check
