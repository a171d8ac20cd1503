"""A student's files, from a folder, a zip or a single file, however they are nested."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lessons.course import COURSE, EXERCISES, STAGES, Exercise
from mvp.settings import InputError, require

MOST_BYTES, MOST_ENTRIES, MOST_ZIP_BYTES, MOST_NEIGHBOURS = 200_000, 20_000, 100_000_000, 200
SKIPPED = ("__MACOSX", "__pycache__", "site-packages")  # folders that hold no answer
RUNS = "runs"  # the default folder of results, which may hold very many files
ANSWER_SUFFIXES = (".py", ".ipynb", ".md", ".txt")
ARCHIVE_SUFFIXES = (".zip", ".rar", ".7z", ".tar", ".gz", ".tgz")
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError)
EXERCISE_FILES = {one.file for one in (EXERCISES | STAGES).values()}
BLANK_FOLDERS = {("lessons", lesson.folder.name, "blank") for lesson in COURSE}


class Entry(NamedTuple):
    path: PurePosixPath
    size: int
    read: Callable[[], bytes]


def entries(path: Path) -> list[Entry]:
    """Every file that might be an answer. None is read yet, and no zip is unpacked to disk."""
    found = []
    try:
        for entry in filter(_is_wanted, _walk(path)):
            found.append(entry)
            require(
                len(found) <= MOST_ENTRIES, f"It has over {MOST_ENTRIES:,} files. Hand in fewer."
            )
    except OSError as error:
        raise InputError(f"It cannot be read: {error}") from error
    return found


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in SKIPPED


def answer(found: list[Entry], exercise: Exercise) -> Entry:
    """The one file for this exercise."""
    return only(found, exercise.file, exercise.blank.read_text(encoding="utf-8"))


def only(found: list[Entry], file: str, blank: str = "") -> Entry:
    different = versions(found, file, blank)
    places = " and ".join(str(entry.path) for entry in different[:2])
    require(len(different) == 1, f"There are different versions, in {places}. Hand in one.")
    return different[0]


def versions(found: list[Entry], file: str, blank: str = "") -> list[Entry]:
    """One copy of each version of a file. A blank counts only if there is no other version.

    Files of exactly this name come first. Without them, one such as `NAME (1).py` counts.
    """
    copies = [entry for entry in found if _stands_for(entry, file)]
    require(copies, f"{file} is missing.{_hint(found, file)}")
    # A whole handout holds its own blanks, which an earlier release may have worded otherwise.
    handed_out = [entry for entry in copies if entry.path.parts[-4:-1] in BLANK_FOLDERS]
    blanks = {text.strip() for text in [blank, *map(text_of, handed_out)]}
    exact = [entry for entry in copies if entry.path.name.lower() == file]
    for group in ([entry for entry in exact if RUNS not in entry.path.parts], exact, copies):
        texts = {text_of(entry).strip(): entry for entry in group}
        if written := [entry for text, entry in texts.items() if text not in blanks]:
            return written
    return (exact or copies)[:1]


def neighbours(found: list[Entry], entry: Entry) -> list[Entry]:
    """The files beside and below an answer, which it may import or read. Code comes first."""
    near = [one for one in found if one.path.is_relative_to(entry.path.parent)]
    near.sort(key=lambda one: (one.path.suffix != ".py", len(one.path.parts)))
    return [one for one in near if one.size <= MOST_BYTES][:MOST_NEIGHBOURS]


def read(entry: Entry) -> bytes:
    require(entry.size <= MOST_BYTES, f"{entry.path} is over the limit of {MOST_BYTES:,} bytes.")
    try:
        return entry.read()
    except DAMAGE as error:
        raise InputError(f"{entry.path} cannot be read: {error}") from error


def text_of(entry: Entry) -> str:
    """A file's text, or the code of a notebook."""
    text = decoded(read(entry), entry.path)
    return _notebook_code(text, entry.path) if entry.path.suffix.lower() == ".ipynb" else text


def decoded(content: bytes, name: object) -> str:
    """The text of a file in Unicode, with Python's own line ends."""
    try:
        return re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))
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
    """The file; or for a zip that can be opened, the files in it."""
    size = file.stat().st_size
    if file.suffix.lower() == ".zip" and size <= MOST_ZIP_BYTES:
        with suppress(*DAMAGE), zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                inner = name / member.filename.replace("\\", "/").lstrip("/")
                if not member.is_dir():
                    yield Entry(inner, member.file_size, cache(partial(_member, file, member)))
            return
    yield Entry(name, size, file.read_bytes)


def _member(file: Path, member: zipfile.ZipInfo) -> bytes:
    with zipfile.ZipFile(file) as archive, archive.open(member) as content:
        return content.read(MOST_BYTES)


def _is_wanted(entry: Entry) -> bool:
    if any(map(is_clutter, entry.path.parts)):
        return False
    return RUNS not in entry.path.parts or entry.path.suffix.lower() in ANSWER_SUFFIXES


def _stands_for(entry: Entry, file: str) -> bool:
    """Whether it is this file, as a browser, an editor or a course's website may rename it."""
    name, wanted = entry.path.name.lower(), PurePosixPath(file)
    endings = [
        wanted.suffix,
        f"{wanted.suffix}.txt",
        *([".ipynb"] if wanted.suffix == ".py" else []),
    ]
    # One name can hold another, as ex06_normalise_gradient and answers_03-own do.
    stems = [
        wanted.stem,
        f"{wanted.stem}-own",
        *(one.removesuffix(".py") for one in EXERCISE_FILES),
    ]
    longest = max((stem for stem in stems if stem in name), key=len, default="")
    return longest == wanted.stem and name.endswith(tuple(endings))


def _notebook_code(text: str, name: object) -> str:
    """The code cells, without the lines that only Jupyter understands, such as `%pip`."""
    try:
        cells = json.loads(text)["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{name} cannot be read as a notebook. Hand in a .py file.") from None
    return re.sub(r"^[%!].*", "", code, flags=re.MULTILINE)


def _hint(found: list[Entry], file: str) -> str:
    """What to do about a missing file."""
    others = sorted({entry.path.name for entry in found} - EXERCISE_FILES)
    if closed := [name for name in others if name.lower().endswith(ARCHIVE_SUFFIXES)]:
        return (
            f" {closed[0]} cannot be read. Hand in one undamaged zip of at most "
            f"{MOST_ZIP_BYTES:,} bytes, with no archive inside it."
        )
    stem = PurePosixPath(file).stem
    if near := [name for name in others if PurePosixPath(name.lower()).stem == stem]:
        return f" If it is {near[0]}, save that as plain text, with this name."
    # The names of the written answers differ from each other by only one digit.
    code = [name for name in others if name.endswith(".py") and file in EXERCISE_FILES]
    near = get_close_matches(file, code, n=1, cutoff=0.8)
    return f" If it is {near[0]}, rename that." if near else ""
