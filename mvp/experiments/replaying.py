"""The settings of mvp.sampling."""

from dataclasses import dataclass

from mvp.core.options import Options
from mvp.settings import check, redefault, setting


@dataclass(frozen=True, kw_only=True)
class Replaying:
    """Each step stores one observation, and then makes its updates."""

    steps: int = setting(100, "Observations gathered, one a step.", least=1, most=1_000_000)
    replay_ratio: float = redefault(Options, "replay_ratio", 1.0)
    batch_size: int = redefault(Options, "batch_size", 1)
    capacity: int = redefault(Options, "capacity", 1_000_000)
    reset_every: int = setting(
        0, "Steps between resets; draws before the last reset are not counted. 0 is never.", least=0
    )

    def __post_init__(self) -> None:
        check(self)
