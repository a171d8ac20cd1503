"""A decision of ours against dm_control's own two steps, on the same trajectory, in turns.

If EnvPool is installed, its C++ version of each task is timed too, with the same actions.
"""

import importlib.util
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


def make_envpool(task):
    """Its episodes start from other states, and so cannot be the same trajectory."""
    if not importlib.util.find_spec("envpool"):
        return None
    name = "".join(map(str.title, task.split("-"))) + "-v1"
    return importlib.import_module("envpool").make_gymnasium(name, num_envs=1, num_threads=1)


def compare(task, rounds):
    ours, pool, times = Simulator(task, action_repeat=2), make_envpool(task), []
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
        pooled = np.nan
        if pool is not None:
            pool.reset()
            batches = scaled[:, None].astype(float)
            pooled = milliseconds(lambda action: (pool.step(action), pool.step(action)), batches)
        times.append((plain, milliseconds(ours.step, actions), pooled))
    plain, own, _ = np.array(times).T
    cells = [f"{one:.2f}".replace("nan", "not installed") for one in np.median(times, axis=0)]
    return *cells, f"{np.median(plain / own):.2f}×"


def main(brief):
    print_header(
        "Milliseconds for a decision of two steps",
        "task",
        "dm_control",
        "ours",
        "EnvPool",
        "dm_control ÷ ours",
    )
    for task in ("dog-stand", "humanoid-stand"):
        print_row(task, *compare(task, 1 if brief else 15))
