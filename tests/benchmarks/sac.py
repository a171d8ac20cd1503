"""SAC on one core against Stable-Baselines3 and SBX: the same networks, batches and updates."""

import importlib
import importlib.util
from contextlib import closing
from dataclasses import replace
from itertools import pairwise, product

import gymnasium as gym
import torch

from full import accelerate, loop
from full.config import Config
from full.control import make_env
from full.resources import choose_precision, matmul_precision
from full.state import make_state
from mvp.core.clock import Turn
from mvp.lab.machine import tuned
from tests.benchmarks.standin import SIZES
from tests.benchmarks.timing import isolated, print_header, print_row, rate

RATIOS, WARMUP = (1, 32), 300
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


def ours(task, seeds, precision, device="cpu", workers=0, fast=True):
    """Updates a second over all seeds, by (ratio, whether the simulator runs too)."""
    rates = {}
    for ratio in RATIOS:
        config = replace(BASE, task=task, replay_ratio=ratio, precision=precision)
        with (
            tuned(threads=1),
            matmul_precision(config),
            closing(make_state(config, range(seeds), device, workers)) as state,
        ):
            learn = accelerate.choose(state) if fast else loop.learn
            rates[ratio, False], rates[ratio, True] = our_rates(state, learn, ratio)
            rates["path"] = getattr(learn, "path", "eager")
    return rates


def our_rates(state, learn, ratio):
    stages, runs = loop.train(state, learn), tuple(range(len(state.agent.seeds)))
    while not state.agent.clock.updates.any():
        next(stages)
    on_gpu = state.agent.device.type == "cuda"

    def updates(work):
        for _ in range(20 if on_gpu else 1):
            work()
        if on_gpu:
            torch.cuda.synchronize()
        return (20 if on_gpu else 1) * ratio * len(runs)

    alone = rate(lambda: updates(lambda: learn(state, Turn(runs, ratio, False))))
    return alone, rate(lambda: updates(stages.__next__))


def peer(task, seeds, library):
    """A peer has no stack, so its seeds take turns."""
    algorithm, models = importlib.import_module(library).SAC, []
    for seed in range(seeds):
        env = gym.wrappers.RescaleAction(make_env(task), -1.0, 1.0)
        settings = {"buffer_size": BASE.capacity, "learning_starts": WARMUP, "device": "cpu"}
        models.append(algorithm("MlpPolicy", env, seed=seed, **settings).learn(WARMUP))
    rates = {}
    for ratio in RATIOS:
        rates[ratio, False], rates[ratio, True] = peer_rates(models, ratio)
    return rates


def peer_rates(models, ratio):
    steps = max(10 // ratio, 1)  # so that the cost of entering `learn` does not count against it

    def updates(work, count):
        for model in models:
            model.gradient_steps = ratio
            work(model)
        if hasattr(model.policy, "actor_state"):  # JAX returns before it has finished
            importlib.import_module("jax").block_until_ready([m.policy.actor_state for m in models])
        return count * ratio * len(models)

    return (
        rate(lambda: updates(lambda m: m.train(gradient_steps=ratio, batch_size=256), 1)),
        rate(lambda: updates(lambda m: m.learn(steps, reset_num_timesteps=False), steps)),
    )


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
    return rate(lambda: torch.mm(a, b, out=out).numel() * 2 * 256)


def main(brief):
    entrants = {"ours": (ours, "float32")}
    if choose_precision("bf16", torch.device("cpu")) == "bf16":
        entrants["ours, bf16"] = (ours, "bf16")
    for name, library in PEERS.items():
        if importlib.util.find_spec(library):
            entrants[name] = (peer, library)
        else:
            print(f'{name} is left out: pip install -e ".[bench]"')
    flops, _ = isolated(product_rate)
    title = f"SAC: updates a second on one core, over all seeds ({flops / 1e9:.0f} GFLOP/s)"
    print_header(title, "task", "seeds", "ratio", "work", *entrants, "float32 limit")
    for task, seeds in [("finger-spin", 1)] if brief else product(SIZES, (1, 10)):
        results = [isolated(run, task, seeds, kind) for run, kind in entrants.values()]
        limit = f"{flops / update_flops(*SIZES[task]):.0f}"
        for ratio, whole in product(RATIOS, (False, True)):
            rates = (f"{found[ratio, whole]:.0f}" for found, _ in results)
            print_row(task, seeds, ratio, "end to end" if whole else "updates", *rates, limit)
        print_row(task, seeds, "", "peak MB", *(f"{memory:.0f}" for _, memory in results), "")
