"""Guesses how long jobs will take on this machine, by timing each network once on a little input."""

import dataclasses
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from omegaconf import DictConfig, OmegaConf

from lliediff.inference.enhancer import choose_device
from lliediff.inference.run import run_network
from lliediff.metrics import cost
from lliediff.training.building import build_network, build_sampler
from lliediff.training.reproduce.plan import Work

SECONDS_TO_START = {"train": 4.0, "eval": 1.0, "profile": 3.0}
STEP_IN_PASSES = 4.0  # a training step against one pass without gradients
PHOTO = (400, 600)
_PROBE = {"cpu": (2, 128), "other": (8, 256)}  # batch and side: enough to keep the device busy


def estimate_seconds(works: Sequence[Work]) -> list[float]:
    seconds = [SECONDS_TO_START[work.kind] for work in works]
    for index, work in enumerate(works):
        with suppress(Exception):  # a network that can't be built fails in its own job, and quickly
            seconds[index] += _computing_seconds(work)
    return seconds


def _computing_seconds(work: Work) -> float:
    config = work.config
    if work.kind == "profile" and not config.time:
        return 0.0
    device = "cpu" if work.kind == "train" and config.trainer.accelerator == "cpu" else config.get("device")
    nodes = json.dumps(OmegaConf.to_container(OmegaConf.masked_copy(config, ["model", "sampler"])))
    once, each_step, steps = _seconds_per_pixel(nodes, device)
    if work.kind == "profile":
        calls = (part * config.height * config.width for part in (once, each_step))
        return sum(2 * call + min(cost.MOST_REPEATS * call, cost.ENOUGH_SECONDS) for call in calls)
    photo = (once + steps * each_step) * PHOTO[0] * PHOTO[1]
    if work.kind == "eval":
        return work.images * photo
    devices = config.trainer.devices if isinstance(config.trainer.devices, int) else 1
    speed_up = 1 if choose_device(device).type == "cpu" else max(devices, 1)  # ranks on a CPU share its cores
    training = STEP_IN_PASSES * (once + each_step) * _pixels_per_step(config) * config.trainer.max_steps / speed_up
    validated = config.validation.count * config.data.validation_fraction * work.pairs
    return training + (work.images + validated) * photo


def _pixels_per_step(config: DictConfig) -> float:
    sizes: Any = [config.data.crop_size] if isinstance(config.data.crop_size, int) else config.data.crop_size
    shares = zip([0, *config.data.crop_switch], [*config.data.crop_switch, 1], sizes, strict=True)
    return config.data.batch_size * sum((end - start) * min(size, PHOTO[0]) ** 2 for start, end, size in shares)


@cache
def _seconds_per_pixel(nodes: str, device_name: str | None) -> tuple[float, float, int]:
    """For the part that runs once a photo and for each step, and the number of steps."""
    config, device = OmegaConf.create(json.loads(nodes)), choose_device(device_name)
    network = build_network(config).eval().to(device)
    sampler = build_sampler(config, network)
    batch, side = _PROBE.get(device.type, _PROBE["other"])
    dark = torch.rand(batch, 3, side, side, device=device)

    def timed(steps: int) -> float:
        started = time.perf_counter()
        run_network(network, dark, sampler=sampler and dataclasses.replace(sampler, steps=steps))
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - started) / (batch * side * side)

    one_step = min(timed(1), timed(1))  # the first call warms up
    if sampler is None:
        return 0.0, one_step, 1
    each_step = min(max(timed(2) - one_step, 0.0), one_step)
    return one_step - each_step, each_step, sampler.steps or 1
