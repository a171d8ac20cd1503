"""What a job leaves in its folder for onlookers: a log, and a note of how far it has got."""

import os
import sys
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import filelock
from tqdm.utils import ObjectWrapper

from mvp.lab.execution.launch import Job
from mvp.lab.storage.files import read_json, take_lock, write_json
from mvp.settings import InputError

LOG, NOTE, LOCK = "log.txt", "status.json", ".status.lock"
NOTE_EVERY = 15  # seconds; a cluster's file system is shared, and dislikes many small writes


class Note(NamedTuple):
    state: str = "not started"  # or running, stopped, failed, killed, finished
    done: float = 0.0  # in the units of the job's cost, so that it holds when a run is extended
    error: str = ""
    began: float = 0.0


@dataclass(frozen=True)
class Journalled:
    """A job that keeps a log and a note as it runs."""

    job: Job
    folder: Path
    cost: float

    def __call__(self) -> Generator[float, None, None]:
        with _alive(self.folder), _logging(self.folder / LOG) as log:
            self._note(state="running", error="", began=time.time())
            _stamp(log, "started")
            try:
                yield from self._noting_progress()
                self._note(state="finished")
            except (GeneratorExit, KeyboardInterrupt):
                self._note(state="stopped")
                raise
            except Exception as error:
                log.write(_without_home(traceback.format_exc()))
                self.fail(error)
                raise
            finally:
                _stamp(log, _written(self.folder).state)

    def fail(self, error: Exception) -> None:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        first_line = str(error).strip().partition("\n")[0]
        self._note(state="failed", error=kind + _without_home(first_line))

    def _noting_progress(self) -> Generator[float, None, None]:
        done, noted = _written(self.folder).done, -float("inf")
        try:
            with closing(self.job()) as shares:
                for share in shares:
                    done = share * self.cost
                    if time.monotonic() - noted > NOTE_EVERY:
                        self._note(done=done)
                        noted = time.monotonic()
                    yield share
        finally:
            self._note(done=done)

    def _note(self, **changes: Any) -> None:
        write_json(self.folder / NOTE, _written(self.folder)._asdict() | changes)


def read_note(folder: Path) -> Note:
    """A job that was killed could not say so. It shows in that its lock is free."""
    note = _written(folder)
    if note.state != "running":
        return note
    try:
        with filelock.FileLock(folder / LOCK, timeout=0):
            note = _written(folder)  # it may have ended in the meantime
            return note._replace(state="killed") if note.state == "running" else note
    except filelock.Timeout:
        return note


def _written(folder: Path) -> Note:
    try:
        content = read_json(folder / NOTE)
        return Note(*(content[name] for name in Note._fields))
    except (FileNotFoundError, InputError, KeyError):  # a lost note must not cost a run
        return Note()


@contextmanager
def _alive(folder: Path) -> Iterator[None]:
    """Not the folder's own lock: an onlooker who tried that one could turn a starting job away."""
    folder.mkdir(parents=True, exist_ok=True)
    with take_lock(folder / LOCK, seconds=5):
        yield


class _Tee(ObjectWrapper):
    """A stream that also writes to a log. tqdm sees through it, and keeps its bar tidy."""

    def __init__(self, stream: TextIO, log: TextIO) -> None:
        super().__init__(stream)
        self.wrapper_setattr("log", log)

    def write(self, text: str) -> int:
        if not self.log.closed:  # a library may keep the stream that it found
            self.log.write(_without_home(text))
        return self._wrapped.write(text)


@contextmanager
def _logging(path: Path) -> Iterator[TextIO]:
    with path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace") as log:
        out: Any = _Tee(sys.stdout, log)
        err: Any = _Tee(sys.stderr, log)
        with redirect_stdout(out), redirect_stderr(err):
            yield log


def _without_home(text: str) -> str:
    """People share run folders, and the path of a home folder holds its user's name."""
    return text.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


def _stamp(log: TextIO, event: str) -> None:
    log.write(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {event}\n")
