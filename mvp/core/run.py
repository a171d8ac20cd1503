"""What an intervention or a diagnostic sees: one run of a stack, the same in both tiers."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from mvp.core.optim import OptimiserState
from mvp.core.replay import Batch, RunReplay
from mvp.core.seeding import Rng


@dataclass(frozen=True)
class Run:
    """Live views: whatever is changed in place here is changed in training."""

    networks: dict[str, nn.Module]  # "critic", an Ensemble, and in SAC "actor"
    targets: dict[str, nn.Module]  # "critic"
    scalars: dict[str, nn.Module]  # in SAC "temperature", whose `value` is log α
    optimisers: dict[str, OptimiserState]  # one for each network and scalar
    replay: RunReplay
    rng: Rng
    fresh: Callable[[str], nn.Module]  # a newly initialised network or scalar of that name
    inputs: Callable[[str, Batch], Tensor]  # what the network of that name takes for a batch
