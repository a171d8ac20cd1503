"""A user's own Gymnasium environment, made to behave as training expects."""

import os
import random
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, flatten, flatten_space

from mvp.errors import pip_install
from mvp.lab.commands.console import warn_once
from mvp.settings import InputError, require

LONGEST_EPISODE = 10_000  # steps, where no limit is given; without one an evaluation may never end
TRIAL_STEPS = 20
MASK = "action_mask"


def make_foreign(task: str, episode_steps: int = 0, **keywords: Any) -> gym.Env[Any, Any]:
    # pygame needs a driver without a display. With "dummy", some environments draw nothing.
    if "render_mode" in keywords and os.environ.get("SDL_VIDEODRIVER", "dummy") == "dummy":
        os.environ["SDL_VIDEODRIVER"] = "offscreen"
    generators = GlobalGenerators()
    with generators.in_use():
        env = _make(task, episode_steps, keywords)
    require(
        isinstance(env.action_space, Box | Discrete),
        f"--task {task} has {env.action_space} actions, not a Box or Discrete",
    )
    return Foreign(_with_vector_observations(AllowedActions(env, task), task), task, generators)


def _make(task: str, episode_steps: int, keywords: dict[str, Any]) -> gym.Env[Any, Any]:
    try:
        return gym.make(task, max_episode_steps=episode_steps or None, **keywords)
    except (gym.error.Error, ImportError) as error:
        lacking = error.name if isinstance(error, ModuleNotFoundError) else None
        own = lacking is None or task.startswith(lacking)
        advice = "" if own else f". Try: {pip_install(str(lacking).partition('.')[0])}"
        raise InputError(f"--task {task}: {error}{advice}") from error
    except InputError:
        raise
    except Exception as error:
        # Gymnasium raises a TypeError anew, from a line of its own.
        place = traceback.extract_tb((error.__context__ or error).__traceback__)[-1]
        raise InputError(
            f"--task {task}: the environment's own code failed as it was made, at line "
            f"{place.lineno} of {Path(place.filename).name}: {type(error).__name__}: {error}"
        ) from error


def _with_vector_observations(env: gym.Env[Any, Any], task: str) -> gym.Env[Any, Any]:
    """Flattens the observations. A dictionary's entries of free text are left out, and named."""
    space, numbers = env.observation_space, without_text(env.observation_space)
    if isinstance(space, Dict):
        for name in (name for name in space if name not in numbers.spaces):
            require(
                numbers and isinstance(space[name].sample(), str),
                f"--task {task}: the entry {name!r} of its observations does not make a vector of "
                "one length. Wrap the environment so that it gives numbers there",
            )
            warn_once(f"{task}: the entry {name!r} is text, so the agent does not see it")
    require(
        _is_flattenable(numbers),
        f"--task {task} has {space} observations, which do not make a vector of one length",
    )
    if isinstance(space, Box):
        return env
    return gym.wrappers.TransformObservation(env, partial(flatten, numbers), flatten_space(numbers))


def without_text(space: gym.Space[Any]) -> Any:
    """Returns the part of an observation space that the agent sees."""
    if not isinstance(space, Dict):
        return space
    return Dict([(name, entry) for name, entry in space.items() if _is_flattenable(entry)])


def _is_flattenable(space: gym.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:  # a space of the author's own need not say
        return False


class AllowedActions(gym.Wrapper[Any, Any, Any, Any]):
    """Obeys an environment's action mask: a forbidden action becomes the next allowed one.

    A forbidden action then has the value of an allowed one. So the highest Q over all actions is
    the highest over the allowed ones, and no algorithm needs to know about masks.
    """

    def __init__(self, env: gym.Env[Any, Any], task: str) -> None:
        super().__init__(env)
        self._task, self.allowed_actions = task, np.zeros(0, int)
        has_method = env.has_wrapper_attr("action_masks")
        method = env.get_wrapper_attr("action_masks") if has_method else None
        self._ask = method if callable(method) else lambda: None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        obs, info = self.env.reset(seed=seed, options=options)
        self.allowed_actions = self._allowed(obs, info)
        return obs, info

    def step(self, action: Any) -> Any:
        action = next_allowed(action, self.allowed_actions)
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.allowed_actions = self._allowed(obs, info)
        return obs, reward, terminated, truncated, info

    def _allowed(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        """Empty if there is no mask. Gymnasium, PettingZoo and SB3 each have a place for it."""
        mask = info.get(MASK, obs.get(MASK) if isinstance(obs, dict) else None)
        mask = self._ask() if mask is None else mask
        if mask is None:
            return np.zeros(0, int)
        space: Any = self.action_space
        require(
            isinstance(space, Discrete) and np.shape(mask) == (space.n,),
            f"--task {self._task}: an {MASK} needs Discrete actions, and a 0 or 1 for each",
        )
        return np.flatnonzero(mask) + space.start


def next_allowed(action: Any, allowed: np.ndarray) -> Any:
    """After the last of `allowed` comes its first. If it is empty, there is no mask."""
    return allowed[np.searchsorted(allowed, action) % len(allowed)] if len(allowed) else action


def has_mask(env: gym.Env[Any, Any]) -> bool:
    """It resets the environment."""
    if not env.has_wrapper_attr("allowed_actions"):
        return False
    env.reset(seed=0)
    return bool(len(env.get_wrapper_attr("allowed_actions")))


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
