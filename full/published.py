"""TD-MPC2's published curves (Hansen et al. 2024): a `step,reward,seed` file for each task."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mvp.lab.console import warn
from mvp.settings import InputError, require

# Strict, because a spreadsheet's 100.000 or 100,000 could be read in two ways.
WHOLE = (r"\d+(\.0)?", "a whole number in plain digits")
DECIMAL = (r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", "a number with a decimal point, as in 86.8")
COLUMNS = {"step": WHOLE, "reward": DECIMAL, "seed": WHOLE}


def read_curves(folder: Path, tasks: Sequence[str]) -> pd.DataFrame:
    """The columns task, seed, env_step and return, for those of the tasks that have a file."""
    require(folder.is_dir(), f"--tdmpc2 {folder} is not a folder")
    # TD-MPC2 writes finger-turn_hard as finger-turn-hard.
    files = {task: folder / f"{task.replace('_', '-')}.csv" for task in tasks}
    missing = [file.name for file in files.values() if not file.is_file()]
    require(len(missing) < len(files), f"--tdmpc2 {folder} holds none of {', '.join(missing)}")
    if missing:
        warn(f"{folder} has no {', '.join(missing)}; those tasks get no published curve")
    curves = [read_curve(file).assign(task=task) for task, file in files.items() if file.is_file()]
    return pd.concat(curves, ignore_index=True)


def read_curve(file: Path) -> pd.DataFrame:
    rows = _cells(file)
    require(len(rows), f"{file} has no rows of data")
    for name, (pattern, wanted) in COLUMNS.items():
        for line, value in rows.loc[~rows[name].str.fullmatch(pattern), name].items():
            raise InputError(f"{file}, line {line}: {name} is {value!r}; it must be {wanted}")
    numbers = rows.astype(float).astype({"step": int, "seed": int})
    for line in numbers.index[numbers.duplicated(["seed", "step"])]:
        raise InputError(f"{file}, line {line}: this seed and step came before; remove one row")
    return numbers.rename(columns={"step": "env_step", "reward": "return"})


def _cells(file: Path) -> pd.DataFrame:
    """The three columns as text, indexed by line number, without empty rows."""
    advice = "save it as UTF-8 CSV, with step,reward,seed as its first line"
    try:
        table = pd.read_csv(
            file,
            sep=None,
            engine="python",
            encoding="utf-8-sig",
            header=None,
            dtype=str,
            skip_blank_lines=False,
            keep_default_na=False,
        )
    except (ValueError, csv.Error) as error:
        raise InputError(f"{file} cannot be read ({error}): {advice}") from error
    table = table.fillna("").map(str.strip)
    header = [cell.lower() for cell in table.iloc[0]]
    for name in COLUMNS:
        require(header.count(name) == 1, f"{file} needs one column called {name}: {advice}")
    rows = table.set_axis(header, axis=1).set_axis(table.index + 1).iloc[1:][[*COLUMNS]]
    return rows[(rows != "").any(axis=1)]
