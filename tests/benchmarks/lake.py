"""The default grid against the plain loop, which is timed briefly and scaled up."""

import tempfile
import time
from dataclasses import replace

from mvp.config import Config
from mvp.experiments.named import EXPERIMENTS
from mvp.runner import sweep
from tests.benchmarks import plain_lake
from tests.benchmarks.timing import best_rate, isolated, print_header, print_row


def ours(configs, seeds, workers):
    """Wall seconds, this process's CPU seconds, and each setting's steps that had updates."""
    with tempfile.TemporaryDirectory() as out:
        wall, cpu = time.perf_counter(), time.process_time()
        rows = sweep(configs, out, range(seeds), workers).tables["train"]
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    updates = rows.groupby(["arm", "seed"])["updates"].max().groupby("arm").sum()
    return wall, cpu, [count / c.replay_ratio for count, c in zip(updates, configs, strict=True)]


def plain_seconds(configs, steps):
    total = 0
    for config, count in zip(configs, steps, strict=True):
        loop = plain_lake.crossings(config.hidden, int(config.replay_ratio), config.reset_every)
        for _ in range(17):
            next(loop)
        total += count / best_rate(loop.__next__, seconds=0.4)
    return total


def main(brief):
    configs = [arm.config for arm in EXPERIMENTS["table"].arms("source")]
    if brief:
        configs = [replace(c, episodes=100) for c in configs if c.reset_every == 50]
    (wall, cpu, steps), memory = isolated(ours, configs, 25, 1)
    plain, plain_memory = isolated(plain_seconds, configs, steps)
    (both, _, _), _ = isolated(ours, configs, 25, 2, one_core=False)
    cell = [Config(replay_ratio=4, reset_every=50, episodes=50 if brief else 200)]
    few, many = (isolated(ours, cell, seeds, 1)[0][1] for seeds in (25, 250))

    print_header(f"The lake: {len(configs)} settings, 25 seeds", "", "seconds", "ratio", "peak MB")
    print_row("Plain loop, one core (scaled up)", f"{plain:,.0f}", "", f"{plain_memory:.0f}")
    print_row("Ours, one core", f"{cpu:.0f}", f"{plain / cpu:.1f}× the plain loop", f"{memory:.0f}")
    print_row("Ours, two workers", f"{both:.0f}", f"{wall / both:.2f}× one worker", "")
    print_row("One setting, 25 and 250 seeds", f"{few:.1f}, {many:.1f}", f"{many / few:.1f}×", "")
