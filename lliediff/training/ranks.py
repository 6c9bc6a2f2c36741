"""Starts one process a device for a job.

Lightning's launcher would run the command line again in each, and with it the whole sweep.
"""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from lightning.pytorch.plugins.environments import SLURMEnvironment
from torch.multiprocessing.spawn import ProcessExitedException, start_processes

from lliediff.errors import UserError
from lliediff.training.checkpoints import STOP_SIGNALS


def launched_externally() -> bool:
    """True for a rank that torchrun or srun started."""
    return "LOCAL_RANK" in os.environ or (
        SLURMEnvironment.detect() and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
    )


def run_on_ranks(ranks: int, function: Callable[..., None], *arguments: Any) -> None:
    threads = max(1, torch.get_num_threads() // ranks)
    port = find_free_network_port()
    context = start_processes(_rank_main, (ranks, port, threads, function, arguments), ranks, join=False)
    assert context is not None

    received = []

    def pass_on(number: int, frame: Any) -> None:
        received.append(number)
        for process in context.processes:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGTERM)

    host_handlers = {number: signal.signal(number, pass_on) for number in STOP_SIGNALS}
    try:
        while not context.join(grace_period=5):
            pass
    except ProcessExitedException as error:
        if not received:
            raise UserError(f"rank {error.error_index} stopped with status {error.exit_code}") from error
        for number in received:
            if callable(handler := host_handlers[number]) and number != signal.SIGINT:
                handler(number, None)  # submitit requeues the job
        raise SystemExit(128 + received[0]) from error
    finally:
        for number, handler in host_handlers.items():
            signal.signal(number, handler)


def _rank_main(rank: int, ranks: int, port: int, threads: int, function: Callable[..., None], arguments: Any) -> None:
    os.environ.update(LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    torch.set_num_threads(threads)
    try:
        function(*arguments)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
