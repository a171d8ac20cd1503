"""What each fast path of a CPU saves: a decision with its updates, with the path and without it."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from full.config import preset
from full.training import accelerate, cpu, loop
from full.training.state import make_state
from mvp.lab.execution.machine import tuned
from tests.benchmarks.timing import isolated, print_header, print_row, rate

UNMEASURED = {"warmup_steps": 300, "eval_every": 10**9, "log_every": 10**9, "episode_steps": 200}


def milliseconds(stages, ways):
    """For each way of learning, a round of the loop. They take turns, since the machine drifts."""

    def rounds():
        for _ in range(4):  # a whole number of every algorithm's periods
            next(stages)
        return 4

    def turn(way):
        with way():
            return 1000 / rate(rounds)

    times = [[turn(way) for way in ways.values()] for _ in range(6)]
    return dict(zip(ways, np.median(times[1:], axis=0), strict=True))


def control(name, copied, **changes):
    """A copy of an algorithm's file runs without the kernel and without tracing."""
    state = make_state(replace(preset(name), eval_episodes=1, **UNMEASURED | changes), [0])
    plain = cpu.with_best_products(loop.learn, state)
    chosen = {"learn": plain if copied else accelerate.choose(state)}
    stages = loop.train(state, lambda *given: chosen["learn"](*given))
    while not state.clock.updates.any():
        next(stages)
    ways = {"all": partial(patch.dict, chosen)}
    if not copied:
        ways["tracing" if cpu.is_worth_tracing(state) else "kernel"] = partial(
            patch.dict, chosen, learn=plain
        )
    if without_onednn := getattr(chosen["learn"], "__wrapped__", None):
        ways["oneDNN"] = partial(patch.dict, chosen, learn=without_onednn)
    return milliseconds(stages, ways)


CASES = {
    "SAC, `small`, ratio 32": partial(control, "small", False, replay_ratio=32),
    "SAC, `default`": partial(control, "default", False),
    "XQC, `dog`": partial(control, "dog", False),
    "A copy of SAC, `default`": partial(control, "default", True),
}


def measure(case):
    with tuned(threads=1):
        return CASES[case]()


def main(brief):
    print_header("Milliseconds for a decision", "run", "fast path", "with", "without", "saved")
    for case in [*CASES][:1] if brief else CASES:
        times, _ = isolated(measure, case)
        best = times.pop("all")
        for path, without in times.items():
            print_row(case, path, f"{best:.2f}", f"{without:.2f}", f"{1 - best / without:.0%}")
