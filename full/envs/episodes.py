"""Whole episodes played by a frozen policy, to see how good it really is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from full.envs.simulator import Simulator
from mvp.core.seeding import Rng

Act = Callable[[np.ndarray, np.ndarray | None], np.ndarray]  # fn(obs, noise) -> action


class Episode(NamedTuple):
    obs: np.ndarray
    action: np.ndarray
    noise: np.ndarray  # that each action was drawn with; zeros if the policy did not explore
    reward: np.ndarray
    terminal: bool
    faults: int


def play(simulator: Simulator, act: Act, rng: Rng, explore: bool) -> Episode:
    faults, decisions = simulator.faults, []
    simulator.reset(rng)
    while True:
        obs, noise = simulator.obs, np.zeros(simulator.action_size, np.float32)
        if explore:
            noise = rng.standard_normal(simulator.action_size, np.float32)
        action = np.nan_to_num(act(obs, noise if explore else None))
        outcome = simulator.step(action)
        decisions.append((obs, action, noise, outcome.reward))
        if outcome.ended:
            seen, actions, noises, rewards = map(np.array, zip(*decisions, strict=True))
            faults = simulator.faults - faults
            return Episode(seen, actions, noises, rewards, outcome.terminal, faults)


def returns(episode: Episode, bonus: np.ndarray, discount: float) -> np.ndarray:
    """What Q should be at each decision: Gₜ = rₜ + γ (Gₜ₊₁ + bonusₜ₊₁).

    Q looks past the time limit, so there the episode's last tenth is taken to go on for ever.
    """
    following = 0.0
    if not episode.terminal and discount < 1:
        last = max(len(bonus) // 10, 1)
        following = float((episode.reward + bonus)[-last:].mean()) / (1 - discount)
    found = np.empty(len(bonus))
    for t in reversed(range(len(bonus))):
        found[t] = episode.reward[t] + discount * following
        following = found[t] + bonus[t]
    return found
