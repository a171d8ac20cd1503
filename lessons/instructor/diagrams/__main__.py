"""Draw every diagram of the course as an SVG file, in the shape of a slide."""

from pathlib import Path

import tyro

from lessons.course import HOME
from lessons.instructor.diagrams import agents, electives, measures, values
from lessons.instructor.diagrams.canvas import save

FOLDER = HOME / "diagrams"
DIAGRAMS = {
    draw.__name__: draw
    for module in (agents, values, measures, electives)
    for draw in module.DIAGRAMS
}


def main(out: Path = FOLDER) -> None:
    """
    Args:
        out: The folder for the files.
    """
    out.mkdir(parents=True, exist_ok=True)
    for name, draw in DIAGRAMS.items():
        save(draw(), out / f"{name}.svg")


if __name__ == "__main__":
    tyro.cli(main, prog="python -m lessons.instructor.diagrams", description=__doc__)
