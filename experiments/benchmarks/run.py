"""Time lliediff beside its peers on the CPU: python experiments/benchmarks/run.py [SUITE ...]

Networks have their published sizes and random weights. Rows marked "as shipped" or "default allocator" run as in any
Python program; all others, peers included, get the process settings of our commands. On a busy machine, set
OMP_NUM_THREADS=1 BENCH_CPU_TIME=1 to count CPU time instead of wall time.
"""

import argparse
import os
import tempfile
from pathlib import Path

from processes import measure
from race import Samples, describe_hardware, print_table, race

PEERS = {"hvi_cidnet": "HVI-CIDNet", "retinexformer": "Retinexformer"}
PHOTO, FULL_HD = [1, 400, 600], [1, 1080, 1920]
MAKE_PHOTO = """
import sys
from pathlib import Path
from skimage import data
from lliediff.media.photos import write_rgb
write_rgb(Path(sys.argv[1]), data.coffee() // 8)
"""


def variants(peer: str, bf16: bool) -> dict[str, dict]:
    """Like for like: every layout and precision that might suit the peer."""
    found = {PEERS[peer]: {"name": peer}, f"{PEERS[peer]}, channels-last": {"name": peer, "channels_last": True}}
    return found | {f"{label}, bf16": case | {"bf16": True} for label, case in found.items() if bf16}


def as_shipped(peer: str) -> dict[str, dict]:
    return {f"{PEERS[peer]}, as shipped": {"name": peer, "as_shipped": True, "tuned": False}}


def race_glma(title: str, others: dict[str, dict], rounds: int, **common: object) -> dict[str, float]:
    cases = {"GLMA": {"name": "glma"}} | others
    return race(title, {label: {"kind": "network", **common, **case} for label, case in cases.items()}, rounds)


def glma(bf16: bool) -> None:
    tuned, shipped = variants("hvi_cidnet", bf16), as_shipped("hvi_cidnet")
    untuned = {"GLMA, default allocator": {"name": "glma", "tuned": False}}
    seconds = race_glma("600×400", untuned | tuned | shipped, 5, size=PHOTO)
    best = min(tuned, key=lambda label: seconds.get(label, float("inf")))
    race_glma("1920×1080", {best: tuned[best]} | shipped, 2, size=FULL_HD)


def retinexformer(bf16: bool) -> None:
    race_glma("600×400", variants("retinexformer", bf16) | as_shipped("retinexformer"), 3, size=PHOTO)


def train(bf16: bool) -> None:
    race_glma("Training step, 8 × 128²", variants("hvi_cidnet", bf16), 3, size=[8, 128, 128], train=True)


def scan(_: bool) -> None:
    forward = {"lliediff": "auto", "PyTorch loop (our reference)": "reference", "mambapy's loop": "mambapy_loop"}
    cases = {label: {"kind": "scan", "backend": name, "size": [1, 100, 150]} for label, name in forward.items()}
    race("Scan forward, 150×100", cases, 3)
    both = {"lliediff": "auto", "mambapy's parallel scan": "mambapy"}
    cases = {
        label: {"kind": "scan", "backend": name, "size": [8, 32, 32], "train": True} for label, name in both.items()
    }
    race("Scan forward and backward, 8 × 32²", cases, 3)


def eca(bf16: bool) -> None:
    """A step takes many seconds, so each is timed once. Whole photos are timed cold."""
    base = {"kind": "eca_diff", "size": PHOTO}
    cases = {"lliediff": base, "Eager float32": base | {"plain": True}}
    cases |= {"bf16 autocast, channels-last": base | {"bf16": True}} if bf16 else {}
    step = race("ECA-Diff, paper size, one step, 600×400", cases, 1)
    cases = {f"Steps: {steps}": base | {"steps": steps} for steps in (1, 4)}
    photo = race("ECA-Diff, paper size, one photo with its context", cases, 1, warm_up=False)
    hundred = 100 * step["Eager float32"]
    ratios = ", ".join(f"{hundred / seconds:.0f}× the time of '{label}'" for label, seconds in photo.items())
    print(f"\n100 eager steps would take {hundred:.0f} s (one step × 100): {ratios}")


def time_process(*arguments: object, env: dict[str, str] | None = None) -> tuple[float, float]:
    cost = measure(*arguments, env=env)
    return cost.cpu_seconds if os.environ.get("BENCH_CPU_TIME") else cost.seconds, cost.gigabytes


def cli(_: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        photo = Path(folder, "dark.png")
        time_process("-c", MAKE_PHOTO, photo)
        enhance = "-m", "lliediff", "enhance", photo, "-o", Path(folder, "out.png"), "--overwrite"
        commands = {
            '`python -c "import torch"`': ("-c", "import torch"),
            "`lliediff --help`": ("-m", "lliediff", "--help"),
            "`lliediff enhance`, 600×400": (*enhance, "--device", "cpu"),
        }
        fresh_cache = {"NUMBA_CACHE_DIR": folder}
        first = time_process(*enhance, "--device", "cpu", env=fresh_cache)
        samples: Samples = {label: [] for label in commands}
        for _ in range(3):
            for label, command in commands.items():
                samples[label].append(time_process(*command, env=fresh_cache))
    print_table("Whole process", samples | {"The same, first run ever": [first]})


SUITES = {suite.__name__: suite for suite in (glma, retinexformer, train, scan, cli, eca)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    names = parser.parse_args().suites or list(SUITES)
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"no suite is called {', '.join(unknown)}")
    bf16 = describe_hardware()["bf16"]
    for name in names:
        SUITES[name](bf16)


if __name__ == "__main__":
    main()
