"""Where a run's switch and its interventions fall on a figure's x axis, in either tier.

On the lake the axis `x` is "crossing" or "updates". A crossing has no fixed length, so nothing is
placed on the second.
"""

from typing import Any

from full import events as control
from mvp.config import Config as Lake
from mvp.training.state import lake_schedules


def switches(config: Any, x: str) -> list[float]:
    if not isinstance(config, Lake):
        return control.switches(config, x)
    happens = config.switches and config.switch_at < config.episodes
    return [config.switch_at] if happens and x == "crossing" else []


def interventions(config: Any, x: str) -> list[float]:
    if not isinstance(config, Lake):
        return control.interventions(config, x)
    counted = [one for one in lake_schedules(config) if one.counter == "episodes"]
    return [at for one in counted if x == "crossing" for at in one.before(config.episodes)]
