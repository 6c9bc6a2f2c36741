"""The work that run.py and gpu.py time. As a program, it builds one workload and runs it once for each line of input.

python experiments/benchmarks/workloads.py '{"kind": "network", "name": "glma", "size": [1, 400, 600]}'
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

from lliediff import models
from lliediff.commands.process import tune_process
from lliediff.ops.scan import SelectiveScan, selective_scan, visiting_order

Work = Callable[[], object]


def build_network(name: str, as_shipped: bool) -> torch.nn.Module:
    """Random weights. Our wrapper of HVI-CIDNet drops a block that it never uses, so it is the faster of the two."""
    if as_shipped and name == "hvi_cidnet":
        from spandrel.architectures.HVICIDNet import HVICIDNet

        return HVICIDNet()
    return models.build(name)


def prepare(module: torch.nn.Module, images: torch.Tensor, device: str, channels_last: bool) -> torch.Tensor:
    layout = torch.channels_last if channels_last else torch.preserve_format
    module.to(device, memory_format=layout)
    return images.to(device, memory_format=layout)


def single_pass(
    name: str,
    size: list[int],
    train: bool = False,
    as_shipped: bool = False,
    channels_last: bool = False,
    bf16: bool = False,
    device: str = "cpu",
) -> Work:
    """A pass over dark pictures, or a whole optimiser step with an L1 loss."""
    network = build_network(name, as_shipped).train(train)
    dark = prepare(network, torch.rand(size[0], 3, *size[1:]) / 5, device, channels_last)
    return as_step(network, partial(network, dark), dark * 4, train, bf16)


def eca_diff(
    size: list[int],
    steps: int = 0,
    train: bool = False,
    plain: bool = False,
    bf16: bool = False,
    compiled: bool = False,
    device: str = "cpu",
) -> Work:
    """One call of the paper-size denoiser, or with `steps`, one whole photo. `plain` is eager PyTorch's default."""
    from lliediff.diffusion import Sampler
    from lliediff.models.eca_diff.layers import NormAndSilu
    from lliediff.ops import fused

    network = models.build("eca_diff", vae_source=None, prediction="clean" if steps else "noise").train(train)
    dark = prepare(network, torch.rand(size[0], 3, *size[1:]) / 5, device, channels_last=not plain)
    if plain:
        for module in network.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.forward = partial(torch.nn.Conv2d.forward, module)
            elif isinstance(module, NormAndSilu):
                module.train()  # for PyTorch's own group norm
        fused.kernels_take = lambda *_: False
        network.unet.stem.register_forward_hook(lambda _, __, features: features.contiguous())
    if compiled:
        network.unet.compile()
    if steps:
        return as_step(network, partial(network, dark, Sampler(steps=steps)), dark, train, bf16)
    timesteps = torch.full((len(dark),), 500, device=device)
    with torch.no_grad():
        condition = network.condition(dark, None, network.encode(dark))

    def call() -> torch.Tensor:
        return network.predict(
            dark, timesteps, network.condition(dark, None, network.encode(dark)) if train else condition
        )

    return as_step(network, call, dark, train, bf16)


def as_step(network: torch.nn.Module, call: Callable, target: torch.Tensor, train: bool, bf16: bool) -> Work:
    optimizer = torch.optim.AdamW(network.parameters(), 1e-5, fused=True) if train else None

    def work() -> None:
        with torch.set_grad_enabled(train), torch.autocast(target.device.type, torch.bfloat16, enabled=bf16):
            output = call()
        if optimizer is not None:
            functional.l1_loss(output.float(), target).backward()
            optimizer.step()
            optimizer.zero_grad()

    return work


def scan_inputs(size: list[int], device: str) -> tuple[list[torch.Tensor], torch.Tensor]:
    """GLMA's own scan, freshly initialised: 64 channels, 16 states, four directions."""
    batch, height, width = size
    layer = SelectiveScan(64, 16, 2, "diagonals", (0.02, 0.2))
    features = torch.randn(batch, height * width, 64), torch.randn(batch, height * width, 4, 34)
    parameters = layer.step_weight, layer.step_bias, -layer.log_rates.exp(), layer.gate_logits.softmax(0), layer.skip
    tensors = [tensor.detach().to(device).requires_grad_() for tensor in (*features, *parameters)]
    return tensors, visiting_order(height, width, "diagonals", torch.device(device))


def scan(backend: str, size: list[int], train: bool = False, device: str = "cpu") -> Work:
    tensors, order = scan_inputs(size, device)
    call = partial(selective_scan, *tensors, order, backend)
    if backend.startswith("mambapy"):
        from mambapy.mamba import MambaBlock, MambaConfig

        # In its favour, the directions come ready as a batch, Δ is given, and nothing is merged afterwards.
        x, coefficients, _, _, rates, _, skip = (tensor.detach() for tensor in tensors)
        _, b, c = coefficients.transpose(1, 2).flatten(0, 1).split([2, 16, 16], dim=-1)
        x = x.repeat(4, 1, 1)
        tensors = [part.contiguous().requires_grad_() for part in (x, torch.rand_like(x) / 5, rates[0].T, b, c, skip)]
        block = MambaBlock(MambaConfig(d_model=32, n_layers=1))
        call = partial(block.selective_scan_seq if backend == "mambapy_loop" else block.selective_scan, *tensors)

    def work() -> None:
        with torch.set_grad_enabled(train):
            output = call()
        if train:
            torch.autograd.grad(output, tensors, output.detach())

    return work


KINDS = {"network": single_pass, "eca_diff": eca_diff, "scan": scan}


def hardware() -> dict[str, object]:
    native_bf16 = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    capability = torch.backends.cpu.get_cpu_capability()
    return {"torch": torch.__version__, "threads": torch.get_num_threads(), "vectors": capability, "bf16": native_bf16}


def serve(kind: str, tuned: bool = True, **options: object) -> None:
    if tuned:
        tune_process()
    replies, sys.stdout = sys.stdout, sys.stderr
    torch.manual_seed(0)
    work = KINDS[kind](**options)
    clock = time.process_time if os.environ.get("BENCH_CPU_TIME") else time.perf_counter
    for _ in sys.stdin:
        start = clock()
        work()
        if options.get("device") == "cuda":
            torch.cuda.synchronize()
            peak = torch.cuda.max_memory_allocated()
        else:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps([clock() - start, peak / 1e9]), file=replies, flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "hardware":
        print(json.dumps(hardware()))
    else:
        serve(**json.loads(sys.argv[1]))
