"""Means, differences and their confidence intervals, over seeds and over the tasks of a benchmark.

`scores` holds, for each task, one score for each seed: [[510, 480], [90, 130]] is two tasks.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.stats takes a second to load, which this leaves until its first use
from numpy.typing import ArrayLike

RESAMPLES = 2_000
Limits = tuple[float, float]  # the lowest and the highest score that is possible
UNLIMITED = (-np.inf, np.inf)


class Estimate(NamedTuple):
    """A value and its interval. `low` and `high` are NaN if a task has only one seed."""

    value: float
    low: float
    high: float

    def within(self, limits: Limits) -> "Estimate":
        """Returns the estimate without the part of its interval that no score can reach."""
        return Estimate(self.value, *map(float, clipped(*self, limits)))


def half_width(deviation: Any, count: Any, confidence: float = 0.95) -> Any:
    """Returns half of Student's t interval for a mean. One seed has none, and gives NaN."""
    return scipy.special.stdtrit(count - 1, (1 + confidence) / 2) * deviation / np.sqrt(count)


def clipped(value: Any, low: Any, high: Any, limits: Limits) -> tuple[Any, Any]:
    """Returns the ends of an interval, as far as scores can reach."""
    lowest, highest = np.minimum(limits[0], value), np.maximum(limits[1], value)
    return np.maximum(low, lowest), np.minimum(high, highest)


