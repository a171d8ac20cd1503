"""N independent copies of a network, run as one. Only this file knows how batching is done."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvp.core.nets import OFN, Ensemble, Scalar, flatten, linear_layers, members
from mvp.core.products import linear
from mvp.core.seeding import Rng, torch_seeded

Layer = Callable[..., Tensor]
Places = dict[str, tuple[int, torch.Size]]
ALIGNMENT = 16  # numbers; fast matrix kernels need each matrix to start on such a boundary
# These treat each row of their input alone and hold no weights, so they need no batched twin.
ROWWISE = (nn.ReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.LeakyReLU, OFN)


class Stack:
    """Row i of `weights` holds all the parameters of run i, and `stack[i]` is a live view of it.

    Calling it maps (runs, batch, inputs) to (runs, batch, outputs), or to (runs, members, batch,
    outputs) for an `Ensemble`. Known layers take one batched product for all runs. Any other
    module is run copy by copy.
    """

    def __init__(
        self,
        modules: Sequence[nn.Module],
        rngs: Sequence[Rng],
        device: torch.device | str = "cpu",
        hidden_dtype: torch.dtype | None = None,
    ) -> None:
        """`rngs` drive dropout. `hidden_dtype` is for the products of batched hidden layers."""
        self._copies = [module.to(device).eval() for module in modules]
        self._rngs = rngs
        self._learning: Sequence[int] = ()
        self._places, width = _layout(self[0])
        dtype = next(self[0].parameters()).dtype
        self.weights = torch.zeros(len(modules), width, dtype=dtype, device=device)
        self.grads = torch.zeros_like(self.weights)
        self.has_buffers = any(True for _ in self[0].buffers())
        self._share_storage()

        first = members(self[0])[0]
        hooked = any(m._forward_hooks or m._forward_pre_hooks for m in self[0].modules())
        self.batched = not hooked and all(map(_batchable, flatten(first)))
        # Whether an input's output is the same every time, and whatever else is in the batch.
        self.deterministic = self.batched and nn.Dropout not in map(type, flatten(first))
        self._leaves: list[Tensor]  # what autograd differentiates
        if self.batched:
            self._batch_layers(first, hidden_dtype or dtype)
        else:
            self._leaves = [
                p for copy in self._copies for p in copy.parameters() if p.requires_grad
            ]
            self._leaf_grads = [p.grad for p in self._leaves if p.grad is not None]

    def __len__(self) -> int:
        return len(self._copies)

    def __getitem__(self, run: int) -> nn.Module:
        return self._copies[run]

    def __call__(self, x: Tensor) -> Tensor:
        return self._through(self._layers, x) if self.batched else self._copy_by_copy(x)

    def frozen(self, x: Tensor, fixed: int = 0) -> Tensor:
        """The same outputs with less work, for when neither the weights nor the first `fixed`
        inputs need a gradient."""
        if not self.batched:
            return self._copy_by_copy(x)
        first, *rest = self._frozen_layers
        if self._starts_linear:
            first = partial(first, fixed=fixed)
        return self._through([first, *rest], x)

    @property
    def value(self) -> Tensor:
        """The numbers of a stack of `Scalar`s, as (runs,)."""
        return self._leaves[0]

    def backward(self, loss: Tensor) -> None:
        """Put the gradient of each run's loss in `grads`. No other weights get a gradient."""
        # A sum, not a mean: a run's gradient must not depend on how many neighbours it has.
        grads = torch.autograd.grad(loss.sum(), self._leaves, materialize_grads=True)
        torch._foreach_copy_(self._leaf_grads, grads)

    @contextmanager
    def learning(self, runs: Sequence[int]) -> Iterator[None]:
        """Training mode for these runs alone. At all other times dropout is off."""
        self._learning = runs
        try:
            yield
        finally:
            self._learning = ()

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views, by parameter name, of anything laid out like `weights` or like one row of it."""
        return _views(flat, self._places)

    def tensors(self) -> dict[str, Any]:
        """Live views of everything that a checkpoint must hold."""
        buffers = {str(run): dict(copy.named_buffers()) for run, copy in enumerate(self._copies)}
        return {"weights": self.named(self.weights), "buffers": buffers}

    def _share_storage(self) -> None:
        for copy, weights, grads in zip(self._copies, self.weights, self.grads, strict=True):
            weight, grad = self.named(weights), self.named(grads)
            for name, parameter in copy.named_parameters():
                parameter.data = weight[name].copy_(parameter.detach())
                parameter.grad = grad[name]

    def _batch_layers(self, first: nn.Module, hidden_dtype: torch.dtype) -> None:
        """Treat every member of every run as one entry of a batched product."""
        self._ensemble = isinstance(self[0], Ensemble)
        self._members = len(members(self[0]))
        entries = len(self) * self._members
        places, _ = _layout(first)
        views = list(_views(self.weights.view(entries, -1), places).values())
        self._leaves = [view.detach().requires_grad_() for view in views]
        self._leaf_grads = list(_views(self.grads.view(entries, -1), places).values())
        self._starts_linear = isinstance(next(flatten(first)), nn.Linear)
        self._layers = self._twins(first, self._leaves, hidden_dtype)
        self._frozen_layers = self._twins(first, views, hidden_dtype)

    def _twins(self, first: nn.Module, tensors: list[Tensor], low: torch.dtype) -> list[Layer]:
        """The batched twin of each layer. Normalisations and the head keep full precision."""
        stacked: dict[Any, Tensor] = dict(zip(first.parameters(), tensors, strict=True))
        hidden, full = linear_layers(first)[:-1], self.weights.dtype
        twins: list[Layer] = []
        for before, layer in pairwise([first, *flatten(first)]):
            if low != full and isinstance(layer, nn.LayerNorm | OFN):
                twins.append(partial(Tensor.to, dtype=full))
            if isinstance(layer, nn.Linear):
                weight, bias = stacked[layer.weight], stacked.get(layer.bias)
                twins.append(partial(linear, weight, bias, low if layer in hidden else full))
            elif isinstance(layer, nn.ReLU) and isinstance(before, nn.Linear):
                twins.append(torch.relu_)  # nothing else reads the product
            elif isinstance(layer, nn.LayerNorm):
                weight, bias = stacked[layer.weight], stacked[layer.bias]
                twins.append(partial(_layer_norm, weight, bias, layer.eps))
            elif isinstance(layer, nn.Dropout):
                twins.append(partial(self._dropout, layer.p))
            else:
                twins.append(layer.forward)
        return twins

    def _dropout(self, rate: float, x: Tensor) -> Tensor:
        if not len(self._learning):
            return x
        scale = np.ones((len(self), self._members, *x.shape[1:]), np.float32)
        for run in self._learning:
            kept = self._rngs[run].random(scale.shape[1:], np.float32) >= rate
            scale[run] = kept / np.float32(1 - rate)
        return x * torch.from_numpy(scale).flatten(0, 1).to(x)

    def _through(self, layers: list[Layer], x: Tensor) -> Tensor:
        if self._members > 1:
            x = x.repeat_interleave(self._members, dim=0)
        for layer in layers:
            x = layer(x)
        return x.unflatten(0, (-1, self._members)) if self._ensemble else x

    def _copy_by_copy(self, x: Tensor) -> Tensor:
        return torch.stack([self._run_copy(run, rows) for run, rows in enumerate(x)])

    def _run_copy(self, run: int, x: Tensor) -> Tensor:
        if run not in self._learning:
            return self[run](x)
        with torch_seeded(self._rngs[run], x.device):
            output = self[run].train()(x)
        self[run].eval()
        return output


def _batchable(layer: nn.Module) -> bool:
    if not all(parameter.requires_grad for parameter in layer.parameters()):
        return False
    if type(layer) is nn.Softmax:
        return layer.dim == -1
    if type(layer) is nn.LayerNorm:
        return layer.bias is not None
    return type(layer) in (nn.Linear, nn.Dropout, Scalar, *ROWWISE)


def _layout(module: nn.Module) -> tuple[Places, int]:
    """Where each parameter starts in a row, with its shape; and the row's length."""
    places, end = {}, 0
    for name, parameter in module.named_parameters():
        places[name] = end, parameter.shape
        end += -(-parameter.numel() // ALIGNMENT) * ALIGNMENT
    return places, end


def _views(flat: Tensor, places: Places) -> dict[str, Tensor]:
    return {
        name: flat[..., start : start + shape.numel()].view(flat.shape[:-1] + shape)
        for name, (start, shape) in places.items()
    }


def _layer_norm(weight: Tensor, bias: Tensor, eps: float, x: Tensor) -> Tensor:
    normal = nn.functional.layer_norm(x, x.shape[-1:], eps=eps)
    return torch.addcmul(bias.unsqueeze(1), normal, weight.unsqueeze(1))
