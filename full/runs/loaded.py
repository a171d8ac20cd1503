"""A trained agent to look into and to use, in the units of its environment."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from full.envs.pool import make_simulator
from full.runs.checkpoints import Checkpoints
from full.runs.trained import load_trained, read_record
from full.training.state import make_setup
from full.training.views import one_run
from mvp.core.optim import Learner
from mvp.core.replay import Batch
from mvp.lab.commands.naming import plain
from mvp.settings import require


class TrainedAgent:
    """`act` and `q` take one observation, or an array with one in each row."""

    def __init__(self, folder: Path, seed: int | None, algorithm: Any, encoder: Any) -> None:
        trained, record = load_trained(folder, seed, algorithm), read_record(folder)
        config, used = replace(trained.config, encoder=encoder), record["settings"].get("encoder")
        require(
            bool(used) == bool(encoder),
            f"this run's encoder is {used}. If you trust it, give it as encoder=..."
            if used
            else f"this run has no encoder of your own, so leave out {plain(encoder)}",
        )
        self.config, self.seed, self.steps = config, trained.seed, trained.steps
        self._folder, self._run = folder, record["seeds"].index(trained.seed)
        self._simulator = make_simulator(config, trained.switched)
        with closing(self._simulator.env):
            self._sizes = len(self._simulator.obs), self._simulator.action_size
        setup = make_setup(replace(config, capacity=1), [self.seed], *self._sizes)
        agent, normaliser = trained._replace(config=config).restore(setup, whole=True)
        self._agent, self._normaliser = one_run(agent, 0), normaliser and normaliser[0]
        learners = {name: part for name, part in vars(agent).items() if isinstance(part, Learner)}
        self.networks: dict[str, nn.Module] = {k: v.network[0] for k, v in learners.items()}
        self.targets = {k: v.target[0] for k, v in learners.items() if v.has_target}

    @torch.no_grad()
    def act(self, obs: Any) -> np.ndarray:
        """Without exploration, as in an evaluation. Repeat it `config.action_repeat` times."""
        seen, single = self._seen(obs)
        action = self._simulator.actions.to_own_units(self._agent.act(seen, None).numpy())
        action = action.astype(self._simulator.env.action_space.dtype)
        return action[0] if single else action

    @torch.no_grad()
    def q(self, obs: Any, action: ArrayLike) -> np.ndarray:
        """The mean of the critics' values."""
        (seen, single), shape = self._seen(obs), self._simulator.env.action_space.shape or ()
        own = np.asarray(action, np.float32)
        wanted = shape if single else (len(seen), *shape)
        require(own.shape == wanted, f"the action has shape {own.shape}, and must have {wanted}")
        scaled = self._simulator.actions.from_own_units(own.reshape(-1, *shape))
        values = self._agent.q_values(seen, torch.from_numpy(scaled).float()).mean(0).numpy()
        return values[0] if single else values

    @cached_property
    def replay(self) -> Batch:
        """Every stored transition, oldest first. It is read when it is first asked for."""
        replay = make_setup(self.config, [self.seed], *self._sizes).replay
        own = SimpleNamespace(restore=lambda pieces: replay.restore([pieces[self._run]]))
        saved = Checkpoints(self._folder / "checkpoint").load(own, read_only=True)
        require(saved, f"{self._folder} has no checkpoint any more")
        assert saved is not None
        counters = saved["run"]["agent"]["counters"]
        replay.added[:], replay.size[:] = counters["added"][self._run], counters["size"][self._run]
        batch = replay[0][:]
        action = self._simulator.actions.to_own_units(batch.action.numpy())
        return batch._replace(
            action=torch.from_numpy(action.astype(self._simulator.env.action_space.dtype))
        )

    def _seen(self, obs: Any) -> tuple[Tensor, bool]:
        """As a batch that the networks take; and whether it was one observation."""
        env, seen_shape = self._simulator.env, self._simulator.obs.shape
        own_space = env.unwrapped.observation_space
        if isinstance(own_space, gym.spaces.Dict | gym.spaces.Tuple) and isinstance(
            obs, Mapping | tuple
        ):
            obs = gym.spaces.flatten(own_space, obs)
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
