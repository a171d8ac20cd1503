"""Where a run's switch and its interventions fall on a figure's x axis.

The axis `x` is "crossing" on the lake, "env_step" on a control task, or "updates" on either. A
moment that the settings do not fix on that axis is left out: a crossing has no fixed length.
"""

from typing import Any

from mvp.config import Config as Lake
from mvp.core.schedule import Schedule, make_schedules
from mvp.training.state import lake_schedules


def switches(config: Any, x: str) -> list[float]:
    if isinstance(config, Lake):
        happens = config.switches and config.switch_at < config.episodes
        return [config.switch_at] if happens and x == "crossing" else []
    return [_on_axis(config, config.switch_at, x)] if 0 < config.switch_at < config.steps else []


def interventions(config: Any, x: str) -> list[float]:
    if isinstance(config, Lake):
        counted = [one for one in lake_schedules(config) if one.counter == "episodes"]
        return [at for one in counted if x == "crossing" for at in _due(one, config.episodes)]
    return [at for one in make_schedules(config) for at in _in_control(config, one, x)]


def _in_control(config: Any, schedule: Schedule, x: str) -> list[float]:
    if schedule.counter == "earlier_steps":
        return [_on_axis(config, step, x) for step in _due(schedule, config.steps)]
    if schedule.counter == "later_updates":
        pace = config.action_repeat / config.replay_ratio
        steps = [config.warmup_steps + pace * at for at in _due(schedule, config.later_updates)]
        return [_on_axis(config, step, x) for step in steps]
    if schedule.counter == "primed" and config.prime_updates and config.later_updates:
        return [_on_axis(config, config.warmup_steps, x)]
    return []


def _due(schedule: Schedule, end: int) -> range:
    moments = range(int(schedule.next_after(0)), end, schedule.every)
    return moments[:1] if schedule.once else moments


def _on_axis(config: Any, step: float, x: str) -> float:
    if x != "updates":
        return step
    decisions = (step - config.warmup_steps) / config.action_repeat
    return config.prime_updates + decisions * config.replay_ratio if decisions >= 0 else 0
