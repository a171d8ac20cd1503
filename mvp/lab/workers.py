"""Worker processes that start the same way on every system, and never outlive their parent."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import cloudpickle

from mvp.settings import InputError

# Ctrl-C, a polite kill, and Slurm's warnings. Windows has only the first two.
STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]


class Worker:
    """Runs `serve(pipe)` in a new process, and holds the other end of the pipe."""

    def __init__(self, serve: Callable[[Any], None]) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_main, args=(serve, theirs))
        # Spawning runs the user's script again, guard or no guard, unless it finds none.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self.process.start()
        finally:
            sys.modules["__main__"] = script
        theirs.close()

    def send(self, message: Any) -> None:
        """Functions from a script or a notebook travel whole, not by name."""
        self.pipe.send_bytes(cloudpickle.dumps(message))

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def can_send(message: Any) -> bool:
    try:
        cloudpickle.dumps(message)
    except (TypeError, pickle.PicklingError):
        return False
    return True


def portable(error: Exception) -> Exception:
    """An error that any process can unpickle. A bug keeps its traceback, as text."""
    if isinstance(error, InputError | OSError):
        return InputError(str(error)) if isinstance(error, InputError) else OSError(str(error))
    return RuntimeError("".join(traceback.format_exception(error)))


def _main(serve: Callable[[Any], None], pipe: Any) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # the parent hears them too, and decides
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(pipe)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
