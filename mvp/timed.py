"""An intervention with a schedule of its own, as --schedules takes it: WHAT@WHEN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mvp.plugins import Plugin
from mvp.settings import count, require

INTERVENTIONS = ("reset", "shrink-and-perturb", "redo")
# The counter of the clock that each kind of schedule follows. These show a moment only at the
# decision after it. So a moment's evaluation comes before its reset, and a run that lasts a whole
# number of intervals does not end on one.
COUNTERS = {
    "every-steps": "earlier_steps",
    "every-updates": "later_updates",
    "every-episodes": "episodes",
    "at": "earlier_steps",
    "after-priming": "primed",
}


@dataclass(frozen=True)
class Timed:
    intervention: str | Callable[..., Any]
    kind: str
    number: int = 1

    @classmethod
    def parse(cls, value: Any) -> "Timed":
        """From the text WHAT@WHEN, or from a pair of a function and the text WHEN."""
        if isinstance(value, Timed):
            return value
        pair = value.rsplit("@", 1) if isinstance(value, str) else value
        usage = "--schedules takes WHAT@WHEN, as in redo@every-steps=1000"
        require(isinstance(pair, list | tuple) and len(pair) == 2, f"{usage}, not {value!r}")
        what, (kind, _, number) = pair[0], str(pair[1]).partition("=")
        require(
            kind in COUNTERS and bool(number) == (kind != "after-priming"),
            f"{usage}; WHEN is every-steps=N, every-updates=N, every-episodes=N, at=STEP or "
            f"after-priming, not {pair[1]!r}",
        )
        if isinstance(what, str) and ".py" in what:
            what = Plugin.parse(what)
        require(
            callable(what) or what in INTERVENTIONS,
            f"{usage}; WHAT is {', '.join(INTERVENTIONS)} or FILE.py:NAME, not {what!r}",
        )
        return cls(what, kind, count("--schedules", number or 1))

    @property
    def when(self) -> str:
        return self.kind if self.kind == "after-priming" else f"{self.kind}={self.number}"
