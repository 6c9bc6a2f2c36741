"""A run's folder: what lies in it, who may write to it, and which config may continue it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from lliediff.errors import UserError
from lliediff.files import write_text

FORMAT_VERSION = 1
# Settings that leave the learnt weights as they are, and so may change when a run resumes.
FREE_SETTINGS = (
    "output_dir",
    "resume",
    "test",
    "metrics",
    "exposure",
    "logger",
    "log_every",
    "checkpoint_seconds",
    "checkpoint_activations",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.num_nodes",
    "data.root",
    "data.extra_photos_dir",
    "data.cache_gb",
    "data.workers",
)


def is_free(key: str) -> bool:
    return any(key == free or key.startswith(f"{free}.") for free in FREE_SETTINGS)


def flatten(node: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(node, dict):
        return {prefix[:-1]: node}
    return {key: value for name, child in node.items() for key, value in flatten(child, f"{prefix}{name}.").items()}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def curves(self) -> Path:
        return self.path / "curves.csv"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def last_checkpoint(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def best_weights(self) -> Path:
        return self.path / "checkpoints" / "best.safetensors"

    @property
    def resume_command(self) -> str:
        return f"lliediff train {shlex.quote(f'output_dir={self.path}')} resume=true"

    def read_config(self) -> DictConfig:
        config = OmegaConf.load(self.config)
        if not isinstance(config, DictConfig) or "format_version" not in config:
            raise UserError(f"{self.config} is not the config of a run of lliediff")
        if (version := config.pop("format_version")) > FORMAT_VERSION:
            raise UserError(f"{self.config} has config format {version}; upgrade lliediff to open it")
        return config

    def refuse_if_used(self) -> None:
        for path in (self.config, self.metrics, self.weights, self.curves, self.last_checkpoint, self.path / "images"):
            if path.exists():
                hint = f", or continue it: {self.resume_command}" if self.last_checkpoint.exists() else ""
                raise UserError(f"{self.path} already holds a run ({path.name}). Choose another output_dir{hint}")

    def refuse_other_config(self, config: DictConfig) -> None:
        old, new = (flatten(OmegaConf.to_container(each, resolve=True)) for each in (self.read_config(), config))
        changed = [key for key in sorted(old | new) if old.get(key) != new.get(key) and not is_free(key)]
        if changed:
            changes = ", ".join(f"{key} ({old.get(key)} → {new.get(key)})" for key in changed[:4])
            raise UserError(
                f"the run in {self.path} has other settings: {changes}. "
                f"To go on with it as it was: {self.resume_command}"
            )

    @contextmanager
    def claim(self, config: DictConfig, *, resume: bool = False) -> Iterator[None]:
        """Keep other processes out, and record the config."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=5)  # a run that was killed a moment ago may still be going down
        except Timeout:
            raise UserError(f"another process is running in {self.path}") from None
        try:
            if not resume:
                self.refuse_if_used()
            stored = OmegaConf.merge({"format_version": FORMAT_VERSION}, OmegaConf.to_container(config, resolve=True))
            write_text(self.config, OmegaConf.to_yaml(stored))
            yield
        finally:
            lock.release()
