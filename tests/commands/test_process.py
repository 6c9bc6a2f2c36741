import platform
import subprocess
import sys

import pytest

PAGE_FAULTS = """
import resource, sys
from lliediff.commands.process import tune_process
if sys.argv[1] == "tuned":
    tune_process()
assert "torch" not in sys.modules
b"x" * 2**26
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for size in [2**26] * 8:
    b"x" * size
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_freed_memory_is_reused_without_page_faults():
    default, tuned = (int(subprocess.check_output([sys.executable, "-c", PAGE_FAULTS, how])) for how in ("", "tuned"))
    assert tuned < default / 5
