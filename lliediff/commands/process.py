"""Settings for a process that is ours alone. Commands apply them; the library never does."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def tune_process() -> None:
    """Make glibc keep freed memory for reuse, and Python collect garbage less often.

    By default glibc hands every large tensor back to the system, and the next one faults its pages in again, which can
    take as long as the arithmetic. Python would search torch's many objects for cycles while importing and at exit.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
