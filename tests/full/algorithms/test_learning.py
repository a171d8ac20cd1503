"""Runs at full size. Each takes from minutes to an hour on one core."""

import subprocess
import sys

import numpy as np
import pytest

from full.envs.tasks import DOG, HUMANOID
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


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_sac_learns_finger_spin(tmp_path, precision):
    """With pytorch_sac's settings. The default preset starts later: see docs/methods.md."""
    flags = "--preset priming --prime-updates 0 --no-ofn --replay-ratio 1 --action-repeat 2"
    evaluations, _ = train(tmp_path, f"{flags} --steps 1e5 --seeds 2 --precision {precision}")
    final = evaluations.query("env_step == 100_000")["return"]
    assert len(final) == 2
    assert final.mean() >= 500


def test_priming_inflates_q_unless_features_are_normalised(tmp_path):
    flags = "--preset priming --tau 0.05 --prime-updates 8000 --steps 1000 --seeds 3"
    medians = {}
    for method in ("ofn", "no-ofn"):
        _, rows = train(tmp_path / method, f"{flags} --eval-episodes 1 --{method}")
        final = rows.query("updates == 8000")["q_mean"]
        assert len(final) == 3
        medians[method] = final.median(skipna=False)
    assert medians["no-ofn"] >= 20 * abs(medians["ofn"])
