import math

import numpy as np
import pytest
from scipy import stats

from mvp.lab.stats import METRICS, aggregate, half_width, improvement, profile
from tests.benchmarks.report import KINDS, coverage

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


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 3), (1, 5), (1, 10), (3, 3)])
@pytest.mark.slow
def test_coverage_is_what_theory_gives_a_percentile_interval(tasks, seeds):
    # The interval is about ± 1.96 standard errors, with a variance that divides by n, not n − 1.
    # The error over its true estimate has Student's distribution, so the coverage follows.
    reach = 1.96 * math.sqrt((seeds - 1) / seeds)
    expected, trials = 2 * stats.t.cdf(reach, tasks * (seeds - 1)) - 1, 300
    means = 100 * np.arange(tasks)
    samples = np.random.default_rng(0).normal(means[:, None], 1, (trials, tasks, seeds))
    intervals = [aggregate(scores, "mean") for scores in samples]
    covered = np.mean([low <= means.mean() <= high for _, low, high in intervals])
    assert covered == pytest.approx(expected, abs=3 * math.sqrt(expected * (1 - expected) / trials))


def test_a_profile_counts_runs_strictly_above_and_weighs_tasks_equally():
    # Above 1: 3 of 4 and 1 of 2. Above 3: 1 of 4 and 1 of 2.
    shares = profile([[1, 2, 3, 4], [0, 9]], [-1, 1, 3, 9])
    assert [share.value for share in shares] == [1, 0.625, 0.375, 0]
    assert shares[0] == (1, 1, 1) and shares[-1] == (0, 0, 0)


def test_a_profiles_interval_is_binomial():
    ((_, low, high),) = profile([np.arange(100)], [69.5])
    assert [low, high] == pytest.approx(stats.binom.ppf([0.025, 0.975], 100, 0.3) / 100, abs=0.011)


def test_improvement_counts_pairs_within_each_task_and_ties_as_half():
    # 1 loses to 2 and 3; 3 beats 2 and ties with 3: 1.5 of 4. On the second task, 6 of 6.
    first, second = [[1, 3], [50, 60, 70]], [[2, 3], [10, 20]]
    assert improvement(first, second).value == (0.375 + 1) / 2
    assert improvement(second, first).value == (0.625 + 0) / 2


def test_the_interval_of_an_improvement_has_mann_and_whitneys_spread():
    first, second = np.arange(0, 120, 2), np.arange(1, 120, 2)
    value, low, high = improvement([first], [second])
    assert value == pytest.approx(np.greater.outer(first, second).mean())
    assert (high - low) / 2 == pytest.approx(1.96 * math.sqrt(121 / (12 * 60 * 60)), rel=0.1)


def test_one_seed_gives_no_interval_for_a_profile_or_an_improvement():
    for value, low, high in [*profile([[2]], [1]), improvement([[2]], [[0, 1]])]:
        assert value == 1 and math.isnan(low) and math.isnan(high)


def test_the_wide_interval_of_one_tasks_mean_is_students_widened():
    value, low, high = aggregate([[1, 2, 3]], "mean", method="wide")
    assert value == 2 and high - 2 == 2 - low == pytest.approx(3 * 2.484, rel=0.05)
    assert aggregate([[1, 2, 3]], "mean", method="wide").within((0, 5)) == (2, 0, 5)


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_wide_intervals_cover_nine_times_in_ten(kind, seeds):
    assert coverage(kind, "mean", 1, seeds, 600, "wide") >= 0.9


def test_wide_intervals_of_shares_are_the_exact_binomial_ones():
    exact = stats.binomtest(2, 3).proportion_ci()
    assert profile([[1, 2, 3]], [1.5], method="wide")[0] == pytest.approx((2 / 3, *exact))
    # Three wins in three could come from a chance as low as the cube root of 0.025.
    assert improvement([[4, 5, 6]], [[1, 2, 3]], method="wide") == pytest.approx(
        (1, 0.025 ** (1 / 3), 1)
    )
