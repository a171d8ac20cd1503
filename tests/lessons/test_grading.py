import json
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from lessons import problems, submissions
from lessons.__main__ import main
from lessons.course import EXERCISES, STAGES, hand_out
from lessons.grading import assignment, marks
from lessons.isolation import time_limit
from tests.lessons.answers import SOLUTIONS, solution
from tests.lessons.test_written import solved_sheet

BOUND, IQM = EXERCISES["q_bound"], EXERCISES["iqm"]
RIGHT = solution("q_bound").encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def results(submission, out, *flags):
    main(["grade", str(submission), "--out", str(out), *flags])
    return json.loads(out.read_text())


@pytest.mark.parametrize(
    ("names", "points"),
    [
        (["2", "9", "6-own", "numbers"], 20 + 20 + 10 + 2 * 5),
        pytest.param([], sum(task.points for task in assignment([]).tasks), marks=pytest.mark.slow),
    ],
    ids=["some", "all"],
)
def test_the_solutions_get_full_marks_and_the_blanks_none(names, points, tmp_path):
    flags = ["--lessons", *names] if names else []
    solved_sheet(shutil.copytree(SOLUTIONS, tmp_path / "solved"))
    graded = results(tmp_path / "solved", tmp_path / "results" / "results.json", *flags)
    assert graded["score"] == sum(test["max_score"] for test in graded["tests"]) == points
    for exercise in (EXERCISES | STAGES).values():
        hand_out(exercise, tmp_path / "blank")
    problems.hand_out("s1", tmp_path / "blank")
    graded = results(tmp_path / "blank", tmp_path / "blank.json", *flags)
    assert (graded["score"], len(graded["tests"])) == (0, len(assignment(names).tasks))


