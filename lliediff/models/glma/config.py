"""GLMA's settings. The defaults are the paper's network."""

from dataclasses import dataclass, fields

from lliediff.errors import UserError
from lliediff.ops.scan import PATTERNS


@dataclass(frozen=True)
class GLMAConfig:
    channels: int = 32
    lfm_blocks: tuple[int, ...] = (1, 2, 4)  # for each level, on the way down and again on the way up
    hfg_blocks: tuple[int, ...] = (1, 1, 1)
    heads: int = 8
    states: int = 16
    ffn_expansion: float = 4.5  # the width of each MSFFN branch, in units of `channels`
    wavelet: str = "haar"
    scan_pattern: str = "diagonals"  # or "rows_columns"
    step_range: tuple[float, float] = (0.02, 0.2)  # the scan's Δ before training; Mamba's is (0.001, 0.1)
    parallel_lfe: bool = False  # LFE beside VSSM, as Eq. 8 has it, instead of after it, as the text has it
    level_input: bool = False  # beyond the paper: start from the photo under a tone curve that suits its exposure
    # The ablations of Table 4.
    use_lfm_block: bool = True
    use_hfg_block: bool = True
    use_lfe: bool = True
    use_msffn: bool = True
    use_fmt: bool = True

    def __post_init__(self) -> None:
        for name, least in {"channels": 4, "heads": 1, "states": 1}.items():
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise UserError(f"GLMA's {name} must be a whole number, at least {least}, not {value!r}")
        for field in fields(self):
            if field.type is bool and not isinstance(value := getattr(self, field.name), bool):
                raise UserError(f"GLMA's {field.name} must be true or false, not {value!r}")
        if self.channels % self.heads:
            raise UserError(f"GLMA's channels ({self.channels}) must be a multiple of its heads ({self.heads})")
        for name in "lfm_blocks", "hfg_blocks":
            counts = getattr(self, name)
            if not (isinstance(counts, tuple) and counts and all(isinstance(n, int) and n >= 0 for n in counts)):
                raise UserError(f"GLMA's {name} must list a count for each level, such as [1,2,4], not {counts!r}")
        if len(self.lfm_blocks) != len(self.hfg_blocks):
            raise UserError("GLMA's lfm_blocks and hfg_blocks must list the same number of levels")
        if self.scan_pattern not in PATTERNS:
            raise UserError(f"GLMA's scan_pattern must be one of {', '.join(PATTERNS)}, not {self.scan_pattern!r}")
        if not (isinstance(self.ffn_expansion, int | float) and self.ffn_expansion > 0):
            raise UserError(f"GLMA's ffn_expansion must be a positive number, not {self.ffn_expansion!r}")
        steps = self.step_range
        are_numbers = isinstance(steps, tuple) and all(isinstance(step, int | float) for step in steps)
        if not (are_numbers and len(steps) == 2 and 0 < steps[0] <= steps[1]):
            raise UserError(f"GLMA's step_range must be two rising positive numbers, not {steps!r}")
