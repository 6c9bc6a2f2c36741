"""Every size and variant of ECA-Diff. The defaults are the paper's full model."""

from dataclasses import dataclass, fields

from lliediff.errors import UserError

CONTEXT_CHANNELS = 4
_CHOICES = {
    "fusion": ("tcf", "token_attention", "spatial_attention"),
    "encoder": ("vae", "light"),
    "htc_branches": ("both", "conv", "transformer"),
    "htc_fusion": ("bi_ca", "concat", "add"),
    "patch": (1, 2, 4),
    "tcf_kernel": (1, 3),
}
_KINDS: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str,), "a name"),
    tuple: ((tuple,), "a list, in square brackets"),
}
_COUNTS = ("channels", "blocks", "lcn_channels", "htc_blocks", "htc_kernel", "heads", "light_channels")


@dataclass(frozen=True)
class EcaDiffConfig:
    # The U-Net.
    channels: int = 128
    multipliers: tuple[int, ...] = (1, 2, 3, 4)
    blocks: int = 2  # residual blocks in an encoder stage; a decoder stage has one more
    norm_groups: int = 32  # 0: no normalisation
    dropout: float = 0.15
    attention_stages: tuple[int, ...] = ()  # counted from 0, at full size
    middle_attention: bool = False
    patch: int = 1  # squares of this side are folded into channels before the first layer
    exposure_input: bool = True
    level_input: bool = False  # also show the network the photo at the wanted brightness, and predict the difference

    # Where and how context enters: any of down, mid, up, or one stage, such as up0 (the first that runs).
    inject: tuple[str, ...] = ("down", "mid", "up")
    fusion: str = "tcf"
    tcf_kernel: int = 3

    # The external context-aware encoder (ECAE). With no injection there is none.
    encoder: str = "vae"
    vae_source: str | None = "stabilityai/sd-vae-ft-mse"  # a hub name or a folder; None leaves the VAE random
    light_channels: int = 32
    lcn_channels: int = 64
    lcn_multipliers: tuple[int, ...] = (2, 4, 4)  # empty: no LCN
    htc_blocks: int = 2
    htc_kernel: int = 7
    htc_branches: str = "both"
    htc_fusion: str = "bi_ca"
    heads: int = 4

    # Diffusion, and the sampler that is used unless the caller names another.
    prediction: str = "noise"
    clip_estimate: bool = True
    sampler: str = "ddim"
    steps: int = 100
    spacing: str = "trailing"

    def __post_init__(self) -> None:
        for setting in fields(self):
            kinds, name = _KINDS[type(setting.default)]
            value = getattr(self, setting.name)
            is_random_vae = setting.name == "vae_source" and value is None
            _need(isinstance(value, kinds) or is_random_vae, f"{setting.name} must be {name}, not {value!r}")
        for field, choices in _CHOICES.items():
            value = getattr(self, field)
            _need(value in choices, f"{field} must be one of {', '.join(map(str, choices))}, not {value!r}")
        for field in _COUNTS:
            _need(_is_count(getattr(self, field)), f"{field} must be a whole number above 0")
        _need(bool(self.multipliers), "multipliers can't be empty")
        _need(all(map(_is_count, self.multipliers + self.lcn_multipliers)), "multipliers must be whole and above 0")
        _need(self.channels % 2 == 0, "channels must be even")
        _need(
            self.norm_groups >= 0 and self.channels % max(1, self.norm_groups) == 0, "norm_groups must divide channels"
        )
        _need(self.lcn_channels % (2 * self.heads) == 0, "lcn_channels must be a multiple of twice the heads")
        _need(self.htc_kernel % 2 == 1, "htc_kernel must be odd")
        _need(0 <= self.dropout < 1, "dropout must be at least 0, and under 1")
        _need(not self.level_input or self.prediction == "clean", "level_input needs prediction=clean")
        stages = range(len(self.multipliers))
        _need(set(self.attention_stages) <= set(stages), f"attention_stages run from 0 to {stages[-1]}")
        places = {"mid", "down", "up", *(f"{side}{stage}" for side in ("down", "up") for stage in stages)}
        _need(set(self.inject) <= places, f"inject takes {', '.join(sorted(places))}; got {list(self.inject)}")

    def injects(self, side: str, stage: int = 0) -> bool:
        return side in self.inject or f"{side}{stage}" in self.inject

    @property
    def context_strides(self) -> set[int]:
        """The sizes, as fractions of the photo's, of the stages that take context."""
        last = len(self.multipliers) - 1
        levels = {level for level in range(last + 1) if self.injects("down", level) or self.injects("up", last - level)}
        return {self.patch * 2**level for level in levels | ({last} if self.injects("mid") else set())}


def _is_count(value: object) -> bool:
    return isinstance(value, int) and value > 0


def _need(condition: bool, message: str) -> None:
    if not condition:
        raise UserError(f"eca_diff: {message}")
