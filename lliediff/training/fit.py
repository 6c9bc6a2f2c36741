"""The task of `lliediff train`: check everything, fit, keep the chosen weights, and score them once."""

import math
import os
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

import torch
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.utils import instantiate
from lightning.pytorch import Callback
from omegaconf import DictConfig, OmegaConf
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import nn

from lliediff.data.splits import Splits
from lliediff.errors import UserError
from lliediff.files import write_json
from lliediff.inference.weights import load_weights, resolve_weights, save_weights
from lliediff.reports.terminal import print_results
from lliediff.training.averaging import MovingAverage
from lliediff.training.building import build_data_settings, build_network, build_sampler, checked
from lliediff.training.checkpoints import BestWeights, LastCheckpoint
from lliediff.training.curves import Curves
from lliediff.training.datamodule import PairsDataModule
from lliediff.training.evaluation import Evaluation
from lliediff.training.launch import Job, user_errors
from lliediff.training.module import EnhancementModule
from lliediff.training.monitor import Monitor
from lliediff.training.optimizers import Recipe
from lliediff.training.ranks import launched_externally, run_on_ranks
from lliediff.training.run_folder import RunFolder, is_free
from lliediff.training.tracking import Tracker, TrackerSettings
from lliediff.training.trainer import build_trainer, plan_devices

_TYPES: dict[str, Any] = {
    "seed": NonNegativeInt,
    "resume": bool,
    "test": bool,
    "checkpoint_seconds": NonNegativeFloat,
    "checkpoint_activations": bool,
    "log_every": PositiveInt,
    "validation.count": PositiveInt,
    "validation.metrics": list[str],
    "trainer.max_steps": PositiveInt,
    "trainer.num_nodes": PositiveInt,
    "trainer.accumulate_grad_batches": PositiveInt | Literal["auto"],
}


def train(config: DictConfig, job: Job) -> None:
    folder = RunFolder(job.folder)
    for key, kind in _TYPES.items():
        OmegaConf.update(config, key, checked(kind, OmegaConf.select(config, key), key))
    resume = config.resume or "SLURM_RESTART_COUNT" in os.environ
    resuming = resume and folder.config.exists()
    keys = [override.key_or_group for override in OverridesParser.create().parse_overrides(list(job.overrides))]
    if resume and all(map(is_free, keys)):  # the command line gives no recipe, so the folder must
        if not resuming:
            raise UserError(f"{folder.path} holds no run to resume")
        typed, config = config, folder.read_config()
        for key in keys:
            OmegaConf.update(config, key, OmegaConf.select(typed, key))
    if resuming and config.trainer.accumulate_grad_batches == "auto":  # Lightning's counters go by parts
        config.trainer.accumulate_grad_batches = folder.read_config().trainer.accumulate_grad_batches
    config.resume = resuming
    devices = plan_devices(config, build_data_settings(config))
    OmegaConf.resolve(config)
    if resuming:
        folder.refuse_other_config(config)
    elif not launched_externally():  # there, rank 0 may have made the folder already
        folder.refuse_if_used()

    if resuming and folder.metrics.exists():
        print(f"The run in {folder.path} has finished already.")
    elif devices == 1 or launched_externally():
        _train_rank(config, job)
    else:
        run_on_ranks(devices, _train_rank, config, job)


@dataclass(frozen=True)
class _Parts:
    module: EnhancementModule
    data: PairsDataModule
    evaluation: Evaluation
    inherited_fingerprints: list[str]


