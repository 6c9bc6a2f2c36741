"""LPIPS v0.1 (Zhang et al. 2018), with the `lpips` package's linear weights on a shared, verified trunk."""

from importlib.metadata import distribution

import numpy as np
import torch
from torch import Tensor, nn

from lliediff.pretrained import IMAGENET_MEAN, IMAGENET_STD

TAPS = {"alex": (1, 4, 7, 9, 11), "vgg": (3, 8, 15, 22, 29)}  # the trunk's layers that are compared


class Lpips:
    """Not an nn.Module, so that no owner saves, averages or casts the trunk."""

    def __init__(self, trunk_name: str, trunk: nn.Sequential) -> None:
        ends = [tap + 1 for tap in TAPS[trunk_name]]
        self.stages = nn.ModuleList(trunk[start:end] for start, end in zip([0, *ends], ends, strict=False))
        # Importing the package would cost seconds, and its network would fetch a second copy of the trunk.
        path = distribution("lpips").locate_file(f"lpips/weights/v0.1/{trunk_name}.pth")
        linear = torch.load(str(path), map_location="cpu", weights_only=True)
        self.weights = [linear[f"lin{index}.model.1.weight"].flatten() for index in range(len(ends))]

    def __call__(self, output: np.ndarray, reference: np.ndarray, device: str = "cpu") -> float:
        # Outside inference mode, so that the trunk can move between devices whichever mode the caller is in.
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(torch.device(device).type, enabled=False):
            self.stages.to(device)
            a, b = _normalise(output, device), _normalise(reference, device)
            distance = 0.0
            for stage, weight in zip(self.stages, self.weights, strict=True):
                a = stage(a)
                b = stage(b)
                difference = (a / _length(a)).addcdiv_(b, _length(b), value=-1).square_()
                distance += float(difference.mean(dim=(0, 2, 3)) @ weight.to(device))
            return distance


def _normalise(rgb: np.ndarray, device: str) -> Tensor:
    mean, deviation = (torch.tensor(values, device=device) for values in (IMAGENET_MEAN, IMAGENET_STD))
    # Left channels-last, in which convolutions are faster.
    return ((torch.tensor(rgb[None], device=device) / 255 - mean) / deviation).permute(0, 3, 1, 2)


def _length(features: Tensor) -> Tensor:
    return torch.linalg.vector_norm(features, dim=1, keepdim=True) + 1e-10
