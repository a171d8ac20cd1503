"""N independent copies of a network, run as one."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvp.core.batching.guard import is_unchanged
from mvp.core.batching.layers import BatchedNetwork, can_batch
from mvp.core.batching.precision import is_convolutional, round_hidden_layers
from mvp.core.nets import Ensemble, flatten, members
from mvp.core.seeding import Rng, torch_seeded

Places = dict[str, tuple[int, torch.Size]]
ALIGNMENT = 16  # numbers; fast matrix kernels need each matrix to start on such a boundary


class Stack:
    """Row i of `weights` holds all the parameters of run i, and `stack[i]` is a live view of it.

    Calling it is like calling the module, with a leading axis of runs on each input and output.
    Known layers take one batched product for all runs. Any other module is run copy by copy.
    """

    def __init__(
        self,
        modules: Sequence[nn.Module],
        rngs: Sequence[Rng],
        device: torch.device | str = "cpu",
        hidden_dtype: torch.dtype | None = None,
    ) -> None:
        """`rngs` drive dropout. `hidden_dtype` is for convolutions and hidden layers."""
        self._copies = [module.to(device).eval() for module in modules]
        self._rngs = rngs
        self.learning: Sequence[int] = ()  # the runs that are making an update just now
        self.seeded = True  # whether a copy's random numbers come from its run's stream
        self._places, width = _layout(self[0])
        dtype = next(self[0].parameters()).dtype
        self.weights = torch.zeros(len(modules), width, dtype=dtype, device=device)
        self.grads = torch.zeros_like(self.weights)
        self._ones = self.weights.new_ones(len(modules))
        self.has_buffers = any(True for _ in self[0].buffers())
        self._share_storage()

        self.batched = _can_batch(self[0])
        # Such a network has no head, whose outputs would need full precision.
        self._image_dtype = hidden_dtype if is_convolutional(self[0]) else None
        self._trainable = [p.requires_grad for p in self[0].parameters()]
        self.has_dropout = any(isinstance(layer, nn.Dropout) for layer in self[0].modules())
        # Whether an input's output is the same every time, and whatever else is in the batch.
        self.deterministic = self.batched and not (self.has_dropout or self.has_buffers)
        self.buffers: list[Tensor] = []  # of a batched network, each with a leading axis of runs
        self._leaves: list[Tensor]  # what autograd differentiates
        if self.batched:
            self._batch_layers(members(self[0])[0], hidden_dtype or dtype)
        else:
            if hidden_dtype:
                for copy in self._copies:
                    round_hidden_layers(copy, hidden_dtype)
            self._leaves = [
                p for copy in self._copies for p in copy.parameters() if p.requires_grad
            ]
            self._leaf_grads = [p.grad for p in self._leaves if p.grad is not None]

    def __len__(self) -> int:
        return len(self._copies)

    def __getitem__(self, run: int) -> nn.Module:
        return self._copies[run]

    def __call__(self, *inputs: Tensor, training: bool = False) -> Any:
        """`training` turns on dropout and batch statistics, in the runs that are `learning`."""
        runs = self.learning if training else ()
        if not self.batched:
            with self._precision():
                each = [self._run_copy(run, inputs, run in runs) for run in range(len(self))]
            if isinstance(each[0], Tensor):
                return self._joined(each)
            return tuple(self._joined(outputs) for outputs in zip(*each, strict=True))
        x, size = torch.cat(inputs, dim=-1) if len(inputs) > 1 else inputs[0], self._members
        if size > 1:
            x = x.repeat_interleave(size, dim=0)
        entries = [run * size + member for run in runs for member in range(size)]
        x = self._layers(x, partial(self._dropout, runs), entries)
        return x.unflatten(0, (-1, size)) if self._ensemble else x

    @property
    def value(self) -> Tensor:
        """The numbers of a stack of `Scalar`s, as (runs,)."""
        return self._leaves[0]

    def backward(self, loss: Tensor, *others: "Stack") -> None:
        """Put the gradient of each run's loss in `grads`, and in those of the `others`."""
        leaves = [leaf for stack in (self, *others) for leaf in stack._leaves]
        homes = [home for stack in (self, *others) for home in stack._leaf_grads]
        # Each loss has weight 1, as in a sum. In a mean, a run's gradient would depend on how many
        # neighbours it has.
        grads = torch.autograd.grad(loss, leaves, self._ones, materialize_grads=True)
        torch._foreach_copy_(homes, grads)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """A loss that is computed meanwhile has no gradient for these weights."""
        for leaf in self._leaves:
            leaf.requires_grad_(False)
        try:
            yield
        finally:
            for leaf in self._leaves:
                leaf.requires_grad_(True)

    def still_fits(self, run: int) -> bool:
        """Whether this run's module computes and learns as it did when the stack was made."""
        same = [p.requires_grad for p in self[run].parameters()] == self._trainable
        if not self.batched:
            return same
        return (
            same and repr(self[run]) == self._text and all(map(is_unchanged, self[run].modules()))
        )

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
        self._text = repr(self[0])  # it has each layer's settings, such as a rate of dropout
        self._ensemble = isinstance(self[0], Ensemble)
        self._members = len(members(self[0]))
        entries = len(self) * self._members
        places, _ = _layout(first)
        views = _views(self.weights.view(entries, -1), places).values()
        self._leaves = [view.detach().requires_grad_() for view in views]
        self._leaf_grads = list(_views(self.grads.view(entries, -1), places).values())
        every_member = [member for copy in self._copies for member in members(copy)]
        buffers = [_join_buffers(every_member, name) for name, _ in first.named_buffers()]
        self.buffers = [buffer.view(len(self), -1) for buffer in buffers]
        self._layers = BatchedNetwork(first, [*self._leaves, *buffers], hidden_dtype)

    def _dropout(self, runs: Sequence[int], rate: float, x: Tensor) -> Tensor:
        if not len(runs):
            return x
        scale = np.ones((len(self), self._members, *x.shape[1:]), np.float32)
        for run in runs:
            kept = self._rngs[run].random(scale.shape[1:], np.float32) >= rate
            scale[run] = kept / np.float32(1 - rate)
        return x * torch.from_numpy(scale).flatten(0, 1).to(x)

    def _precision(self) -> AbstractContextManager[Any]:
        if not self._image_dtype:
            return nullcontext()
        return torch.autocast(self.weights.device.type, self._image_dtype, cache_enabled=False)

    def _joined(self, outputs: Sequence[Tensor]) -> Tensor:
        joined = torch.stack(list(outputs))
        return joined.to(self.weights.dtype) if joined.dtype == self._image_dtype else joined

    def _run_copy(self, run: int, inputs: Sequence[Tensor], training: bool) -> Any:
        own = [x[run] for x in inputs]
        if not training:
            return self[run](*own)
        with torch_seeded(self._rngs[run], own[0].device) if self.seeded else nullcontext():
            output = self[run].train()(*own)
        self[run].eval()
        return output


def _can_batch(network: nn.Module) -> bool:
    """Whether it is made of known layers alone, and its members are alike and share no weight."""
    first, *rest = members(network)
    return (
        all(map(is_unchanged, network.modules()))
        and (type(network) is Ensemble or not isinstance(network, Ensemble))
        and all(can_batch(layer) for member in (first, *rest) for layer in flatten(member))
        and all(repr(member) == repr(first) for member in rest)
        and len([*network.parameters()]) == (1 + len(rest)) * len([*first.parameters()])
        and len([*network.buffers()]) == (1 + len(rest)) * len([*first.buffers()])
    )


def _join_buffers(modules: Sequence[nn.Module], name: str) -> Tensor:
    """One tensor for this buffer of all the modules. Each module's own becomes a view of it."""
    joined = torch.stack([module.get_buffer(name) for module in modules])
    for module, row in zip(modules, joined, strict=True):
        module.get_buffer(name).data = row
    return joined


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
