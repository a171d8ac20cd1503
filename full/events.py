"""Where a control run's interventions fall on a figure's x axis.

The axis `x` is "env_step" or "updates". A moment that the settings do not fix is left out, such as
the end of an episode.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from full.config import Config
from mvp.core.schedule import Schedule, make_schedules


def interventions(config: Config, x: str) -> list[float]:
    return [_on_axis(config, at, x) for one in make_schedules(config) for at in _steps(config, one)]


def as_logged(planned: list[float], rows: pd.DataFrame, x: str) -> list[float]:
    """Returns the interventions that one run's rows count, at their planned moments.

    Where the count and the plan disagree, as in a fork with new settings, it is the later row's.
    """
    moments: list[float] = []
    made = np.diff(rows["resets"], prepend=0)
    for (start, end), count in zip(pairwise([0, *rows[x]]), made, strict=True):
        if count:
            due = [at for at in planned if start <= at < end]
            moments += due if len(due) == count else [end]
    return moments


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
