"""One seed of a run, read from a run's folder, which may be a stranger's or still in training."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from full import loading
from full.agent import Agent, Setup, make_agent
from full.config import Config
from full.runs.checkpoints import Checkpoints
from full.training.state import make_normaliser, make_setup
from full.training.views import Policy, frozen_policy
from mvp.core.memory import Memory, RunningMoments
from mvp.core.optim import Learner
from mvp.core.state import copy_tensors, map_tensors
from mvp.lab.commands.naming import digest
from mvp.lab.storage.files import read_json
from mvp.settings import InputError, require


class Trained(NamedTuple):
    config: Config
    seed: int
    steps: int  # of training, at the checkpoint
    saved: dict[str, Any]  # this run's weights and buffers for each network, and its memories
    origin: str  # the same at every checkpoint of this run and seed
    switched: bool = False

    @property
    def task(self) -> str:
        return self.config.world(self.switched)[0]

    def policy(self, obs_size: int, action_size: int) -> Policy:
        setup = make_setup(replace(self.config, capacity=1), [self.seed], obs_size, action_size)
        return frozen_policy(*self.restore(setup, whole=False), 0)

    def restore(self, setup: Setup, whole: bool) -> tuple[Agent, RunningMoments | None]:
        """The agent and its normaliser, with every network or with only those that act."""
        agent, normaliser = make_agent(self.config, setup), make_normaliser(self.config, setup)
        parts: dict[str, Any] = {"observations": normaliser} | vars(agent)
        live: dict[str, Any] = {
            name: part.value for name, part in parts.items() if isinstance(part, Memory)
        }
        learners = [name for name, part in parts.items() if isinstance(part, Learner)]
        for name in learners if whole else agent.acts_with:
            live[name] = {k: v for k, v in parts[name].tensors().items() if k != "optimiser"}
        try:
            copy_tensors(live, {name: self.saved[name] for name in live})
        except (KeyError, ValueError) as error:
            raise InputError("the checkpoint does not fit its config.json") from error
        return agent, normaliser


def read_record(folder: Path) -> dict[str, Any]:
    """The config.json of a run."""
    record = read_json(folder / "config.json") if (folder / "config.json").is_file() else {}
    if record.get("command") != "full.train":
        below = next(folder.rglob("checkpoint/state-*.pt"), None) if folder.is_dir() else None
        hint = f"; try {below.parent.parent}" if below else ""
        raise InputError(f"{folder} is not a folder that full.train wrote{hint}")
    for name, kind in {"seeds": list, "settings": dict, "label": str}.items():
        damaged = f"{folder}: config.json does not describe the checkpoint"
        require(isinstance(record.get(name), kind), damaged)
    return record


def load_trained(folder: Path, seed: int | None = None, algorithm: Any = None) -> Trained:
    """Of this seed, or of the first, at the newest whole checkpoint.

    `algorithm` is the user's own file, if the run was trained by one.
    """
    record = read_record(folder)
    state = Checkpoints(folder / "checkpoint").peek()
    if state is None:
        raise InputError(f"{folder} has no checkpoint yet")
    try:
        seeds, settings, agent = record["seeds"], record["settings"], state["run"]["agent"]
        seed = seeds[0] if seed is None else seed
        require(seed in seeds, f"--seed {seed}: {folder} has seeds {', '.join(map(str, seeds))}")
        run = seeds.index(seed)
        return Trained(
            stored_config(settings, algorithm),
            seed,
            agent["counters"]["steps"][run],
            {name: _of_run(part, run) for name, part in agent["learners"].items()},
            origin_of(settings, seed),
            state["run"]["lifetimes"][run].get("switched", False),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: config.json does not describe the checkpoint") from error


def origin_of(settings: dict[str, Any], seed: int) -> str:
    return digest({**settings, "steps": None}, seed)


def stored_config(settings: dict[str, Any], algorithm: Any = None) -> Config:
    """A folder never chooses code to run: plug-ins are left out, and the user names the file."""
    name = settings.get("algorithm", Config.algorithm)
    require(
        algorithm or name in loading.NAMES,
        f"this run's algorithm is the file {name}. If you trust it, give it as the algorithm, as "
        f"in --algorithm PATH/{name}",
    )
    plain = Config(algorithm=algorithm or name)
    require(str(plain.algorithm) == name, f"--algorithm {algorithm}: this run's is {name}")
    stored = (spec.name for spec in fields(plain) if not spec.metadata["plugin"])
    kept: dict[str, Any] = {
        key: settings[key] for key in stored if key in settings and key != "algorithm"
    }
    kept |= {"task": settings["task"], "precision": "float32"}
    return replace(plain, **kept)


def _of_run(part: Any, run: int) -> Any:
    """As a stack of this one run would hold it."""
    if isinstance(part, torch.Tensor):
        return part[run : run + 1].clone()
    return {
        name: {
            "weights": map_tensors(stack["weights"], lambda x: _of_run(x, run)),
            "buffers": {"0": stack["buffers"][str(run)]},
        }
        for name, stack in part.items()
        if name != "optimiser"
    }
