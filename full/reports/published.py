"""Other people's learning curves, in the three layouts that they come in."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from full.envs.tasks import canonical
from mvp.lab.commands.console import warn
from mvp.lab.reading.collection import Part
from mvp.lab.reading.sheet import DECIMAL, MEASURED, NAME, WHOLE, NotResults, Sheet, refuse_repeats
from mvp.settings import InputError, require

LAYOUTS = (
    ("env_name", "seed", "metric", "env_step", "value"),  # SimBa, SimbaV2 and FlashSAC
    ("task", "seed", "step", "return"),  # tidy
    ("step", "reward", "seed"),  # TD-MPC2, with a file for each task
)
OPTIONAL = ("method", "exp_name", "task", "utd", "reset_interval")
KINDS = {
    **dict.fromkeys(("method", "exp_name", "task", "env_name", "metric"), NAME),
    **dict.fromkeys(("seed", "step", "env_step"), WHOLE),
    **dict.fromkeys(("return", "reward", "value"), DECIMAL),
    **dict.fromkeys(("utd", "reset_interval"), MEASURED),
}
OURS = {
    "exp_name": "method",
    "env_name": "task",
    "step": "env_step",
    "reward": "return",
    "value": "return",
    "utd": "replay_ratio",
}
SETTINGS = ("replay_ratio", "reset_interval")


def read_curve(file: Path) -> pd.DataFrame:
    """The columns method, task, seed, env_step and return; and SETTINGS, if the file has them."""
    sheet = Sheet.read(file)
    layout = _layout(sheet)
    if "metric" in layout:
        sheet = sheet.where("metric", "avg_return")
    needed, optional = ({name: KINDS[name] for name in names} for names in (layout, OPTIONAL))
    rows = sheet.table(needed, optional).rename(columns=OURS)
    for name in rows.columns[rows.columns.duplicated()]:
        raise InputError(f"{file} has two columns that give the {name}; remove one")
    rows["method"] = rows.get("method", file.parent.resolve().name)
    rows["task"] = rows.get("task", file.stem)
    rows["task"] = rows["task"].map({name: task_name(name) for name in rows["task"].unique()})
    keys = ["method", "task", *rows.columns.intersection([*SETTINGS]), "seed", "env_step"]
    _refuse_lookalikes(file, rows["method"])
    refuse_repeats(file, rows, keys, "seed and step")
    return rows[[*keys, "return"]]


def _layout(sheet: Sheet) -> tuple[str, ...]:
    header = set(sheet.header)
    for layout in LAYOUTS:
        if header >= set(layout):
            return layout
    if header >= {"env_step", "updates", "return"}:
        raise NotResults(sheet.file, "is not beside the config.json of a run, which names it")
    nearest = min(LAYOUTS, key=lambda layout: len(set(layout) - header))
    raise NotResults(
        sheet.file,
        f"has no column called {' or '.join(n for n in nearest if n not in header)}: "
        f"its first line must name the columns, as in {','.join(nearest)}, with no title above",
    )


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


def parts(file: Path, source: str) -> Iterator[Part]:
    """One name can stand for several ratios or reset intervals, and those must not be pooled."""
    rows = read_curve(file)
    stated = [name for name in SETTINGS if name in rows]
    rows = rows.fillna({"reset_interval": 0})  # an empty cell means never
    groups = rows.groupby(["method", "task", *stated], sort=False, dropna=False)
    for (method, task, *values), own in groups:
        curves = own[["seed", "env_step", "return"]].sort_values(["env_step", "seed"])
        settings, seeds = dict(zip(stated, values, strict=True)), sorted(set(own["seed"]))
        yield Part(source, str(method), str(task), seeds, settings, {"eval": curves}, True)


def read_curves(folder: Path, tasks: Sequence[str]) -> pd.DataFrame:
    """TD-MPC2's curves (Hansen et al. 2024), for those of the tasks that have a file."""
    require(folder.is_dir(), f"--tdmpc2 {folder} is not a folder")
    there = {task_name(file.stem): file for file in sorted(folder.glob("*.csv"))}
    # TD-MPC2 writes finger-turn_hard as finger-turn-hard.
    missing = [f"{task.replace('_', '-')}.csv" for task in tasks if task not in there]
    require(len(missing) < len(tasks), f"--tdmpc2 {folder} holds none of {', '.join(missing)}")
    if missing:
        warn(f"{folder} has no {', '.join(missing)}; those tasks get no published curve")
    return pd.concat(
        [read_curve(there[task]) for task in tasks if task in there], ignore_index=True
    )
