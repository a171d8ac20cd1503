"""The numbers of a comparison. Each function takes scored results, and returns a table.

The terminal, the files and the figures all show these tables, and compute nothing of their own.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from mvp.lab import stats
from mvp.lab.commands.naming import differing, text
from mvp.lab.diagnosis import Finding
from mvp.lab.grid import suggest
from mvp.lab.reading.collection import RUN, Stored
from mvp.lab.reports import methods
from mvp.lab.reports.axis import placed
from mvp.lab.reports.runs import normalised
from mvp.settings import InputError, require

ESTIMATE = ["value", "low", "high"]
THRESHOLDS = 101
Scores = dict[str, pd.Series]  # by task, and then by seed


def scores(runs: pd.DataFrame) -> dict[str, Scores]:
    """Returns each method's scores that count, in an order that no file decides."""
    found: dict[str, Scores] = {method: {} for method in runs["method"].unique()}
    counted = runs[runs["counted"]].set_index("seed").sort_index()
    for (method, task), own in counted.groupby(["method", "task"])["score"]:
        found[str(method)][str(task)] = own
    return {method: tasks for method, tasks in found.items() if tasks}


def score_limits(runs: pd.DataFrame) -> stats.Limits:
    runs = runs[runs["counted"]]
    return normalised(runs, runs["lowest"]).min(), normalised(runs, runs["highest"]).max()


def aggregates(results: Stored, metrics: tuple[str, ...] = tuple(stats.METRICS)) -> pd.DataFrame:
    limits = score_limits(results.runs)
    rows = [
        (method, metric, *stats.aggregate(tasks.values(), metric).within(limits))
        for method, tasks in scores(results.runs).items()
        for metric in metrics
    ]
    return pd.DataFrame(rows, columns=["method", "metric", *ESTIMATE])


def distinct_aggregates(results: Stored) -> pd.DataFrame:
    """Returns the aggregates under their metrics' names, without those that repeat the mean.

    On one or two tasks the median is the mean, and with fewer than four runs the IQM is too.
    """
    rows = aggregates(results)
    copies = rows.duplicated(["method", *ESTIMATE]).groupby(rows["metric"]).transform("all")
    return rows[~copies].replace({"metric": stats.METRIC_NAMES})


def differences(
    results: Stored, baseline: str, paired: bool = False, against: str | None = None
) -> pd.DataFrame:
    """Returns each method's mean score minus the baseline's.

    With the setting `against`, the baseline can be a method with any value of that setting. Each
    method is then compared with the baseline at its own value.
    """
    found, rows = scores(results.runs), []
    own = set(results.runs.loc[~results.runs["published"], "method"])
    lowest, highest = score_limits(results.runs)
    for method, other in _baselines(results.runs, baseline, against).items():
        pairs = [
            (x, found[other][task]) for task, x in found[method].items() if task in found[other]
        ]
        if paired:
            pairs = [x.align(y, join="inner") for x, y in pairs]
            message = f"--paired: “{method}” and “{other}” have no seed in common on some task"
            require(all(len(x) for x, _ in pairs), message)
        # One of our seeds gives every method the same first data, so part of their luck cancels.
        by_seed = (paired or {method, other} <= own) and all(
            x.index.equals(y.index) for x, y in pairs
        )
        if pairs:
            first, second = zip(*pairs, strict=True)
            gap = stats.difference(first, second, by_seed)
            rows.append((method, *gap.within((lowest - highest, highest - lowest)), by_seed))
    return pd.DataFrame(rows, columns=["method", *ESTIMATE, "paired"])


def _baselines(runs: pd.DataFrame, baseline: str, against: str | None) -> dict[str, str]:
    """Returns the method that each other method is compared with."""
    runs = runs[runs["counted"]].drop_duplicates("method")
    names = [*runs["method"]]
    if against:
        runs = methods.along(runs, against)
        line = runs[runs["line"] == baseline]
        if set(line["method"]) - {baseline}:  # it names a line, and not just one method
            pairs = runs[runs["line"] != baseline].merge(line, on="x")
            return dict(zip(pairs["method_x"], pairs["method_y"], strict=True))
    message = f"--baseline: no method with a score is {baseline!r}; {suggest(baseline, names)}"
    require(baseline in names, message)
    return {method: baseline for method in names if method != baseline}


