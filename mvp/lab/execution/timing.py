"""How long jobs will take, in either tier, from a brief trial of their loop on this machine."""

import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import torch

DECISIONS, GROUPS, GROUP_UPDATES = 20, 3, 3  # in a trial
CPU = torch.device("cpu")


class Pace(NamedTuple):
    """Seconds, for a whole stack."""

    decision: float
    update: float

    def seconds(self, decisions: float, updates: float) -> float:
        return self.decision * decisions + self.update * updates


def pace(loop: Iterator[None], learn: Callable[[int], None], device: torch.device = CPU) -> Pace:
    """`loop` must have DECISIONS decisions of warm-up left. `learn` makes that many updates."""
    decision = timed(lambda: next(loop), DECISIONS, device)
    return Pace(decision, timed(lambda: learn(GROUP_UPDATES), GROUPS, device) / GROUP_UPDATES)


def timed(work: Callable[[], object], repeats: int = 1, device: torch.device = CPU) -> float:
    """The median, since a first call is slow."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        torch.zeros((), device=device).item()  # waits for a GPU to finish
        times.append(time.perf_counter() - began)
    return median(times)


def elapsed(times: Sequence[float], workers: int) -> float:
    """For jobs taken in order, each by the first worker to be free."""
    busy = [0.0] * workers
    for job in times:
        busy[busy.index(min(busy))] += job
    return max(busy)
