"""A run in a folder: started, resumed, extended, or found complete."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import pandas as pd
import torch
from gymnasium.envs.registration import load_env_creator

from full import loading
from full.config import Config
from full.envs.pixels import require_pictures
from full.envs.tasks import TASKS, is_atari
from full.figure import training_figure
from full.flags import CHECKPOINT_EVERY, require_tensorboard
from full.runs import fork, preflight, replay_from, resources
from full.runs.checkpoints import Checkpoints, position
from full.runs.folders import COMMAND, read_record
from full.runs.logs import Monitor, Table
from full.runs.rerun import plays_differently
from full.runs.stopwatch import Stopwatch
from full.tables import read_table
from full.training import accelerate, loop
from full.training.state import State, make_state
from mvp import released
from mvp.lab.commands.console import say, warn_once
from mvp.lab.commands.naming import describe, differing, digest
from mvp.lab.commands.settings_file import code_entries
from mvp.lab.execution.machine import environment, using_threads
from mvp.lab.reports import plots
from mvp.lab.storage import fingerprint
from mvp.lab.storage.files import claim, refuse_changes, take_lock, write_json
from mvp.lab.storage.records import Record, changed_code, upgrade
from mvp.plugins import located, relative
from mvp.settings import InputError, require

RESULTS = ("eval.csv", "train.csv", "training.png")
LONGEST_UNSAVED = 600  # seconds
Observer = Callable[[str, Table], None]


def learning_code(config: Config) -> str:
    """Returns one hash of all the code that this run uses. An upgrade changes it."""
    return digest(_code_hashes(config))


def own_code(config: Config) -> dict[str, str]:
    """Returns a hash for each of the user's files and functions, and for each edit of ours."""
    return released.edits(_code_hashes(config))


def _code_hashes(config: Config) -> dict[str, str]:
    modules = [f"full.algorithms.{config.algorithm}"] if config.algorithm in loading.NAMES else []
    for task in _gymnasium_tasks(config):
        if ":" in task:
            resources.task_sizes(task)  # the module may extend the import path as it loads
        module, _, name = task.rpartition(":")
        entry_point = getattr(gym.registry.get(name), "entry_point", None)
        modules += [module] if module else []
        modules += [entry_point.partition(":")[0]] if isinstance(entry_point, str) else []
    return fingerprint.code_hashes(released.CONTROL_CODE, _own_objects(config), modules)


def _own_objects(config: Config) -> dict[str, Any]:
    """Returns the user's functions, and the environments that their script has registered."""
    found = fingerprint.own_objects(config)
    for spec in filter(None, map(gym.registry.get, _gymnasium_tasks(config))):
        maker: Any = spec.entry_point
        if spec.kwargs or not str(maker).startswith(("gymnasium.", "mvp.")):
            maker = load_env_creator(maker) if isinstance(maker, str) else maker
            found[spec.id] = maker, spec.kwargs, spec.max_episode_steps, spec.additional_wrappers
    return found


