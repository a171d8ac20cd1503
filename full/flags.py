"""The flags that depend on which algorithm is chosen, and the files that give settings."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from full.config import Config, names_in, refuse_foreign
from full.loading import NAMES
from mvp.lab.commands import cli
from mvp.lab.commands.settings_file import Settings, announce_code, read
from mvp.settings import require

FORK = "Start from this run's checkpoint and settings. That run is left as it is."


def settings_file(argv: cli.Argv, *commands: str) -> Settings:
    """What --fork and --config give. Those of --config go first."""
    own = read(cli.peek(argv, "config"), *commands)
    out = cli.peek(argv, "out")
    resumes = out and Path(out).expanduser().resolve() == own.path.parent.resolve()
    if "parent" in own.record and not resumes:  # a fork is repeated as a fork
        own.values["fork"] = own.record["parent"].get("folder")
    parent = cli.peek(argv, "fork") or own.values.get("fork")
    if parent:
        there = (Path(str(parent)).expanduser() / "config.json").is_file()
        require(there, f"--fork {parent} is not the folder of a run: it has no config.json")
    files = [_for_algorithm(one, argv) for one in (read(parent, "full.train"), own)]
    for one in files:
        announce_code(one)
    return files[bool(own.values)]._replace(values=files[0].values | files[1].values)


def _for_algorithm(file: Settings, argv: cli.Argv) -> Settings:
    """A run records every setting of its algorithm. Under another one, only the shared count."""
    chosen = cli.peek(argv, "algorithm", several=True)
    if not (chosen and file.record.get("command") == "full.train"):
        return file
    known = {
        name
        for one in chosen
        if one.endswith(".py") or one in NAMES
        for name in names_in(Config(algorithm=one))
    }
    kept = known | {"seeds", "first_seed"}
    return file._replace(values={k: v for k, v in file.values.items() if k in kept})


def refuse_others(given: Collection[str], configs: Collection[Config]) -> None:
    """Refuse a flag that belongs to one of our algorithms, and to none of these configs."""
    known = {name for config in configs for name in names_in(config)}
    algorithms = dict.fromkeys(str(config.algorithm) for config in configs)
    refuse_foreign(set(given) - known, " or ".join(algorithms))


def override(config: Config, given: dict[str, Any]) -> Config:
    """`config` under the flags. The algorithm changes first, so that its own flags apply."""
    return cli.override(replace(config, algorithm=given.get("algorithm", config.algorithm)), given)
