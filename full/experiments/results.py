"""The tables of an experiment's jobs, gathered, and what each run ended with."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import pandas as pd

from full.diagnosis import findings
from full.envs.tasks import GAMES, human_normalised, possible_normalised, possible_returns
from full.runs.job import Job
from mvp.lab.commands.experiment import Arm, Results
from mvp.lab.commands.naming import describe, word
from mvp.lab.reading.collection import differing
from mvp.lab.stats import Limits, aggregate


def gather(arms: list[Arm], jobs: Sequence[Job], seeds: range) -> Results:
    """The tables `eval` and `train` of finished jobs, which may hold other seeds too.

    In `train`, the column `nan` marks runs that have gone NaN, and `diverged` is the diagnosis.
    """
    index = {arm.config: number for number, arm in enumerate(arms)}
    tables = {}
    for name in ("eval", "train"):
        parts = [job.table(name).assign(arm=index[job.config]) for job in jobs]
        rows = pd.concat(parts, ignore_index=True)
        tables[name] = _aligned(rows[rows["seed"].isin(seeds)])
    rows = tables["train"].assign(nan=tables["train"]["diverged"])
    for (arm, _), own in rows.groupby(["arm", "seed"]):
        kind = findings(own, describe(arms[cast(int, arm)].config))[0].kind
        rows.loc[own.index, "diverged"] = int(kind == "diverged")
    return Results(arms, tables | {"train": rows})


def _aligned(rows: pd.DataFrame) -> pd.DataFrame:
    """Give the k-th measurement of all an arm's seeds one position, so that they can be averaged.

    An episode that ends within a decision shifts one seed's counts by a step or two.
    """
    moments = rows.groupby([rows["arm"], rows.groupby(["arm", "seed"]).cumcount()])
    return rows.assign(**{name: moments[name].transform("min") for name in ("env_step", "updates")})


def final_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Each run's last row. `last()` would skip NaN, and so hide a run that diverged."""
    return rows.groupby(["arm", "seed"]).tail(1)


def scores(results: Results, methods: Mapping[Any, str]) -> pd.DataFrame:
    """One row for each run, at its end. `methods` has the name for each config."""
    inside = final_rows(results.tables["train"])[
        ["arm", "seed", "q_mean", "resets", "diverged", "nan"]
    ]
    rows = final_rows(results.tables["eval"])[["arm", "seed", "env_step", "updates", "return"]]
    rows = rows.merge(inside, on=["arm", "seed"])
    configs = [results.arms[arm].config for arm in rows.pop("arm")]
    rows.insert(0, "task", [config.task for config in configs])
    rows.insert(0, "method", [methods[config] for config in configs])
    return rows


def summary(runs: pd.DataFrame, possible: Limits) -> str:
    """A line for each method in a table of `scores`."""
    games = runs["task"].isin(GAMES).all() and runs["task"].nunique() > 1
    if games:
        runs = runs.assign(**{"return": 100 * human_normalised(runs["return"], runs["task"])})
        lowest, highest = possible_normalised(runs["task"])
        possible = 100 * lowest, 100 * highest
    width = max(map(len, ["method", *runs["method"]]))
    lines = [f"{'method':{width}}  tasks  runs  return  95% interval     median Q  diverged  NaN"]
    for method, rows in runs.groupby("method", sort=False):
        by_task = [task for _, task in rows.groupby("task")["return"]]
        value, low, high = aggregate(by_task, "mean").within(possible)
        interval = "none: one seed" if pd.isna(low) else f"{low:.1f} to {high:.1f}"
        q = rows["q_mean"].fillna(float("inf")).median()
        lines.append(
            f"{method!s:{width}}  {rows['task'].nunique():5}  {len(rows):4}  {value:6.1f}  "
            f"{interval:15}  {q:8.3g}  {rows['diverged'].sum():8}  {rows['nan'].sum():3}"
        )
    return "\n".join(lines + ["Returns are human-normalised, in percent."] * bool(games))


def method_of(arms: Sequence[Arm], arm: int) -> str:
    """Its label; and where a task has several arms of that label, the settings that differ."""
    label, config = arms[arm]
    alike = [describe(other) for name, other in arms if (name, other.task) == (label, config.task)]
    return ", ".join([label, *(word(key, getattr(config, key)) for key in differing(alike))])


def for_paper(results: Results) -> pd.DataFrame:
    """A row of text for each method, with its mean final return on each task."""
    cells: dict[str, dict[str, str]] = {}
    for arm, own in final_rows(results.tables["eval"]).groupby("arm"):
        config = results.arms[cast(int, arm)].config
        estimate = aggregate([own["return"]], "mean")
        value, low, high = estimate.within(limits(results.arms))
        interval = "(one seed)" if pd.isna(low) else f"({low:.1f} to {high:.1f})"
        cells.setdefault(method_of(results.arms, cast(int, arm)), {})[config.task] = (
            f"{value:.1f} {interval}"
        )
    return pd.DataFrame([*cells.values()], index=[*cells]).fillna("–")


def limits(arms: Sequence[Arm]) -> Limits:
    return possible_returns((config.task, config.episode_steps) for _, config in arms)
