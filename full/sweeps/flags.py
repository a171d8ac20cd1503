"""The flags of full.sweep that are not settings of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from full.config import CHANGES, NOT_THE_METHOD
from full.flags import FORK, MachineFlags
from full.sweeps.sbatch import Slurm, refuse_flags
from mvp.lab.commands import cli
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.commands.sweep_flags import SweepFlags
from mvp.lab.grid import split_lists
from mvp.settings import require, setting


@dataclass(frozen=True, kw_only=True)
class Command(SweepFlags):
    out: Path | None = setting(None, "By default runs/NAME/SIZE, or runs/sweep/PRESET.")
    name: str | None = setting(None, "A named experiment (see --list), or your own FILE.py:NAME.")
    executor: str = setting("local", "Where the jobs run.", choices=("local", "slurm"))
    status: bool = setting(False, "Show each job's state, progress and log, and start nothing.")
    workers: int = setting(
        0, "Jobs at once; 0 is one for each GPU or core here, and no limit on Slurm.", least=0
    )
    stack_memory: float = setting(
        6.0, "GB for the seeds of one job. More seeds at once are faster on a large GPU.", above=0
    )
    preset: str = setting(
        "default", "Without a named experiment, the settings to start from.", choices=tuple(CHANGES)
    )
    fork: Path | None = setting(None, FORK)

    @property
    def title(self) -> str:
        """For an experiment of the user's, its name without its file."""
        return self.name.rpartition(":")[2] if self.name else "sweep"

    @property
    def folder(self) -> Path:
        return self.out or Path("runs", self.title, self.size if self.name else self.preset)


class Request(NamedTuple):
    """All that the user asked of a sweep."""

    command: Command
    machine: MachineFlags
    slurm: Slurm
    figures: FigureFlags
    overrides: Mapping[str, Any] = {}  # of the arms' settings; `task` is a list
    axes: Mapping[str, Sequence[Any]] = {}  # the settings that were given several values


GROUPS: tuple[Any, ...] = Command(), MachineFlags(), Slurm(), FigureFlags()


def make_request(given: Mapping[str, Any]) -> Request:
    """Sorts the given flags into their groups. Those that are in none are settings of the runs."""
    command, machine, slurm, figures = (cli.override(group, given) for group in GROUPS)
    if command.executor == "local" and not command.status:
        refuse_flags(given)
    own = {name for group in GROUPS for name in vars(group)}
    settings = {name: value for name, value in given.items() if name not in own}
    tasks = settings.pop("task", None)
    require(tasks != [], "--task needs at least one value")
    overrides, axes = split_lists(settings, fixed=NOT_THE_METHOD)
    if tasks:
        overrides["task"] = tasks
    return Request(command, machine, slurm, figures, overrides, axes)
