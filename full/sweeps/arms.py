"""An experiment's arms under the user's flags, each with a label that shows what sets it apart."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from full import loading
from full.config import NOT_THE_METHOD, Config, method_label, names_in
from full.flags import override
from full.sweeps.flags import Request
from mvp.lab.commands.experiment import Arm
from mvp.lab.commands.naming import describe, word
from mvp.settings import idle_settings


def vary(arms: Sequence[Arm], request: Request, reference: Config, keep_labels: bool) -> list[Arm]:
    """Each arm, on each task, with each combination of the lists. Identical arms become one."""
    given, axes = request.overrides, request.axes
    known = {_without_cadence(config, reference): label for label, config in arms}
    # A label stays true unless an override touches what the labels are about.
    own = [describe(config) for _, config in arms]
    about = {
        "algorithm",
        "ofn",
        "prime_updates",
        *(key for key in own[0] if len({str(one.get(key)) for one in own}) > 1),
    }
    keep_labels = keep_labels or not (about - set(NOT_THE_METHOD)) & set(given)
    varied: dict[Config, str] = {}
    for (label, config), values in product(arms, product(*axes.values())):
        cell = dict(zip(axes, values, strict=True))
        # An arm that is one algorithm with its own defaults is not turned into another.
        own_defaults = label == str(config.algorithm) and "algorithm" in cell
        if own_defaults and loading.find(cell.pop("algorithm")) != config.algorithm:
            continue
        for task in given.get("task", [config.task]):
            plain = _in_effect(override(config, {**given, "task": task}), given)
            # An override may make one of our labels untrue. Then the flags name the method.
            name = label if keep_labels else known.get(_without_cadence(plain, reference))
            name = method_label(plain, reference) if name is None else name
            final = override(config, {**given, **cell, "task": task})
            final = _in_effect(final, {**given, **_acting(cell, final)})
            words = [
                word(key, getattr(final, key))
                for key in _acting(cell, override(final, cell))
                if key in names_in(final)
            ]
            varied.setdefault(final, ", ".join(filter(None, [name, " ".join(words)])))
    return [
        Arm(label or method_label(config, reference), config) for config, label in varied.items()
    ]


def _acting(cell: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """A list of values that cannot act in an arm would only train that arm several times."""
    return {name: value for name, value in cell.items() if name not in idle_settings(config)}


def _in_effect(config: Config, given: Mapping[str, Any]) -> Config:
    """Without the settings that an override has left idle, which would name a method falsely."""
    idle = [] if config.has_schedule else ["reset_scope", "reset_layers"]
    # If the user asked for these, they stay, and get their warning.
    idle += [name for name in idle_settings(config) if name not in given]
    return replace(config, **{name: getattr(type(config), name) for name in idle})


def _without_cadence(config: Config, reference: Config) -> Config:
    """What is left is the method: not the task, the length, or how often it is measured."""
    return replace(config, **{name: getattr(reference, name) for name in NOT_THE_METHOD})
