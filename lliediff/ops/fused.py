"""Layers on channels-last features, (B, H, W, C), that a CPU runs in one pass each.

Each function ends with its definition in plain PyTorch, which serves other devices and precisions, odd channel
counts, export and operation counts, and is the oracle for the kernel in `cpu/`.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff.ops.cpu import ACTIVATIONS, LANES, kernels_take

_WIDE = 128  # channels from which a U-Net is worth the time that Numba takes to start


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    gate: Tensor | None = None,
    activation: str = "identity",
    residual: Tensor | None = None,
) -> Tensor:
    """residual + Linear(activation(gate) · x)."""
    if (
        kernels_take(x, weight, bias, gate, residual)
        and x.shape[-1] == weight.shape[1]
        and (len(weight) >= LANES if bias is None else len(weight) % LANES == 0)
        and (gate is None or gate.shape == x.shape)
        and (residual is None or residual.shape == (*x.shape[:-1], len(weight)))
    ):
        from lliediff.ops.cpu.linear import Linear

        return Linear.apply(x, weight, bias, gate, ACTIVATIONS.index(activation), residual)
    out = functional.linear(x if gate is None else _activate(gate, activation) * x, weight, bias)
    return out if residual is None else residual + out


def convolve(x: Tensor, weight: Tensor, bias: Tensor, groups: int = 1) -> Tensor:
    """A convolution that keeps the size."""
    if kernels_take(x, weight, bias) and weight.shape[1:] == (x.shape[-1], 3, 3) and len(weight) % LANES == 0:
        from lliediff.ops.cpu.winograd import Convolution

        return Convolution.apply(x, weight, bias)
    planes = functional.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding=weight.shape[-1] // 2, groups=groups)
    return planes.permute(0, 2, 3, 1)


class WideConv2d(nn.Conv2d):
    """A Conv2d, on (B, C, H, W), whose CPU inference goes through `convolve` where that pays: 3×3, wide and large."""

    def forward(self, planes: Tensor) -> Tensor:
        form = self.kernel_size, self.stride, self.padding, self.dilation, self.groups, self.padding_mode
        if (
            not torch.is_grad_enabled()
            and form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
            and min(self.in_channels, self.out_channels) >= _WIDE
            and self.bias is not None
            and kernels_take(self.bias, self.weight, planes)
            and planes.ndim == 4
            and planes.shape[2] * planes.shape[3] >= 4 * self.out_channels
        ):
            x, weight = planes.permute(0, 2, 3, 1), cast(Tensor, self.weight)
            if missing := -self.in_channels % LANES:
                x, weight = functional.pad(x, (0, missing)), functional.pad(weight, (0, 0, 0, 0, 0, missing))
            return convolve(x, weight, self.bias).permute(0, 3, 1, 2)
        return super().forward(planes)


def widen_and_filter(
    x: Tensor, weight: Tensor, bias: Tensor | None, filters: Tensor, shift: Tensor, activation: str = "identity"
) -> Tensor:
    """A 1×1 convolution (`weight`, `bias`), a depthwise one (`filters`, `shift`), then the activation."""
    if _filter_kernel_takes(x, weight, bias, filters, shift):
        from lliediff.ops.cpu.depthwise import WidenAndFilter

        kind = ACTIVATIONS.index(activation)
        return WidenAndFilter.apply(x, weight, bias, filters, shift, kind, torch.is_grad_enabled())
    return _activate(convolve(functional.linear(x, weight, bias), filters, shift, groups=len(filters)), activation)


def feed_forward(
    x: Tensor,
    residual: Tensor,
    branches: Sequence[tuple[Tensor, Tensor, Tensor, Tensor]],
    compress: tuple[Tensor, Tensor],
    project: tuple[Tensor, Tensor],
) -> Tensor:
    """residual + project(GELU(main) · compress(ReLU(fine), ReLU(coarse))).

    `branches` holds the arguments of `widen_and_filter` for main, fine and coarse; the layers are (weight, bias).
    """
    if (
        not torch.is_grad_enabled()
        and kernels_take(residual, *compress, *project)
        and all(_filter_kernel_takes(x, *branch) for branch in branches)
    ):
        from lliediff.ops.cpu import feed_forward as kernels

        return kernels.feed_forward(x, residual, branches, compress, project)
    main, fine, coarse = (
        widen_and_filter(x, *branch, activation)
        for branch, activation in zip(branches, ("gelu", "relu", "relu"), strict=True)
    )
    of_fine, of_coarse = compress[0].chunk(2, dim=1)  # cutting the weights is cheaper than joining the features
    gate = linear(coarse, of_coarse, residual=linear(fine, of_fine, compress[1]))
    return linear(main, *project, gate=gate, residual=residual)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    if kernels_take(x, weight, bias) and x.shape[-1] == len(weight):
        from lliediff.ops.cpu.layer_norm import LayerNorm

        return LayerNorm.apply(x, weight, bias, epsilon)
    return functional.layer_norm(x, weight.shape, weight, bias, epsilon)


def second_moments(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Means over the pixels, in float32 at least: (B, C, C) products of a's channels with b's, then a² and b²."""
    if not torch.is_grad_enabled() and a.shape == b.shape and kernels_take(a, b):
        from lliediff.ops.cpu import channels as kernels

        return kernels.second_moments(a, b)
    with torch.autocast("cuda" if a.is_cuda else "cpu", enabled=False):
        a, b = (part.flatten(1, 2).to(torch.promote_types(part.dtype, torch.float32)) for part in (a, b))
        return a.mT @ b / a.shape[1], a.square().mean(1), b.square().mean(1)


