"""Repeat a control experiment of the paper or the post, and draw its figures.

Any setting of full.train overrides all the arms; the defaults shown for them, and for --seeds,
give way to the experiment's own. Steps are simulator steps, and the replay ratio counts updates
per agent decision. Run the same command again to resume.

Examples:

  python -m full.sweep --list

  python -m full.sweep priming --size tiny

  python -m full.sweep dmc15 --dry-run

  python -m full.sweep priming-ofn --size reduced --task walker-walk cheetah-run --seeds 2

  python -m full.sweep dog --tdmpc2 tdmpc2/results/tdmpc2
"""

from dataclasses import dataclass
from pathlib import Path

import torch

from full import estimate
from full.config import Config
from full.experiments import EXPERIMENTS
from full.plan import Plan, job_disk, job_memory, make_plan, require_plan_fits
from full.published import read_curves
from full.resources import choose_device, device_name
from full.results import gather, scores, summary
from full.runner import warnings_for
from full.running import Running
from mvp.lab import cli, plots
from mvp.lab.console import duration, gigabytes, progress_bar, say, warn
from mvp.lab.experiment import Choice, Experiment, find, list_experiments
from mvp.lab.files import claim, refuse_changes, write_csv, write_json
from mvp.lab.launch import Failures, launch
from mvp.lab.machine import worker_count
from mvp.settings import InputError, require, setting

COMMAND = "full.sweep"


@dataclass(frozen=True, kw_only=True)
class Command(Choice):
    out: Path | None = setting(None, "By default runs/NAME/SIZE.")
    executor: str = setting("local", "Where the jobs run.", choices=("local",))
    tdmpc2: Path | None = setting(
        None, "A folder of TD-MPC2's published TASK.csv files, to draw beside the returns."
    )

    @property
    def folder(self) -> Path:
        return self.out or Path("runs", str(self.name), self.size)


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(
        argv,
        COMMAND,
        __doc__,
        Command(),
        Running(),
        Config(),
        lists={"task": []},
        positional="name",
    )
    command = cli.override(Command(), given)
    if command.list:
        list_experiments(EXPERIMENTS)
        return
    require(command.name, "name an experiment, before any flag; --list shows them")
    require(given.get("task", True), "--task needs at least one value")
    experiment = find(str(command.name), EXPERIMENTS)
    command = cli.override(command, {"seeds": experiment.seeds[command.size], **given})
    running = cli.override(Running(), given)
    device = choose_device(running.device)
    plan = make_plan(
        experiment.arms(command.size),
        given,
        command.numbers,
        command.folder,
        **vars(running),
    )
    introduce(command, experiment, plan, device)
    if command.dry_run:
        dry_run(command, plan, device)
    else:
        run(command, experiment, plan, device)


def introduce(command: Command, experiment: Experiment, plan: Plan, device: torch.device) -> None:
    methods, seeds = {job.label: job.config for job in plan.jobs}, command.numbers
    say(
        f"{command.name}, {command.size} size, on {device_name(device)}: {len(methods)} method(s) "
        f"× {len(tasks(plan))} task(s) × seeds {seeds[0]} to {seeds[-1]}, {len(plan.jobs)} job(s)"
    )
    arms = experiment.arms(command.size)
    own = len(arms) // len({config.task for _, config in arms})
    if len(methods) < own:
        say(f"The overrides make some of its {own} methods identical; those run once.")
    for label, config in methods.items():
        for message in warnings_for(config):
            warn(f"{label}: {message}")
    if device.type == "cpu" and command.size == "source" and not command.dry_run:
        say("This is a CPU. --dry-run says how long this takes, and --size reduced takes hours.")


def tasks(plan: Plan) -> list[str]:
    return [*dict.fromkeys(config.task for _, config in plan.arms)]


def workers(command: Command, plan: Plan, device: torch.device) -> int:
    """Jobs share a GPU only if asked to: memory is checked for one at a time."""
    asked = command.workers or int(device.type != "cpu")
    return worker_count(asked, len(plan.jobs), max(map(job_memory, plan.jobs)))


def dry_run(command: Command, plan: Plan, device: torch.device) -> None:
    times = []
    with progress_bar("measuring") as bar:
        for job in plan.jobs:
            times.append(estimate.seconds(job.config, len(job.seeds), device))
            bar.update(len(times) / len(plan.jobs) - bar.n)
    say(f"{'time':>12}  {'memory':>9}  {'disk':>9}  job")
    for job, time in zip(plan.jobs, times, strict=True):
        memory, disk = gigabytes(job_memory(job)), gigabytes(job_disk(job))
        say(f"{duration(time):>12}  {memory:>9}  {disk:>9}  {job.folder}")
    count = workers(command, plan, device)
    memory_at_once = sum(sorted(map(job_memory, plan.jobs))[-count:])
    say(
        f"In all, from the start: about {duration(estimate.elapsed(times, count, device))} with "
        f"{count} worker(s), {gigabytes(memory_at_once)} of memory and "
        f"{gigabytes(sum(map(job_disk, plan.jobs)))} of disk. Nothing was written."
    )
    try:
        require_plan_fits(plan, command.folder, device)
    except InputError as error:
        warn(f"this machine would refuse it: {error}")


def run(command: Command, experiment: Experiment, plan: Plan, device: torch.device) -> None:
    out, identity = command.folder, {"name": command.name, "size": command.size}
    published = {"published": read_curves(command.tdmpc2, tasks(plan))} if command.tdmpc2 else {}
    require_plan_fits(plan, out, device)
    with claim(out, COMMAND, ["scores.csv"]) as stored:
        refuse_changes(out, stored or identity, identity)
        write_json(out / "config.json", {"command": COMMAND, **identity})
        costs = [len(job.seeds) * job.config.work for job in plan.jobs]
        failures = launch(plan.jobs, str(command.name), workers(command, plan, device), costs)
        finished = [job for index, job in enumerate(plan.jobs) if index not in failures]
        if finished:
            results = gather(plan.arms, finished)
            runs = scores(results, finished)
            write_csv(out / "scores.csv", runs)
            say(summary(runs))
        if failures:
            fail(plan, failures)
        results.tables.update(published)
        figures = {f"{name}.png": figure for name, figure in experiment.draw(results).items()}
        for name, figure in figures.items():
            plots.save(figure, out / name)
    say(f"Files are in {out}: {', '.join(figures)}, scores.csv, and a folder for each job")


def fail(plan: Plan, failures: Failures) -> None:
    """A figure that lacked some runs would mislead, so none is drawn."""
    for index, error in sorted(failures.items()):
        warn(f"{plan.jobs[index].folder} failed: {str(error) or type(error).__name__}")
    fixable = all(isinstance(error, InputError) for error in failures.values())
    raise (InputError if fixable else OSError)(
        f"{len(failures)} of {len(plan.jobs)} jobs failed, so no figure was drawn. The others are "
        "saved, and the same command tries these again"
    )


if __name__ == "__main__":
    main()
