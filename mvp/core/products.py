"""The batched linear layer: y = x Wᵀ + b, with one W and b for each entry of the batch."""

from typing import Any

import torch
from torch import Tensor

WIDE = 32  # inputs


def linear(
    weight: Tensor, bias: Tensor | None, dtype: torch.dtype, x: Tensor, fixed: int = 0
) -> Tensor:
    """weight (N, out, in), bias (N, out), x (N, batch, in) -> (N, batch, out), in `dtype`.

    The first `fixed` inputs may be given a gradient of zero.
    """
    if x.dtype != dtype:
        x = x.to(dtype)
    if weight.dtype != dtype:
        weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
    if bias is None:
        return x @ weight.mT
    # Not when compiling: the compiler chooses layouts itself, and PyTorch 2.11 traces the
    # function below to wrong gradients.
    if x.is_cpu and x.shape[-1] >= WIDE and not torch.compiler.is_compiling():
        return _WideLinear.apply(weight, bias, x, fixed)
    return torch.baddbmm(bias.unsqueeze(1), x, weight.mT)


class _WideLinear(torch.autograd.Function):
    """Autograd would give W's gradient transposed, and on a CPU undoing that for a wide layer
    takes several times as long as the product."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, x: Tensor, fixed: int) -> Tensor:
        ctx.save_for_backward(weight, x)
        ctx.fixed = fixed
        return x.bmm(weight.mT).add_(bias.unsqueeze(1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, x = ctx.saved_tensors
        for_weight, for_bias, for_x, _ = ctx.needs_input_grad
        return (
            grad.mT.bmm(x) if for_weight else None,
            grad.sum(1) if for_bias else None,
            _input_gradient(grad, weight, ctx.fixed) if for_x else None,
            None,
        )


def _input_gradient(grad: Tensor, weight: Tensor, fixed: int) -> Tensor:
    if weight.shape[1] == 1:  # a critic's head: the product has nothing to sum
        return grad * weight
    if fixed:
        return torch.nn.functional.pad(grad.bmm(weight[..., fixed:]), (fixed, 0))
    return grad.bmm(weight)
