"""Numba turns the kernels of both tiers into machine code. It needs no C compiler."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic, register_jitable

Array = Any
# Sums may be reordered, but NaN and infinity keep their meaning, since a run may diverge.
OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "afn", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    """Decorates a part of a kernel. It is compiled when a kernel calls it, and not for Python."""
    return register_jitable(no_cfunc_wrapper=True, **OPTIONS)(function)


def _uncounted(_: Any, arguments: Any) -> Any:
    """The same tuple of arrays, without the owners of their memory. Python keeps them alive.

    Numba counts the views of an array that has an owner, which took a fifth of a small update.
    """

    def without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        parts: Any = kind if isinstance(kind, types.BaseTuple) else ()
        for place, part in enumerate(parts):
            entry = without_owners(context, builder, part, builder.extract_value(value, place))
            value = builder.insert_value(value, entry, place)
        return value

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return without_owners(context, builder, arguments, values[0])

    return arguments(arguments), generate


uncounted: Any = intrinsic(_uncounted)


class Cached:
    """The function of a kernel that Python calls. Its machine code is kept on disk."""

    def __init__(self, function: Callable[..., None], *parts: ModuleType) -> None:
        """`parts` are the other modules whose functions it calls."""
        # Numba notices edits only in the function's own file, but it names the cache after this.
        sources = "".join(map(inspect.getsource, (*parts, sys.modules[__name__])))
        function.__qualname__ += hashlib.sha256(sources.encode()).hexdigest()[:8]
        try:
            self._dispatcher = numba.njit(function, cache=True, **OPTIONS)
        except RuntimeError:  # neither this folder nor the user's home can be written to
            self._dispatcher = numba.njit(function, **OPTIONS)

    def __call__(self, *arguments: Any) -> None:
        try:
            self._dispatcher(*arguments)
        except OSError:  # the code is compiled, and there was no room to keep it
            self._dispatcher(*arguments)
        except (EOFError, pickle.UnpicklingError):  # a full disk or a kill has damaged the cache
            self._dispatcher.recompile()  # which empties it
            self._dispatcher(*arguments)
