"""What decides a run's result: its settings, and the code that learns. And what it ran on."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import inspect
import json
import pickle
import platform
import re
import uuid
from collections.abc import Collection, Iterable
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import cloudpickle
import torch

from mvp.lab.plugins import Plugin

LIBRARIES = {"primacy-lab", "torch", "numpy", "gymnasium", "dm_control", "mujoco"}


def plain(value: Any) -> Any:
    """A setting as JSON holds it."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, Plugin):
        return str(value)
    if isinstance(value, partial):
        given = [*map(repr, value.args), *(f"{k}={v!r}" for k, v in value.keywords.items())]
        return f"{plain(value.func)}({', '.join(given)})"
    return getattr(value, "__name__", type(value).__name__) if callable(value) else value


def text(value: Any) -> str:
    """A setting as a person types it."""
    if isinstance(value, tuple | list):
        return ",".join(map(text, value))
    return f"{value:.10g}" if isinstance(value, float) else str(plain(value))


def describe(config: Any) -> dict[str, Any]:
    return {spec.name: plain(getattr(config, spec.name)) for spec in fields(config)}


def departures(config: Any, base: Any, ignore: Collection[str] = ()) -> list[str]:
    """Each setting that differs from `base`, as a word or as name=value."""
    words = []
    for spec in fields(config):
        name, value = spec.name.replace("_", "-"), getattr(config, spec.name)
        if spec.name not in ignore and value != getattr(base, spec.name):
            switch = name if value else f"no-{name}"
            words.append(switch if isinstance(value, bool) else f"{name}={text(value)}")
    return words


def folder_name(label: str) -> str:
    """A name that every file system takes. Labels that lose characters still stay apart."""
    name = re.sub(r"[^a-z0-9=,.+-]+", "_", label).strip("._")
    reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name)
    if name.replace("_", " ") == label and len(name) <= 100 and not reserved:
        return name
    return f"{name[:80].replace('.', '_')}_{digest(label)[:6]}"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def code_hash(modules: Iterable[str], config: Any) -> str:
    """A hash of these modules and packages, and of the user's own functions in `config`."""
    own = []
    for spec in fields(config):
        value = getattr(config, spec.name)
        own += [item for item in (value if isinstance(value, tuple) else [value]) if callable(item)]
    return digest([_module_hash(name) for name in modules], [_function_hash(fn) for fn in own])


def environment(device: str, precision: str) -> dict[str, Any]:
    return {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "libraries": _versions(),
        "device": device,
        "precision": precision,
        "threads": torch.get_num_threads(),
    }


@cache
def _versions() -> dict[str, str]:
    found = (next(iter(importlib.metadata.distributions(name=n)), None) for n in sorted(LIBRARIES))
    return {library.name: library.version for library in found if library}


@cache
def _module_hash(name: str) -> str:
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.origin is not None
    origin = Path(spec.origin)
    files = sorted(origin.parent.glob("*.py")) if origin.name == "__init__.py" else [origin]
    return digest([_source(file) for file in files])


def _source(file: Path) -> str:
    """The code without its comments and layout, which decide nothing."""
    return ast.unparse(ast.parse(file.read_bytes()))


def _function_hash(function: Any) -> str:
    if isinstance(function, Plugin):
        return digest(function.name, [_source(file) for file in function.files()])
    if isinstance(function, partial):
        return digest(_function_hash(function.func), _pickled((function.args, function.keywords)))
    # Pickling covers closures, and code from a notebook. Code in a module pickles as a name.
    file = getattr(inspect.getmodule(function), "__file__", None)
    in_file = file and file.endswith(".py") and Path(file).is_file()
    return digest(_pickled(function), _source(Path(str(file))) if in_file else "")


def _pickled(value: Any) -> str:
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    except (TypeError, pickle.PicklingError):
        return uuid.uuid4().hex  # it cannot be told from another version, so it is never reused
