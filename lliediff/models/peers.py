"""Other people's networks, from spandrel: two to train as baselines, and any checkpoint to score."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from lliediff.errors import UserError, import_extra

_EPSILON = 1e-8  # HVI-CIDNet's own
_DISCARDED_BLOCK = "I_LCA5"


@dataclass(frozen=True)
class RetinexformerConfig:
    channels: int = 40
    stages: int = 1
    blocks: tuple[int, ...] = (1, 2, 2)


class Retinexformer(nn.Module):
    """Cai et al., ICCV 2023."""

    size_multiple = 4

    def __init__(self, config: RetinexformerConfig) -> None:
        super().__init__()
        if config.channels < 4 or config.channels % 4 or config.stages < 1 or len(config.blocks) != 3:
            raise UserError(f"Retinexformer needs channels in fours, a stage and three block counts, not {config}")
        self.config = config
        self.body = import_extra("spandrel.architectures.RetinexFormer", "peers").RetinexFormer(
            n_feat=config.channels, stage=config.stages, num_blocks=list(config.blocks)
        )

    def forward(self, dark: Tensor) -> Tensor:
        return self.body(dark)


@dataclass(frozen=True)
class HviCidNetConfig:
    channels: tuple[int, ...] = (36, 36, 72, 144)
    heads: tuple[int, ...] = (2, 4, 8)  # of the three lower levels
    norm: bool = False


class HviCidNet(nn.Module):
    """Yan et al., CVPR 2025, without the gains on saturation and intensity that its authors set when testing."""

    size_multiple = 8

    def __init__(self, config: HviCidNetConfig) -> None:
        super().__init__()
        widths, heads = config.channels, config.heads
        if len(widths) != 4 or len(heads) != 3 or any(h < 1 or w % h for w, h in zip(widths[1:], heads, strict=True)):
            raise UserError(f"HVI-CIDNet needs four widths, the last three divisible by their heads, not {config}")
        self.config = config
        self.body = import_extra("spandrel.architectures.HVICIDNet", "peers").HVICIDNet(
            channels=list(widths), heads=[1, *heads], norm=config.norm
        )
        self.body.trans = HviColourSpace()
        setattr(self.body, _DISCARDED_BLOCK, _Discarded())

    def forward(self, dark: Tensor) -> Tensor:
        return self.body(dark)


class _Discarded(nn.Module):
    """Stands in for the block whose result CIDNet never uses. DDP rejects parameters that get no gradient."""

    def forward(self, intensity: Tensor, colour: Tensor) -> Tensor:
        return intensity


class HviColourSpace(nn.Module):
    """HSV with hue and saturation as a point in a disc that shrinks towards black. Names are the ones CIDNet calls.

    The values are spandrel's, but the gradients stay finite where there is no hue, and all of it runs in float32.
    """

    def __init__(self) -> None:
        super().__init__()
        self.density_k = nn.Parameter(torch.full([1], 0.2))

    def HVIT(self, rgb: Tensor) -> Tensor:
        red, green, blue = rgb.float().unbind(1)
        value = rgb.float().amax(1)
        chroma = value - rgb.float().amin(1)
        by_red, by_green = red == value, green == value
        rise = torch.where(by_red, green - blue, torch.where(by_green, blue - red, red - green))
        sixths = torch.where(by_red, 0.0, torch.where(by_green, 2.0, 4.0)) + rise / (chroma + _EPSILON)
        angle = sixths * (math.pi / 3)
        radius = _disc_radius(value, self.density_k) * chroma / (value + _EPSILON)
        return torch.stack([radius * angle.cos(), radius * angle.sin(), value], dim=1)

    def PHVIT(self, hvi: Tensor) -> Tensor:
        value = hvi[:, 2:].float().clamp(0, 1)
        radius = _disc_radius(value, self.density_k.detach())  # as published, k learns from the way in alone
        across, up = (hvi[:, :2].float().clamp(-1, 1) / (radius + _EPSILON)).clamp(-1, 1).split(1, dim=1)
        is_grey = across.square() + up.square() < 1e-12
        across = across.masked_fill(is_grey, 1)  # atan2 and the root have no gradient at the origin
        saturation = torch.hypot(across, up).clamp(max=1).masked_fill(is_grey, 0)
        sixths = (torch.atan2(up, across) * (3 / math.pi) + value.new_tensor([5, 3, 1])[:, None, None]) % 6
        return value * (1 - saturation * torch.minimum(sixths, 4 - sixths).clamp(0, 1))


def _disc_radius(value: Tensor, density: Tensor) -> Tensor:
    return ((value * (math.pi / 2)).sin() + _EPSILON).pow(density)


class _OtherNetwork(nn.Module):
    """Any other architecture, for inference alone. spandrel pads for it."""

    def __init__(self, descriptor: Any) -> None:
        super().__init__()
        self.body, self._call = descriptor.model, descriptor

    def forward(self, dark: Tensor) -> Tensor:
        return torch.cat([self._call(image[None]) for image in dark])


def load_checkpoint(path: Path) -> nn.Module:
    """The network in another project's checkpoint, in eval mode. Only tensors are read; nothing in the file runs."""
    spandrel = import_extra("spandrel", "peers")
    try:
        # Not spandrel's own reader: it hands .pt files to TorchScript, which runs what they hold.
        is_safetensors = path.suffix.lower() == ".safetensors"
        stored = load_file(path) if is_safetensors else torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise UserError(f"can't read {path}: {error.strerror or error}") from error
    except Exception as error:  # each stage of unpickling has its own kind of error
        raise UserError(
            f"{path} is damaged, or holds code or objects beside tensors, which are never loaded"
        ) from error
    if isinstance(stored, dict) and "pytorch-lightning_version" in stored and "optimizer_states" in stored:
        raise UserError(f"{path} is a checkpoint for resuming a run; use the run's weights.safetensors")
    try:
        descriptor = spandrel.ModelLoader().load_from_state_dict(spandrel.canonicalize_state_dict(stored))
    except Exception as error:  # an unknown architecture, or a known one with tensors missing
        raise UserError(f"{path} holds no complete network that lliediff or spandrel knows") from error
    shape = (descriptor.scale, descriptor.input_channels, descriptor.output_channels)
    if shape != (1, 3, 3) or not isinstance(descriptor, spandrel.ImageModelDescriptor):
        raise UserError(f"{path} holds {descriptor.architecture.name}, which doesn't map RGB to RGB of the same size")
    state = descriptor.model.state_dict()
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise UserError(f"{path} is damaged: it holds values that are not finite")
    settings = descriptor.model.hyperparameters
    network: HviCidNet | Retinexformer
    if descriptor.architecture.id == "HVICIDNet":
        network = HviCidNet(
            HviCidNetConfig(tuple(settings["channels"]), tuple(settings["heads"][1:]), settings["norm"])
        )
        state = {key: tensor for key, tensor in state.items() if not key.startswith(_DISCARDED_BLOCK)}
    elif descriptor.architecture.id == "RetinexFormer":
        network = Retinexformer(
            RetinexformerConfig(settings["n_feat"], settings["stage"], tuple(settings["num_blocks"]))
        )
    else:
        return _OtherNetwork(descriptor).eval()
    network.body.load_state_dict(state)
    return network.eval()
