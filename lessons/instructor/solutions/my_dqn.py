"""Deep Q-learning (DQN), with the additions of lessons 3, 4 and 6: resets, priming and OFN."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Config:
    hidden: tuple[int, ...] = (128, 128)
    lr: float = 3e-3
    discount: float = 0.99
    batch_size: int = 64
    warmup_steps: int = 500
    replay_ratio: int = 1
    target_every: int = 25
    epsilon_start: float = 1.0
    epsilon_end: float = 0.2
    epsilon_steps: int = 3000
    reset_every: int = 0  # lesson 3
    prime_updates: int = 0  # lesson 4
    ofn: bool = False  # lesson 6


class Batch(NamedTuple):
    obs: Tensor
    action: Tensor
    reward: Tensor
    next_obs: Tensor
    terminal: Tensor


class QNetwork(nn.Module):
    def __init__(self, obs_size: int, action_count: int, config: Config) -> None:
        super().__init__()
        self.encoder = nn.Sequential()
        for inputs, outputs in pairwise([obs_size, *config.hidden]):
            self.encoder.extend([nn.Linear(inputs, outputs), nn.ReLU()])
        self.head = nn.Linear(config.hidden[-1], action_count)
        self.ofn = config.ofn

    def forward(self, obs: Tensor) -> Tensor:
        features = self.encoder(obs)
        if self.ofn:
            features = features / features.norm(dim=-1, keepdim=True).clamp(min=1e-8)
        return self.head(features)


class ReplayBuffer:
    def __init__(self, capacity: int, obs_size: int) -> None:
        self.capacity, self.added = capacity, 0
        self.columns: tuple[np.ndarray, ...] = (
            np.zeros((capacity, obs_size), np.float32),
            np.zeros(capacity, np.int64),
            np.zeros(capacity, np.float32),
            np.zeros((capacity, obs_size), np.float32),
            np.zeros(capacity, bool),
        )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(
        self, obs: np.ndarray, action: int, reward: float, next_obs: np.ndarray, terminal: bool
    ) -> None:
        transition = (obs, action, reward, next_obs, terminal)
        for column, value in zip(self.columns, transition, strict=True):
            column[self.added % self.capacity] = value
        self.added += 1

    def sample(self, batch_size: int, rng: np.random.Generator) -> Batch:
        rows = rng.integers(len(self), size=batch_size)
        return Batch(*(torch.from_numpy(column[rows]) for column in self.columns))


def epsilon_at(step: int, config: Config) -> float:
    progress = min(step / config.epsilon_steps, 1.0)
    return config.epsilon_start + progress * (config.epsilon_end - config.epsilon_start)


def epsilon_greedy(q_values: Tensor, epsilon: float, rng: np.random.Generator) -> int:
    if rng.random() < epsilon:
        return int(rng.integers(len(q_values)))
    return int(q_values.argmax())


def td_loss(q: nn.Module, target: nn.Module, batch: Batch, discount: float) -> Tensor:
    with torch.no_grad():
        next_value = target(batch.next_obs).max(dim=1).values
        y = batch.reward + discount * torch.where(batch.terminal, 0.0, next_value)
    prediction = q(batch.obs).gather(1, batch.action[:, None]).squeeze(1)
    return (prediction - y).square().mean()


class Agent:
    def __init__(self, obs_size: int, action_count: int, config: Config) -> None:
        self.obs_size, self.action_count, self.config = obs_size, action_count, config
        self.reset()

    def reset(self) -> None:
        self.q = QNetwork(self.obs_size, self.action_count, self.config)
        self.target = deepcopy(self.q)
        self.optimiser = torch.optim.Adam(self.q.parameters(), lr=self.config.lr)
        self.updates = 0

    @torch.no_grad()
    def act(self, obs: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
        q_values = self.q(torch.as_tensor(obs, dtype=torch.float32)[None])[0]
        return epsilon_greedy(q_values, epsilon, rng)

    def update(self, batch: Batch) -> float:
        loss = td_loss(self.q, self.target, batch, self.config.discount)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.updates += 1
        if self.updates % self.config.target_every == 0:
            self.target.load_state_dict(self.q.state_dict())
        return loss.item()


def train(
    env: gym.Env, agent: Agent, buffer: ReplayBuffer, config: Config, steps: int, seed: int
) -> list[float]:
    rng = np.random.default_rng(seed)
    obs, _ = env.reset(seed=seed)
    returns, total = [], 0.0
    for step in range(1, steps + 1):
        warming_up = step <= config.warmup_steps
        action = agent.act(obs, 1.0 if warming_up else epsilon_at(step, config), rng)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        buffer.add(obs, action, float(reward), next_obs, terminated)
        obs, total = next_obs, total + float(reward)
        if terminated or truncated:
            returns.append(total)
            obs, total = env.reset()[0], 0.0

        if config.reset_every and step % config.reset_every == 0:
            agent.reset()
        updates = 0 if warming_up else config.replay_ratio
        if step == config.warmup_steps:
            updates = config.prime_updates
        for _ in range(updates):
            agent.update(buffer.sample(config.batch_size, rng))
    return returns
