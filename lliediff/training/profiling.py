"""The task of `lliediff profile`: count what a network costs on one photo, and time it."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from omegaconf import DictConfig, OmegaConf
from pydantic import Field

from lliediff.files import write_json
from lliediff.inference.enhancer import choose_device
from lliediff.inference.weights import load_weights, resolve_weights
from lliediff.metrics import cost
from lliediff.training.building import build_network, build_sampler, checked
from lliediff.training.launch import Job

FORMAT_VERSION = 1
_Side = Annotated[int, Field(ge=1, le=16384)]
# Each line of the summary: its label, its key in profile.json, and the size and name of its unit.
_LINES = (
    ("parameters", "parameters", 1e6, "M"),
    ("  in the context encoder", "context_parameters", 1e6, "M"),
    ("one network call", "macs", 1e9, "GMAC"),
    ("context, once a photo", "context_macs", 1e9, "GMAC"),
    ("scan, counted apart", "scan_macs", 1e9, "GMAC"),
    ("a step, with its share of the context", "flops_per_step", 1e9, "GFLOP"),
    ("time a step", "seconds_per_step", 1e-3, "ms"),
    ("time for the context", "context_seconds", 1e-3, "ms"),
    ("time a photo", "seconds_per_image", 1e-3, "ms"),
    ("peak memory in tensors", "peak_memory_bytes", 1e6, "MB"),
)


@dataclass(frozen=True)
class _Choices:
    height: _Side
    width: _Side
    time: bool


def profile(config: DictConfig, job: Job) -> None:
    choices = checked(_Choices, OmegaConf.masked_copy(config, ["height", "width", "time"]), "")
    if config.weights is None:
        network = build_network(config).eval()
    else:
        network = load_weights(resolve_weights(str(config.weights))).network
    sampler = build_sampler(config, network)
    steps = (sampler and sampler.steps) or 1

    counts = cost.count(network, choices.height, choices.width)
    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "network": type(network).__name__,
        "height": choices.height,
        "width": choices.width,
        "steps": steps,
        **dataclasses.asdict(counts),
        "flops_per_step": round(2 * (counts.macs + counts.context_macs / steps)),
    }
    if choices.time:
        device = choose_device(config.device)
        dark = 0.2 * torch.rand(1, 3, choices.height, choices.width, generator=torch.Generator().manual_seed(0))
        results |= dataclasses.asdict(cost.measure(network.to(device), dark.to(device), steps))
        results["device"] = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        results["threads"] = torch.get_num_threads()
    write_json(job.folder / "profile.json", results)

    print(f"{results['network']} on {choices.width}×{choices.height}" + (f", steps: {steps}" if sampler else ""))
    for label, key, scale, unit in _LINES:
        if results.get(key):
            print(f"  {label:<38}{results[key] / scale:>12.2f} {unit}")
    print(f"Results are in {job.folder / 'profile.json'}")