def mean(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Returns the mean of the tasks' means, so that a task with more seeds weighs no more."""
    return np.mean([task.mean(axis) for task in tasks], axis=0)


def median(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Returns the median of the tasks' means."""
    return np.median([task.mean(axis) for task in tasks], axis=0)


def iqm(*tasks: np.ndarray, axis: int = -1) -> Any:
    """Returns the interquartile mean: that of all runs, without the best and the worst quarter.

    The runs of a task share one weight, so that a task with more seeds weighs no more.
    """
    runs = np.moveaxis(np.concatenate(tasks, axis), axis, -1)
    counts = [task.shape[axis] for task in tasks]
    weights = np.repeat(1 / np.array(counts), counts) / len(tasks)
    cut = sum(counts) // 4 / sum(counts)  # a whole number of runs, as in SciPy's trim_mean
    edges = weights[runs.argsort()].cumsum(-1).clip(cut, 1 - cut)
    return np.average(np.sort(runs), axis=-1, weights=np.diff(edges, prepend=cut))


METRICS: dict[str, Callable[..., Any]] = {"mean": mean, "iqm": iqm, "median": median}
METRIC_NAMES = {"mean": "mean", "iqm": "IQM", "median": "median"}


def aggregate(
    scores: Iterable[ArrayLike], metric: str = "mean", confidence: float = 0.95
) -> Estimate:
    """Returns one of METRICS, with Student's t interval around it.

    The standard error of a mean has a formula. The others come from a bootstrap within each task.
    """
    tasks, statistic = _tasks(scores), METRICS[metric]
    few_runs = sum(map(len, tasks)) < 4
    if (metric == "iqm" and few_runs) or (metric == "median" and len(tasks) <= 2):
        statistic = mean  # which it equals here
    value = float(statistic(*tasks))
    if min(map(len, tasks)) < 2:
        return Estimate(value, np.nan, np.nan)
    if statistic is mean:
        error = np.sqrt(_variances_of_means(tasks).sum()) / len(tasks)
    else:
        error = _bootstrap_error(tasks, statistic)
    return _t_interval(value, error, tasks, confidence)


def difference(
    first: Iterable[ArrayLike],
    second: Iterable[ArrayLike],
    paired: bool = False,
    confidence: float = 0.95,
) -> Estimate:
    """Returns the mean of `first` minus that of `second`, with Welch's interval.

    Both hold the same tasks in the same order. If they are `paired`, they also hold the same seeds
    in the same order, and the interval is Student's, of each seed's difference.
    """
    pairs = [*zip(_tasks(first), _tasks(second), strict=True)]
    if paired:
        if any(len(x) != len(y) for x, y in pairs):
            raise ValueError("paired scores need the same seeds on each task")
        return aggregate([x - y for x, y in pairs], "mean", confidence)
    value = float(np.mean([x.mean() - y.mean() for x, y in pairs]))
    samples = [sample for pair in pairs for sample in pair]
    if min(map(len, samples)) < 2:
        return Estimate(value, np.nan, np.nan)
    error = np.sqrt(_variances_of_means(samples).sum()) / len(pairs)
    return _t_interval(value, error, samples, confidence)


def profile(
    scores: Iterable[ArrayLike], thresholds: ArrayLike, confidence: float = 0.95
) -> list[Estimate]:
    """Returns the share of runs above each threshold, with Clopper and Pearson's interval."""
    tasks = _tasks(scores)
    shares = mean(*(np.less.outer(thresholds, task) for task in tasks))
    if min(map(len, tasks)) < 2:
        return [Estimate(float(share), np.nan, np.nan) for share in shares]
    runs = len(tasks) * scipy.stats.hmean([len(task) for task in tasks])
    above, below, tail = shares * runs, (1 - shares) * runs, (1 - confidence) / 2
    lows = np.nan_to_num(scipy.stats.beta.ppf(tail, above, below + 1), nan=0.0)
    highs = np.nan_to_num(scipy.stats.beta.ppf(1 - tail, above + 1, below), nan=1.0)
    return [Estimate(*map(float, row)) for row in zip(shares, lows, highs, strict=True)]


def improvement(
    first: Iterable[ArrayLike], second: Iterable[ArrayLike], confidence: float = 0.95
) -> Estimate:
    """Returns the chance that a run of `first` beats a run of `second` on a task picked at random.

    A tie counts half. The interval is method 5 of Newcombe (2006): it holds each true chance under
    which the measured one would be no surprise.
    """
    pairs = [*zip(_tasks(first), _tasks(second), strict=True)]
    value = float(np.mean([(np.sign(np.subtract.outer(x, y)).mean() + 1) / 2 for x, y in pairs]))
    n, m = np.array([[len(x), len(y)] for x, y in pairs]).T
    if min(*n, *m) < 2:
        return Estimate(value, np.nan, np.nan)
    chance = np.append(np.linspace(0, 1, 2001), value)[:, None]
    overlap = (1 - chance) / (2 - chance) + chance / (1 + chance)
    variances = chance * (1 - chance) * (1 + ((n + m) / 2 - 1) * overlap) / (n * m)
    reach = scipy.special.ndtri((1 + confidence) / 2) * np.sqrt(variances.sum(1)) / len(pairs)
    reach += 0.5 / (n * m).sum()  # the continuity correction: wins come in whole numbers
    plausible = chance[abs(chance[:, 0] - value) <= reach]
    return Estimate(value, float(plausible.min()), float(plausible.max()))


def _tasks(scores: Iterable[ArrayLike]) -> list[np.ndarray]:
    tasks = [np.asarray(task, float) for task in scores]
    if not tasks or not all(t.ndim == 1 and t.size and np.isfinite(t).all() for t in tasks):
        raise ValueError("every task needs a list of one or more scores, all finite")
    return tasks


def _variances_of_means(samples: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([sample.var(ddof=1) / len(sample) for sample in samples])


def _bootstrap_error(tasks: Sequence[np.ndarray], statistic: Callable[..., Any]) -> float:
    # Sorting and the fixed stream give the same scores the same interval, in any order of seeds.
    rng, fewest = np.random.default_rng(0), min(map(len, tasks))
    resampled = statistic(*(rng.choice(np.sort(task), (RESAMPLES, len(task))) for task in tasks))
    # Resampling n seeds understates their variance by the factor (n − 1) / n.
    return float(resampled.std() * np.sqrt(fewest / (fewest - 1)))


def _t_interval(
    value: float, error: float, samples: Sequence[np.ndarray], confidence: float
) -> Estimate:
    """The degrees of freedom are Satterthwaite's: the sample that varies most counts most."""
    variances, free = _variances_of_means(samples), np.array([len(one) - 1 for one in samples])
    degrees = variances.sum() ** 2 / (variances**2 / free).sum() if variances.any() else 1
    half = float(scipy.special.stdtrit(degrees, (1 + confidence) / 2) * error)
    return Estimate(value, value - half, value + half)
