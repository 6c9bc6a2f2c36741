"""Scores a network on a split, for `lliediff eval` and for the end of `lliediff train`."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
import torch
from omegaconf import DictConfig, OmegaConf
from pydantic import Field
from rich.console import Console
from rich.progress import track
from torch import nn

from lliediff.data.scenes import find_overlap
from lliediff.data.splits import Pair, Splits, fingerprint_of
from lliediff.errors import UserError
from lliediff.files import write_json
from lliediff.inference.enhancer import choose_device
from lliediff.inference.run import is_diffusion, run_network
from lliediff.inference.weights import Weights, load_weights, read_header, resolve_weights
from lliediff.media.photos import write_rgb
from lliediff.metrics.results import build_results, hash_image, hash_image_set
from lliediff.metrics.scorer import ImageScorer
from lliediff.ops.pixels import mean_luma, to_pixels, to_tensor
from lliediff.reports.terminal import print_results
from lliediff.training.building import build_data_settings, build_network, build_sampler, checked
from lliediff.training.launch import Job
from lliediff.training.run_folder import RunFolder

_PREVIEWS, _PREVIEW_WIDTH = 4, 1200
_EVAL_KEYS = ["weights", "model", "data", "split", "sampler", "exposure", "metrics", "seed", "device", "output_dir"]


@dataclasses.dataclass(frozen=True)
class _Choices:
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    metrics: list[str] | None
    exposure: Annotated[float, Field(gt=0, lt=1)] | Literal["reference"] | None


class Evaluation:
    """Checks all that it can when it is made, so that a long training run never fails at its last step."""

    def __init__(self, config: DictConfig, network: nn.Module, splits: Splits, pairs: Sequence[Pair]) -> None:
        self.splits, self.pairs = splits, pairs
        if isinstance(config.metrics, str):
            config.metrics = [config.metrics]
        self.choices = checked(_Choices, OmegaConf.masked_copy(config, ["seed", "metrics", "exposure"]), "")
        self.sampler = build_sampler(config, network)
        paired = splits.settings.name != "unpaired"
        if self.choices.exposure is not None and not is_diffusion(network):
            raise UserError(f"{type(network).__name__} has no exposure input; its GT-mean scores need no setting")
        if self.choices.exposure == "reference" and not paired:
            raise UserError("exposure=reference needs paired data")
        self.scorer = ImageScorer(self.choices.metrics if pairs else ["psnr"], paired=paired)

    def run(
        self, weights: Weights, path: Path | None, device: torch.device, folder: Path, **more: Any
    ) -> dict[str, Any]:
        """Write the enhanced images, and return the content of metrics.json."""
        network, settings = weights.network.to(device), self.splits.settings
        console = Console(stderr=True)
        seconds, sources = 0.0, {}
        references: list[bytes] = []
        previews: list[np.ndarray] = []
        for pair in track(self.pairs, "Scoring", console=console, transient=True, disable=not console.is_terminal):
            dark, reference = (None if pixels is None else to_tensor(pixels) for pixels in pair.read())
            assert dark is not None
            exposure = self._exposure(reference, device)
            started = time.perf_counter()
            output = run_network(
                network, dark[None].to(device), sampler=self.sampler, exposure=exposure, seed=self.choices.seed
            )[0].cpu()
            seconds += time.perf_counter() - started
            self.scorer.update(pair.stem, output, reference)
            write_rgb(folder / "images" / f"{pair.stem}.png", to_pixels(output))
            sources[pair.stem] = _sources(pair, folder)
            if reference is not None:
                references.append(hash_image(to_pixels(reference)))
            if len(previews) < _PREVIEWS:
                previews.append(_preview(dark, output))
        if previews:
            write_rgb(folder / "before_after.png", np.vstack(previews))

        trained_on = weights.training.get("fingerprints")
        exposure_source = {None: "blind", "reference": "reference"}.get(self.choices.exposure, "user")  # type: ignore[arg-type]
        return build_results(
            self.scorer.compute() if self.pairs else {},
            self.scorer.missing,
            exposure=exposure_source,
            sampler=self.sampler and dataclasses.asdict(self.sampler),
            data={
                "name": settings.name,
                "root": settings.root,
                "fingerprint": fingerprint_of(self.pairs),
                "references": hash_image_set(references) if references else None,
                "notes": self.splits.notes,
            },
            weights=path and {"path": str(path), "sha256": weights.sha256},
            overlap=find_overlap({pair.stem: pair.fingerprints for pair in self.pairs}, trained_on)
            if trained_on
            else None,
            sources=sources,
            seconds_per_image=seconds / len(self.pairs) if self.pairs else None,
            **more,
        )

    def _exposure(self, reference: torch.Tensor | None, device: torch.device) -> torch.Tensor | None:
        if self.choices.exposure == "reference" and reference is not None:
            return mean_luma(reference[None]).to(device)
        return None if self.choices.exposure is None else torch.tensor([self.choices.exposure], device=device)


def _preview(dark: torch.Tensor, output: torch.Tensor) -> np.ndarray:
    both = np.hstack([to_pixels(dark), to_pixels(output)])
    height = round(_PREVIEW_WIDTH * both.shape[0] / both.shape[1])
    return cv2.resize(both, (_PREVIEW_WIDTH, min(max(height, 1), _PREVIEW_WIDTH)), interpolation=cv2.INTER_AREA)


def _sources(pair: Pair, folder: Path) -> dict[str, str | None]:
    """Where a report finds the input and the reference. Synthetic ones are kept with the run."""
    if pair.files:
        return {"input": str(pair.files.dark), "reference": str(pair.files.reference) if pair.files.reference else None}
    sources: dict[str, str | None] = {}
    for role, pixels in zip(("input", "reference"), pair.read(), strict=True):
        assert pixels is not None
        sources[role] = f"{role}s/{pair.stem}.png"
        write_rgb(folder / f"{role}s" / f"{pair.stem}.png", pixels)
    return sources


def _open_weights(config: DictConfig, job: Job) -> tuple[Path | None, Weights]:
    """A file that describes its network is believed: a config can fit its tensors and still compute something else."""
    names_code = bool(config.model) and "_target_" in config.model
    if config.model and config.weights is None:
        network = build_network(config) if names_code else None
        if network is None or next(network.parameters(), None) is not None:
            raise UserError("this model needs weights=FILE")
        return None, Weights(network.eval(), {}, "")
    path = resolve_weights(config.weights and str(config.weights)).resolve()
    stored = (read_header(path) or {}).get("network")
    if stored is None:
        return path, load_weights(path, build_network(config) if names_code else None)
    if names_code and config.model.get("name") != stored:
        raise UserError(f"{path} holds {stored}, which is not the model that was asked for")
    if typed := [override for override in job.overrides if override.lstrip("+~").startswith("model.")]:
        raise UserError(f"{path} holds its network's settings, so {typed[0]} can't apply")
    return path, load_weights(path)


def evaluate(config: DictConfig, job: Job) -> None:
    """The task of `lliediff eval`."""
    folder = RunFolder(job.folder)
    folder.refuse_if_used()
    split: str = checked(Literal["auto", "test", "validation", "all"], config.split, "split")  # type: ignore[arg-type]
    splits = Splits(build_data_settings(config), for_training=split == "validation")
    if split == "auto":
        split = "test" if splits.has_test_split or splits.synthetic else "all"
    path, weights = _open_weights(config, job)
    pairs = splits.everything if split == "all" else getattr(splits, split)
    if not pairs:
        raise UserError(f"the {split} split is empty; see data.{split}_fraction")
    evaluation = Evaluation(config, weights.network, splits, pairs)
    device = choose_device(config.device)
    with folder.claim(OmegaConf.masked_copy(config, _EVAL_KEYS)):
        results = evaluation.run(weights, path, device, folder.path, split=split)
        write_json(folder.metrics, results)
    print(f"Split: {split}. Exposure: {results['exposure']}.")
    print_results(results)
    print(f"Results are in {folder.path}")
