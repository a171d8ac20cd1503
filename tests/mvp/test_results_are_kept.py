"""No result of the lake is lost, or is wrong without a word."""

import json

import pytest

from mvp import report, runner, stored, sweep
from mvp.config import Config
from mvp.lab.grid import grid
from mvp.runner import sweep as run
from mvp.settings import InputError

SMALL = "--hidden 4 --replay-ratio 1 --reset-every 0 --episodes 20 --seeds 1 --workers 1"


def test_a_failed_write_never_pairs_new_settings_with_old_rows(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("no space left")

    flags = [*SMALL.split(), "--out", str(tmp_path)]
    sweep.main([*flags, "--lr", "0.1"])
    with monkeypatch.context() as failing, pytest.raises(SystemExit, match="1"):
        failing.setattr(runner, "write_csv", full_disk)
        sweep.main([*flags, "--lr", "1e-5"])
    with pytest.raises(InputError, match="run it again"):
        stored.load(tmp_path)
    sweep.main([*flags, "--lr", "1e-5"])
    assert stored.load(tmp_path).runs["settings"][0]["lr"] == 1e-5


def test_a_folder_that_the_function_wrote_is_read_and_reported(tmp_path):
    configs = grid(Config(hidden=(4,), episodes=30), reset_every=[0, 5])
    scores = run(configs, tmp_path / "runs", range(2), 1).tables["scores"]
    read = stored.load(tmp_path / "runs").scores.sort_values(["method", "seed"])
    assert read["method"].tolist() == ["reset-every=0"] * 2 + ["reset-every=5"] * 2
    assert read["score"].tolist() == scores["score"].tolist()
    report.main([str(tmp_path / "runs"), "--out", str(tmp_path / "report")])
    assert "reset-every=5" in (tmp_path / "report/aggregates.csv").read_text()


def test_a_huge_grid_is_refused_before_its_configs_are_made(monkeypatch, capsys):
    monkeypatch.setattr(sweep, "grid", None)
    with pytest.raises(SystemExit, match="2"):
        sweep.main(["--lr", *(str(n / 1e4) for n in range(1, 2001))])
    assert "1,500,000 runs" in capsys.readouterr().err


def test_a_folder_from_before_a_setting_existed_joins_newer_seeds(tmp_path):
    for seed in "01":
        sweep.main([*SMALL.split(), "--first-seed", seed, "--out", str(tmp_path / seed)])
    record = json.loads((tmp_path / "0/config.json").read_bytes())
    del record["grid"][0]["n_step"]
    (tmp_path / "0/config.json").write_text(json.dumps(record))
    assert stored.load(tmp_path).runs["method"].nunique() == 1


def test_stored_runs_that_differ_in_code_alone_are_both_read(tmp_path):
    for own in (lambda *_: {"x": 1}, lambda *_: {"x": 2}):
        run([Config(hidden=(4,), episodes=20, diagnostics=(own,))], tmp_path, [0], 1)
    found = stored.load(tmp_path).train.groupby("method")["x"].max()
    assert sorted(found) == [1, 2] and found.index.str.startswith("plain, code=").all()
