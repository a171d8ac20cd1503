"""Worker processes that start the same way on every system, and never outlive their parent."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any

import cloudpickle
from tqdm import tqdm

from mvp.settings import InputError

# Ctrl-C, a polite kill, and Slurm's warnings. Windows has only the first two.
STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Worker:
    """Runs `serve(pipe)` in a new process, and holds the other end of the pipe."""

    def __init__(
        self, serve: Callable[[Any], None], environment: Mapping[str, str] | None = None
    ) -> None:
        # NumPy's libraries size their thread pools as they load, from the environment.
        variables = {**dict.fromkeys(THREAD_COUNTS, "1"), **(environment or {})}
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_main, args=(serve, theirs))
        with _script_hidden(), environment_with(variables), _signals_held():
            self.process.start()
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
    except Exception:  # locks, pointers and open files each refuse in a way of their own
        return False
    return True


def portable(error: Exception) -> Exception:
    """An error that any process can unpickle. A bug keeps its traceback, as text."""
    if isinstance(error, InputError | OSError):
        return InputError(str(error)) if isinstance(error, InputError) else OSError(str(error))
    return RuntimeError("".join(traceback.format_exception(error)))


@contextmanager
def _script_hidden() -> Iterator[None]:
    """Spawning runs the user's script again, guard or no guard, unless it finds none."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def environment_with(variables: Mapping[str, str]) -> Iterator[None]:
    """For the processes that are started meanwhile."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _signals_held() -> Iterator[None]:
    """A worker imports for seconds before it can ignore a signal. It inherits this mask."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # or else spawning starts it, which lifts the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _main(serve: Callable[[Any], None], pipe: Any) -> None:
    # tqdm's own lock is a system semaphore, which Python reports as leaked when a worker is killed.
    tqdm.set_lock(threading.RLock())
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # the parent gets them too, and decides
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(pipe)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
