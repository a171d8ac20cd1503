"""Statistics over seeds, and over the tasks of a benchmark."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 10_000


class Estimate(NamedTuple):
    """`low` and `high` are NaN where there is no interval."""

    value: float
    low: float
    high: float


def half_width(deviation: Any, count: Any, confidence: float = 0.95) -> Any:
    """Half of Student's t interval for a mean. One seed has none, and gives NaN."""
    return stats.t.ppf((1 + confidence) / 2, count - 1) * deviation / np.sqrt(count)


def mean(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Of the per-task means, so that a task with more seeds weighs no more."""
    return np.mean([task.mean(axis) for task in tasks], axis=0)


def median(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Of the per-task means."""
    return np.median([task.mean(axis) for task in tasks], axis=0)


def iqm(*tasks: np.ndarray, axis: int = -1) -> Any:
    """The interquartile mean: of all runs together, less the best and the worst quarter."""
    return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis=axis)


METRICS: dict[str, Callable[..., Any]] = {"mean": mean, "iqm": iqm, "median": median}


def aggregate(scores: Iterable[ArrayLike], metric: str, confidence: float = 0.95) -> Estimate:
    """One of METRICS, with its stratified bootstrap interval (Agarwal et al. 2021).

    `scores` holds, for each task, one score per seed. Seeds are resampled within each task, so if
    any task has a single seed there is no interval.
    """
    tasks, statistic = [np.asarray(task, float) for task in scores], METRICS[metric]
    if not tasks or not all(task.size and np.isfinite(task).all() for task in tasks):
        raise ValueError("every task needs one or more scores, all finite")
    value = float(statistic(*tasks))
    if min(map(len, tasks)) < 2:
        return Estimate(value, np.nan, np.nan)
    # SciPy resamples each array on its own. The fixed stream gives the same data the same interval.
    low, high = stats.bootstrap(
        tasks,
        statistic,
        n_resamples=RESAMPLES,
        batch=500,
        confidence_level=confidence,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, float(low), float(high))
