"""The learning code as it was released, so that a user's edit can be told from an upgrade.

released.json has a hash of each file that decides what a run learns. An upgrade replaces the files
and that list together, and an edit changes only a file. To release changed learning code, write
the list again with `python -m mvp.released`.
"""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
LIST = ROOT / "mvp" / "released.json"
LAKE_CODE = ("mvp.core", "mvp.lake", "mvp.config", "mvp.dqn", "mvp.training")
CONTROL_CODE = ("mvp.core", "full.agent", "full.control", "full.envs", "full.training")


def is_as_released(module: str) -> bool:
    """Whether this module of the learning code, or all of this package, is unedited."""
    now = hashes([module])
    return bool(now) and not edits(now)


def edits(files: dict[str, str]) -> dict[str, str]:
    """Returns those of these files and hashes that the release does not have."""
    return {name: found for name, found in files.items() if released().get(name) != found}


@cache
def released() -> dict[str, str]:
    return dict(json.loads(LIST.read_bytes()))


def hashes(modules: Iterable[str]) -> dict[str, str]:
    return {name: source_hash(file.read_bytes()) for name, file in files_of(modules).items()}


def files_of(modules: Iterable[str]) -> dict[str, Path]:
    """Returns the files of these modules and packages of ours, by names such as mvp/dqn.py."""
    places = [ROOT.joinpath(*module.split(".")) for module in modules]
    found = [file for one in places for file in (one.with_suffix(".py"), *one.rglob("[!.]*.py"))]
    return {file.relative_to(ROOT).as_posix(): file for file in sorted(found) if file.is_file()}


@cache
def source_hash(source: bytes) -> str:
    """Hashes the code without its comments, docstrings and layout, which decide nothing."""
    return hashlib.sha256(ascii(_as_lists(without_docstrings(source))).encode()).hexdigest()[:16]


def without_docstrings(source: bytes) -> ast.Module:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return tree


def _as_lists(node: Any) -> Any:
    """Unlike `ast.dump`, this leaves out the empty parts that differ between Python's versions."""
    if isinstance(node, ast.JoinedStr):
        return ["f", *(_as_lists(one) for one in node.values if getattr(one, "value", None) != "")]
    if isinstance(node, ast.AST):
        parts = [(name, _as_lists(part)) for name, part in sorted(ast.iter_fields(node))]
        parts = [part for part in parts if part != ("is_lazy", 0)]  # of imports, from Python 3.15
        return [type(node).__name__, *(part for part in parts if part[1] not in (None, []))]
    return [_as_lists(one) for one in node] if isinstance(node, list) else node


def current_list() -> dict[str, str]:
    return hashes([*LAKE_CODE, *CONTROL_CODE, "full.algorithms"])


if __name__ == "__main__":
    LIST.write_text(json.dumps(current_list(), indent=2) + "\n", encoding="utf-8", newline="\n")
