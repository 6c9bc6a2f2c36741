"""Runs a task under Hydra, with paths as people type them and errors without tracebacks."""

import os
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from lliediff.errors import UserError

_PACKAGE = Path(__file__).parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_PATH_KEY = re.compile(r"[+\w.]*(root|dir|weights|folder|path|source)")


@dataclass(frozen=True)
class Job:
    """One run of a task. In a sweep it is named by what the sweep varies, and grouped by the sweep's folder."""

    folder: Path
    name: str
    sweep: str | None
    overrides: tuple[str, ...]


def launch(config_name: str, arguments: list[str], task: str) -> int:
    """Parse Hydra's command line, and call `task(config, job)` once, or once for each job of a sweep.

    The task comes as a dotted name, so that `--help` and a mistyped override don't wait for torch.
    """
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    arguments = [quote_path(argument, sweeping=sweeping) for argument in arguments]
    # Hydra's parser takes no flag between two overrides.
    arguments.sort(key=_is_override)
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # for a `_target_` in the user's own module

    refusals: list[UserError] = []

    def run_job(config: DictConfig) -> None:
        try:
            pkgutil.resolve_name(task)(config, _current_job(config, arguments))
        except UserError as error:
            if HydraConfig.get().mode == RunMode.MULTIRUN:
                raise  # Hydra then names the job that failed
            refusals.append(error)

    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise errors rather than print them
    with user_errors(), patch.object(sys, "argv", [f"lliediff {config_name}", *arguments]):
        hydra.main(str(CONF), config_name, version_base="1.3")(run_job)()
    if refusals:
        raise refusals[0]
    return 0


@contextmanager
def user_errors() -> Iterator[None]:
    """Cut an error of Hydra or OmegaConf down to the lines that name its cause."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        message = re.split(r"Config search path:|\n    full_key|\nSee https://", str(error))[0].strip()
        key = getattr(error, "full_key", None)
        raise UserError(f"{key}: {message}" if key else message) from error


def quote_path(argument: str, *, sweeping: bool) -> str:
    """Quote a path for Hydra's grammar, which has its own use for brackets, commas, `=` and non-ASCII letters."""
    key, _, value = argument.partition("=")
    if not _PATH_KEY.fullmatch(key) or value in ("", "null") or value[0] in "'\"":
        return argument
    is_sweep = sweeping and key != "output_dir" and not os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
    paths = value.split(",") if is_sweep else [value]
    quoted = (QuotedString(os.path.expanduser(path), Quote.single).with_quotes() for path in paths)  # noqa: PTH111
    return f"{key}={','.join(quoted)}"


def _is_override(argument: str) -> bool:
    return "=" in argument and not argument.startswith("-")


def _current_job(config: DictConfig, arguments: list[str]) -> Job:
    hydra_config = HydraConfig.get()
    overrides = tuple(hydra_config.overrides.task)
    if hydra_config.mode != RunMode.MULTIRUN:
        folder = Path(config.output_dir).expanduser().resolve()
        return Job(folder, folder.name, None, overrides)

    parse = OverridesParser.create().parse_overrides
    sweeps = list(filter(_is_override, arguments))
    sweeps += [f"{key}={values}" for key, values in (hydra_config.sweeper.get("params") or {}).items()]
    varied = {override.key_or_group for override in parse(sweeps) if override.is_sweep_override()}
    choices = [
        f"{override.key_or_group}-{override.get_value_element_as_str()}"
        for override in parse(list(overrides))
        if override.key_or_group in varied
    ]
    name = "_".join(re.sub(r"[^\w.+-]+", "-", choice).strip("-")[-60:] for choice in choices)
    root = Path(hydra_config.runtime.output_dir).resolve()
    return Job(root / f"{hydra_config.job.num}_{name[:160]}".rstrip("_"), name or root.name, root.name, overrides)
