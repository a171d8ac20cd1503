"""Runs at full size. Each takes from minutes to half an hour on one core."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.stats import mannwhitneyu

from full.diagnosis import findings
from full.envs.tasks import DOG, HUMANOID
from full.runs.resources import choose_precision
from tests.full import tiny

pytestmark = pytest.mark.slow


def train(out, flags):
    command = [sys.executable, "-m", "full.train", "--out", str(out), *flags.split()]
    subprocess.run(command, env=tiny.environment(), check=True)
    return tiny.table(out, "eval"), tiny.table(out, "train")


@pytest.mark.parametrize("task", DOG + HUMANOID)
def test_two_episodes_and_500_updates_with_no_display(tmp_path, task):
    flags = f"--task {task} --steps 2000 --warmup-steps 1000 --eval-episodes 1"
    evaluations, rows = train(tmp_path, flags)
    last = rows.iloc[-1]
    assert last[["env_step", "episode", "updates"]].tolist() == [2000, 2, 500]
    assert last[["diverged", "physics_errors"]].tolist() == [0, 0]
    assert np.isfinite(rows).all(axis=None)
    assert evaluations["return"].between(0, 1000).all()


@pytest.mark.parametrize("algorithm", ["sac", "td3", "xqc"])
@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_the_quick_preset_swings_the_pole_up(tmp_path, algorithm, precision):
    if choose_precision(precision, torch.device("cpu")) != precision:
        pytest.skip("needs a CPU with bf16")
    flags = f"--preset quick --algorithm {algorithm} --precision {precision} --device cpu"
    evaluations, _ = train(tmp_path, f"{flags} --seeds 3 --first-seed 100")
    final = evaluations.query("env_step == 100_000")["return"]
    assert len(final) == 3
    assert final.mean() >= 600  # seeds end near 850, so one of the three may fail altogether


def test_priming_inflates_q_unless_features_are_normalised(tmp_path):
    """When one seed's Q takes off depends on the CPU's rounding, so this counts eight seeds."""
    flags = "--preset priming --tau 0.05 --prime-updates 8000 --steps 1000 --eval-episodes 1"
    q, flagged = {}, {}
    for method in ("ofn", "no-ofn"):
        _, rows = train(tmp_path / method, f"{flags} --seeds 8 --first-seed 100 --{method}")
        q[method] = rows.query("updates == 8000")["q_mean"].fillna(np.inf).abs()
        settings = tiny.record(tmp_path / method)["settings"]
        kinds = [findings(own, settings)[0].kind for _, own in rows.groupby("seed")]
        flagged[method] = kinds.count("diverged")
    assert mannwhitneyu(q["no-ofn"], q["ofn"], alternative="greater").pvalue < 0.05
    assert flagged["no-ofn"] >= flagged["ofn"] + 3
