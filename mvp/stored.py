"""The lake's folders, read back. Those of mvp.sweep and mvp.prime do not need their store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mvp.config import Config
from mvp.lab.commands.naming import describe, word
from mvp.lab.reading import sources
from mvp.lab.reading.collection import Part, Stored, combine, differing, listed
from mvp.lab.reading.sheet import DECIMAL, MEASURED, NAME, WHOLE, Sheet, refuse_repeats
from mvp.lab.reading.sources import Source, entry
from mvp.lab.storage.files import read_json
from mvp.lab.storage.store import Store
from mvp.settings import require

SHELF = Path(__file__).parent / "recorded"
TASK = "lake"
DEFAULTS = describe(Config())  # a setting that is newer than a folder had its default there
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
        if source.command == sources.STORE:
            parts += _from_store(source)
            continue
        files = {name: source.path / f"{name}.csv" for name in COLUMNS}
        tables = {name: _table(source, name) for name, file in files.items() if file.is_file()}
        if tables:
            require(
                "seeds" in source.record,
                f"{source.name}: its command stopped as it wrote its tables; run it again",
            )
            parts += _parts(source, tables)
        else:
            notes.append(f"{source.name} is left out: it has no scores.csv or train.csv yet.")
    return combine(parts, INCIDENTAL, notes)


def _from_store(source: Source) -> Iterable[Part]:
    """Every run that `mvp.runner.sweep` has stored there. Other code makes another method."""
    stores: dict[Path, Store] = {}
    seeds, grid = defaultdict(list), []
    for path in sorted(source.path.glob("store/*/seed-*.json"), key=lambda p: p.stat().st_mtime_ns):
        record = read_json(path)
        if path.parent not in stores:
            stores[path.parent] = Store(source.path / "store", record["settings"], record["code"])
            grid.append(DEFAULTS | record["settings"])
        whole = stores[path.parent].has(record["seed"])
        require(whole, f"{path} is damaged; run that sweep again")
        seeds[path.parent].append(record["seed"])
    names, versions = differing(grid), Counter[str]()
    for settings, (folder, store) in zip(grid, stores.items(), strict=True):
        label = " ".join(word(name, settings.get(name)) for name in names) or "plain"
        versions[label] += 1
        label += f" [version {versions[label]} of the code]" * (versions[label] > 1)
        scores = [
            (seed, store.table(seed, "crossings")["reward"].mean(), store.facts(seed)["diverged"])
            for seed in seeds[folder]
        ]
        tables = {
            "scores": pd.DataFrame(scores, columns=[*COLUMNS["scores"]]),
            "train": pd.concat(store.table(seed, "train") for seed in seeds[folder]),
        }
        yield Part(source.name, label, TASK, sorted(seeds[folder]), settings, tables)


def _table(source: Source, name: str) -> pd.DataFrame:
    swept = source.command == "mvp.sweep"
    words = dict.fromkeys(("method", "hidden", "head") if swept else ("variant",), NAME)
    sheet = Sheet.read(source.path / f"{name}.csv").as_written([*COLUMNS[name], *words, *AXES])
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
    groups = {name: dict(iter(rows.groupby("method"))) for name, rows in tables.items()}
    for label, config in settings.items():
        own = {name: groups[name].get(label, rows[:0]) for name, rows in tables.items()}
        seeds = {*entry(source, "seeds", list), *(s for t in own.values() for s in t["seed"])}
        yield Part(source.name, label, TASK, sorted(seeds), DEFAULTS | config, own)


def _grid_by_label(source: Source, labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The settings behind each label. The rows' order cannot say: a spreadsheet may sort them.

    A label lists what sets a config apart, so it also fits those that depart further. Those have
    longer labels, which therefore choose first.
    """
    grid = dict(enumerate(entry(source, "grid", list)))
    places: dict[int, str] = {}
    words = {at: [word(*item) for item in config.items()] for at, config in grid.items()}
    holders = defaultdict(set)
    for at, own in words.items():
        for one in own:
            holders[one.partition(" ")[0]].add(at)
    for label in sorted(labels, key=lambda label: (label != "plain", len(label)), reverse=True):
        known = [holders[piece] for piece in label.split(" ") if piece in holders]
        likely = set.intersection(*known) if known else set(grid)
        fits = [at for at in likely if at not in places and _fits(label, words[at])]
        require(
            len(fits) == 1,
            f"{source.name}: the method “{label}” does not match one setting in config.json; "
            "run the sweep again to write its files anew",
        )
        places[fits[0]] = label
    require(len(places) == len(grid), f"{source.name}: its CSVs lack a setting of its config.json")
    return {places[at]: config for at, config in grid.items()}


def _fits(label: str, words: list[str]) -> bool:
    """Whether the label is some of these words."""
    own = " ".join(one for one in words if f" {one} " in f" {label} ") or "plain"
    return label == own
