"""What can be said of a run's settings before it starts."""

from dataclasses import replace

from full.config import Config
from full.control import make_env
from mvp.core.schedule import idle_warnings, make_schedules


def warnings_for(config: Config) -> list[str]:
    """Settings that are valid, but probably not what was meant."""
    found = idle_warnings(config, make_schedules(config), _last_counts(config))
    if config.steps < config.warmup_steps + (not config.prime_updates):
        found.append(f"nothing is learned: --warmup-steps {config.warmup_steps:,} fills the run")
    return found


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
    return {"earlier_steps": steps, "later_updates": updates, "primed": primed}
