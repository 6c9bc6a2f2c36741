"""Time the research commands on a usual input and on ten times that: python experiments/benchmarks/commands.py LOL_DIR

`eval` runs the baseline without a network and `train` takes one step, so that what is left is the command's own cost.
"""

import os
import shutil
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from processes import Cost, measure

from lliediff.data.crops import Crops
from lliediff.data.layouts import find_dataset
from lliediff.data.settings import DataSettings
from lliediff.data.splits import Splits
from lliediff.reports.tables import Cell, Number, Table

USUAL_TEST_PAIRS, USUAL_TRAINING_PAIRS = 15, 44


def link_pairs(root: Path, samples: list, count: int) -> Path:
    for index, sample in enumerate(islice(cycle(samples), count)):
        for side, path in ("low", sample.dark), ("high", sample.reference):
            (root / side).mkdir(parents=True, exist_ok=True)
            (root / side / f"{index}{path.suffix}").symlink_to(path.resolve())
    return root


def time_commands(folder: Path, samples: list, scale: int) -> dict[str, Cost]:
    def lliediff(*arguments: object) -> Cost:
        return measure("-m", "lliediff", *arguments)

    test = link_pairs(folder / "set/test", samples, scale * USUAL_TEST_PAIRS)
    train = link_pairs(folder / "set/train", samples, scale * USUAL_TRAINING_PAIRS)
    data, run = ("data=paired", f"data.root={folder}/set"), folder / "runs/0"
    costs = {
        "eval, 15 pairs": lliediff("eval", "model=fixed_mean", *data, "metrics=[psnr,ssim]", f"output_dir={run}"),
        "score, 15 pairs": lliediff("score", run / "images", "--reference", test / "high", "--metrics", "psnr,ssim"),
        "audit, 44 against 15 pairs": lliediff("audit", train, test),
    }
    for copy in range(1, scale):
        shutil.copytree(run, run.with_name(str(copy)), copy_function=os.link)
    costs["report, 1 run of 15 pairs"] = lliediff("report", run.parent, "-o", folder / "report.html")
    one_step = "trainer.max_steps=1", "data.crop_size=32", "test=false", "model=glma", "budget=smoke", "data.limit=null"
    costs["train to its first step, 44 pairs"] = lliediff(
        "train", *one_step, *data, "data.validation_fraction=0", f"output_dir={folder}/trained"
    )
    return costs


def time_loading(root: Path) -> Table:
    splits = Splits(DataSettings(name="lol_v1", root=str(root), limit=USUAL_TRAINING_PAIRS), for_training=True)
    rows: list[list[Cell]] = []
    for side in 128, 400:
        crops = Crops(splits.train, [], DataSettings(crop_size=(side,)), seed=0, steps=20)
        start = time.process_time()
        for step in range(20):
            crops[step, 0, 1]
        rows.append([f"8 × {side}²", Number((time.process_time() - start) / 20 * 1000, 1)])
    return Table("Loading a batch", ["", "CPU milliseconds"], rows)


if __name__ == "__main__":
    lol = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        usual, tenfold = (time_commands(Path(scratch, str(n)), find_dataset("lol_v1", lol).train, n) for n in (1, 10))
    header = ["", "CPU seconds", "Peak GB", "Ten times that: CPU seconds", "Peak GB"]
    cells = [[name, *(Number(value) for costs in (usual, tenfold) for value in costs[name][1:3])] for name in usual]
    print(Table("Whole process", header, cells).to_markdown(), time_loading(lol).to_markdown(), sep="\n")
