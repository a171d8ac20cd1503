"""The flags that both tiers' reports share."""

from dataclasses import dataclass
from pathlib import Path

from mvp.lab.commands.paper import Paper
from mvp.settings import setting


@dataclass(frozen=True, kw_only=True)
class Reporting(Paper):
    paths: tuple[str, ...] = setting((), "Where the results are.")
    out: Path = setting(Path("runs", "report"), "Where the page and its files go.")
    where: tuple[str, ...] = setting(
        (), "Only the runs with these settings, such as lr=0.01. Repeat a name for more values."
    )
    intervals: str = setting(
        "wide",
        "wide intervals hold with few seeds; percentile is the usual bootstrap.",
        choices=("wide", "percentile"),
    )
