"""The course: ten lessons, each on the lake and in control.

Examples:

  python -m lessons list

  python -m lessons run 2

  python -m lessons run 2 --tier full --size colab

  python -m lessons check 2

  python -m lessons release autumn --seed 4711

  python -m lessons grade submissions --out marks.csv
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import tyro
from tyro.conf import OmitArgPrefixes

from lessons import course
from lessons.choices import Choices
from mvp.lab.commands.console import say
from mvp.lab.commands.exits import Argv, command
from mvp.settings import require

# Each command imports what it needs. PyTorch takes seconds to load, and memory that the grader
# must leave to the process that runs the student's code.


def list_lessons() -> None:
    """The lessons, their texts and their exercises."""
    for lesson in course.LESSONS:
        say(f"{lesson.number:2}  {lesson.question}")
        say(f"    read   {lesson.folder / 'README.md'}")
        say(f"    write  {', '.join(exercise.file for exercise in lesson.exercises)}")


def run(
    number: int,
    /,
    choices: OmitArgPrefixes[Choices],
    tier: Literal["mvp", "full", "lake", "control"] = "mvp",
) -> None:
    """Run a lesson's script, as far as your exercises allow. The same command resumes it.

    Args:
        number: Of the lesson.
        tier: mvp (or lake) runs lake.py, and full (or control) runs control.py.
    """
    course.lesson(number)
    from lessons.scripts import run_script

    run_script(number, course.TIERS[tier], choices)


def check(number: int, /, exercises: Path = Choices.exercises) -> None:
    """Run the visible checks on your work. The exit status is 1 if any fails.

    Args:
        number: Of the lesson.
        exercises: The folder of your exercise files. A missing file is put there, blank.
    """
    chosen, failed = course.lesson(number).exercises, False
    from lessons.checking import examine

    for exercise in chosen:
        path = course.hand_out(exercise, exercises)
        passed, total, messages = examine(exercise, path)
        say("\n  - ".join([f"{path}: {passed} of {total} checks passed", *messages]))
        failed |= passed < total
    if failed:
        raise SystemExit(1)


def release(folder: Path, /, seed: int = 0, lessons: tuple[int, ...] = ()) -> None:
    """Write FOLDER/handout, with the notebooks, and Gradescope's FOLDER/autograder.zip.

    Args:
        folder: Where they go.
        seed: Yours, for the inputs of the hidden checks.
        lessons: Those that the autograder marks; by default all.
    """
    _require_marking("release", seed, lessons)
    from lessons.instructor.release import release as write

    write(folder, seed, lessons)


def grade(submission: Path, /, out: Path, seed: int = 0, lessons: tuple[int, ...] = ()) -> None:
    """Mark work with the visible and the hidden checks. This runs students' code: use a container.

    Args:
        submission: One student's folder, zip or file. For a CSV, a folder of such folders or zips.
        out: FILE.json for one student, in Gradescope's format; FILE.csv for a class.
        seed: Yours, for the inputs of the hidden checks.
        lessons: Those to mark; by default all.
    """
    _require_marking("grade", seed, lessons)
    from lessons.grading import grade_class, grade_one

    graders = {".json": grade_one, ".csv": grade_class}
    require(out.suffix.lower() in graders, "--out is FILE.json for one student, or FILE.csv")
    require(submission.exists(), f"there is no {submission}")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        graders[out.suffix.lower()](submission, course.exercises_of(lessons), seed, out)
    except KeyboardInterrupt:
        print("Stopped. The same command marks everything again, from the start.", file=sys.stderr)
        raise SystemExit(130) from None


def _require_marking(what: str, seed: int, lessons: Sequence[int]) -> None:
    course.require_instructor(what)
    course.exercises_of(tuple(lessons))
    require(seed >= 0, f"--seed must be at least 0, not {seed}")


@command
def main(argv: Argv) -> None:
    commands: dict[str, Callable[..., None]] = {
        "list": list_lessons,
        "run": run,
        "check": check,
        "release": release,
        "grade": grade,
    }
    tyro.extras.subcommand_cli_from_dict(
        commands, prog="python -m lessons", description=__doc__, args=argv
    )


if __name__ == "__main__":
    main()
