"""What a network costs: parameters, multiply-accumulates, time and peak memory."""

import copy
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from lliediff.ops.padding import pad_run_crop
from lliediff.ops.scan import scan_macs

# A call is timed until it has run this often, or for this long.
MOST_REPEATS, ENOUGH_SECONDS = 20, 2.0


@dataclass(frozen=True)
class Counts:
    parameters: int
    context_parameters: int  # the part of `parameters` that runs once a photo
    lcn_parameters: int  # the LCN's part of those
    macs: int  # one network call: a single pass, or one denoising step
    context_macs: int
    scan_macs: int  # not part of `macs`


@dataclass(frozen=True)
class Timings:
    seconds_per_image: float  # context_seconds + steps × seconds_per_step
    seconds_per_step: float
    context_seconds: float
    peak_memory_bytes: int  # tensors, the weights included


def count(network: nn.Module, height: int, width: int) -> Counts:
    """Count matrix products, convolutions and attention for one photo, without computing them where that can be."""
    try:
        return _count(_without_values(network), torch.empty(1, 3, height, width, device="meta"))
    except (RuntimeError, NotImplementedError):  # a network that branches on values, or makes tensors on the CPU
        device = next(network.parameters(), torch.empty(0)).device
        return _count(copy.deepcopy(network), torch.rand(1, 3, height, width, device=device))


@torch.no_grad()
def measure(network: nn.Module, dark: Tensor, steps: int = 1) -> Timings:
    """Time a network in eval mode. One step of a diffusion network is timed, and stands for all `steps`."""
    encode, step = _stages(network, dark)
    context, encoding_peak = _run_for_peak(encode, dark.device)  # these two calls also serve to warm up
    _, step_peak = _run_for_peak(partial(step, context), dark.device)
    context_seconds = 0.0 if context is None else _median_seconds(encode, dark.device)
    step_seconds = _median_seconds(partial(step, context), dark.device)
    held = sum(tensor.nbytes for tensor in (dark, *network.parameters(), *network.buffers()))
    return Timings(
        context_seconds + steps * step_seconds, step_seconds, context_seconds, held + max(encoding_peak, step_peak)
    )


def _stages(network: Any, dark: Tensor) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """What runs once a photo, and what runs at each step, given the result of the first."""
    multiple = getattr(network, "size_multiple", 1)
    if not getattr(network, "is_diffusion", False):
        return lambda: None, lambda _: pad_run_crop(network, dark, multiple)
    padded = functional.pad(dark, (0, -dark.shape[3] % multiple, 0, -dark.shape[2] % multiple))
    timesteps = torch.zeros(len(dark), dtype=torch.long, device=dark.device)
    return lambda: network.condition(padded, None, network.encode(padded)), partial(network.predict, padded, timesteps)


def _without_values(network: nn.Module) -> nn.Module:
    """A copy on the meta device, made without copying any weights."""
    memo: dict[int, Any] = {id(tensor): tensor.to("meta") for tensor in network.buffers()}
    memo |= {id(tensor): nn.Parameter(tensor.to("meta"), tensor.requires_grad) for tensor in network.parameters()}
    return copy.deepcopy(network, memo)


def _count(network: nn.Module, dark: Tensor) -> Counts:
    # With gradients on, nn.MultiheadAttention stays off its fused path, which the counter can't see into.
    encode, step = _stages(network.eval().requires_grad_(), dark)
    scan = torch.ops.lliediff.selective_scan
    formulas = {scan: _scan_flops, torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops}
    with torch.enable_grad():
        with FlopCounterMode(display=False, custom_mapping=formulas) as once:
            context = encode()
        with FlopCounterMode(display=False, custom_mapping=formulas) as each_step:
            step(context)
    scan_flops = each_step.get_flop_counts().get("Global", {}).get(scan, 0)
    ecae = getattr(network, "ecae", None)
    return Counts(
        parameters=_parameters(network),
        context_parameters=_parameters(ecae),
        lcn_parameters=_parameters(getattr(ecae, "lcn", None)),
        macs=(each_step.get_total_flops() - scan_flops) // 2,
        context_macs=once.get_total_flops() // 2,
        scan_macs=scan_flops // 2,
    )


def _parameters(module: nn.Module | None) -> int:
    return 0 if module is None else sum(parameter.numel() for parameter in module.parameters())


def _scan_flops(*shapes: Sequence[int], **_: Any) -> int:
    return 2 * scan_macs(shapes[0], shapes[2], shapes[4])


def _attention_flops(*shapes: Any, **_: Any) -> int:
    return sdpa_flop_count(*shapes[:3])


def _median_seconds(call: Callable[[], Any], device: torch.device) -> float:
    durations: list[float] = []
    while len(durations) < MOST_REPEATS and sum(durations) < ENOUGH_SECONDS:
        start = time.perf_counter()
        call()
        torch.get_device_module(device).synchronize()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def _run_for_peak(call: Callable[[], Any], device: torch.device) -> tuple[Any, int]:
    """The call's result, and the most memory that it held in tensors at once."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        result = call()
        torch.cuda.synchronize(device)
        return result, torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler reports each start, stop and absent GPU
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        result = call()
        torch.get_device_module(device).synchronize()
    events = trace.profiler.kineto_results.events()
    changes = sorted((event.start_ns(), event.nbytes()) for event in events if event.name() == "[memory]")
    return result, max(accumulate(change for _, change in changes), default=0)
