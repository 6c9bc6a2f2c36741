import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")

# A shell's background jobs ignore Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real benchmark images, which are not part of the project."""
    if not os.environ.get("LLIEDIFF_TEST_DATA"):
        pytest.skip("set LLIEDIFF_TEST_DATA to a folder of real data (see CONTRIBUTING.md)")
    return Path(os.environ["LLIEDIFF_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs `lliediff` in a real process, and expects success unless `check=False`."""

    def run(*arguments, check=True, env=None, cwd=None):
        process = subprocess.run(
            [sys.executable, "-m", "lliediff", *map(str, arguments)],
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            timeout=1200,
        )
        assert not check or process.returncode == 0, process.stdout + process.stderr
        return process

    return run
