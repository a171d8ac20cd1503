"""What both tiers' sweeps take from the user: flags, and configs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvp.lab.commands.experiment import SIZES, Arm
from mvp.lab.commands.settings_file import HELP, TRUST
from mvp.lab.grid import Seeds
from mvp.settings import require, setting


@dataclass(frozen=True, kw_only=True)
class SweepFlags(Seeds):
    name: str | None = setting(None, "A named experiment; see --list.")
    size: str = setting(
        "source", "The source's size, a reduced one, or a tiny one to try it out.", choices=SIZES
    )
    config: Path | None = setting(None, HELP)
    trust: bool = setting(False, TRUST)
    list: bool = setting(False, "List the named experiments.")
    dry_run: bool = setting(False, "List the jobs, with the time, memory and disk that they need.")
    workers: int = setting(0, "Processes; 0 is one for each core, as memory allows.", least=0)


def as_arms(methods: Any, kind: type, name: str = "the configs") -> list[Arm]:
    """Returns an arm for each config in a dictionary by label, or in a list without labels."""
    configs = methods.values() if isinstance(methods, Mapping) else methods
    configs = [*configs] if isinstance(configs, Iterable) else []
    fine = all(isinstance(one, kind) for one in configs)
    require(
        fine and configs, f"{name} must be a list of {kind.__module__}.Config, or a dict of them"
    )
    labels = map(str, methods) if isinstance(methods, Mapping) else [""] * len(configs)
    return [*map(Arm, labels, configs)]
