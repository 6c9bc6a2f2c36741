"""The weights file: safetensors, with the network's name, config and training record as JSON in its header."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from lliediff import __version__, models
from lliediff.errors import UserError
from lliediff.files import atomic_path

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent.parent / "weights"
DEFAULT = "glma"
_HEADER_KEY = "lliediff"
_PICKLED_SUFFIXES = {".pth", ".pt", ".ckpt"}


@dataclass(frozen=True)
class Weights:
    network: nn.Module
    training: dict[str, Any]
    sha256: str


def resolve_weights(name_or_path: str | Path | None) -> Path:
    """The file that a path, a run folder or the name of bundled weights stands for."""
    name = str(name_or_path or DEFAULT)
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.safetensors"))}
    if name in bundled and not isinstance(name_or_path, Path):
        return bundled[name]
    path = Path(name).expanduser()
    if path.is_dir():
        path /= "weights.safetensors"
    if not path.is_file():
        raise UserError(f"no weights file at {path}; the bundled weights are: {', '.join(bundled)}")
    return path


def save_weights(path: Path, network: nn.Module, training: dict[str, Any], *, half: bool = False) -> None:
    name = models.name_of(network)
    config: Any = getattr(network, "config", None)
    header = {
        "format_version": FORMAT_VERSION,
        "lliediff_version": __version__,
        "network": name,
        "config": dataclasses.asdict(config) if name else None,
        "training": training,
    }
    tensors = {
        key: value.to(
            "cpu",
            torch.float16 if half and value.is_floating_point() else value.dtype,
            copy=True,  # safetensors refuses tensors that share memory
            memory_format=torch.contiguous_format,
        )
        for key, value in network.state_dict().items()
    }
    with atomic_path(path) as partial:
        # Not save_file, whose files only their owner can read.
        partial.write_bytes(save(tensors, metadata={_HEADER_KEY: json.dumps(header)}))


def read_header(path: Path) -> dict[str, Any] | None:
    """What a weights file says of itself; None for a file that another program wrote."""
    if path.suffix.lower() in _PICKLED_SUFFIXES:
        return None
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_HEADER_KEY)
        if text is None:
            return None
        header = json.loads(text)
        if header["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} has weights format {header['format_version']}; upgrade lliediff to open it")
        return {key: header[key] for key in ("network", "config", "training")}
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is not a weights file ({error})") from error


def load_weights(path: Path, network: nn.Module | None = None) -> Weights:
    """Open a weights file strictly. A network that lliediff doesn't define must be passed in: a file names no code."""
    header = read_header(path)
    if header is None:
        from lliediff.models.peers import load_checkpoint

        network = load_checkpoint(path)
    else:
        if network is None:
            network = _build(path, header)
        with safe_open(path, "pt") as file:
            _fill(network, {key: file.get_tensor(key) for key in file.keys()}, path)  # noqa: SIM118
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return Weights(network.eval(), header["training"] if header else {}, sha256)


def _build(path: Path, header: dict[str, Any]) -> nn.Module:
    if header["network"] is None:
        raise UserError(
            f"{path} holds a network from outside lliediff: name it with `lliediff eval model=NAME`, "
            "or pass it to `lliediff.load(weights, network=...)`"
        )
    try:
        return models.build(header["network"], **header["config"])
    except (UserError, TypeError, ValueError) as error:
        raise UserError(f"{path} describes no network that can be built: {error}") from error


def _fill(network: nn.Module, tensors: dict[str, Tensor], path: Path) -> None:
    expected = {key: value.shape for key, value in network.state_dict().items()}
    found = {key: value.shape for key, value in tensors.items()}
    if wrong := sorted(key for key in expected.keys() | found.keys() if expected.get(key) != found.get(key)):
        raise UserError(f"{path} doesn't fit {type(network).__name__}: {len(wrong)} tensors differ, first {wrong[0]}")
    if not all(value.isfinite().all() for value in tensors.values()):
        raise UserError(f"{path} is damaged: it holds values that are not finite")
    network.load_state_dict(tensors)
