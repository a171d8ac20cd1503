"""No result is lost, or is wrong without a word."""

import json
import shutil
from contextlib import closing

import pandas as pd
import pytest

from full import runner, stored, sweep
from full.runs.folders import job_folders
from full.runs.job import Job
from full.train import main
from mvp.lab.storage.folders import folder_for, folder_name
from tests.full import tiny

SWEEP = "single-critic --size tiny --task Pendulum-v1 --workers 1 --steps 16 --critics 1 --ofn"


def swept(out, seeds):
    sweep.main(
        [*SWEEP.split(), "--reset-every-updates", "0", "--seeds", str(seeds), "--out", str(out)]
    )
    return pd.read_csv(out / "scores.csv")


def test_an_unfinished_run_without_its_checkpoint_is_refused_and_not_overwritten(tmp_path, capsys):
    with closing(Job(tiny.config(), (0,), tmp_path, "mine", "cpu")()) as shares:
        for _ in range(15):
            next(shares)
    shutil.rmtree(tmp_path / "checkpoint")
    before = tiny.files(tmp_path)
    assert "no checkpoint left" in tiny.refusal(capsys, tmp_path, label="mine")
    assert tiny.files(tmp_path) == before


def test_what_a_spreadsheet_did_to_a_jobs_file_changes_no_score_or_is_refused(tmp_path, capsys):
    before = swept(tmp_path, 2)
    (path,) = tmp_path.rglob("eval.csv")
    rows = pd.read_csv(path)
    rows.sort_values("return").to_csv(path, sep=";", index=False, encoding="utf-8-sig")
    assert swept(tmp_path, 2).equals(before)
    rows[:-1].to_csv(path, index=False)
    with pytest.raises(SystemExit, match="2"):
        swept(tmp_path, 2)
    assert "has lost a seed's last row" in capsys.readouterr().err


def test_a_sweep_with_more_seeds_runs_only_the_new_ones(tmp_path):
    two = swept(tmp_path, 2)
    (old,) = tmp_path.rglob("seeds-0-1")
    kept = (old / "train.csv").stat().st_mtime_ns
    three = swept(tmp_path, 3)
    assert sorted(path.name for path in old.parent.iterdir()) == ["seeds-0-1", "seeds-2-2"]
    assert (old / "train.csv").stat().st_mtime_ns == kept and three[:2].equals(two)
    assert stored.load(tmp_path).runs["seed"].tolist() == [0, 1, 2]
    assert swept(tmp_path, 1).equals(two[:1])


def test_so_does_full_train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seeds in (2, 3):
        main(tiny.flags("", seeds=seeds, steps=22, label="OFN", task="Pendulum-v1")[2:])
    home = tmp_path / "runs/default/OFN/Pendulum-v1"
    assert sorted(path.name for path in home.iterdir()) == ["seeds-0-1", "seeds-2-2"]


def test_seeds_are_covered_once_whatever_folders_there_are(tmp_path):
    for name in ("seeds-1-2", "seeds-1-3", "seeds-6-9", "seeds-20-21"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").touch()
    found = job_folders(tmp_path, range(8), lambda new: [new])
    assert [path.name for path in found] == ["seeds-0-0", "seeds-1-3", "seeds-4-5", "seeds-6-9"]


def test_a_folder_in_the_old_spelling_is_still_found(tmp_path):
    assert folder_name("Pendulum-v1") == folder_for(tmp_path, "Pendulum-v1").name == "Pendulum-v1"
    for label, old in [("Pendulum-v1", "endulum-v1_2bc9cc"), ("OFN", "_90eab1")]:
        (tmp_path / old).mkdir()
        assert folder_for(tmp_path, label) == tmp_path / old


def test_a_new_folder_has_a_short_name_and_an_earlier_long_one_is_still_found(tmp_path):
    labels = ["x" * 60, "x" * 61]
    names = {folder_for(tmp_path, label).name for label in labels}
    assert len(names) == 2 and {*map(len, names)} == {40}
    (tmp_path / labels[0]).mkdir()
    assert folder_for(tmp_path, labels[0]).name == labels[0]


def test_a_users_column_keeps_its_letter_case(tmp_path):
    def gap(run, batch):
        return {"Q_gap": 2.0, "Q_mean": 3.0}

    job = runner.train(tiny.config(diagnostics=(gap,)), tmp_path, device="cpu")
    assert set(stored.load(tmp_path).train["Q_gap"].dropna()) == {2}
    assert set(job.table("train")["Q_mean"].dropna()) == {3}


def test_a_folder_that_cannot_vouch_for_the_users_code_says_so(tmp_path, capsys):
    runner.train(tiny.config(diagnostics=(lambda *_: {"x": 1},)), tmp_path, device="cpu")
    record = json.loads((tmp_path / "config.json").read_bytes())
    del record["own_files"]
    (tmp_path / "config.json").write_text(json.dumps(record))
    runner.train(tiny.config(diagnostics=(lambda *_: {"x": 2},)), tmp_path, device="cpu")
    assert "whether your code has changed" in capsys.readouterr().err
