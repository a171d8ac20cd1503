"""SAC on one core against Stable-Baselines3 and SBX: the same networks, batches and updates."""

import importlib
import importlib.util
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from full.config import Config
from full.control import make_env
from full.training import accelerate, cpu, loop, onednn
from full.training.state import make_state
from mvp.core.clock import UpdateGroup
from mvp.lab.execution.machine import tuned
from tests.benchmarks.timing import (
    best_rate,
    new_process,
    peak_megabytes,
    print_header,
    print_row,
    rate,
    use_one_core,
)

WARMUP = 300
PEERS = {"SB3": "stable_baselines3", "SBX": "sbx"}
# Plain SAC, as the peers have no OFN. Nothing is evaluated or logged while the clock runs.
BASE = Config(
    ofn=False,
    action_repeat=1,
    warmup_steps=WARMUP,
    steps=10**8,
    capacity=100_000,
    eval_every=10**9,
    log_every=10**9,
    eval_episodes=1,
)
SMALL = replace(BASE, task="cartpole-balance", hidden=(64, 64), batch_size=32)
# The settings and the seeds of each row.
CASES = [
    (replace(SMALL, replay_ratio=32), 1),
    (SMALL, 1),
    *(
        (replace(BASE, task=task, replay_ratio=ratio), seeds)
        for task in ("humanoid-run", "dog-run")
        for seeds, ratio in [(1, 1), (1, 32), (10, 8)]
    ),
]


class Ours:
    """`work` makes some updates, alone or with the simulator, and says how many over all seeds."""

    def __init__(self, config, seeds, fast=True, device="cpu", workers=0):
        self.state = make_state(config, range(seeds), device, workers)
        plain = cpu.with_best_products(loop.learn, self.state)
        self.learn = accelerate.choose(self.state) if fast else plain
        self.stages = loop.train(self.state, self.learn)
        self.group = UpdateGroup(tuple(range(seeds)), int(config.replay_ratio), priming=False)
        while not self.state.clock.updates.any():
            next(self.stages)

    def work(self, whole):
        if whole:
            next(self.stages)
        else:
            self.learn(self.state, self.group)
        return self.group.updates * len(self.group.runs)


class Peer:
    """It has no stack, so its seeds take turns, each a model of its own."""

    def __init__(self, config, seeds, library):
        task, ratio, self.batch_size = config.task, int(config.replay_ratio), config.batch_size
        make = partial(
            importlib.import_module(library).SAC,
            buffer_size=BASE.capacity,
            learning_starts=WARMUP,
            gradient_steps=ratio,
            batch_size=config.batch_size,
            policy_kwargs={"net_arch": list(config.hidden)},
            device="cpu",
        )
        self.models = [make("MlpPolicy", make_env(task), seed=seed) for seed in range(seeds)]
        self.ratio = ratio
        for model in self.models:
            model.learn(WARMUP + 2)  # past the warm-up, and past compiling

    def work(self, whole):
        # Several steps at a low ratio, so that the cost of entering `learn` hardly counts.
        steps = max(10 // self.ratio, 1) if whole else 1
        for model in self.models:
            if whole:
                model.learn(steps, reset_num_timesteps=False)
            else:
                model.train(gradient_steps=self.ratio, batch_size=self.batch_size)
            if hasattr(model.policy, "actor_state"):  # JAX returns before it has finished
                importlib.import_module("jax").block_until_ready(model.policy.actor_state)
        return steps * self.ratio * len(self.models)


def prepare(kind, *arguments):
    global entrant
    use_one_core()
    with tuned(threads=1):
        entrant = kind(*arguments)


def take_turn(whole):
    with tuned(threads=1):
        return rate(partial(entrant.work, whole))


def race(entrants, config, seeds):
    """Each entrant's rates and peak memory. They take turns, so a slow spell slows them all."""
    with ExitStack() as stack:
        processes = [stack.enter_context(new_process()) for _ in entrants]
        for process, (kind, variant) in zip(processes, entrants, strict=True):
            process.submit(prepare, kind, config, seeds, variant).result()
        rates = [
            np.median(
                [[p.submit(take_turn, whole).result() for p in processes] for _ in range(3)],
                axis=0,
            )
            for whole in (False, True)
        ]
        return *rates, [process.submit(peak_megabytes).result() for process in processes]


def product_rate():
    """Float32 FLOPs a second, on a hidden layer's own product."""
    a, b, out = torch.randn(3, 256, 256)
    with onednn.products() if onednn.helps(BASE) else nullcontext():
        return best_rate(lambda: torch.mm(a, b, out=out).numel() * 2 * 256)


def main(brief):
    entrants = {"kernel": (Ours, True), "PyTorch": (Ours, False)}
    for name, library in PEERS.items():
        if importlib.util.find_spec(library):
            entrants[name] = (Peer, library)
        else:
            print(f'{name} is left out: pip install -e ".[bench]"')
    title = "SAC on one core: updates a second over all seeds, alone / end to end (peak MB)"
    print_header(title, "task", "width", "seeds", "ratio", *entrants)
    for config, seeds in CASES[:1] if brief else CASES:
        results = zip(*race(entrants.values(), config, seeds), strict=True)
        cells = (f"{alone:,.0f} / {whole:,.0f} ({memory:.0f})" for alone, whole, memory in results)
        print_row(config.task, config.hidden[0], seeds, f"{config.replay_ratio:g}", *cells)
