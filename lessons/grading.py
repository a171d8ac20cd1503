"""Marks for one submission, as Gradescope's results.json, or for a class, as a CSV."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from lessons import submissions
from lessons.course import Exercise
from lessons.isolation import SECONDS, examine_apart
from mvp.lab.commands.console import say
from mvp.lab.storage.files import write_csv, write_text
from mvp.settings import InputError, require

MOST_STUDENTS = 2000


class Mark(NamedTuple):
    exercise: Exercise
    score: float
    message: str


def marks(
    submission: Path, exercises: Sequence[Exercise], seed: int, seconds: float = SECONDS
) -> Iterator[Mark]:
    """A mark for every exercise, whatever is wrong with the submission."""
    try:
        found = submissions.entries(submission)
    except InputError as error:
        yield from (Mark(exercise, 0, str(error)) for exercise in exercises)
        return
    for exercise in exercises:
        try:
            yield _mark(found, exercise, seed, seconds)
        except InputError as error:
            yield Mark(exercise, 0, str(error))


def _mark(found: list[submissions.Entry], exercise: Exercise, seed: int, seconds: float) -> Mark:
    entry = submissions.answer(found, exercise)
    # A copy, so that whatever the answer writes or deletes beside itself is not the student's.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for other in submissions.neighbours(found, entry):
            Path(scratch, other.path.name).write_bytes(submissions.read(other))
        path = Path(scratch, exercise.file)
        path.write_bytes(submissions.read(entry))
        passed, total, messages = examine_apart(exercise, path, seed, seconds)
    share = passed // total if exercise.all_or_nothing else passed / total
    message = "\n".join([f"{passed} of {total} checks passed.", *messages])
    return Mark(exercise, round(exercise.points * share, 2), message)


def grade_one(submission: Path, exercises: Sequence[Exercise], seed: int, out: Path) -> None:
    """The file is written first and after each exercise, in case the whole container is stopped."""
    done = {one: Mark(one, 0, "Grading was stopped before this exercise.") for one in exercises}
    _write_results(out, [*done.values()])
    for mark in marks(submission, exercises, seed):
        done[mark.exercise] = mark
        _write_results(out, [*done.values()])
        say(f"{mark.score:5g} / {mark.exercise.points}  {mark.exercise.file}")
    say(f"{_total([*done.values()]):g} of {sum(one.points for one in exercises)}. Wrote {out}")


def grade_class(folder: Path, exercises: Sequence[Exercise], seed: int, out: Path) -> None:
    """Each folder or zip in `folder` is one student's. `out` changes only once all are marked."""
    rows, so_far = [], out.with_name(f"{out.stem}.unfinished.csv")
    for student in _students(folder):
        own = [*marks(student, exercises, seed)]
        lost = [mark for mark in own if mark.score < mark.exercise.points]
        rows.append(
            {
                "submission": _text(student.name),
                "total": _total(own),
                "out_of": sum(one.points for one in exercises),
                **{mark.exercise.name: mark.score for mark in own},
                "feedback": _text(
                    "\n".join(f"{mark.exercise.file}: {mark.message}" for mark in lost)
                ),
            }
        )
        write_csv(so_far, pd.DataFrame(rows))
        say(f"{_total(own):7g}  {_text(student.name)}")
    so_far.replace(out)
    say(f"Wrote {out}")


def _text(words: str) -> str:
    """A file's name need not be UTF-8. Other bytes in it are written out, as in \\xe9."""
    return words.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _students(folder: Path) -> list[Path]:
    layout = "A CSV is for a class: a folder with a folder or a zip for each student"
    require(folder.is_dir(), f"{folder} is not a folder. {layout}")
    inside = sorted(path for path in folder.iterdir() if not submissions.is_clutter(path.name))
    loose = [path.name for path in inside if path.suffix == ".py"]
    require(not loose, f"{folder} holds {''.join(loose[:1])}. {layout}; for one, write a .json")
    students = [path for path in inside if path.is_dir() or path.suffix.lower() == ".zip"]
    require(students, f"{folder} holds no submission. {layout}")
    require(len(students) <= MOST_STUDENTS, f"a class has at most {MOST_STUDENTS:,} submissions")
    for path in inside:
        if path not in students:
            say(f"Left out, as neither a folder nor a zip: {_text(path.name)}")
    return students


def _total(own: Sequence[Mark]) -> float:
    return round(sum(mark.score for mark in own), 2)


def _write_results(out: Path, own: Sequence[Mark]) -> None:
    tests = [
        {
            "name": mark.exercise.file,
            "score": mark.score,
            "max_score": mark.exercise.points,
            "output": mark.message,
            "output_format": "text",  # a student's error message is never taken for HTML
            "visibility": "visible",
        }
        for mark in own
    ]
    write_text(out, json.dumps({"score": _total(own), "tests": tests}, indent=2) + "\n")
