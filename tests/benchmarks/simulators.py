"""A decision of ours against dm_control's own two steps, on the same trajectory, in turns."""

import importlib
import time

import numpy as np

from full.envs.simulator import Simulator
from mvp.core.seeding import next_seed, stream
from tests.benchmarks.timing import print_header, print_row


def milliseconds(step, actions):
    start = time.process_time()
    for action in actions:
        step(action)
    return 1000 * (time.process_time() - start) / len(actions)


def compare(task, rounds):
    ours, times = Simulator(task, action_repeat=2), []
    theirs = importlib.import_module("dm_control.suite").load(*task.split("-"))
    actions = np.random.default_rng(0).uniform(-1, 1, (200, ours.action_size)).astype(np.float32)
    scaled = ours.actions.to_own_units(actions)
    for _ in range(rounds):
        ours.reset(stream(0, "benchmark"))
        theirs.task.random.seed(
            np.random.default_rng(next_seed(stream(0, "benchmark"))).integers(2**32)
        )
        theirs.reset()
        plain = milliseconds(lambda action: (theirs.step(action), theirs.step(action)), scaled)
        times.append((plain, milliseconds(ours.step, actions)))
    plain, own = np.array(times).T
    return f"{np.median(plain):.2f}", f"{np.median(own):.2f}", f"{np.median(plain / own):.2f}×"


def main(brief):
    print_header("Milliseconds for a decision of two steps", "task", "dm_control", "ours", "ratio")
    for task in ("dog-stand", "humanoid-stand"):
        print_row(task, *compare(task, 1 if brief else 15))
