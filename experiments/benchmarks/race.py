"""Times several cases in turn, each in a process of its own. It imports no torch: a child inherits its peak memory."""

import contextlib
import json
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path

WORKLOADS = [sys.executable, str(Path(__file__).with_name("workloads.py"))]
Samples = dict[str, list[tuple[float, float]]]  # for each case, seconds and peak gigabytes


def describe_hardware() -> dict:
    found = json.loads(subprocess.check_output([*WORKLOADS, "hardware"]))
    if sys.platform == "darwin":
        name = subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    else:
        name = (re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()])[0]
    clock = "CPU time" if os.environ.get("BENCH_CPU_TIME") else "wall time"
    print(
        f"{name}, {found['vectors']}, {'native' if found['bf16'] else 'no native'} bf16, {found['threads']} threads; "
        f"Python {platform.python_version()}, torch {found['torch']}; {clock}",
        flush=True,
    )
    return found


def race(title: str, cases: dict[str, dict], rounds: int, warm_up: bool = True) -> dict[str, float]:
    """Print a table, and return the median seconds of the cases that ran."""
    samples: Samples = {name: [] for name in cases}
    with contextlib.ExitStack() as stack:
        workers = {}
        for turn in range(rounds + warm_up):
            for name, case in cases.items():
                if turn == 0:
                    command = [*WORKLOADS, json.dumps(case)]
                    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
                    workers[name] = stack.enter_context(worker)
                reply = b""
                with contextlib.suppress(BrokenPipeError):
                    workers[name].stdin.write(b"\n")
                    reply = workers[name].stdout.readline()
                if not reply:  # it has said why, unless the system ended it for want of memory
                    samples[name].clear()
                elif turn >= warm_up:
                    samples[name].append(tuple(json.loads(reply)))
                if turn == rounds + warm_up - 1:
                    workers[name].stdin.close()
                    workers[name].wait()
    return print_table(title, samples)


def print_table(title: str, samples: Samples) -> dict[str, float]:
    """Markdown, ready for the docs. Ratios are to the first row."""
    medians = {name: statistics.median(seconds for seconds, _ in runs) for name, runs in samples.items() if runs}
    first = medians.get(next(iter(samples)), float("nan"))
    print(f"\n| {title} | Median s | Range | × first row | Peak GB |\n| --- | ---: | ---: | ---: | ---: |")
    for name, runs in samples.items():
        if not runs:
            print(f"| {name} | failed | | | |")
            continue
        seconds, peaks = zip(*runs, strict=True)
        spread = f"{min(seconds):.3g}-{max(seconds):.3g}"
        print(f"| {name} | {medians[name]:.3g} | {spread} | {medians[name] / first:.2f} | {max(peaks):.2f} |")
    sys.stdout.flush()
    return medians
