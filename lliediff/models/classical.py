"""A baseline with nothing to learn: what one gain a picture already achieves."""

from dataclasses import dataclass

from torch import Tensor, nn

from lliediff.errors import UserError
from lliediff.ops.pixels import mean_luma
from lliediff.ops.statistics import WholeImageMean


@dataclass(frozen=True)
class FixedMeanConfig:
    level: float = 0.46  # the mean luma of LOL-v1's training references


class FixedMean(nn.Module):
    """Scales each picture to one fixed mean brightness. It never sees a reference."""

    def __init__(self, config: FixedMeanConfig) -> None:
        super().__init__()
        if not 0 < config.level <= 1:
            raise UserError(f"fixed_mean's level must be above 0 and at most 1, not {config.level}")
        self.config = config
        self.brightness = WholeImageMean()

    def forward(self, dark: Tensor) -> Tensor:
        gain = self.config.level / self.brightness(mean_luma(dark)).clamp_min(1e-4)
        return dark * gain[:, None, None, None]