def join_nearest(source: Tensor, distances: Tensor, rest: Tensor) -> Tensor:
    """For each row of the (B, C, C) distances, the nearest channel of `source`; then the channels of `rest`."""
    picks = distances.argmin(-1)
    if (
        not torch.is_grad_enabled()
        and kernels_take(source, rest)
        and source.shape == rest.shape
        and distances.shape == (len(source), source.shape[-1], source.shape[-1])
    ):
        from lliediff.ops.cpu import channels as kernels

        return kernels.pick_and_join(source, picks, rest)
    return torch.cat([source.gather(-1, picks[:, None, None].expand_as(source)), rest], dim=-1)


def channel_moments(x: Tensor) -> Tensor:
    """(B, 2, C): each channel's mean and mean square over the pixels, in float32."""
    if not torch.is_grad_enabled() and x.shape[-1] >= _WIDE and kernels_take(x):
        from lliediff.ops.cpu import group_norm as kernels

        return kernels.channel_moments(x)
    return torch.stack([x.float().mean((1, 2)), x.float().square().mean((1, 2))], dim=1)


def affine_silu(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """SiLU(scale · x + shift), with a (B, C) scale and shift."""
    if (
        not torch.is_grad_enabled()
        and x.shape[-1] >= _WIDE
        and kernels_take(x, scale, shift)
        and scale.shape == shift.shape == (len(x), x.shape[-1])
    ):
        from lliediff.ops.cpu import group_norm as kernels

        return kernels.affine_silu(x, scale, shift)
    return functional.silu(torch.addcmul(shift[:, None, None], x, scale[:, None, None]).to(x.dtype))


def _filter_kernel_takes(x: Tensor, weight: Tensor, bias: Tensor | None, filters: Tensor, shift: Tensor) -> bool:
    return (
        kernels_take(x, weight, bias, filters, shift)
        and weight.shape == (len(filters), x.shape[-1])
        and len(weight) % LANES == 0
        and filters.shape[1:] in ((1, 3, 3), (1, 5, 5))
    )


def _activate(x: Tensor, activation: str) -> Tensor:
    return x if activation == "identity" else getattr(functional, activation)(x)
