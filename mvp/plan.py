"""What is decided before the lake's runs start: their stacks, their cost and any warnings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from mvp.config import Config
from mvp.core.clock import UpdateGroup
from mvp.core.interventions import clear_replay
from mvp.core.schedule import firing_in_bursts, never_firing
from mvp.lab.commands.console import duration, gigabytes, say, warn
from mvp.lab.commands.naming import departures
from mvp.lab.execution import timing
from mvp.lab.execution.machine import (
    PROCESS_BYTES,
    free_disk,
    free_memory,
    require_room,
    tuned,
    worker_count,
)
from mvp.lab.grid import require_few_runs
from mvp.lake import ACTIONS
from mvp.settings import idle_warnings
from mvp.training import fast, loop
from mvp.training.state import State, buffer_size, lake_schedules, most_crossings, most_steps

Runs = list[tuple[Config, int]]
# More runs share the cost of each PyTorch call, until their weights no longer fit in the cache.
MOST_WEIGHTS, MOST_IN_STACK, MOST_BYTES = 1_200_000, 125, 400e6


def make_stacks(configs: Sequence[Config], seeds: Sequence[int]) -> list[Runs]:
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


def dry_run(configs: list[Config], seeds: range, workers: int) -> None:
    require_fit(configs, len(seeds))
    stacks = make_stacks(configs, seeds)
    alike = {(runs[0][0].shape(), len(runs)): runs for runs in stacks}
    timed = {key: seconds(runs) for key, runs in alike.items()}
    times = [timed[runs[0][0].shape(), len(runs)] for runs in stacks]
    for runs, time in zip(stacks, times, strict=True):
        intervals = " ".join(map(str, dict.fromkeys(config.reset_every for config, _ in runs)))
        name = " ".join([*departures(runs[0][0].shape(), Config()), f"reset-every={intervals}"])
        say(f"{len(runs):4} runs  {duration(time):>9}  {name}")
    memory = max(map(memory_bytes, stacks))
    count = worker_count(workers, len(stacks), memory)
    say(
        f"{len(stacks)} jobs: about {duration(timing.elapsed(times, count))} on {count} "
        f"worker(s), {gigabytes(PROCESS_BYTES + memory)} of memory each, and "
        f"{gigabytes(len(seeds) * sum(map(disk_bytes, configs)))} of disk."
    )


def require_fit(configs: Sequence[Config], seeds: int, folder: Path | None = None) -> None:
    require_few_runs(len(configs) * seeds)
    way_out = "use fewer --seeds or --episodes, or a smaller grid"
    one_run = max(memory_bytes([(config, 0)]) for config in configs)
    require_room(one_run, free_memory(), "memory", "use a smaller --hidden or --batch-size")
    disk = seeds * sum(map(disk_bytes, configs))
    require_room(4 * disk, free_memory(), "memory for its results", way_out)
    if folder:
        require_room(disk, free_disk(folder), "disk", way_out)


def warnings_for(config: Config) -> list[str]:
    """Settings that are valid, but probably not what was meant."""
    steps = most_steps(config)
    updates = int((steps - config.warmup_steps) * config.replay_ratio)
    last = {
        "episodes": config.episodes - 1,
        "earlier_steps": steps - 1,
        "later_updates": updates - 1,
        "primed": config.prime_updates > 0 and updates > 0,
    }
    found = never_firing(
        [one for one in lake_schedules(config) if one.intervention is not clear_replay], last
    )
    found += firing_in_bursts(config)
    if config.episodes < config.learn_after:
        found.append(f"nothing is learned: the first update follows crossing {config.learn_after}")
    if 0 < config.episodes < config.warmup_steps:
        found.append("--warmup-steps may outlast --episodes; every crossing made is scored")
    return found


def warn_about_settings(configs: Sequence[Config]) -> None:
    """Each warning once. A setting is not idle if it acts in some arm of the grid."""
    found = [text for config in configs for text in warnings_for(config)]
    for message in dict.fromkeys([*found, *idle_warnings(*configs)]):
        warn(message)
