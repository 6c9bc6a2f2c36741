"""Muon (Jordan et al., 2024) for weight matrices and convolution kernels, with AdamW for everything else.

torch's own Muon takes only 2-D parameters, and works in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_UPDATE_RMS = 0.2  # scaling updates to Adam's usual size lets one learning rate serve both
_SMALLEST_SIDE = 8


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of a batch of matrices close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    # Each step multiplies by a polynomial of the Gram matrix, so the wide matrices are needed only first and last.
    gram = matrices @ matrices.mT
    product = factor = _polynomial(gram)
    for _ in range(4):
        gram = factor @ gram @ factor
        factor = _polynomial(gram)
        product = factor @ product
    return product @ matrices


def _polynomial(gram: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    result = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    result.diagonal(dim1=1, dim2=2).add_(a)
    return result


def _mixes_channels(parameter: Tensor) -> bool:
    """False for biases, norms, depthwise kernels and the layers that read or write RGB."""
    return parameter.ndim in (2, 4) and min(parameter.shape[:2]) >= _SMALLEST_SIDE


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Any, betas: tuple[float, float], weight_decay: float, lr: float = 1e-3) -> None:
        super().__init__(groups, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            by_shape = defaultdict(list)  # equal shapes are updated as one batch: the layers are many and small
            for parameter in group["params"]:
                if parameter.grad is not None:
                    by_shape[parameter.shape].append(parameter)
            for parameters in by_shape.values():
                update = self._muon_update if _mixes_channels(parameters[0]) else self._adam_update
                updates = update(parameters, torch.stack([parameter.grad for parameter in parameters]), group["betas"])
                torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(parameters, updates.unbind(), alpha=-group["lr"])
        return loss

    def _average(self, key: str, parameters: list[Tensor], values: Tensor, beta: float) -> Tensor:
        """Move each parameter's running average towards its new value, and return them stacked."""
        for parameter in parameters:
            if key not in self.state[parameter]:
                self.state[parameter][key] = torch.zeros_like(parameter)
        averages = [self.state[parameter][key] for parameter in parameters]
        torch._foreach_lerp_(averages, values.unbind(), 1 - beta)
        return torch.stack(averages)

    def _muon_update(self, parameters: list[Tensor], gradients: Tensor, betas: tuple[float, float]) -> Tensor:
        nesterov = gradients.lerp(self._average("momentum", parameters, gradients, betas[0]), betas[0]).flatten(2)
        scale = _ADAM_UPDATE_RMS * max(nesterov.shape[1:]) ** 0.5
        return (orthogonalise(nesterov) * scale).reshape(gradients.shape)

    def _adam_update(self, parameters: list[Tensor], gradients: Tensor, betas: tuple[float, float]) -> Tensor:
        for parameter in parameters:
            self.state[parameter]["step"] = self.state[parameter].get("step", 0) + 1
        steps = gradients.new_tensor([self.state[parameter]["step"] for parameter in parameters])
        steps = steps.view(-1, *[1] * parameters[0].ndim)
        mean = self._average("momentum", parameters, gradients, betas[0]) / (1 - betas[0] ** steps)
        square = self._average("square", parameters, gradients.square(), betas[1]) / (1 - betas[1] ** steps)
        return mean / (square.sqrt() + 1e-8)
