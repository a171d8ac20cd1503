"""A whole update as compiled code for a CPU, with its gradients.

The update is run once while PyTorch writes down its operations, so an edit to it is traced like any
other line. The compiler, Inductor, then joins all that lies between two matrix products into one
loop of C++. The operations that change weights stay as they are, because Inductor's version of
Adam takes four times as long as PyTorch's own.
"""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import torch
import torch._inductor
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.split_module import split_module

aten: Any = torch.ops.aten
FEWEST = 20  # operations in a part that is worth compiling
# Inductor's patterns would put the bias back into the product.
OPTIONS: dict[str, Any] = {"pattern_matcher": False, "size_asserts": False, "compile_threads": 1}


def compile_whole(step: Callable[[], None]) -> Callable[[], None]:
    """`step` takes no arguments, and changes tensors in place. So does the result."""
    parts = traced_parts(step)
    part: Any
    for name, part in parts.named_children():
        nodes = part.graph.nodes
        if len(nodes) >= FEWEST and not any(node.meta.get("writes") for node in nodes):
            setattr(parts, name, _Compiled(part))
    run = torch.no_grad()(parts.forward)
    run()  # compiling happens in the first call
    return run


def traced_parts(step: Callable[[], None]) -> GraphModule:
    """In turn, a part that only computes, and a part that writes to the lasting tensors."""
    traced = make_fx(lambda: step(), {aten.baddbmm.default: _product_then_bias})()
    _simplify(traced)
    operations = (node for node in traced.graph.nodes if node.op == "call_function")
    turns = groupby(operations, lambda node: node.meta.get("writes", False))
    number = {node: index for index, (_, nodes) in enumerate(turns) for node in nodes}
    return split_module(traced, traced, lambda node: number.get(node, 0), keep_original_order=True)


class _Compiled(torch.nn.Module):
    """A part whose shapes never change, so it needs none of `torch.compile`'s checks."""

    def __init__(self, part: Any) -> None:
        super().__init__()
        self._part = part
        self._code: Any = None

    def forward(self, *inputs: Tensor) -> Any:
        if self._code is None:
            self._code = torch._inductor.compile(self._part, list(inputs), OPTIONS)
        return self._code(*inputs)


def _simplify(traced: GraphModule) -> None:
    """Name each lasting tensor directly, and mark the operations that write to one."""
    graph = traced.graph
    for node in [*graph.nodes]:
        first = node.args[0] if node.args else None
        if node.op == "get_attr":  # the gradients are ordinary operations of the graph by now
            tensor = getattr(traced, node.target)
            delattr(traced, node.target)
            traced.register_buffer(node.target, tensor.detach())
        elif node.target is aten.detach.default:
            node.replace_all_uses_with(first)
        elif any(map(_is_lasting, _written(node))):
            node.meta["writes"] = True
            if isinstance(first, Node) and not node.kwargs.get("out"):
                node.replace_all_uses_with(first)
    graph.eliminate_dead_code()
    traced.recompile()


def _written(node: Node) -> list[Node]:
    schema = getattr(node.target, "_schema", None)
    found: list[Node] = []
    for place, argument in enumerate(schema.arguments if schema else ()):
        if argument.alias_info and argument.alias_info.is_write:
            given = node.args[place] if place < len(node.args) else node.kwargs[argument.name]
            torch.fx.map_arg(given, found.append)
    return found


def _is_lasting(node: Any) -> bool:
    """Whether it was there before the update, or is a view of such a tensor."""
    is_view = getattr(node.target, "is_view", False)
    return node.op == "get_attr" or (is_view and _is_lasting(node.args[0]))


def _product_then_bias(bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """Apart from the product, the bias joins the ReLU's loop. That saves a pass over the output."""
    return torch.bmm(x, weight) + bias
