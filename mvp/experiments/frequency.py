"""How often each observation is replayed: the exact expectation, and counts from a real buffer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from mvp.core.clock import Clock
from mvp.core.options import Options
from mvp.core.replay import Batch, Replay
from mvp.core.samplers import BLOCK, Sampling, uniform
from mvp.core.seeding import stream
from mvp.experiments.replaying import Replaying
from mvp.lab.commands.console import progress_bar
from mvp.settings import require

MOST_STEPS, MOST_DRAWS, MOST_AT_ONCE = 2e7, 1e10, 1e7  # each over all seeds


def counted_updates(replaying: Replaying) -> np.ndarray:
    """At each step, those that shape the final network: the ones since its reset."""
    clock = Clock(replaying.steps + 1, Options(replay_ratio=replaying.replay_ratio))
    clock.decisions[:] = np.arange(replaying.steps + 1)
    updates = np.diff(clock.pending_updates())
    if replaying.reset_every:
        updates[: (replaying.steps - 1) // replaying.reset_every * replaying.reset_every] = 0
    return updates


def most_seeds(replaying: Replaying) -> int:
    draws = max(int(counted_updates(replaying).sum()), 1) * replaying.batch_size
    at_once = min(replaying.replay_ratio + 1, BLOCK) * replaying.batch_size
    return int(min(MOST_STEPS / replaying.steps, MOST_DRAWS / draws, MOST_AT_ONCE / at_once))


def expected_counts(replaying: Replaying) -> np.ndarray:
    """Sum, over the steps that an observation spends in the buffer, of draws / buffer size.

    With one draw a step and no limit, that is H(n) − H(i − 1) for observation i of n.
    """
    step = np.arange(1, replaying.steps + 1)
    share = counted_updates(replaying) * replaying.batch_size / np.minimum(step, replaying.capacity)
    total = np.concatenate([[0], share.cumsum()])
    return total[np.minimum(step + replaying.capacity - 1, replaying.steps)] - total[step - 1]


def simulated_counts(replaying: Replaying, seeds: Sequence[int]) -> np.ndarray:
    """The mean over seeds, drawn through the buffer and the sampler that training uses."""
    runs, number = np.arange(len(seeds)), torch.tensor(0, dtype=torch.int32)
    unused = torch.tensor(False)
    capacity = min(replaying.capacity, replaying.steps)
    replay = Replay(len(runs), capacity, Batch(number, unused, unused, unused, unused))
    rngs = [stream(seed, "replay") for seed in seeds]
    sampling = Sampling(replay, rngs, Options(batch_size=replaying.batch_size), uniform)
    counts, everyone = np.zeros(replaying.steps), tuple(runs.tolist())
    with progress_bar("sampling") as bar:
        for step, updates in enumerate(counted_updates(replaying).tolist()):
            replay.add(runs, [np.full(len(runs), step), *[np.zeros(len(runs), bool)] * 5])
            for sample in sampling.samples(everyone, updates):
                np.add.at(counts, sample.batch.obs.numpy().ravel(), 1.0)
            bar.update((step + 1) / replaying.steps - bar.n)
    return counts / len(runs)


def count_table(replaying: Replaying, seeds: Sequence[int]) -> pd.DataFrame:
    most = most_seeds(replaying)
    require(most, f"that is over {MOST_DRAWS:,.0f} draws: lower --steps or --replay-ratio")
    require(len(seeds) <= most, f"--seeds can be at most {most:,} with these settings")
    return pd.DataFrame(
        {
            "observation": np.arange(1, replaying.steps + 1),
            "expected": expected_counts(replaying),
            "simulated": simulated_counts(replaying, seeds),
        }
    )
