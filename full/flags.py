"""What full.train and full.sweep share: the machine's flags, an algorithm's, and settings files."""

import importlib.util
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from full.config import Config, names_in, refuse_foreign
from full.loading import NAMES
from mvp.errors import install_extra
from mvp.lab.commands import cli
from mvp.lab.commands.settings_file import Settings, read
from mvp.lab.reading.sources import RECORDED
from mvp.plugins import located
from mvp.settings import check, require, setting

FORK = "Start from this run's checkpoint and settings. That run is left as it is."
DEVICES = ("auto", "cpu", "cuda", "mps")
CHECKPOINT_EVERY = 20_000


@dataclass(frozen=True, kw_only=True)
class MachineFlags:
    """How and where a job runs, and not what it learns."""

    device: str = setting("auto", "auto takes an NVIDIA GPU if there is one.", choices=DEVICES)
    checkpoint_every: int = setting(
        CHECKPOINT_EVERY, "Simulator steps, or priming updates, between checkpoints.", least=1
    )
    accelerate: bool = setting(True, "Compile the update, and use oneDNN on an AMD processor.")
    compile: bool = setting(
        False, "On a GPU, put your own code in the CUDA graph too. Its Python then stops running."
    )
    simulator_workers: int | None = setting(
        None, "Processes for simulators; by default none on a CPU, and all spare cores on a GPU."
    )
    threads: int = setting(
        0, "CPU threads; 0 chooses by the job's size, or in a sweep is 1.", least=0, most=1024
    )
    tensorboard: bool = setting(False, "Also log to TensorBoard, under the run's events/ folder.")

    def __post_init__(self) -> None:
        check(self)
        require((self.simulator_workers or 0) >= 0, "--simulator-workers must be at least 0")
        if self.tensorboard:
            require_tensorboard()

    def require_cores(self, cores: int, whose: str = "this machine") -> None:
        """`cores` are those where the job will run, which on a cluster is not where it starts."""
        require(
            (self.simulator_workers or 0) <= 2 * cores,
            f"--simulator-workers is 0 to {2 * cores}, twice the cores of {whose}",
        )


def require_tensorboard() -> None:
    require(
        importlib.util.find_spec("tensorboard"),
        f"--tensorboard needs TensorBoard. {install_extra('tensorboard')}",
    )


def asks_for_plain_help(argv: cli.Argv) -> bool:
    """That help needs only the class `Config`. A config of an algorithm would load PyTorch."""
    return [*(sys.argv[1:] if argv is None else argv)] in (["-h"], ["--help"])


def settings_file(argv: cli.Argv, *commands: str) -> Settings:
    """Returns the settings that --fork and --config give. Those of --config go first."""
    own, out = read(cli.peek(argv, "config"), *commands, argv=argv), cli.peek(argv, "out")
    resumes = out and Path(out).expanduser().resolve() == own.path.parent.resolve()
    if "parent" in own.record and not resumes:  # a fork is repeated as a fork
        own.values["fork"] = str(located(str(own.record["parent"].get("folder")), own.path.parent))
    parent = cli.peek(argv, "fork") or own.values.get("fork")
    if parent:
        recording = str(parent).startswith(RECORDED)
        require(not recording, f"--fork needs a checkpoint, and {parent} has none: train it first")
        there = (Path(str(parent)).expanduser() / "config.json").is_file()
        require(there, f"--fork {parent} is not the folder of a run: it has no config.json")
    files = [_for_algorithm(one, argv) for one in (read(parent, "full.train", argv=argv), own)]
    if name := files[0].record.get("settings", {}).get("replay_from"):
        files[0].values["replay_from"] = name  # a fork has those transitions, and needs no path
    return files[bool(own.values)]._replace(values=files[0].values | files[1].values)


def _for_algorithm(file: Settings, argv: cli.Argv) -> Settings:
    """A run records every setting of its algorithm. Under another one, only the shared count."""
    chosen = cli.peek(argv, "algorithm", several=True)
    if not (chosen and file.record.get("command") == "full.train"):
        return file
    known = {
        name
        for one in chosen
        if one.endswith(".py") or one in NAMES
        for name in names_in(Config(algorithm=one))
    }
    kept = known | {"seeds", "first_seed"}
    return file._replace(values={k: v for k, v in file.values.items() if k in kept})


def refuse_others(given: Collection[str], configs: Collection[Config]) -> None:
    """Refuse a flag that belongs to one of our algorithms, and to none of these configs."""
    known = {name for config in configs for name in names_in(config)}
    algorithms = dict.fromkeys(str(config.algorithm) for config in configs)
    refuse_foreign(set(given) - known, " or ".join(algorithms))


def override(config: Config, given: dict[str, Any]) -> Config:
    """`config` under the flags. The algorithm changes first, so that its own flags apply."""
    return cli.override(replace(config, algorithm=given.get("algorithm", config.algorithm)), given)
