"""What a report is made from, and the numbers that it gives. Both tiers fill in a `Study`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mvp.lab import stats
from mvp.lab.commands.naming import text
from mvp.lab.diagnosis import Finding
from mvp.lab.reading.collection import RUN, Stored, differing, listed
from mvp.settings import require

ESTIMATE = ["value", "low", "high"]
LIMITS = {"method": 100, "task": 60}
MOST_RUNS = 3_000
THRESHOLDS = 101


@dataclass(frozen=True, kw_only=True)
class Study:
    """`curves` and `values` each have a column `step`, whose unit is named beside them."""

    title: str
    runs: pd.DataFrame  # those of `Stored`, with score, diverged, nan, counted and status
    score: str  # what a run's score is
    curves: pd.DataFrame  # method, task, seed, step, return
    curve_axes: tuple[str, str]
    values: pd.DataFrame  # method, task, seed, step, q_mean, bound
    value_axis: str
    bound: str  # where the bound on Q comes from
    findings: pd.DataFrame
    incidental: Collection[str]  # settings that do not make a method
    notes: list[str]
    scored_at: int | None = None
    switches: Collection[int] = ()  # the steps at which some run's task changes
    intervals: str = "wide"  # or percentile
    possible: stats.Limits = stats.UNLIMITED

    @property
    def methods(self) -> list[str]:
        return [*self.runs["method"].unique()]

    @cached_property
    def colours(self) -> dict[str, int]:
        """Each method's index for `plots.style`."""
        return dict(zip(self.runs["method"], self.runs["colour"], strict=True))

    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        """The scores that are compared, by method and task, in an order that no file decides."""
        counted = self.runs[self.runs["counted"]].sort_values(["task", "seed"])
        by_method = {method: counted[counted["method"] == method] for method in self.methods}
        return {
            method: {str(task): own.to_numpy() for task, own in rows.groupby("task")["score"]}
            for method, rows in by_method.items()
            if len(rows)
        }


def require_fit(runs: pd.DataFrame, way_out: str) -> None:
    for name, limit in LIMITS.items():
        count = runs[name].nunique()
        require(count <= limit, f"that is {count} {name}s, and a report holds {limit}: {way_out}")
    message = f"that is {len(runs):,} runs, and a report holds {MOST_RUNS:,}: {way_out}"
    require(len(runs) <= MOST_RUNS, message)


def diagnoses(stored: Stored, judge: Callable[[pd.DataFrame, Any], list[Finding]]) -> pd.DataFrame:
    """A row for each finding of `judge(rows, settings)`. Published curves give it nothing."""
    tables = dict(iter(stored.train.groupby(RUN)))
    missing = Finding("unknown", "It cannot be judged.", "It has no rows in train.csv.", "")
    rows = []
    for *run, settings in stored.runs.loc[~stored.runs["published"], [*RUN, "settings"]].to_numpy():
        own = tables.get(tuple(run))
        rows += [(*run, *found) for found in ([missing] if own is None else judge(own, settings))]
    return pd.DataFrame(rows, columns=[*RUN, *Finding._fields])


