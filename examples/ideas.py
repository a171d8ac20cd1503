"""Four ideas of one's own. Each works unchanged on the lake and on a control task."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mvp.core.replay import Batch, RunReplay
from mvp.core.run import Run


class Residual(nn.Module):
    """An encoder. The toolkit adds OFN, if asked, and the head."""

    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, hidden[-1])
        self.block = nn.Linear(hidden[-1], hidden[-1])

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        return x + self.block(x.relu())


def jitter(run: Run) -> None:
    """An intervention: add noise to every weight, and restart the optimisers."""
    for name, network in run.networks.items():
        for weights in network.parameters():
            weights.add_(0.05 * torch.randn_like(weights))
        run.optimisers[name].reset()


def newer_half(replay: RunReplay, count: int, rng: np.random.Generator) -> np.ndarray:
    """A sampler. Position 0 is the oldest transition."""
    return rng.integers(len(replay) // 2, len(replay), size=count)


def target_gap(run: Run, batch: Batch) -> dict[str, Tensor]:
    """A diagnostic: how far the target network lags behind the critic."""
    x = run.inputs("critic", batch)
    return {"target_gap": (run.networks["critic"](x) - run.targets["critic"](x)).abs().mean()}
