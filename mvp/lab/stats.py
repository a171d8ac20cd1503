"""Statistics over seeds, and over the tasks of a benchmark."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.stats takes a second to load, which this leaves until its first use
from numpy.typing import ArrayLike

RESAMPLES = 10_000
Limits = tuple[float, float]  # the lowest and the highest score that is possible
UNLIMITED = (-np.inf, np.inf)
WIDENING = 6  # found by simulation: see docs/reports.md
FEWER_RESAMPLES = 2_000  # for what a report works out at every threshold, or for every pair


class Estimate(NamedTuple):
    """`low` and `high` are NaN where there is no interval."""

    value: float
    low: float
    high: float

    def within(self, limits: Limits) -> "Estimate":
        """Without the part of its interval that no score can reach."""
        low, high = np.clip(
            [self.low, self.high], min(limits[0], self.value), max(limits[1], self.value)
        )
        return self._replace(low=float(low), high=float(high))


def half_width(deviation: Any, count: Any, confidence: float = 0.95) -> Any:
    """Half of Student's t interval for a mean. One seed has none, and gives NaN."""
    return scipy.stats.t.ppf((1 + confidence) / 2, count - 1) * deviation / np.sqrt(count)


def wide_half_width(deviation: Any, count: Any, confidence: float = 0.95) -> Any:
    """Student's, widened for few seeds. His interval assumes normal scores, and ours are skewed."""
    return half_width(deviation, count, confidence) * (1 + WIDENING / count)


def around(value: Any, half: Any, limits: Limits = UNLIMITED) -> tuple[Any, Any]:
    """value ± half, as far as scores can reach."""
    lowest, highest = np.minimum(limits[0], value), np.maximum(limits[1], value)
    return np.maximum(value - half, lowest), np.minimum(value + half, highest)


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


def aggregate(
    scores: Iterable[ArrayLike], metric: str, confidence: float = 0.95, method: str = "percentile"
) -> Estimate:
    """One of METRICS. `scores` holds, for each task, one score per seed.

    The method "percentile" is the stratified bootstrap of Agarwal et al. (2021), and "wide" holds
    with few seeds. If any task has a single seed there is no interval.
    """
    tasks, statistic = _tasks(scores, method), METRICS[metric]
    if method == "percentile" or min(map(len, tasks)) < 2:
        return Estimate(*map(float, _bootstrap(tasks, statistic, confidence, RESAMPLES)))
    value, rng = float(statistic(*tasks)), np.random.default_rng(0)
    resampled = statistic(*(rng.choice(task, (FEWER_RESAMPLES, len(task))) for task in tasks))
    # Resampling n seeds understates their variance by the factor (n − 1) / n.
    fewest = min(map(len, tasks))
    error = float(resampled.std()) * (fewest / (fewest - 1)) ** 0.5
    seeds = _degrees_of_freedom(tasks) + 1
    half = float(wide_half_width(error * seeds**0.5, seeds, confidence))
    return Estimate(value, value - half, value + half)


def profile(
    scores: Iterable[ArrayLike],
    thresholds: ArrayLike,
    confidence: float = 0.95,
    method: str = "percentile",
) -> list[Estimate]:
    """The performance profile: the share of runs above each threshold, averaged over tasks."""

    def share_above(*tasks: np.ndarray, axis: int = -1) -> Any:
        return mean(*(np.less.outer(thresholds, task) for task in tasks), axis=axis)

    tasks = _tasks(scores, method)
    if method == "percentile":
        columns = _bootstrap(tasks, share_above, confidence, FEWER_RESAMPLES)
    else:
        columns = _binomial(share_above(*tasks), [*map(len, tasks)], confidence)
    return [Estimate(*map(float, row)) for row in np.broadcast(*columns)]


def improvement(
    first: Iterable[ArrayLike],
    second: Iterable[ArrayLike],
    confidence: float = 0.95,
    method: str = "percentile",
) -> Estimate:
    """The chance that a run of `first` beats a run of `second` on a task picked at random.

    Both hold the same tasks in the same order. A tie counts half.
    """
    pairs = [*zip(_tasks(first, method), _tasks(second, method), strict=True)]

    def chance(*samples: np.ndarray, axis: int = -1) -> Any:
        by_task = zip(samples[::2], samples[1::2], strict=True)
        return np.mean([_share_of_wins(x, y) for x, y in by_task], axis=0)

    samples = [sample for pair in pairs for sample in pair]
    if method == "percentile":
        return Estimate(*map(float, _bootstrap(samples, chance, confidence, FEWER_RESAMPLES)))
    # A share of wins varies no more than that of as many coin tosses as the smaller side has seeds.
    tosses = [min(map(len, pair)) for pair in pairs]
    return Estimate(*map(float, _binomial(chance(*samples), tosses, confidence)))


def _degrees_of_freedom(tasks: Sequence[np.ndarray]) -> float:
    """Satterthwaite's. A task whose seeds vary most decides the error almost alone."""
    shares = np.array([task.var(ddof=1) / len(task) for task in tasks])
    free = np.array([len(task) - 1 for task in tasks])
    return (
        float(shares.sum() ** 2 / (shares**2 / free).sum()) if shares.any() else float(free.sum())
    )


def _binomial(share: Any, counts: Sequence[int], confidence: float) -> tuple[Any, Any, Any]:
    """Clopper and Pearson's interval, for the mean over tasks of shares of these many runs."""
    if min(counts) < 2:
        return share, np.nan, np.nan
    runs, tail = len(counts) ** 2 / sum(1 / count for count in counts), (1 - confidence) / 2
    wins, losses, beta = share * runs, (1 - share) * runs, scipy.stats.beta
    low = np.nan_to_num(beta.ppf(tail, wins, losses + 1), nan=0.0)
    return share, low, np.nan_to_num(beta.ppf(1 - tail, wins + 1, losses), nan=1.0)


def _share_of_wins(x: np.ndarray, y: np.ndarray) -> Any:
    """Mann and Whitney's U over the number of pairs. Ranks count the wins without trying each."""
    n, m = x.shape[-1], y.shape[-1]
    ranks = scipy.stats.rankdata(np.concatenate([x, y], -1), axis=-1)
    return (ranks[..., :n].sum(-1) - n * (n + 1) / 2) / (n * m)


def _tasks(scores: Iterable[ArrayLike], method: str) -> list[np.ndarray]:
    if method not in ("percentile", "wide"):
        raise ValueError(f"the method is percentile or wide, not {method!r}")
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
