"""From an experiment's arms and the user's overrides to jobs, each a stack of seeds in a folder."""

import math
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from full.config import Config, method_label, names_in
from full.runs.folders import home_of, job_folders
from full.runs.job import Job
from full.runs.resources import needs
from full.sweeps.arms import vary
from full.sweeps.flags import Request
from full.sweeps.journal import Journalled
from mvp.lab.commands.experiment import Arm, Experiment
from mvp.lab.commands.naming import colours, usual_colour
from mvp.lab.execution.machine import require_room
from mvp.lab.grid import MOST_RUNS
from mvp.settings import LARGEST, require

STACK_BYTES = 12e9
MOST_ARMS = 2000


class Plan(NamedTuple):
    arms: list[Arm]
    jobs: list[Job]

    @property
    def tasks(self) -> list[str]:
        return [*dict.fromkeys(config.task for _, config in self.arms)]

    @property
    def labels(self) -> list[str]:
        return [*dict.fromkeys(label for label, _ in self.arms)]

    @property
    def colours(self) -> dict[str, int]:
        return colours({label: usual_colour(label) for label in self.labels})


def make_plan(experiment: Experiment, request: Request) -> Plan:
    command, seeds = request.command, request.command.numbers
    own = experiment.arms(command.size)
    reference = _reference(own)
    tasks = len(request.overrides.get("task", ()))
    methods = len({replace(config, task=Config.task) if tasks else config for _, config in own})
    arms_count = methods * max(tasks, 1) * math.prod(map(len, request.axes.values()))
    require(
        arms_count * len(seeds) <= MOST_RUNS and arms_count <= MOST_ARMS,
        f"{arms_count:,} arms × {len(seeds):,} seeds is {arms_count * len(seeds):,} runs, "
        f"and the limit is {MOST_RUNS:,} runs of {MOST_ARMS:,} arms: "
        "use fewer --seeds, or shorter lists",
    )
    arms, jobs = vary(own, request, reference, keep_labels=bool(experiment.usual)), []
    for _, config in arms:
        method = method_label(config, experiment.usual(config) if experiment.usual else reference)
        home = home_of(command.folder, method, config.task)
        # A fork has its parent's seeds, in one stack.
        share = (lambda seeds: [seeds]) if command.fork else partial(stacks, config)
        for folder, stack in job_folders(home, seeds, share).items():
            running = vars(request.running)
            jobs.append(Job(config, tuple(stack), folder, method, **running, parent=command.fork))
    for folder, count in Counter(job.folder for job in jobs).items():
        require(
            count == 1,
            f"two arms would share {folder}. They differ only in length, in how they are measured, "
            "or in functions that have the same name",
        )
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


def _reference(arms: Sequence[Arm]) -> Config:
    """What goes without saying: the settings that all arms share, and otherwise the defaults."""
    names = set.intersection(*(names_in(config) for _, config in arms)) - {"prime_updates"}
    values = {name: {getattr(config, name) for _, config in arms} for name in names}
    shared = {name: found.pop() for name, found in values.items() if len(found) == 1}
    usual = Config(algorithm=arms[0].config.algorithm)
    return replace(usual, **shared)
