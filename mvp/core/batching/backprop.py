"""Backpropagation by hand, for a CPU: linear layers with ReLUs between them, and perhaps OFN.

The numbers are autograd's. But this is one node of its graph and not a dozen, a weight's gradient
comes out untransposed, and OFN divides the head's few outputs and not its many inputs.

Shapes: N networks, B batch. A weight is (N, outputs, inputs) and a bias (N, outputs).
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from mvp.core.nets import OFN, flatten

LARGE = 4096  # numbers in a matrix; smaller gradients are quicker made together and then copied
NARROW = 16  # columns; a product with fewer is several times quicker when made transposed
_relu_backward = torch.ops.aten.threshold_backward.grad_input


class Perceptron:
    """(N, B, inputs) -> (N, B, outputs). `parameters` is weight, bias, weight, bias, ..."""

    # During an optimiser's step, the stacks that take it. Autograd does not tell a node which
    # gradients will be used, and the actor's loss needs none for the critic's weights.
    stepping: ClassVar[Sequence[object]] = ()

    def __init__(
        self,
        owner: object,
        parameters: Sequence[Tensor],
        hidden_dtype: torch.dtype,
        ofn: bool = False,
        softmax: bool = False,
    ) -> None:
        self.owner, self.parameters, self.ofn, self.softmax = owner, parameters, ofn, softmax
        self.dtypes = [hidden_dtype] * (len(parameters) // 2 - 1) + [parameters[-1].dtype]
        # Where the next backward pass may write the gradients of the parameters. Only the next:
        # a loss that calls the network twice has two gradients, for autograd to add.
        self.room: Sequence[Tensor] = ()

    def __call__(self, x: Tensor, fixed: int = 0) -> Tensor:
        """The first `fixed` inputs may be given a gradient of zero."""
        if torch.is_grad_enabled():
            x = _Node.apply(self, fixed, x, *self.parameters)
        else:
            x = self.forward(x, [])
        return x.softmax(-1) if self.softmax else x

    def forward(self, x: Tensor, saved: list[Tensor]) -> Tensor:
        """`saved` gets each layer's input and weight, then OFN's ‖φ‖ and y."""
        *hidden, (head, head_bias) = zip(self.parameters[::2], self.parameters[1::2], strict=True)
        for (weight, bias), dtype in zip(hidden, self.dtypes, strict=False):
            x, weight = _cast(x, dtype), _cast(weight, dtype)
            saved += x, weight
            x = _cast(bias, dtype).unsqueeze(1).baddbmm(x, weight.mT).relu_()
        x = _cast(x, head.dtype)
        saved += x, head
        y = x.bmm(head.mT)
        if self.ofn:  # w · (φ / ‖φ‖) = (w · φ) / ‖φ‖
            norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True).clamp_min(OFN.FLOOR)
            saved += norm, y.div_(norm)
        return y + head_bias.unsqueeze(1)


def perceptron_for(
    owner: object, network: nn.Module, tensors: Sequence[Tensor], hidden_dtype: torch.dtype
) -> Perceptron | None:
    """For Linear, ReLU, ..., perhaps OFN, Linear, perhaps Softmax; None for any other network."""
    kinds = [type(layer) for layer in flatten(network)]
    softmax = kinds[-1] is nn.Softmax
    *body, head = kinds[: len(kinds) - softmax]
    ofn = body[-1:] == [OFN]
    depth = (len(body) - ofn) // 2
    in_order = [*body, head] == [nn.Linear, nn.ReLU] * depth + [OFN] * ofn + [nn.Linear]
    if in_order and len(tensors) == 2 * (depth + 1):  # no weight is tied, and no bias is missing
        return Perceptron(owner, tensors, hidden_dtype, ofn, softmax)
    return None


def by_hand(x: Tensor) -> bool:
    # Not when compiling: the compiler chooses layouts itself, and PyTorch 2.11 traces a custom
    # function of this kind to wrong gradients.
    return x.is_cpu and not torch.compiler.is_compiling()


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, network: Perceptron, fixed: int, x: Tensor, *_: Tensor) -> Tensor:
        saved = [x]
        output = network.forward(x, saved)
        ctx.network, ctx.fixed = network, fixed
        ctx.save_for_backward(*saved)
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        network, (first, *saved) = ctx.network, ctx.saved_tensors
        if torch.is_grad_enabled():  # for a gradient of this gradient, as in a gradient penalty
            return None, None, *_by_autograd(network, first, grad)
        for_x = ctx.needs_input_grad[2]
        for_weights = not network.stepping or network.owner in network.stepping
        room, network.room = network.room, ()
        found: list[Tensor | None] = [None] * len(network.parameters)
        for at in reversed(range(0, len(found), 2)):
            x, weight = saved[at : at + 2]
            normalised = network.ofn and at == len(found) - 2
            if for_weights:
                found[at + 1] = grad.sum(1)
            if normalised:
                norm, y = saved[-2:]
                grad = grad / norm
            if for_weights:
                found[at] = _weight_gradient(grad, x, room[at] if room else None)
            if not (at or for_x):
                break
            slope = _input_gradient(grad, weight, 0 if at else ctx.fixed)
            if normalised:  # ∂y/∂φ = w / ‖φ‖ − y φ / ‖φ‖²
                slope.addcmul_(x, (grad * y).sum(-1, keepdim=True) / norm, value=-1)
            if at:  # x came from a ReLU
                slope = _cast(_relu_backward(slope, x, 0, grad_input=slope), saved[at - 1].dtype)
            grad = slope
        return None, None, grad if for_x else None, *found


def _by_autograd(network: Perceptron, x: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    x = x if x.requires_grad else x.detach().requires_grad_()
    output = network.forward(x, [])
    return torch.autograd.grad(output, [x, *network.parameters], grad, create_graph=True)


def _weight_gradient(grad: Tensor, x: Tensor, room: Tensor | None) -> Tensor:
    room = None if is_in_torch_dispatch_mode() else room  # a trace would be cut in two here
    if room is not None and room.dtype == x.dtype and room.numel() >= LARGE * len(room):
        return torch.bmm(grad.mT, x, out=room)
    if x.shape[-1] < NARROW < grad.shape[-1]:
        return x.mT.bmm(grad).mT
    return grad.mT.bmm(x)


def _input_gradient(grad: Tensor, weight: Tensor, fixed: int) -> Tensor:
    if weight.shape[1] == 1:  # a critic's head: the product has nothing to sum
        return grad * weight
    if fixed:
        return torch.nn.functional.pad(grad.bmm(weight[..., fixed:]), (fixed, 0))
    return grad.bmm(weight)


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x if x.dtype == dtype else x.to(dtype)  # asking is quicker than calling `to`
