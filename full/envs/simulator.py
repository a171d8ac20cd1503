"""An environment as the agent meets it: actions in ±1, repeated; faults survived; resumable."""

from typing import Any, NamedTuple

import numpy as np
import torch

from full.control import SimulatorFault, make_env
from full.envs.tasks import TASKS
from mvp.core.seeding import Rng, next_seed, stream
from mvp.lab.commands.console import warn, warn_once
from mvp.settings import InputError

RESET_TRIES = 10
UNBOUNDED = 1e10


class Outcome(NamedTuple):
    """Of one decision."""

    next_obs: np.ndarray  # at an episode's end its last state, never the next one's first
    reward: float
    terminal: bool  # a time limit is not terminal: the target bootstraps through it
    steps: int
    ended: bool
    failed: bool  # the physics broke, so this is no transition to learn from


class Simulator:
    def __init__(
        self, task: str, action_repeat: int, episode_steps: int = 0, motors: float = 1.0
    ) -> None:
        self._motors = motors
        self.env, self.action_repeat = make_env(task, episode_steps), action_repeat
        space: Any = self.env.action_space
        # An action without real bounds (lqr's are ±1e10) is left between ±1.
        bounded = (space.low > -UNBOUNDED) & (space.high < UNBOUNDED)
        if task not in TASKS and not bounded.all():
            warn_once(f"{task} has actions without bounds, so they are kept to a range of 2, as ±1")
        self._space = space
        self._low = np.where(bounded, space.low, np.clip(-1, space.low, space.high - 2))
        self._high = np.where(bounded, space.high, self._low + 2)
        self.obs = np.zeros(np.prod(self.env.observation_space.shape or (), dtype=int), np.float32)
        self.action_size = int(self._low.size)
        self.faults, self._foreign = 0, task not in TASKS

    def reset(self, rng: Rng) -> None:
        for _ in range(RESET_TRIES):
            try:
                self.obs = _checked(self.env.reset(seed=next_seed(rng))[0])
                return
            except SimulatorFault as fault:
                self.faults, reason = self.faults + 1, fault
        raise InputError(f"the task failed to start an episode {RESET_TRIES} times: {reason}")

    def to_own_units(self, action: np.ndarray) -> np.ndarray:
        """From the agent's ±1 to the environment's bounds and shape. A batch may come first."""
        share = (action.reshape(action.shape[:-1] + self._low.shape) + 1) / 2
        scaled = np.clip(self._low + share * (self._high - self._low), self._low, self._high)
        return scaled if self._space.dtype.kind == "f" else scaled.round()

    def from_own_units(self, action: np.ndarray) -> np.ndarray:
        share = (action - self._low) / np.maximum(self._high - self._low, 1e-30)
        return (2 * share - 1).reshape(*share.shape[: share.ndim - self._low.ndim], -1)

    def step(self, action: np.ndarray) -> Outcome:
        """Repeat the action, stopping at the episode's end. `action` must be finite."""
        scaled = self.to_own_units(self._motors * action)
        scaled = scaled.astype(self._space.dtype) if self._foreign else scaled
        total, steps, terminal, truncated = 0.0, 0, False, False
        try:
            while steps < self.action_repeat and not (terminal or truncated):
                steps += 1
                obs, reward, terminal, truncated, _ = self.env.step(scaled.copy())
                total += float(reward)
            _checked(total, "reward")
            self.obs = _checked(obs)
        except SimulatorFault as fault:
            self.faults += 1
            warn_once(f"an episode ended early, which physics_errors counts: {_cause(fault)}")
            return Outcome(self.obs, 0.0, False, steps, ended=True, failed=True)
        return Outcome(self.obs, total, bool(terminal), steps, bool(terminal or truncated), False)


class Lifetime:
    """One run's training episodes, one after another.

    An episode follows from its number and its actions, so those are all a checkpoint needs.
    """

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self.simulator, self.seed = simulator, seed
        self._begin(0)

    @property
    def starting(self) -> bool:
        """Whether the next decision is the first of an episode."""
        return not self._actions

    def step(self, action: np.ndarray) -> Outcome:
        outcome = self.simulator.step(action)
        self._actions.append(action.copy())
        if outcome.ended:
            self._begin(self.episode + 1)
        return outcome

    def switch(self, simulator: Simulator) -> None:
        """End the episode, as a time limit would, and go on in another world."""
        self.simulator.env.close()
        self.simulator, simulator.faults = simulator, self.simulator.faults
        self._begin(self.episode + (not self.starting))

    def state_dict(self) -> dict[str, Any]:
        return {
            "episode": self.episode,
            "actions": torch.tensor(np.array(self._actions, np.float32)),
            "obs": torch.tensor(self.simulator.obs),
            "faults": self.simulator.faults,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._begin(state["episode"])
        for action in state["actions"].numpy():
            self.step(action)
        self.simulator.faults = state["faults"]
        if not np.array_equal(self.simulator.obs, state["obs"].numpy()):
            warn(f"seed {self.seed}: the episode replays differently here; going on from there")

    def _begin(self, episode: int) -> None:
        self.episode, self._actions = episode, list[np.ndarray]()
        self.simulator.reset(stream(self.seed, "environment", episode))


def _checked(values: Any, name: str = "observation") -> np.ndarray:
    flat = np.array(values, np.float32).ravel()
    if not np.isfinite(flat).all():
        entry = int(np.argmin(np.isfinite(flat)))
        raise SimulatorFault(
            f"entry {entry} of the " * (len(flat) > 1) + f"{name} is {flat[entry]}"
        )
    return flat


def _cause(fault: SimulatorFault) -> str:
    return "the physics became unstable" if fault.__cause__ else str(fault)
