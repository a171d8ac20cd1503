"""Your own DQN. Write it in six stages, from the top of this file to the bottom.

    python -m lessons check dqn     tests each stage, in seconds
    python -m lessons run dqn       trains with the stages that pass

lessons/dqn/README.md explains every stage. Use PyTorch, NumPy, Gymnasium and Python's standard
library, and import nothing from this project. You may add functions, but keep the names that are
here, because the checks use them. In the shapes, B is the number of transitions in a batch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Config:
    hidden: tuple[int, ...] = (128, 128)  # the width of each hidden layer
    lr: float = 3e-3  # the learning rate of Adam
    discount: float = 0.99  # γ
    batch_size: int = 64  # transitions in each update
    warmup_steps: int = 500  # the first steps have random actions and no updates
    replay_ratio: int = 1  # updates after each later step
    target_every: int = 25  # updates between two copies into the target network
    epsilon_start: float = 1.0  # ε at step 0
    epsilon_end: float = 0.2  # ε at step epsilon_steps, and after it
    epsilon_steps: int = 3000


class Batch(NamedTuple):
    obs: Tensor  # (B, obs_size), float32
    action: Tensor  # (B,), int64
    reward: Tensor  # (B,), float32
    next_obs: Tensor  # (B, obs_size), float32
    terminal: Tensor  # (B,), bool


# Stage 1: the network


class QNetwork(nn.Module):
    encoder: nn.Module
    head: nn.Linear

    def __init__(self, obs_size: int, action_count: int, config: Config) -> None:
        """Make the two parts of the network. Keep PyTorch's default initial weights.

        self.encoder  For each width in config.hidden, an nn.Linear and then a ReLU.
        self.head     One nn.Linear, from the last width to one output for each action.
        """
        super().__init__()
        raise NotImplementedError

    def forward(self, obs: Tensor) -> Tensor:
        """The value of every action.  (B, obs_size) -> (B, action_count)."""
        raise NotImplementedError


# Stage 2: the replay buffer


class ReplayBuffer:
    def __init__(self, capacity: int, obs_size: int) -> None:
        """Make an empty buffer with room for `capacity` transitions."""
        raise NotImplementedError

    def __len__(self) -> int:
        """The number of transitions that it holds now."""
        raise NotImplementedError

    def add(
        self, obs: np.ndarray, action: int, reward: float, next_obs: np.ndarray, terminal: bool
    ) -> None:
        """Store a copy of one transition. If the buffer is full, this replaces the oldest one."""
        raise NotImplementedError

    def sample(self, batch_size: int, rng: np.random.Generator) -> Batch:
        """Draw stored transitions uniformly and with replacement, using `rng`.

        The result has the shapes and types that `Batch` lists, whatever types `add` was given.
        """
        raise NotImplementedError


# Stage 3: exploration


def epsilon_at(step: int, config: Config) -> float:
    """ε falls in a straight line from epsilon_start to epsilon_end, and then stays there."""
    raise NotImplementedError


def epsilon_greedy(q_values: Tensor, epsilon: float, rng: np.random.Generator) -> int:
    """With probability ε, any action, drawn uniformly. Otherwise the one with the highest value.

    `q_values` has the shape (action_count,). Use `rng` for all random numbers. Return a Python int.
    """
    raise NotImplementedError


# Stage 4: the loss


def td_loss(q: nn.Module, target: nn.Module, batch: Batch, discount: float) -> Tensor:
    """The mean squared TD error of the batch, as a tensor of shape ().

    `q` and `target` are Q-networks. The gradient must reach `q`, and must not reach `target`.
    """
    raise NotImplementedError


# Stage 5: the agent


class Agent:
    q: QNetwork
    target: QNetwork
    optimiser: torch.optim.Adam
    updates: int

    def __init__(self, obs_size: int, action_count: int, config: Config) -> None:
        """Make the four attributes above. Also keep whatever the other methods need.

        self.q          A new QNetwork.
        self.target     A separate network that starts with the same weights.
        self.optimiser  Adam for the weights of self.q, with the learning rate config.lr.
        self.updates    The number of updates so far.
        """
        raise NotImplementedError

    def act(self, obs: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
        """An ε-greedy action by self.q. `obs` has the shape (obs_size,), and any number type."""
        raise NotImplementedError

    def update(self, batch: Batch) -> float:
        """Make one Adam step on `td_loss`, count it, and return the loss as a Python float.

        If the count is then a multiple of config.target_every, copy self.q's weights to the target.
        """
        raise NotImplementedError


# Stage 6: the training loop


def train(
    env: gym.Env, agent: Agent, buffer: ReplayBuffer, config: Config, steps: int, seed: int
) -> list[float]:
    """Make exactly `steps` steps in `env`, numbered from 1, and learn from them.

    - Give `seed` to the first env.reset, and to no later one. Make one NumPy generator from it too.
    - Steps 1 to config.warmup_steps use ε = 1, and no update follows them.
    - Each later step uses epsilon_at(step, config). After its transition has been stored, make
      config.replay_ratio updates, each on a new batch.
    - Return the sum of the rewards of each finished episode, in order and without discounting.
    """
    raise NotImplementedError
