"""A student's files, from a folder, a zip or a single file, however they are nested."""

import codecs
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lessons.course import EXERCISES, STAGES, Exercise
from mvp.settings import InputError, require

MOST_BYTES, MOST_ENTRIES, MOST_ZIP_BYTES = 200_000, 20_000, 100_000_000
# Folders that hold no answer, or only an editor's old copy of one.
SKIPPED = ("__MACOSX", "__pycache__", "site-packages", "runs")
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError)


class Entry(NamedTuple):
    path: PurePosixPath
    size: int
    read: Callable[[], bytes]


def entries(path: Path) -> list[Entry]:
    """Every file that might be an answer. None is read yet, and no zip is unpacked to disk."""
    found = []
    try:
        for count, entry in enumerate(_walk(path)):
            require(count < MOST_ENTRIES, f"It has over {MOST_ENTRIES:,} files. Hand in fewer.")
            if not any(map(is_clutter, entry.path.parts)):
                found.append(entry)
    except DAMAGE as error:
        raise InputError(f"It cannot be read: {error}") from error
    return found


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in SKIPPED


def answer(found: list[Entry], exercise: Exercise) -> Entry:
    """The one file for this exercise. A whole handout holds its blank too, which is passed over."""
    return only(found, exercise.file, exercise.blank.read_bytes())


def only(found: list[Entry], file: str, blank: bytes = b"") -> Entry:
    different = versions(found, file, blank)
    places = " and ".join(str(entry.path) for entry in different[:2])
    require(len(different) == 1, f"There are different versions, in {places}. Hand in one.")
    return different[0]


def versions(found: list[Entry], file: str, blank: bytes = b"") -> list[Entry]:
    """One copy of each version of a file. The blank counts only if there is no other version."""
    copies = [entry for entry in found if entry.path.name.lower() == file]
    require(copies, f"{file} is missing.{_misnamed(found, file)}")
    different = {_text(read(entry)): entry for entry in copies}
    if len(different) > 1:
        different.pop(_text(blank), None)
    if blank and [*different] == [_text(blank)]:  # Notepad adds .txt, and leaves the blank behind
        saved = f"{file}.txt" in (entry.path.name.lower() for entry in found)
        require(not saved, f"{file} is still blank. If {file}.txt is the answer, rename that.")
    return [*different.values()]


def neighbours(found: list[Entry], entry: Entry) -> list[Entry]:
    """The Python files beside an answer, which it may import."""
    beside = (one for one in found if one.path.parent == entry.path.parent)
    return [one for one in beside if one.path.suffix == ".py" and one.size <= MOST_BYTES][:100]


def read(entry: Entry) -> bytes:
    require(entry.size <= MOST_BYTES, f"{entry.path} is over the limit of {MOST_BYTES:,} bytes.")
    try:
        return entry.read()
    except DAMAGE as error:
        raise InputError(f"{entry.path} cannot be read: {error}") from error


def decoded(content: bytes, name: object) -> str:
    """A text file's lines, as any editor saves them in UTF-8, or Notepad in UTF-16."""
    try:
        return "\n".join(content.decode(_encoding(content)).splitlines())
    except UnicodeDecodeError:
        raise InputError(f"{name} is not in UTF-8. Save it again with that encoding.") from None


def printable(words: str) -> str:
    """A file's name need not be UTF-8. Other bytes in it are written out, as in \\xe9."""
    return words.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _walk(path: Path) -> Iterator[Entry]:
    if not path.is_dir():
        yield from _file(path, PurePosixPath(path.name))
    for folder, below, files in os.walk(path):
        below[:] = sorted(name for name in below if not is_clutter(name))
        for file in (Path(folder, name) for name in sorted(files) if not is_clutter(name)):
            if file.is_file() and not file.is_symlink():  # a link could lead to anyone's work
                yield from _file(file, PurePosixPath(file.relative_to(path).as_posix()))


def _file(file: Path, name: PurePosixPath) -> Iterator[Entry]:
    size = file.stat().st_size
    if file.suffix.lower() != ".zip":
        yield Entry(name, size, file.read_bytes)
        return
    require(size <= MOST_ZIP_BYTES, f"{name} is over the limit of {MOST_ZIP_BYTES:,} bytes.")
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            inner = name / member.filename.replace("\\", "/").lstrip("/")
            if not member.is_dir():
                yield Entry(inner, member.file_size, partial(_member, file, member))


def _member(file: Path, member: zipfile.ZipInfo) -> bytes:
    with zipfile.ZipFile(file) as archive, archive.open(member) as content:
        return content.read(MOST_BYTES)


def _text(source: bytes) -> str:
    """The same, whichever system's editor saved it."""
    return "\n".join(source.decode(_encoding(source), "replace").splitlines()).strip()


def _encoding(content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if wide else "utf-8-sig"


def _misnamed(found: list[Entry], file: str) -> str:
    ours = {one.file for one in (EXERCISES | STAGES).values()}
    others = {entry.path.name for entry in found} - ours
    near = sorted(name for name in others if PurePosixPath(file).stem in name.lower())
    if not near and file in ours:  # the other files differ from each other by only one digit
        near = get_close_matches(file, others, n=1, cutoff=0.8)
    return f" If it is {near[0]}, rename that." if near else ""
