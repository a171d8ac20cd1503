"""One ring buffer of transitions for each run of a stack."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mvp.core.seeding import Rng


class Batch(NamedTuple):
    """Transitions. The leading axes are (runs, batch) in a stack and (batch,) for one run."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminal: Tensor  # True where nothing follows, so that the target does not bootstrap


class Replay:
    def __init__(
        self, runs: int, capacity: int, example: Batch, device: torch.device | str = "cpu"
    ) -> None:
        """`example` is one transition, which gives the shapes and types."""
        self.capacity, self.device = capacity, torch.device(device)
        self.added = np.zeros(runs, np.int64)
        self.size = np.zeros(runs, np.int64)
        # Left empty, so that the system hands over memory only as the buffer fills.
        self._data = Batch(
            *(torch.empty(runs * capacity, *x.shape, dtype=x.dtype, device=device) for x in example)
        )
        for column in self._data:
            column[::capacity] = 0  # what a run reads while it sits an update out

    def __getitem__(self, run: int) -> "RunReplay":
        return RunReplay(self, run)

    def add(self, runs: np.ndarray, transitions: Sequence[np.ndarray]) -> np.ndarray:
        """Store one transition for each of `runs`, and return the slots that they took."""
        slots = runs * self.capacity + self.added[runs] % self.capacity
        self._write(slots, transitions)
        self.added[runs] += 1
        self.size[runs] = np.minimum(self.size[runs] + 1, self.capacity)
        return slots

    def slots(self, run: Any, positions: np.ndarray) -> np.ndarray:
        """Where transitions lie in storage. Position 0 is a run's oldest."""
        oldest = self.added[run] - self.size[run]
        return run * self.capacity + (oldest + positions) % self.capacity

    def gather(self, slots: Tensor) -> Batch:
        flat = slots.flatten()
        return Batch(*(x.index_select(0, flat).unflatten(0, slots.shape) for x in self._data))

    def since(self, added: Sequence[int]) -> list[dict[str, Any]]:
        """What each run has stored since it had added this many, for a checkpoint."""
        pieces = []
        for run, size in enumerate(self.size):
            count = int(min(self.added[run] - added[run], size))
            batch = self[run][np.arange(size - count, size)]
            columns = {name: x.cpu() for name, x in batch._asdict().items()}
            pieces.append({"first": int(self.added[run]) - count, **columns})
        return pieces

    def restore(self, pieces: list[dict[str, Any]]) -> None:
        """Write back what `since` returned. Call it on older pieces first."""
        for run, piece in enumerate(pieces):
            numbers = piece["first"] + np.arange(len(piece["reward"]))
            slots = run * self.capacity + numbers % self.capacity
            self._write(slots, [piece[name] for name in Batch._fields])

    def _write(self, slots: np.ndarray, columns: Sequence[Any]) -> None:
        where = torch.from_numpy(slots).to(self.device)
        for stored, new in zip(self._data, columns, strict=True):
            stored[where] = torch.as_tensor(new, dtype=stored.dtype).to(self.device)


class RunReplay:
    """One run's buffer, oldest first. Indexing it gives a copy, as a `Batch`."""

    def __init__(self, replay: Replay, run: int) -> None:
        self._replay, self._run = replay, run

    def __len__(self) -> int:
        return int(self._replay.size[self._run])

    def __getitem__(self, positions: Any) -> Batch:
        if isinstance(positions, slice):
            positions = np.arange(*positions.indices(len(self)))
        positions = np.asarray(positions)
        if positions.dtype == bool:
            positions = np.arange(len(self))[positions]
        if np.any((positions < -len(self)) | (positions >= len(self))):
            raise IndexError(f"the buffer holds {len(self)} transitions")
        slots = self._replay.slots(self._run, positions + len(self) * (positions < 0))
        batch = self._replay.gather(torch.as_tensor(slots, device=self._replay.device).flatten())
        return Batch(*(x.view(positions.shape + x.shape[1:]) for x in batch))

    def sample(self, count: int, rng: Rng) -> Batch:
        """`count` different transitions, or all of them if there are no more."""
        return self[rng.choice(len(self), min(count, len(self)), replace=False)]

    def clear(self) -> None:
        self._replay.size[self._run] = 0
