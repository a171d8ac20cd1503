"""A network's layers, batched: the same layers, with other weights for each entry of a batch.

Shapes: N entries, B batch. Each parameter gains a leading axis of N, and x is (N, B, inputs).
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from mvp.core.nets import OFN, Scalar, flatten, linear_layers

Layer = Callable[..., Tensor]
# These treat each row of their input alone and hold no weights, so they serve as they are.
ROWWISE = (nn.ReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.LeakyReLU, OFN)


def can_batch(layer: nn.Module) -> bool:
    if not all(parameter.requires_grad for parameter in layer.parameters()):
        return False
    if type(layer) is nn.Softmax:
        return layer.dim == -1
    if type(layer) is nn.LayerNorm:
        return layer.bias is not None
    if type(layer) is nn.BatchNorm1d:
        return layer.bias is not None and layer.track_running_stats and layer.momentum is not None
    return type(layer) in (nn.Linear, nn.Dropout, Scalar, *ROWWISE)


class BatchedNetwork:
    def __init__(
        self, network: nn.Module, tensors: list[Tensor], hidden_dtype: torch.dtype
    ) -> None:
        """`tensors` stand for the network's parameters, and then for its buffers.

        Hidden products are in `hidden_dtype`. Normalisations and the head keep full precision.
        """
        originals = [*network.parameters(), *network.buffers()]
        stacked: dict[Any, Tensor] = dict(zip(originals, tensors, strict=True))
        hidden, full = linear_layers(network)[:-1], tensors[0].dtype
        self._layers: list[Layer | float] = []  # a number is a rate of dropout
        for before, layer in pairwise([network, *flatten(network)]):
            if hidden_dtype != full and isinstance(layer, nn.LayerNorm | nn.BatchNorm1d | OFN):
                self._layers.append(partial(Tensor.to, dtype=full))
            if isinstance(layer, nn.Linear):
                weight, bias = stacked[layer.weight], stacked.get(layer.bias)
                dtype = hidden_dtype if layer in hidden else full
                self._layers.append(partial(_linear, weight, bias, dtype))
            elif isinstance(layer, nn.ReLU) and isinstance(before, nn.Linear):
                self._layers.append(torch.relu_)  # nothing else reads the product
            elif isinstance(layer, nn.LayerNorm):
                weight, bias = stacked[layer.weight], stacked[layer.bias]
                self._layers.append(partial(_layer_norm, weight, bias, layer.eps))
            elif isinstance(layer, nn.BatchNorm1d):
                self._layers.append(BatchNorm(layer, stacked))
            elif isinstance(layer, nn.Dropout):
                self._layers.append(float(layer.p))
            else:
                self._layers.append(layer.forward)

    def __call__(self, x: Tensor, dropout: Layer, training: Sequence[int]) -> Tensor:
        """`dropout` is fn(rate, x). `training` lists the entries whose running statistics move."""
        for layer in self._layers:
            if isinstance(layer, float):
                x = dropout(layer, x)
            elif isinstance(layer, BatchNorm):
                x = layer(x, training)
            else:
                x = layer(x)
        return x


class BatchNorm:
    """N layers of F features each are one layer of N × F features."""

    def __init__(self, layer: nn.BatchNorm1d, stacked: dict[Any, Tensor]) -> None:
        self.weight, self.bias = stacked[layer.weight], stacked[layer.bias]
        self.running = stacked[layer.running_mean], stacked[layer.running_var]
        self.count = stacked[layer.num_batches_tracked]
        self.momentum, self.eps = float(layer.momentum or 0), layer.eps

    def __call__(self, x: Tensor, training: Sequence[int]) -> Tensor:
        """If any entry is `training`, all use their batch's statistics."""
        some = 0 < len(training) < len(x)
        mean, variance = (one.clone() for one in self.running) if some else self.running
        y = nn.functional.batch_norm(
            x.mT.reshape(1, -1, x.shape[1]),
            mean.view(-1),
            variance.view(-1),
            self.weight.flatten(),
            self.bias.flatten(),
            bool(training),
            self.momentum,
            self.eps,
        )
        if some:
            for entry in training:
                # Through `data`, because an earlier pass may have saved these for its gradient.
                self.running[0].data[entry] = mean[entry]
                self.running[1].data[entry] = variance[entry]
                self.count[entry] += 1
        elif training:
            self.count.add_(1)
        return y.view(len(x), -1, x.shape[1]).mT


def _linear(weight: Tensor, bias: Tensor | None, dtype: torch.dtype, x: Tensor) -> Tensor:
    x, weight = x.to(dtype), weight.to(dtype)
    if bias is None:  # batch norm usually follows, and it reads this layout without a copy
        return (weight @ x.mT).mT
    return torch.baddbmm(bias.to(dtype).unsqueeze(1), x, weight.mT)


def _layer_norm(weight: Tensor, bias: Tensor, eps: float, x: Tensor) -> Tensor:
    normal = nn.functional.layer_norm(x, x.shape[-1:], eps=eps)
    return torch.addcmul(bias.unsqueeze(1), normal, weight.unsqueeze(1))
