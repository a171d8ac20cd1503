"""--replay-from: a new run's buffer starts with another run's transitions, or with a file's.

They are read once, and are then in the run's own checkpoint. config.json's entry `borrowed` says
what they were: a hash for each seed, and for a run also its settings and its length.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from full.config import Config
from full.envs.actions import Continuous
from full.envs.pool import make_simulator
from full.runs.checkpoints import Checkpoints
from full.runs.folders import COMMAND, read_record
from full.runs.resources import run_sizes
from full.training.state import State, make_setup
from mvp.core.replay import Batch, Replay
from mvp.lab.commands.console import say, warn_once
from mvp.lab.commands.naming import describe, text
from mvp.lab.reading.collection import listed
from mvp.lab.reading.transitions import (
    ContentHash,
    Transitions,
    blaming,
    read_transitions,
    require_capacity,
    require_choices,
)
from mvp.lab.storage.files import read_json
from mvp.lab.storage.records import Record, data_identity, is_same_run, origin
from mvp.plugins import located, relative
from mvp.settings import InputError, flag, require

# A stored transition has its meaning only under these.
SAME = ("action_repeat", "idle_motors", "frame_size", "frame_stack")
CHUNK = 2000  # transitions at a time, since a batch of images is many times its size in the buffer
ROUNDING = 1e-4  # by which an action may pass its bounds


class Chunk(NamedTuple):
    """Consecutive transitions for one seed, in the buffer's units."""

    seed: int
    batch: Batch
    starts: np.ndarray


def fill(state: State) -> Record:
    """Puts the transitions in a new state's buffers, and returns the entry `borrowed`."""
    config, path = state.config, state.config.replay_from.place
    with blaming(path):
        about = _about(config, state.seeds, state)
    if getattr(config, "reward_scaling", False):
        _observe_rewards(state)
    count = " to ".join(f"{n:,}" for n in sorted({min(state.replay.size), max(state.replay.size)}))
    say(f"Each seed's buffer starts with {count} transitions from {relative(path, Path())}.")
    return about


def require_fit(config: Config, seeds: Sequence[int], others: Sequence[Path] = ()) -> None:
    """Refuses a source that a new run cannot use, or that has changed since the `others` began."""
    with blaming(config.replay_from.place):
        about = _described(config, seeds)
        wanted = describe(config)
        for folder, record in zip(others, map(read_record, others), strict=True):
            names = ("replay_from", "task", *SAME)
            alike = all(record["settings"].get(name) == wanted.get(name) for name in names)
            require(
                not alike or data_identity(record.get("borrowed", about)) == data_identity(about),
                f"it held other transitions when {folder} started, so the two would not compare. "
                "Change --out",
            )


def require_same(folder: Path, stored: Record, config: Config) -> None:
    """A run that has started keeps its transitions. The source may have gone, or trained on."""
    was, path = stored.get("borrowed") or {}, config.replay_from.place
    keeps = f"{folder} keeps the transitions that it started with"
    with blaming(path):
        runs = _runs(config) if path.is_dir() else {}
        if not (runs or path.is_file()):
            warn_once(f"{keeps}: {relative(path, Path())} is no longer there")
            return
        other = f"{folder} started from other transitions than these; change --out"
        require(bool(runs) == ("run" in was), other)
        if runs:
            sources = _holding(runs, stored["seeds"])
            require(all(is_same_run(was["run"], runs[one]) for one in sources), other)
            steps = was["run"]["settings"]["steps"]
            if not all(_is_at(one, runs[one], steps) for one in sources):
                warn_once(f"{keeps}, from step {steps:,} of {relative(path, Path())}")
                return
        require(_described(config, stored["seeds"])["hashes"] == was.get("hashes"), other)


