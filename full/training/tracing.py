"""XQC's whole update as compiled code for a CPU, with its gradients.

The update is run once while PyTorch writes down its operations. The compiler, Inductor, then joins
all that lies between two matrix products into one loop of C++. The operations that change weights
stay as they are, because Inductor's version of Adam takes four times as long as PyTorch's own.
"""

from collections.abc import Callable
from itertools import groupby
from operator import getitem
from typing import Any

import torch
import torch._inductor
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.split_module import split_module
from torch.overrides import TorchFunctionMode

aten: Any = torch.ops.aten
FEWEST = 20  # operations in a part that is worth compiling
# Inductor's patterns would put the bias back into the product.
OPTIONS: dict[str, Any] = {"pattern_matcher": False, "size_asserts": False, "compile_threads": 1}


def compile_whole(step: Callable[[], None]) -> Callable[[], None]:
    """`step` takes no arguments, and changes tensors in place. So does the result."""
    parts = traced_parts(step)
    part: Any
    for name, part in parts.named_children():
        if is_worth_compiling(part):
            setattr(parts, name, _Compiled(part))
    run = torch.no_grad()(parts.forward)
    run()  # compiling happens in the first call
    return run


def is_worth_compiling(part: GraphModule) -> bool:
    nodes = part.graph.nodes
    return len(nodes) >= FEWEST and not any(node.meta.get("writes") for node in nodes)


def traced_parts(step: Callable[[], None]) -> GraphModule:
    """In turn, a part that only computes, and a part that writes to the lasting tensors."""

    def guarded() -> None:
        with _NoReading():
            step()

    traced = make_fx(guarded, SPELLED_OUT)()
    _simplify(traced)
    _postpone_writes(traced)
    operations = (node for node in traced.graph.nodes if node.op == "call_function")
    turns = groupby(operations, lambda node: node.meta.get("writes", False))
    number = {node: index for index, (_, nodes) in enumerate(turns) for node in nodes}
    return split_module(traced, traced, lambda node: number.get(node, 0), keep_original_order=True)


class _NoReading(TorchFunctionMode):
    """A number that leaves its tensor would become a constant. `make_fx` itself refuses `item`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
            raise RuntimeError(f"the update reads a tensor with {func.__name__}")
        return func(*args, **kwargs or {})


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
            changed = node.kwargs.get("out", first)
            if isinstance(changed, Node):
                node.replace_all_uses_with(changed)
    graph.eliminate_dead_code()
    traced.recompile()


def _postpone_writes(traced: GraphModule) -> None:
    """Move each write down to the first operation that depends on it.

    Batch norm writes its running statistics in every layer, which would cut the parts short.
    """

    def storages(nodes: list[Node]) -> set[int]:
        return {_storage(traced, node) for node in nodes}

    waiting: list[Node] = []
    written, read = set[int](), set[int]()
    for node in [*traced.graph.nodes]:
        reads, writes = storages(node.all_input_nodes), storages(_written(node))
        is_needed = (reads & written and not _is_view(node)) or writes & read
        if node.meta.get("writes") and not node.users:
            waiting.append(node)
            written, read = written | writes, read | reads
        elif is_needed or node.op == "output":
            for write in waiting:
                node.prepend(write)
            waiting, written, read = [], set(), set()
    traced.recompile()


def _storage(traced: GraphModule, node: Any) -> int:
    """The same number for all nodes that share memory."""
    if node.op == "get_attr":
        return int(getattr(traced, node.target).untyped_storage().data_ptr())
    if _is_view(node) or node.args[:1] == tuple(_written(node)[:1]) != ():
        return _storage(traced, node.args[0])
    return id(node)


def _is_view(node: Any) -> bool:
    """`split` and the like give a list of views, from which `getitem` takes one."""
    if node.target is getitem:
        return _is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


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
    return node.op == "get_attr" or (_is_view(node) and _is_lasting(node.args[0]))


def _product_then_bias(bias: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """Apart from the product, the bias joins the ReLU's loop. That saves a pass over the output."""
    return torch.bmm(x, weight) + bias


def _batch_norm(
    x: Tensor,
    gain: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Any:
    """PyTorch's own operation does not declare that it writes the running statistics."""
    if not training or running_mean is None or running_variance is None:
        return NotImplemented
    axes, count = [0, *range(2, x.dim())], x.numel() / x.shape[1]
    mean = x.mean(axes, keepdim=True)
    variance = (x - mean).square().mean(axes, keepdim=True)
    running_mean.lerp_(mean.flatten(), momentum)
    running_variance.lerp_(variance.flatten() * (count / (count - 1)), momentum)
    scale = (variance + epsilon).rsqrt()
    y = (x - mean) * scale
    if gain is not None and bias is not None:
        y = y * gain.view_as(mean) + bias.view_as(mean)
    return y, mean.flatten(), scale.flatten()


SPELLED_OUT: dict[Any, Callable[..., Any]] = {
    aten.baddbmm.default: _product_then_bias,
    aten.native_batch_norm.default: _batch_norm,
}
