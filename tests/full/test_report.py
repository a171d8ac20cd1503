import base64
import html
import math
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from full import report
from full.reports.scoring import score
from full.stored import load
from mvp.lab.reading.choosing import where
from mvp.lab.reports import compare, figures, plots
from tests.full.folders import TDMPC2, TIDY, run_folder, write
from tests.panels import thick

LABEL = "=<b>$x^$&"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def look(*tasks, at=None):
    """The scored runs of the present folder, its mean scores, and its notes as one text."""
    found = score(load("."), at=at, tasks=tasks)
    means = compare.aggregates(found).query("metric == 'mean'").set_index("method")
    return found, means, "\n".join(found.notes)


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """The arguments for a report with every part, but for --out."""
    root = tmp_path_factory.mktemp("a report é")
    run_folder(root / "runs/1", LABEL, {0: [0, 2], 1: [0, 4]}, steps=100)
    run_folder(root / "runs/2", LABEL, {0: [0, 6], 1: [0, 40]}, steps=100, task="dog-walk")
    run_folder(root / "runs/3", "_sac", {0: [0, 3], 1: [0, 5]}, q=1e9, steps=100, ofn=False)
    run_folder(
        root / "runs/4", "_sac", {0: [0, 1], 1: [0, 1]}, steps=100, ofn=False, task="dog-walk"
    )
    for task in ("dog-run", "dog-walk"):
        write(root / f"tdmpc2/{task}.csv", TDMPC2)
    flags = ["--tasks", "Dog", "--at", "1e2"]
    return [str(root / "runs"), str(root / "tdmpc2"), *flags]


@pytest.fixture(scope="module")
def out(words, tmp_path_factory):
    folder = tmp_path_factory.mktemp("its files é")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        report.main([*words, "--out", str(folder)])
    return folder


def test_the_numbers(out):
    rows = pd.read_csv(out / "aggregates.csv")
    assert [*rows] == ["method", "metric", "value", "low", "high"]
    # Task means of 3 and 23, with variances of 1 and 289; in order the runs are 2 | 4 6 | 40.
    high = 13 + stats.t.ppf(0.975, 290**2 / (1 + 289**2)) * 290**0.5 / 2
    assert rows.values.tolist()[0] == ["'" + LABEL, "mean", 13, 0, pytest.approx(high)]
    assert rows.values[1:3, 1:3].tolist() == [["iqm", 5], ["median", 13]]
    chances = pd.read_csv(out / "improvement.csv").set_index(["method", "over"])["value"]
    assert chances["'" + LABEL, "_sac"] == (1 / 4 + 1) / 2
    assert chances["_sac", "'" + LABEL] == (3 / 4 + 0) / 2
    shares = pd.read_csv(out / "profiles.csv").set_index(["method", "threshold"])["value"]
    assert shares["_sac", 2] == 0.5 and shares["tdmpc2", 20] == 0.5
    curve = pd.read_csv(out / "curves.csv").set_index(["method", "task", "step"])
    # t(0.975, 1) is 12.706, and the standard error of 3 and 5 is 1. No return is below 0.
    assert [*curve.loc["_sac", "dog-run", 100]] == pytest.approx([2, 4, 0, 16.706], abs=1e-3)


def test_settings_bound_and_diagnosis(out):
    settings = pd.read_csv(out / "settings.csv").values.tolist()
    assert settings == [["'" + LABEL, "ofn", True], ["_sac", "ofn", False]]
    # Two steps a decision, α of 1, and 38 actions that are uniform on (−1, 1).
    bounds = pd.read_csv(out / "values.csv")["bound"]
    assert bounds.tolist() == pytest.approx([(2 + 38 * math.log(2)) / 0.01] * 16)
    found = pd.read_csv(out / "diagnosis.csv")
    assert len(found) == 8
    diverged = found.loc[found["kind"] == "diverged", ["method", "task", "seed"]]
    assert diverged.values.tolist() == [["_sac", "dog-run", 0], ["_sac", "dog-run", 1]]


