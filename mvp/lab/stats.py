"""Statistics over seeds, and over the tasks of a benchmark."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.stats takes a second to load, which this leaves until its first use
from numpy.typing import ArrayLike

RESAMPLES = 10_000
FEWER_RESAMPLES = 2_000  # for what a report works out at every threshold, or for every pair


class Estimate(NamedTuple):
    """`low` and `high` are NaN where there is no interval."""

    value: float
    low: float
    high: float


def half_width(deviation: Any, count: Any, confidence: float = 0.95) -> Any:
    """Half of Student's t interval for a mean. One seed has none, and gives NaN."""
    return scipy.stats.t.ppf((1 + confidence) / 2, count - 1) * deviation / np.sqrt(count)


def mean(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Of the per-task means, so that a task with more seeds weighs no more."""
    return np.mean([task.mean(axis) for task in tasks], axis=0)


def median(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Of the per-task means."""
    return np.median([task.mean(axis) for task in tasks], axis=0)


def iqm(*tasks: np.ndarray, axis: int = -1) -> Any:
    """The interquartile mean: of all runs together, less the best and the worst quarter."""
    return scipy.stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis=axis)


METRICS: dict[str, Callable[..., Any]] = {"mean": mean, "iqm": iqm, "median": median}
METRIC_NAMES = {"mean": "mean", "iqm": "IQM", "median": "median"}


def aggregate(scores: Iterable[ArrayLike], metric: str, confidence: float = 0.95) -> Estimate:
    """One of METRICS, with its stratified bootstrap interval (Agarwal et al. 2021).

    `scores` holds, for each task, one score per seed. Seeds are resampled within each task, so if
    any task has a single seed there is no interval.
    """
    return Estimate(*map(float, _bootstrap(_tasks(scores), METRICS[metric], confidence, RESAMPLES)))


def profile(
    scores: Iterable[ArrayLike], thresholds: ArrayLike, confidence: float = 0.95
) -> list[Estimate]:
    """The performance profile: the share of runs above each threshold, averaged over tasks."""

    def share_above(*tasks: np.ndarray, axis: int = -1) -> Any:
        return mean(*(np.less.outer(thresholds, task) for task in tasks), axis=axis)

    columns = _bootstrap(_tasks(scores), share_above, confidence, FEWER_RESAMPLES)
    return [Estimate(*map(float, row)) for row in np.broadcast(*columns)]


def improvement(
    first: Iterable[ArrayLike], second: Iterable[ArrayLike], confidence: float = 0.95
) -> Estimate:
    """The chance that a run of `first` beats a run of `second` on a task picked at random.

    Both hold the same tasks in the same order. A tie counts half.
    """
    pairs = zip(_tasks(first), _tasks(second), strict=True)

    def chance(*samples: np.ndarray, axis: int = -1) -> Any:
        by_task = zip(samples[::2], samples[1::2], strict=True)
        return np.mean([_share_of_wins(x, y) for x, y in by_task], axis=0)

    samples = [sample for pair in pairs for sample in pair]
    return Estimate(*map(float, _bootstrap(samples, chance, confidence, FEWER_RESAMPLES)))


def _share_of_wins(x: np.ndarray, y: np.ndarray) -> Any:
    """Mann and Whitney's U over the number of pairs. Ranks count the wins without trying each."""
    n, m = x.shape[-1], y.shape[-1]
    ranks = scipy.stats.rankdata(np.concatenate([x, y], -1), axis=-1)
    return (ranks[..., :n].sum(-1) - n * (n + 1) / 2) / (n * m)


def _tasks(scores: Iterable[ArrayLike]) -> list[np.ndarray]:
    tasks = [np.asarray(task, float) for task in scores]
    if not tasks or not all(task.size and np.isfinite(task).all() for task in tasks):
        raise ValueError("every task needs one or more scores, all finite")
    return tasks


def _bootstrap(
    samples: Sequence[np.ndarray], statistic: Callable[..., Any], confidence: float, resamples: int
) -> tuple[Any, Any, Any]:
    """The statistic and the ends of its percentile interval, which is too narrow with few seeds."""
    value = statistic(*samples)
    if min(map(len, samples)) < 2:
        return value, np.nan, np.nan
    # SciPy resamples each array on its own. The fixed stream gives the same data the same interval.
    low, high = scipy.stats.bootstrap(
        samples,
        statistic,
        n_resamples=resamples,
        batch=500,
        confidence_level=confidence,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return value, low, high
