"""Which seeds of a method share a job, and in which folder."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from full.envs.tasks import GAMES, TASKS
from mvp.lab.storage.folders import folder_for


def home_of(root: Path, label: str, task: str) -> Path:
    """The folder that holds a method's jobs on one task."""
    method = folder_for(root, label)
    return method / task if task in TASKS or task in GAMES else folder_for(method, task)


def job_folders(
    home: Path, seeds: range, stacks: Callable[[range], Sequence[range]]
) -> dict[Path, range]:
    """Folders that between them hold these seeds, and none twice. `stacks` shares out new seeds.

    A seed that has a folder stays there, even if that folder also holds seeds not asked for.
    """
    there = _stacks_in(home)
    chosen = [*stacks(seeds)]
    if not all(stack in chosen for stack in there if _overlap(stack, seeds)):
        chosen = []
        for stack in sorted(there, key=lambda stack: (-len(stack), stack.start)):
            if _overlap(stack, seeds) and not any(_overlap(stack, other) for other in chosen):
                chosen.append(stack)
        taken = {seed for stack in chosen for seed in stack}
        gaps = [[*gap] for old, gap in groupby(seeds, taken.__contains__) if not old]
        chosen += [stack for gap in gaps for stack in stacks(range(gap[0], gap[-1] + 1))]
    return {home / f"seeds-{s[0]}-{s[-1]}": s for s in sorted(chosen, key=lambda s: s.start)}


def _stacks_in(home: Path) -> list[range]:
    folders = (path for path in home.glob("seeds-*") if (path / "config.json").exists())
    found = (re.fullmatch(r"seeds-(\d+)-(\d+)", path.name) for path in folders)
    return [range(int(match[1]), int(match[2]) + 1) for match in found if match]


def _overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)
