"""A sweep on this machine: its jobs are spread over the GPUs, or else over the cores."""

from dataclasses import replace
from pathlib import Path

import torch

from full.runs import estimate
from full.runs.checks import require_terrain
from full.runs.job import Job
from full.runs.resources import gpus, needs, require_fit, require_spaces, simulator_workers
from full.sweeps import status
from full.sweeps.journal import LOG
from full.sweeps.plan import Plan, job_disk, job_memory, journalled, require_disk
from mvp.lab.commands.console import duration, gigabytes, progress_bar, say, warn
from mvp.lab.execution.launch import Failures, launch
from mvp.lab.execution.machine import worker_count
from mvp.settings import InputError, require


def workers(plan: Plan, asked: int, device: torch.device) -> int:
    """Jobs share a GPU only if asked to: memory is checked for one at a time."""
    if device.type != "cpu":
        asked = asked or max(len(gpus(device)), 1)
    in_memory = (needs(job.config, len(job.seeds)).on_host(device) for job in plan.jobs)
    return worker_count(asked, len(plan.jobs), max(in_memory))


def environments(count: int, device: torch.device) -> list[dict[str, str]]:
    """Each worker is shown one GPU, so that a job need not know which it is on."""
    present = gpus(device)
    if len(present) < 2:
        return []
    return [{"CUDA_VISIBLE_DEVICES": present[index % len(present)]} for index in range(count)]


def require_plan_fits(plan: Plan, out: Path, device: torch.device) -> None:
    for job in plan.jobs:
        require_spaces(job.config)
    # To ask a GPU what is free is to take some of it, so with several, each job asks its own.
    if len(gpus(device)) < 2:
        largest = max(plan.jobs, key=job_memory)
        require_fit(largest.config, len(largest.seeds), device)
    require_disk(plan, out)


def require_terrains(plan: Plan) -> None:
    """Before any job starts. A run that is under way was checked when it began."""
    for task in {job.config.task for job in plan.jobs if not job.has_started()}:
        require_terrain(task)


def run(plan: Plan, out: Path, name: str, asked: int, device: torch.device) -> Failures:
    _take_over_from_slurm(plan, out)
    count = workers(plan, asked, device)
    jobs = [journalled(_sharing_cores(job, count, device)) for job in plan.jobs]
    costs = [len(job.seeds) * job.config.work for job in plan.jobs]
    return launch(jobs, name, count, costs, environments=environments(count, device))


def _sharing_cores(job: Job, count: int, device: torch.device) -> Job:
    """Left to itself, each job would take all the spare cores for its simulators."""
    if count == 1 or job.simulator_workers is not None:
        return job
    share = simulator_workers(job.config, len(job.seeds), device, jobs=count)
    return replace(job, simulator_workers=share)


def _take_over_from_slurm(plan: Plan, out: Path) -> None:
    require(
        not status.read_queue(out),
        f"Slurm still has jobs for {out}: add --executor slurm or --status, or stop them with "
        f"`scancel --name {status.slurm_name(out)}`",
    )
    if submissions := status.read_submissions(out):
        for job in plan.jobs:
            submissions.pop(job.folder, None)
        status.write_submissions(out, submissions)


def fail(plan: Plan, failures: Failures) -> None:
    """A figure that lacked some runs would mislead, so none is drawn."""
    for index, error in sorted(failures.items()):
        folder, cause = plan.jobs[index].folder, str(error).strip() or type(error).__name__
        warn(f"{folder} failed: {cause}\nIts log is {folder / LOG}")
    fixable = all(isinstance(error, InputError) for error in failures.values())
    raise (InputError if fixable else OSError)(
        f"{len(failures)} of {len(plan.jobs)} jobs failed, so no figure was drawn. The others are "
        "saved, and the same command tries these again"
    )


def dry_run(plan: Plan, out: Path, asked: int, device: torch.device) -> None:
    times = []
    with progress_bar("measuring") as bar:
        for job in plan.jobs:
            times.append(estimate.seconds(job.config, len(job.seeds), device))
            bar.update(len(times) / len(plan.jobs) - bar.n)
    say(f"{'time':>12}  {'memory':>9}  {'disk':>9}  job")
    for job, time in zip(plan.jobs, times, strict=True):
        memory, disk = gigabytes(job_memory(job)), gigabytes(job_disk(job))
        say(f"{duration(time):>12}  {memory:>9}  {disk:>9}  {job.folder}")
    count = workers(plan, asked, device)
    memory_at_once = sum(sorted(map(job_memory, plan.jobs))[-count:])
    say(
        f"In all, from the start: about {duration(estimate.elapsed(times, count, device))} with "
        f"{count} worker(s), {gigabytes(memory_at_once)} of memory and "
        f"{gigabytes(sum(map(job_disk, plan.jobs)))} of disk. Nothing was written."
    )
    try:
        require_plan_fits(plan, out, device)
    except InputError as error:
        warn(f"this machine would refuse it: {error}")
