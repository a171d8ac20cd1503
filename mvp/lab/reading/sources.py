"""Where results are: folders searched to any depth, files, and the runs that ship with us."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mvp.lab.storage.files import check_format
from mvp.settings import InputError, require

RECORDED = "recorded:"
STORE = "mvp.runner.sweep"  # stands for a command in a folder that has only a store
CONTROL, LAKE, REPORT = ("full.train",), ("mvp.sweep", "mvp.prime", STORE), "report"
TABLES = ("eval.csv", "train.csv", "scores.csv")
MOST_BYTES = 200_000_000
MOST_FOLDERS = 20_000


class Source(NamedTuple):
    """A folder of runs with its config.json; or a CSV from elsewhere, whose `record` is empty."""

    path: Path
    name: str  # as the user would write it
    record: dict[str, Any]
    asked_for: bool = False
    look: Mapping[str, Any] = {}  # the label and the colour that its sweep gave it

    @property
    def command(self) -> str | None:
        return self.record.get("command")

    def size(self) -> int:
        files = [self.path / name for name in TABLES] if self.record else [self.path]
        return sum(file.stat().st_size for file in files if file.is_file())


def find(paths: Sequence[str | Path], shelves: Sequence[Path]) -> list[Source]:
    """Each source under these paths, once. `recorded:NAME` is a folder in one of `shelves`."""
    require(paths, "name at least one folder, CSV file or recorded:NAME, before any flag")
    found: dict[Path, Source] = {}
    for given in map(str, paths):
        root = _locate(given, shelves)
        sources = [*_search(root)] if root.is_dir() else [_single(root)]
        require(sources, f"{given} holds no run folder and no CSV file")
        for source in sources:
            name = source.name.replace(str(root), given, given.startswith(RECORDED))
            found.setdefault(source.path.resolve(), source._replace(name=name))
    size = sum(source.size() for source in found.values())
    require(
        size <= MOST_BYTES,
        f"these paths hold {size / 1e6:,.0f} MB of CSV, and the limit is {MOST_BYTES / 1e6:,.0f} "
        "MB: name fewer folders",
    )
    return [*found.values()]


def _locate(given: str, shelves: Sequence[Path]) -> Path:
    require(given.strip(), "a path cannot be empty")
    if not given.startswith(RECORDED):
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's own raises on ~nobody)
        require(path.is_dir() or path.is_file(), f"{given} is not a file or a folder")
        return path
    known = {path.name: path for shelf in shelves[::-1] for path in shelf.glob("*/")}
    name, names = given.removeprefix(RECORDED), ", ".join(sorted(known)) or "none"
    require(name in known, f"{given} is unknown; the recorded runs are: {names}")
    return known[name]


def _single(file: Path) -> Source:
    """One of a run's own files stands for its folder, since only that says what was run."""
    record = _record(file.parent)
    if record.get("command") in CONTROL + LAKE and file.name in (*TABLES, "config.json"):
        return Source(file.parent, str(file.parent), record)
    return Source(file, str(file), {}, asked_for=True)


def _search(root: Path) -> Iterator[Source]:
    def unreadable(error: OSError) -> None:
        raise error

    seen, looks = set(), dict[Path, Any]()
    for place, below, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(place)
        if folder.resolve() in seen:  # a link that leads back up
            below.clear()
            continue
        seen.add(folder.resolve())
        require(
            len(seen) <= MOST_FOLDERS,
            f"{root} holds over {MOST_FOLDERS:,} folders, which is the limit: name those with runs",
        )
        record = _record(folder)
        skipped = ("store", "checkpoint") if record else ()
        below[:] = sorted(name for name in below if name[0] != "." and name not in skipped)
        if record.get("command") in CONTROL + LAKE:
            yield Source(folder, place, record, look=looks.get(folder, {}))
            continue
        looks |= {folder / job: look for job, look in record.get("jobs", {}).items()}
        # What a sweep or a report wrote beside its config.json is a summary, not more runs.
        summaries = ["scores.csv", *record.get("files", ())] if record else []
        for name in sorted(files):
            curves = name.lower().endswith(".csv") or name == "evaluations.npz"
            if curves and name[0] != "." and name not in summaries:
                yield Source(folder / name, str(folder / name), {})


def _record(folder: Path) -> dict[str, Any]:
    """The folder's config.json. Other programs use that name too, and theirs count as none."""
    path = folder / "config.json"
    if not path.is_file():
        return {"command": STORE} if any(folder.glob("store/*/seed-*.crossings.csv")) else {}
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        if any((folder / name).exists() for name in TABLES):
            raise InputError(f"{path} is damaged: {error}") from error
        return {}
    if not (isinstance(content, dict) and {"format", "command"} <= content.keys()):
        return {}
    check_format(path, content)
    return content


def entry(source: Source, name: str, kind: type) -> Any:
    """An entry of config.json that its command always writes."""
    value = source.record.get(name)
    require(isinstance(value, kind), f"{source.path / 'config.json'} is damaged: it has no {name}")
    return value
