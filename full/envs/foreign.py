"""A user's own Gymnasium environment, made to behave as training expects."""

import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from mvp.errors import pip_install
from mvp.lab.commands.console import warn_once
from mvp.settings import InputError, require

LONGEST_EPISODE = 10_000  # steps, where no limit is given; without one an evaluation may never end
TRIAL_STEPS = 20


def make_foreign(task: str, episode_steps: int = 0, **keywords: Any) -> gym.Env[Any, Any]:
    generators = GlobalGenerators()
    try:
        with generators.in_use():
            env = gym.make(task, max_episode_steps=episode_steps or None, **keywords)
    except (gym.error.Error, ImportError, ValueError, TypeError) as error:
        lacking = error.name if isinstance(error, ModuleNotFoundError) else None
        own = lacking is None or task.startswith(lacking)
        advice = "" if own else f". Try: {pip_install(str(lacking).partition('.')[0])}"
        raise InputError(f"--task {task}: {error}{advice}") from error
    actions, observations = env.action_space, env.observation_space
    require(
        isinstance(actions, gym.spaces.Box | gym.spaces.Discrete),
        f"--task {task} has {actions} actions, not a Box or Discrete",
    )
    require(
        observations.is_np_flattenable,
        f"--task {task} has {observations} observations, which do not make a vector of one length",
    )
    if not isinstance(observations, gym.spaces.Box):
        env = gym.wrappers.FlattenObservation(env)
    return Foreign(env, task, generators)


class GlobalGenerators:
    """Python's and NumPy's, as one environment sees them.

    Many environments draw from these, and not from `self.np_random`. With a state of its own, each
    is still repeatable, and seeds that train side by side do not affect each other.
    """

    def __init__(self, seed: int = 0) -> None:
        self._python = random.Random(seed).getstate()
        self._numpy = np.random.RandomState(seed).get_state()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        python, numpy = random.getstate(), np.random.get_state()
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        self._python, self._numpy = python, numpy


class Foreign(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], task: str, generators: GlobalGenerators) -> None:
        super().__init__(env)
        self._task, self._generators, self._steps = task, generators, 0
        self._unlimited = not (env.spec and env.spec.max_episode_steps)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._steps = 0
        if seed is not None:
            self._generators = GlobalGenerators(seed)
        with self._generators.in_use():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._generators.in_use():
            obs, reward, terminated, truncated, info = self.env.step(action)
        rewards = np.asarray(reward, float)
        require(rewards.size == 1, f"--task {self._task} gave {rewards.size} rewards at once")
        self._steps += 1
        if self._unlimited and self._steps >= LONGEST_EPISODE and not (terminated or truncated):
            truncated = True
            warn_once(
                f"{self._task} has no time limit, so an episode was cut at {LONGEST_EPISODE:,} "
                "steps. --episode-steps sets another limit"
            )
        return obs, rewards.item(), bool(terminated), bool(truncated), info


def is_repeatable(task: str) -> bool:
    """Whether the start of an episode comes out the same twice, from one seed and one action."""
    with closing(make_foreign(task)) as env:
        env.action_space.seed(0)
        actions, trials = [env.action_space.sample() for _ in range(TRIAL_STEPS)], []
        for _ in range(2):
            seen = [*np.ravel(env.reset(seed=0)[0])]
            for action in actions:
                obs, reward, terminated, truncated, _ = env.step(action.copy())
                seen += [*np.ravel(obs), reward]
                if terminated or truncated:
                    break
            trials.append(np.array(seen, float))
    return np.array_equal(trials[0], trials[1], equal_nan=True)
