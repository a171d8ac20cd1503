"""Every run draws from random streams of its own, one for each purpose.

So a seed sees the same numbers alone or in a stack, and measuring never disturbs learning.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

Rng = np.random.Generator
# These advance as a run goes, so checkpoints hold them. Episodes, evaluation and diagnostics make a
# new stream each time, keyed by the moment, so they do not depend on how many came before.
PURPOSES = ("init", "replay", "acting", "update", "dropout", "intervention")


def stream(seed: int, purpose: str, *moment: int) -> Rng:
    key = (zlib.crc32(purpose.encode()), *map(int, moment))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def next_seed(rng: Rng) -> int:
    """A seed for a library that keeps a generator of its own."""
    return int(rng.integers(2**32))


@contextmanager
def torch_seeded(rng: Rng, device: torch.device | None = None) -> Iterator[None]:
    """Let ordinary PyTorch code (`nn.Linear`, `torch.randn`) draw from a run's stream."""
    generators = [torch.default_generator]
    if device is not None and device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index or 0])
    before = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(next_seed(rng))
    try:
        yield
    finally:
        for generator, state in zip(generators, before, strict=True):
            generator.set_state(state)