def with_divergence(runs: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """A run has diverged if its diagnosis says so. Going NaN is one way to."""
    flagged = {
        *findings.loc[findings["kind"] == "diverged", RUN].itertuples(index=False, name=None)
    }
    found = [run in flagged for run in runs[RUN].itertuples(index=False, name=None)]
    return runs.assign(diverged=runs["nan"] | pd.Series(found, runs.index))


def seed_notes(runs: pd.DataFrame, intervals: str) -> Iterator[str]:
    """What the seeds behind the scores do to the intervals."""
    for method, own in runs[runs["nan"]].groupby("method", sort=False):
        yield (
            f"{len(own)} run(s) of “{method}” went NaN, which does not take them out of "
            f"the scores: {run_names(own)}."
        )
    seeds = runs[runs["score"].notna()].groupby(["method", "task"], sort=False).size()
    by_method = seeds.groupby("method", sort=False).agg(["min", "max"])
    if seeds.nunique() > 1:
        spans = by_method.apply(lambda row: " to ".join(map(str, dict.fromkeys(row))), axis=1)
        groups = spans.groupby(spans, sort=False).groups
        yield (
            "The numbers of seeds a task are unequal: "
            + "; ".join(f"{span} for {listed(names)}" for span, names in groups.items())
            + ". A task with more seeds weighs more in the IQM, but not in the mean or the median."
        )
    if len(single := by_method.index[by_method["min"] == 1]):
        yield (
            f"No interval for {listed(single)}: a task has only one seed, which says nothing about "
            "how runs vary. Evaluation episodes share one policy, so they are no substitute."
        )
    if intervals == "percentile" and by_method["min"].between(2, 9).any():
        yield "With under 10 seeds, the bootstrap's 95% intervals are too narrow."


def run_names(runs: pd.DataFrame) -> str:
    by_task = runs.groupby("task", sort=False)["seed"]
    return listed(f"{task} (seed {listed(seeds)})" for task, seeds in by_task)


def aggregates(study: Study) -> pd.DataFrame:
    rows = [
        (
            method,
            metric,
            *stats.aggregate(tasks.values(), metric, method=study.intervals).within(study.possible),
        )
        for method, tasks in study.scores().items()
        for metric in stats.METRICS
    ]
    return pd.DataFrame(rows, columns=["method", "metric", *ESTIMATE])


def profiles(study: Study) -> pd.DataFrame:
    scores = study.runs.loc[study.runs["counted"], "score"]
    thresholds = np.linspace(min(scores.min(), 0), scores.max(), THRESHOLDS)
    rows = [
        (method, threshold, *share)
        for method, tasks in study.scores().items()
        for threshold, share in zip(
            thresholds,
            stats.profile(tasks.values(), thresholds, method=study.intervals),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["method", "threshold", *ESTIMATE])


def improvements(study: Study) -> pd.DataFrame:
    """The chance that `method` beats `over`, each way round, on the tasks that they share."""
    rows = []
    for (first, x), (second, y) in combinations(study.scores().items(), 2):
        if shared := [task for task in x if task in y]:
            value, low, high = stats.improvement(
                [x[t] for t in shared], [y[t] for t in shared], method=study.intervals
            )
            rows += [
                (first, second, value, low, high),
                (second, first, 1 - value, 1 - high, 1 - low),
            ]
    return pd.DataFrame(rows, columns=["method", "over", *ESTIMATE])


def task_means(study: Study) -> pd.DataFrame:
    return _means(study, study.runs.dropna(subset="score"), ["method", "task"], "score")


def curve_means(study: Study) -> pd.DataFrame:
    rows = study.curves.dropna(subset="return").sort_values("step", kind="stable")
    return _means(study, rows, ["method", "task", "step"], "return")


def _means(study: Study, rows: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    """Over seeds, with Student's t interval, widened if the study asks for that."""
    at = rows.groupby(keys, sort=False)[column].agg(seeds="count", value="mean", std="std")
    half_width = stats.wide_half_width if study.intervals == "wide" else stats.half_width
    low, high = stats.around(at["value"], half_width(at.pop("std"), at["seeds"]), study.possible)
    return at.assign(low=low, high=high).reset_index()


def differences(study: Study) -> pd.DataFrame:
    """The settings that differ. Published files state few, so those are only listed as stated."""
    methods = study.runs.drop_duplicates("method")
    names = differing(methods.loc[~methods["published"], "settings"], study.incidental)
    names += [name for one in methods.loc[methods["published"], "settings"] for name in one]
    rows = [
        (method, name, "none" if settings[name] is None else text(settings[name]))
        for method, settings in methods[["method", "settings"]].to_numpy()
        for name in dict.fromkeys(names)
        if name in settings and len(methods) > 1
    ]
    return pd.DataFrame(rows, columns=["method", "setting", "value"])


TABLES: dict[str, Callable[[Study], pd.DataFrame]] = {
    "aggregates": aggregates,
    "profiles": profiles,
    "improvement": improvements,
    "tasks": task_means,
    "curves": curve_means,
    "values": lambda study: study.values,
    "runs": lambda study: study.runs.drop(columns=["settings", "colour"]),
    "settings": differences,
    "diagnosis": lambda study: study.findings,
}
