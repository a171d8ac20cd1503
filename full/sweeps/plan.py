"""From an experiment's arms and the user's overrides to jobs, each a stack of seeds in a folder."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from full.config import Config, method_label
from full.runs.folders import home_of, job_folders
from full.runs.job import Job
from full.runs.resources import needs
from full.sweeps.arms import choose_arms, usual_settings
from full.sweeps.flags import Command, Request
from full.sweeps.journal import Journalled
from mvp.lab.commands.experiment import Arm, Experiment
from mvp.lab.commands.naming import colours, usual_colour
from mvp.lab.execution.machine import free_disk, require_room
from mvp.settings import LARGEST, require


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
    command, running = request.command, vars(request.running)
    arms, usual, jobs = choose_arms(experiment, request), usual_settings(experiment, request), []
    for _, config in arms:
        # This label does not depend on the other arms, so a wider sweep finds the same folders.
        label = method_label(config, usual(config))
        home = home_of(command.folder, label, config.task)
        # A fork has its parent's seeds, in one stack.
        gigabytes = math.inf if command.fork else command.stack_memory
        share = partial(stacks, config, gigabytes=gigabytes)
        for folder, seeds in job_folders(home, command.numbers, share).items():
            jobs.append(Job(config, tuple(seeds), folder, label, **running, parent=command.fork))
    for folder, count in Counter(job.folder for job in jobs).items():
        require(
            count == 1,
            f"two arms would share {folder}. They differ only in length, in how they are measured, "
            "or in functions that have the same name",
        )
    return Plan(arms, jobs)


def stacks(config: Config, seeds: range, gigabytes: float = Command.stack_memory) -> list[range]:
    """Returns the fewest even stacks that each fit in this much memory.

    Folders are named after them, so they must not change when a run is resumed. Hence a fixed
    budget, not free memory, and a full buffer, whatever --steps is.
    """
    one, two = (needs(replace(config, steps=LARGEST), runs).memory for runs in (1, 2))
    room = min((1e9 * gigabytes - one) / (two - one), len(seeds))
    most = 1 + max(int(room), 0)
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
    way_out = "use fewer --seeds, a shorter --task list, --size reduced or another --out"
    require_room(unwritten, free_disk(out), "disk", way_out)


def _written(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("checkpoint/*.pt"))
