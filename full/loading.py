"""An algorithm's file: where it is, its `Settings` and its `Agent`."""

import importlib
import sys
from pathlib import Path
from typing import Any

from mvp.lab.grid import suggest
from mvp.plugins import Plugin, load_file
from mvp.settings import require

FOLDER = Path(__file__).parent / "algorithms"
NAMES = tuple(sorted(file.stem for file in FOLDER.glob("[a-z]*.py")))


class AlgorithmFile(Plugin):
    """A user's algorithm. Labels and config.json show it by its file's name."""

    def __str__(self) -> str:
        return self.path.name


Algorithm = str | AlgorithmFile


def find(algorithm: Any) -> Algorithm:
    """Returns the algorithm that the user wrote: one of `NAMES`, or a path."""
    if isinstance(algorithm, AlgorithmFile) or algorithm in NAMES:
        return algorithm
    text = str(algorithm)
    require(
        text.endswith(".py"),
        f"--algorithm takes a name or FILE.py, not {text!r}; {suggest(text.lower(), NAMES)}",
    )
    path = Path(text).expanduser().resolve()
    require(path.is_file(), f"--algorithm: there is no file {text}")
    return AlgorithmFile(path, "Agent")


def defining(settings: type) -> Algorithm:
    """Returns the algorithm whose file defines this class."""
    package, _, name = settings.__module__.rpartition(".")
    if package == "full.algorithms":
        return name
    file = getattr(sys.modules.get(settings.__module__), "__file__", None)
    require(file and name != "__main__", "put Settings and Agent in a file: algorithm='FILE.py'")
    return find(file)


def agent_class(algorithm: Algorithm) -> Any:
    return _class("Agent", algorithm)


def settings_class(algorithm: Algorithm) -> Any:
    return _class("Settings", algorithm)


def _class(name: str, algorithm: Algorithm) -> Any:
    """A user's file is read again if it has changed."""
    if isinstance(algorithm, str):
        module = importlib.import_module(f"full.algorithms.{algorithm}")
    else:
        module = load_file(algorithm.path, refresh=True)
    found = getattr(module, name, None)
    require(isinstance(found, type), f"{algorithm} defines no class {name}")
    return found
