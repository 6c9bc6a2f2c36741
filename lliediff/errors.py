"""Errors that the user can mend. The command line prints them without a traceback."""

import importlib
from types import ModuleType


class UserError(Exception):
    """Bad input, a missing file or a missing extra. The message names the cause."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f'{module} is needed here ({error}). Install it from the lliediff folder: pip install ".[{extra}]"'
        ) from error
