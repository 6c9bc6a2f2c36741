"""Calls a function in a process of its own, so that a crash or a lack of memory costs one job and not the rest."""

import multiprocessing
import pkgutil
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from lliediff.errors import UserError
from lliediff.training.launch import user_errors

# Imported once, by the server that every job is forked from. They take longer than a smoke run itself.
_PRELOADED = ["lliediff.training.fit", "lliediff.training.profiling", "torch._dynamo"]


class JobError(Exception):
    """The job failed; the message says why."""


def call_apart(function: str, arguments: tuple[Any, ...], prepare: Callable[[], None]) -> Any:
    """The result of the function with this dotted name. Ctrl-C and SIGTERM let it save its state first."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_main, args=(sender, function, arguments, prepare))
    sys.stdout.flush()
    process.start()
    sender.close()

    def stop(number: int, frame: Any) -> None:
        raise SystemExit(128 + number)

    host_handler = signal.signal(signal.SIGTERM, stop)
    try:
        process.join()  # the answer is short enough to wait in the pipe
    except (KeyboardInterrupt, SystemExit):
        process.terminate()
        process.join()
        raise
    finally:
        signal.signal(signal.SIGTERM, host_handler)
    with receiver:
        if process.exitcode == -signal.SIGKILL:
            raise JobError("it was killed, most likely for lack of memory")
        if process.exitcode:
            raise JobError(f"it stopped with status {process.exitcode}")
        try:
            result, error = receiver.recv()
        except EOFError:
            raise JobError("it exited before it had finished") from None
    if error:
        raise JobError(error)
    return result


def _main(sender: Connection, function: str, arguments: tuple[Any, ...], prepare: Callable[[], None]) -> None:
    prepare()
    try:
        with user_errors():
            sender.send((pkgutil.resolve_name(function)(*arguments), None))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        expected = isinstance(error, UserError | OSError)
        if not expected:
            traceback.print_exc()
        message = str(error) if expected else f"{type(error).__name__}: {error}"
        sender.send((None, " ".join(message.split())[:500]))
