import math

import numpy as np
import pytest
from scipy import stats

from mvp.lab.stats import METRICS, aggregate, difference, half_width, improvement, profile
from tests.benchmarks.report import coverage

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


def test_a_task_with_more_seeds_weighs_no_more():
    scores = [
        [0, 0, 0, 0],
        [8, 8],
        [40, 40],
    ]  # the middle half is 1/6 zeros, 4/6 eights, 1/6 forties
    values = {metric: aggregate(scores, metric).value for metric in METRICS}
    assert values == pytest.approx({"mean": 16, "median": 8, "iqm": 4 / 6 * 8 + 40 / 6})


@pytest.mark.parametrize("metric", METRICS)
def test_seeds_are_resampled_within_their_task(metric):
    # Tasks differ and seeds do not, so only mixing the tasks could give the interval a width.
    value, low, high = aggregate([[1, 1, 1], [10, 10, 10], [100, 100, 100]], metric)
    assert low == pytest.approx(value) == high


def test_the_iqm_of_equal_tasks_is_scipys_trimmed_mean_in_any_order_of_seeds():
    rng = np.random.default_rng(0)
    for tasks, seeds in rng.integers(2, 8, (20, 2)):
        scores = rng.normal(size=(tasks, seeds))
        estimate = aggregate(scores, "iqm")
        assert estimate.value == pytest.approx(stats.trim_mean(scores.ravel(), 0.25))
        assert aggregate(scores[:, ::-1], "iqm") == pytest.approx(estimate)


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


def test_a_profile_counts_runs_strictly_above_and_weighs_tasks_equally():
    # Above 1: 3 of 4 and 1 of 2. Above 3: 1 of 4 and 1 of 2.
    shares = profile([[1, 2, 3, 4], [0, 9]], [-1, 1, 3, 9])
    assert [share.value for share in shares] == [1, 0.625, 0.375, 0]


def test_a_profiles_interval_is_the_exact_binomial_one():
    exact = stats.binomtest(2, 3).proportion_ci()
    assert profile([[1, 2, 3]], [1.5])[0] == pytest.approx((2 / 3, *exact))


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


def test_the_ends_of_an_improvements_interval_solve_newcombes_equation():
    value, *ends = improvement([[5, 9, 7, 3, 7]], [[4, 3, 8]])  # 10.5 wins in 15 pairs
    for end in ends:
        variance = end * (1 - end) * (1 + 3 * (1 - end) / (2 - end) + 3 * end / (1 + end)) / 15
        assert abs(end - value) - 0.5 / 15 == pytest.approx(1.96 * variance**0.5, abs=0.002)


def test_one_seed_gives_no_interval_for_a_profile_or_an_improvement():
    for value, low, high in [*profile([[2]], [1]), improvement([[2]], [[0, 1]])]:
        assert value == 1 and math.isnan(low) and math.isnan(high)


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 6])
def test_winning_every_pair_settles_the_order_when_mann_and_whitneys_exact_test_does(seeds):
    first, second = np.arange(seeds) + 900, np.arange(seeds)
    settled = stats.mannwhitneyu(first, second, method="exact").pvalue < 0.05
    assert (improvement([first], [second]).low > 0.5) == settled


def test_the_intervals_on_one_task_are_students_welchs_and_the_paired_one():
    rng = np.random.default_rng(0)
    for n, m in rng.integers(2, 12, (20, 2)):
        x, y, z = rng.normal(5, 1, n), rng.normal(0, 4, m), rng.normal(0, 4, n)
        for ours, test in [
            (aggregate([x]), stats.ttest_1samp(x, 0)),
            (difference([x], [y]), stats.ttest_ind(x, y, equal_var=False)),
            (difference([x], [z], paired=True), stats.ttest_rel(x, z)),
        ]:
            assert ours[1:] == pytest.approx(test.confidence_interval())
    assert aggregate([[1, 2, 3]]).within((0, 4)) == (2, 0, 4)
    with pytest.raises(ValueError, match="same seeds"):
        difference([[1, 2]], [[1]], paired=True)


@pytest.mark.parametrize(
    ("statistic", "tasks"),
    [("mean", 1), ("mean", 5), ("iqm", 3), ("difference", 1), ("improvement", 1)],
)
def test_three_seeds_cover_nine_times_in_ten_on_normal_scores(statistic, tasks):
    assert coverage("normal", statistic, tasks, seeds=3, trials=400) >= 0.9
