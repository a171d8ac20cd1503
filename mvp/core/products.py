"""The batched linear layer: y = x Wᵀ + b, with one W and b for each entry of the batch."""

from typing import Any

import torch
from torch import Tensor


def linear(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """weight (N, out, in), bias (N, out), x (N, batch, in) -> (N, batch, out)."""
    if bias is None:
        return x @ weight.to(x.dtype).mT
    if x.dtype != weight.dtype:
        weight, bias = weight.to(x.dtype), bias.to(x.dtype)
    if x.is_cpu and x.shape[-1] >= 32:
        return _WideLinear.apply(weight, bias, x)
    return torch.baddbmm(bias.unsqueeze(1), x, weight.mT)


class _WideLinear(torch.autograd.Function):
    """Autograd would give W's gradient transposed. On a CPU, undoing that for a wide layer
    takes several times as long as the product."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        ctx.save_for_backward(weight, x)
        return torch.baddbmm(bias.unsqueeze(1), x, weight.mT)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, x = ctx.saved_tensors
        for_weight, for_bias, for_x = ctx.needs_input_grad
        return (
            grad.mT.bmm(x) if for_weight else None,
            grad.sum(1) if for_bias else None,
            grad.bmm(weight) if for_x else None,
        )
