"""DQN on the switching lake, over a grid of replay ratios and reset intervals.

With no flags this is the table of Kielo & Lukin (2024). Finished runs are kept and reused, so you
can stop it, or run it again with a wider grid.

Examples:

  python -m mvp.sweep

  python -m mvp.sweep --replay-ratio 16 --reset-every 0 10 --hidden 64 --seeds 10

  python -m mvp.sweep controls --size reduced
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvp import plan, runner, tables
from mvp.config import Config
from mvp.experiments import EXPERIMENTS, TABLE
from mvp.lab import cli
from mvp.lab.console import duration, gigabytes, say, warn
from mvp.lab.experiment import Arm, Choice, Results, find, list_experiments
from mvp.lab.files import claim, write_json
from mvp.lab.grid import grid
from mvp.lab.identity import departures, describe
from mvp.lab.machine import PROCESS_BYTES, worker_count
from mvp.lab.outputs import publish
from mvp.settings import redefault, require, setting

COMMAND = "mvp.sweep"


@dataclass(frozen=True, kw_only=True)
class Command(Choice):
    seeds: int = redefault(Choice, "seeds", 25)
    out: Path | None = setting(None, "By default runs/lake/NAME.")


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(argv, COMMAND, __doc__, Command(), Config(), lists=TABLE, positional="name")
    command = cli.override(Command(), given)
    if command.list:
        return list_experiments(EXPERIMENTS)
    name = command.name or "table"
    experiment = find(name, EXPERIMENTS)
    seeds = cli.override(Command(seeds=experiment.seeds[command.size]), given).numbers
    configs = overridden(experiment.arms(command.size), given)
    if configs:
        runner.require_fit(configs, len(seeds))
    if command.dry_run:
        return dry_run(configs, seeds, command.workers)

    out = command.out or Path("runs", "lake", name)
    with claim(out, COMMAND, ["scores.csv", "summary.csv", "train.csv"]) as before:
        write_json(out / "config.json", before or {"command": COMMAND})
        results, csvs = Results([], {}), {}
        if configs:
            results = runner.sweep(configs, out, seeds, command.workers)
            csvs = {table: tables.per_run(results, table) for table in ("scores", "train")}
            csvs["summary"] = tables.summary(results)
            say(tables.score_text(csvs["summary"]))
        about = {"command": COMMAND, "seeds": list(seeds), "grid": list(map(describe, configs))}
        publish(out, before, about, csvs, experiment.draw(results))
    return None


def overridden(arms: list[Arm], given: dict[str, Any]) -> list[Config]:
    """The experiment's configs under the user's flags. A list takes the place of an axis."""
    require(given.get("episodes") != 0, "--episodes must be at least 1")
    axes = {name: given[name] for name in TABLE if name in given}
    single = {name: value for name, value in given.items() if name not in axes}
    if cli.override(Config(), single).has_schedule:
        axes.setdefault("reset_every", [0])  # the user's schedule replaces the table's
    first = {name: values[0] for name, values in axes.items() if values}
    bases = dict.fromkeys(cli.override(arm.config, single | first) for arm in arms)
    configs = list(dict.fromkeys(config for base in bases for config in grid(base, **axes)))
    if "intervention" in given and not any(c.reset_every or c.has_schedule for c in configs):
        warn("--intervention never fires without a schedule such as --reset-every")
    return configs


def dry_run(configs: list[Config], seeds: range, workers: int) -> None:
    stacks = plan.plan(configs, seeds)
    alike = {(runs[0][0].shape(), len(runs)): runs for runs in stacks}
    timed = {key: plan.seconds(runs) for key, runs in alike.items()}
    times = [timed[runs[0][0].shape(), len(runs)] for runs in stacks]
    for runs, seconds in zip(stacks, times, strict=True):
        intervals = " ".join(map(str, dict.fromkeys(config.reset_every for config, _ in runs)))
        name = " ".join([*departures(runs[0][0].shape(), Config()), f"reset-every={intervals}"])
        say(f"{len(runs):4} runs  {duration(seconds):>9}  {name}")
    memory = max(map(plan.memory_bytes, stacks), default=0)
    count = worker_count(workers, len(stacks), memory)
    say(
        f"{len(stacks)} jobs: about {duration(max([sum(times) / count, *times]))} on {count} "
        f"worker(s), {gigabytes(PROCESS_BYTES + memory)} of memory each, and "
        f"{gigabytes(len(seeds) * sum(map(plan.disk_bytes, configs)))} of disk."
    )


if __name__ == "__main__":
    main()
