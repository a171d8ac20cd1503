"""An experiment of the user's: some configs from a file or a script, or a preset to vary."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from full.config import Config, preset
from mvp.lab.commands.experiment import SIZES, Experiment
from mvp.lab.commands.sweep_flags import as_arms
from mvp.lab.grid import suggest
from mvp.plugins import load_file
from mvp.settings import require

Methods = Mapping[str, Config] | Sequence[Config]
SEEDS = 3


def experiment(methods: Callable[[str], Methods], name: str, base: str = "default") -> Experiment:
    """`methods` takes a size. Folders are named by how a config departs from the preset `base`."""
    return Experiment(
        name,
        cache(lambda size: as_arms(methods(size), Config, name)),
        dict.fromkeys(SIZES, SEEDS),
        usual=lambda config: preset(base, config.algorithm),
    )


def from_file(text: str, sized: bool) -> Experiment:
    """FILE.py:NAME holds the methods, or is a function of the size that gives them."""
    file, _, name = text.rpartition(":")
    require(file.endswith(".py"), f"write your own experiment as FILE.py:NAME, not {text!r}")
    path = Path(file).expanduser().resolve()
    require(path.is_file(), f"there is no file {file}")
    names = vars(load_file(path, refresh=True))
    require(name in names, f"{file} does not define {name!r}; {suggest(name, [*names])}")
    found = names[name]
    require(callable(found) or not sized, f"--size needs {name} to be a function of the size")
    return experiment(found if callable(found) else lambda _: found, text)


def from_preset(name: str, algorithms: Sequence[Any]) -> Experiment:
    """Each algorithm starts from its own defaults, as it does in full.train."""
    configs = [preset(name, algorithm) for algorithm in algorithms]
    return experiment(lambda _: configs, "the preset", name)
