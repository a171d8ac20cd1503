"""Files that are whole or absent, and output folders that belong to one process at a time."""

import json
import os
import re
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import filelock

from mvp.lab.commands.settings_file import FORMAT as FORMAT
from mvp.lab.commands.settings_file import check_format as check_format
from mvp.settings import InputError, flag, require

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, then rename: a crash leaves the old file or the new, never a mix."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk's error names no file
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _replace(new: Path, old: Path) -> None:
    """Windows denies this while any program, such as a virus scanner, has the old file open."""
    for pause in (0.05, 0.2, 1.0) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_csv(path: Path, frame: "pd.DataFrame", digits: int = 10) -> None:
    words = frame.select_dtypes(exclude="number")
    frame = frame.assign(**{str(name): words[name].map(_not_a_formula) for name in words})
    write_text(path, frame.to_csv(index=False, float_format=f"%.{digits}g", lineterminator="\n"))


def _not_a_formula(cell: Any) -> Any:
    """A spreadsheet would run a label such as =1+1. An apostrophe in front keeps it text."""
    risky = isinstance(cell, str) and re.match(r"\s*([=@]|[-+](?![\d.]+(e[-+]?\d+)?$))", cell)
    return f"'{cell}" if risky else cell


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    check_format(path, content)
    return dict(content)


def take_lock(path: Path, seconds: float = 0) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(path, timeout=seconds).acquire()
    except filelock.Timeout:
        raise InputError(
            f"another process is using {path.parent}; wait, or change --out. If none is, this file "
            f"system has kept the lock of one that was killed: remove {path}"
        ) from None


@contextmanager
def claim(folder: Path, command: str, outputs: Collection[str]) -> Iterator[dict[str, Any] | None]:
    """Hold `folder` for this command. Gives its config.json, if the command has been here before.

    The lock is the operating system's, so it goes when its process does.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = take_lock(folder / ".lock")
    except OSError as error:
        raise InputError(f"--out {folder} cannot be used as a folder: {error.strerror}") from error
    with lock:
        record = read_json(folder / "config.json") if (folder / "config.json").exists() else None
        if record is None:
            for name in outputs:
                taken = (folder / name).exists()
                require(not taken, f"{folder} holds a {name} of unknown origin; change --out")
        else:
            owner = record.get("command")
            require(owner == command, f"{folder} holds the results of {owner}; change --out")
        yield record


def refuse_changes(
    folder: Path, stored: dict[str, Any], wanted: dict[str, Any], advice: str = "change --out"
) -> None:
    changed = [
        f"{flag(name)} was {json.dumps(stored[name])}, now {json.dumps(value)}"
        for name, value in wanted.items()
        if stored[name] != value
    ]
    require(not changed, f"{folder} holds a different run ({'; '.join(changed)}); {advice}")
