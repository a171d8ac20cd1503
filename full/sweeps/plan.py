"""From an experiment's arms and the user's overrides to jobs, each a stack of seeds in a folder."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from full.config import NOT_THE_METHOD, Config, method_label, names_in
from full.flags import override
from full.jobs.folders import home_of, job_folders
from full.jobs.resources import needs
from full.runner import Job
from full.sweeps.journal import Journalled
from mvp.lab.commands.experiment import Arm
from mvp.lab.execution.machine import require_room
from mvp.lab.grid import MOST_RUNS
from mvp.settings import LARGEST, idle_settings, require

STACK_BYTES = 12e9


class Plan(NamedTuple):
    arms: list[Arm]
    jobs: list[Job]

    @property
    def tasks(self) -> list[str]:
        return [*dict.fromkeys(config.task for _, config in self.arms)]


def make_plan(
    arms: Sequence[Arm], given: Mapping[str, Any], seeds: range, out: Path, **running: Any
) -> Plan:
    """`given` holds the overrides, in which `task` is a list. `running` goes to each `Job`."""
    reference = _reference(arms)
    arms = _overridden(arms, given, reference)
    runs = len(arms) * len(seeds)
    require(
        runs <= MOST_RUNS,
        f"{len(arms)} arms × {len(seeds):,} seeds is {runs:,} runs, and the limit is "
        f"{MOST_RUNS:,}: use fewer --seeds",
    )
    jobs = []
    for _, config in arms:
        method = method_label(config, reference)
        home = home_of(out, method, config.task)
        for folder, stack in job_folders(home, seeds, partial(stacks, config)).items():
            jobs.append(Job(config, tuple(stack), folder, method, **running))
    return Plan(arms, jobs)


def stacks(config: Config, seeds: range) -> list[range]:
    """The fewest even stacks that each fit in STACK_BYTES.

    Folders are named after them, so they must not change when a run is resumed. Hence a fixed
    budget, not free memory, and a full buffer, whatever --steps is.
    """
    one, two = (needs(replace(config, steps=LARGEST), runs).memory for runs in (1, 2))
    most = 1 + max(int((STACK_BYTES - one) // (two - one)), 0)
    count = -(-len(seeds) // most)
    edges = [len(seeds) * index // count for index in range(count + 1)]
    return [seeds[start:stop] for start, stop in pairwise(edges)]


def job_memory(job: Job) -> float:
    return needs(job.config, len(job.seeds)).memory


def job_disk(job: Job) -> float:
    return needs(job.config, len(job.seeds)).disk


def journalled(job: Job) -> Journalled:
    return Journalled(job, job.folder, job.config.work)


def require_disk(plan: Plan, out: Path) -> None:
    """For what all the jobs have yet to write."""
    unwritten = sum(max(job_disk(job) - _written(job.folder), 0) for job in plan.jobs)
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    way_out = "use fewer --seeds, a shorter --task list, --size reduced or another --out"
    require_room(unwritten, shutil.disk_usage(nearest).free, "disk", way_out)


def _written(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("checkpoint/*.pt"))


def _overridden(arms: Sequence[Arm], given: Mapping[str, Any], reference: Config) -> list[Arm]:
    """Identical arms become one. A method that the experiment lacks is named by its flags."""
    labels = {_without_cadence(config, reference): label for label, config in arms}
    configs = dict.fromkeys(
        _in_effect(override(config, {**given, "task": task}), given)
        for _, config in arms
        for task in given.get("task", [config.task])
    )
    return [
        Arm(
            labels.get(_without_cadence(config, reference)) or method_label(config, reference),
            config,
        )
        for config in configs
    ]


def _in_effect(config: Config, given: Mapping[str, Any]) -> Config:
    """Without the settings that an override has left idle, which would name a method falsely."""
    idle = [] if config.has_schedule else ["reset_scope", "reset_layers"]
    # If the user asked for these, they stay, and get their warning.
    idle += [name for name in idle_settings(config) if name not in given]
    return replace(config, **{name: getattr(type(config), name) for name in idle})


def _without_cadence(config: Config, reference: Config) -> Config:
    """What is left is the method: not the task, the length, or how often it is measured."""
    return replace(config, **{name: getattr(reference, name) for name in NOT_THE_METHOD})


def _reference(arms: Sequence[Arm]) -> Config:
    """What goes without saying: the settings that all arms share, and otherwise the defaults."""
    names = set.intersection(*(names_in(config) for _, config in arms)) - {"prime_updates"}
    values = {name: {getattr(config, name) for _, config in arms} for name in names}
    shared = {name: found.pop() for name, found in values.items() if len(found) == 1}
    usual = Config(algorithm=arms[0].config.algorithm)
    return replace(usual, **shared)