def _about(config: Config, seeds: Sequence[int], state: State | None = None) -> Record:
    """Reads the source, into `state` if there is one, and returns the entry `borrowed`."""
    path, about = config.replay_from.place, Record()
    if path.is_dir():
        runs = _runs(config)
        require(runs, "it holds no run of full.train")
        sources = _holding(runs, seeds)
        for folder in sources:
            _require_usable(config, folder, runs[folder])
        origins = [origin(runs[folder]) for folder in sources]
        require(
            len({data_identity({"run": one}) for one in origins}) == 1,
            "its seeds differ in their settings or their length",
        )
        about["run"] = origins[0]
        chunks: Iterator[Chunk] = (
            one for pair in sources.items() for one in _from_run(config, *pair)
        )
    else:
        chunks = _from_file(config, seeds)
    _require_no_leak(config, about.get("run"))
    hashes = {seed: ContentHash() for seed in seeds}
    for seed, batch, starts in chunks:
        hashes[seed].add([*batch, starts])
        if state:
            reward = batch.reward.clip(-1, 1) if config.clip_rewards else batch.reward
            state.runs[state.seeds.index(seed)].replay.add(batch._replace(reward=reward), starts)
    return about | {"hashes": {str(seed): str(one) for seed, one in hashes.items()}}


