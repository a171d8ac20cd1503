"""What this computer has, and how to get the most from its processor."""

import importlib.metadata
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from mvp.lab.commands.console import gigabytes
from mvp.settings import require

PROCESS_BYTES = 400e6  # Python with its libraries loaded
LIBRARIES = {"primacy-lab", "torch", "numpy", "gymnasium", "dm_control", "mujoco"}


def cores() -> int:
    """Those that this process may use, which under Slurm or taskset is not all."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def free_memory() -> int:
    """What is free, or less if Slurm or a container has set this process a limit."""
    used = psutil.Process().memory_info().rss
    return int(min([psutil.virtual_memory().available, *(cap - used for cap in _memory_caps())]))


def free_disk(folder: Path) -> int:
    """On the disk that holds this folder, or will hold it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return shutil.disk_usage(nearest).free


def _memory_caps(
    own: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> list[int]:
    """Linux's limits on this process's control group and on those above it."""
    lines = own.read_text().splitlines() if own.exists() else []
    files = []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        for above in (group, *group.parents):
            if not controllers:
                files.append(root / above / "memory.max")
            elif "memory" in controllers.split(","):  # version 1, which older clusters use
                files.append(root / "memory" / above / "memory.limit_in_bytes")
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(limit) for limit in limits if limit != "max"]


def require_room(needed: float, free: float, where: str, way_out: str) -> None:
    require(
        needed <= free,
        f"this needs {gigabytes(needed)} of {where}, and {gigabytes(free)} is free: {way_out}",
    )


def worker_count(asked: int, jobs: int, job_bytes: float) -> int:
    """No more than there are jobs, or room for. Asking for 0 means one for each core."""
    room = int(free_memory() // (PROCESS_BYTES + job_bytes))
    return max(1, min(asked or cores(), jobs, room))


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    """PyTorch's threads, for a while. 0 leaves them as they are."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def tuned(threads: int) -> Iterator[None]:
    # Saturated units give gradients so small that a CPU handles them many times slower.
    torch.set_flush_denormal(True)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse, where it would
    # otherwise fetch new pages from the system at every update.
    torch.empty(30 << 20, dtype=torch.uint8)
    try:
        with using_threads(threads):
            yield
    finally:
        torch.set_flush_denormal(False)


def environment(device: str, precision: str) -> dict[str, Any]:
    return {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "libraries": _versions(),
        "device": device,
        "precision": precision,
        "threads": torch.get_num_threads(),
    }


@cache
def _versions() -> dict[str, str]:
    found = (next(iter(importlib.metadata.distributions(name=n)), None) for n in sorted(LIBRARIES))
    return {library.name: library.version for library in found if library}
