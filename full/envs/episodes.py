"""Whole episodes played by a frozen policy, to see how good it really is."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from full.envs.simulator import Simulator
from mvp.core.seeding import Rng

Act = Callable[[np.ndarray, np.ndarray | None], np.ndarray]  # fn(obs, noise) -> action
MOST_IMAGES = 1000  # decisions that are kept of an episode of images, which can last for hours


class Episode(NamedTuple):
    obs: np.ndarray
    action: np.ndarray
    noise: np.ndarray  # that each action was drawn with; zeros if the policy did not explore
    reward: np.ndarray  # of the whole episode, even where the other fields stop at MOST_IMAGES
    terminal: np.ndarray
    faults: int


def decisions(
    simulator: Simulator, act: Act, rng: Rng, explore: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, float, bool]]:
    """The observation, action, noise, reward and terminal flag of each decision of one episode."""
    simulator.reset(rng)
    size, ended = getattr(act, "noise_size", None) or simulator.action_size, False
    while not ended:
        obs = simulator.obs
        noise = rng.standard_normal(size, np.float32) if explore else np.zeros(size, np.float32)
        action = np.nan_to_num(act(obs, noise if explore else None))
        outcome = simulator.step(action)
        yield obs, action, noise, outcome.reward, outcome.terminal
        ended = outcome.ended


def play(simulator: Simulator, act: Act, rng: Rng, explore: bool) -> Episode:
    faults, most = simulator.faults, MOST_IMAGES if simulator.obs.ndim > 1 else None
    made = decisions(simulator, act, rng, explore)
    obs, action, noise, reward, terminal = map(np.array, zip(*islice(made, most), strict=True))
    reward = np.append(reward, [decision[3] for decision in made])
    return Episode(obs, action, noise, reward, terminal, simulator.faults - faults)


def score(simulator: Simulator, act: Act, rng: Rng, explore: bool) -> tuple[float, int]:
    """Only a whole episode's return and its count of faults, which take no room."""
    faults = simulator.faults
    rewards = [decision[3] for decision in decisions(simulator, act, rng, explore)]
    return float(np.sum(rewards)), simulator.faults - faults


def returns(episode: Episode, bonus: np.ndarray, discount: float, n_step: int = 1) -> np.ndarray:
    """What Q should be at each decision: Gₜ = rₜ + γ (Gₜ₊₁ + bonusₜ₊₁).

    An n-step target adds the bonus only where it bootstraps, so Q then holds one bonus in n.
    Q looks past the time limit, so there the episode's last tenth is taken to go on for ever.
    """
    following = np.zeros(n_step)  # entry k is the value if the next bonus is k decisions later
    if discount < 1:
        last = max(len(bonus) // 10, 1)
        bonuses = discount ** np.arange(n_step) / (1 - discount**n_step)
        reward_rate = episode.reward[: len(bonus)][-last:].mean()
        following = reward_rate / (1 - discount) + bonus[-last:].mean() * bonuses
    found = np.empty(len(bonus))
    for t in reversed(range(len(bonus))):
        following = episode.reward[t] + discount * np.roll(following, 1) * (not episode.terminal[t])
        found[t] = following[0]
        following[0] += bonus[t]
    return found
