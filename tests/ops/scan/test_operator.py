import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mambapy.pscan import pscan
from torch.nn import functional

from lliediff.errors import UserError
from lliediff.ops.scan import PATTERNS, SelectiveScan, reference, scan_macs, selective_scan, visiting_order

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


def test_reference_on_a_sequence_worked_by_hand():
    # Δ = 1 and Ā = 1/2, so h = 2, 2/2 + 4, 5/2 + 8 on the visits to positions 2, 0, 1.
    x = torch.tensor([2.0, 4.0, 1.0]).view(1, 3, 1)
    coefficients = torch.tensor([0.0, 2.0, 3.0]).expand(1, 3, 1, 3)
    one = torch.ones(1, 1, 1)
    parameters = one, one[0] * math.log(math.e - 1), -one * math.log(2), one[0] / 3, one[0, 0] * 10
    output = reference.scan(x, coefficients, *parameters, torch.tensor([[2, 0, 1]]))
    torch.testing.assert_close(output.flatten(), torch.tensor([25.0, 50.5, 12.0]))


def test_reference_agrees_with_mambapy(scan_inputs):
    x, coefficients, weight, bias, rates, gates, skip, _ = scan_inputs(directions=1)
    low_rank, b, c = coefficients[:, :, 0].split([2, 4, 4], dim=-1)
    steps = functional.softplus(low_rank @ weight[0] + bias[0])
    states = pscan(torch.exp(steps[..., None] * rates[0].T), (steps * x)[..., None] * b[:, :, None])
    expected = (states @ c[..., None])[..., 0] * gates[0] + skip * x
    found = reference.scan(x, coefficients, weight, bias, rates, gates, skip, torch.arange(37)[None])
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("length", "channels", "states"), [(1, 16, 1), (31, 5, 3), (32, 48, 16), (70, 16, 21), (33, 24, 4), (203, 64, 16)]
)
def test_output_and_gradients(scan_inputs, assert_matches_float64, device, length, channels, states):
    assert_matches_float64(selective_scan, scan_inputs(length=length, channels=channels, states=states), device)


@pytest.mark.parametrize("step_bias", [-30.0, -9.0, 25.0, 300.0])
def test_extreme_steps(scan_inputs, assert_matches_float64, step_bias):
    inputs = scan_inputs()
    inputs[3].fill_(step_bias)
    assert_matches_float64(selective_scan, inputs, tolerance=1e-4)


def test_a_long_memory_does_not_drift(scan_inputs):
    *tensors, order = scan_inputs(batch=1, length=5001, directions=1)
    tensors[3].fill_(-7)
    expected = reference.scan(*(tensor.double() for tensor in tensors), order)
    torch.testing.assert_close(selective_scan(*tensors, order).double(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_state_stays_float32_under_autocast(scan_inputs, device, dtype):
    x, coefficients, *parameters, order = (tensor.to(device) for tensor in scan_inputs(length=99))
    # The state passes float16's largest number, although the output doesn't.
    coefficients[..., 2:6] *= 3000
    coefficients[..., 6:] /= 3000
    x, coefficients = (300 * x).to(dtype).requires_grad_(), coefficients.to(dtype)
    with torch.autocast(device, dtype=dtype):
        output = selective_scan(x, coefficients, *parameters, order)
    expected = reference.scan(*(tensor.double() for tensor in (x, coefficients, *parameters)), order)
    assert output.dtype == dtype
    for found, exact in (output, expected), (torch.autograd.grad(y.sum(), x)[0] for y in (output, expected)):
        torch.testing.assert_close(found.double(), exact.double(), rtol=torch.finfo(dtype).eps, atol=0.01)


@pytest.mark.parametrize("index", range(7))
def test_nan_is_never_hidden(scan_inputs, index):
    inputs = scan_inputs()
    inputs[index].view(-1)[0] = torch.nan
    assert selective_scan(*inputs).isnan().any()


def test_thread_count_changes_nothing(scan_inputs):
    inputs, threads, results = scan_inputs(batch=1, channels=48), torch.get_num_threads(), []
    leaves = [tensor.requires_grad_() for tensor in inputs[:6]]
    try:
        for count in 1, 2, 5:
            torch.set_num_threads(count)
            output = selective_scan(*inputs)
            results.append([output, *torch.autograd.grad(output.sum(), leaves)])
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(results[1:], [results[0]] * 2, rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
def test_opcheck(scan_inputs, device):
    *tensors, order = (tensor.to(device) for tensor in scan_inputs(channels=24))
    torch.library.opcheck(torch.ops.lliediff.selective_scan, (*tensors, order, False))
    torch.library.opcheck(torch.ops.lliediff.selective_scan, (*(t.requires_grad_() for t in tensors), order, True))


def test_bad_arguments_never_reach_a_kernel(scan_inputs):
    *tensors, order = scan_inputs()
    with pytest.raises(ValueError, match="expects shapes"):
        selective_scan(*tensors, order[:, 1:])
    with pytest.raises(ValueError, match="outside the sequence"):
        selective_scan(*tensors, order + 1)
    with pytest.raises(UserError, match="unknown scan back end 'fast'"):
        selective_scan(*tensors, order, backend="fast")
    output, kept = torch.ops.lliediff.selective_scan(*tensors, order, False)
    with pytest.raises(ValueError, match="keep_states"):
        torch.ops.lliediff.selective_scan_backward(output, kept, *tensors, order)


def test_macs():
    assert scan_macs((2, 10, 64), (4, 2, 64), (4, 16, 64)) == 2 * 10 * 64 * 273


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from(PATTERNS))
def test_every_path_visits_each_pixel_once_by_neighbouring_steps(height, width, pattern):
    order = visiting_order(height, width, pattern, torch.device("cpu"))
    assert torch.equal(order.sort().values, torch.arange(height * width).expand(4, -1))
    assert torch.equal(order[2:], order[:2].flip(1))
    assert (torch.stack([order // width, order % width]).diff().abs() <= 1).all()


def test_paths_follow_both_diagonals():
    order = visiting_order(3, 3, "diagonals", torch.device("cpu"))
    assert order[:2].tolist() == [[0, 3, 1, 2, 4, 6, 7, 5, 8], [2, 5, 1, 0, 4, 8, 7, 3, 6]]


def test_training_may_follow_inference_mode():
    layer = SelectiveScan(16, 2, 1, "diagonals", (0.02, 0.2))
    inputs = torch.randn(1, 13, 14, 16), torch.randn(1, 13, 14, layer.coefficient_count)
    with torch.inference_mode():
        layer(*inputs)
    layer(*inputs).sum().backward()
    assert layer.log_rates.grad.any()
