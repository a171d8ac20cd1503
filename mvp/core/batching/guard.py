"""A fast path may stand in for code only while that code is unedited.

Otherwise a student could edit `OFN.forward` and see no effect, since the fast paths hold their own
version of it. After an edit, the code runs as it is written.
"""

import ast
import importlib
import inspect
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, ModuleType
from typing import Any

from torch import nn

from mvp.core.nets import OFN, Ensemble, Network
from mvp.released import is_as_released

# What every algorithm's update passes through, beside its own file and its tier's loop.
CORE = (
    "mvp.core.nets",
    "mvp.core.optim",
    "mvp.core.samplers",
    "mvp.core.seeding",
    "mvp.core.state",
    "mvp.core.batching.layers",
    "mvp.core.batching.stack",
)
# The body of each `forward` that layers.py and stack.py were written to match.
KNOWN: dict[type[nn.Module], str] = {
    OFN: "return nn.functional.normalize(features, dim=-1, eps=self.FLOOR)",
    Network: "return super().forward(torch.cat(inputs, dim=-1))",
    Ensemble: "return torch.stack([member(*inputs) for member in self])",
}


def is_unchanged(module: nn.Module) -> bool:
    """Whether this module, apart from its children, computes what its class is known to."""
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
    if any(hooks) or "forward" in vars(module):
        return False
    known = (kind for kind in KNOWN if isinstance(module, kind))
    return all(_body(kind.forward) == KNOWN[kind] for kind in known)


def is_unedited(*modules: str) -> bool:
    """Whether these modules are as they were released, both on disk and in this process.

    Comments, docstrings and layout do not count.
    """
    return all(
        is_as_released(name) and _runs_its_file(importlib.import_module(name)) for name in modules
    )


def _runs_its_file(module: ModuleType) -> bool:
    """False if a notebook or a script has replaced one of its functions, imports or constants."""
    source = inspect.getsource(module)
    if any(vars(module).get(name) != value for name, value in _names(source).items()):
        return False
    for code in _functions(source):
        found: Any = module
        for name in code.co_qualname.split("."):
            found = inspect.getattr_static(found, name, None)
        found = getattr(found, "fget", None) or getattr(found, "func", found)  # of a property
        while _is_known_decorator(found):
            found = found.__wrapped__
        if _without_line_numbers(getattr(found, "__code__", None)) != code:
            return False
    return True


@cache
def _names(source: str) -> dict[str, Any]:
    """What a module's imports and its constants of plain numbers give to its names."""
    lines = [line for line in ast.parse(source).body if _imports_or_names_numbers(line)]
    names: dict[str, Any] = {}
    exec(compile(ast.Module(lines, []), "", "exec"), {}, names)
    return names


def _imports_or_names_numbers(line: ast.stmt) -> bool:
    if isinstance(line, ast.Assign):
        parts = getattr(line.value, "elts", [line.value])
        return all(isinstance(part, ast.Constant) for part in parts)
    return isinstance(line, ast.Import | ast.ImportFrom)


def _without_line_numbers(code: Any) -> Any:
    """A new comment moves the lines of the file, and not those of the loaded function."""
    if not isinstance(code, CodeType):
        return code
    constants = tuple(map(_without_line_numbers, code.co_consts))
    return code.replace(co_firstlineno=1, co_linetable=b"", co_consts=constants)


def _is_known_decorator(function: Any) -> bool:
    """Such as `cache` or `torch.no_grad()`. A user's own wrapper is an edit."""
    home = getattr(function, "__globals__", {}).get("__name__", "functools")
    return hasattr(function, "__wrapped__") and home.startswith(
        ("functools", "contextlib", "torch.")
    )


@cache
def _functions(source: str) -> list[CodeType]:
    module = compile(source, "", "exec", dont_inherit=True)
    return [*_functions_in(_without_line_numbers(module))]


def _functions_in(code: CodeType) -> Iterator[CodeType]:
    """The functions of a module or a class, and the methods of its classes."""
    for part in code.co_consts:
        # Python makes functions of its own for comprehensions and, from 3.14 on, annotations.
        if isinstance(part, CodeType) and not part.co_name.startswith(("<", "__annotate")):
            yield from [part] if part.co_flags & inspect.CO_NEWLOCALS else _functions_in(part)


@cache
def _body(function: Callable[..., Any]) -> str | None:
    """Without comments, layout or a docstring. None if that cannot be told."""
    try:
        (node,) = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body
    except (AttributeError, OSError, SyntaxError, ValueError):
        return None
    if not isinstance(node, ast.FunctionDef) or node.decorator_list:
        return None
    parts = [*node.args.defaults, *node.body[bool(ast.get_docstring(node)) :]]
    return "\n".join(map(ast.unparse, parts))
