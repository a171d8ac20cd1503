"""The curves in other people's files: CSV tables, Stable-Baselines3's logs, and event files."""

import re
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from full.reports.columns import (
    TRAINING_RETURNS,
    USUAL,
    Chosen,
    find_columns,
    metric,
    return_names,
    step_notes,
)
from mvp.lab.commands.naming import digest
from mvp.lab.reading.collection import RUN
from mvp.lab.reading.sheet import (
    DECIMAL,
    MEASURED,
    NAME,
    TEXT,
    WHOLE,
    NotResults,
    Sheet,
)
from mvp.lab.reading.sources import EVENTS
from mvp.settings import InputError, require

KINDS = {"method": NAME, "task": NAME, "seed": WHOLE, "step": WHOLE}
MOST_VALUES = 50  # a column with more is a measurement or a run's name, and not a setting
# File names that say what a file holds, and nothing about its run.
PLAIN_FILE = re.compile(r"(evaluations|progress|eval|train|log|(\d+\.)?monitor)\.\w+", re.I)
NUMBERED_MONITOR = re.compile(r"\d+\.monitor\.csv")
# CleanRL's arguments that do not make another method.
NOT_THE_METHOD = re.compile(
    r"seed|env_id|exp_name|total_timesteps|num_iterations|cuda|track|wandb_.*|capture_video"
    r"|save_model|upload_model|hf_entity"
)


class Log(NamedTuple):
    """The returns of one method on one task, from one file."""

    path: Path  # where to look for the names that the file does not state
    rows: pd.DataFrame  # env_step, return, other measurements, and seed if the file has it
    stated: dict[str, str]  # the method and the task, if the file has them
    settings: dict[str, Any]
    details: dict[str, Any]  # settings that count only where they tell runs on one task apart
    training: bool = False  # whether the returns are those of training episodes


def read_logs(file: Path, chosen: Chosen, notes: list[str]) -> list[Log]:
    """Returns the logs in a file of any kind, and adds to `notes` what its reader should know."""
    if file.suffix.lower() == ".npz":
        return [_evaluations(file)]
    if EVENTS in file.name:
        return [_events(file, chosen)]
    if file.name.lower().endswith("monitor.csv"):
        return [_monitor(file)]
    return [*_table(Sheet.read(file), chosen, notes)]


def _run_path(file: Path) -> Path:
    file = file.resolve()
    if PLAIN_FILE.fullmatch(file.name):
        return file.parent
    return file.with_name(file.stem.removesuffix(".monitor"))