def _gymnasium_tasks(config: Config) -> list[str]:
    tasks = [config.world(bool(at))[0] for at in (0, config.switch_at)]
    return [task for task in tasks if task not in TASKS and not is_atari(task)]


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
    advise: bool = True  # whether a warning of divergence proposes a cure
    compile: bool = False  # whether the user's own code goes into a CUDA graph
    _functions: dict[str, str] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        # They are hashed here, because the copy of a class that a worker gets hashes differently.
        object.__setattr__(self, "_functions", fingerprint.object_hashes(_own_objects(self.config)))

    def __call__(self) -> Generator[float, None, None]:
        device = resources.choose_device(self.device)
        if self.tensorboard:
            require_tensorboard()
        if not self.has_started():  # so that a refusal leaves no folder behind
            self._require_can_start(device)
        with (
            claim(self.folder, COMMAND, [*RESULTS, "checkpoint"]),
            using_threads(self.threads),
            closing(Monitor(self.folder, self.config, self.tensorboard, self.advise)) as monitor,
        ):
            if not self.is_finished():
                yield from self._train(device, monitor)
                return
            say(f"{self.folder} is complete.")
            self._list_code_in(self.folder)
            for name in ("eval", "train") if self.tensorboard else ():
                if (self.folder / f"{name}.csv").exists():
                    monitor.copy_to_board(name, self.table(name))

    def table(self, name: str) -> pd.DataFrame:
        """Returns the rows of eval.csv or train.csv so far."""
        path = self.folder / f"{name}.csv"
        advice = "Delete it, and the same command writes it again from the checkpoint"
        try:
            rows = read_table(path, self.seeds)
        except InputError as error:
            raise InputError(f"{path} has been changed ({error}). {advice}") from error
        if name == "eval":
            ends = rows.groupby("seed")["env_step"].max().reindex(self.seeds, fill_value=0)
            completed = read_record(self.folder)["completed_steps"]
            require(ends.min() >= completed, f"{path} has lost a seed's last row. {advice}")
        return rows

    def draw(self) -> None:
        if (self.folder / "train.csv").exists():
            title = f"{self.config.task}: {self.label}"
            forked_at = read_record(self.folder).get("parent", {}).get("steps", 0)
            tables = self.table("eval"), self.table("train")
            figure = training_figure(*tables, title, self.config, forked_at)
            plots.save(figure, self.folder / "training.png")

    def has_started(self) -> bool:
        """The folder alone does not say so: a sweep makes it first, for the job's log."""
        return (self.folder / "config.json").exists()

    def steps_done(self) -> int:
        """Returns the step that training would start at: its own checkpoint's, or its parent's."""
        for folder in filter(None, (self.folder, self.parent)):
            with suppress(InputError):  # training reports what is wrong with a checkpoint
                return fork.position(folder)[0]
        return 0

    def is_finished(self) -> bool:
        """Refuses a folder that holds another run, or one that cannot go on. It writes nothing."""
        if not self.has_started():
            for folder, stored in self._other_seeds().items():
                self._require_same_code(folder, stored)
            return False
        folder, stored = self.folder, self._stored(self.folder)
        wanted = self._settings(stored)
        steps, completed = wanted.pop("steps"), stored["completed_steps"]
        refuse_changes(folder, stored["settings"], {"algorithm": wanted["algorithm"]})
        self._require_same_code(folder, stored)
        own_flags = f'--config "{folder}" --out "{folder}"'
        advice = f"change --out. To continue that run, use only {own_flags}"
        refuse_changes(folder, stored["settings"], wanted, advice)
        refuse_changes(folder, stored, {"seeds": list(self.seeds)})
        fork.require_same_parent(folder, stored, self.parent)
        if "borrowed" in stored:
            replay_from.require_same(folder, stored, self.config)
        require(
            steps >= completed,
            f"--steps {steps:,} is too few: {folder} has completed {completed:,}; change --out",
        )
        if stored["label"] != self.label:
            warn_once(f"{folder} keeps its label, {stored['label']}")
        present = [name for name in RESULTS if (folder / name).exists()]
        has_checkpoint = Checkpoints(folder / "checkpoint").exist()
        if steps == completed == stored["settings"]["steps"]:
            # A checkpoint gives back a file that has been deleted.
            return len(present) == len(RESULTS) or not has_checkpoint
        require(
            has_checkpoint or not (completed or present),
            f"{folder} has no checkpoint left to continue from. Change --out; or to start again, "
            "delete the folder",
        )
        return False

    def own_code(self) -> dict[str, str]:
        return own_code(self.config) | self._functions

    def changed_code(self, stored: Record) -> list[str]:
        """Returns the names of the user's files and functions that differ from the stored run's."""
        now = self.own_code()
        if "own_files" in stored:
            return changed_code(stored["own_files"], now)
        # An earlier release hashed the plug-ins alone, and the first releases not even those.
        if not fingerprint.fits_earlier_hash(stored, self.config):
            return [*now] or ["your code"]
        if now:
            warn_once(
                "this run's release did not list your files, so it cannot show whether your code "
                "has changed. If it has, change --out"
            )
        return [name for name in now if name in released.released()]

    def edited_since(self, other: Record) -> list[str]:
        """Like `changed_code`, but for another run, whose flags may have chosen other files."""
        both = {*(other.get("own_files") or other.get("plugins") or ())} & {*self.own_code()}
        if not both and "own_files" not in other:
            return []
        return [name for name in self.changed_code(other) if name in {*both, *released.released()}]

    def _stored(self, folder: Path) -> Record:
        # An algorithm of the user's may inherit settings of ours that are newer than the folder.
        return upgrade(read_record(folder), type(self.config))

    def _require_same_code(self, folder: Path, stored: Record) -> None:
        changed = ", ".join(self.changed_code(stored) or self._changed_task(folder, stored))
        require(
            not changed or self._has_nothing_to_keep(folder, stored),
            f"{folder} was trained by code of yours that has changed since ({changed}). Undo the "
            "edit, or change --out. To go on from that run with the new code, --fork it",
        )

    def _changed_task(self, folder: Path, stored: Record) -> list[str]:
        """An earlier release did not hash the user's environment, but it stored what that did."""
        if "own_files" in stored or not (self._has_settings(stored) and self.own_code()):
            return []
        saved = Checkpoints(folder / "checkpoint").first_transitions()
        differs = saved and plays_differently(self.config, stored["seeds"][0], saved)
        return [f"{self.config.task} no longer gives the stored transitions"] if differs else []

    def _settings(self, stored: Record) -> dict[str, Any]:
        """Data that have been renamed keep their stored name. Their contents tell them apart."""
        name = self.config.replay_from and stored.get("settings", {}).get("replay_from")
        return describe(self.config) | ({"replay_from": name} if name else {})

    def _has_settings(self, stored: Record) -> bool:
        return not differing([stored["settings"], self._settings(stored)], ["steps"])

    def _has_nothing_to_keep(self, folder: Path, stored: Record) -> bool:
        """Whether the run saved only its start, as when a bug stopped it. It can start anew."""
        saved, parent = Checkpoints(folder / "checkpoint"), stored.get("parent", {})
        if stored["completed_steps"] or (parent and not self.parent):
            return False
        start = parent.get("steps", 0), parent.get("updates", 0)
        return not saved.exist() or position(saved.peek()) == start

    def _other_seeds(self) -> dict[Path, Record]:
        """Returns the runs beside this one that have its settings, and so count as its method."""
        paths = self.folder.parent.glob("seeds-*/config.json")
        beside = [path.parent for path in paths] if self.folder.name.startswith("seeds-") else []
        found = {folder: self._stored(folder) for folder in beside if folder != self.folder}
        return {folder: stored for folder, stored in found.items() if self._has_settings(stored)}

    def _list_code_in(self, folder: Path) -> None:
        """Adds `own_files` to an earlier release's finished run, so that new seeds can join it."""
        stored = read_record(folder)
        finished = stored["completed_steps"] == stored["settings"]["steps"]
        if finished and "own_files" not in stored and (code := self.own_code()):
            stored |= code_entries(folder, self.config) | {"own_files": code}
            write_json(folder / "config.json", stored)

    def _require_can_start(self, device: torch.device) -> None:
        self._precision(device)
        self.is_finished()  # refuses code other than that of the other seeds
        preflight.require_terrain(self.config.task)
        for task in _gymnasium_tasks(self.config):
            require_pictures(task, self.config.frames)
        preflight.warn_if_not_repeatable(self.config.task)
        if self.parent:
            fork.require_fit(self.config, self.seeds, self.parent, self.folder)
        elif self.config.replay_from:
            replay_from.require_fit(self.config, self.seeds, [*self._other_seeds()])
        for folder in self._other_seeds():
            with suppress(InputError), take_lock(folder / ".lock"):  # unless another job has it
                self._list_code_in(folder)

    def _precision(self, device: torch.device) -> str:
        wanted = self.config.precision
        used, name = resources.choose_precision(wanted, device), resources.device_name(device)
        require(wanted in ("auto", used), f"--precision {wanted}: {name} has no hardware for it")
        return used

    def _train(self, device: torch.device, monitor: Monitor) -> Generator[float, None, None]:
        resources.require_fit(self.config, len(self.seeds), device)
        config = replace(self.config, precision=self._precision(device))
        workers = self.simulator_workers
        if workers is None:
            workers = resources.simulator_workers(config, len(self.seeds), device)
        record = self._record(environment(resources.device_name(device), config.precision))
        if self.has_started() and self.changed_code(self._stored(self.folder)):
            self._start_anew()
        state = make_state(config, self.seeds, device, workers)
        with closing(state), resources.matmul_precision(config, device):
            inherited: dict[str, Any] = {}
            if not Checkpoints(self.folder / "checkpoint").exist():
                if self.parent:
                    record["parent"], inherited = fork.start(state, self.parent, self.folder)
                elif config.replay_from:
                    record["borrowed"] = replay_from.fill(state)
                self._write(record)
            monitor.record = record

            def stages(stopwatch: Stopwatch) -> Iterator[None]:
                # Only now is it known that the checkpoint loads, and that the run goes on.
                self._write(record)
                fast = accelerate.choose(state, compile=self.compile) if self.accelerate else None
                return loop.train(state, fast and stopwatch.without_compiling(fast), stopwatch)

            yield from train_until_done(
                self.folder, state, stages, self.checkpoint_every, monitor, inherited
            )
        self.draw()
        self._write(record | {"completed_steps": config.steps})

    def _start_anew(self) -> None:
        """The rows go first: without their checkpoint, they would be refused."""
        for path in [*(self.folder / name for name in RESULTS), *self.folder.glob("checkpoint/*")]:
            path.unlink(missing_ok=True)

    def _record(self, machine: dict[str, Any]) -> Record:
        """Returns config.json, which lists each version of the code and each machine so far."""
        old = read_record(self.folder) if self.has_started() else {}
        code = digest(_code_hashes(self.config) | self._functions)
        record = {
            "command": COMMAND,
            "label": old.get("label", self.label),
            "seeds": list(self.seeds),
            "settings": self._settings(old),
            **code_entries(self.folder, self.config),
            "own_files": self.own_code(),
            "code": _with_last(old.get("code", []), code),
            "environments": _with_last(old.get("environments", []), machine),
            "completed_steps": old.get("completed_steps", 0),
        }
        if "parent" in old:
            parent = self.parent or located(str(old["parent"].get("folder")), self.folder)
            record["parent"] = old["parent"] | {"folder": relative(parent, self.folder)}
        elif (source := self.config.replay_from) and not self.parent:
            record["data"] = {
                record["settings"]["replay_from"]: relative(source.place, self.folder)
            }
        return record | {key: old[key] for key in old.keys() & {"borrowed"}}

    def _write(self, record: Record) -> None:
        write_json(self.folder / "config.json", record)


