"""Hashes of the code that decides a run's result: the user's, and any edit of the package."""

import ast
import dis
import hashlib
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import psutil
from gymnasium import Space
from torch import Tensor, nn

from mvp import released
from mvp.errors import require
from mvp.lab.commands.imports import File, file_hash, file_hashes, is_library, loaded_files
from mvp.lab.commands.naming import digest, own_code, plain
from mvp.plugins import MODULE_PREFIX, Plugin, load_file

Names = Callable[[CodeType], list[str]]  # finds the global variables that some code uses
_IMPORTED = time.time()
_AS_LOADED: dict[Path, tuple[Any, str]] = {}  # a module's spec, which a reload replaces, and hash


def code_hash(package: Iterable[str], config: Any) -> str:
    """Returns one hash of these modules of ours, and of the user's code in `config`."""
    return digest(code_hashes(package, own_objects(config)))


def code_hashes(
    package: Iterable[str], objects: Mapping[str, Any], modules: Iterable[str] = ()
) -> dict[str, str]:
    """Returns a hash for each file of these parts of our package, and for all the user's code.

    That is these modules, these plug-ins and other objects, and the files that any of them load.
    """
    scripts = [one.path for one in objects.values() if isinstance(one, Plugin)]
    for script in scripts:
        load_file(script, refresh=True)
    used: dict[int, Any] = {}
    _outline([one for one in objects.values() if not isinstance(one, Plugin)], used)
    modules = [*modules, *(name for one in used.values() for name in _modules_of(one))]
    files = loaded_files(scripts, modules) | {*released.files_of(package).items()}
    for file in files:
        _require_as_loaded(file)
    return file_hashes(files) | object_hashes(objects)


def own_objects(config: Any) -> dict[str, Any]:
    """Returns the user's functions and plug-ins in `config`, each under a name of its own."""
    found: dict[str, Any] = {}
    for item in own_code(config):
        name = f"{plain(getattr(item, 'func', item))}()"
        found[f"{name} {len(found)}" if name in found else name] = item
    return found


def object_hashes(objects: Mapping[str, Any]) -> dict[str, str]:
    """A function in a notebook or a script has no file of its own, so what it uses is hashed."""
    return {k: digest(_outline(v, {})) for k, v in objects.items() if not isinstance(v, Plugin)}


def fits_earlier_hash(record: dict[str, Any], config: Any) -> bool:
    """Checks the `own_code` of a folder that has no `own_files`, as far as that can be done."""
    # That hash is of bytecode, which differs between Python's versions.
    machines = [one for one in record.get("environments", ()) if isinstance(one, dict)]
    versions = {str(one.get("python")).rpartition(".")[0] for one in machines}
    comparable = "own_code" in record and versions == {sysconfig.get_python_version()}
    return not comparable or record["own_code"] == digest(_outline(own_code(config), {}, _names))


def _modules_of(value: Any) -> Iterator[str]:
    """Yields the module that defines this value, or those that this code may import."""
    if isinstance(value, FunctionType | type) and _is_users(value.__module__):
        yield value.__module__
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, CodeType):
        for step in dis.get_instructions(value):
            if step.opname == "IMPORT_NAME":
                yield from (f"{step.argval}.{name}" for name in value.co_names)


def _require_as_loaded(file: File) -> None:
    """Python keeps a module as it was first imported, so after an edit the file is not the code."""
    name, path = file
    module = sys.modules.get(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
    if getattr(module, "__file__", None) != str(path):
        return
    spec, now = getattr(module, "__spec__", None), file_hash(path)
    if path not in _AS_LOADED or _AS_LOADED[path][0] is not spec:
        edited = path not in _AS_LOADED and _edited_since_import(name, path)
        _AS_LOADED[path] = spec, "unknown" if edited else now
    require(
        _AS_LOADED[path][1] == now,
        f"{name} was edited after Python loaded it. Restart Python, or run the command again",
    )


def _edited_since_import(name: str, path: Path) -> bool:
    saved = path.stat().st_mtime
    if name.startswith(("mvp/", "full/")):
        return _IMPORTED < saved <= time.time()
    # An import of the user's file has no record of its time, but it renews the file's bytecode.
    bytecode = Path(cache_from_source(str(path)))
    if sys.dont_write_bytecode or not bytecode.exists():
        return False
    return max(bytecode.stat().st_mtime, psutil.Process().create_time()) < saved <= time.time()


def _globals_read(code: CodeType) -> list[str]:
    """Unlike `_names`, it does not take `self.state` for a notebook's variable `state`."""
    steps = dis.get_instructions(code)
    own = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return [*dict.fromkeys(own), *(name for one in _inner(code) for name in _globals_read(one))]


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for one in _inner(code) for name in _names(one))]


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _outline(value: Any, seen: dict[int, Any], names: Names = _globals_read) -> Any:
    """Plain data that changes when `value`, or anything of the user's that it uses, does."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, set | frozenset):
        return sorted(digest(_outline(item, {**seen}, names)) for item in value)
    if isinstance(value, tuple):
        return [_outline(item, seen, names) for item in value]
    if id(value) in seen:
        return "seen above"
    seen[id(value)] = value  # held, so that its id is not given to another object
    parts = _parts(value, names)
    return _opaque(value) if parts is None else [_outline(part, seen, names) for part in parts]


def _parts(value: Any, names: Names) -> Iterable[Any] | None:
    match value:
        case list():
            return value
        case dict():
            return value.items()
        case Plugin():
            source = ast.unparse(released.without_docstrings(value.path.read_bytes()))
            return digest(source), value.function
        case partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return value.fget, value.fset
        case Space():  # without its random numbers, which change as it is used
            return [repr(value)]
        case CodeType():
            return value.co_code, value.co_consts, value.co_names
        case Tensor():
            return [_opaque(value.detach().cpu().double().numpy())]
        case ModuleType():
            return _public(value) if _is_users(value.__name__) else [value.__name__]
        case FunctionType() | type() if not _is_users(value.__module__):
            return value.__module__, value.__qualname__
        case FunctionType():
            used = [(name, value.__globals__.get(name)) for name in names(value.__code__)]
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


def _is_users(module: str | None) -> bool:
    """A script, a notebook or a file of the user's, and not a library or this project."""
    if module and module.startswith(("__main__", MODULE_PREFIX)):
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return bool(module and file and not is_library(module, file))


def _opaque(value: Any) -> str:
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    except Exception:  # locks, pointers and open files each refuse in a way of their own
        return type(value).__name__
