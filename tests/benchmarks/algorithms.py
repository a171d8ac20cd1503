"""Each algorithm at its published size: updates a second, alone and with its simulator."""

import importlib.util
from contextlib import closing
from dataclasses import replace
from time import perf_counter, process_time

import torch
from torch.utils.flop_counter import FlopCounterMode

from full.config import Config
from full.envs.tasks import TASKS
from full.loading import NAMES
from full.runs.resources import choose_precision, matmul_precision, simulator_workers
from full.training import accelerate, cpu, loop
from full.training.state import make_state
from mvp.core.clock import UpdateGroup
from mvp.lab.execution.machine import tuned
from tests.benchmarks.sac import product_rate
from tests.benchmarks.standin import standin
from tests.benchmarks.timing import best_rate, isolated, print_header, print_row


def on_this_machine(config):
    """With a stand-in for a simulator that is not installed."""
    library = "dm_control" if config.task in TASKS else "ale_py" if config.frames else "gymnasium"
    return (
        config if importlib.util.find_spec(library) else replace(config, task=standin(config.task))
    )


def flops(state):
    """Of the products and convolutions in one update."""
    with FlopCounterMode(display=False) as counter:
        loop.learn(state, UpdateGroup((0,), state.agent.period, False))
    return counter.get_total_flops() / state.agent.period


def path_on_a_cpu(state):
    if cpu.is_worth_tracing(state):
        return "traced"
    return "kernel" if state.config.algorithm == "sac" else "eager"


def measure(name, device):
    device, config = torch.device(device), on_this_machine(Config(algorithm=name))
    unmeasured = {"eval_episodes": 1, "eval_every": 10**9, "log_every": 10**9, "episode_steps": 200}
    precision, cuda = choose_precision("auto", device), device.type == "cuda"
    config = replace(config, warmup_steps=20, capacity=2000, precision=precision, **unmeasured)
    state = make_state(config, [0], device, simulator_workers(config, 1, device))

    def work(step):
        before = int(state.clock.updates[0])
        made = step() or int(state.clock.updates[0]) - before
        if cuda:
            torch.cuda.synchronize()
        return made

    with closing(state), tuned(threads=1), matmul_precision(config, device):
        learn, count = accelerate.choose(state), state.agent.period * (10 if cuda else 1)
        stages = loop.train(state, learn)
        while state.clock.updates[0] < state.agent.period:
            next(stages)
        steps = (
            lambda: learn(state, UpdateGroup((0,), count, False)) or count,
            lambda: any(next(stages) for _ in range(count)),
        )
        clock = perf_counter if cuda else process_time
        rates = [best_rate(lambda step=step: work(step), clock=clock) for step in steps]
        share = "" if cuda else f"{rates[0] * flops(state) / product_rate():.0%}"
    return (
        config.task.rpartition(":")[2],
        getattr(learn, "path", "eager") if cuda else path_on_a_cpu(state),
        *(f"{x:,.1f}" for x in rates),
        share,
    )


def main(brief, device="cpu"):
    title = f"Updates a second of one seed, on {device}"
    print_header(title, "algorithm", "task", "path", "alone", "end to end", "share", "peak MB")
    for name in NAMES[:1] if brief else NAMES:
        cells, memory = isolated(measure, name, device, one_core=device == "cpu")
        print_row(name, *cells, f"{memory:.0f}")