def _evaluations(file: Path) -> Log:
    """Reads the evaluations.npz of Stable-Baselines3's EvalCallback."""
    try:
        with np.load(file, allow_pickle=False) as saved:
            steps, returns = saved["timesteps"].astype(int), saved["results"].mean(axis=1)
        rows = pd.DataFrame({"env_step": steps, "return": returns})
    except (KeyError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise NotResults(file, "is not an evaluations.npz of Stable-Baselines3") from error
    return Log(_run_path(file), rows, {}, {}, _zoo_settings(file))


def monitor_files(file: Path) -> list[Path]:
    """A run with several environments writes 0.monitor.csv, 1.monitor.csv and so on."""
    if not NUMBERED_MONITOR.fullmatch(file.name):
        return [file]
    return sorted(one for one in file.parent.iterdir() if NUMBERED_MONITOR.fullmatch(one.name))


def _monitor(file: Path) -> Log:
    """Reads Stable-Baselines3's monitor files: each episode's return, length and time."""
    episodes, stated = [], {}
    for sheet in map(Sheet.read, monitor_files(file)):
        about = sheet.file.read_text(encoding="utf-8-sig").partition("\n")[0]
        if task := re.search(r'env_id"+: *"+(?!None")([^"]+)', about):
            stated["task"] = task[1]
        start = re.search(r't_start"+: *(\d+\.?\d*)', about)
        if len(sheet.cells):
            own = sheet.table({"r": MEASURED, "l": WHOLE, "t": DECIMAL})
            episodes.append(own.assign(t=own["t"] + (float(start[1]) if start else 0)))
    if not episodes:
        raise NotResults(file, "has no finished episode")
    ordered = pd.concat(episodes, ignore_index=True).sort_values("t", kind="stable")
    rows = pd.DataFrame({"env_step": ordered["l"].cumsum(), "return": ordered["r"]})
    return Log(_run_path(file), rows, stated, {}, _zoo_settings(file), training=True)


def _zoo_settings(file: Path) -> dict[str, str]:
    """Stable-Baselines3's zoo keeps a run's hyperparameters in TASK/config.yml beside its logs."""
    texts = [path.read_bytes().hex() for path in file.parent.glob("*/config.yml")]
    return {"config": digest(texts)[:6]} if texts else {}


def _events(file: Path, chosen: Chosen) -> Log:
    """Reads a TensorBoard event file. CleanRL's also holds the run's arguments, as a table."""
    try:
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    except ImportError as error:
        raise InputError(f"{file} needs TensorBoard: run pip install tensorboard") from error
    events = EventAccumulator(str(file), size_guidance={"scalars": 0}).Reload()  # 0 keeps all
    tags = events.Tags()["scalars"]
    names = return_names(tags, chosen)
    if len(names) != 1:
        found = ", ".join(names or tags[:12]) or "no scalars"
        raise NotResults(file, f"holds {found}; name the return with --columns return=NAME")
    points = [(event.step, event.value) for event in events.Scalars(names[0])]
    # Episodes of parallel environments can end at the same step.
    rows = pd.DataFrame(points, columns=["env_step", "return"])
    rows = rows.groupby("env_step", as_index=False).mean()
    arguments = {}
    if "hyperparameters/text_summary" in events.Tags()["tensors"]:
        table = events.Tensors("hyperparameters/text_summary")[0].tensor_proto.string_val[0]
        arguments = dict(re.findall(r"^\|(\w+)\|(.*)\|$", table.decode(errors="replace"), re.M))
    stated = {"task": arguments["env_id"]} if "env_id" in arguments else {}
    details = {key: value for key, value in arguments.items() if not NOT_THE_METHOD.fullmatch(key)}
    path = file.resolve()
    if len([*path.parent.glob(f"*{EVENTS}*")]) == 1:  # otherwise they may be different runs
        path = path.parent
    return Log(path, rows, stated, {}, details, names[0] in TRAINING_RETURNS)


def _table(sheet: Sheet, chosen: Chosen, notes: list[str]) -> Iterator[Log]:
    """Reads a table of returns. Weights & Biases exports one with a column for each run."""
    if all(map(sheet.places, ("env_step", "updates", "return"))) and not sheet.places("task"):
        raise NotResults(sheet.file, "is not beside the config.json of a run, which names it")
    columns = find_columns(sheet, chosen)
    returns = columns.pop("return")
    roles = {names[0]: role for role, names in columns.items()}
    notes += step_notes(sheet, columns["step"][0], chosen)
    if returns[0].lower() == "value" and sheet.places("metric"):
        sheet = _rows_of_returns(sheet)
    sheet.table(dict.fromkeys(returns, MEASURED))  # refuses uneven rows before any are left out
    wide = len(returns) > 1 or " - " in returns[0]
    taken = ["metric", "env_step", "return", *USUAL, *roles, *returns]
    others = [name for name in sheet.header if name and name not in taken]
    for name in returns:
        measured = sheet.only(sheet.column(name, TEXT) != "")
        if measured.cells.empty:
            notes.append(f"The column “{name}” of {sheet.file.name} is empty, and is left out.")
            continue
        kinds = {column: KINDS.get(role, MEASURED) for column, role in roles.items()}
        rows = measured.table(kinds | {name: MEASURED}, {} if wide else dict.fromkeys(others, TEXT))
        rows = rows.rename(columns=roles | {name: "return"}).rename(columns={"step": "env_step"})
        path = _run_path(sheet.file)
        if wide:
            path /= _run_name(name).replace("/", "_")
            if sheet.places(f"{name}__MIN") and ": " in name:
                notes.append(f"“{name}” is the mean of a group of runs, and counts as one seed.")
        training = metric(name) in TRAINING_RETURNS or sheet.file.name == "train.csv"
        yield from _split(Log(path, rows, {}, {}, {}, training), sheet.file, notes)


def _run_name(column: str) -> str:
    """Weights & Biases names a group of runs by its settings, as in "algo: sac, lr: 0.1"."""
    keys = "|".join(["group", "name", *USUAL["method"], *USUAL["task"]])
    name = re.sub(rf"\b({keys}): ", "", column.rpartition(" - ")[0] or column, flags=re.I)
    return name.replace(": ", "=")


def _rows_of_returns(sheet: Sheet) -> Sheet:
    """Keeps the rows whose `metric` is a return."""
    metrics = sheet.table({"metric": NAME})["metric"].str.lower()
    there = [name for name in USUAL["return"] if name in set(metrics)]
    if not there:
        raise NotResults(sheet.file, "has no row whose metric is a return, such as avg_return")
    require(len(there) == 1, f"{sheet.file} has two kinds of return, {' and '.join(there)}")
    return sheet.only(metrics == there[0])


def _split(whole: Log, file: Path, notes: list[str]) -> Iterator[Log]:
    """Gives a log for each method, task and setting in a table."""
    rows = whole.rows.fillna({"reset_interval": 0})  # an empty cell means never
    has = [name for name in RUN if name in rows]
    if "method" in has:
        _refuse_lookalikes(file, rows["method"])
    rows = rows.assign(**{name: 0 for name in RUN if name not in has})
    others = [name for name in rows.columns if name not in (*USUAL, "env_step")]
    settings = [name for name in ("replay_ratio", "reset_interval") if name in rows]
    measurements, naming = [], list[str]()
    for name in others:
        numbers = pd.to_numeric(rows[name], errors="coerce")
        kind = _kind_of_column(rows, name, settings)
        if kind != "measurement" and "method" not in has and numbers.isna().all() and not naming:
            naming.append(name)  # the name of a run or a variant, which may hold its method
            settings.append(name)
        elif kind == "setting":
            settings.append(name)
        elif kind == "run":
            notes.append(
                f"The column “{name}” of {file.name} has a value for each run, so it is not taken "
                f"as a setting. If it names the method, add --columns method={name}."
            )
        elif numbers.notna().any():
            rows[name] = numbers
            measurements.append(name)
    keys = [*RUN, *settings, "env_step"]
    if repeats := int(rows.duplicated(keys).sum()):
        no_seeds = f"{file} has steps twice and no column of seeds"
        require("seed" in has, f"{no_seeds}; name it with --columns seed=NAME")
        # Without a stated method, two returns at one step may be those of two methods.
        unlike = rows.drop_duplicates([*keys, "return"]).duplicated(keys).any()
        message = f"{file} has two returns for one seed and step; add a column of methods"
        require("method" in has or not unlike, message)
        notes.append(
            f"{file.name} repeats a seed and step in {repeats:,} row(s); their mean counts."
        )
    groups = rows.groupby(keys, sort=False, dropna=False)
    rows = groups[["return", *measurements]].mean().reset_index()
    for _, own in rows.groupby(["method", "task", *settings], sort=False, dropna=False):
        first = own.iloc[0]
        yield whole._replace(
            path=whole.path.joinpath(*(first[name].replace("/", "_") for name in naming)),
            rows=own[[*{"seed"} & set(has), "env_step", "return", *measurements]],
            stated={name: first[name] for name in has if name != "seed"},
            settings={name: own[name].iloc[0] for name in settings if name not in naming},
        )


def _kind_of_column(rows: pd.DataFrame, name: str, settings: list[str]) -> str:
    """Returns "setting" if runs share its values, "run" if each has its own, or "measurement"."""

    def by(*keys: str) -> Any:
        return rows.groupby([*keys], dropna=False)

    method, run = ["method", "task", *settings], [*RUN, *settings]
    values = by(*method)[name].nunique()
    # A measurement takes new values as a run goes on. A setting is there from the first step,
    # or it tells apart whole curves that have the same seed.
    starts = by(*run)["env_step"].transform("min")
    from_the_start = starts.equals(by(*run, name)["env_step"].transform("min"))
    repeats = rows.duplicated([*run, "env_step"]).sum()
    separates = rows.duplicated([*run, name, "env_step"]).sum() < repeats / 2
    whole_curves = by(*run, name).size().min() > 1 and values.max() <= MOST_VALUES
    if values.max() == 1 or not (from_the_start or (separates and whole_curves)):
        return "measurement"
    runs = rows.drop_duplicates([*run, name]).groupby(method, dropna=False).size()
    shared = (values < runs).any() and values.max() <= MOST_VALUES and rows[name].all()
    reuses_seeds = by(*run)[name].nunique().max() > 1
    return "setting" if shared or reuses_seeds else "run"


def _refuse_lookalikes(file: Path, methods: pd.Series) -> None:
    """SAC in one row and sac in the next is more likely a slip than a second method."""
    seen: dict[str, str] = {}
    for line, name in methods.drop_duplicates().items():
        first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        require(first == name, f"{file}, line {line}: {name!r} was {first!r} above; use one name")
