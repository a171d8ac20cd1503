"""Other people's learning curves: any table of returns by method, task, seed and step."""

import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from full.envs.tasks import TASKS, canonical
from full.reports.columns import USUAL, Chosen, find_columns, step_notes
from mvp.lab.commands.console import warn
from mvp.lab.reading.collection import RUN, Part
from mvp.lab.reading.sheet import (
    DECIMAL,
    MEASURED,
    NAME,
    TEXT,
    WHOLE,
    NotResults,
    Sheet,
    require_size,
)
from mvp.settings import InputError, require

KINDS = {"method": NAME, "task": NAME, "seed": WHOLE, "step": WHOLE}
MOST_VALUES = 50  # a column with more is a measurement or a run's name, and not a setting


class Curves(NamedTuple):
    rows: pd.DataFrame  # method, task, seed, env_step, return, and the `settings`
    settings: list[str]  # columns that tell methods apart
    notes: list[str]


def read_curve(file: Path, chosen: Chosen | None = None) -> Curves:
    if file.suffix.lower() == ".npz":
        return Curves(_evaluations(file), [], [])
    sheet = Sheet.read(file)
    if {"env_step", "updates", "return"} <= set(sheet.header) and "task" not in sheet.header:
        raise NotResults(file, "is not beside the config.json of a run, which names it")
    columns = find_columns(sheet, chosen or {})
    if columns["return"] == ["value"] and "metric" in sheet.header:
        sheet = sheet.where("metric", USUAL["return"])
    rows = _by_role(sheet, columns)
    _refuse_lookalikes(file, rows["method"])
    stated = [name for name in ("replay_ratio", "reset_interval") if name in rows]
    rows = rows.fillna({"reset_interval": 0})  # an empty cell means never
    used = {"", "metric", *(name for names in columns.values() for name in names), *rows.columns}
    others = sheet.table({name: TEXT for name in sheet.header if name not in used})
    rows = rows.join(others).reset_index(drop=True)
    settings, notes = _settings_among([*others], rows, stated, file)
    notes += step_notes(sheet, columns["step"][0], chosen or {})
    keys = [*RUN, *settings, "env_step"]
    if repeats := int(rows.duplicated(keys).sum()):
        notes.append(
            f"{file.name} repeats a seed and step in {repeats:,} row(s); their mean counts."
        )
    rows = rows.groupby(keys, sort=False, dropna=False)["return"].mean().reset_index()
    return Curves(rows, settings, notes)


def _by_role(sheet: Sheet, columns: dict[str, list[str]]) -> pd.DataFrame:
    """Where a file does not say, its folder names the method and its own name the task."""
    file, returns = sheet.file, columns["return"]
    roles = {names[0]: role for role, names in columns.items() if role != "return"}
    kinds = {name: KINDS.get(role, MEASURED) for name, role in roles.items()}
    table = sheet.table(kinds | dict.fromkeys(returns, MEASURED if returns[1:] else DECIMAL))
    shared = table[[*roles]].rename(columns=roles).rename(columns={"step": "env_step"})
    if returns[1:]:
        require("seed" not in shared, f"{file} has a seed column, so name one column of returns")
        runs = [
            shared.assign(seed=at, **{"return": table[name]}) for at, name in enumerate(returns)
        ]
        rows = pd.concat(runs).dropna(subset="return")
    else:
        rows = shared.assign(**{"return": table[returns[0]]})
    task = file.stem
    if "seed" not in rows:  # the file is one run, and those beside it are the other seeds
        require(
            not rows.duplicated([*shared]).any(),
            f"{file} has steps twice and no column of seeds; name it with --columns seed=NAME",
        )
        rows["seed"] = sorted(
            other for other in file.parent.iterdir() if other.suffix.lower() == file.suffix.lower()
        ).index(file)
        task = _task_in(file)
    rows["method"] = rows.get("method", file.parent.resolve().name)
    rows["task"] = rows.get("task", task)
    rows["task"] = rows["task"].map({name: task_name(name) for name in rows["task"].unique()})
    return rows


