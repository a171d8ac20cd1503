"""One page that compares methods: scores, curves, values, settings and a diagnosis of each run.

A PATH is a folder, searched to any depth for runs and published CSV files; one such file; or
recorded:NAME for runs that ship with the package. Lake folders get the page of mvp.report.

Examples:

  python -m full.report runs/default

  python -m full.report recorded:dog-stand --baseline sac

  python -m full.report recorded:switch --against replay-ratio --score mean --plot srank

  python -m full.report runs/default tdmpc2/results/tdmpc2 --tasks dog --at 1e6

  python -m full.report runs/dmc15/source --tasks dmc15 --at 500_000 --out runs/dmc15-report
"""

from dataclasses import dataclass

from mvp.lab.commands import cli
from mvp.lab.commands.reporting import ReportFlags
from mvp.settings import LARGEST, require, setting


@dataclass(frozen=True, kw_only=True)
class Command(ReportFlags):
    at: int | None = setting(
        None, "Score at this simulator step; by default the latest that the methods share."
    )
    columns: tuple[str, ...] = setting(
        (), "For other people's files: ROLE=NAME, where ROLE is method, task, seed, step or return."
    )
    layout: tuple[str, ...] = setting(
        (),
        "For other people's logs: a pattern of their paths, such as {method}/{task}_{seed}, or "
        "ROLE=TEXT, such as task=Hopper-v5.",
    )
    tasks: tuple[str, ...] = setting(
        (), "Task names, or dmc15, dog, humanoid, atari100k; by default your own runs' tasks."
    )


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(argv, "full.report", __doc__, Command(), positional="paths")
    command = cli.override(Command(), given)
    require(given.get("tasks", True), "--tasks needs at least one value")
    require(0 <= (command.at or 0) <= LARGEST, f"--at must be from 0 to {LARGEST:,}")

    # pandas and Matplotlib take seconds to load, so they wait until the flags are known to be good.
    from full import stored
    from full.reports.scoring import on_tasks, score
    from mvp import scoring as lake
    from mvp.lab.reading.choosing import arranged, where
    from mvp.lab.reports import page
    from mvp.stored import is_lake

    results = stored.load(*command.paths, columns=command.columns, layout=command.layout)
    results = where(results, command.where)
    if is_lake(results):
        unused = command.at is None and not command.tasks
        require(unused, "--at and --tasks are for control tasks, and these are lake results")
        return lake.report(results, command)
    results = arranged(results, command)
    page.require_fit(on_tasks(results, command.tasks).runs)
    return page.write(score(results, command.score or "last", command.at, command.tasks), command)


if __name__ == "__main__":
    main()
