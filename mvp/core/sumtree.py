"""Draw in proportion to weights that keep changing, in logarithmic time."""

import numpy as np


class SumTree:
    """A binary tree in an array: node i holds the sum of nodes 2i and 2i + 1."""

    def __init__(self, size: int) -> None:
        self._depth = (size - 1).bit_length()
        self._nodes = np.zeros(2 << self._depth)
        self._leaves = 1 << self._depth

    @property
    def values(self) -> np.ndarray:
        return self._nodes[self._leaves :]

    def set(self, indices: np.ndarray, values: np.ndarray | float) -> None:
        nodes = indices + self._leaves
        self._nodes[nodes] = values
        for _ in range(self._depth):
            nodes = nodes // 2
            self._nodes[nodes] = self._nodes[2 * nodes] + self._nodes[2 * nodes + 1]

    def find(self, shares: np.ndarray) -> np.ndarray:
        """The index at which the running sum passes each share, in [0, 1), of the total."""
        remaining, nodes = shares * self._nodes[1], np.ones(len(shares), np.int64)
        for _ in range(self._depth):
            left, right = self._nodes[2 * nodes], self._nodes[2 * nodes + 1]
            go_right = (remaining >= left) & (right > 0)  # rounding must not reach an empty leaf
            remaining = np.where(go_right, remaining - left, remaining)
            nodes = 2 * nodes + go_right
        return nodes - self._leaves

    def clear(self) -> None:
        self._nodes[:] = 0
