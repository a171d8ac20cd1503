"""Runs of ten times the usual length: does a step get slower, or the process larger?"""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from full.config import PRESETS
from full.runner import Job
from full.runs.resources import needs
from mvp.config import Config
from mvp.lab.execution.machine import tuned
from mvp.lab.storage.store import Store
from mvp.runner import run_stack
from tests.benchmarks.timing import isolated, print_header, print_row


def tenths(start):
    """CPU seconds in each tenth of the job, and the memory in use at its end."""
    seconds, memory = [], []
    with tempfile.TemporaryDirectory() as out, tuned(threads=1):
        last = time.process_time()
        for share in start(Path(out)):
            if share >= (len(seconds) + 1) / 10:
                seconds.append(time.process_time() - last)
                memory.append(psutil.Process().memory_info().rss / 1e6)
                last = time.process_time()
    return seconds, memory


def lake(config, out):
    return run_stack([(config, seed) for seed in range(10)], {config: Store(out, {}, "")})


def control(config, out):
    return Job(config, (0,), out, "long", "cpu")()


def main(brief):
    times = 1 if brief else 10
    crossings = Config(reset_every=100, episodes=1000 * times)
    # Few, small updates, so that any growth in logging, checkpoints or replay stands out.
    quick = replace(PRESETS["quick"], steps=100_000 * times, replay_ratio=0.25, eval_episodes=1)
    print_header("Each tenth of a long run", "run", "", *range(1, 11))
    for name, start in [
        (f"lake, {crossings.episodes:,} crossings", partial(lake, crossings)),
        (f"SAC, {quick.steps:,} steps", partial(control, quick)),
    ]:
        (seconds, memory), _ = isolated(tenths, start)
        print_row(name, "CPU seconds", *(f"{value:.1f}" for value in seconds))
        print_row(name, "MB in use", *(f"{value:.0f}" for value in memory))
    print(f"\nSAC's buffer ends at {needs(quick, 1).replay / 1e6:.0f} MB.")
