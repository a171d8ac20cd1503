"""One page that compares methods: scores, curves, values, settings and a diagnosis of each run.

A PATH is a folder, searched to any depth for runs and published CSV files; one such file; or
recorded:NAME for runs that ship with the package. Lake folders get the page of mvp.report.

Examples:

  python -m full.report runs/default

  python -m full.report runs/default tdmpc2/results/tdmpc2 --tasks dog --at 1e6

  python -m full.report runs/dmc15/source --tasks dmc15 --at 500_000 --out runs/dmc15-report
"""

from dataclasses import dataclass

from mvp.lab.commands import cli
from mvp.lab.commands.reporting import Reporting
from mvp.settings import LARGEST, require, setting


@dataclass(frozen=True, kw_only=True)
class Command(Reporting):
    at: int | None = setting(
        None, "Score at this simulator step; by default the latest that the most runs share."
    )
    columns: tuple[str, ...] = setting(
        (), "For other people's files: ROLE=NAME, where ROLE is method, task, seed, step or return."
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
    from full.reports.study import study
    from mvp.figures import study as lake
    from mvp.lab.reading.choosing import arranged, where
    from mvp.lab.reports import page
    from mvp.stored import is_lake

    results = where(stored.load(*command.paths, columns=command.columns), command.where)
    results = arranged(results, command)
    if is_lake(results):
        unused = command.at is None and not command.tasks
        require(unused, "--at and --tasks are for control tasks, and these are lake results")
        page.write(lake.study(results, command.intervals), command.out, command.width)
    else:
        page.write(
            study(results, command.at, command.tasks, command.intervals), command.out, command.width
        )


if __name__ == "__main__":
    main()
