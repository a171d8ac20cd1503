"""How often each observation is replayed: the exact expectation, and counts from a real buffer."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from mvp.core.clock import Clock
from mvp.core.interventions import reset
from mvp.core.options import Options
from mvp.core.replay import Batch, Replay
from mvp.core.samplers import BLOCK, Sampling, uniform
from mvp.core.schedule import Schedule, never_firing
from mvp.core.seeding import stream
from mvp.experiments.replaying import Replaying
from mvp.lab.commands.console import progress_bar, say, warn
from mvp.lab.commands.naming import describe
from mvp.lab.reports import plots
from mvp.lab.storage.files import claim, refuse_changes, write_csv, write_json
from mvp.lab.storage.records import upgrade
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


def write_counts(replaying: Replaying, seeds: range, out: Path) -> None:
    """Prints some of the counts, and writes all of them with their figure."""
    if every := replaying.reset_every:
        schedule = Schedule(f"--reset-every {every:,}", reset, "steps", every)
        for message in never_firing([schedule], {"steps": replaying.steps - 1}):
            warn(message)
    files, settings = ["sampling.csv", "sampling.png"], describe(replaying)
    with claim(out, "mvp.sampling", files) as before:
        if before and "settings" in before:
            refuse_changes(out, upgrade(before, Replaying)["settings"], settings)
        counts, last = count_table(replaying, seeds), replaying.steps
        shown = counts[counts["observation"].isin([1, last // 2, last - 1, last])]
        say(f"Times drawn (simulated: the mean of {len(seeds):,} seeds)")
        say(shown.to_string(index=False, float_format="{:.3f}".format))
        about = {"settings": settings, "seeds": len(seeds), "first_seed": seeds[0], "files": files}
        write_json(out / "config.json", {"command": "mvp.sampling", **about})
        write_csv(out / "sampling.csv", counts)
        figure, (panel,) = plots.panels(1, title="How often is each observation replayed?")
        x, label = counts["observation"], f"counted, mean of {len(seeds):,} seeds"
        panel.plot(x, counts["simulated"], "o", markersize=4, color=plots.COLOURS[4], label=label)
        panel.plot(x, counts["expected"], label="exact expectation", **plots.style(0))
        panel.set(xlabel="observation, in order of arrival", ylabel="times drawn")
        plots.legend(figure, [panel])
        plots.save(figure, out / "sampling.png")
    say(f"\nFiles are in {out}: {', '.join(files)}")
