"""A sweep's results come from the runs that were named, and a refusal changes nothing."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from full import sweep, train
from full.runs.job import Job
from full.stored import load
from mvp.lab.reports import figures
from tests.full import tiny

SMALL = (
    "--task Pendulum-v1 --action-repeat 1 --hidden 4 --batch-size 4 --steps 6 --warmup-steps 4 "
    "--episode-steps 2 --eval-episodes 1 --seeds 1"
)
PLUGIN = "open('ran', 'w').close()\n\ndef extra(run, batch):\n    return {'extra': 1}\n"


@pytest.fixture(autouse=True)
def without_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.skip_figure(monkeypatch)
    monkeypatch.setattr(figures, "draw", lambda *_: [])


def run(flags):
    sweep.main([*flags.split(), "--workers", "1"])


def refusal(flags, out, capsys):
    """Returns the message, having checked that no file has changed."""
    before = tiny.files(Path(out))
    with pytest.raises(SystemExit, match="2"):
        run(flags)
    assert tiny.files(Path(out)) == before
    return capsys.readouterr().err


def test_a_sweep_ends_with_this_commands_seeds_and_the_difference_from_a_baseline(capsys):
    run(f"{SMALL} --seeds 4 --lr 0.1 0.5 --out o")
    run(f"{SMALL} --seeds 3 --lr 0.1 0.5 --out o --baseline lr=0.1")
    scores = pd.read_csv("o/scores.csv").pivot(index="seed", columns="method", values="return")
    assert scores.index.tolist() == [0, 1, 2]
    low, high = stats.ttest_rel(scores["lr=0.5"], scores["lr=0.1"]).confidence_interval()
    (row,) = pd.read_csv("o/differences.csv").itertuples()
    assert (row.method, row.low, row.high) == (
        "lr=0.5",
        *map(pytest.approx, (low, high), [1e-4] * 2),
    )
    assert "minus lr=0.1" in capsys.readouterr().out
    run(f"{SMALL} --seeds 3 --lr 0.1 0.5 --out o")
    assert not Path("o/differences.csv").exists()


def test_a_second_grid_keeps_its_short_labels_and_a_report_tells_the_grids_apart():
    run(f"{SMALL} --lr 0.1 0.5 --out o")
    run(f"{SMALL} --lr 0.1 0.5 --tau 1 --out o --rename lr=0.1 slow")
    assert pd.read_csv("o/scores.csv")["method"].tolist() == ["slow", "lr=0.5"]
    assert sorted("tau=1" in name for name in load("o").runs["method"]) == [
        False,
        False,
        True,
        True,
    ]


def test_a_refused_sweep_changes_nothing(capsys):
    run(f"{SMALL} --lr 0.1 --out o")
    wider = f"{SMALL} --lr 0.5 0.1 --out o"
    assert "--eval-every was" in refusal(f"{wider} --eval-every 2", "o", capsys)
    assert "too few" in refusal(f"{wider} --steps 5", "o", capsys)
    assert "different run" in refusal("td3 --size tiny --out o", "o", capsys)
    assert "nothing" in refusal(f"{SMALL} --lr 0.1 --out o --plot nothing", "o", capsys)


def test_all_forks_share_one_checkpoint_and_go_on_after_a_move(capsys):
    train.main(f"{SMALL} --out old/p".split())
    run("--fork old/p --lr 0.1 0.2 --steps 8 --out old/s")
    shutil.move("old", "new")
    run("--fork new/p --lr 0.1 0.2 --steps 10 --out new/s")
    run("--config new/s --steps 12 --out new/s")
    assert pd.read_csv("new/s/scores.csv")["env_step"].tolist() == [12, 12]

    train.main(f"{SMALL} --steps 8 --out new/p".split())
    for values in ("0.1 0.2 0.3", "0.3 0.4"):
        message = refusal(f"--fork new/p --lr {values} --steps 12 --out new/s", "new", capsys)
        assert "different checkpoints" in message and "step 6" in message and "step 8" in message
    assert "has gone on to step 8" in refusal("--config new/s --out new/again", "new", capsys)
    run("--fork new/p --lr 0.1 0.2 --steps 14 --out new/s")


def test_a_fork_is_refused_if_its_parent_went_on_while_it_waited(monkeypatch, capsys):
    train.main(f"{SMALL} --out p".split())

    def extend_the_parent(job):
        monkeypatch.setattr(Job, "draw", lambda _: None)
        train.main(f"{SMALL} --steps 8 --out p".split())

    monkeypatch.setattr(Job, "draw", extend_the_parent)  # as the first fork ends
    with pytest.raises(SystemExit, match="2"):
        run("--fork p --lr 0.1 0.2 --steps 10 --out s")
    assert "different checkpoints" in capsys.readouterr().err and len(load("s").runs) == 1


def test_after_an_edit_no_seed_is_reused_or_joined_by_another(capsys):
    Path("mine.py").write_text(PLUGIN)
    flags = f"{SMALL} --diagnostics mine.py:extra --out o"
    run(flags)
    Path("mine.py").write_text(PLUGIN.replace(": 1", ": 22"))
    for more in ("", "--seeds 2", "--first-seed 1", "--lr 0.1 0.0003"):
        assert "has changed since (mine.py" in refusal(f"{flags} {more}", "o", capsys)


def test_the_status_of_someone_elses_sweep_runs_none_of_its_code(capsys):
    Path("theirs").mkdir()
    Path("theirs/plugin.py").write_text(PLUGIN)
    settings = {"task": ["Pendulum-v1"], "diagnostics": ["plugin.py:extra"]}
    record = {"format": 1, "command": "full.sweep", "settings": settings, "seeds": [0]}
    Path("theirs/config.json").write_text(json.dumps(record))
    assert "--trust" in refusal("--config theirs --status", ".", capsys)
    run("--config theirs --status --trust")
    assert Path("ran").exists() and "1 not started" in capsys.readouterr().out


def test_a_precision_that_the_machine_lacks_is_in_no_label(monkeypatch):
    monkeypatch.setattr("full.runs.preflight.choose_precision", lambda *_: "float32")
    run(f"{SMALL} --precision float32 bf16 --out o")
    (method,) = pd.read_csv("o/scores.csv")["method"]
    assert "bf16" not in method


def test_new_folders_have_short_names_and_an_earlier_long_name_is_kept():
    flags = {"lr": 0.123456, "tau": 0.654321, "weight_decay": 0.111111}
    (job,) = tiny.planned("divergence", "tiny", "o", **flags).jobs
    assert len(job.label) > 40 >= len(job.folder.parts[1])
    earlier = Path("o", job.label.replace(" ", "_"))
    earlier.mkdir(parents=True)
    (job,) = tiny.planned("divergence", "tiny", "o", **flags).jobs
    assert job.folder.parents[1] == earlier
