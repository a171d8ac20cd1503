"""Where a control run's switch and its interventions fall on a figure's x axis.

The axis `x` is "env_step" or "updates". A moment that the settings do not fix is left out, such as
the end of an episode.
"""

import numpy as np
import pandas as pd

from full.config import Config
from mvp.core.schedule import Schedule, make_schedules


def switches(config: Config, x: str) -> list[float]:
    return [_on_axis(config, config.switch_at, x)] if 0 < config.switch_at < config.steps else []


def logged_switches(config: Config, rows: pd.DataFrame, x: str) -> list[float]:
    """From a run's own rows, since it may be unfinished, or a fork at another replay ratio."""
    steps, at = rows["env_step"], config.switch_at
    return [float(np.interp(at, steps, rows[x]))] if 0 < at < steps.max() else []


def interventions(config: Config, x: str) -> list[float]:
    return [_on_axis(config, at, x) for one in make_schedules(config) for at in _steps(config, one)]


def _steps(config: Config, schedule: Schedule) -> list[float]:
    if schedule.counter == "earlier_steps":
        return [*schedule.before(config.steps)]
    if schedule.counter == "later_updates":
        pace = config.action_repeat / config.replay_ratio
        return [config.warmup_steps + pace * at for at in schedule.before(config.later_updates)]
    if schedule.counter == "primed" and config.prime_updates and config.later_updates:
        return [config.warmup_steps]
    return []


def _on_axis(config: Config, step: float, x: str) -> float:
    if x != "updates":
        return step
    decisions = (step - config.warmup_steps) / config.action_repeat
    return config.prime_updates + decisions * config.replay_ratio if decisions >= 0 else 0
