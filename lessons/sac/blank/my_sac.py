"""Your own SAC. Write it in seven stages, from the top of this file to the bottom.

    python -m lessons check sac     tests each stage, in seconds
    python -m lessons run sac       trains with the stages that pass

lessons/sac/README.md explains every stage. Use PyTorch, NumPy, Gymnasium and Python's standard
library, and import nothing from this project. You may copy from your own my_dqn.py. You may add
functions, but keep the names that are here, because the checks use them.

In the shapes, B is the number of transitions in a batch, and A is action_size. Each component of an
action lies between −1 and 1 everywhere in this file, except in the call to env.step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

LOG_STD_MIN, LOG_STD_MAX = -5.0, 2.0


@dataclass(frozen=True)
class Config:
    hidden: tuple[int, ...] = (64, 64)  # the width of each hidden layer
    lr: float = 3e-3  # the learning rate of all three Adam optimisers
    discount: float = 0.98  # γ
    batch_size: int = 128  # transitions in each update
    warmup_steps: int = 600  # the first steps have random actions and no updates
    replay_ratio: int = 1  # updates after each later step
    tau: float = 0.02  # τ, the share of the way that a target critic moves in each update
    initial_temperature: float = 0.5  # α at the start
    target_entropy: float = -1.0  # for each component of the action


class Batch(NamedTuple):
    obs: Tensor  # (B, obs_size), float32
    action: Tensor  # (B, A), float32
    reward: Tensor  # (B,), float32
    next_obs: Tensor  # (B, obs_size), float32
    terminal: Tensor  # (B,), bool


# Stage 1: the networks


class Critic(nn.Module):
    encoder: nn.Module
    head: nn.Linear

    def __init__(self, obs_size: int, action_size: int, config: Config) -> None:
        """Make the two parts of the network. Keep PyTorch's default initial weights.

        self.encoder  For each width in config.hidden, an nn.Linear and then a ReLU.
                      Its input is the observation, followed by the action.
        self.head     One nn.Linear, with one output.
        """
        super().__init__()
        raise NotImplementedError

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        """Q(s, a).  (B, obs_size) and (B, A) -> (B,)."""
        raise NotImplementedError


class Actor(nn.Module):
    encoder: nn.Module
    head: nn.Linear

    def __init__(self, obs_size: int, action_size: int, config: Config) -> None:
        """Like the critic, but the input is the observation alone, and the head has 2A outputs."""
        super().__init__()
        raise NotImplementedError

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log standard deviation.  (B, obs_size) -> (B, A) and (B, A).

        The head's first A outputs are the mean. Its other A outputs go through a tanh, whose range
        is then stretched linearly so that −1 becomes LOG_STD_MIN and 1 becomes LOG_STD_MAX.
        """
        raise NotImplementedError


# Stage 2: the policy


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The action for this noise, and its log density.  Three of (B, A) -> (B, A) and (B,).

    `noise` holds standard normal numbers, so this function draws none. Gradients must reach `mean`
    and `log_std` from both results. The log density must stay correct where tanh rounds to ±1.
    """
    raise NotImplementedError


# Stage 3: the critics' loss


def critic_loss(
    critics: nn.ModuleList,
    targets: nn.ModuleList,
    actor: nn.Module,
    batch: Batch,
    alpha: float,
    discount: float,
    noise: Tensor,
) -> Tensor:
    """The sum of the two critics' mean squared TD errors, as a tensor of shape ().

    `critics` and `targets` each hold two networks. `noise`, of shape (B, A), is for the next
    action. The gradient must reach the critics, and neither the targets nor the actor.
    """
    raise NotImplementedError


# Stage 4: the actor's loss


def actor_loss(
    actor: nn.Module, critics: nn.ModuleList, obs: Tensor, alpha: float, noise: Tensor
) -> tuple[Tensor, float]:
    """The actor's loss, as a tensor of shape (); and the entropy, as a Python float.

    Both are means over the batch, for the actions that `noise`, of shape (B, A), gives.
    """
    raise NotImplementedError


# Stage 5: the temperature and the target critics


def temperature_loss(log_alpha: Tensor, entropy: float, target_entropy: float) -> Tensor:
    """α times the amount by which the entropy exceeds its target. `log_alpha` has the shape ()."""
    raise NotImplementedError


def polyak(target: nn.Module, network: nn.Module, tau: float) -> None:
    """Move every parameter of `target` the share τ of the way to that of `network`, in place."""
    raise NotImplementedError


# Stage 6: the agent


class Agent:
    actor: Actor
    critics: nn.ModuleList
    targets: nn.ModuleList
    log_alpha: Tensor
    actor_optimiser: torch.optim.Adam
    critic_optimiser: torch.optim.Adam
    alpha_optimiser: torch.optim.Adam

    def __init__(self, obs_size: int, action_size: int, config: Config) -> None:
        """Make the seven attributes above. Also keep whatever the other methods need.

        self.critics    Two critics with different random weights.
        self.targets    Two separate networks that start with the critics' weights.
        self.log_alpha  The logarithm of config.initial_temperature: shape (), with a gradient.
        """
        raise NotImplementedError

    def act(self, obs: np.ndarray, explore: bool) -> np.ndarray:
        """An action drawn from the policy; or, without `explore`, the tanh of the mean.

        (obs_size,) -> (A,). `obs` may have any number type. Draw the noise with PyTorch.
        """
        raise NotImplementedError

    def update(self, batch: Batch) -> None:
        """Update the critics, then the targets, then the actor, and then the temperature.

        Call your functions of stages 3 to 5. Draw new noise with PyTorch for each of the two losses
        that need it. The target entropy is config.target_entropy times the action's size.
        """
        raise NotImplementedError


# Stage 7: the replay buffer and the training loop


class ReplayBuffer:
    """The same as your DQN's buffer, except that an action is now a vector of floats."""

    def __init__(self, capacity: int, obs_size: int, action_size: int) -> None:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def add(
        self,
        obs: np.ndarray,
        action: np.ndarray,
        reward: float,
        next_obs: np.ndarray,
        terminal: bool,
    ) -> None:
        raise NotImplementedError

    def sample(self, batch_size: int, rng: np.random.Generator) -> Batch:
        raise NotImplementedError


def train(
    env: gym.Env, agent: Agent, buffer: ReplayBuffer, config: Config, steps: int, seed: int
) -> list[float]:
    """The same as your DQN's loop, except for the actions.

    - Steps 1 to config.warmup_steps draw each component uniformly from −1 to 1, with your NumPy
      generator. Later steps take the agent's action, with exploration.
    - The buffer stores that action. The environment gets it stretched linearly, so that −1 becomes
      env.action_space.low and 1 becomes env.action_space.high. Both limits are arrays.
    """
    raise NotImplementedError