def test_the_page_stands_alone_and_labels_stay_text(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    assert LABEL not in page and html.escape(LABEL) in page
    high = pd.read_csv(out / "aggregates.csv")["high"][0]
    assert f"13.0 (0.0 to {high:.1f})" in page
    assert "No method has the task(s) dog-stand, dog-trot" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))


@pytest.mark.slow
def test_the_page_holds_its_figures_and_needs_no_simulator(words, tmp_path):
    code = (
        "import runpy, sys; sys.modules.update(dm_control=None, mujoco=None)\n"
        "runpy.run_module('full.report', run_name='__main__')"
    )
    out = tmp_path / "out"
    command = [sys.executable, "-c", code, *words, "--out", out]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    page = (out / "report.html").read_text(encoding="utf-8")
    images = [base64.b64decode(data) for data in re.findall('base64,(.*?)"', page)]
    assert len(images) == 5 and set(images) == {file.read_bytes() for file in out.glob("*.png")}
    for file in out.glob("*.png"):
        assert file.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_a_method_keeps_its_colour_where_others_are_absent():
    run_folder("1", "a", {0: [0], 1: [0]}, task="dog-walk")
    run_folder("2", LABEL, {0: [0, 1], 1: [0, 3]})
    found, _, _ = look()
    walk, run = figures.curves(found, "return").axes
    assert [thick(panel)[0].get_color() for panel in (walk, run)] == [*plots.COLOURS[:2]]
    assert run.get_xlabel() == "simulator steps"
    assert thick(run)[0].get_xydata().tolist() == [[0, 0], [100, 2]]
    assert thick(run)[0].get_label() == r"=<b>\$x^\$&"
    assert thick(figures.profiles(found).axes[0])[-1].get_color() == plots.COLOURS[1]


@pytest.mark.parametrize(
    ("methods", "seeds", "thin"), [(1, 1, 0), (5, 2, 10), (1, 4, 4), (1, 5, 0)]
)
def test_fewer_than_five_seeds_are_each_drawn_in_place_of_a_band(methods, seeds, thin):
    for method in range(methods):
        returns = {seed: [0, 0, 10 * method + seed] for seed in range(seeds)}
        run_folder(f"{method}", f"m{method}", returns)
    (panel,) = figures.curves(look()[0], "return").axes
    drawn = [line for line in panel.lines if line not in thick(panel)]
    expected = [(plots.COLOURS[m], 10 * m + seed) for m in range(methods) for seed in range(seeds)]
    assert [(line.get_color(), line.get_ydata()[-1]) for line in drawn] == expected[:thin]
    assert any(band.get_paths() for band in panel.collections) == (seeds == 5)


@pytest.mark.parametrize(("game", "lowest"), [("assault", -222.4 / 519.6), ("pong", None)])
def test_an_interval_stops_at_a_score_of_zero_unless_the_game_goes_lower(game, lowest):
    run_folder("1", "spr", {0: [0, 1], 1: [0, 20]}, task=game)
    run_folder("2", "far", {0: [0, 1], 1: [0, 900]}, task=game)
    _, means, _ = look()
    if lowest is None:
        assert means.loc["spr", "low"] < -1
    else:
        assert means.loc["far", "low"] == pytest.approx(lowest)


def test_more_than_fourteen_methods_are_split_into_even_panels():
    write("many.csv", TIDY + "".join(f"{n},dog-run,8,,0,100,0\n" for n in range(15)))
    found, _, _ = look()
    for panel in figures.profiles(found).axes:
        looks = {(line.get_color(), line.get_linestyle()) for line in panel.lines}
        assert len(looks) == len(panel.lines) == 8


