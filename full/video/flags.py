"""The flags of full.watch."""

from dataclasses import dataclass
from pathlib import Path

from mvp.lab.reports.video import Video
from mvp.settings import setting


@dataclass(frozen=True, kw_only=True)
class Command(Video):
    run: Path | None = setting(None, "The run's folder, or recorded:NAME.")
    seed: int | None = setting(None, "By default the run's first.")
    method: str | None = setting(None, "Which method of recorded:NAME; by default the best.")
    seconds: float = setting(0.0, "The most to film; 0 is the whole episode.", least=0)
    camera: str | None = setting(None, "By default one that keeps the body in view.")
    task: str | None = setting(None, "Repeat a MODULE:ID task here, to allow importing MODULE.")
    algorithm: str | None = setting(None, "The FILE.py that trained the run, to allow running it.")
