import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import full.report
from mvp import prime, report, scoring, stored, sweep
from mvp.lab.commands.reporting import ReportFlags
from mvp.lab.reports import compare, figures, page, plots
from mvp.settings import InputError


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Real output folders, without their stores."""
    root = tmp_path_factory.mktemp("lake")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plots, "save", lambda figure, path: None)
        patch.setattr(figures, "draw", lambda *_: [])
        small = ["--seeds", "2", "--workers", "1", "--hidden", "8"]
        controls = "controls --replay-ratio 1 --episodes 24 --switch-at 10 --log-every 12"
        sweep.main([*controls.split(), *small, "--out", str(root / "sweep")])
        priming = "--variant plain ofn --prime-updates 20 --lr 1"
        prime.main([*priming.split(), *small, "--out", str(root / "prime")])
    for store in [*root.glob("*/store")]:
        shutil.rmtree(store)
    return root


@pytest.fixture
def folders(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_command_agrees_with_the_sweeps_summary_and_needs_no_full(made, tmp_path):
    code = (
        "import runpy, sys; sys.modules.update(full=None, dm_control=None, mujoco=None)\n"
        "runpy.run_module('mvp.report', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, made / "sweep", "--out", tmp_path]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    means = pd.read_csv(tmp_path / "aggregates.csv").query("metric == 'mean'")
    summary = pd.read_csv(made / "sweep" / "summary.csv")
    assert means["method"].tolist() == summary["method"].tolist()
    assert means["value"].tolist() == pytest.approx(summary["score"].tolist())
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 5


def test_methods_find_their_settings_in_whatever_order_the_rows_are(folders):
    for name in ("sweep/scores.csv", "sweep/train.csv"):
        pd.read_csv(name)[::-1].to_csv(name, sep=";", index=False)
    runs = stored.load("sweep").runs.drop_duplicates("method")
    assert len(runs) == 6
    for method, settings in runs[["method", "settings"]].values:
        assert settings["tabular"] == ("tabular" in method)
        assert settings["switch"] == ("no-switch" not in method)
        assert settings["clear_at_switch"] == ("clear-at-switch" in method)
        assert bool(settings["epsilon"]) == ("epsilon" in method)
        assert bool(settings["reset_every"]) == ("reset-every" in method)


def test_a_renamed_method_is_refused(folders):
    scores = Path("sweep/scores.csv")
    scores.write_text(scores.read_text().replace("no-switch", "mine"))
    with pytest.raises(InputError, match=r"disagree about the methods"):
        stored.load("sweep")


def test_priming_is_judged_against_one_and_has_no_scores(folders):
    rows = pd.read_csv("prime/train.csv")
    rows["q_mean"] = rows["variant"].map({"plain": 50, "ofn": 0.5})
    rows.to_csv("prime/train.csv", index=False)
    found = scoring.score(stored.load("prime"), with_diagnosis=True)
    diverged = compare.diagnoses(found).query("kind == 'diverged'")[["method", "seed"]]
    assert diverged.values.tolist() == [["plain", 0], ["plain", 1]]
    assert set(found.train["bound"]) == {1} and found.train["updates"].max() == 20
    assert compare.aggregates(found).empty
    assert compare.settings(found).values.tolist() == [
        ["plain", "ofn", "False"],
        ["ofn", "ofn", "True"],
    ]


def test_scores_alone_are_enough(folders, monkeypatch):
    Path("sweep/train.csv").unlink()
    monkeypatch.setattr(stored, "RECORDED_RUNS", Path())
    found = scoring.score(stored.load("recorded:sweep"), with_diagnosis=True)
    assert len(compare.aggregates(found)) == 6 * 3
    assert set(compare.diagnoses(found)["kind"]) == {"unknown"}


def test_full_report_gives_lake_folders_the_lakes_page(folders, monkeypatch, capsys):
    monkeypatch.setattr(plots, "save", lambda figure, path: path.write_bytes(b""))
    monkeypatch.setattr("mvp.lab.reports.typeset.save_pdf", lambda _, path, __: path.touch())
    report.main(["prime", "--out", "one"])
    full.report.main(["prime", "--out", "two"])
    assert Path("one/report.html").read_bytes() == Path("two/report.html").read_bytes()
    with pytest.raises(SystemExit):
        full.report.main(["prime", "--at", "5"])
    assert "these are lake results" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("every", "offset", "said"),
    [(6, -1, True), (24, -1, True), (7, -1, False), (6, 1, False), (0, -1, False)],
)
def test_rows_that_keep_time_with_the_resets_are_pointed_out(
    folders, every, offset, said, monkeypatch
):
    notes = []
    monkeypatch.setattr(page, "write", lambda found, _: notes.extend(found.notes))
    results = stored.load("sweep")  # measured after crossings 12 and 24
    for settings in results.runs["settings"]:
        settings.update(reset_every=every, reset_offset=offset)
    scoring.report(results, ReportFlags())
    assert ("just after a reset" in " ".join(notes)) == said


def test_where_brings_a_grid_that_is_too_large_within_the_limit(folders, monkeypatch, capsys):
    monkeypatch.setitem(page.LIMITS, "method", 5)
    monkeypatch.setattr(
        "mvp.lab.reports.page.write", lambda found, *_: print([*found.runs["method"].unique()])
    )
    with pytest.raises(SystemExit):
        report.main(["sweep"])
    assert "--where" in capsys.readouterr().err
    report.main(["sweep", "--where", "switch=false"])
    assert capsys.readouterr().out == "['hidden=8 no-switch']\n"


def test_control_runs_are_sent_to_the_other_command():
    with pytest.raises(InputError, match=r"full\.report reads control tasks"):
        stored.load(Path(__file__).parents[1] / "full" / "stored")
