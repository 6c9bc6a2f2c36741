"""Lightning's Trainer from the `trainer` node, with its `auto` settings fitted to the hardware."""

import logging
import os
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig, OmegaConf

from lliediff.data.settings import DataSettings
from lliediff.errors import UserError
from lliediff.training.checkpoints import AtomicCheckpointIO
from lliediff.training.ranks import launched_externally

# GLMA keeps 8 GB of activations a megapixel, so the papers' whole batches would fill a laptop's memory.
_PIXELS_AT_ONCE_ON_A_CPU = 8 * 128**2


def plan_devices(config: DictConfig, data: DataSettings) -> int:
    """Settle into how many parts each batch is cut, and return the number of devices on a node."""
    plan = build_trainer(config, accumulate_grad_batches=1)
    ranks = plan.num_devices * plan.num_nodes
    if plan.num_nodes > 1 and not launched_externally():
        raise UserError("trainer.num_nodes above 1 needs torchrun, or Slurm with one task a device")
    if config.trainer.accumulate_grad_batches == "auto":
        share = max(1, data.batch_size // ranks)
        on_cpu = type(plan.accelerator).__name__ == "CPUAccelerator"
        most = max(1, _PIXELS_AT_ONCE_ON_A_CPU // max(data.crop_size) ** 2) if on_cpu else share
        config.trainer.accumulate_grad_batches = share // max(n for n in range(1, most + 1) if share % n == 0)
    if data.batch_size % (parts := ranks * config.trainer.accumulate_grad_batches):
        raise UserError(
            f"data.batch_size={data.batch_size} is the global batch, and doesn't divide into {parts} equal parts "
            "(devices × nodes × trainer.accumulate_grad_batches)"
        )
    return plan.num_devices


def build_trainer(config: DictConfig, *, unused_parameters: bool = False, **settings: Any) -> Trainer:
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    arguments: Any = OmegaConf.to_container(config.trainer, resolve=True)
    if arguments["precision"] == "auto":
        arguments["precision"] = "bf16-mixed" if _has_native_bf16(arguments["accelerator"]) else "32-true"
    plugins: list[Any] = [AtomicCheckpointIO()]
    if "LOCAL_RANK" not in os.environ and launched_externally():
        plugins.append(SLURMEnvironment(auto_requeue=False))
    elif "TORCHELASTIC_RUN_ID" not in os.environ:
        plugins.append(LightningEnvironment())  # also inside a Slurm allocation, when no srun started the ranks
    fixed = {
        "strategy": DDPStrategy(find_unused_parameters=unused_parameters) if launched_externally() else "auto",
        "plugins": plugins,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        "num_sanity_val_steps": 0,
        "check_val_every_n_epoch": None,
        "inference_mode": False,  # a tensor cached during validation must serve in training too
    }
    try:
        return Trainer(**fixed | arguments | settings)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"trainer: {error}") from error


def _has_native_bf16(accelerator: str) -> bool:
    if accelerator != "cpu" and torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
