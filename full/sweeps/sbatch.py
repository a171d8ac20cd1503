"""The flags that say what each job asks of Slurm, and the sbatch options that they become."""

import math
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from mvp.settings import InputError, check, flag, require, setting

WARNING_SECONDS = 120  # before the time limit, to finish an evaluation and save
SHORTEST_MINUTES = 5  # Slurm may warn a minute early, and a job needs time to start

# Options that --sbatch may not set, with the flag that does.
OWN_FLAG = {
    "partition": "--partition",
    "account": "--account",
    "time": "--time",
    "cpus-per-task": "--cpus",
    "mem": "--memory",
    "array": "--workers",
    "requeue": "--requeues",
    "no-requeue": "--requeues",
}
FIXED = (
    # Jobs are found by their name and their log, and each is one process on one node.
    *("job-name", "output", "error", "open-mode", "nodes", "ntasks", "ntasks-per-node"),
    # These would change what sbatch answers, or whose queue holds the jobs.
    *("wrap", "wait", "parsable", "quiet", "test-only", "clusters"),
)
# Sites and users set defaults for these in the environment, as SBATCH_ACCOUNT and so on.
INHERITED = ("account", "partition", "qos", "reservation", "constraint")


@dataclass(frozen=True, kw_only=True)
class Slurm:
    partition: str | None = setting(None, "Slurm's partition; by default the cluster's own.")
    account: str | None = setting(None, "The account that Slurm charges.")
    time: str = setting(
        "4:00:00", "Slurm's time limit: MINUTES, H:MM:SS or DAYS-H. A longer job is requeued."
    )
    gpus: str | None = setting(
        None, "For each Slurm job: 0, 1 or TYPE:1. By default 1, or 0 with --device cpu."
    )
    cpus: int | None = setting(None, "For each Slurm job; by default 4 with a GPU, and else 1.")
    memory: str | None = setting(
        None, "For each Slurm job, such as 16G; by default estimated.", alias="mem"
    )
    requeues: int = setting(20, "How often a job may be requeued at its time limit.", least=0)
    sbatch: tuple[str, ...] = setting(
        (), "Further sbatch options, without their dashes: qos=long constraint=a100 exclusive."
    )

    def __post_init__(self) -> None:
        check(self)
        for name, value in vars(self).items():
            # A line break would end the option, and start a command of the batch script.
            text = "".join(value) if isinstance(value, tuple) else str(value)
            require(text.isprintable(), f"{flag(name)} must be one line of text")
        require(
            minutes(self.time) >= SHORTEST_MINUTES,
            f"--time must be at least {SHORTEST_MINUTES} minutes, since a job stops "
            f"{WARNING_SECONDS} seconds early to save; {self.time} is less",
        )
        require(
            re.fullmatch(r"([\w.-]+:)?[0-9]+", self.gpus or "0"),
            f"--gpus must be a count or TYPE:COUNT, such as 1 or a100:1, not {self.gpus!r}",
        )
        require(self.cpus is None or self.cpus >= 1, f"--cpus must be at least 1, not {self.cpus}")
        require(
            re.fullmatch(r"0|[0-9]+[MGT]B?", self.memory or "0", re.IGNORECASE),
            f"--memory must be a whole number with a unit, as in 16G or 500M, not {self.memory!r}",
        )
        require(
            not (self.memory and self._memory_is_per_part()),
            "give either --memory, or mem-per-cpu or mem-per-gpu in --sbatch",
        )
        self._further()

    def gpu_count(self, wanted: bool) -> int:
        return int(self.gpus.rpartition(":")[2]) if self.gpus else int(wanted)

    def options(self, wants_gpu: bool, job_bytes: float) -> dict[str, Any]:
        """By sbatch's names. `job_bytes` is what the largest job's data takes."""
        gpus = self.gpu_count(wants_gpu)
        cpus = self.cpus or (4 if gpus else 1)
        # Room for Python, for a process on each core, and for CUDA's libraries and compiler.
        estimate = f"{math.ceil(1.25 * job_bytes / 2**30) + 1 + cpus + 4 * bool(gpus)}G"
        chosen = {
            "partition": self.partition,
            "account": self.account,
            "time": minutes(self.time),
            "gres": f"gpu:{self.gpus or gpus}" if gpus else None,
            "cpus-per-task": cpus,
            "mem": None if self._memory_is_per_part() else self.memory or estimate,
        }
        inherited = {name: os.environ.get(f"SBATCH_{name.upper()}") for name in INHERITED}
        layers = (inherited, chosen, self._further())
        return {name: value for layer in layers for name, value in layer.items() if value}

    def _memory_is_per_part(self) -> bool:
        return bool({"mem-per-cpu", "mem-per-gpu"} & set(self._further()))

    def _further(self) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for word in self.sbatch:
            found = re.fullmatch(r"(?:--)?([a-z][a-z-]+)(?:=(.+))?", word)
            if not found:
                raise InputError(f"--sbatch takes NAME=VALUE or NAME, as in qos=long, not {word!r}")
            name, value = found.groups()
            require(name not in OWN_FLAG, f"--sbatch cannot set {name}: use {OWN_FLAG.get(name)}")
            require(name not in FIXED, f"--sbatch cannot set {name}, which the sweep relies on")
            options[name] = value or True
        return options


def minutes(limit: str) -> int:
    """Slurm's own forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. It too rounds seconds up."""
    found = re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", limit)
    if not found:
        raise InputError(f"--time must be MINUTES, H:MM:SS or DAYS-H, as in 4:00:00, not {limit!r}")
    days, parts = found[1], [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return 24 * 60 * int(days or 0) + math.ceil(seconds / 60)


def refuse_flags(given: Collection[str]) -> None:
    """Slurm's flags without its executor are a slip, after which the login node would train."""
    for name in vars(Slurm()):
        require(name not in given, f"{flag(name)} needs --executor slurm")


def require_one_sbatch(words: Sequence[str]) -> None:
    require(
        sum(word.partition("=")[0] == "--sbatch" for word in words) <= 1,
        "only the last --sbatch would count: give it once, as in --sbatch qos=long exclusive",
    )
