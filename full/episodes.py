"""Whole episodes played by a frozen policy, to see how good it really is."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from full import sac
from full.config import Config
from full.simulator import Simulator
from mvp.core.seeding import Rng


class Episode(NamedTuple):
    obs: np.ndarray
    action: np.ndarray
    log_prob: np.ndarray
    reward: np.ndarray
    terminal: bool
    faults: int


@torch.no_grad()
def play(simulator: Simulator, actor: nn.Module, config: Config, rng: Rng, sample: bool) -> Episode:
    """One episode, with the mean action or with sampled ones. `actor` is on the CPU."""
    faults, decisions = simulator.faults, []
    simulator.reset(rng)
    while True:
        obs = torch.from_numpy(simulator.obs)
        if sample:
            noise = torch.from_numpy(rng.standard_normal(simulator.action_size, np.float32))
            action, log_prob = sac.sample_action(actor, obs[None], noise[None], config)
        else:
            action, log_prob = sac.mean_action(actor, obs[None]), torch.zeros(1)
        finite = action[0].nan_to_num().numpy()
        outcome = simulator.step(finite)
        decisions.append((obs.numpy(), finite, log_prob.item(), outcome.reward))
        if outcome.ended:
            seen, actions, log_probs, rewards = map(np.array, zip(*decisions, strict=True))
            faults = simulator.faults - faults
            return Episode(seen, actions, log_probs, rewards, outcome.terminal, faults)


def soft_returns(episode: Episode, alpha: float, discount: float) -> np.ndarray:
    """What Q should be at each decision: Gₜ = rₜ + γ (Gₜ₊₁ − α log πₜ₊₁).

    Q looks past the time limit, so there the episode's last tenth is taken to go on for ever.
    """
    bonus = -alpha * episode.log_prob
    following = 0.0
    if not episode.terminal and discount < 1:
        last = max(len(bonus) // 10, 1)
        following = float((episode.reward + bonus)[-last:].mean()) / (1 - discount)
    returns = np.empty(len(bonus))
    for t in reversed(range(len(bonus))):
        returns[t] = episode.reward[t] + discount * following
        following = returns[t] + bonus[t]
    return returns
