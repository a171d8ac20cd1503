"""The default grid against the plain loop, which is timed briefly and scaled up."""

import tempfile
import time
from dataclasses import replace

from mvp.experiments.named import EXPERIMENTS
from mvp.runner import sweep
from tests.benchmarks import plain_lake
from tests.benchmarks.timing import best_rate, isolated, print_header, print_row


def ours(configs):
    """CPU seconds, and each setting's steps that had updates."""
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        rows = sweep(configs, out, range(25), workers=1).tables["train"]
        cpu = time.process_time() - start
    updates = rows.groupby(["arm", "seed"])["updates"].max().groupby("arm").sum()
    return cpu, [count / c.replay_ratio for count, c in zip(updates, configs, strict=True)]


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
    (cpu, steps), memory = isolated(ours, configs)
    plain, plain_memory = isolated(plain_seconds, configs, steps)
    print_header(f"The lake: {len(configs)} settings, 25 seeds", "", "seconds", "ratio", "peak MB")
    print_row("Plain loop, one core (scaled up)", f"{plain:,.0f}", "", f"{plain_memory:.0f}")
    print_row("Ours, one core", f"{cpu:.0f}", f"{plain / cpu:.1f}× the plain loop", f"{memory:.0f}")
