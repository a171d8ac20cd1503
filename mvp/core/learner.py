"""A stack of networks with what it takes to train them: an optimiser, and perhaps a target."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from mvp.core.optim import Optimiser
from mvp.core.seeding import Rng, torch_seeded
from mvp.core.stack import Stack


class Learner:
    def __init__(
        self,
        make: Callable[[], nn.Module],
        streams: Sequence[dict[str, Rng]],
        lr: float,
        weight_decay: float = 0.0,
        with_target: bool = False,
        device: torch.device | str = "cpu",
        hidden_dtype: torch.dtype | None = None,
    ) -> None:
        self._make, self._streams = make, streams
        modules = [self.fresh(run) for run in range(len(streams))]
        rngs = [stream["dropout"] for stream in streams]
        self.with_target = with_target
        if with_target:
            self.target = Stack(deepcopy(modules), rngs, device, hidden_dtype)
        self.network = Stack(modules, rngs, device, hidden_dtype)
        self.optimiser = Optimiser(self.network, lr, weight_decay)

    def fresh(self, run: int) -> nn.Module:
        """A new network from the run's own stream. It is made on the CPU whatever the device."""
        with torch_seeded(self._streams[run]["init"]):
            return self._make()

    def descend(self, loss: Tensor, runs: tuple[int, ...], rule: str) -> None:
        """One optimiser step on `loss`, (all runs,), for these runs alone."""
        self.network.backward(loss)
        self.optimiser.step(runs, rule)

    def update_target(self, runs: tuple[int, ...], tau: float) -> None:
        """target ← target + τ (network − target). With τ = 1 that is a copy."""
        everyone = len(runs) == len(self.network)
        for rows in [slice(None)] if everyone else runs:
            target, weights = self.target.weights[rows], self.network.weights[rows]
            if tau == 1:
                target.copy_(weights)
            else:
                target.lerp_(weights, tau)
        for run in runs if self.network.has_buffers else ():
            pairs = zip(self.target[run].buffers(), self.network[run].buffers(), strict=True)
            for target, buffer in pairs:
                target.copy_(buffer)

    def tensors(self) -> dict[str, Any]:
        """Live views of everything that a checkpoint must hold."""
        target = {"target": self.target.tensors()} if self.with_target else {}
        return {"network": self.network.tensors(), "optimiser": self.optimiser.tensors(), **target}
