"""Training on control tasks from Python: one stack of seeds, or a sweep of several methods."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from full.config import Config, method_label
from full.flags import CHECKPOINT_EVERY
from full.runs.folders import read_record
from full.runs.job import Job
from full.runs.preflight import warn_of_settings, with_usable_precision
from full.runs.resources import choose_device, choose_threads
from full.sweeps import own
from full.sweeps.driver import run_sweep
from full.sweeps.flags import GROUPS, make_request
from mvp.lab.commands.experiment import Results
from mvp.lab.execution.launch import launch
from mvp.lab.grid import suggest
from mvp.settings import require


def train(
    config: Config,
    out: str | Path,
    seeds: Sequence[int] | None = None,
    label: str | None = None,
    device: str = "auto",
    checkpoint_every: int = CHECKPOINT_EVERY,
    accelerate: bool = True,
    simulator_workers: int | None = None,
    tensorboard: bool = False,
    threads: int = 0,
    fork: str | Path | None = None,
    compile: bool = False,
) -> Job:
    """Train these seeds as one stack in the folder `out`, carrying on from whatever is there.

    With `fork`, it starts from that run's checkpoint. By default the seeds are that run's, or 0.
    """
    parent = Path(fork) if fork else None
    if seeds is None:
        seeds = read_record(parent)["seeds"] if parent else (0,)
    require(len(set(seeds)) == len(seeds) > 0, "seeds must be one or more different numbers")
    require(all(s == int(s) >= 0 for s in seeds), "seeds must be whole numbers, from 0 up")
    require(checkpoint_every >= 1, f"--checkpoint-every must be at least 1, not {checkpoint_every}")
    require(threads >= 0, f"--threads must be at least 0, not {threads}")
    config = with_usable_precision(config, choose_device(device))
    label = label or method_label(config)
    warn_of_settings({label: config})
    threads = threads or choose_threads(config, len(seeds))
    running = (device, checkpoint_every, accelerate, simulator_workers, tensorboard, threads)
    job = Job(config, tuple(map(int, seeds)), Path(out), label, *running, parent, compile=compile)
    for error in launch([job], config.task).values():
        raise error
    return job


def sweep(
    configs: own.Methods, out: str | Path, seeds: range = range(3), workers: int = 0, **flags: Any
) -> Results | None:
    """What full.sweep does. `configs` is a list, or a dictionary by label.

    `flags` are that command's own, as in executor="slurm". The tables are "eval" and "train".
    There is no result from a dry run or a status, or while jobs are still on Slurm.
    """
    known = [name for group in GROUPS for name in vars(group)]
    for name in flags:
        require(name in known, f"sweep has no keyword {name!r}; {suggest(name, known)}")
    in_order = len(seeds) and list(seeds) == list(range(seeds[0], seeds[0] + len(seeds)))
    require(in_order, "seeds must follow each other, as in range(5)")
    given = flags | {"out": Path(out), "seeds": len(seeds), "first_seed": seeds[0]}
    given |= {"workers": workers, "fork": flags.get("fork") and Path(flags["fork"])}
    return run_sweep(own.experiment(lambda _: configs, "your configs"), make_request(given))
