"""A critic's head says what the network's outputs mean. Each head has a value and a loss.

Shapes: C critics, B batch, K outputs. Axes count from the right, so a stack may come first.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


class ScalarHead:
    """The one output is Q itself, and it is fitted by squared error."""

    outputs = 1

    def value(self, outputs: Tensor) -> Tensor:
        """(..., 1) -> (...)."""
        return outputs.squeeze(-1)

    def loss(
        self, outputs: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor
    ) -> Tensor:
        """(Q − (r + γ Q′))².  (C, B, 1), (B, 1), (B,) and (B,) -> (C, B).

        `discount` is 0 at a terminal state.
        """
        target = reward + discount * self.value(next_outputs)
        return (self.value(outputs) - target.unsqueeze(-2)).square()


@dataclass(frozen=True)
class CategoricalHead:
    """The outputs are the logits of a distribution over returns (Bellemare et al. 2017).

    The returns that it can express, called atoms, are evenly spaced from `low` to `high`.
    """

    outputs: int
    low: float
    high: float

    def atoms(self, like: Tensor) -> Tensor:
        return torch.linspace(self.low, self.high, self.outputs, device=like.device)

    def value(self, outputs: Tensor) -> Tensor:
        """The distribution's mean.  (..., K) -> (...)."""
        return (outputs.softmax(-1) * self.atoms(outputs)).sum(-1)

    def loss(
        self, outputs: Tensor, next_outputs: Tensor, reward: Tensor, discount: Tensor
    ) -> Tensor:
        """Cross-entropy with the distribution of r + γ Z′.  Shapes as in `ScalarHead`."""
        moved = reward.unsqueeze(-1) + discount.unsqueeze(-1) * self.atoms(outputs)
        target = self.project(next_outputs.softmax(-1), moved)
        return -(target.unsqueeze(-3) * outputs.log_softmax(-1)).sum(-1)

    def project(self, mass: Tensor, returns: Tensor) -> Tensor:
        """Split the mass at each return between the two nearest atoms. The nearer gets more."""
        spacing = (self.high - self.low) / (self.outputs - 1)
        place = (returns.clamp(self.low, self.high) - self.low) / spacing
        if not mass.is_cpu:  # a GPU's scatter_add sums in an order that changes from call to call
            distance = place.unsqueeze(-2) - torch.arange(self.outputs, device=mass.device)[:, None]
            return ((1 - distance.abs()).relu() * mass.unsqueeze(-2)).sum(-1)
        # A run that has gone NaN still needs a valid index; its shares stay NaN.
        below = place.nan_to_num().floor().clamp_max(self.outputs - 2)
        upper_share, index = place - below, below.long()
        lower = torch.zeros_like(mass).scatter_add(-1, index, mass * (1 - upper_share))
        return lower.scatter_add(-1, index + 1, mass * upper_share)


Head = ScalarHead | CategoricalHead
