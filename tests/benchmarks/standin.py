"""Environments with the sizes of real tasks and no physics, for machines without MuJoCo."""

import gymnasium as gym
import numpy as np

SIZES = {"finger-spin": (9, 2), "humanoid-run": (67, 21), "dog-run": (223, 38)}


class StandIn(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, obs, actions, discrete=False, render_mode=None):
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (obs,), np.float32)
        box = gym.spaces.Box(-1, 1, (actions,), np.float32)
        self.action_space = gym.spaces.Discrete(actions) if discrete else box

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        return self._observe(), float(action.mean() + 1) / 2, False, False, {}

    def render(self):
        return self.np_random.integers(256, size=(84, 84, 3), dtype=np.uint8)

    def _observe(self):
        return self.np_random.standard_normal(self.observation_space.shape, np.float32)


def standin(task):
    """The Gymnasium id of this task's stand-in."""
    return f"{__name__}:{task}-standin-v0"


for name, (obs, actions) in (SIZES | {"dog-stand": SIZES["dog-run"]}).items():
    gym.register(f"{name}-standin-v0", StandIn, kwargs={"obs": obs, "actions": actions})
gym.register("assault-standin-v0", StandIn, kwargs={"obs": 1, "actions": 7, "discrete": True})
