"""The flags that both tiers' sweeps share."""

from dataclasses import dataclass
from pathlib import Path

from mvp.lab.commands.experiment import SIZES
from mvp.lab.commands.settings_file import HELP
from mvp.lab.grid import Seeds
from mvp.settings import setting


@dataclass(frozen=True, kw_only=True)
class SweepFlags(Seeds):
    name: str | None = setting(None, "A named experiment; see --list.")
    size: str = setting(
        "source", "The source's size, a reduced one, or a tiny one to try it out.", choices=SIZES
    )
    config: Path | None = setting(None, HELP)
    list: bool = setting(False, "List the named experiments.")
    dry_run: bool = setting(False, "List the jobs, with the time, memory and disk that they need.")
    workers: int = setting(0, "Processes; 0 is one for each core, as memory allows.", least=0)