def test_an_unfinished_run_is_named_and_never_carried_forward():
    run_folder("a", "a", {0: [0, 10, 20], 1: [0, 30, 60], 2: [0, 50]})
    _, means, notes = look()
    assert means["value"]["a"] == 40
    assert "end before step 200, so the scores leave them out: dog-run (seed 2)" in notes
    _, means, notes = look(at=100)
    assert means["value"]["a"] == 30 and "1 run(s) of “a” are unfinished: dog-run (seed 2)" in notes


def test_a_run_that_has_only_started_is_named():
    run_folder("a", "a", {0: [0, 10, 20]})
    run_folder("b", "b", {0: [0]})
    for table in Path("b").glob("*.csv"):
        table.unlink()
    found, means, notes = look()
    assert means["value"].to_dict() == {"a": 20} and "“b” end before step 200" in notes
    assert compare.diagnoses(found)["kind"].tolist() == ["healthy", "unknown"]


def test_an_evaluation_without_a_number_is_said():
    run_folder("a", "a", {0: [0, "nan", 20]})
    found, _, notes = look()
    assert found.eval["env_step"].tolist() == [0, 200] and "1 evaluation(s) of a hold no" in notes


def test_a_curve_is_not_interpolated():
    run_folder("a", "a", {0: [0, 10, 20]})
    write("theirs/dog-run.csv", TDMPC2.replace("100,", "200,"))
    _, means, notes = look(at=100)
    assert [*means.index] == ["a"] and "“theirs” were not evaluated at step 100" in notes
    assert look()[1]["value"].to_dict() == {"a": 20, "theirs": 20.5}


def test_a_long_published_curve_is_drawn_just_past_our_runs():
    run_folder("a", "a", {0: [0, 10, 20]})
    write("theirs/dog-run.csv", TDMPC2 + "300,50,1\n900,60,1\n")
    write("theirs/dog-walk.csv", TDMPC2)
    found, _, notes = look()
    assert set(found.eval["env_step"]) == {0, 100, 200, 300} and set(found.runs["scored_at"]) == {
        100
    }
    assert "drawn only in part" in notes and "Only published files have dog-walk" in notes


def test_a_diverged_run_is_kept_and_named():
    run_folder("1", "a", {0: [0, 10, 20]})
    run_folder("2", "a", {1: [0, 1, 2]}, q="nan")
    _, means, notes = look()
    assert means["value"]["a"] == 11
    assert re.search(r"1 run\(s\) of “a” went NaN.* dog-run \(seed 1\)", notes)


def test_methods_are_compared_on_the_tasks_that_all_have():
    run_folder("1", "a", {0: [0, 0, 10]})
    run_folder("2", "a", {0: [0, 0, 900]}, task="dog-walk")
    run_folder("3", "b", {0: [0, 0, 20]})
    found, means, notes = look()
    assert means["value"].to_dict() == {"a": 10, "b": 20}
    assert "over the 1 of 2 tasks" in notes and "Tasks missing from b: dog-walk" in notes
    assert compare.task_means(found)["value"].tolist() == [10, 900, 20]
    assert "all their tasks are missing from this report: b" in look("Dog_Walk")[2]


def test_methods_with_no_task_in_common_are_not_compared():
    run_folder("1", "a", {0: [0, 0, 10]})
    run_folder("2", "b", {0: [0, 0, 20]}, task="dog-walk")
    found, means, notes = look()
    assert means["value"].to_dict() == {"a": 10, "b": 20} and "do not compare" in notes
    assert compare.improvements(found).empty


def test_unequal_seeds_and_action_repeats_are_said_and_one_seed_has_no_interval():
    run_folder("1", "a", {0: [0, 1, 10], 1: [0, 1, 20]})
    run_folder("2", "b", {0: [0, 2, 30]}, late=4, action_repeat=8)  # at steps 104 and 204
    _, means, notes = look(at=200)
    # t(0.975, 1) is 12.706, and the standard error is 5.
    assert means.loc["a"].tolist()[1:] == pytest.approx([15, 0, 15 + 12.706 * 5], rel=1e-4)
    assert means["value"]["b"] == 30 and means.loc["b", ["low", "high"]].isna().all()
    assert "seeds on a task are unequal: 2 for a; 1 for b" in notes
    assert "action repeats are unequal: 2 for a; 8 for b" in notes
    assert "unfinished" not in notes


