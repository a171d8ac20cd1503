"""The diagnosis, on rows small enough to judge by eye and on real runs of the lake."""

import numpy as np
import pandas as pd
import pytest

from mvp import prime
from mvp.lab.diagnosis import diagnose

NAN = np.nan


def rows(**columns):
    """Row k, from 1, is at step 2,000 k and update 1,000 k."""
    k = np.arange(1, len(next(iter(columns.values()))) + 1)
    return pd.DataFrame({"env_step": 2000 * k, "updates": 1000 * k, "q_mean": 0.5} | columns)


def kinds(*args):
    return [finding.kind for finding in diagnose(*args)]


def test_divergence_is_dated_at_the_first_row_past_twice_the_bound():
    (found,) = diagnose(rows(q_mean=[5, 20, 21, 9000, 800]), 10)
    assert found[:2] == ("diverged", "Q diverged at step 6,000 (update 3,000).")
    assert all(words in found.evidence for words in ("was 21", "about 10", "9,000", "is 800"))
    assert "--ofn" in found.advice


@pytest.mark.parametrize(
    ("q", "ending"),
    [
        ([1, 50, 15, 9, 8], "2,000), and came back by step 8,000 (update 4,000)."),
        ([1, 50, 9, 50, 8], "2,000), and came back by step 10,000 (update 5,000)."),
        ([1, NAN, 9, 9, 8], "2,000), and came back by step 6,000 (update 3,000)."),
        ([1, 50, 9, 9, 15], "at step 4,000 (update 2,000)."),
        ([1, 50, 9, 9, NAN], "at step 4,000 (update 2,000)."),
    ],
)
def test_q_has_come_back_if_it_stays_under_the_bound_to_the_end(q, ending):
    assert diagnose(rows(q_mean=q), 10)[0].verdict.endswith(ending)


def test_a_nan_that_a_reset_cured_between_two_rows_is_still_reported():
    (found,) = diagnose(rows(diverged=[0, 1, 1, 1]), 10)
    assert "step 4,000 (update 2,000), and came back by step 6,000" in found.verdict
    assert "NaN" in found.evidence


def test_q_is_overestimated_above_the_rewards_and_far_above_its_return():
    (found,) = diagnose(rows(q_mean=[5, 12, 19, 3], q_error=[5, 4, 15, 0]), 10)
    assert found.kind == "overestimated"
    assert found.verdict.endswith("(update 2,000), and came back by step 8,000 (update 4,000).")
    assert "was 19, and in a test Q was 15 above" in found.evidence
    assert "higher" not in found.advice
    assert kinds(rows(q_mean=[9.9], q_error=[500]), 10) == ["healthy"]
    # A bonus explains this Q, and the test return shows that it is right.
    assert kinds(rows(q_mean=[40], q_error=[9]), 50, None, 10) == ["healthy"]
    assert kinds(rows(q_mean=[40], q_error=[11]), 50, None, 10) == ["overestimated"]


def test_a_small_overshoot_is_mentioned_and_a_negative_q_has_room():
    (found,) = diagnose(rows(q_mean=[-900, 11, 3], q_error=[0, 2, 0]), 10)
    assert found.kind == "healthy"
    assert "it was 11, and the rewards so far could explain about 10." in found.evidence
    assert kinds(rows(q_mean=[0, -1001]), 10) == ["diverged"]


def test_each_row_may_have_its_own_bound_under_any_index():
    table = rows(q_mean=[30, 30, 30]).set_axis([7, 7, 2])
    (found,) = diagnose(table, pd.Series([100, 20, 10], table.index))
    assert "step 6,000" in found.verdict


def test_what_cannot_be_judged_is_not_called_healthy():
    assert kinds(pd.DataFrame(), 1) == kinds(rows(updates=[0, 0]), 1) == ["unknown"]
    assert kinds(rows(q_mean=[1, 1e9]), NAN) == ["unknown"]
    assert kinds(rows(q_mean=[1, np.inf]), NAN) == ["diverged"]
    assert kinds(rows(srank=[40, 1]), NAN) == ["rank", "unknown"]


def test_rank_collapses_at_a_quarter_of_its_peak_unless_it_recovers():
    (found,) = diagnose(rows(srank=[100, 200, 51, 50, 4]), 1)
    assert "by step 8,000" in found.verdict
    assert found.evidence == "srank fell from 200 to 4."
    for fine in ([200, 4, 120], [200, 51], [1, 1], [0, 0]):
        assert kinds(rows(srank=fine), 1) == ["healthy"]


def test_dormancy_names_the_network():
    (found,) = diagnose(rows(critic_dormant=[0.9, 0.79], actor_dormant=[0.1, 0.85]), 1)
    assert found.verdict == "Most units of the actor are dormant."
    assert found.evidence.startswith("85% of the actor's")


def test_entropy_collapses_only_when_it_stays_far_below_its_target():
    (found,) = diagnose(rows(entropy=[5, -19, -60, -400]), 1, -19)
    assert found[:2] == ("entropy", "The policy's entropy collapsed by step 6,000 (update 3,000).")
    for fine in [
        rows(entropy=[5, -56, -56]),
        rows(entropy=[5, -19, -400]),
        rows(entropy=[-900, -900], updates=[10, 20]),
        rows(entropy=[-19, -900, -900], resets=[0, 1, 2]),
    ]:
        assert kinds(fine, 1, -19) == ["healthy"]
    assert kinds(rows(entropy=[-900, -900]), 1) == ["healthy"]


def primed(out, flags):
    prime.main([*flags.split(), "--seeds", "4", "--workers", "1", "--out", str(out)])
    return pd.read_csv(out / "train.csv").groupby(["variant", "seed"])


@pytest.mark.slow
def test_real_priming_on_the_lake(tmp_path):
    runs = primed(tmp_path, "--variant plain ofn --prime-updates 1500")
    found = {key: kinds(run, 1) for key, run in runs}
    assert [found["plain", seed][0] for seed in range(4)] == ["diverged"] * 4
    # OFN does not bound Q, and now and then a seed does double the bound.
    assert sum("diverged" not in found["ofn", seed] for seed in range(4)) > 2
    for key, run in runs:
        assert ("diverged" in found[key]) == (run["q_mean"].max() > 2)


@pytest.mark.slow
def test_real_weight_decay_with_nothing_to_fit_silences_the_network(tmp_path):
    runs = [run for _, run in primed(tmp_path, "--variant weight-decay")]
    assert all("dormant" in kinds(run, 1) for run in runs)
    # A rank of 1 now and then rounds to 2 for one row, so the last row alone would be luck.
    assert sum(any("rank" in kinds(run.head(n), 1) for n in (18, 19, 20)) for run in runs) > 2
