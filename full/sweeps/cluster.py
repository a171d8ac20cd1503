"""A sweep on Slurm, seen from the login node, which has no GPU and little memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from full.runs.job import Job
from full.sweeps import slurm, status
from full.sweeps.flags import Request
from full.sweeps.journal import read_note
from full.sweeps.plan import job_needs, journalled, require_disk, unfinished
from full.sweeps.status import SLURM_FILES, Status, Submission
from mvp.lab.commands.console import gigabytes, say, warn, warn_once
from mvp.lab.execution.launch import deferred_signals
from mvp.settings import require


def sbatch_options(jobs: Sequence[Job], request: Request) -> dict[str, Any]:
    """The jobs of an array all ask for the same, so the largest decides."""
    device, flags = request.machine.device, request.slurm
    require(device != "mps", "--device mps is a Mac's; on Slurm use auto, cuda or cpu")
    gpus, used = flags.gpu_count(device != "cpu"), int(device != "cpu")
    if gpus > used:
        warn_once(
            f"--gpus {flags.gpus}: with --device {device} a job uses {used}, and the rest idle"
        )
    options = flags.options(device != "cpu", max(job_needs(job).memory for job in jobs))
    request.machine.require_cores(int(options["cpus-per-task"]), "a job (--cpus)")
    return options


def check(jobs: Sequence[Job], request: Request) -> None:
    """Refuses jobs that their folders or the cluster cannot take. It writes nothing."""
    sbatch_options(jobs, request)
    slurm.require_slurm(request.command.folder)
    require_disk(unfinished(jobs), request.command.folder)


def dry_run(jobs: Sequence[Job], request: Request) -> None:
    options, needs = sbatch_options(jobs, request), [*map(job_needs, jobs)]
    say(f"{'memory':>9}  {'disk':>9}  job")
    for job, own in zip(jobs, needs, strict=True):
        say(f"{gigabytes(own.memory):>9}  {gigabytes(own.disk):>9}  {job.folder}")
    say(f"Each job would ask for {slurm.as_flags(options)}")
    say(
        f"In all, {gigabytes(sum(own.disk for own in needs))} of disk. Nothing was submitted. For "
        "times, run --dry-run without --executor slurm on one of the nodes."
    )


def run(jobs: Sequence[Job], request: Request) -> bool:
    """Submits what is neither finished nor queued, and returns whether all is finished.

    The caller holds the sweep's folder, so no other command can submit the same jobs meanwhile.
    """
    out, options = request.command.folder, sbatch_options(jobs, request)
    statuses = status.survey(jobs, out)
    if all(one.state == "finished" for one in statuses):
        return True
    say(f"{status.tally(statuses)}.")
    due = [one for one in statuses if one.state != "finished" and not one.active]
    if due:
        _name_failures(due)
        ids = _submit(due, out, options, request.command.workers, request.slurm.requeues)
        array = ids[0].partition("_")[0]
        say(f"Submitted {len(ids)} as Slurm job {array}, each with {slurm.as_flags(options)}")
    else:
        say("There is nothing to submit.")
    say(
        f"Add --status to follow them; `scancel --name {status.slurm_name(out)}` stops them. Once "
        "all have finished, the same command writes scores.csv and the figures."
    )
    return False


def _name_failures(due: Sequence[Status]) -> None:
    for one in due:
        if one.state in ("failed", "killed") or one.detail:
            cause = one.detail or "it was killed"
            log = f"; its log is {one.log}" if one.log else ""
            warn(f"{one.job.folder} is tried again (last time: {cause}){log}")


def _submit(
    due: Sequence[Status], out: Path, options: dict[str, Any], at_once: int, requeues: int
) -> list[str]:
    submissions = status.read_submissions(out)
    began = {one.job.folder: read_note(one.job.folder).began for one in due}
    # A job that holds a GPU must fail if it cannot use it, and not train on the CPU instead.
    device = "cuda" if {"gpus", "gpus-per-node", "gres"} & options.keys() else None
    jobs = [
        journalled(
            replace(
                job,
                folder=job.folder.resolve(),
                parent=job.parent and job.parent.resolve(),
                device=device if device and job.device == "auto" else job.device,
            )
        )
        for job, *_ in due
    ]
    with deferred_signals():  # Ctrl-C must not leave jobs queued that nothing records
        name = status.slurm_name(out)
        ids = slurm.submit(jobs, out / SLURM_FILES, name, options, at_once, requeues)
        submissions.update(zip(began, map(Submission, ids, began.values()), strict=True))
        status.write_submissions(out, submissions)
    return ids
