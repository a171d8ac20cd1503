import math

import numpy as np
import pytest

from mvp.lab.stats import METRICS, aggregate, half_width

# Task means 1, 4, 25 and 6. In order the runs are 0 2 | 3 5 5 7 | 10 40.
SCORES = [[0, 2], [3, 5], [10, 40], [5, 7]]


def test_half_width_is_students_t():
    assert half_width(2.0, 4) == pytest.approx(3.182446)  # t(0.975, 3) × 2 / √4
    assert math.isnan(half_width(0.0, 1))


@pytest.mark.parametrize(("metric", "value"), [("mean", 9), ("median", 5), ("iqm", 5)])
def test_worked_values(metric, value):
    estimate = aggregate(SCORES, metric)
    assert estimate.value == pytest.approx(value)
    assert estimate.low < value < estimate.high


def test_mean_and_median_are_over_tasks_and_iqm_is_over_runs():
    scores = [[0, 0, 0, 0], [8, 8], [40, 40]]  # in order: 0 0 | 0 0 8 8 | 40 40
    values = {metric: aggregate(scores, metric).value for metric in METRICS}
    assert values == {"mean": 16, "median": 8, "iqm": 4}


@pytest.mark.parametrize("metric", METRICS)
def test_seeds_are_resampled_within_their_task(metric):
    # Tasks differ and seeds do not, so only mixing the tasks could give the interval a width.
    value, low, high = aggregate([[1, 1, 1], [10, 10, 10], [100, 100, 100]], metric)
    assert low == value == high


def test_tasks_are_resampled_independently():
    # Each task's mean is 0 or 4 with chance 1/4, so the extremes of both have 1/16, over 2.5%.
    # If a draw of seeds served both tasks, the mean would always be 2.
    assert aggregate([[0, 4], [4, 0]], "mean") == (2, 0, 4)


def test_interval_of_a_mean_matches_the_normal_one():
    scores = np.random.default_rng(1).normal([[0], [50], [900]], [[1], [2], [3]], (3, 200))
    error = math.sqrt(scores.var(axis=1).sum() / 200) / 3
    _, low, high = aggregate(scores, "mean")
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.05)
    assert aggregate(scores, "mean") == aggregate(scores, "mean")


def test_a_task_with_one_seed_gives_no_interval():
    value, low, high = aggregate([[1], [2, 4]], "mean")
    assert value == 2 and math.isnan(low) and math.isnan(high)


@pytest.mark.parametrize("scores", [[], [[1, 2], []], [[1, 2, 3, math.nan]]])
def test_missing_scores_are_refused_and_not_trimmed_away(scores):
    with pytest.raises(ValueError, match="finite"):
        aggregate(scores, "iqm")
