"""How often each observation is replayed: the exact expectation, and counts from a real buffer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from mvp.core.clock import Clock
from mvp.core.options import Options
from mvp.core.replay import Batch, Replay
from mvp.core.samplers import BLOCK, Sampling, uniform
from mvp.core.seeding import stream
from mvp.lab.console import progress_bar
from mvp.settings import check, redefault, require, setting

MOST_STEPS, MOST_DRAWS, MOST_AT_ONCE = 2e7, 1e10, 1e7  # each over all seeds


@dataclass(frozen=True, kw_only=True)
class Replaying:
    """Each step stores one observation, and then makes its updates."""

    steps: int = setting(100, "Observations gathered, one a step.", least=1, most=1_000_000)
    replay_ratio: float = redefault(Options, "replay_ratio", 1.0)
    batch_size: int = redefault(Options, "batch_size", 1)
    capacity: int = redefault(Options, "capacity", 1_000_000)
    reset_every: int = setting(
        0, "Steps between resets; draws before the last reset are not counted. 0 is never.", least=0
    )

    def __post_init__(self) -> None:
        check(self)

    def updates(self) -> np.ndarray:
        """At each step, those that shape the final network: the ones since its reset."""
        clock = Clock(self.steps + 1, Options(replay_ratio=self.replay_ratio))
        clock.decisions[:] = np.arange(self.steps + 1)
        updates = np.diff(clock.owed())
        if self.reset_every:
            updates[: (self.steps - 1) // self.reset_every * self.reset_every] = 0
        return updates

    def most_seeds(self) -> int:
        draws = max(int(self.updates().sum()), 1) * self.batch_size
        at_once = min(self.replay_ratio + 1, BLOCK) * self.batch_size
        return int(min(MOST_STEPS / self.steps, MOST_DRAWS / draws, MOST_AT_ONCE / at_once))


def expected_counts(replaying: Replaying) -> np.ndarray:
    """Sum, over the steps that an observation spends in the buffer, of draws / buffer size.

    With one draw a step and no limit, that is H(n) − H(i − 1) for observation i of n.
    """
    step = np.arange(1, replaying.steps + 1)
    share = replaying.updates() * replaying.batch_size / np.minimum(step, replaying.capacity)
    total = np.concatenate([[0], share.cumsum()])
    return total[np.minimum(step + replaying.capacity - 1, replaying.steps)] - total[step - 1]


def simulated_counts(replaying: Replaying, seeds: Sequence[int]) -> np.ndarray:
    """The mean over seeds, drawn through the buffer and the sampler that training uses."""
    runs, number = np.arange(len(seeds)), torch.tensor(0, dtype=torch.int32)
    unused = torch.tensor(False)
    capacity = min(replaying.capacity, replaying.steps)
    replay = Replay(len(runs), capacity, Batch(number, unused, unused, unused, unused))
    sampling = Sampling(replay, [stream(s, "replay") for s in seeds], replaying.batch_size, uniform)
    counts, everyone = np.zeros(replaying.steps), tuple(runs.tolist())
    with progress_bar("sampling") as bar:
        for step, updates in enumerate(replaying.updates().tolist()):
            replay.add(runs, [np.full(len(runs), step), *[np.zeros(len(runs), bool)] * 4])
            for draw in sampling.draws(everyone, updates):
                np.add.at(counts, draw.batch.obs.numpy().ravel(), 1.0)
            bar.update((step + 1) / replaying.steps - bar.n)
    return counts / len(runs)


def count_table(replaying: Replaying, seeds: Sequence[int]) -> pd.DataFrame:
    most = replaying.most_seeds()
    require(most, f"that is over {MOST_DRAWS:,.0f} draws: lower --steps or --replay-ratio")
    require(len(seeds) <= most, f"--seeds can be at most {most:,} with these settings")
    return pd.DataFrame(
        {
            "observation": np.arange(1, replaying.steps + 1),
            "expected": expected_counts(replaying),
            "simulated": simulated_counts(replaying, seeds),
        }
    )
