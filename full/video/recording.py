"""From a run's folder to a video file."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from full.envs import opengl
from full.envs.tasks import TASKS
from full.runs.actors import chosen_method, describe_recorded, load_recorded
from full.runs.resources import task_sizes
from full.runs.trained import load_trained
from full.video.film import Ending, Shot, film
from full.video.flags import Command
from mvp.lab.commands import cli
from mvp.lab.commands.console import progress_bar, say, warn
from mvp.lab.reading.sources import RECORDED
from mvp.lab.reports.video import Video
from mvp.settings import InputError, require


def watch(command: Command) -> Path:
    """Make the video, and give its path."""
    given = str(command.run)
    if given.startswith(RECORDED):
        require(not command.algorithm, f"--algorithm names your own file, and {given} needs none")
        name = chosen_method(given, command.method)
        trained = load_recorded(given, command.seed, name)
        say(describe_recorded(given, name))
        folder = Path("runs", "watch", given.removeprefix(RECORDED))
    else:
        require(not command.method, f"--method is for recorded:NAME, and {given} is a folder")
        folder, name = Path(given), "policy"
        trained = load_trained(folder, command.seed, command.algorithm, command.task)
    mark = f"Primacy Lab full.watch {trained.origin}"
    path = command.path(folder, f"{name}-seed-{trained.seed}", mark)
    # Only the fields of Video, since the other process cannot import a script's own class.
    video = cli.override(Video(), vars(command))
    shot = Shot(trained, video, command.seconds, command.camera, backend_for(trained.config.task))
    ending = record(shot, path, mark)
    if not ending.finite:
        warn(f"seed {trained.seed} has gone NaN, so it acts with zeros")
    say(
        f"Seed {trained.seed} after {trained.steps:,} steps of {trained.config.task}: return "
        f"{ending.reward:.1f} in the {ending.steps:,} steps filmed."
    )
    say(f"The video is {path} ({path.stat().st_size / 1000:,.0f} kB).")
    return path


def backend_for(task: str) -> str | None:
    """A Gymnasium task may draw without OpenGL."""
    backend = opengl.working_backend()
    if backend is None and task in TASKS:
        task_sizes(task)  # if dm_control itself is what is missing, this says so
        raise InputError(opengl.what_to_install())
    return backend


def record(shot: Shot, path: Path, mark: str) -> Ending:
    endings: list[Ending] = []
    with closing(film(shot)) as messages:
        most = next(messages)
        shot.video.require_fit(path, most)

        def frames() -> Iterator[np.ndarray]:
            with progress_bar("filming") as bar:
                for count, message in enumerate(messages, start=1):
                    bar.update(min(count / most, 1) - bar.n)
                    if isinstance(message, Ending):
                        endings.append(message)
                    else:
                        yield message

        shot.video.write(path, frames(), mark)
    return endings[0]
