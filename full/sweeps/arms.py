"""An experiment's arms under the user's flags, each with a label that shows what sets it apart."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

from full.config import NOT_THE_METHOD, Config, method_label, names_in
from full.flags import override, refuse_others
from full.sweeps.flags import Request
from mvp.lab.commands.experiment import Arm, Experiment
from mvp.lab.commands.naming import PLAIN, describe, differing, labels
from mvp.lab.grid import MOST_RUNS, without_idle
from mvp.settings import can_act, require

MOST_ARMS = 2000
Usual = Callable[[Config], Config]


def combinations(experiment: Experiment, request: Request) -> list[Arm]:
    """Returns each of the experiment's arms, on each task, with each combination of the lists."""
    arms, found = experiment.arms(request.command.size), []
    given, axes, seeds = request.overrides, dict(request.axes), request.command.seeds
    if not request.command.name:
        axes.pop("algorithm", None)  # each has its arm already, with its own defaults
    if "task" in given:
        arms = [*dict.fromkeys(Arm(name, replace(one, task=Config.task)) for name, one in arms)]
    count = len(arms) * len(given.get("task", [None])) * math.prod(map(len, axes.values()))
    require(
        count * seeds <= MOST_RUNS and count <= MOST_ARMS,
        f"{count:,} arms × {seeds:,} seeds is {count * seeds:,} runs, and the limit is "
        f"{MOST_RUNS:,} runs of {MOST_ARMS:,} arms: use fewer --seeds, or shorter lists",
    )
    for (name, base), values in product(arms, product(*axes.values())):
        for task in given.get("task", [base.task]):
            config = override(base, {**given, **dict(zip(axes, values, strict=True)), "task": task})
            # An idle setting that the user gave stays, and gets its warning.
            resets = set() if config.has_schedule else {"reset_scope", "reset_layers"}
            found.append(Arm(name, without_idle(config, keep=given.keys() - resets)))
    refuse_others({*given, *axes}, [config for _, config in found])
    return found


def label_arms(arms: Sequence[Arm], experiment: Experiment, request: Request) -> list[Arm]:
    """Returns these combinations under their labels. Those that are identical become one."""
    own, usual = experiment.arms(request.command.size), usual_settings(experiment, request)
    known = {_method(config): name for name, config in own}
    renamed = not experiment.usual and _named_by(own) & {*request.overrides, *request.axes}
    names: dict[Config, str] = {}
    for name, config in arms:
        if renamed:  # the flags may have made the name untrue
            name = known.get(_method(config)) or method_label(config, usual(config))
        names.setdefault(config, name)
    groups, found = defaultdict(list), dict[Config, str]()
    for config, name in names.items():  # a named method may have other settings on each task
        groups[config.task if name else None].append(config)
    for configs in groups.values():
        found |= zip(configs, _labels(configs, [names[c] for c in configs], usual), strict=True)
    return [Arm(found[config], config) for config in names]


def usual_settings(experiment: Experiment, request: Request) -> Usual:
    """Returns a function that gives the settings that go without saying in a folder's name.

    For a named experiment, they are those that all its arms share, and otherwise the defaults.
    """
    if experiment.usual:
        return experiment.usual
    configs = [config for _, config in experiment.arms(request.command.size)]
    shared = set.intersection(*map(names_in, configs)) - {"prime_updates"}
    shared -= set(differing(map(describe, configs)))
    defaults = Config(algorithm=configs[0].algorithm)
    usual = replace(defaults, **{name: getattr(configs[0], name) for name in shared})
    return lambda _: usual


def _labels(configs: Sequence[Config], names: Sequence[str], usual: Usual) -> list[str]:
    settings = [
        {key: value for key, value in describe(config).items() if can_act(config, key)}
        for config in configs
    ]
    if any(names) or len({str(config.algorithm) for config in configs}) == 1:
        if not any(names) and not differing(settings, NOT_THE_METHOD):
            return [method_label(config, usual(config)) for config in configs]
        return labels(settings, names, ignore=NOT_THE_METHOD)
    # An algorithm's name stands for its defaults, but for the two settings that this lab is about.
    changed = {key for one in configs for key in differing(map(describe, [one, usual(one)]))}
    hidden = {key for one in settings for key in one} - changed - {"ofn", "replay_ratio"}
    words = labels(settings, ignore={*hidden, *NOT_THE_METHOD})
    return [
        str(config.algorithm) if own == PLAIN else f"{config.algorithm}, {own}"
        for config, own in zip(configs, words, strict=True)
    ]


def _named_by(arms: Sequence[Arm]) -> set[str]:
    """Returns the settings that the arms' names speak of. Those vary only from name to name."""
    groups = defaultdict(list)
    for name, config in arms:
        groups[name, config.task].append(describe(config))
    within = {key for group in groups.values() for key in differing(group)}
    between = differing((describe(config) for _, config in arms), {*within, *NOT_THE_METHOD})
    return {"algorithm", "ofn", "prime_updates", *between}


def _method(config: Config) -> Config:
    """Returns the config without its task, its length, or how often it is measured."""
    return replace(config, **{name: getattr(Config, name) for name in NOT_THE_METHOD})
