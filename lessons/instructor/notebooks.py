"""A notebook is a lesson's text around one of its scripts. None is kept by hand."""

import re
from string import Template
from typing import Any

from lessons.course import HOME, INSTRUCTOR, Lesson
from lessons.grading.written import relinked
from mvp.errors import InputError, install_extra

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
RESULTS = "## What happens"  # the script goes before this heading, so that it gives nothing away


def notebook(lesson: Lesson, tier: str) -> str:
    try:
        import jupytext
    except ImportError:
        raise InputError(f"notebooks need jupytext. {install_extra('teaching')}") from None
    from nbformat.v4 import new_code_cell, new_markdown_cell

    script = (lesson.folder / f"{tier}.py").read_text(encoding="utf-8")
    # With no command line, the size is chosen where the student can see it.
    script = re.sub(r"(= Lab\(.*)\)\n", r'\1, size="laptop")  # or colab, paper\n', script, count=1)
    made: Any = jupytext.reads(script, fmt="py:percent")
    before, heading, after = _text(lesson).partition(RESULTS)
    made.cells = [
        new_code_cell(_first_cell(tier)),
        new_markdown_cell(before),
        *made.cells,
        new_markdown_cell(heading + after),
    ]
    made.metadata = {"kernelspec": KERNEL}
    return str(jupytext.writes(made, fmt="ipynb"))


def _first_cell(tier: str) -> str:
    needed, installs = ["torch", "tyro", "gymnasium", "filelock", "pandas", "scipy"], [["-e", "."]]
    if tier == "control":
        # dm_control alone, because it asks for labmaze, which Colab's Python cannot install.
        project = (HOME.parent / "pyproject.toml").read_text(encoding="utf-8")
        needed.append("dm_control")
        installs = [
            ["-e", ".[physics]"],
            ["--no-deps", re.findall(r"dm_control==[\d.]+", project)[0]],
        ]
    template = Template((INSTRUCTOR / "first_cell.txt").read_text(encoding="utf-8"))
    return template.substitute(needed=needed, installs=installs).strip()


def _text(lesson: Lesson) -> str:
    """Without the plots, which the notebook makes. The diagrams stay."""
    text = lesson.text.read_text(encoding="utf-8")
    return relinked(re.sub(r"!\[.*\]\(.*\.png\)\n", "", text), lesson)
