"""The flags of full.sweep that are not settings of a run."""

from dataclasses import dataclass
from pathlib import Path

from mvp.lab.commands.experiment import Choice
from mvp.settings import setting


@dataclass(frozen=True, kw_only=True)
class Command(Choice):
    out: Path | None = setting(None, "By default runs/NAME/SIZE.")
    executor: str = setting("local", "Where the jobs run.", choices=("local", "slurm"))
    status: bool = setting(False, "Show each job's state, progress and log, and start nothing.")
    workers: int = setting(
        0, "Jobs at once; 0 is one for each GPU or core here, and no limit on Slurm.", least=0
    )
    tdmpc2: Path | None = setting(
        None, "A folder of TD-MPC2's published TASK.csv files, to draw beside the returns."
    )

    @property
    def folder(self) -> Path:
        return self.out or Path("runs", str(self.name), self.size)