def _with_last(seen: list[Any], newest: Any) -> list[Any]:
    return [*(one for one in seen if one != newest), newest]


def train_until_done(
    folder: Path,
    state: State,
    stages: Callable[[Stopwatch], Iterator[None]],
    checkpoint_every: int,
    observe: Observer = lambda name, table: None,
    inherited: Mapping[str, Any] | None = None,
) -> Generator[float, None, None]:
    """Resumes, then yields the share done wherever `stages` yields. Closing it saves a checkpoint.

    `observe` gets a table's name and the table: on resuming, and whenever it has grown.
    `inherited` is the parent's checkpoint, whose tables and times a fork starts with.
    """
    checkpoints = Checkpoints(folder / "checkpoint")
    saved = checkpoints.load(state.buffers)
    if saved:
        state.load_state_dict(saved["run"])
        say(f"Resuming {folder} at {state.progress():.0%} of its work.")
    before, stopwatch = saved or inherited or {}, Stopwatch(len(state.seeds))
    if before:
        stopwatch.resume(before.get("times", {}))
    texts = before.get("tables", {})
    tables = {name: Table(folder / f"{name}.csv", texts.get(name, "")) for name in state.rows}

    def save() -> None:
        texts = {name: table.text() for name, table in tables.items()}
        content = {"run": state.state_dict(), "tables": texts, "times": stopwatch.totals}
        checkpoints.save(content, state.buffers)

    if not saved:
        save()  # so that rows without a checkpoint always mean that someone has removed it
    for name, table in tables.items():
        table.write()  # rows from after the checkpoint go, since they will be made again
        if len(table):
            observe(name, table)
    mark, saved_at, unsaved = state.position() // checkpoint_every, time.monotonic(), False
    for _ in stages(stopwatch):
        _take_rows(state, tables, stopwatch, observe)
        now = state.position() // checkpoint_every
        unsaved = now == mark and time.monotonic() - saved_at < LONGEST_UNSAVED
        if not unsaved:
            save()
            mark, saved_at = now, time.monotonic()
        try:
            yield state.progress()
        except GeneratorExit:
            if unsaved:
                save()
            raise
    if _take_rows(state, tables, stopwatch, observe) or unsaved:
        save()
    for table in tables.values():
        table.write()
        require(table.written, f"close {table.path} and run this again to write its last rows")


def _take_rows(
    state: State, tables: dict[str, Table], stopwatch: Stopwatch, observe: Observer
) -> bool:
    """Moves new rows to their files, and returns whether there were any."""
    found = any(state.rows.values())
    for name, rows in state.rows.items():
        for row in rows:
            tables[name].add(row | stopwatch.columns() if name == "eval" else row)
        if rows:
            tables[name].write()
            rows.clear()
            observe(name, tables[name])
    return found
