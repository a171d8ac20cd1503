"""What can be said of a run's settings before it starts."""

from collections.abc import Mapping
from dataclasses import replace

from full.config import Config
from full.control import make_env
from full.envs.foreign import is_repeatable
from full.envs.tasks import TASKS, is_atari
from mvp.core.schedule import firing_in_bursts, make_schedules, never_firing
from mvp.lab.commands.console import warn
from mvp.settings import idle_warnings


def warnings_for(config: Config) -> list[str]:
    """Settings that are valid, but probably not what was meant."""
    found = never_firing(make_schedules(config), _last_counts(config)) + firing_in_bursts(config)
    if config.switch_at >= config.steps:
        found.append(f"--switch-at {config.switch_at:,} never comes: the run ends first")
    if config.switch_at and config.switch_to == config.task:
        found.append("--switch-to changes nothing: it is the same as --task")
    if is_atari(config.task) and config.action_repeat > 1:
        found.append(
            f"a step of a game is already four frames, so --action-repeat {config.action_repeat} "
            f"holds each action for {4 * config.action_repeat}. Atari 100k has --action-repeat 1"
        )
    if config.steps < config.warmup_steps + (not config.prime_updates):
        found.append(f"nothing is learned: --warmup-steps {config.warmup_steps:,} fills the run")
    return found


def warn_of_slips(methods: Mapping[str, Config]) -> None:
    """`methods` are by label. A setting is not idle if it acts in one of them."""
    for label, config in methods.items():
        for message in warnings_for(config):
            warn(f"{label}: " * (len(methods) > 1) + message)
    for message in idle_warnings(*methods.values()):
        warn(message)


def warn_of_memory(task: str) -> None:
    if task not in TASKS and not is_atari(task) and not is_repeatable(task):
        warn(
            f"{task} gave two different episodes for one seed and the same actions. It may keep "
            "state between episodes, which evaluations and a resumed run will not share"
        )


def require_terrain(task: str) -> None:
    """One task needs OpenGL, and finds that out only as its first episode starts."""
    if task == "quadruped-escape":
        make_env(task).reset(seed=0)


def _last_counts(config: Config) -> dict[str, int]:
    """What the counters show before the run's last decision.

    A reset comes in the decision after it falls due, so later than this it is too late.
    """
    steps = (config.steps - 1) // config.action_repeat * config.action_repeat
    updates = replace(config, steps=steps).later_updates if steps else 0
    primed = config.prime_updates > 0 and steps >= config.warmup_steps
    return {"earlier_steps": steps, "later_updates": updates, "primed": primed, "episodes": steps}
