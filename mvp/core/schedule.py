"""When interventions happen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mvp.core.agent import Agent
from mvp.core.interventions import Intervention, make_intervention
from mvp.core.options import Options
from mvp.core.seeding import torch_seeded
from mvp.settings import flag


@dataclass(frozen=True)
class Schedule:
    """Intervene when the clock's `counter` reaches k × every + offset, for k = 1, 2, ..."""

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
    intervals = {
        "earlier_steps": options.reset_every_steps,
        "later_updates": options.reset_every_updates,
        "primed": int(options.reset_after_priming),
    }
    intervention = make_intervention(options)
    return [Schedule(intervention, name, every) for name, every in intervals.items() if every]


def idle_schedules(options: Options, steps: int, updates: int) -> list[str]:
    """A warning for each schedule that would never fire in a run of at most this length."""
    warnings = [
        f"{flag(name)} {every:,} never fires: the run ends after {total:,}"
        for name, every, total in [
            ("reset_every_steps", options.reset_every_steps, steps),
            ("reset_every_updates", options.reset_every_updates, updates),
        ]
        if every and every >= total
    ]
    if options.reset_after_priming and not (options.prime_updates and updates):
        warnings.append("--reset-after-priming never fires: it needs priming, and steps after it")
    return warnings


class Timetable:
    """Each run's schedules, and the moment at which each is next due."""

    def __init__(self, schedules: Sequence[Sequence[Schedule]]) -> None:
        self._entries = [(run, one) for run, own in enumerate(schedules) for one in own]
        self._runs = np.array([run for run, _ in self._entries], np.int64)
        self._counters = sorted({one.counter for _, one in self._entries})
        self._rows = np.array([self._counters.index(one.counter) for _, one in self._entries])
        self.due = np.array([one.next_after(0) for _, one in self._entries], np.float64)

    def intervene(self, agent: Agent, runs: np.ndarray) -> None:
        """Call it after each decision of these runs."""
        if not self._entries:
            return
        counters = np.stack([getattr(agent.clock, name) for name in self._counters])
        now = counters[self._rows, self._runs]
        agent.clock.earlier_steps[runs] = agent.clock.steps[runs]
        for entry in np.flatnonzero(now >= self.due):
            run, schedule = self._entries[entry]
            if run in runs:
                view = agent.runs[run]
                with torch.no_grad(), torch_seeded(view.rng, agent.device):
                    schedule.intervention(view)
                agent.clock.resets[run] += 1
                self.due[entry] = schedule.next_after(int(now[entry]))
