"""Whether a task still does what it did in a stored run, when it is given the same actions."""

from contextlib import closing
from typing import Any

import numpy as np

from full.config import Config
from full.envs.pool import make_simulator
from full.envs.simulator import Lifetime

DECISIONS = 30  # few, since physics soon magnifies another machine's rounding


def plays_differently(config: Config, seed: int, stored: dict[str, Any]) -> bool:
    """`stored` has the seed's first transitions. A task that chance decides shows nothing."""
    before_switch = config.switch_at // config.action_repeat if config.switch_at else DECISIONS
    actions = stored["action"][: min(DECISIONS, before_switch)].numpy()
    now, again = (_play(config, seed, actions) for _ in range(2))
    then = [
        _entries(config, stored["reward"][at], stored["next_obs"][at]) for at in range(len(now))
    ]
    return np.array_equal(now, again) and not np.allclose(now, then, rtol=1e-2, atol=1e-3)


def _play(config: Config, seed: int, actions: np.ndarray) -> list[np.ndarray]:
    lifetime, seen = Lifetime(make_simulator(config), seed), []
    with closing(lifetime.simulator.env):
        for action in actions:
            outcome = lifetime.step(action)
            if outcome.failed:  # which stores no transition, so the stored actions are out of step
                break
            seen.append(_entries(config, outcome.reward, outcome.next_obs))
    return seen


def _entries(config: Config, reward: Any, next_obs: Any) -> np.ndarray:
    """Images are left out, because the replay buffer stores them in another form."""
    reward = np.clip(float(reward), -1, 1) if config.clip_rewards else float(reward)
    return np.append(() if config.frames else np.asarray(next_obs), reward)
