"""DeepMind Control tasks as Gymnasium environments."""

import importlib.util
import logging
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

from full.envs.atari import make_atari
from full.envs.foreign import make_foreign
from full.envs.names import remember_names
from full.envs.rewards import quick_reward
from full.envs.tasks import EPISODE_STEPS, TASKS, is_atari
from mvp.errors import install_extra, pip_install
from mvp.settings import InputError, require

DM_CONTROL = "dm_control==1.0.54"


class SimulatorFault(Exception):
    """The physics became unstable, so the state means nothing."""


class ControlTask(gym.Env[np.ndarray, np.ndarray]):
    """One step is one step of dm_control's. Observations are flattened in the task's own order."""

    def __init__(self, task: str) -> None:
        suite, self._physics_error = _dm_control()
        # lqr draws its springs when it is built; a fixed seed makes it one task for all runs.
        self.env = suite.load(*task.split("-"), task_kwargs={"random": 0, "time_limit": np.inf})
        size = sum(int(np.prod(spec.shape)) for spec in self.env.observation_spec().values())
        actions = self.env.action_spec()
        low, high = (
            np.broadcast_to(bound, actions.shape).astype(np.float32)
            for bound in (actions.minimum, actions.maximum)
        )
        self.task = task
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.action_space = gym.spaces.Box(low, high)

    def observe_on_request(self) -> Callable[[], np.ndarray]:
        """From now on `reset` and `step` give empty observations, and this gives the real one.

        An agent sees only the last step of a repeated action, and observing is slow.
        """
        remember_names(self.env.physics)
        if reward := quick_reward(self.task, self.env.task, self.env.physics):
            self.env.task.get_reward = reward
        observe, self.env.task.get_observation = self.env.task.get_observation, lambda _: {"": ()}
        return lambda: _flatten(observe(self.env.physics))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.env.task.random.seed(self.np_random.integers(2**32))
        try:
            return _flatten(self.env.reset().observation), {}
        except self._physics_error as error:
            raise SimulatorFault(str(error)) from error
        except RuntimeError as error:
            require(
                self.task != "quadruped-escape",
                f"quadruped-escape needs an OpenGL context for its terrain ({error}). Set "
                "MUJOCO_GL=egl on a GPU, or MUJOCO_GL=osmesa after installing libosmesa6",
            )
            raise

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        try:
            step = self.env.step(action)
        except self._physics_error as error:
            raise SimulatorFault(str(error)) from error
        terminated = bool(step.last() and step.discount == 0)
        truncated = step.last() and not terminated
        return _flatten(step.observation), float(step.reward), terminated, truncated, {}


def make_env(task: str, episode_steps: int = 0) -> gym.Env[Any, Any]:
    """A suite task, a game or a Gymnasium id, under a time limit, which is a truncation."""
    if task in TASKS:
        return gym.wrappers.TimeLimit(ControlTask(task), episode_steps or EPISODE_STEPS)
    if is_atari(task):
        return make_atari(task, episode_steps=episode_steps)
    return make_foreign(task, episode_steps)


def _flatten(observation: dict[str, Any]) -> np.ndarray:
    return np.concatenate([np.ravel(entry) for entry in observation.values()], dtype=np.float32)


@cache
def _dm_control() -> tuple[Any, type[Exception]]:
    if not (importlib.util.find_spec("dm_control") and importlib.util.find_spec("mujoco")):
        raise InputError(f"DeepMind Control is not installed. {_how_to_install()}")
    # Training draws nothing. The default is taken back, so that child processes can render.
    chosen = "MUJOCO_GL" in os.environ
    os.environ.setdefault("MUJOCO_GL", "disable")
    try:
        from dm_control import suite
        from dm_control.rl.control import PhysicsError
    except (ImportError, RuntimeError, AttributeError) as error:
        backend = os.environ["MUJOCO_GL"]
        raise InputError(f"dm_control failed to load with MUJOCO_GL={backend}: {error}") from error
    finally:
        if not chosen:
            del os.environ["MUJOCO_GL"]
    # MuJoCo says this of the suite's own models each time one loads; a user can do nothing.
    logging.getLogger("absl").addFilter(lambda record: "is deprecated" not in record.getMessage())
    return suite, PhysicsError


def _how_to_install() -> str:
    lacks_mujoco, steps = not importlib.util.find_spec("mujoco"), []
    if lacks_mujoco or sys.version_info < (3, 13):
        steps.append(install_extra("full"))
    if sys.version_info >= (3, 13):  # there, a package that only its mazes need does not build
        steps.append(f"For dm_control itself, run: {pip_install(f'--no-deps {DM_CONTROL} dm-env')}")
    if lacks_mujoco:
        steps.append("If pip finds no MuJoCo for this Python, use an older Python.")
    return "\n".join(steps)
