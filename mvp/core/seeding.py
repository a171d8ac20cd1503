"""Every run draws from random streams of its own, one for each purpose.

So a seed sees the same numbers alone or in a stack, and measuring never disturbs learning.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

Rng = np.random.Generator
Streams = list[dict[str, Rng]]  # for each run, by purpose
# These advance as a run goes, so checkpoints hold them. Episodes, evaluation and diagnostics make a
# new stream each time, keyed by the moment, so they do not depend on how many came before.
PURPOSES = ("init", "replay", "acting", "update", "dropout", "intervention")


def stream(seed: int, purpose: str, *moment: int) -> Rng:
    key = (zlib.crc32(purpose.encode()), *map(int, moment))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def make_streams(seeds: Sequence[int]) -> Streams:
    return [{purpose: stream(seed, purpose) for purpose in PURPOSES} for seed in seeds]


def next_seed(rng: Rng) -> int:
    """A seed for a library that keeps a generator of its own."""
    return int(rng.integers(2**32))


@contextmanager
def torch_seeded(rng: Rng | int, device: torch.device | None = None) -> Iterator[None]:
    """Let ordinary PyTorch code (`nn.Linear`, `torch.randn`) draw from a stream or a seed."""
    generator = torch.default_generator
    gpu: Any = {"cuda": torch.cuda, "mps": torch.mps}.get(device.type if device else "cpu")
    before = generator.get_state(), gpu and gpu.get_rng_state()
    generator.manual_seed(rng if isinstance(rng, int) else next_seed(rng))
    if gpu:
        gpu.manual_seed(generator.initial_seed())
    try:
        yield
    finally:
        generator.set_state(before[0])
        if gpu:
            gpu.set_rng_state(before[1])


def generator_states(device: torch.device) -> list[torch.Tensor]:
    """Of PyTorch's own generators. They change whenever code draws from one."""
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if device.type == "cuda" else [])]
