"""The output folders of mvp.sweep and mvp.prime, read back. Their store is not needed."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mvp.lab.commands.naming import text
from mvp.lab.reading import sources
from mvp.lab.reading.collection import Part, Stored, combine, listed
from mvp.lab.reading.sheet import DECIMAL, MEASURED, NAME, WHOLE, Sheet, refuse_repeats
from mvp.lab.reading.sources import Source, entry
from mvp.settings import require

SHELF = Path(__file__).parent / "recorded"
TASK = "lake"
INCIDENTAL = ("log_every", "diagnostics")
AXES = {"replay_ratio": DECIMAL, "reset_every": WHOLE, "lr": DECIMAL}
COUNTS = dict.fromkeys(("seed", "env_step", "updates", "episode", "diverged"), WHOLE)
COLUMNS = {
    "scores": {"seed": WHOLE, "score": DECIMAL, "diverged": WHOLE},
    "train": COUNTS | {"q_mean": MEASURED, "return": MEASURED},
}


def load(*paths: str | Path) -> Stored:
    """The lake results under these paths, each of which may also be `recorded:NAME`."""
    found = sources.find(paths, [SHELF])
    require(
        any(source.command in sources.LAKE for source in found),
        "these paths hold no folder of mvp.sweep or mvp.prime; full.report reads control tasks",
    )
    return read(found)


def is_lake(results: Stored) -> bool:
    return bool((results.runs["task"] == TASK).all() and not results.runs["published"].any())


def read(found: Sequence[Source]) -> Stored:
    parts: list[Part] = []
    notes = []
    if others := [source.name for source in found if source.command not in sources.LAKE]:
        notes.append(f"Left out, as not from mvp.sweep or mvp.prime: {listed(others)}.")
    for source in found:
        if source.command not in sources.LAKE:
            continue
        files = {name: source.path / f"{name}.csv" for name in COLUMNS}
        tables = {name: _table(source, name) for name, file in files.items() if file.is_file()}
        if tables:
            parts += _parts(source, tables)
        else:
            notes.append(f"{source.name} is left out: it has no scores.csv or train.csv yet.")
    return combine(parts, INCIDENTAL, notes)


def _table(source: Source, name: str) -> pd.DataFrame:
    sheet = Sheet.read(source.path / f"{name}.csv")
    swept = source.command == "mvp.sweep"
    words = dict.fromkeys(("method", "hidden", "head") if swept else ("variant",), NAME)
    rows = sheet.table(COLUMNS[name] | words, sheet.measurements() if name == "train" else AXES)
    rows["method"] = rows["method" if swept else "variant"]
    moment = ["episode", "env_step", "updates"] if name == "train" else []
    refuse_repeats(sheet.file, rows, ["method", "seed", *moment], "run's row")
    return rows.sort_values([*moment, "seed"], kind="stable")


def _parts(source: Source, tables: dict[str, pd.DataFrame]) -> Iterable[Part]:
    labels = dict.fromkeys(label for rows in tables.values() for label in rows["method"])
    if source.command == "mvp.sweep":
        settings = _grid_by_label(source, labels)
    else:
        settings = entry(source, "variants", dict)
        unknown = [label for label in labels if label not in settings]
        require(not unknown, f"{source.name}: config.json has no variant {listed(unknown)}")
    for label, config in settings.items():
        own = {name: rows[rows["method"] == label] for name, rows in tables.items()}
        seeds = {*entry(source, "seeds", list), *(s for t in own.values() for s in t["seed"])}
        yield Part(source.name, label, TASK, sorted(seeds), config, own)


def _grid_by_label(source: Source, labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The settings behind each label. The rows' order cannot say: a spreadsheet may sort them.

    A label lists what sets a config apart, so it also fits those that depart further. Those have
    longer labels, which therefore choose first.
    """
    grid = dict(enumerate(entry(source, "grid", list)))
    places: dict[int, str] = {}
    for label in sorted(labels, key=lambda label: (label != "plain", len(label)), reverse=True):
        fits = [at for at, config in grid.items() if at not in places and _fits(label, config)]
        require(
            len(fits) == 1,
            f"{source.name}: the method “{label}” does not match one setting in config.json; "
            "run the sweep again to write its files anew",
        )
        places[fits[0]] = label
    require(len(places) == len(grid), f"{source.name}: its CSVs lack a setting of its config.json")
    return {places[at]: config for at, config in grid.items()}


def _fits(label: str, config: dict[str, Any]) -> bool:
    words = []
    for setting, value in config.items():
        name = setting.replace("_", "-")
        switch = name if value else f"no-{name}"
        words.append(switch if isinstance(value, bool) else f"{name}={text(value)}")
    return label == (" ".join(word for word in words if f" {word} " in f" {label} ") or "plain")
