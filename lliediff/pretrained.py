"""Finding and verifying third-party model files: in `LLIEDIFF_MODELS`, else in a cache, else by one download."""

from __future__ import annotations

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from lliediff.errors import UserError
from lliediff.files import atomic_path

if TYPE_CHECKING:
    from torch import nn

TIMEOUT_SECONDS = 15
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
VGG16_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width, convolutions
VAE_FILES = ("config.json", "diffusion_pytorch_model.safetensors")


@dataclass(frozen=True)
class ModelFile:
    title: str
    name: str  # its path under LLIEDIFF_MODELS
    source: str  # a URL, or a Hugging Face repository
    sha256: str  # the whole digest, or as much of its start as the publisher gives


_BRISQUE = "https://raw.githubusercontent.com/utlive/BRISQUE/2e2a5ac04cd4b73ac0f5867de5b974581fa2d4d2/MATLAB"
ALEXNET = ModelFile(
    "AlexNet", "alexnet-owt-7be5be79.pth", "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", "7be5be79"
)
VGG16 = ModelFile(
    "VGG-16",
    "vgg16.tv_in1k/model.safetensors",
    "timm/vgg16.tv_in1k",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
)
NIQE_MODEL = ModelFile(
    "NIQE's model",
    "modelparameters.mat",
    "https://raw.githubusercontent.com/utlive/niqe/d80aead297ff48b0254c39806f3a277b3ecbfc8d/modelparameters.mat",
    "fa2aa4d12dd9595c3fb6bf8b4e1a15c79d5d1469238d0901c88dead195be578d",
)
BRISQUE_MODEL = ModelFile(
    "BRISQUE's model",
    "allmodel",
    f"{_BRISQUE}/allmodel",
    "8b04d6045f1b27261610c8ab1730fdcc14ec80bfab0f1ab5f703bbc2927314de",
)
VAE = ModelFile(
    "Stable Diffusion's VAE",
    "sd-vae-ft-mse/diffusion_pytorch_model.safetensors",
    "stabilityai/sd-vae-ft-mse",
    "a1d993488569e928462932c8c38a0760b874d166399b14414135bd9c42df5815",
)
BRISQUE_RANGES = ModelFile(
    "BRISQUE's range table",
    "allrange",
    f"{_BRISQUE}/allrange",
    "e47d753d96b631e1aa2dbac8c4e51ade767f2def8ce678c7130b6b3f90ee915f",
)


class NotDownloadedError(UserError):
    """A model file is not on this machine, and the caller allowed no download."""


def find_model(model: ModelFile, download: bool = True) -> Path:
    """The path of a verified copy. With `download=False` the network is never touched."""
    try:
        path = _supplied(model.name) or _cached(model)
        if path is None and not download:
            raise NotDownloadedError(f"{model.title} is not on this machine")
        if path is None and "://" in model.source:
            return _download(model)
        path = path or _hub_download(model.source, Path(model.name).name)
        _verify(path, model)
    except OSError as error:
        raise UserError(
            f"could not get {model.title} ({_first_line(error)}). Fetch it from {model.source}, "
            f"save it as DIR/{model.name} and set LLIEDIFF_MODELS=DIR"
        ) from error
    return path


def find_vae(name_or_folder: str) -> Path:
    """The folder of a diffusers VAE, given as a folder or as a Hugging Face name such as stabilityai/sd-vae-ft-mse."""
    given = Path(name_or_folder).expanduser()
    folder = given if given.is_dir() else _supplied(given.name)
    if folder is None:
        try:
            files = [_hub_cached(name_or_folder, name) or _hub_download(name_or_folder, name) for name in VAE_FILES]
        except (OSError, ValueError) as error:  # the hub's client raises ValueError for a name that is none
            raise UserError(
                f"could not get the VAE {name_or_folder} ({_first_line(error)}). Put its {' and '.join(VAE_FILES)} "
                f"in DIR/{given.name} and set LLIEDIFF_MODELS=DIR, or give their folder in place of the name"
            ) from error
        folder = files[-1].parent
    if absent := [name for name in VAE_FILES if not (folder / name).is_file()]:
        raise UserError(f"the VAE folder {folder} has no {' or '.join(absent)}")
    if name_or_folder == VAE.source:  # any other VAE is the user's own choice
        _verify(folder / VAE_FILES[1], VAE)
    return folder


def vgg16_features(download: bool = True) -> nn.Sequential:
    """VGG-16's frozen convolutions, numbered as in torchvision: relu1_2 to relu5_3 are layers 3, 8, 15, 22 and 29.

    They take images normalised by IMAGENET_MEAN and IMAGENET_STD. Building them draws no random numbers.
    """
    path = find_model(VGG16, download)
    from safetensors import safe_open
    from torch import nn

    features, channels = nn.Sequential(), 3
    for width, depth in VGG16_STAGES:
        for _ in range(depth):
            features.extend([nn.Conv2d(channels, width, 3, padding=1, device="meta"), nn.ReLU(inplace=True)])
            channels = width
        features.append(nn.MaxPool2d(2))
    with safe_open(path, "pt") as stored:  # nine tenths of the file are the classifier, which stays on disk
        state = {key: stored.get_tensor(f"features.{key}") for key in features.state_dict()}
    features.load_state_dict(state, assign=True)
    return features.eval().requires_grad_(False)


def alexnet_features(download: bool = True) -> nn.Sequential:
    """AlexNet's frozen convolutions, numbered as in torchvision, for inputs normalised as for VGG-16."""
    path = find_model(ALEXNET, download)
    import torch
    from torchvision.models import AlexNet

    with torch.device("meta"):
        network = AlexNet()
    network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True), assign=True)
    return network.features.eval().requires_grad_(False)


def _supplied(name: str) -> Path | None:
    folder = os.environ.get("LLIEDIFF_MODELS")
    if folder and (path := Path(folder).expanduser() / name).exists():
        return path
    return None


def _cache_path(model: ModelFile) -> Path:
    return user_cache_path("lliediff") / "models" / model.name


def _cached(model: ModelFile) -> Path | None:
    if "://" not in model.source:
        return _hub_cached(model.source, Path(model.name).name)
    path = _cache_path(model)
    return path if path.is_file() else None


def _download(model: ModelFile) -> Path:
    from http.client import HTTPException
    from urllib.request import urlopen

    path = _cache_path(model)
    with atomic_path(path) as partial:
        try:
            with urlopen(model.source, timeout=TIMEOUT_SECONDS) as response, partial.open("wb") as file:
                shutil.copyfileobj(response, file)
        except HTTPException as error:
            raise OSError(f"the download broke off: {error!r}") from error
        if not _matches(partial, model):
            raise OSError("the download has the wrong SHA-256")
    return path


def _hub_cached(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def _hub_download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # a broken connection raises its HTTP library's errors, which vary by version
        raise OSError(_first_line(error)) from error


def _verify(path: Path, model: ModelFile) -> None:
    if not _matches(path, model):
        raise UserError(f"{path} is not {model.title}: its SHA-256 should start {model.sha256[:16]}. Replace it")


def _matches(path: Path, model: ModelFile) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().startswith(model.sha256)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
