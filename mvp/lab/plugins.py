"""A function or class of the user's, named on the command line as FILE.py:NAME."""

import importlib.util
import sys
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from mvp.settings import InputError, require


@dataclass(frozen=True)
class Plugin:
    """Holds only the path and the name, so each worker process loads the file for itself."""

    path: Path
    name: str

    @classmethod
    def parse(cls, text: str) -> "Plugin":
        file, _, name = text.rpartition(":")
        require(file.endswith(".py") and name, f"write your own code as FILE.py:NAME, not {text!r}")
        plugin = cls(Path(file).expanduser().resolve(), name)
        require(plugin.path.is_file(), f"there is no file {file}")
        module, _ = _load(plugin.path)
        require(callable(getattr(module, name, None)), f"{file} defines no function {name!r}")
        return plugin

    def __call__(self, *args: Any) -> Any:
        return getattr(_load(self.path)[0], self.name)(*args)

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}"

    def files(self) -> list[Path]:
        """The file, and those beside it that it imports."""
        return [self.path, *_load(self.path)[1]]


_NEIGHBOURS: set[Path] = set()


@cache
def _load(path: Path) -> tuple[ModuleType, list[Path]]:
    spec = importlib.util.spec_from_file_location(f"plugin_{zlib.crc32(bytes(path)):x}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    before = set(sys.modules)
    sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
    try:
        # From the source itself: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path.name} failed to load: {type(error).__name__}: {error}") from error
    for name in set(sys.modules) - before:
        file = getattr(sys.modules[name], "__file__", None)
        if file and file.endswith(".py") and Path(file).is_relative_to(path.parent):
            _NEIGHBOURS.add(Path(file))
    own = [
        f for f in _NEIGHBOURS if f.is_relative_to(path.parent) and "site-packages" not in f.parts
    ]
    return module, sorted(own)
