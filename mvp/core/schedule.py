"""When interventions happen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mvp.core.interventions import Intervention, make_intervention
from mvp.core.options import Options
from mvp.core.seeding import torch_seeded
from mvp.core.state import TrainingState
from mvp.settings import flag


@dataclass(frozen=True)
class Schedule:
    """Intervene when the clock's `counter` reaches k × every + offset, for k = 1, 2, ..."""

    flag: str  # what asked for it, as the user typed it
    intervention: Intervention
    counter: str
    every: int
    offset: int = 0
    once: bool = False

    def next_after(self, now: int) -> float:
        k = max((now - self.offset) // self.every + 1, 1)
        return np.inf if self.once and k > 1 else k * self.every + self.offset


def make_schedules(options: Options) -> list[Schedule]:
    # These counters show a moment only at the decision after it. So a moment's evaluation comes
    # before its reset, and a run that lasts a whole number of intervals does not end on one.
    counters = {
        "reset_every_steps": "earlier_steps",
        "reset_every_updates": "later_updates",
        "reset_after_priming": "primed",
    }
    intervention = make_intervention(options)
    return [
        Schedule(
            flag(name) + f" {every:,}" * (every is not True), intervention, counter, int(every)
        )
        for name, counter in counters.items()
        if (every := getattr(options, name))
    ]


def never_firing(schedules: Sequence[Schedule], last: Mapping[str, int]) -> list[str]:
    """A warning for each schedule that is first due too late.

    `last` has the highest value that each counter shows while an intervention can still matter.
    """
    late = [one for one in schedules if one.next_after(0) > last[one.counter]]
    reasons = {"primed": "it needs priming, and steps after it"}
    return [
        f"{one.flag} never fires: {reasons.get(one.counter, 'the run ends first')}" for one in late
    ]


def firing_in_bursts(options: Options) -> list[str]:
    """A warning, if a schedule is due more than once between two decisions."""
    if not 0 < options.reset_every_updates < options.replay_ratio:
        return []
    return [
        f"--reset-every-updates {options.reset_every_updates} is below the replay ratio. "
        "Interventions come between decisions, so several will follow each other with no update"
    ]


class Timetable:
    """Each run's schedules, and the moment at which each is next due."""

    def __init__(self, schedules: Sequence[Sequence[Schedule]]) -> None:
        self._entries = [(run, one) for run, own in enumerate(schedules) for one in own]
        self._runs = np.array([run for run, _ in self._entries], np.int64)
        self._counters = sorted({one.counter for _, one in self._entries})
        self._rows = np.array([self._counters.index(one.counter) for _, one in self._entries])
        self.due = np.array([one.next_after(0) for _, one in self._entries], np.float64)

    def intervene(self, state: TrainingState, runs: np.ndarray) -> None:
        """Call it after each decision of these runs."""
        if not self._entries:
            return
        counters = np.stack([getattr(state.clock, name) for name in self._counters])
        now = counters[self._rows, self._runs]
        state.clock.earlier_steps[runs] = state.clock.steps[runs]
        for entry in np.flatnonzero(now >= self.due):
            run, schedule = self._entries[entry]
            # Several can fall due in one decision. To skip any would weaken them at a high ratio.
            while run in runs and now[entry] >= self.due[entry]:
                view = state.runs[run]
                with torch.no_grad(), torch_seeded(view.rng, state.device):
                    schedule.intervention(view)
                state.clock.resets[run] += 1
                self.due[entry] = schedule.next_after(int(self.due[entry]))
