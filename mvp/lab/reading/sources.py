"""Where results are: folders searched to any depth, files, and the runs that ship with us."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mvp.lab.storage.files import check_format
from mvp.settings import InputError, require

RECORDED = "recorded:"
STORE = "mvp.runner.sweep"  # stands for a command in a folder that has only a store
CONTROL, LAKE, REPORT = ("full.train",), ("mvp.sweep", "mvp.prime", STORE), "report"
TABLES = ("eval.csv", "train.csv", "scores.csv")
EVENTS = "tfevents"  # in the name of every TensorBoard event file
MOST_FILE_BYTES, MOST_BYTES = 30_000_000, 200_000_000  # of other people's logs
MOST_FOLDERS = 20_000


class Source(NamedTuple):
    """A folder of runs with its config.json; or a log from elsewhere, whose `record` is empty."""

    path: Path
    name: str  # as the user would write it
    record: dict[str, Any]
    asked_for: bool = False

    @property
    def command(self) -> str | None:
        return self.record.get("command")

    def shown_as(self) -> dict[str, Any]:
        """Returns the label and the colour that this run has in the sweep that holds it, if any."""
        for sweep in self.path.absolute().parents[:4]:
            jobs = {sweep / job: look for job, look in _record(sweep).get("jobs", {}).items()}
            if self.path.absolute() in jobs:
                return dict(jobs[self.path.absolute()])
        return {}


def find(paths: Sequence[str | Path], recorded: Sequence[Path]) -> list[Source]:
    """Returns each source under these paths once. `recorded` holds the `recorded:NAME` folders."""
    require(paths, "name at least one folder, CSV file or recorded:NAME, before any flag")
    found: dict[Path, Source] = {}
    for given in map(str, paths):
        root = _locate(given, recorded)
        sources = [*_search(root)] if root.is_dir() else [_single(root)]
        require(sources, f"{given} holds no run folder and no CSV file or other log")
        for source in sources:
            name = source.name.replace(str(root), given, given.startswith(RECORDED))
            found.setdefault(source.path.resolve(), source._replace(name=name))
    sizes = {one.name: one.path.stat().st_size for one in found.values() if not one.record}
    for name, size in sizes.items():
        _require_size(size, MOST_FILE_BYTES, f"{name} holds")
    _require_size(sum(sizes.values()), MOST_BYTES, "these paths hold")
    return [*found.values()]


def _require_size(size: int, limit: int, subject: str) -> None:
    message = f"{subject} {size / 1e6:,.0f} MB of logs, and the limit is {limit / 1e6:,.0f} MB"
    require(size <= limit, message)


def _locate(given: str, recorded: Sequence[Path]) -> Path:
    require(given.strip(), "a path cannot be empty")
    if not given.startswith(RECORDED):
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's own raises on ~nobody)
        require(path.is_dir() or path.is_file(), f"{given} is not a file or a folder")
        return path
    known = {path.name: path for home in recorded[::-1] for path in home.glob("*/")}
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

    seen = set()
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
        skipped = ("store", "checkpoint", "events") if record else ()
        below[:] = sorted(name for name in below if name[0] != "." and name not in skipped)
        arms = {job.partition("/")[0]: at for at, job in enumerate(record.get("jobs", ()))}
        below.sort(key=lambda name: arms.get(name, math.inf))  # a sweep's arms keep their order
        if record.get("command") in CONTROL + LAKE:
            yield Source(folder, place, record)
            continue
        # What a sweep or a report wrote beside its config.json is a summary, not more runs.
        summaries = ["scores.csv", *record.get("files", ())] if record else []
        for name in sorted(files):
            is_log = name.lower().endswith(".csv") or name == "evaluations.npz" or EVENTS in name
            if is_log and name[0] != "." and name not in summaries:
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
