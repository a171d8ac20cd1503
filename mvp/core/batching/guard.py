"""A batched network may stand in for a module only while that module's source is unchanged.

Otherwise a student could edit `OFN.forward` and see no effect, since the fast paths hold their own
version of it. After an edit, each run's network runs as the ordinary module that it is.
"""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from torch import nn

from mvp.core.nets import OFN, Ensemble, Network

# The body of each `forward` that layers.py, backprop.py and stack.py were written to match.
KNOWN = {
    OFN: "return nn.functional.normalize(features, dim=-1, eps=self.FLOOR)",
    Network: "return super().forward(torch.cat(inputs, dim=-1))",
    Ensemble: "return torch.stack([member(*inputs) for member in self])",
}


def is_unchanged(module: nn.Module) -> bool:
    """Whether this module, apart from its children, computes what its class is known to."""
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
    if any(hooks) or "forward" in vars(module):
        return False
    kind = type(module)
    return kind not in KNOWN or _body(kind.forward) == KNOWN[kind]


def fingerprint(functions: Iterable[Callable[..., Any]]) -> str:
    """It changes when the code of any of these does, but not with comments or layout."""
    bodies = [_body(inspect.unwrap(function), decorated=True) for function in functions]
    return hashlib.sha256(repr(bodies).encode()).hexdigest()[:16]


@cache
def _body(function: Callable[..., Any], decorated: bool = False) -> str | None:
    """Without comments, layout or a docstring. None if that cannot be told."""
    try:
        (node,) = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body
    except (AttributeError, OSError, SyntaxError, ValueError):
        return None
    if not isinstance(node, ast.FunctionDef) or (node.decorator_list and not decorated):
        return None
    # Decorators and default arguments count as code.
    parts = [*node.decorator_list, *node.args.defaults, *node.body[bool(ast.get_docstring(node)) :]]
    return "\n".join(map(ast.unparse, parts))
