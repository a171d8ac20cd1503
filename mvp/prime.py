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

import numpy as np
import pandas as pd

from mvp import figures, runner
from mvp.config import Config
from mvp.experiments import PRIMING, VARIANTS
from mvp.lab import cli
from mvp.lab.console import say
from mvp.lab.experiment import Choice
from mvp.lab.files import claim, write_json
from mvp.lab.grid import Seeds
from mvp.lab.identity import describe
from mvp.lab.outputs import publish
from mvp.settings import redefault, require, setting

COMMAND = "mvp.prime"


@dataclass(frozen=True, kw_only=True)
class Command(Seeds):
    seeds: int = redefault(Seeds, "seeds", 16)
    variant: tuple[str, ...] = setting(tuple(VARIANTS), "What to compare.", choices=tuple(VARIANTS))
    samples: int = setting(64, "Transitions of a random walk to prime on.", least=1, most=10**6)
    workers: int = redefault(Choice, "workers", 0)
    out: Path = setting(Path("runs", "prime"), "Where the files go.")


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(
        argv, COMMAND, __doc__, Command(), PRIMING, hide=["warmup_steps", "learn_after"]
    )
    command = cli.override(Command(), given)
    require(given.get("prime_updates", 1) >= 1, "--prime-updates must be at least 1")
    configs = variants(command, given)
    runner.require_fit(list(configs.values()), command.seeds)
    with claim(command.out, COMMAND, ["train.csv"]) as before:
        write_json(command.out / "config.json", before or {"command": COMMAND})
        results = runner.sweep([*configs.values()], command.out, command.numbers, command.workers)
        rows = results.tables["train"]
        rows.insert(0, "variant", rows.pop("arm").map(dict(enumerate(configs))))
        updates = results.arms[0].config.prime_updates
        say(final_values(rows, updates))
        settings = {name: describe(config) for name, config in configs.items()}
        about = {"command": COMMAND, "seeds": list(command.numbers), "variants": settings}
        publish(command.out, before, about, {"train": rows}, figures.priming_figures(rows, updates))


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


def final_values(rows: pd.DataFrame, updates: int) -> str:
    last = rows[rows["updates"] == updates].groupby(["variant", "seed"], sort=False).head(1)
    # A run that has gone NaN has passed every bound.
    q = last["q_mean"].fillna(np.inf).groupby(last["variant"], sort=False)
    table = q.agg(["median", "min", "max"]).map("{:.3g}".format)
    table["above 5"] = q.agg(lambda values: f"{(values > 5).sum()} of {len(values)}")
    table["went NaN"] = last.groupby("variant")["diverged"].sum()
    title = (
        f"Mean Q on the buffer after {updates:,} updates, over seeds. True values are at most 1."
    )
    return f"{title}\n{table.rename_axis(None).to_string()}"


if __name__ == "__main__":
    main()
