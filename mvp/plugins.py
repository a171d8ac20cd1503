"""A function or class of the user's, named on the command line as FILE.py:NAME."""

import os
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from mvp.errors import InputError, require

MODULE_PREFIX = "plugin_"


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
        load_file(plugin.path, refresh=True)
        require(callable(plugin.function), f"{file} defines no function {name!r}")
        return plugin

    @property
    def function(self) -> Any:
        return getattr(load_file(self.path), self.name, None)

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}"


_LOADED: dict[Path, tuple[bytes, ModuleType]] = {}


def load_file(path: Path, refresh: bool = False) -> ModuleType:
    """Runs a user's file once in each process, or with `refresh` again if it has changed."""
    if path not in _LOADED or (refresh and _LOADED[path][0] != path.read_bytes()):
        source, module = (
            path.read_bytes(),
            ModuleType(f"{MODULE_PREFIX}{zlib.crc32(bytes(path)):x}"),
        )
        module.__file__, sys.modules[module.__name__] = str(path), module
        find_neighbours(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"{path.name} failed to load: {cause}") from error
        # Another process cannot import this module, so its classes must travel there whole.
        cloudpickle.register_pickle_by_value(module)
        _LOADED[path] = source, module
    return _LOADED[path][1]


def find_neighbours(path: Path) -> None:
    """Let a user's file import the files beside it, as a script can."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))


def relative(path: Path, folder: Path) -> str:
    """Returns a path as a file in `folder` stores it, which does not name the home folder."""
    path, folder, home = path.resolve(), folder.resolve(), Path.home().resolve()
    if path.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    same_drive = path.anchor == folder.anchor
    return (Path(os.path.relpath(path, folder)) if same_drive else path).as_posix()


def located(stored: str, folder: Path) -> Path:
    """Returns the path that `relative` stored in `folder`."""
    # Unlike Path.expanduser, this does not raise for an unknown user.
    return (folder.resolve() / os.path.expanduser(stored)).resolve()  # noqa: PTH111
