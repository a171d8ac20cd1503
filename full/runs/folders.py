"""A run's folder: where it is, which seeds it holds, and what its config.json says."""

import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any

from full import loading
from full.config import Config
from full.envs.tasks import GAMES, TASKS
from mvp.lab.commands.settings_file import check_entries
from mvp.lab.storage.files import read_json
from mvp.lab.storage.folders import folder_for
from mvp.lab.storage.records import Record, upgrade
from mvp.settings import InputError, require

COMMAND = "full.train"
RECORDED_RUNS = Path(__file__).parent.parent / "recorded"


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


def read_record(folder: Path) -> Record:
    """Returns a run's config.json, checked and upgraded."""
    path = folder / "config.json"
    record = read_json(path) if path.is_file() else {}
    if record.get("command") != COMMAND:
        below = next(folder.rglob("checkpoint/state-*.pt"), None) if folder.is_dir() else None
        hint = f"; try {below.parent.parent}" if below else ""
        raise InputError(f"{folder} is not a folder that full.train wrote{hint}")
    check_entries(path, record, needed=("seeds", "settings", "label", "completed_steps"))
    return upgraded(record)


def upgraded(record: Record) -> Record:
    """Returns a control run's record as this release would have written it. It loads no file."""
    algorithm = record["settings"].get("algorithm", Config.algorithm)
    record = upgrade(
        record, loading.settings_class(algorithm) if algorithm in loading.NAMES else Config
    )
    # Earlier releases stored the precision that was asked for, even if the hardware lacked it.
    asked = record["settings"]["precision"]
    machines = [one for one in record.get("environments", ()) if isinstance(one, dict)]
    if asked != "auto" and {one.get("precision") for one in machines} == {"float32"}:
        record["settings"]["precision"] = "float32"
        record["label"] = record["label"].replace(f"precision={asked}", "precision=float32")
    return record


def stored_config(settings: dict[str, Any], algorithm: Any = None) -> Config:
    """Returns stored settings without their plug-ins. The user names an algorithm's file."""
    name = settings.get("algorithm", Config.algorithm)
    require(
        algorithm or name in loading.NAMES,
        f"this run's algorithm is the file {name}. If you trust it, give it as the algorithm, as "
        f"in --algorithm PATH/{name}",
    )
    plain = Config(algorithm=algorithm or name)
    require(str(plain.algorithm) == name, f"--algorithm {algorithm}: this run's is {name}")
    names = {spec.name for spec in fields(plain) if not spec.metadata["plugin"]}
    kept = {key: value for key, value in settings.items() if key in names}
    kept.update(algorithm=plain.algorithm, precision="float32")
    return Config(**kept)
