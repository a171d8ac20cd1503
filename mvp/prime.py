"""Value divergence and its cures: many updates on a few transitions of the 4x4 lake.

No true value is above 1. Each variant changes one thing; other flags apply to all variants.

Examples:

  python -m mvp.prime

  python -m mvp.prime --variant plain ofn --samples 32 --prime-updates 5000

  python -m mvp.prime --variant plain ofn --episodes 200
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvp.config import Config
from mvp.experiments.named import PRIMING, PRIMING_RECIPE, VARIANTS
from mvp.lab.commands import cli, settings_file
from mvp.lab.commands.experiment import Arm
from mvp.lab.commands.naming import describe
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.commands.sweep_flags import SweepFlags
from mvp.lab.grid import Seeds
from mvp.settings import redefault, require, setting

COMMAND = "mvp.prime"
COMMON = ("variant", "samples", "prime_updates", "episodes", "lr", "hidden", "seeds", "out")


@dataclass(frozen=True, kw_only=True)
class Command(Seeds):
    seeds: int = redefault(Seeds, "seeds", 16)
    variant: tuple[str, ...] = setting(tuple(VARIANTS), "What to compare.", choices=tuple(VARIANTS))
    samples: int = setting(64, "Transitions of a random walk to prime on.", least=1, most=10**6)
    workers: int = redefault(SweepFlags, "workers", 0)
    out: Path = setting(Path("runs", "prime"), "Where the files go.")
    config: Path | None = redefault(SweepFlags, "config", None)
    trust: bool = redefault(SweepFlags, "trust", False)
    width: float = redefault(FigureFlags, "width", 0.0)
    plot: tuple[str, ...] = redefault(FigureFlags, "plot", ())


@cli.command
def main(argv: cli.Argv) -> None:
    file = settings_file.read(cli.peek(argv, "config"), COMMAND, argv=argv)
    given = cli.parse(
        argv,
        COMMAND,
        __doc__,
        Command(),
        PRIMING,
        hide=["warmup_steps", "learn_after"],
        common=COMMON,
        file=file._replace(values=as_flags(file) | file.values),
    )
    command = cli.override(Command(), given)
    require(given.get("prime_updates", 1) >= 1, "--prime-updates must be at least 1")
    configs, flags = variants(command, given), cli.override(FigureFlags(), given)

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from mvp.runner import run_sweep

    record = {
        "command": COMMAND,
        "variants": {name: describe(one) for name, one in configs.items()},
    }
    arms = [*map(Arm, configs, configs.values())]
    run_sweep(record, arms, command.numbers, command.out, command.workers, PRIMING_RECIPE, flags)


def as_flags(file: settings_file.Settings) -> dict[str, Any]:
    """The flags that give the variants of a config.json."""
    if not file.record:
        return {}
    stored = file.record.get("variants")
    known = isinstance(stored, dict) and stored and set(stored) <= set(VARIANTS)
    require(known, f"{file.path} has no variants that this release knows")
    configs = settings_file.with_paths(stored, file.path, file.record)
    values = dict(next(iter(configs.values())))
    values |= {key: config[key] for name, config in configs.items() for key in VARIANTS[name]}
    values.pop("learn_after")
    samples = values.pop("warmup_steps")
    return values | {"variant": [*configs], "samples": samples}


def variants(command: Command, given: dict[str, Any]) -> dict[str, Config]:
    """A flag for a variant's own setting, as in --dropout 0.3, tunes that variant alone."""
    own = {key for name in command.variant for key in VARIANTS[name]}
    walk = {"warmup_steps": command.samples, "capacity": max(PRIMING.capacity, command.samples)}
    shared = walk | {key: given[key] for key in given.keys() - own}
    configs = {}
    for name in command.variant:
        change = {key: given.get(key, value) for key, value in VARIANTS[name].items()}
        configs[name] = cli.override(PRIMING, shared | change)
    require(len(set(configs.values())) == len(configs), "these flags make two variants the same")
    return configs


if __name__ == "__main__":
    main()
