"""Results read back from disk: our run folders, published curves, or the lake's folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from full.config import NOT_THE_METHOD, Config, names_in
from full.reports import published
from mvp import stored as lake
from mvp.lab.commands.naming import describe
from mvp.lab.reading import sources
from mvp.lab.reading.collection import Part, Stored, combine, listed
from mvp.lab.reading.sheet import MEASURED, WHOLE, NotResults, Sheet, refuse_repeats
from mvp.lab.reading.sources import Source, entry
from mvp.settings import InputError, require

SHELF = Path(__file__).parent / "recorded"
COUNTS = dict.fromkeys(("seed", "env_step", "updates"), WHOLE)
COLUMNS = {
    "eval": COUNTS | {"return": MEASURED},
    "train": COUNTS | dict.fromkeys(("q_mean", "resets"), MEASURED),
}
MARKS = dict.fromkeys(("diverged", "physics_errors"), WHOLE)
DEFAULTS = describe(Config())  # a folder that names no algorithm has the default one
SHARED_DEFAULTS = {name: value for name, value in DEFAULTS.items() if name in names_in(Config)}


def load(*paths: str | Path) -> Stored:
    """The results under these paths, each of which may also be `recorded:NAME`.

    >>> load("runs/dog", "tdmpc2/results/tdmpc2").eval  # method, task, seed, env_step, return
    """
    return read(sources.find(paths, [SHELF, lake.SHELF]))


def read(found: Sequence[Source]) -> Stored:
    parts: list[Part] = []
    unread: dict[str, list[str]] = {}
    for source in found:
        if source.command in sources.CONTROL:
            parts.append(_run_folder(source))
        elif not source.record:
            try:
                parts += published.parts(source.path, source.name)
            except NotResults as error:
                if source.asked_for:
                    raise
                unread.setdefault(error.cause, []).append(source.name)
    notes = [f"Left out {listed(files)}: the file {cause}." for cause, files in unread.items()]
    if lakes := [source.name for source in found if source.command in sources.LAKE]:
        if not parts:
            return lake.read(found)
        notes.append(f"Lake results need a report of their own, and are left out: {listed(lakes)}.")
    # Our own runs come first, and so get the plainest lines.
    return combine(sorted(parts, key=lambda part: part.published), NOT_THE_METHOD, notes)


def _run_folder(source: Source) -> Part:
    """A run that has only just started has its config.json, and perhaps no table yet."""
    settings, seeds = _settings(source), entry(source, "seeds", list)
    files = {name: source.path / f"{name}.csv" for name in COLUMNS}
    tables = {name: _table(file, seeds) for name, file in files.items() if file.is_file()}
    label, code = entry(source, "label", str), " ".join(source.record.get("code", ()))
    return Part(source.name, label, settings["task"], seeds, settings, tables, code=code)


def _settings(source: Source) -> dict[str, Any]:
    # A setting that is newer than the folder had its default there.
    stored = entry(source, "settings", dict)
    settings = (DEFAULTS if "algorithm" not in stored else SHARED_DEFAULTS) | stored
    damaged = f"{source.path / 'config.json'} is damaged"
    require(isinstance(settings["task"], str), f"{damaged}: it names no task")
    for name in ("steps", "eval_every", "action_repeat"):
        fine = isinstance(settings[name], int) and settings[name] > 0
        require(fine, f"{damaged}: {name} is {settings[name]!r}")
    return settings


def _table(file: Path, seeds: Sequence[int]) -> pd.DataFrame:
    sheet = Sheet.read(file)
    rows = sheet.table(COLUMNS[file.stem], sheet.measurements() if file.stem == "train" else MARKS)
    for line, seed in rows.loc[~rows["seed"].isin(seeds), "seed"].items():
        raise InputError(f"{file}, line {line}: its config.json has no seed {seed}")
    # Priming takes no steps, so in train.csv only the updates tell its rows apart.
    refuse_repeats(file, rows, [*COUNTS], "seed and step")
    return rows.sort_values(["env_step", "updates", "seed"])
