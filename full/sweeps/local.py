"""A sweep on this machine: its jobs are spread over the GPUs, or else over the cores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from full.runs import preflight, resources
from full.runs.job import Job
from full.sweeps import status
from full.sweeps.flags import Request
from full.sweeps.journal import LOG
from full.sweeps.plan import job_needs, journalled, require_disk, unfinished
from mvp.lab.commands.console import duration, gigabytes, progress_bar, say, warn
from mvp.lab.execution.launch import Failures, launch
from mvp.lab.execution.machine import cores, worker_count
from mvp.settings import InputError, require


def device_for(request: Request) -> torch.device:
    return resources.choose_device(request.machine.device)


def check(jobs: Sequence[Job], request: Request) -> None:
    """Refuses jobs that their folders or this machine cannot take. It writes nothing."""
    out, device = request.command.folder, device_for(request)
    request.machine.require_cores(cores())
    require(
        not status.read_queue(out),
        f"Slurm still has jobs for {out}: add --executor slurm or --status, or stop them with "
        f"`scancel --name {status.slurm_name(out)}`",
    )
    jobs = unfinished(jobs)
    for job in jobs:
        resources.require_spaces(job.config)
    # To ask a GPU what is free is to take some of it, so with several, each job asks its own.
    if jobs and len(resources.gpus(device)) < 2:
        largest = max(jobs, key=lambda job: job_needs(job).memory)
        resources.require_fit(largest.config, len(largest.seeds), device)
    require_disk(jobs, out)
    for task in {job.config.task for job in jobs if not job.has_started()}:
        preflight.require_terrain(task)


def run(jobs: Sequence[Job], request: Request) -> bool:
    """Runs the jobs to their end, and returns True. One that fails stops no other."""
    command, device = request.command, device_for(request)
    _take_over_from_slurm(jobs, command.folder)
    due = unfinished(jobs)
    waiting = {job.folder for job in due}
    for job in jobs:
        if job.folder not in waiting:  # it only says that it is complete, so it needs no worker
            list(job())
    if due:
        # With a long job at the end, the other workers would wait for it.
        due.sort(key=_cost, reverse=True)
        count = _workers(due, command.workers, device)
        shared = [journalled(_sharing_cores(job, count, device)) for job in due]
        costs, variables = [*map(_cost, due)], _environments(count, device)
        if failures := launch(shared, command.title, count, costs, variables):
            _raise_failures(due, failures)
    return True


def dry_run(jobs: Sequence[Job], request: Request) -> None:
    device, times = device_for(request), []
    with progress_bar("measuring") as bar:
        for job in jobs:
            times.append(preflight.seconds(job.config, len(job.seeds), device))
            bar.update(1 / len(jobs))
    needs = [*map(job_needs, jobs)]
    say(f"{'time':>12}  {'memory':>9}  {'disk':>9}  job")
    for job, time, own in zip(jobs, times, needs, strict=True):
        memory, disk = gigabytes(own.memory), gigabytes(own.disk)
        say(f"{duration(time):>12}  {memory:>9}  {disk:>9}  {job.folder}")
    count = _workers(jobs, request.command.workers, device)
    elapsed = preflight.elapsed(sorted(times, reverse=True), count, device)
    memory_at_once = sum(sorted(own.memory for own in needs)[-count:])
    say(
        f"In all, from the start: about {duration(elapsed)} with {count} worker(s), "
        f"{gigabytes(memory_at_once)} of memory and "
        f"{gigabytes(sum(own.disk for own in needs))} of disk. Nothing was written."
    )
    try:
        check(jobs, request)
    except InputError as error:
        warn(f"this machine would refuse it: {error}")


def _cost(job: Job) -> int:
    return len(job.seeds) * job.config.work


def _workers(jobs: Sequence[Job], asked: int, device: torch.device) -> int:
    """Jobs share a GPU only if asked to: memory is checked for one at a time."""
    if device.type != "cpu":
        asked = asked or max(len(resources.gpus(device)), 1)
    return worker_count(asked, len(jobs), max(job_needs(job).on_host(device) for job in jobs))


def _environments(count: int, device: torch.device) -> list[dict[str, str]]:
    """Each worker is shown one GPU, so that a job need not know which it is on."""
    present = resources.gpus(device)
    if len(present) < 2:
        return []
    return [{"CUDA_VISIBLE_DEVICES": present[index % len(present)]} for index in range(count)]


def _sharing_cores(job: Job, count: int, device: torch.device) -> Job:
    """Left to itself, each job would take all the spare cores for its simulators."""
    if count == 1 or job.simulator_workers is not None:
        return job
    share = resources.simulator_workers(job.config, len(job.seeds), device, jobs=count)
    return replace(job, simulator_workers=share)


def _take_over_from_slurm(jobs: Sequence[Job], out: Path) -> None:
    if submissions := status.read_submissions(out):
        for job in jobs:
            submissions.pop(job.folder, None)
        status.write_submissions(out, submissions)


def _raise_failures(jobs: Sequence[Job], failures: Failures) -> None:
    """A table or a figure that lacked some runs would mislead, so none is written."""
    for index, error in sorted(failures.items()):
        folder, cause = jobs[index].folder, str(error).strip() or type(error).__name__
        warn(f"{folder} failed: {cause}\nIts log is {folder / LOG}")
    fixable = all(isinstance(error, InputError) for error in failures.values())
    raise (InputError if fixable else OSError)(
        f"{len(failures)} of {len(jobs)} jobs failed, so no table or figure was written. The "
        "others are saved, and the same command tries these again"
    )
