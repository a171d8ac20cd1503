"""An experiment carried out: its jobs run here or on Slurm, and then its figures are drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from full.experiments.results import gather, limits, scores, summary
from full.jobs.checks import warn_of_slips
from full.jobs.resources import choose_device, device_name
from full.jobs.running import Running
from full.reports.published import read_curves
from full.sweeps import cluster, local, status
from full.sweeps.flags import Command
from full.sweeps.plan import Plan, make_plan, require_disk
from full.sweeps.sbatch import Slurm
from full.sweeps.slurm import require_slurm
from mvp.lab.commands.console import say
from mvp.lab.commands.experiment import Experiment
from mvp.lab.execution.launch import Failures
from mvp.lab.execution.machine import cores
from mvp.lab.reports import plots
from mvp.lab.storage.files import claim, refuse_changes, write_csv, write_json

COMMAND = "full.sweep"


def conduct(
    command: Command, experiment: Experiment, given: dict[str, Any], running: Running, slurm: Slurm
) -> None:
    """`given` holds the flags that override the experiment's settings."""
    arms = experiment.arms(command.size)
    plan = make_plan(arms, given, command.numbers, command.folder, **vars(running))
    if command.status:
        status.show(status.survey(plan.jobs, command.folder), command.folder)
    elif command.executor == "slurm":
        run_on_slurm(command, experiment, plan, running, slurm)
    else:
        run_here(command, experiment, plan, running)


def run_here(command: Command, experiment: Experiment, plan: Plan, running: Running) -> None:
    out, device = command.folder, choose_device(running.device)
    running.require_cores(cores())
    introduce(command, experiment, plan, device_name(device))
    if command.dry_run:
        local.dry_run(plan, out, command.workers, device)
        return
    if device.type == "cpu" and command.size == "source":
        say("This is a CPU. --dry-run says how long this takes, and --size reduced takes hours.")
    published = read_published(command, plan)
    local.require_plan_fits(plan, out, device)
    local.require_terrains(plan)
    with own_folder(command):
        failures = local.run(plan, out, str(command.name), command.workers, device)
        conclude(command, experiment, plan, failures, published)


def run_on_slurm(
    command: Command, experiment: Experiment, plan: Plan, running: Running, slurm: Slurm
) -> None:
    out, options = command.folder, cluster.request(plan, slurm)
    running.require_cores(int(options["cpus-per-task"]), "a job (--cpus)")
    introduce(command, experiment, plan, "Slurm")
    if command.dry_run:
        cluster.dry_run(plan, options)
        return
    published = read_published(command, plan)
    require_slurm(out)
    require_disk(plan, out)
    with own_folder(command):
        if cluster.advance(plan, out, options, command.workers, slurm.requeues):
            conclude(command, experiment, plan, {}, published)


def introduce(command: Command, experiment: Experiment, plan: Plan, where: str) -> None:
    methods, seeds = {job.label: job.config for job in plan.jobs}, command.numbers
    say(
        f"{command.name}, {command.size} size, on {where}: {len(methods)} method(s) "
        f"× {len(plan.tasks)} task(s) × seeds {seeds[0]} to {seeds[-1]}, {len(plan.jobs)} job(s)"
    )
    arms = experiment.arms(command.size)
    own = len(arms) // len({config.task for _, config in arms})
    if len(methods) < own:
        say(f"The overrides make some of its {own} methods identical; those run once.")
    warn_of_slips(methods)


def read_published(command: Command, plan: Plan) -> dict[str, pd.DataFrame]:
    return {"published": read_curves(command.tdmpc2, plan.tasks)} if command.tdmpc2 else {}


@contextmanager
def own_folder(command: Command) -> Iterator[None]:
    out, identity = command.folder, {"name": command.name, "size": command.size}
    with claim(out, COMMAND, ["scores.csv"]) as stored:
        refuse_changes(out, stored or identity, identity)
        write_json(out / "config.json", {"command": COMMAND, **identity})
        yield


def conclude(
    command: Command,
    experiment: Experiment,
    plan: Plan,
    failures: Failures,
    published: dict[str, pd.DataFrame],
) -> None:
    out = command.folder
    finished = [job for index, job in enumerate(plan.jobs) if index not in failures]
    if finished:
        results = gather(plan.arms, finished, command.numbers)
        runs = scores(results, finished)
        write_csv(out / "scores.csv", runs)
        say(summary(runs, limits(plan.arms)))
    if failures:
        local.fail(plan, failures)
    results.tables.update(published)
    figures = {f"{name}.png": figure for name, figure in experiment.draw(results).items()}
    for name, figure in figures.items():
        plots.save(figure, out / name)
    say(f"Files are in {out}: {', '.join(figures)}, scores.csv, and a folder for each job")
