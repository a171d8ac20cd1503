"""How often is each observation replayed? The exact expectation, beside counts from a real buffer.

Examples:

  python -m mvp.sampling

  python -m mvp.sampling --steps 1000 --replay-ratio 16 --batch-size 16 --reset-every 300
"""

from dataclasses import dataclass
from pathlib import Path

from mvp.experiments.replaying import Replaying
from mvp.lab.commands import cli
from mvp.lab.commands.naming import departures
from mvp.lab.grid import MOST_RUNS, Seeds
from mvp.lab.storage.folders import folder_name
from mvp.settings import setting

COMMAND = "mvp.sampling"


@dataclass(frozen=True, kw_only=True)
class Command(Seeds):
    seeds: int = setting(
        2000, "Simulations to average; by default fewer for a long run.", least=1, most=MOST_RUNS
    )
    out: Path | None = setting(None, "By default runs/sampling/SETTINGS.")


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(argv, COMMAND, __doc__, Replaying(), Command())
    replaying = cli.override(Replaying(), given)
    command = cli.override(Command(), given)
    name = " ".join(departures(replaying, Replaying())) or "default"
    out = command.out or Path("runs", "sampling", folder_name(name))

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from mvp.experiments.frequency import most_seeds, write_counts

    most = None if "seeds" in given else max(most_seeds(replaying) // 50, 1)
    write_counts(replaying, command.numbers[:most], out)


if __name__ == "__main__":
    main()