def _prepare(config: DictConfig, *, fresh: bool) -> _Parts:
    """Everything that bad input can break, before anything is written."""
    recipe = checked(Recipe, config.optimizer, "optimizer")
    splits = Splits(build_data_settings(config), for_training=True)
    torch.manual_seed(config.seed)
    network = build_network(config)
    if next(network.parameters(), None) is None:
        raise UserError("this model has nothing to learn; score it with `lliediff eval`")
    inherited = []
    if config.init_weights is not None:
        inherited = load_weights(resolve_weights(config.init_weights), network).training.get("fingerprints", [])
    elif fresh and hasattr(network, "load_pretrained"):
        network.load_pretrained()  # type: ignore[operator]
    if config.checkpoint_activations:
        if not hasattr(network, "checkpoint_activations"):
            raise UserError(f"{type(network).__name__} has no activation checkpointing")
        network.checkpoint_activations = config.checkpoint_activations
    module = instantiate(config.module, _partial_=True, _convert_="all")(
        network=network.train(),
        loss=instantiate(config.loss, _convert_="all"),
        recipe=recipe,
        sampler=build_sampler(config, network),
        validation_metrics=list(dict.fromkeys(["psnr", *config.validation.metrics])),
    )
    evaluation = Evaluation(config, network, splits, splits.test if config.test else [])
    return _Parts(module, PairsDataModule(splits, config.seed), evaluation, inherited)


def _train_rank(config: DictConfig, job: Job) -> None:
    folder = RunFolder(job.folder)
    checkpoint = folder.last_checkpoint if config.resume and folder.last_checkpoint.exists() else None
    tracker = Tracker(checked(TrackerSettings, config.logger, "logger"), job, OmegaConf.to_container(config))
    with user_errors():
        parts = _prepare(config, fresh=checkpoint is None)
    splits, steps = parts.data.splits, config.trainer.max_steps

    interval = math.ceil(steps / config.validation.count) if splits.validation else None
    average = MovingAverage(decay) if (decay := parts.module.recipe.ema_decay) else None
    callbacks: list[Callback] = [
        *([average] if average else []),
        Monitor(Curves(folder.curves), tracker, config.log_every, config.data.batch_size),
        BestWeights(folder, average),
        LastCheckpoint(folder, config.checkpoint_seconds, interval),  # last, so that it saves what the others did
    ]
    trainer = build_trainer(
        config,
        unused_parameters=getattr(parts.module, "has_unused_parameters", False),
        callbacks=callbacks,
        val_check_interval=(interval or steps) * config.trainer.accumulate_grad_batches,
        limit_val_batches=None if interval else 0,
    )

    with ExitStack() as stack:
        if trainer.is_global_zero:
            stack.enter_context(folder.claim(config, resume=config.resume))
            stack.enter_context(tracker)
            count = sum(parameter.numel() for parameter in parts.module.parameters())
            device, precision = trainer.strategy.root_device.type, str(trainer.precision)
            if device == "cpu" and precision.endswith("mixed"):
                precision = getattr(parts.module.network, "cpu_precision", precision)
            print(
                f"{type(parts.module.network).__name__}, {count / 1e6:.2f} M parameters; {len(splits.train)} training "
                f"and {len(splits.validation)} validation pairs; {steps} steps on {trainer.world_size} × "
                f"{device} in {precision}\nWriting to {folder.path}",
                flush=True,
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(does not have many workers|LeafSpec|`srun` command is available).*")
            # DDP also compares the strides of dimensions of size 1, as in depthwise kernels, where they mean nothing.
            warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
            trainer.fit(parts.module, datamodule=parts.data, ckpt_path=checkpoint)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
        if trainer.is_global_zero:
            network = average.network if average else parts.module.network
            results = _finish(parts, network, folder, steps, trainer.strategy.root_device)
            tracker.log_results(steps, results, folder.weights)


def _finish(parts: _Parts, network: nn.Module, folder: RunFolder, steps: int, device: torch.device) -> dict[str, Any]:
    splits = parts.data.splits
    choice = load_weights(folder.best_weights, network).training if splits.validation else {"step": steps}
    seen = {fingerprint for pair in (*splits.train, *splits.extra) for fingerprint in pair.fingerprints}
    record = {"data": splits.settings.name, "pairs": len(splits.train), "steps": steps} | choice
    save_weights(folder.weights, network, record | {"fingerprints": sorted(seen.union(parts.inherited_fingerprints))})

    weights = load_weights(folder.weights, network)
    results = parts.evaluation.run(
        weights, folder.weights, device, folder.path, split="test", validation=choice.get("validation"), training=record
    )
    write_json(folder.metrics, results)
    if results["images"]:
        print(f"Test set, with the weights of step {choice['step']}. Exposure: {results['exposure']}.")
        print_results(results)
    print(f"Weights and results are in {folder.path}")
    return results
