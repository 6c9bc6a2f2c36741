"""The settings of a data set. conf/data/base.yaml describes each."""

from dataclasses import dataclass, field

from lliediff.data.camera import Camera
from lliediff.errors import UserError


@dataclass(frozen=True)
class DataSettings:
    name: str = "synthetic"
    root: str | None = None
    batch_size: int = 8
    crop_size: tuple[int, ...] = (256,)
    crop_switch: tuple[float, ...] = ()
    rotate: bool = True
    validation_fraction: float = 0.1
    test_fraction: float = 0.2
    split_seed: int = 0
    limit: int | None = None
    longest_side: int = 1024
    cache_gb: float = 4.0
    workers: int | None = None
    zoom_out: float = 0.0
    mosaic: float = 0.0
    well_lit: float = 0.0
    synthetic: float = 0.0
    relit: float = 0.0
    extra_photos_dir: str | None = None
    camera: Camera = field(default_factory=Camera)

    def __post_init__(self) -> None:
        if self.root is None and self.name != "synthetic":
            raise UserError(f"data={self.name} needs data.root=FOLDER")
        if len(self.crop_switch) != len(self.crop_size) - 1:
            raise UserError("data.crop_switch needs one entry for each data.crop_size after the first")
        if min(self.batch_size, self.longest_side, *self.crop_size) < 1 or (self.limit is not None and self.limit < 1):
            raise UserError("data.batch_size, crop_size, longest_side and limit must be at least 1")
        if not (0 <= self.validation_fraction < 1 and 0 <= self.test_fraction < 1):
            raise UserError("data.validation_fraction and test_fraction must be at least 0, and under 1")
        if max(self.well_lit + self.synthetic + self.relit, self.zoom_out + self.mosaic) > 1:
            raise UserError("data.well_lit + synthetic + relit, and data.zoom_out + mosaic, must each be at most 1")