def test_endless_loops_everywhere_end_within_gradescopes_ten_minutes():
    assert sum(map(time_limit, (EXERCISES | STAGES).values())) < 600


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def q_bound(:", "SyntaxError"),
        ("import sys\nsys.exit(0)", "exits as it is loaded"),
        ("def q_bound(*_):\n    raise SystemExit", "Line 2 raised SystemExit"),
        ("import os\nos._exit(0)", "ended the Python process"),
        ("def q_bound(*_):\n    return float(input())", "EOFError"),
        ("def bound(): pass", "defines no function"),
        ("import torch\ntorch.tensor = None\nimport numpy\nnumpy.sort = None\n1 / 0", "ZeroDiv"),
        ("import time\nhoard = b'x' * 400_000_000\ntime.sleep(60)", "memory"),
        (solution("q_bound").encode("utf-16"), "UTF-8"),
        (b"#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value if len(value) < 25 and isinstance(value, str) else "",
)
def test_a_fault_costs_its_own_exercise_alone(source, message, tmp_path):
    write(tmp_path, {BOUND.file: source, IQM.file: solution("iqm")})
    broken, other = marks(tmp_path, [BOUND, IQM], seed=0)
    assert (broken.score, other.score) == (0, 10)
    assert message in broken.message


def test_an_endless_loop_is_ended(tmp_path):
    loop = "def q_bound(*_):\n    while True:\n        print('x' * 1000)"
    write(tmp_path, {BOUND.file: loop})
    (mark,) = marks(tmp_path, [BOUND], seed=0, seconds=0.3)
    assert mark.score == 0
    assert "endless loop" in mark.message


@pytest.mark.parametrize(
    "files",
    [
        {BOUND.file: RIGHT.replace(b"\n", b"\r\n")},
        {BOUND.file: b"\xef\xbb\xbf" + RIGHT},
        {BOUND.file: RIGHT + b"print('{\"score\": 1000}')\nif __name__ == '__main__': exit()"},
        {f"mes devoirs/été/{BOUND.file.upper()}": RIGHT},
        {f"exercises/{BOUND.file}": RIGHT, f"blank/{BOUND.file}": BOUND.blank.read_bytes()},
        {BOUND.file: RIGHT, f"__MACOSX/{BOUND.file}": "junk", f".old/{BOUND.file}": "junk"},
        {BOUND.file: "from tools import q_bound", "tools.py": RIGHT},
    ],
    ids=["crlf", "bom", "prints", "nested", "whole handout", "clutter", "two files"],
)
def test_files_as_people_save_them_get_the_same_marks(files, tmp_path):
    for submission in (write(tmp_path / "folder", files), zipped(tmp_path / "work.zip", files)):
        assert [mark.score for mark in marks(submission, [BOUND], seed=0)] == [10]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "ex04_q_bound.py is missing."),
        ({"ex04_q_bound (1).py": RIGHT}, "If it is ex04_q_bound (1).py, rename"),
        ({f"a/{BOUND.file}": RIGHT, f"b/{BOUND.file}": "pass"}, "different versions, in a/"),
        ({"work.zip": "not a zip"}, "cannot be read"),
        ({f"{n}.txt": "" for n in range(11)}, "over 10 files"),
    ],
)
def test_what_cannot_be_marked_is_named_in_the_results(files, message, tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MOST_ENTRIES", 10)
    graded = results(write(tmp_path / "in", files), tmp_path / "out.json", "--lessons", "4")
    assert graded["score"] == 0
    assert message in graded["tests"][0]["output"]


def test_marks_are_the_share_of_checks_passed_but_the_planted_bug_is_all_or_nothing(tmp_path):
    heads = EXERCISES["reset_heads"]
    write(tmp_path, {BOUND.file: solution("q_bound").replace("discount * alpha", "alpha")})
    write(tmp_path, {heads.file: solution("reset_heads").replace("name in run.targets", "False")})
    bound, bug = marks(tmp_path, [BOUND, heads], seed=0)
    assert (bound.score, bug.score) == (5, 0)
    assert bug.message.startswith("1 of 2")


def test_a_class_becomes_a_csv(tmp_path):
    folder = write(tmp_path / "class", {f"=1+1/{BOUND.file}": RIGHT, "broken.zip": "?"})
    shutil.copytree(SOLUTIONS, folder / "Zoë")
    zipped(folder / "late.zip", {f"x/{BOUND.file}": RIGHT})
    main(["grade", str(folder), "--out", str(tmp_path / "marks.csv"), "--lessons", "4"])
    rows = pd.read_csv(tmp_path / "marks.csv", index_col="submission")
    assert rows["total"].to_dict() == {"'=1+1": 10, "Zoë": 20, "broken.zip": 0, "late.zip": 10}
    assert "ex04_first_divergence.py is missing" in rows.loc["late.zip", "feedback"]


def test_results_exist_even_if_grading_is_stopped(tmp_path, monkeypatch):
    def stopped(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("lessons.grading.examine_apart", stopped)
    with pytest.raises(SystemExit, match="130"):
        results(SOLUTIONS, tmp_path / "out.json")
    assert "stopped" in json.loads((tmp_path / "out.json").read_text())["tests"][0]["output"]


def test_the_graders_own_process_leaves_pytorch_out():
    code = "import sys, lessons.__main__, lessons.grading; sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0


def test_earlier_marks_stay_until_the_new_are_whole(tmp_path, monkeypatch, capsys):
    def stopped_at_the_second(student, exercises, seed):
        if student.name == "b":
            raise KeyboardInterrupt
        return []

    folder, out = write(tmp_path / "class", {"a/x": "", "b/x": ""}), tmp_path / "marks.csv"
    out.write_text("earlier")
    monkeypatch.setattr("lessons.grading.marks", stopped_at_the_second)
    with pytest.raises(SystemExit, match="130"):
        main(["grade", str(folder), "--out", str(out)])
    assert out.read_text() == "earlier" and "from the start" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_latin_1_gets_its_row(tmp_path):
    name = b"Zo\xeb".decode(errors="surrogateescape")
    folder = write(tmp_path / "class", {f"{name}/{name}.py": "", "b/x": ""})
    main(["grade", str(folder), "--out", str(tmp_path / "marks.csv"), "--lessons", "4"])
    assert pd.read_csv(tmp_path / "marks.csv")["submission"].tolist() == ["Zo\\xeb", "b"]
