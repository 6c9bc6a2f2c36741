import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = Path(__file__).parents[2] / "docs/own-network.md"


@pytest.mark.slow
def test_the_guide_runs_as_written(make_pairs, tmp_path):
    text = GUIDE.read_text(encoding="utf-8")
    make_pairs(tmp_path / "pairs")
    for name, content in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (script,) = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert (tmp_path / "table-scores.tex").read_text().count(r"\_model.width-") >= 4
    assert (tmp_path / "scored/metrics.json").exists()
