"""An experiment carried out: its jobs run here or on Slurm, and then its figures are drawn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from full.config import NOT_THE_METHOD, Config
from full.experiments.results import for_paper, gather, limits, scores, summary
from full.runs import fork
from full.runs.checks import warn_of_slips
from full.runs.resources import choose_device, device_name
from full.sweeps import cluster, local, status
from full.sweeps.flags import Command, Request
from full.sweeps.plan import Plan, make_plan, require_disk
from full.sweeps.slurm import require_slurm
from mvp.lab.commands.console import say
from mvp.lab.commands.experiment import Arm, Experiment, Results
from mvp.lab.commands.naming import own_files, plain
from mvp.lab.execution.launch import Failures
from mvp.lab.execution.machine import cores
from mvp.lab.reports import plots, typeset
from mvp.lab.storage.files import claim, refuse_changes, write_csv, write_json

COMMAND = "full.sweep"


def conduct(request: Request, experiment: Experiment) -> Results | None:
    """There are results only once every job has finished."""
    command, plan = request.command, make_plan(experiment, request)
    request.paper.names(plan.labels)  # so that a slip is refused before any training
    if command.status:
        status.show(status.survey(plan.jobs, command.folder), command.folder)
        return None
    for job in plan.jobs:
        if job.parent and not job.has_started():
            fork.require_fit(job.config, job.seeds, job.parent, job.folder)
    return (run_on_slurm if command.executor == "slurm" else run_here)(request, experiment, plan)


def run_here(request: Request, experiment: Experiment, plan: Plan) -> Results | None:
    command, device = request.command, choose_device(request.running.device)
    out = command.folder
    request.running.require_cores(cores())
    introduce(request, experiment, plan, device_name(device))
    if command.dry_run:
        local.dry_run(plan, out, command.workers, device)
        return None
    if device.type == "cpu" and command.size == "source" and not experiment.usual:
        say("This is a CPU. --dry-run says how long this takes, and --size reduced takes hours.")
    published = read_published(command, plan)
    local.require_plan_fits(plan, out, device)
    local.require_terrains(plan)
    with own_folder(request, experiment, plan):
        failures = local.run(plan, out, command.title, command.workers, device)
        return conclude(request, experiment, plan, failures, published)


def run_on_slurm(request: Request, experiment: Experiment, plan: Plan) -> Results | None:
    command, options = request.command, cluster.request(plan, request.slurm)
    out = command.folder
    request.running.require_cores(int(options["cpus-per-task"]), "a job (--cpus)")
    introduce(request, experiment, plan, "Slurm")
    if command.dry_run:
        cluster.dry_run(plan, options)
        return None
    published = read_published(command, plan)
    require_slurm(out)
    require_disk(plan, out)
    with own_folder(request, experiment, plan):
        done = cluster.advance(plan, out, options, command.workers, request.slurm.requeues)
        return conclude(request, experiment, plan, {}, published) if done else None


def introduce(request: Request, experiment: Experiment, plan: Plan, where: str) -> None:
    command = request.command
    methods, seeds = {job.label: job.config for job in plan.jobs}, command.numbers
    size = f", {command.size} size" * (not experiment.usual)
    say(
        f"{command.title}{size}, on {where}: {len(methods)} method(s) "
        f"× {len(plan.tasks)} task(s) × seeds {seeds[0]} to {seeds[-1]}, {len(plan.jobs)} job(s)"
    )
    usual: dict[str, Any] = {name: getattr(Config, name) for name in NOT_THE_METHOD}
    own = len({replace(config, **usual) for _, config in experiment.arms(command.size)})
    own *= math.prod(len(values) for name, values in request.axes.items() if name != "algorithm")
    if len(methods) < own:
        say(f"The overrides make some of its {own} methods identical; those run once.")
    warn_of_slips(methods)


def read_published(command: Command, plan: Plan) -> dict[str, pd.DataFrame]:
    return {}


@contextmanager
def own_folder(request: Request, experiment: Experiment, plan: Plan) -> Iterator[None]:
    command, out = request.command, request.command.folder
    identity = {"name": command.title, "size": command.size}
    with claim(out, COMMAND, ["scores.csv"]) as stored:
        refuse_changes(out, stored or identity, identity)
        about = {"jobs": _looks(plan, experiment, out), **_as_flags(request, plan)}
        write_json(out / "config.json", {"command": COMMAND, **identity, **about})
        yield


def _looks(plan: Plan, experiment: Experiment, out: Path) -> dict[str, dict[str, Any]]:
    """For each job, what a report needs in order to show it as this sweep does."""
    labels, colours = {config: label for label, config in plan.arms}, plan.colours
    # Beside the jobs of another grid, a short label would leave out how the two grids differ.
    homes = {job.folder.parent for job in plan.jobs}
    alone = all(path.parent.parent in homes for path in out.glob("*/*/seeds-*/config.json"))
    labelled = alone and _shows_labels(plan, experiment)
    return {
        job.folder.relative_to(out).as_posix(): {"colour": colours[labels[job.config]]}
        | ({"label": labels[job.config]} if labelled else {})
        for job in plan.jobs
    }


def _shows_labels(plan: Plan, experiment: Experiment) -> bool:
    """Most named experiments have arms that share a label, which their settings tell apart."""
    distinct = len(plan.labels) == len({job.label for job in plan.jobs})
    return bool(experiment.usual) or (experiment.by_label and distinct)


def _as_flags(request: Request, plan: Plan) -> dict[str, Any]:
    """What --config needs in order to repeat this sweep."""
    command, files = request.command, own_files(*(config for _, config in plan.arms))
    own = {"name": command.name, "size": command.size} if command.name else {}
    own |= {} if command.name or command.fork else {"preset": command.preset}
    if command.name and ":" in command.name:
        path = Path(command.name.rpartition(":")[0]).expanduser().resolve()
        own["name"], files[path.name] = f"{path.name}:{command.title}", str(path)
    own |= {"fork": str(command.fork.resolve())} if command.fork else {}
    values = {name: plain(value) for name, value in {**request.overrides, **request.axes}.items()}
    return {"seeds": [*command.numbers], "settings": own | values, "plugins": files}


def conclude(
    request: Request,
    experiment: Experiment,
    plan: Plan,
    failures: Failures,
    published: dict[str, pd.DataFrame],
) -> Results:
    out, paper = request.command.folder, request.paper
    finished = [job for index, job in enumerate(plan.jobs) if index not in failures]
    names = paper.names(plan.labels)
    first = [*names.values()][: len(set(paper.order))]
    arms = [Arm(names[label], config) for label, config in plan.arms]
    arms.sort(key=lambda arm: first.index(arm.label) if arm.label in first else len(first))
    if finished:
        results = gather(arms, finished, request.command.numbers)
        by_settings = [] if _shows_labels(plan, experiment) else plan.jobs
        shown = {job.config: job.label for job in by_settings}
        runs = scores(results, {config: label for label, config in arms} | shown)
        write_csv(out / "scores.csv", runs)
        say(summary(runs, limits(arms)))
    if failures:
        local.fail(plan, failures)
    caption = "Final return, with 95% intervals"
    typeset.write_tables(out, for_paper(results), caption)
    colours = {names[label]: colour for label, colour in plan.colours.items()}
    extra = published | {"colours": pd.DataFrame({"colour": colours})}
    files = []
    for name, figure in experiment.draw(Results(arms, results.tables | extra)).items():
        plots.save(figure, out / f"{name}.png")
        (out / f"{name}.pdf").unlink(missing_ok=True)  # it may show an earlier grid
        if paper.width:
            typeset.save_pdf(figure, out / f"{name}.pdf", paper.width)
        files += [f"{name}.png", *[f"{name}.pdf"] * bool(paper.width)]
    files += ["scores.csv", *typeset.TABLE_FILES]
    say(f"Files are in {out}: {', '.join(files)}, and a folder for each job")
    return results
