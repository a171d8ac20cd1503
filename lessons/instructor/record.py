"""Run lessons at laptop size, and keep their figures for the texts and their runs for the shelf.

Run it after changing a script or its settings:

  python -m lessons.instructor.record 4 5
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import tyro
from PIL import Image

from lessons import course
from lessons.choices import Choices
from lessons.runs import SHELF, Runs, recorded_file
from lessons.scripts import run_script
from mvp.lab.storage.files import write_csv

# Those that the scripts show. The rest would make the package several times as large.
COLUMNS = {
    "eval": ["seed", "env_step", "return"],
    "train": [
        *("seed", "env_step", "updates", "q_mean", "q_error", "critic_loss", "second_moment"),
        *("srank", "critic_dormant", "critic_weight_norm_1", "critic_weight_norm_3"),
        *("entropy", "temperature"),
    ],
}
DIGITS, SCALE, COLOURS = 4, 0.6, 48


def main(numbers: tyro.conf.Positional[list[int]], out: Path = Choices.out) -> None:
    """
    Args:
        numbers: Of the lessons.
        out: Where the whole runs go.
    """
    for lesson in map(course.lesson, numbers):
        for tier in ("lake", "control"):
            with TemporaryDirectory() as blank:  # so that the script stops at the student's turn
                made = run_script(lesson.number, tier, Choices(out=out, exercises=Path(blank)))
            keep_figure(made["lab"].folder / "experiment.png", lesson.folder / f"{tier}.png")
            if tier == "control" and "runs" in made:
                keep_runs(made["runs"])


def keep_figure(source: Path, target: Path) -> None:
    with Image.open(source) as image:
        size = round(image.width * SCALE), round(image.height * SCALE)
        small = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    small.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def keep_runs(runs: Runs) -> None:
    SHELF.mkdir(exist_ok=True)
    for name, config in runs.arms.items():
        for table, rows in (("eval", runs.curve), ("train", runs.train)):
            own = rows.loc[rows["method"] == name, COLUMNS[table]]
            write_csv(recorded_file(config, table), own, DIGITS)


if __name__ == "__main__":
    tyro.cli(main, prog="python -m lessons.instructor.record", description=__doc__)
