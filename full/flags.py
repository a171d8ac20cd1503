"""The flags that depend on which algorithm is chosen."""

import argparse
import sys
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from full.config import Config, names_in, refuse_foreign
from mvp.lab.commands import cli


def peek(argv: cli.Argv, name: str) -> str | None:
    """One flag's value. It is read before the rest, since it decides which flags there are."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", nargs="?")
    return getattr(parser.parse_known_args(sys.argv[1:] if argv is None else argv)[0], name)


def refuse_others(given: Collection[str], configs: Collection[Config]) -> None:
    """Refuse a flag that belongs to one of our algorithms, and to none of these configs."""
    known = {name for config in configs for name in names_in(config)}
    algorithms = dict.fromkeys(str(config.algorithm) for config in configs)
    refuse_foreign(set(given) - known, " or ".join(algorithms))


def override(config: Config, given: dict[str, Any]) -> Config:
    """`config` under the flags. The algorithm changes first, so that its own flags apply."""
    return cli.override(replace(config, algorithm=given.get("algorithm", config.algorithm)), given)