def _described(config: Config, seeds: Sequence[int]) -> Record:
    """A command asks about a job several times, and a buffer can be gigabytes."""
    path = config.replay_from.place
    files = sorted([*path.rglob("*.pt"), *path.rglob("config.json")]) if path.is_dir() else [path]
    stamps = [
        (file, file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()
    ]
    return _remembered(config, tuple(seeds), tuple(stamps))


@cache
def _remembered(config: Config, seeds: tuple[int, ...], stamps: object) -> Record:
    return _about(config, seeds)


def _require_no_leak(config: Config, source: Record | None) -> None:
    """One seed makes the same random warm-up in every run, so the source may hold it already."""
    require(
        not config.held_out
        or config.warmup_steps <= config.action_repeat
        or (source and source["settings"]["held_out"] == config.held_out),
        "it may hold the same warm-up episodes as --held-out is to keep out of training. Add "
        "--warmup-steps 0, or use a run that had the same --held-out",
    )


def _observe_rewards(state: State) -> None:
    """XQC's scale must fit the borrowed returns too, or they would lie beyond its critic's range.

    Other algorithms use `observe` to count their own decisions, as DQN does for ε.
    """
    observe, replay = getattr(state.agent, "observe", None), state.replay
    if not observe:
        return
    everyone = np.arange(len(state.seeds))
    for position in range(replay.size.max()):
        places = replay.slots(everyone, np.minimum(position, replay.size - 1))
        runs, slots = everyone[position < replay.size], torch.from_numpy(places).to(state.device)
        observe(state.scaled(replay.gather(slots)), replay.starts(slots), runs.tolist())


def _runs(config: Config) -> dict[Path, Record]:
    """Returns the source's runs. If some are on this task, then only those."""
    path = config.replay_from.place
    files = sorted(path.rglob("config.json"))
    folders = [file.parent for file in files if read_json(file).get("command") == COMMAND]
    if path in folders:
        return {path: read_record(path)}
    # The runs that start from this folder may lie in it too.
    runs = {
        folder: record
        for folder, record in zip(folders, map(read_record, folders), strict=True)
        if path not in (located(str(one), folder) for one in record.get("data", {}).values())
    }
    on_task = {key: one for key, one in runs.items() if one["settings"]["task"] == config.task}
    return on_task or runs


def _holding(runs: dict[Path, Record], seeds: Sequence[int]) -> dict[Path, list[int]]:
    """Each seed gets the buffer of the same seed, so that the seeds stay independent."""
    found: dict[Path, list[int]] = {}
    for seed in seeds:
        homes = [folder for folder, record in runs.items() if seed in record["seeds"]]
        there = listed(sorted({one for record in runs.values() for one in record["seeds"]}), 12)
        require(
            homes,
            f"it has no seed {seed}, only {there}, and each seed takes the buffer of the same "
            "seed. To give one buffer to all seeds, save it as a file: see docs/replay-from.md",
        )
        names = " and ".join(relative(folder, Path()) for folder in homes[:2])
        require(len(homes) == 1, f"it has seed {seed} in {names}; name one method's folder")
        found.setdefault(homes[0], []).append(seed)
    return found


def _is_at(folder: Path, record: Record, steps: int) -> bool:
    finished = record["completed_steps"] == record["settings"]["steps"] == steps
    return finished and Checkpoints(folder / "checkpoint").exist()


def _require_usable(config: Config, folder: Path, record: Record) -> None:
    old, new = record["settings"], describe(config)
    require(
        record["completed_steps"] == old["steps"],
        "that run has not finished, so its buffer is still changing. Let it finish first",
    )
    require(
        Checkpoints(folder / "checkpoint").exist(), "it has no checkpoint, which holds the buffer"
    )
    for name in [*SAME, *["clip_rewards"] * old["clip_rewards"]]:
        require(
            old.get(name) == new.get(name),
            f"that run has {flag(name)} {text(old.get(name))}, and this has {text(new.get(name))}. "
            "Its transitions would mean something else here",
        )


def _from_run(config: Config, folder: Path, seeds: list[int]) -> Iterator[Chunk]:
    record, stored = read_record(folder), Checkpoints(folder / "checkpoint")
    old, saved = record["settings"], stored.peek(record["completed_steps"])
    sized = replace(config, capacity=old["capacity"], steps=old["steps"])
    replay = make_setup(sized, seeds, *run_sizes(config)).replay
    stored.fill_runs(replay, saved, [record["seeds"].index(seed) for seed in seeds])
    if old["task"] != config.task:
        warn_once(f"--replay-from: these transitions and their rewards are from {old['task']}")
    for run, seed in enumerate(seeds):
        require(replay.size[run], f"the buffer of seed {seed} is empty")
        require_capacity(int(replay.size[run]), config.capacity)
        yield from _whole_episodes(replay, run, seed)


def _whole_episodes(replay: Replay, run: int, seed: int) -> Iterator[Chunk]:
    """Chunks end where episodes do, so that they cut no n-step return short."""
    slots = torch.from_numpy(replay.slots(run, np.arange(replay.size[run])))
    starts = replay.starts(slots).numpy()
    starts[0] = True
    firsts = np.flatnonzero(starts)
    edges = firsts[np.unique(firsts // CHUNK, return_index=True)[1]]
    for first, end in pairwise([*edges, len(starts)]):
        yield Chunk(seed, replay.gather(slots[first:end]), starts[first:end])


def _from_file(config: Config, seeds: Sequence[int]) -> Iterator[Chunk]:
    """Every seed gets all of the file."""
    simulator = make_simulator(config)
    with closing(simulator.env):
        space: Any = simulator.env.action_space
    path, actions = config.replay_from.place, simulator.actions
    found = read_transitions(path, simulator.obs.shape, space.shape, config.capacity)
    if isinstance(actions, Continuous):
        action = _within_bounds(found, actions)
    else:
        require_choices(found.arrays["action"], found.names["action"], space.start, space.n)
        action = actions.from_own_units(found.arrays["action"])
    fields = found.arrays | {"action": action.astype(np.float32)}
    batch = Batch(**{name: torch.from_numpy(values) for name, values in fields.items()})
    return (Chunk(seed, batch, found.starts) for seed in seeds)


def _within_bounds(found: Transitions, actions: Continuous) -> np.ndarray:
    """Returns a file's actions as the buffer holds them, between -1 and 1."""
    given, name = found.arrays["action"], found.names["action"]
    scaled, flat = actions.from_own_units(given), given.reshape(len(given), -1)
    body = slice(flat.shape[1])  # the idle motors follow, at 0
    if name.lower() == "scaled_actions":
        scaled[:, body] = flat
    elif "done" in found.names and np.abs(flat).max() <= 1:
        require(
            "terminal" in found.names or np.allclose(scaled[:, body], flat, atol=ROUNDING),
            f"its {name} lie between -1 and 1, and the task has other bounds. Stable-Baselines3 "
            "stores actions scaled to that range: if these are, name the array scaled_actions. If "
            "they are in the task's own units, give terminals and timeouts in place of dones",
        )
    for row in np.flatnonzero((np.abs(scaled) > 1 + ROUNDING).any(1))[:1]:
        raise InputError(
            f"row {row} of {name} is outside the bounds of the task's actions. Save the actions "
            "that the environment applied, which are clipped to its bounds"
        )
    return scaled.clip(-1, 1)
