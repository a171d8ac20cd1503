"""One page on the lake's results: scores, curves, values, settings and a diagnosis of each run.

A PATH is an output folder of mvp.sweep or mvp.prime, a folder with some inside it, or
recorded:NAME for runs that ship with the package.

Examples:

  python -m mvp.report runs/lake/table

  python -m mvp.report runs/lake/table --where replay-ratio=16 hidden=256,64

  python -m mvp.report runs/lake/table --against replay-ratio --baseline plain

  python -m mvp.report runs/prime --out runs/prime-report
"""

from mvp.lab.commands import cli
from mvp.lab.commands.reporting import ReportFlags


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(argv, "mvp.report", __doc__, ReportFlags(), positional="paths")
    command = cli.override(ReportFlags(), given)

    # pandas and Matplotlib take seconds to load, so they wait until the flags are known to be good.
    from mvp import scoring, stored
    from mvp.lab.reading.choosing import where

    scoring.report(where(stored.load(*command.paths), command.where), command)


if __name__ == "__main__":
    main()
