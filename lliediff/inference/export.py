"""GLMA as one ONNX file, which is only written once ONNX Runtime has agreed with PyTorch on it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff import __version__, models
from lliediff.errors import UserError
from lliediff.files import atomic_path
from lliediff.inference import onnx_scan
from lliediff.inference.run import run_network
from lliediff.inference.weights import Weights

FORMAT_VERSION = 1
CHECKED_SIZES = ((75, 101), (144, 88))  # odd, and portrait
TOLERANCE = 1 / 510  # half a level of 8 bits
_TRACED_SHAPE = (2, 3, 43, 61)


class _AnySize(nn.Module):
    """`run_network` without its branches, which would fix the size."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, dark: Tensor) -> Tensor:
        multiple, padded = self.network.size_multiple, dark
        for axis in 2, 3:
            length = dark.shape[axis]
            padded = padded.index_select(
                axis, torch.arange((length + multiple - 1) // multiple * multiple).clamp(max=length - 1)
            )
        bright = self.network._enhance(padded)
        for axis in 2, 3:
            bright = bright.index_select(axis, torch.arange(dark.shape[axis]))
        return bright.clamp(0, 1)


def export_onnx(weights: Weights, target: Path) -> dict[tuple[int, int], float]:
    """Write the file, and return the largest difference from PyTorch at each checked (height, width)."""
    network: Any = weights.network
    if models.name_of(network) != "glma":
        raise UserError(f"only GLMA can be exported, and these weights are {type(network).__name__}'s")
    if network.config.wavelet != "haar":
        raise UserError(f"only the Haar wavelet can be exported, and these weights use {network.config.wavelet}")
    model = _convert(network)
    onnx.helper.set_model_props(
        model,
        {"format_version": str(FORMAT_VERSION), "lliediff_version": __version__, "weights_sha256": weights.sha256},
    )
    with atomic_path(target) as partial:
        onnx.save(model, partial, format="protobuf")
        return _check(network, partial)


def _convert(network: nn.Module) -> onnx.ModelProto:
    free = torch.export.Dim.DYNAMIC
    with _quiet(), torch.no_grad():
        program: Any = torch.onnx.export(
            _AnySize(network).eval(),
            (torch.rand(_TRACED_SHAPE),),
            input_names=["dark"],
            output_names=["bright"],
            dynamic_shapes=({0: free, 2: free, 3: free},),
            opset_version=onnx_scan.OPSET,
            custom_translation_table={torch.ops.lliediff.selective_scan.default: onnx_scan.selective_scan},
            verbose=False,
        )
    model = program.model_proto
    del model.graph.value_info[:]  # shapes in the tracer's own symbols; runtimes infer theirs
    _drop_notes(model)
    for port in *model.graph.input, *model.graph.output:
        port.CopyFrom(
            onnx.helper.make_tensor_value_info(port.name, onnx.TensorProto.FLOAT, ["batch", 3, "height", "width"])
        )
    return model


def _drop_notes(message: Any) -> None:
    """The exporter's notes, at any depth, hold stack traces with the user's paths."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                _drop_notes(part)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals. Whether it did right is for the check to say."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _check(network: nn.Module, path: Path) -> dict[tuple[int, int], float]:
    onnx.checker.check_model(path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    generator = torch.Generator().manual_seed(0)
    differences = {}
    for size in CHECKED_SIZES:
        scene = functional.interpolate(torch.rand(1, 3, 6, 6, generator=generator), size, mode="bilinear")
        dark = 0.15 * scene + 0.02 * torch.rand(scene.shape, generator=generator)
        bright = torch.from_numpy(session.run(None, {"dark": dark.numpy()})[0])
        differences[size] = float((bright - run_network(network, dark)).abs().max())
        if not differences[size] <= TOLERANCE:
            raise UserError(f"nothing written: the export differs from PyTorch by {differences[size]:.2g} at {size}")
    return differences