@pytest.mark.parametrize(
    ("conditions", "methods"),
    [
        ("lr=1e-2", "a b tdmpc2 mine"),
        ("lr=0.01 ofn=false", "b tdmpc2 mine"),
        ("hidden=8,8 hidden=4", "a c tdmpc2 mine"),
        ("replay-ratio=1", "a b c tdmpc2"),  # `mine` states a ratio of 8
    ],
)
def test_where_keeps_the_runs_with_those_settings(conditions, methods):
    run_folder("1", "a", {0: [0, 1, 2]}, lr=0.01, hidden=(8, 8))
    run_folder("2", "b", {0: [0, 1, 2]}, lr=0.01, ofn=False)
    run_folder("3", "c", {0: [0, 1, 2]}, lr=0.1, hidden=(4,))
    write("tdmpc2/dog-run.csv", TDMPC2)
    write("theirs/all.csv", TIDY)
    kept = where(load("."), conditions.split())
    assert set(kept.runs["method"]) == set(kept.eval["method"]) == set(methods.split())
    assert set(kept.train["method"]) == set(methods.split()) - {"tdmpc2", "mine"}
    assert f"keeps {len(kept.runs)} of 7 runs" in score(kept).notes[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name at least one folder"),
        ("nowhere", "nowhere is not a file or a folder"),
        ("empty", "holds no run folder and no CSV"),
        ("recorded:nothing", "the recorded runs are"),
        ("a --at 150", "no run was evaluated then; the nearest step is 100 or 200"),
        ("a --at -1", "--at must be from 0"),
        ("a --tasks", "--tasks needs at least one value"),
        ("a --tasks dog-rn", "the nearest are dog-run"),
        ("a --tasks humanoid", "only on dog-run"),
        ("a --where lr", "--where takes NAME=VALUE"),
        ("a --where replay-ration=1", "the nearest are replay_ratio"),
        ("a --where lr=3e-4 lr=1", "no run has lr=1; there is 0.0003"),
        ("a --out a", "holds the results of full.train"),
        ("a --out theirs", "holds a curves.csv of unknown origin"),
        ("many.csv", "101 methods, and a report holds 100"),
    ],
)
def test_bad_input_exits_with_its_cause_and_writes_nothing(words, cause, capsys):
    run_folder("a", "a", {0: [0, 1, 2]})
    Path("empty").mkdir()
    write("theirs/curves.csv", TIDY)
    write("many.csv", TIDY + "".join(f"{n},dog-run,1,,0,0,0\n" for n in range(100)))
    with pytest.raises(SystemExit) as stop:
        report.main(words.split())
    assert stop.value.code == 2 and cause in capsys.readouterr().err
    assert not Path("runs").exists() and Path("theirs/curves.csv").read_text() == TIDY


def test_a_report_replaces_its_own_files_and_does_not_read_them(monkeypatch):
    monkeypatch.setattr(plots, "save", lambda figure, path: path.write_bytes(b""))
    monkeypatch.setattr("mvp.lab.reports.typeset.save_pdf", lambda _, path, __: path.touch())
    run_folder("runs/a", "a", {0: [0, 1, 2]})
    run_folder("runs/b", "b", {0: [0, 1, 2]})
    report.main(["runs"])
    assert Path("runs/report/improvement.pdf").exists() and load("runs").notes == []
    report.main(["runs/a"])
    assert not Path("runs/report/improvement.pdf").exists()
    write("runs/report/improvement.png", "mine")
    with pytest.raises(SystemExit):
        report.main(["runs"])
    assert Path("runs/report/improvement.png").read_text() == "mine"
