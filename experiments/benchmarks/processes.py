"""What a fresh Python process costs."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

# A small go-between, since a child's peak memory starts at its parent's.
_MEASURE = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
printed = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, peak, printed]))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    printed: str


def measure(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    return Cost(*json.loads(subprocess.check_output(command, env={**os.environ, **(env or {})})))
