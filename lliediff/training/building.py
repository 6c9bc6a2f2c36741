"""Turns nodes of the Hydra config into the plain objects that everything else takes."""

import dataclasses
from pathlib import Path
from typing import Any, TypeVar

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from pydantic import ConfigDict, TypeAdapter, ValidationError
from torch import nn

from lliediff.data.settings import DataSettings
from lliediff.diffusion import Sampler
from lliediff.errors import UserError
from lliediff.inference.run import is_diffusion

T = TypeVar("T")


def checked(kind: type[T], node: Any, name: str) -> T:
    """A config node as a value of the given type, or an error that names the setting that doesn't fit."""
    value = OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node
    # Inside a tuple, the adapter's config reaches plain dataclasses too.
    adapter: TypeAdapter[tuple[T]] = TypeAdapter(tuple[kind], config=ConfigDict(extra="forbid"))  # type: ignore[valid-type, arg-type]
    try:
        return adapter.validate_python((value,))[0]
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(filter(None, [name, *map(str, problem["loc"][1:])]))
        raise UserError(f"{key}={problem['input']}: {problem['msg']}") from error


def build_data_settings(config: DictConfig) -> DataSettings:
    """Also makes the config's folders absolute, so that a run resumes from any working directory."""
    for key in ("root", "extra_photos_dir"):
        if config.data[key] is not None:
            config.data[key] = str(Path(str(config.data[key])).expanduser().resolve())
    if isinstance(config.data.crop_size, int):
        config.data.crop_size = [config.data.crop_size]
    return checked(DataSettings, config.data, "data")


def build_network(config: DictConfig) -> nn.Module:
    return instantiate(config.model, _convert_="all")


def build_sampler(config: DictConfig, network: nn.Module) -> Sampler | None:
    """The network's own sampler, with whatever the config sets."""
    if not is_diffusion(network):
        return None
    own = dataclasses.asdict(network.sampler)  # type: ignore[call-overload]
    chosen = {key: value for key, value in config.sampler.items() if value is not None}
    return checked(Sampler, own | chosen, "sampler")
