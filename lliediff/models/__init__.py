"""The networks. Each maps dark (B, 3, H, W) images in [0, 1] to bright ones, and is built from a frozen dataclass.

A network keeps that dataclass as `config`, and states `size_multiple` if it can't take every size.
"""

import dataclasses
import importlib
from typing import Any

from torch import nn

from lliediff.errors import UserError

# The only code that a weights file can ask for: name -> (module, network, config).
NETWORKS = {
    "glma": ("lliediff.models.glma", "GLMA", "GLMAConfig"),
    "eca_diff": ("lliediff.models.eca_diff", "EcaDiff", "EcaDiffConfig"),
    "hvi_cidnet": ("lliediff.models.peers", "HviCidNet", "HviCidNetConfig"),
    "retinexformer": ("lliediff.models.peers", "Retinexformer", "RetinexformerConfig"),
    "fixed_mean": ("lliediff.models.classical", "FixedMean", "FixedMeanConfig"),
}


def build(name: str, **fields: Any) -> nn.Module:
    """Build a network, with random weights, from its name and the fields of its config as JSON or YAML holds them."""
    if name not in NETWORKS:
        raise UserError(f"unknown network {name!r}; this version has {', '.join(NETWORKS)}")
    module_name, network_name, config_name = NETWORKS[name]
    module = importlib.import_module(module_name)
    config_class = getattr(module, config_name)
    if unknown := fields.keys() - {field.name for field in dataclasses.fields(config_class)}:
        raise UserError(f"{name} has no setting {', '.join(sorted(unknown))}")
    config = config_class(**{key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()})
    return getattr(module, network_name)(config)


def name_of(network: nn.Module) -> str | None:
    """The name that `build` knows this network by; None for a user's own."""
    kind = type(network)
    for name, (module_name, network_name, _) in NETWORKS.items():
        if kind.__name__ == network_name and kind.__module__.startswith(module_name):
            return name
    return None
