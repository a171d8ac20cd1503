"""An environment's actions, and the vectors that stand for them inside an agent.

Each kind converts both ways, and a batch may come first.
"""

from typing import Any

import gymnasium as gym
import numpy as np

UNBOUNDED = 1e10


class Continuous:
    """Each entry lies between −1 and 1. The last `idle` entries move nothing."""

    def __init__(self, space: Any, idle: int = 0) -> None:
        # An action without real bounds (lqr's are ±1e10) is left between ±1.
        bounded = (space.low > -UNBOUNDED) & (space.high < UNBOUNDED)
        self._low = np.where(bounded, space.low, np.clip(-1, space.low, space.high - 2))
        self._high = np.where(bounded, space.high, self._low + 2)
        self._whole, self._idle = space.dtype.kind != "f", idle
        self.size, self.bounded = int(self._low.size) + idle, bool(bounded.all())

    def to_own_units(self, action: np.ndarray) -> np.ndarray:
        working = action[..., : self._low.size]
        share = (working.reshape(action.shape[:-1] + self._low.shape) + 1) / 2
        scaled = np.clip(self._low + share * (self._high - self._low), self._low, self._high)
        return scaled.round() if self._whole else scaled

    def from_own_units(self, action: np.ndarray) -> np.ndarray:
        """The idle motors are at 0."""
        share = (action - self._low) / np.maximum(self._high - self._low, 1e-30)
        batch = share.shape[: share.ndim - self._low.ndim]
        idle = np.zeros((*batch, self._idle), share.dtype)
        return np.concatenate([(2 * share - 1).reshape(*batch, -1), idle], axis=-1)


class Discrete:
    """One-hot: 1 for the action that is taken, and 0 for the others."""

    bounded = True

    def __init__(self, space: Any) -> None:
        self.size, self._first = int(space.n), int(space.start)

    def to_own_units(self, action: np.ndarray) -> np.ndarray:
        return action.argmax(-1) + self._first

    def from_own_units(self, action: np.ndarray) -> np.ndarray:
        return np.eye(self.size, dtype=np.float32)[action.astype(int) - self._first]


def actions_of(space: gym.Space[Any], idle: int = 0) -> Continuous | Discrete:
    return Discrete(space) if isinstance(space, gym.spaces.Discrete) else Continuous(space, idle)
