"""The flags that both tiers' reports share."""

from dataclasses import dataclass
from pathlib import Path

from mvp.settings import require, setting


@dataclass(frozen=True, kw_only=True)
class Reporting:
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

    def __post_init__(self) -> None:
        require(self.intervals in ("wide", "percentile"), "--intervals is wide or percentile")
