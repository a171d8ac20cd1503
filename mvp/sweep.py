"""DQN on the switching lake, over a grid of replay ratios and reset intervals.

With no flags this is the table of Kielo & Lukin (2024). Finished runs are kept and reused, so you
can stop it, or run it again with a wider grid. A list of values for any setting makes an arm of
each.

Examples:

  python -m mvp.sweep

  python -m mvp.sweep --replay-ratio 16 --reset-every 0 10 --hidden 64 --seeds 10

  python -m mvp.sweep controls --size reduced
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mvp.config import Config
from mvp.experiments.named import EXPERIMENTS, TABLE
from mvp.lab.commands import cli, settings_file
from mvp.lab.commands.experiment import Arm, find, labelled, list_experiments
from mvp.lab.commands.naming import describe
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.commands.sweep_flags import SweepFlags
from mvp.lab.grid import grid, require_few_runs, split_lists, without_idle
from mvp.settings import redefault, require, setting

COMMAND = "mvp.sweep"
COMMON = (
    "name",
    "list",
    "size",
    "seeds",
    "replay_ratio",
    "reset_every",
    "lr",
    "hidden",
    "episodes",
    "switch_at",
    "dry_run",
    "out",
)


@dataclass(frozen=True, kw_only=True)
class Command(SweepFlags):
    seeds: int = redefault(SweepFlags, "seeds", 25)
    out: Path | None = setting(None, "By default runs/lake/NAME.")


@cli.command
def main(argv: cli.Argv) -> None:
    file = settings_file.read(cli.peek(argv, "config"), COMMAND, argv=argv)
    given = cli.parse(
        argv,
        COMMAND,
        __doc__,
        Command(),
        FigureFlags(),
        Config(),
        lists=cli.as_lists(Config()) | TABLE,
        common=COMMON,
        positional="name",
        file=file,
    )
    command = cli.override(Command(), given)
    if command.list:
        return list_experiments(EXPERIMENTS)
    name = command.name or file.record.get("name", "table")
    experiment = find(name, EXPERIMENTS)
    seeds = cli.override(Command(seeds=experiment.seeds[command.size]), given).numbers
    arms = stored_arms(file) if file.record else experiment.arms(command.size)
    configs, flags = overridden(arms, given, len(seeds)), cli.override(FigureFlags(), given)

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from mvp import plan, runner

    if command.dry_run:
        return plan.dry_run(configs, seeds, command.workers)
    arms, out = labelled(configs, Config()), command.out or Path("runs", "lake", name)
    record: dict[str, Any] = {"command": COMMAND, "name": name}
    record |= {"grid": [*map(describe, configs)], "labels": [arm.label for arm in arms]}
    return runner.run_sweep(record, arms, seeds, out, command.workers, experiment.recipe, flags)


def stored_arms(file: settings_file.Settings) -> list[Arm]:
    grid = file.record.get("grid")
    require(isinstance(grid, list), f"{file.path} has no settings: its command did not finish")
    return [Arm("", cli.stored(Config(), one, file)) for one in grid or ()]


def overridden(arms: list[Arm], given: dict[str, Any], seeds: int = 1) -> list[Config]:
    """Returns the experiment's configs under the user's flags. A list replaces the arms' values."""
    settings = {name: value for name, value in given.items() if name in vars(Config())}
    single, axes = split_lists(settings, fixed=["log_every"])
    require(0 not in given.get("episodes", ()), "--episodes must be at least 1")
    changes = [{}, *({name: value} for name, values in axes.items() for value in values)]
    if "reset_every" not in given and any(Config(**single | one).has_schedule for one in changes):
        single["reset_every"] = 0  # the user's schedule replaces the table's
    first = {name: values[0] for name, values in axes.items()}
    bases = dict.fromkeys(replace(arm.config, **single | first) for arm in arms)
    # Counted before any is made, since making them all would take a long time.
    require_few_runs(len(bases) * math.prod(map(len, axes.values())) * seeds)
    configs = [config for base in bases for config in grid(base, **axes)]
    others = vars(Config()).keys() - axes.keys()
    return list(dict.fromkeys(without_idle(config, keep=others) for config in configs))


if __name__ == "__main__":
    main()
