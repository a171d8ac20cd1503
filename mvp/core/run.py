"""What an intervention or a diagnostic sees: one run of a stack, the same in both tiers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mvp.core.optim import OptimiserState
from mvp.core.replay import Batch, RunReplay
from mvp.core.seeding import Rng
from mvp.settings import require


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
    device: torch.device | str  # where its tensors are
    state: dict[str, Any]  # memories, ours and the user's
    initial_state: dict[str, Tensor]  # what a full reset restores
    initial: Callable[[str], nn.Module]  # that network as it was at the start
    seed: int
    count: Callable[[str], int]  # reads one of the clock's counters

    @property
    def steps(self) -> int:
        return self.count("steps")

    @property
    def updates(self) -> int:
        """Priming included."""
        return self.count("updates")

    @property
    def episodes(self) -> int:
        return self.count("episodes")

    @property
    def interventions(self) -> int:
        """Those that were made before this one, leaving out any that returned False."""
        return self.count("resets")

    def require_savable_state(self) -> None:
        """Said at once, and not at the next checkpoint, which may be hours away."""
        require(
            _is_savable(self.state),
            "run.state may hold only tensors, Python's numbers and strings, and lists and dicts of "
            "those, so that a checkpoint can hold it",
        )


def _is_savable(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_savable, [*value, *value.values()]))
    if type(value) in (list, tuple):
        return all(map(_is_savable, value))
    return isinstance(value, Tensor) or type(value) in (int, float, bool, str, type(None))
