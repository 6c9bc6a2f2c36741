import pytest
import torch

from lliediff import models

TINY = {
    "channels": 8,
    "blocks": 1,
    "norm_groups": 2,
    "encoder": "light",
    "light_channels": 8,
    "lcn_channels": 4,
    "lcn_multipliers": [1, 2],
    "htc_blocks": 1,
    "htc_kernel": 3,
    "heads": 2,
    "prediction": "clean",
    "steps": 3,
}


@pytest.fixture(scope="session")
def tiny():
    def build(**fields):
        torch.manual_seed(0)
        return models.build("eca_diff", **TINY | fields).eval()

    return build
