"""Named configs in, tables out, in either tier. A run is made once, whichever lesson asks."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from full import stored
from full.config import Config, method_label
from full.runs.folders import job_folders
from full.runs.job import Job, learning_code
from full.runs.preflight import warn_of_settings
from full.sweeps import local
from full.sweeps.flags import make_request
from full.sweeps.plan import stacks, unfinished
from lessons.course import HOME
from mvp.lab.commands.naming import departures, digest
from mvp.runner import sweep

Arms = Mapping[str, Any]
SHELF = HOME / "recorded"
RUN = ["method", "seed"]


class Runs(NamedTuple):
    """Each table has the columns `method`, an arm's name, and `seed`."""

    curve: pd.DataFrame  # the lake: each crossing; control: each evaluation
    train: pd.DataFrame  # the diagnostics
    arms: Arms

    @property
    def final(self) -> pd.DataFrame:
        """Each run's last diagnostics, and its score.

        On the lake that is the share of crossings that succeed. In control it is the mean return
        of the evaluations in the run's second half, which is steadier than the last one alone.
        """
        rows, column = self.curve, "reward"
        if column not in rows:
            end = rows.groupby(RUN)["env_step"].transform("max")
            rows, column = rows[rows["env_step"] > end / 2], "return"
        scores = rows.groupby(RUN)[column].mean().rename("score")
        return self.train.groupby(RUN).tail(1).join(scores, on=RUN)

    @property
    def primed(self) -> pd.DataFrame:
        """Each primed run's diagnostics at the end of its priming."""
        ends = self.train["method"].map({name: c.prime_updates for name, c in self.arms.items()})
        return self.train[(self.train["updates"] == ends) & (ends > 0)].groupby(RUN).head(1)


def on_lake(arms: Arms, seeds: range, out: Path, workers: int) -> Runs:
    results = sweep([*arms.values()], out / "lake", seeds, workers)
    number = {arm.config: index for index, arm in enumerate(results.arms)}
    curve, train = (
        _named({name: rows[rows["arm"] == number[config]] for name, config in arms.items()})
        for rows in (results.tables["crossings"], results.tables["train"])
    )
    return Runs(curve.drop(columns="arm"), train.drop(columns="arm"), arms)


def in_control(arms: Arms, seeds: range, out: Path, workers: int, device_name: str) -> Runs:
    warn_of_settings(arms)
    jobs = {config: control_jobs(config, seeds, out, device_name) for config in arms.values()}
    due = unfinished([job for own in jobs.values() for job in own])
    request = make_request(
        {"name": "control", "out": out, "workers": workers, "device": device_name}
    )
    local.check(due, request)
    local.run(due, request)
    curve, train = (
        _named({name: pd.concat(job.table(table) for job in jobs[c]) for name, c in arms.items()})
        for table in ("eval", "train")
    )
    return Runs(curve[curve["seed"].isin(seeds)], train[train["seed"].isin(seeds)], arms)


def control_jobs(config: Config, seeds: range, out: Path, device: str = "auto") -> list[Job]:
    """Their folders are named by all that decides the result, a student's own code included."""
    home = out / "control" / f"{key(config)}-{learning_code(config)[:8]}"
    # The usual advice on divergence names flags that a lesson lacks, and answers a later lesson.
    return [
        Job(config, tuple(stack), folder, method_label(config), device, advise=False)
        for folder, stack in job_folders(home, seeds, partial(stacks, config)).items()
    ]


def key(config: Config) -> str:
    """Of what departs from the defaults, so that a new setting changes no key."""
    return f"{config.task}-{digest(departures(config, Config()))[:8]}"


def recorded_file(config: Config, table: str) -> Path:
    return SHELF / f"{key(config)}.{table}.csv"


def from_shelf(arms: Arms) -> Runs:
    curve, train = (
        _named({name: pd.read_csv(recorded_file(c, table)) for name, c in arms.items()})
        for table in ("eval", "train")
    )
    return Runs(curve, train, arms)


def long_runs(name: str) -> Runs:
    """One of the project's own recordings, which docs/results.md lists."""
    results = stored.load(f"recorded:{name}")
    return Runs(results.eval, results.train, {})


def _named(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([rows.assign(method=name) for name, rows in tables.items()], ignore_index=True)