def profiles(results: Stored) -> pd.DataFrame:
    counted = results.runs.loc[results.runs["counted"], "score"]
    thresholds = np.linspace(min(counted.min(), 0), counted.max(), THRESHOLDS)
    rows = [
        (method, threshold, *share)
        for method, tasks in scores(results.runs).items()
        for threshold, share in zip(
            thresholds, stats.profile(tasks.values(), thresholds), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["method", "threshold", *ESTIMATE])


def improvements(results: Stored) -> pd.DataFrame:
    """Returns the chance that `method` beats `over`, each way round, on the tasks of both."""
    rows = []
    for (first, x), (second, y) in combinations(scores(results.runs).items(), 2):
        if shared := [task for task in x if task in y]:
            value, low, high = stats.improvement([x[t] for t in shared], [y[t] for t in shared])
            rows.append((first, second, value, low, high))
            rows.append((second, first, 1 - value, 1 - high, 1 - low))
    return pd.DataFrame(rows, columns=["method", "over", *ESTIMATE])


def task_means(results: Stored) -> pd.DataFrame:
    """Returns each method's mean score on each task, in the task's own units."""
    rows = [
        (*key, len(own), *stats.aggregate([own["return"]]).within(limits(own, "return")))
        for key, own in results.runs.dropna(subset="return").groupby(RUN[:2], sort=False)
    ]
    return pd.DataFrame(rows, columns=["method", "task", "seeds", *ESTIMATE])


def limits(runs: pd.DataFrame, column: str) -> stats.Limits:
    if column in ("return", "reward") and "lowest" in runs:
        return runs["lowest"].min(), runs["highest"].max()
    return (0, 1) if column == "success_rate" else stats.UNLIMITED


def logged(results: Stored, column: str) -> tuple[pd.DataFrame, str]:
    """Returns the table that holds a column, and the column to draw it against."""
    tables = [results.eval, results.crossings, results.train]
    for rows in tables:
        if column in rows.select_dtypes("number") and len(rows):
            # Priming takes no steps, so it has room only on an axis of updates.
            primed = any(one.get("prime_updates") for one in results.runs["settings"])
            if primed and rows is results.train:
                return rows, "updates"
            return rows, "crossing" if "crossing" in rows else "env_step"
    known = [*{str(name) for rows in tables if len(rows) for name in rows.select_dtypes("number")}]
    raise InputError(f"no run has logged a column {column!r}; {suggest(column, sorted(known))}")


def to_draw(results: Stored, column: str, x: str | None = None) -> tuple[pd.DataFrame, str]:
    """Like `logged`, but against `x` if it is given. The lake's crossings have only one axis."""
    rows, usual = logged(results, column)
    if rows is results.crossings:
        return rows, usual
    if rows is results.eval:
        rows = rows.dropna(subset=column)  # only some tasks report success
    return (placed(results, rows, x), x) if x else (rows, usual)


def at_shared_points(rows: pd.DataFrame, x: str) -> pd.DataFrame:
    """Returns the rows at each x where most of the seeds that were running have one.

    An extended run has a row where it first ended. That row alone is no mean of the seeds.
    """
    counts = rows[x].value_counts()
    spans, points = rows.groupby("seed")[x].agg(["min", "max"]).to_numpy(), counts.index.to_numpy()
    running = ((spans[:, :1] <= points) & (points <= spans[:, 1:])).sum(axis=0)
    return rows[rows[x].isin(points[2 * counts > running])]


def curve(rows: pd.DataFrame, x: str, y: str, possible: stats.Limits) -> pd.DataFrame:
    """Returns the mean over seeds at each x, with Student's interval."""
    rows = at_shared_points(rows[np.isfinite(rows[y])], x)
    at = rows.groupby(x)[y].agg(seeds="count", value="mean", deviation="std")
    value, half = at["value"], stats.half_width(at["deviation"], at["seeds"])
    low, high = stats.clipped(value, value - half, value + half, possible)
    return at[["seeds", "value"]].assign(low=low, high=high)


def curve_means(results: Stored, column: str = "return", x: str | None = None) -> pd.DataFrame:
    rows, x = to_draw(results, column, x)
    runs = results.runs.groupby(RUN[:2])
    means = {
        key: curve(own, x, column, limits(runs.get_group(key), column))
        for key, own in rows.groupby(RUN[:2], sort=False)
    }
    return pd.concat(means, names=["method", "task", "step"]).reset_index()


def settings(results: Stored) -> pd.DataFrame:
    """Returns the settings that differ. Others' logs state few, so those are all listed."""
    own = results.runs.drop_duplicates("method")
    names = differing(own.loc[~own["published"], "method_settings"])
    names += [name for one in own.loc[own["published"], "settings"] for name in one]
    rows = [
        (method, name, "none" if stated[name] is None else text(stated[name]))
        for method, stated in own[["method", "settings"]].to_numpy()
        for name in dict.fromkeys(names)
        if name in stated and len(own) > 1
    ]
    return pd.DataFrame(rows, columns=["method", "setting", "value"])


def diagnoses(results: Stored) -> pd.DataFrame:
    runs = results.runs[[*RUN, "findings"]].to_numpy()
    rows = [(*run, *finding) for *run, findings in runs for finding in findings]
    return pd.DataFrame(rows, columns=[*RUN, *Finding._fields])
