"""Marks for one submission, as Gradescope's results.json, or for a class, as a CSV."""

import json
import math
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from lessons import course, problems, submissions
from lessons.collecting import write_pages
from lessons.course import Exercise, Lesson
from lessons.isolation import examine_apart, time_limit
from lessons.problems import Problem
from lessons.submissions import printable
from mvp.lab.commands.console import say, warn
from mvp.lab.storage.files import write_csv, write_text
from mvp.settings import InputError, require

MOST_STUDENTS = 2000
Task = Exercise | Problem


class Assignment(NamedTuple):
    lessons: list[Lesson]
    tasks: list[Task]


class Mark(NamedTuple):
    task: Task
    score: float
    message: str


def assignment(names: Sequence[str]) -> Assignment:
    """From --lessons. The word `numbers` adds those lessons' questions with personal numbers."""
    lessons = course.lessons_of([name for name in names if name != problems.NAME])
    exercises = [exercise for lesson in lessons for exercise in lesson.exercises]
    if names and problems.NAME not in names:
        return Assignment(lessons, [*exercises])
    asked = [one for one in problems.PROBLEMS if course.lesson(one.lesson) in lessons]
    if set(names) == {problems.NAME}:
        return Assignment([], [*asked])
    return Assignment(lessons, [*exercises, *asked])


def marks(
    submission: Path, tasks: Sequence[Task], seed: int, seconds: float | None = None
) -> Iterator[Mark]:
    """A mark for every task, whatever is wrong with the submission."""
    try:
        found = submissions.entries(submission)
    except InputError as error:
        yield from (Mark(task, 0, str(error)) for task in tasks)
        return
    for task in tasks:
        try:
            if isinstance(task, Problem):
                yield _mark_number(found, task, seed)
            else:
                yield _mark(found, task, seed, seconds or time_limit(task))
        except InputError as error:
            yield Mark(task, 0, str(error))


def _mark_number(found: list[submissions.Entry], problem: Problem, seed: int) -> Mark:
    sheet = _sheet(found)
    require(
        sheet.key == problems.class_key(seed),
        f"{problems.FILE} was made with the handout of another class, or --seed is not the one "
        "that made the handout.",
    )
    solve = getattr(import_module("lessons.instructor.hidden.problems"), problem.name)
    wanted = solve(**problem.numbers(sheet.student, sheet.key))
    right = math.isclose(sheet.answer(problem), wanted, rel_tol=problems.TOLERANCE)
    message = f"The answer is {'right' if right else 'wrong'} for the id {sheet.student}."
    return Mark(problem, problem.points * right, message)


def _sheet(found: list[submissions.Entry]) -> problems.Sheet:
    return problems.read_sheet(submissions.read(submissions.only(found, problems.FILE)))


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


def grade_one(submission: Path, work: Assignment, seed: int, out: Path) -> None:
    """The file is written first and after each exercise, in case the whole container is stopped."""
    done = {one.name: Mark(one, 0, "Grading was stopped before this one.") for one in work.tasks}
    _write_results(out, [*done.values()])
    for mark in marks(submission, work.tasks, seed):
        done[mark.task.name] = mark
        _write_results(out, [*done.values()])
        say(f"{mark.score:5g} / {mark.task.points}  {mark.task.title}")
    say(f"{_total([*done.values()]):g} of {sum(one.points for one in work.tasks)}. Wrote {out}")


def grade_class(folder: Path, work: Assignment, seed: int, out: Path) -> None:
    """Each folder or zip in `folder` is one student's. `out` changes only once all are marked."""
    pages = out.with_name(f"{out.stem}-written")
    students = [one for one in _students(folder) if one.resolve() != pages.resolve()]
    rows, so_far = [], out.with_name(f"{out.stem}.unfinished.csv")
    for student in students:
        own = [*marks(student, work.tasks, seed)]
        lost = [mark for mark in own if mark.score < mark.task.points]
        rows.append(
            {
                "submission": printable(student.name),
                "total": _total(own),
                "out_of": sum(one.points for one in work.tasks),
                **{mark.task.name: mark.score for mark in own},
                "feedback": printable("\n".join(f"{m.task.title}: {m.message}" for m in lost)),
                "student_id": _student_id(student),
            }
        )
        write_csv(so_far, pd.DataFrame(rows))
        say(f"{_total(own):7g}  {printable(student.name)}")
    so_far.replace(out)
    say(f"Wrote {out}")
    _warn_of_shared_ids(rows)
    if work.lessons:
        say(f"Wrote {write_pages(students, work.lessons, pages)}, for the written answers")


def _student_id(submission: Path) -> str:
    try:
        return _sheet(submissions.entries(submission)).student
    except InputError:
        return ""  # the marks of the questions name the cause


def _warn_of_shared_ids(rows: Sequence[dict[str, Any]]) -> None:
    """Whoever copies another student's numbers and answers must copy the id too."""
    for student in sorted({row["student_id"] for row in rows} - {""}):
        names = [row["submission"] for row in rows if row["student_id"] == student]
        if len(names) > 1:
            warn(f"{' and '.join(names)} give the same id in {problems.FILE}: {student}")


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
            say(f"Left out, as neither a folder nor a zip: {printable(path.name)}")
    return students


def _total(own: Sequence[Mark]) -> float:
    return round(sum(mark.score for mark in own), 2)


def _write_results(out: Path, own: Sequence[Mark]) -> None:
    tests = [
        {
            "name": mark.task.title,
            "score": mark.score,
            "max_score": mark.task.points,
            "output": mark.message,
            "output_format": "text",  # a student's error message is never taken for HTML
            "visibility": "visible",
        }
        for mark in own
    ]
    write_text(out, json.dumps({"score": _total(own), "tests": tests}, indent=2) + "\n")
