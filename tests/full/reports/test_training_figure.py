from dataclasses import replace

import pytest

from full import runner
from full.figure import training_figure
from tests.full import tiny

RESET = "reset or other intervention"


def marks(config, evaluations, rows):
    figure = training_figure(evaluations, rows, "", config)
    return [
        [at for line in panel.lines if line.get_gid() == RESET for at in line.get_xdata()]
        for panel in figure.axes[:2]
    ]


@pytest.fixture
def reset_twice(tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    job = runner.train(tiny.config(reset_at=(30, 50)), tmp_path, device="cpu")
    return job.config, job.table("eval"), job.table("train")


def test_only_the_resets_that_happened_are_marked(reset_twice):
    config, evaluations, rows = reset_twice
    assert rows["resets"].max() == 2
    assert marks(config, evaluations, rows) == [[30, 50], [5, 15]]  # (step − 20) / 2 updates
    unfinished = rows[rows["env_step"] <= 40]
    assert marks(config, evaluations, unfinished) == [[30], [5]]


def test_a_fork_with_new_settings_shows_the_resets_that_its_rows_count(reset_twice):
    config, evaluations, rows = reset_twice
    rescheduled = replace(config, reset_at=(10, 22, 24, 50))
    assert marks(rescheduled, evaluations, rows) == [[40, 50], [10, 15]]
    faster = replace(config, replay_ratio=8)
    assert marks(faster, evaluations, rows) == [[30, 50], [10, 20]]
