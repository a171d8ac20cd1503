"""A hash of the code that learns, so that a run made by other code is never reused."""

import ast
import hashlib
import importlib.util
import site
import sys
import sysconfig
import time
import uuid
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
from torch import Tensor, nn

from mvp.lab.commands.console import warn_once
from mvp.lab.commands.naming import digest, own_code
from mvp.plugins import Plugin

_IMPORTED = time.time()
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def code_hash(modules: Iterable[str], config: Any) -> str:
    """Of these modules and packages, and of the user's own functions in `config`."""
    files = [file for name in modules for file in _files(name)]
    if any(_IMPORTED < file.stat().st_mtime <= time.time() for file in files):
        return _unknowable()
    return digest([_source(file.read_bytes()) for file in files], own_code_hash(config))


def own_code_hash(config: Any) -> str:
    return digest(_outline(own_code(config), {}))


def _files(name: str) -> list[Path]:
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.origin is not None
    origin = Path(spec.origin)
    return sorted(origin.parent.rglob("*.py")) if origin.name == "__init__.py" else [origin]


@cache
def _source(content: bytes) -> str:
    """The code without its comments, docstrings and layout, which decide nothing."""
    tree = ast.parse(content)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return digest(ast.unparse(tree))


def _unknowable() -> str:
    """Which version is loaded cannot be told, so this hash matches no other."""
    warn_once(
        "the learning code was edited after Python loaded it; restart for runs to be reusable"
    )
    return uuid.uuid4().hex


def _outline(value: Any, seen: dict[int, Any]) -> Any:
    """Plain data that changes when `value`, or anything of the user's that it uses, does."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, set | frozenset):
        return sorted(digest(_outline(item, {**seen})) for item in value)
    if isinstance(value, tuple):
        return [_outline(item, seen) for item in value]
    if id(value) in seen:
        return "seen above"
    seen[id(value)] = value  # held, so that its id is not given to another object
    parts = _parts(value)
    return _opaque(value) if parts is None else [_outline(part, seen) for part in parts]


def _parts(value: Any) -> Iterable[Any] | None:
    match value:
        case list():
            return value
        case dict():
            return value.items()
        case Plugin():
            return _source(value.path.read_bytes()), value.function
        case partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return value.fget, value.fset
        case CodeType():
            return value.co_code, value.co_consts, value.co_names
        case Tensor():
            return [_opaque(value.detach().cpu().double().numpy())]
        case ModuleType():
            return _public(value) if _is_users(value.__name__) else [value.__name__]
        case FunctionType() | type() if not _is_users(value.__module__):
            return value.__module__, value.__qualname__
        case FunctionType():
            used = [(name, value.__globals__.get(name)) for name in _names(value.__code__)]
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            return _bare(value), value.__defaults__, value.__kwdefaults__, closure, used
        case type():
            return value.__bases__, _public(value)
    if isinstance(value, nn.Module) or _is_users(type(value).__module__):
        return (type(value), vars(value)) if hasattr(value, "__dict__") else None
    return None


def _bare(function: FunctionType) -> CodeType:
    """Its code without the words of its docstring, which Python keeps as the first constant."""
    code = function.__code__
    if function.__doc__ is None or code.co_consts[:1] != (function.__doc__,):
        return code
    return code.replace(co_consts=("docstring", *code.co_consts[1:]))


def _public(owner: Any) -> list[tuple[str, Any]]:
    """Without Python's own bookkeeping, which holds file names and line numbers."""
    return [
        (name, item)
        for name, item in vars(owner).items()
        if isinstance(item, FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _names(code: CodeType) -> list[str]:
    inner = [
        name for const in code.co_consts if isinstance(const, CodeType) for name in _names(const)
    ]
    return [*code.co_names, *inner]


def _is_users(module: str | None) -> bool:
    """A script, a notebook or a file of the user's, and not a library or this project."""
    if module == "__main__":
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    ours = (module or "").partition(".")[0] in ("mvp", "full")
    return bool(file) and not ours and not str(file).startswith(_INSTALLED)


def _opaque(value: Any) -> str:
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    except Exception:  # locks, pointers and open files each refuse in a way of their own
        return uuid.uuid4().hex
