"""Each CPU kernel against its definition in plain PyTorch, which float64 inputs select."""

import threading

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from lliediff.ops import fused
from lliediff.ops.cpu import ACTIVATIONS
from lliediff.ops.wavelets import Haar

# Sides of one pixel, round the kernels' blocks of 4 and 6, and past their tiles of 64 × 32.
pictures = st.tuples(st.integers(1, 2), st.sampled_from([1, 2, 3, 7, 8, 67]), st.sampled_from([1, 2, 5, 6, 13, 32, 35]))
widths = st.sampled_from([16, 32, 48])
threads = st.sampled_from([1, 2, 3])


def check(function, shapes, thread_count, kernel):
    torch.manual_seed(0)
    tensors = [torch.randn(shape) for shape in shapes]
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        results = []
        for dtype in torch.float32, torch.float32, torch.float64:
            leaves = [tensor.detach().to(dtype).requires_grad_() for tensor in tensors]
            output = function(*leaves)
            assert (output.grad_fn.name() == f"{kernel}Backward") == (dtype == torch.float32)
            grad = torch.randn(output.shape[::-1], generator=torch.manual_seed(1)).permute(3, 2, 1, 0)  # not contiguous
            with torch.no_grad():
                inferred = function(*leaves)
            results.append([inferred, output.detach(), *torch.autograd.grad(output, leaves, grad.to(dtype))])
    finally:
        torch.set_num_threads(before)
    for found, again, expected in zip(*results, strict=True):
        assert torch.equal(found, again)
        torch.testing.assert_close(found.double(), expected, rtol=0, atol=3e-5 * max(1, float(expected.abs().max())))


@given(pictures, widths, st.sampled_from([16, 36, 64, 136]), threads)
def test_linear(picture, inputs, outputs, thread_count):
    check(fused.linear, [(*picture, inputs), (outputs, inputs)], thread_count, "Linear")


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("thread_count", [1, 2])
def test_linear_with_gate_and_residual(activation, thread_count):
    def function(x, weight, bias, gate, residual):
        return fused.linear(x, weight, bias, gate=gate * 5, activation=activation, residual=residual)

    check(function, [(2, 7, 9, 48), (32, 48), (32,), (2, 7, 9, 48), (2, 7, 9, 32)], thread_count, "Linear")


@given(pictures, widths, widths, threads)
def test_convolve(picture, inputs, outputs, thread_count):
    check(fused.convolve, [(*picture, inputs), (outputs, inputs, 3, 3), (outputs,)], thread_count, "Convolution")


@pytest.mark.parametrize(("inputs", "stride", "is_fused"), [(128, 1, True), (132, 1, True), (128, 2, False)])
def test_wide_conv2d_is_a_conv2d(inputs, stride, is_fused):
    layer, planes = fused.WideConv2d(inputs, 128, 3, stride, padding=1), torch.randn(1, inputs, 33, 38)
    expected = layer(planes)
    with torch.no_grad():
        found = layer(planes)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)
    assert torch.equal(found, expected) != is_fused


@pytest.mark.parametrize("size", [3, 5])
@given(pictures, widths, st.sampled_from(ACTIVATIONS), st.booleans(), threads)
def test_widen_and_filter(size, picture, width, activation, has_bias, thread_count):
    def function(x, weight, filters, shift, bias=None):
        return fused.widen_and_filter(x, weight / 4, bias, filters / size, shift, activation)

    shapes = [(*picture, 16), (width, 16), (width, 1, size, size), (width,), *[(width,)] * has_bias]
    check(function, shapes, thread_count, "WidenAndFilter")


@settings(max_examples=10)
@given(pictures, threads)
def test_feed_forward(picture, thread_count):
    def function(x, residual, *parameters):
        branches = [parameters[start : start + 4] for start in (0, 4, 8)]
        return fused.feed_forward(x, residual, branches, parameters[12:14], parameters[14:])

    branches = [shape for size in (3, 3, 5) for shape in ((32, 16), (32,), (32, 1, size, size), (32,))]
    check(function, [*[(*picture, 16)] * 2, *branches, (32, 64), (32,), (16, 32), (16,)], thread_count, "Linear")


@given(pictures, widths, st.sampled_from([(1, 0), (1, 10), (0, 0)]), threads)
def test_layer_norm(picture, channels, scale_and_offset, thread_count):
    def function(x, weight, bias):
        return fused.layer_norm(x * scale_and_offset[0] + scale_and_offset[1], weight, bias, 1e-5)

    check(function, [(*picture, channels), (channels,), (channels,)], thread_count, "LayerNorm")


@given(pictures, widths, threads)
def test_channels_are_compared_and_picked_as_numpy_does(picture, channels, thread_count):
    torch.manual_seed(0)
    (a, b), distances = torch.randn(2, *picture, channels), torch.randn(picture[0], channels, channels)
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        with torch.no_grad():
            moments, joined = fused.second_moments(a, b), fused.join_nearest(a, distances, b)
    finally:
        torch.set_num_threads(before)
    a, b = a.numpy(), b.numpy()
    expected = np.einsum("bhwi,bhwj->bij", a, b) / a[0, ..., 0].size, (a * a).mean((1, 2)), (b * b).mean((1, 2))
    for found, wanted in zip(moments, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)
    picked = np.take_along_axis(a, distances.numpy().argmin(-1)[:, None, None], axis=-1)
    np.testing.assert_array_equal(joined, np.concatenate([picked, b], axis=-1))


@given(pictures, threads)
def test_haar(picture, thread_count):
    def function(x, gain):
        low, high = Haar().split(x)
        return Haar().merge(low * 3, high * gain)

    check(function, [(picture[0], 2 * picture[1], 2 * picture[2], 16), (48,)], thread_count, "Merge")


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_of_extreme_values(activation):
    gate = torch.tensor([-1e30, -1e4, -100, -20, -1e-30, 0, 20, 100, 1e4, 1e30, torch.nan])[:, None].repeat(1, 16)
    found, expected = (
        fused.linear(torch.ones_like(x), torch.eye(16).to(x), gate=x, activation=activation)
        for x in (gate, gate.double())
    )
    torch.testing.assert_close(found.double(), expected, rtol=1e-5, atol=1e-6, equal_nan=True)


def test_operation_counts_see_the_plain_definition():
    with FlopCounterMode(display=False) as counter:
        fused.convolve(torch.rand(1, 8, 8, 16), torch.rand(32, 16, 3, 3), torch.rand(32))
    assert counter.get_total_flops() == 2 * 64 * 32 * 16 * 9


def test_mismatched_shapes_raise_instead_of_reaching_a_kernel():
    with pytest.raises(RuntimeError):
        fused.linear(torch.rand(1, 2, 2, 32), torch.rand(16, 16))
    with pytest.raises(RuntimeError):
        fused.convolve(torch.rand(1, 2, 2, 32), torch.rand(16, 16, 3, 3), torch.rand(16))


def test_callers_on_several_threads():
    inputs, weight, outputs = torch.randn(4, 1, 40, 40, 16), torch.randn(16, 16), {}

    def work(index):
        for _ in range(20):
            outputs[index] = fused.linear(inputs[index], weight)

    callers = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    torch.testing.assert_close(torch.stack([outputs[index] for index in range(4)]), inputs @ weight.T)
