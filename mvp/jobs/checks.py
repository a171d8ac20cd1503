"""What can be said of the lake's settings before any run starts."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from mvp.config import Config
from mvp.core.interventions import clear_replay
from mvp.core.schedule import firing_in_bursts, never_firing
from mvp.jobs.plan import disk_bytes, memory_bytes
from mvp.lab.commands.console import warn
from mvp.lab.execution.machine import free_memory, require_room
from mvp.lab.grid import MOST_RUNS
from mvp.settings import idle_warnings, require
from mvp.training.state import lake_schedules, most_steps


def require_fit(configs: Sequence[Config], seeds: int, folder: Path | None = None) -> None:
    runs, way_out = len(configs) * seeds, "use fewer --seeds or --episodes, or a smaller grid"
    require(runs <= MOST_RUNS, f"that is {runs:,} runs, and the limit is {MOST_RUNS:,}: {way_out}")
    one_run = max(memory_bytes([(config, 0)]) for config in configs)
    require_room(one_run, free_memory(), "memory", "use a smaller --hidden or --batch-size")
    disk = seeds * sum(map(disk_bytes, configs))
    require_room(4 * disk, free_memory(), "memory for its results", way_out)
    if folder:
        require_room(disk, shutil.disk_usage(folder).free, "disk", way_out)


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


def warn_of_slips(configs: Sequence[Config]) -> None:
    """Each warning once. A setting is not idle if it acts in some arm of the grid."""
    found = [text for config in configs for text in warnings_for(config)]
    for message in dict.fromkeys([*found, *idle_warnings(*configs)]):
        warn(message)
