"""A run in a folder: started, resumed, extended, or found complete."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from full.config import Config
from full.loading import agent_class
from full.reports.figures import training_figure
from full.reports.tables import read_table
from full.runs import fork
from full.runs.checkpoints import Checkpoints
from full.runs.checks import require_terrain, warn_of_memory
from full.runs.drive import drive
from full.runs.monitor import Monitor
from full.runs.resources import (
    choose_device,
    choose_precision,
    device_name,
    matmul_precision,
    require_fit,
    simulator_workers,
)
from full.runs.running import CHECKPOINT_EVERY, require_tensorboard
from full.training import accelerate, loop
from full.training.state import State, make_state
from mvp.lab.commands.console import say, warn
from mvp.lab.commands.naming import describe, own_code, own_files
from mvp.lab.execution.machine import environment, using_threads
from mvp.lab.reports import plots
from mvp.lab.storage.files import claim, read_json, refuse_changes, write_json
from mvp.lab.storage.fingerprint import code_hash, own_code_hash
from mvp.settings import InputError, require

COMMAND = "full.train"
RESULTS = ("eval.csv", "train.csv", "training.png")
LEARNING_CODE = ("mvp.core", "full.agent", "full.control", "full.envs", "full.training")


def learning_code(config: Config) -> str:
    """A hash of the code that this run uses. Other algorithms do not count."""
    agent_class(config.algorithm)  # a user's file is read again, if it has changed
    ours = [f"full.algorithms.{config.algorithm}"] * isinstance(config.algorithm, str)
    return code_hash([*LEARNING_CODE, *ours], config)


@dataclass(frozen=True)
class Job:
    """A stack of seeds and the folder that holds it. Calling it gives what `launch` runs."""

    config: Config
    seeds: tuple[int, ...]
    folder: Path
    label: str
    device: str = "auto"
    checkpoint_every: int = CHECKPOINT_EVERY
    accelerate: bool = True
    simulator_workers: int | None = None
    tensorboard: bool = False
    threads: int = 0  # 0 leaves them as they are
    parent: Path | None = None  # the run from whose checkpoint this one starts

    def __call__(self) -> Generator[float, None, None]:
        config, device = self.config, choose_device(self.device)
        if self.tensorboard:
            require_tensorboard()
        if not self.has_started():  # so that a refusal leaves no run behind
            require_terrain(config.task)
            warn_of_memory(config.task)
            if self.parent:
                fork.require_fit(config, self.seeds, self.parent, self.folder)
        with (
            claim(self.folder, COMMAND, [*RESULTS, "checkpoint"]) as stored,
            using_threads(self.threads),
            closing(Monitor(self.folder, config, self.tensorboard)) as monitor,
        ):
            code = learning_code(config)
            if stored and self.is_complete(stored, code) and not self.can_restore_results():
                other = " Another version of the package trained it." * (code != stored["code"][-1])
                say(f"{self.folder} is complete.{other}")
                for name in ("eval", "train") if self.tensorboard else ():
                    if (self.folder / f"{name}.csv").exists():
                        monitor.copy_to_board(name, self.table(name))
                return
            require_fit(config, len(self.seeds), device)
            config = replace(config, precision=self._precision(device))
            record = self._record(stored, code, environment(device_name(device), config.precision))
            with closing(self._state(config, device)) as state, matmul_precision(config, device):
                inherited = dict.fromkeys(state.rows, "")
                if self.parent and not Checkpoints(self.folder / "checkpoint").exist():
                    record["parent"], inherited = fork.start(state, self.parent)
                    stored = None
                if not stored:
                    write_json(self.folder / "config.json", record)

                def resumed() -> Iterator[None]:
                    # Only now is it known that the checkpoint loads, and that the run goes on.
                    write_json(self.folder / "config.json", record)
                    return loop.train(state, accelerate.choose(state) if self.accelerate else None)

                yield from drive(
                    self.folder, state, resumed, self.checkpoint_every, monitor, inherited
                )
            self.draw()
            write_json(self.folder / "config.json", record | {"completed_steps": config.steps})

    def table(self, name: str) -> pd.DataFrame:
        """The rows of eval.csv or train.csv so far."""
        path = self.folder / f"{name}.csv"
        advice = "Delete it, and the same command writes it again from the checkpoint"
        try:
            rows = read_table(path, self.seeds, limited=False)
        except InputError as error:
            raise InputError(f"{path} has been changed ({error}). {advice}") from error
        if name == "eval":
            ends = rows.groupby("seed")["env_step"].max().reindex(self.seeds, fill_value=0)
            completed = read_json(self.folder / "config.json")["completed_steps"]
            require(ends.min() >= completed, f"{path} has lost a seed's last row. {advice}")
        return rows

    def draw(self) -> None:
        if (self.folder / "train.csv").exists():
            title = f"{self.config.task}: {self.label}"
            figure = training_figure(self.table("eval"), self.table("train"), title, self.config)
            plots.save(figure, self.folder / "training.png")

    def has_started(self) -> bool:
        """The folder alone does not say so: a sweep makes it first, for the job's log."""
        return (self.folder / "config.json").exists()

    def is_complete(self, stored: dict[str, Any], code: str) -> bool:
        """Refuses a folder that holds another run, or one that cannot go on."""
        wanted, folder = describe(self.config), self.folder
        steps, completed = wanted.pop("steps"), stored["completed_steps"]
        # A setting that is newer than the folder had its default there.
        was = {"algorithm": Config.algorithm} | stored["settings"]
        refuse_changes(folder, was, {"algorithm": wanted["algorithm"]})
        refuse_changes(folder, describe(Config(algorithm=self.config.algorithm)) | was, wanted)
        refuse_changes(folder, stored, self._identity())
        fork.require_same_parent(folder, stored, self.parent)
        require(
            steps >= completed,
            f"--steps {steps:,} is too few: {folder} has completed {completed:,}; change --out",
        )
        if steps == completed == stored["settings"]["steps"]:
            # An upgrade of the package must not lock anyone out of finished results.
            own = own_code_hash(self.config)
            require(
                stored.get("own_code", own) == own,
                f"{folder} was completed by code of yours that has changed since; change --out",
            )
            if "own_code" not in stored and code != stored["code"][-1] and own_code(self.config):
                warn(f"{folder} cannot show whether your code has changed; if it has, change --out")
            return True
        has_rows = any((folder / f"{name}.csv").exists() for name in ("eval", "train"))
        require(
            Checkpoints(folder / "checkpoint").exist() or not (completed or has_rows),
            f"{folder} has no checkpoint left to continue from. Change --out; or to start again, "
            "delete the folder",
        )
        if code != stored["code"][-1]:
            warn(f"the learning code has changed since {folder} was saved; resuming all the same")
        return False

    def can_restore_results(self) -> bool:
        """Whether a result file has been deleted, and the checkpoint is there to give it back."""
        missing = not all((self.folder / name).exists() for name in RESULTS)
        return missing and Checkpoints(self.folder / "checkpoint").exist()

    def _precision(self, device: torch.device) -> str:
        wanted, used = self.config.precision, choose_precision(self.config.precision, device)
        if wanted not in ("auto", used):
            warn(f"{device_name(device)} has no hardware for {wanted}, so this runs in {used}")
        return used

    def _state(self, config: Config, device: torch.device) -> State:
        workers = self.simulator_workers
        if workers is None:
            workers = simulator_workers(config, len(self.seeds), device)
        return make_state(config, self.seeds, device, workers)

    def _identity(self) -> dict[str, Any]:
        return {"label": self.label, "seeds": list(self.seeds)}

    def _record(self, stored: dict[str, Any] | None, code: str, machine: Any) -> dict[str, Any]:
        """config.json. A resumed run lists each version of the code and each machine it met."""
        old = stored or {"code": [], "environments": [], "completed_steps": 0}
        return {
            "command": COMMAND,
            **self._identity(),
            "settings": describe(self.config),
            "code": [*(seen for seen in old["code"] if seen != code), code],
            "plugins": own_files(self.config),
            "own_code": own_code_hash(self.config),
            "environments": [*(seen for seen in old["environments"] if seen != machine), machine],
            "completed_steps": old["completed_steps"],
            **({"parent": old["parent"]} if "parent" in old else {}),
        }
