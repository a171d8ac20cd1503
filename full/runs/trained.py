"""A trained agent, from a run's folder. The folder may be a stranger's, or still in training."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from full.agent import Agent, Setup, make_agent
from full.config import Config
from full.envs.foreign import has_mask, next_allowed, without_text
from full.envs.pool import make_simulator
from full.runs.checkpoints import Checkpoints
from full.runs.folders import read_record, stored_config
from full.training.state import make_normaliser, make_setup
from full.training.views import Policy, frozen_policy, one_run
from mvp.core.memory import Memory, RunningMoments
from mvp.core.optim import Learner
from mvp.core.replay import Batch
from mvp.core.state import copy_tensors, map_tensors
from mvp.lab.commands import trust
from mvp.lab.commands.naming import digest, plain
from mvp.lab.commands.settings_file import warn_of_edits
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


def load_trained(
    folder: Path,
    seed: int | None = None,
    algorithm: Any = None,
    task: str | Sequence[str] | None = None,
    steps: int | None = None,
) -> Trained:
    """Loads this seed, or the first, from the newest checkpoint or from that of `steps`.

    The user gives the `algorithm` if it is a file of theirs, and any `task` that imports a module.
    """
    record = read_record(folder)
    seeds, settings = record["seeds"], record["settings"]
    tasks = {name: settings[name] for name in trust.TASKS}
    for one in [task] if isinstance(task, str) else task or ():
        require(one in tasks.values(), f"--task {one}: this run's task is {settings['task']}")
    name = settings["task" if ":" in str(settings["task"]) and not task else "switch_to"]
    way_out = f"If you trust it, give the task yourself, as in --task {name} or task={name!r}"
    file = str(getattr(algorithm, "path", algorithm))
    given = [*trust.code_in({"task": task, "algorithm": file})]
    trust.require_trusted(tasks, folder, given, way_out)
    warn_of_edits(folder / "config.json", record, given)
    try:
        saved = Checkpoints(folder / "checkpoint").peek(record["completed_steps"], steps)
        state, seed = saved["state"]["run"], seeds[0] if seed is None else seed
        require(seed in seeds, f"--seed {seed}: {folder} has seeds {', '.join(map(str, seeds))}")
        run = seeds.index(seed)
        return Trained(
            stored_config(settings, algorithm),
            seed,
            state["agent"]["counters"]["steps"][run],
            {name: _of_run(part, run) for name, part in state["agent"]["learners"].items()},
            origin_of(folder, seed),
            state["lifetimes"][run].get("switched", False),
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}: config.json does not describe the checkpoint") from error


def origin_of(folder: Path, seed: int) -> str:
    """Identifies a run and a seed, whatever their length."""
    # Of the settings as they are stored, so that a video of an earlier release is still this run's.
    return digest(read_json(folder / "config.json")["settings"] | {"steps": None}, seed)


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


class TrainedAgent:
    """`act` and `q` take one observation, or an array with one in each row."""

    def __init__(
        self,
        folder: Path,
        seed: int | None,
        algorithm: Any,
        encoder: Any,
        task: str | Sequence[str] | None = None,
        steps: int | None = None,
    ) -> None:
        trained, record = load_trained(folder, seed, algorithm, task, steps), read_record(folder)
        config, used = replace(trained.config, encoder=encoder), record["settings"]["encoder"]
        require(
            bool(used) == bool(encoder),
            f"this run's encoder is {used}. If you trust it, give it as encoder=..."
            if used
            else f"this run has no encoder of your own, so leave out {plain(encoder)}",
        )
        self.config, self.seed, self.steps = config, trained.seed, trained.steps
        self._checkpoints, self._asked = Checkpoints(folder / "checkpoint"), steps
        self._run = record["seeds"].index(trained.seed)
        self._simulator = make_simulator(config, trained.switched)
        with closing(self._simulator.env):
            self._sizes = len(self._simulator.obs), self._simulator.action_size
            self._has_mask = config.DISCRETE and has_mask(self._simulator.env)
        setup = make_setup(replace(config, capacity=1), [self.seed], *self._sizes)
        agent, normaliser = trained._replace(config=config).restore(setup, whole=True)
        self._agent, self._normaliser = one_run(agent, 0), normaliser and normaliser[0]
        learners = {name: part for name, part in vars(agent).items() if isinstance(part, Learner)}
        self.networks: dict[str, nn.Module] = {k: v.network[0] for k, v in learners.items()}
        self.targets = {k: v.target[0] for k, v in learners.items() if v.has_target}

    @torch.no_grad()
    def act(self, obs: Any, action_mask: ArrayLike | None = None) -> np.ndarray:
        """Without exploration, as in an evaluation. Repeat it `config.action_repeat` times."""
        seen, single = self._seen(obs)
        action = self._simulator.actions.to_own_units(self._agent.act(seen, None).numpy())
        if self._has_mask or action_mask is not None:
            action = self._obeying(action, np.asarray(() if action_mask is None else action_mask))
        action = action.astype(self._simulator.env.action_space.dtype)
        return action[0] if single else action

    @torch.no_grad()
    def q(self, obs: Any, action: ArrayLike | None = None) -> np.ndarray:
        """The mean of the critics' values. Without `action`, it is of the policy's own action."""
        seen, single = self._seen(obs)
        if action is None:
            taken = self._agent.act(seen, None)
        else:
            own, shape = (
                np.asarray(action, np.float32),
                self._simulator.env.action_space.shape or (),
            )
            wanted = shape if single else (len(seen), *shape)
            require(
                own.shape == wanted, f"the action has shape {own.shape}, and must have {wanted}"
            )
            scaled = self._simulator.actions.from_own_units(own.reshape(-1, *shape))
            taken = torch.from_numpy(scaled).float()
        values = self._agent.q_values(seen, taken).mean(0).numpy() / self.config.reward_scale
        return values[0] if single else values

    @cached_property
    def replay(self) -> Batch:
        """Every stored transition, oldest first. It is read when it is first asked for."""
        replay = make_setup(self.config, [self.seed], *self._sizes).replay
        self._checkpoints.fill_runs(replay, self._checkpoints.peek(steps=self._asked), [self._run])
        batch = replay[0][:]
        action = self._simulator.actions.to_own_units(batch.action.numpy())
        return batch._replace(
            action=torch.from_numpy(action.astype(self._simulator.env.action_space.dtype))
        )

    def _obeying(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Replaces forbidden actions by the rule with which the agent was trained."""
        space: Any = self._simulator.env.action_space
        require(
            self.config.DISCRETE and masks.size == len(actions) * space.n,
            "this task needs a 0 or a 1 for each discrete action, as in "
            'act(obs, info["action_mask"])',
        )
        allowed = [np.flatnonzero(row) + space.start for row in masks.reshape(-1, space.n)]
        return np.array([*map(next_allowed, actions, allowed)])

    def _seen(self, obs: Any) -> tuple[Tensor, bool]:
        """As a batch that the networks take; and whether it was one observation."""
        env, seen_shape = self._simulator.env, self._simulator.obs.shape
        own_space = env.unwrapped.observation_space
        if isinstance(own_space, gym.spaces.Dict | gym.spaces.Tuple) and isinstance(
            obs, Mapping | tuple
        ):
            obs = gym.spaces.flatten(without_text(own_space), obs)
        elif isinstance(obs, Mapping):  # as dm_control gives it
            obs = np.concatenate([np.ravel(entry) for entry in obs.values()])
        values, shapes = np.asarray(obs, np.float32), (seen_shape, env.observation_space.shape)
        shapes = (seen_shape, seen_shape) if self.config.frames else shapes
        single = values.shape in shapes
        require(
            single or values.shape[1:] in shapes,
            f"an observation has shape {shapes[1]}, and this has {values.shape}",
        )
        seen = torch.tensor(values).reshape(-1, *seen_shape)
        return self._normaliser.standardise(seen) if self._normaliser else seen, single
