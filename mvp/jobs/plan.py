"""Which runs share a stack, and what a stack will cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from mvp.config import Config
from mvp.core.clock import UpdateGroup
from mvp.lab.execution import timing
from mvp.lab.execution.machine import tuned
from mvp.lake import ACTIONS
from mvp.training import fast, loop
from mvp.training.state import State, buffer_size, most_crossings, most_steps

Runs = list[tuple[Config, int]]
# More runs share the cost of each PyTorch call, until their weights no longer fit in the cache.
MOST_WEIGHTS, MOST_IN_STACK, MOST_BYTES = 1_200_000, 125, 400e6


def plan(configs: Sequence[Config], seeds: Sequence[int]) -> list[Runs]:
    """Stacks, the longest first. They depend on nothing else, so workers do not change results."""
    groups: dict[Config, Runs] = defaultdict(list)
    for config in configs:
        groups[config.shape()] += [(config, seed) for seed in seeds]
    stacks = []
    for shape, runs in groups.items():
        room = min(MOST_WEIGHTS / weights(shape), MOST_BYTES / memory_bytes(runs[:1]))
        count = -(-len(runs) // max(int(min(room, MOST_IN_STACK)), 1))
        edges = [len(runs) * index // count for index in range(count + 1)]
        stacks += [runs[start:stop] for start, stop in pairwise(edges)]
    return sorted(stacks, key=cost, reverse=True)


def weights(config: Config) -> int:
    widths = [config.lake.states, *(() if config.tabular else config.hidden), len(ACTIONS)]
    return config.critics * sum((before + 1) * after for before, after in pairwise(widths))


def cost(runs: Runs) -> float:
    """Roughly proportional to time. A step costs about as much as two updates."""
    config = runs[0][0]
    work = most_steps(config) * (2 + config.replay_ratio) + 2 * config.prime_updates
    return work * (len(runs) * (weights(config) + 2000) + 100_000)


def memory_bytes(runs: Runs) -> float:
    config = runs[0][0]
    rows = max(config.batch_size, config.lake.states)
    learning = 32 * weights(config) + 16 * rows * config.critics * sum(config.hidden)
    data = 64 * buffer_size(config) + 2000 * config.batch_size + disk_bytes(config)
    return len(runs) * (learning + data)


def disk_bytes(config: Config) -> float:
    """Of one run."""
    rows = most_crossings(config) / config.log_every + config.prime_updates / 1000 + 20
    return 60 * most_crossings(config) + 300 * rows


def seconds(runs: Runs) -> float:
    """An estimate, from a brief trial of such a stack on this machine."""
    config, everyone = runs[0][0], tuple(range(len(runs)))
    # All of the trial is warm-up, so that decisions and updates are timed apart.
    trial = replace(config.shape(), warmup_steps=1000, prime_updates=0, episodes=1000)
    with tuned(threads=1):
        state = State([(trial, seed) for seed in everyone])
        learn = fast.choose(state)
        pace = timing.pace(
            loop.train(state), lambda count: learn(state, UpdateGroup(everyone, count, False))
        )
    steps = most_steps(config)
    return pace.seconds(steps, config.prime_updates + steps * config.replay_ratio)
