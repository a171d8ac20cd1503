"""What an intervention or a diagnostic sees: one run of a stack, the same in both tiers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from mvp.core.optim import OptimiserState
from mvp.core.replay import Batch, RunReplay
from mvp.core.seeding import Rng


@dataclass(frozen=True)
class Run:
    """Live views: whatever is changed in place here is changed in training."""

    networks: dict[str, nn.Module]  # "critic", an Ensemble, and in control tasks "actor"
    targets: dict[str, nn.Module]  # "critic", and in TD3 "actor"
    scalars: dict[str, nn.Module]  # in SAC "temperature", whose `value` is log α
    optimisers: dict[str, OptimiserState]  # one for each network and scalar
    replay: RunReplay
    rng: Rng
    fresh: Callable[[str], nn.Module]  # a newly initialised network or scalar of that name
    inputs: Callable[[str, Batch], Tensor]  # what the network of that name takes for a batch
    device: torch.device | str = "cpu"  # where its tensors are
    state: dict[str, Tensor] = field(default_factory=dict)  # what it remembers beside weights
    initial_state: dict[str, Tensor] = field(default_factory=dict)  # what a full reset restores