def _settings_among(
    others: list[str], rows: pd.DataFrame, stated: list[str], file: Path
) -> tuple[list[str], list[str]]:
    """No column that differs between the runs of one method is pooled over without a word.

    Such a column is a setting if runs share its values. If each run has its own, it gets a note.
    """
    settings, notes = [*stated], []
    for name in others:
        method, run = ["method", "task", *settings], [*RUN, *settings]
        starts = [
            rows.groupby(keys, dropna=False)["env_step"].transform("min")
            for keys in (run, [*run, name])
        ]
        values = rows.groupby(method, dropna=False)[name].nunique()
        repeats = [rows.duplicated([*keys, "env_step"]).sum() for keys in (run, [*run, name])]
        parts_runs = repeats[1] < repeats[0] / 2 and values.max() <= MOST_VALUES
        lasts = rows.groupby([*run, name], dropna=False).size().min() > 1
        # A measurement takes new values as a run goes on.
        if values.max() == 1 or not (starts[0].equals(starts[1]) or (parts_runs and lasts)):
            continue
        runs = rows.drop_duplicates([*run, name]).groupby(method, dropna=False).size()
        reuses_seeds = rows.groupby(run, dropna=False)[name].nunique().max() > 1
        shared = (values < runs).any() and values.max() <= MOST_VALUES and rows[name].all()
        if shared or (reuses_seeds and lasts):
            settings.append(name)
        else:
            notes.append(
                f"The column “{name}” of {file.name} differs between runs, which are still "
                f"pooled. If it tells methods apart, add --columns method={name}."
            )
    return settings, notes


def _evaluations(file: Path) -> pd.DataFrame:
    """Stable-Baselines3's evaluations.npz, in METHOD/TASK_NUMBER/ as its zoo lays them out."""
    require_size(file)
    try:
        with np.load(file, allow_pickle=False) as saved:
            steps, returns = saved["timesteps"].astype(int), saved["results"].mean(axis=1)
        rows = pd.DataFrame({"env_step": steps, "return": returns})
    except (KeyError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise NotResults(file, "is not an evaluations.npz of Stable-Baselines3") from error
    run = file.resolve().parent
    seed = sorted(run.parent.glob(f"*/{file.name}")).index(run / file.name)
    return rows.assign(method=run.parent.name, task=_task_in(run / file.name), seed=seed)


def _task_in(file: Path) -> str:
    """A suite task or a Gymnasium id in the nearest name on the path that has one."""
    for name in reversed(file.resolve().parts[-4:]):
        plain = re.sub("[-_]", "", name.lower())
        suite = [task for task in TASKS if re.sub("[-_]", "", task.lower()) in plain]
        if found := sorted(suite, key=len) or re.findall(r"[A-Z][A-Za-z0-9]*-v\d+", name):
            return task_name(found[-1])
    return "unnamed"


def _refuse_lookalikes(file: Path, methods: pd.Series) -> None:
    """SAC in one row and sac in the next is more likely a slip than a second method."""
    seen: dict[str, str] = {}
    for line, name in methods.drop_duplicates().items():
        first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        require(first == name, f"{file}, line {line}: {name!r} was {first!r} above; use one name")


def task_name(name: str) -> str:
    """Our spelling of a task. Published files also hold tasks from outside the suite."""
    try:
        return canonical("ball_in_cup-catch" if name.lower() == "cup-catch" else name)
    except InputError:
        return name.lower().replace("_", "-")


def parts(curves: Curves, source: str) -> Iterator[Part]:
    """One name can stand for several settings, and those must not be pooled."""
    groups = curves.rows.groupby(["method", "task", *curves.settings], sort=False, dropna=False)
    for (method, task, *values), own in groups:
        rows = own[["seed", "env_step", "return"]].sort_values(["env_step", "seed"])
        settings, seeds = dict(zip(curves.settings, values, strict=True)), sorted(set(own["seed"]))
        yield Part(source, str(method), str(task), seeds, settings, {"eval": rows}, True)


def read_curves(folder: Path, tasks: Sequence[str]) -> pd.DataFrame:
    """TD-MPC2's curves (Hansen et al. 2024), for those of the tasks that have a file."""
    require(folder.is_dir(), f"--tdmpc2 {folder} is not a folder")
    there = {task_name(file.stem): file for file in sorted(folder.glob("*.csv"))}
    # TD-MPC2 writes finger-turn_hard as finger-turn-hard.
    missing = [f"{task.replace('_', '-')}.csv" for task in tasks if task not in there]
    require(len(missing) < len(tasks), f"--tdmpc2 {folder} holds none of {', '.join(missing)}")
    found = [read_curve(there[task]) for task in tasks if task in there]
    notes = [f"{folder} has no {', '.join(missing)}; those tasks get no published curve"]
    for note in [*notes[: len(missing)], *(note for curves in found for note in curves.notes)]:
        warn(note)
    return pd.concat([curves.rows for curves in found], ignore_index=True)
