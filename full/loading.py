"""An algorithm's file: where it is, its `Settings` and its `Agent`.

Every command needs the settings before it can read its flags, and importing PyTorch takes seconds.
So the class `Settings` is run alone, with only those statements of its file that it uses.
"""

import ast
import importlib
from functools import cache
from pathlib import Path
from typing import Any

from mvp.lab.grid import suggest
from mvp.plugins import Plugin, find_neighbours, load_file, run_source
from mvp.settings import InputError, require

FOLDER = Path(__file__).parent / "algorithms"
NAMES = tuple(sorted(file.stem for file in FOLDER.glob("[a-z]*.py")))


class AlgorithmFile(Plugin):
    """A user's algorithm. Labels and config.json show it by its file's name."""

    def __str__(self) -> str:
        return self.path.name


Algorithm = str | AlgorithmFile


def find(algorithm: Any) -> Algorithm:
    """From what the user wrote: one of `NAMES`, or a path."""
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


def agent_class(algorithm: Algorithm) -> Any:
    if isinstance(algorithm, str):
        return importlib.import_module(f"full.algorithms.{algorithm}").Agent
    found = getattr(load_file(algorithm.path, refresh=True), "Agent", None)
    require(callable(found), f"{algorithm} defines no class Agent")
    return found


def settings_class(algorithm: Algorithm) -> Any:
    """Ours are read once. A user's is read again if its file has changed."""
    return _settings(algorithm, None if isinstance(algorithm, str) else algorithm.path.read_bytes())


@cache
def _settings(algorithm: Algorithm, source: bytes | None) -> Any:
    path = FOLDER / f"{algorithm}.py" if isinstance(algorithm, str) else algorithm.path
    if not isinstance(algorithm, str):
        find_neighbours(path)
    try:
        file = ast.parse(source or path.read_bytes(), path.name)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path.name} failed to load: {type(error).__name__}: {error}") from error
    try:
        module = run_source(ast.Module(_needed_for("Settings", file.body), []), path, "settings")
    except InputError:  # it relies on a statement that defines no name, such as sys.path.append
        module = run_source(file, path, "settings")
    found: Any = getattr(module, "Settings", None)
    require(isinstance(found, type), f"{path.name} defines no class Settings")
    # A subclass, since several files may import one Settings.
    return type("Config", (found,), {"ALGORITHM": algorithm, "__module__": "full.config"})


def _needed_for(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """Those that define this name, or a name that one of those uses, and so on."""
    wanted = {name, "*", "annotations"}  # the last two are for `from ... import`
    while True:
        kept = [statement for statement in statements if wanted & _defines(statement)]
        used = {node.id for one in kept for node in ast.walk(one) if isinstance(node, ast.Name)}
        if used <= wanted:
            return kept
        wanted |= used


def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names
