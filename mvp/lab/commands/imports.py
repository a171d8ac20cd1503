"""The files that a piece of the user's code loads, wherever in it the imports are.

They are read from the source and not from `sys.modules`. So they are known before a run starts,
they are the same in every process, and they leave out what other runs in the process have loaded.
"""

import ast
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from mvp.plugins import find_neighbours
from mvp.released import source_hash

File = tuple[str, Path]  # its name as an import sees it, such as robots/arm.py, and its path
OURS = ("mvp", "full", "lessons")
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
LOADERS = re.compile(rb"import_module|__import__|spec_from_file_location|run_path|\bexec\(")
OURS_IF_USED = re.compile(r"full/algorithms/[a-z]|mvp/lake\.py")
MODELS = (".xml", ".urdf", ".yaml", ".yml", ".toml")  # data that a run reads, and does not write
# A run may also write such a file, as a log. So it counts only if the code writes no file.
DATA = (".json", ".csv", ".tsv", ".txt", ".npy", ".npz", ".pt", ".pth", ".pkl", ".h5", ".parquet")
WRITERS = re.compile(
    rb"(save\w*|dump|write\w*|to_csv|to_json|to_pickle|to_parquet|FileHandler|basicConfig)\("
    rb"|(open|File)\(.*['\"][wax][bt+]*['\"]"
)
LARGE = 10_000_000  # bytes; such a file is hashed once, and without holding it in memory


def loaded_files(scripts: Iterable[Path], modules: Iterable[str] = ()) -> set[File]:
    """Returns these scripts, these modules' files, and all of the user's files that they load."""
    waiting = [(script.name, script) for script in scripts]
    for _, script in waiting:
        find_neighbours(script)
    waiting += [file for module in modules for file in _files_of(module)]
    found: set[File] = set()
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(*file)
    writes = any(WRITERS.search(path.read_bytes()) for _, path in found)
    kinds = MODELS if writes else MODELS + DATA
    return found | {data for _, path in found for data in _data_named_in(path, kinds)}


def file_hashes(files: Iterable[File]) -> dict[str, str]:
    """Returns a hash for each name. Files of one name from different folders share an entry."""
    found: dict[str, set[str]] = {}
    for name, path in sorted(files):
        found.setdefault(name, set()).add(file_hash(path))
    return {name: " ".join(sorted(hashes)) for name, hashes in found.items()}


def file_hash(path: Path) -> str:
    if (status := path.stat()).st_size > LARGE:
        return _large_file_hash(path, status.st_size, status.st_mtime_ns)
    source = path.read_bytes()
    if path.suffix == ".py" and _tree(source):
        return source_hash(source)
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:16]


@cache
def _large_file_hash(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def is_library(module: str, file: str | Path) -> bool:
    top = module.partition(".")[0]
    installed = LIBRARY_FOLDERS.intersection(Path(file).parts)
    return bool(installed) or top in OURS or top in sys.stdlib_module_names


def _imported_by(name: str, path: Path) -> Iterator[File]:
    source, package = path.read_bytes(), name.split("/")[:-1]
    for node in ast.walk(_tree(source) or ast.Pass()):
        for module in _modules_named(node, package):
            yield from _files_of(module)
    if LOADERS.search(source):  # it computes what to import, which can be any file beside it
        yield from (("/".join([*package, one.name]), one) for one in path.parent.glob("[!.]*.py"))


def _data_named_in(path: Path, kinds: tuple[str, ...]) -> Iterator[File]:
    """Looks for each name beside this Python file, and in the folders there, such as assets/."""
    for node in ast.walk(_tree(path.read_bytes()) or ast.Pass()):
        if isinstance(node, ast.Constant) and str(node.value).endswith(kinds):
            name = Path(str(node.value)).name
            for place in [path.parent, *path.parent.iterdir()]:
                if os.path.isfile(place / name) and not _holds_results(place):  # noqa: PTH113
                    yield name, place / name


def _holds_results(folder: Path) -> bool:
    record = folder / "config.json"
    return record.is_file() and bool(re.search(rb'"command": "(mvp|full)\.', record.read_bytes()))


def _modules_named(node: ast.AST, package: list[str]) -> list[str]:
    match node:
        case ast.Import():
            return [alias.name for alias in node.names]
        case ast.ImportFrom():
            start = package[: len(package) + 1 - node.level] if node.level else []
            module = [*start, *filter(None, [node.module])]
            return [".".join([*module, alias.name]) for alias in node.names]
        case ast.Constant(str(text)) if re.fullmatch(r"\w[\w.]*:\w+", text):  # an entry point
            return [text.partition(":")[0]]
    return []


def _files_of(module: str) -> Iterator[File]:
    """Yields the files that an import of it runs, without running them."""
    top, *parts = module.split(".")
    try:
        # A script is not counted as a file, so that its list of seeds or methods can change.
        spec = None if top == "__main__" else importlib.util.find_spec(top)
    except (ImportError, ValueError):  # as for a module that was made without an import
        return
    if not spec or not (spec.submodule_search_locations or spec.has_location):
        return
    places = spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]
    for place in map(Path, places):
        for stem in (place.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)):
            for file in filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))):
                name = file.relative_to(place.parent).as_posix()
                if OURS_IF_USED.match(name) or not is_library(top, file):
                    yield name, file


@cache
def _tree(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # Python will say so, if the file is ever imported
        return None
