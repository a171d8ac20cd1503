"""Running a lesson's script."""

from dataclasses import asdict
from typing import Any

from lessons.course import lesson
from lessons.lab import FLAGS, YourTurn
from lessons.runtime.choices import Choices
from mvp.lab.commands.console import say


def run_script(name: int | str, script: str, choices: Choices) -> dict[str, Any]:
    """As far as the student's exercises allow. Returns the script's variables."""
    path = lesson(name).folder / f"{script}.py"
    variables, token = {"__name__": "__main__"}, FLAGS.set(asdict(choices))
    try:
        exec(compile(path.read_bytes(), path, "exec"), variables)
    except YourTurn as turn:
        say(f"\n{turn}")
    finally:
        FLAGS.reset(token)
    return variables
