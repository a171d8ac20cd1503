"""SAC on one core against Stable-Baselines3 and SBX: the same networks, batches and updates."""

import importlib
import importlib.util
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from full.config import Config
from full.control import make_env
from full.runs.resources import choose_precision
from full.training import accelerate, loop, onednn
from full.training.state import make_state
from mvp.core.clock import UpdateGroup
from mvp.lab.execution.machine import tuned
from tests.benchmarks.standin import SIZES
from tests.benchmarks.timing import (
    best_rate,
    isolated,
    new_process,
    peak_megabytes,
    print_header,
    print_row,
    rate,
    use_one_core,
)

STACKS, WARMUP = [(1, 1), (1, 32), (10, 8)], 300  # seeds, and the replay ratio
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


class Ours:
    """`work` makes some updates, alone or with the simulator, and says how many over all seeds."""

    def __init__(self, task, seeds, ratio, precision, device="cpu", workers=0, fast=True):
        config = replace(BASE, task=task, replay_ratio=ratio, precision=precision)
        self.state = make_state(config, range(seeds), device, workers)
        accelerate.COMPILE_AFTER = 0 if fast == "compiled" else 10**9
        self.learn = accelerate.choose(self.state) if fast else loop.learn
        self.stages = loop.train(self.state, self.learn)
        self.group = UpdateGroup(tuple(range(seeds)), ratio, priming=False)
        while not self.state.clock.updates.any():
            next(self.stages)

    def work(self, whole):
        if whole:
            next(self.stages)
        else:
            self.learn(self.state, self.group)
        return self.group.updates * len(self.group.runs)


class Compiled(Ours):
    """As a long run is, after its first updates."""

    def __init__(self, *arguments):
        super().__init__(*arguments, fast="compiled")


class Peer:
    """It has no stack, so its seeds take turns, each a model of its own."""

    def __init__(self, task, seeds, ratio, library):
        make = partial(
            importlib.import_module(library).SAC,
            buffer_size=BASE.capacity,
            learning_starts=WARMUP,
            gradient_steps=ratio,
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
                model.train(gradient_steps=self.ratio, batch_size=BASE.batch_size)
            if hasattr(model.policy, "actor_state"):  # JAX returns before it has finished
                importlib.import_module("jax").block_until_ready(model.policy.actor_state)
        return steps * self.ratio * len(self.models)


class PeerOnOnednn(Peer):
    """Any PyTorch program can have that part of our speed, with one setting."""

    def work(self, whole):
        with onednn.products():
            return super().work(whole)


def prepare(kind, *arguments):
    global entrant
    use_one_core()
    with tuned(threads=1):
        entrant = kind(*arguments)


def take_turn(whole):
    with tuned(threads=1):
        return rate(partial(entrant.work, whole))


def race(entrants, task, seeds, ratio):
    """Each entrant's rates and peak memory. They take turns, so a slow spell slows them all."""
    with ExitStack() as stack:
        processes = [stack.enter_context(new_process()) for _ in entrants]
        for process, (kind, variant) in zip(processes, entrants, strict=True):
            process.submit(prepare, kind, task, seeds, ratio, variant).result()
        rates = [
            np.median(
                [[p.submit(take_turn, whole).result() for p in processes] for _ in range(3)],
                axis=0,
            )
            for whole in (False, True)
        ]
        return *rates, [process.submit(peak_megabytes).result() for process in processes]


def update_flops(obs, actions, batch=256, hidden=(256, 256)):
    """The matrix products that one update cannot do without."""
    critic = [a * b for a, b in pairwise([obs + actions, *hidden, 1])]
    actor = [a * b for a, b in pairwise([obs, *hidden, 2 * actions])]
    trained = [3 * sum(layers) - layers[0] for layers in (critic, actor)]
    judging = 2 * sum(critic) - obs * hidden[0]  # forward, and back as far as the action
    return 2 * batch * (2 * (trained[0] + sum(critic) + judging) + trained[1] + sum(actor))


def product_rate():
    """Float32 FLOPs a second, on a hidden layer's own product."""
    a, b, out = torch.randn(3, 256, 256)
    with onednn.products() if onednn.helps(BASE) else nullcontext():
        return best_rate(lambda: torch.mm(a, b, out=out).numel() * 2 * 256)


def main(brief):
    entrants = {"eager": (Ours, "float32"), "compiled": (Compiled, "float32")}
    if choose_precision("bf16", torch.device("cpu")) == "bf16":
        entrants["compiled, bf16"] = (Compiled, "bf16")
    for name, library in PEERS.items():
        if importlib.util.find_spec(library):
            entrants[name] = (Peer, library)
        else:
            print(f'{name} is left out: pip install -e ".[bench]"')
    if "SB3" in entrants and onednn.helps(BASE):
        entrants["SB3, oneDNN"] = (PeerOnOnednn, PEERS["SB3"])
    flops, _ = isolated(product_rate)
    title = (
        f"SAC on one core ({flops / 1e9:.0f} GFLOP/s): updates a second over all seeds, "
        "alone / end to end (peak MB)"
    )
    print_header(title, "task", "seeds", "ratio", *entrants, "float32 limit")
    cases = [(task, *stack) for task in SIZES for stack in STACKS]
    for task, seeds, ratio in cases[:1] if brief else cases:
        results = zip(*race(entrants.values(), task, seeds, ratio), strict=True)
        cells = (f"{alone:.0f} / {whole:.0f} ({memory:.0f})" for alone, whole, memory in results)
        print_row(task, seeds, ratio, *cells, f"{flops / update_flops(*SIZES[task]):.0f}")
