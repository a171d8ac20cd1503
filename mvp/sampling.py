"""How often is each observation replayed? The exact expectation, beside counts from a real buffer.

Examples:

  python -m mvp.sampling

  python -m mvp.sampling --steps 1000 --replay-ratio 16 --batch-size 16 --reset-every 300
"""

from dataclasses import dataclass
from pathlib import Path

from mvp import figures
from mvp.frequency import Replaying, count_table
from mvp.lab import cli
from mvp.lab.console import say, warn
from mvp.lab.files import claim, refuse_changes
from mvp.lab.grid import MOST_RUNS, Seeds
from mvp.lab.identity import departures, describe, folder_name
from mvp.lab.outputs import publish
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
    quick = min(max(replaying.most_seeds() // 50, 1), Command.seeds)
    command = cli.override(Command(seeds=quick), given)
    if replaying.reset_every >= replaying.steps:
        warn(f"--reset-every {replaying.reset_every} never fires in {replaying.steps:,} steps")
    name = " ".join(departures(replaying, Replaying())) or "default"
    out = command.out or Path("runs", "sampling", folder_name(name))
    with claim(out, COMMAND, ["sampling.csv", "sampling.png"]) as before:
        settings = describe(replaying)
        if before:
            refuse_changes(out, describe(Replaying()) | before["settings"], settings)
        counts, last = count_table(replaying, command.numbers), replaying.steps
        shown = counts[counts["observation"].isin([1, last // 2, last - 1, last])]
        say(f"Times drawn (simulated: the mean of {command.seeds:,} seeds)")
        say(shown.to_string(index=False, float_format=lambda count: f"{count:.3f}"))
        seeds = {"seeds": command.seeds, "first_seed": command.first_seed}
        about = {"command": COMMAND, "settings": settings, **seeds}
        figure = figures.sampling(counts, command.seeds)
        publish(out, before, about, {"sampling": counts}, {"sampling": figure})


if __name__ == "__main__":
    main()
