"""Small tasks with discrete actions or images, whose right answers are known."""

import gymnasium as gym
import numpy as np


class Side(gym.Env):
    """A bright bar is on the left or the right. Going to its side pays 1, a step later."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012
    observation_space = gym.spaces.Box(-1, 1, (2,))

    def __init__(self, discrete, render_mode=None):
        self.render_mode, self.discrete = render_mode, discrete
        self.action_space = gym.spaces.Discrete(2, start=5) if discrete else gym.spaces.Box(-1, 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.earned = self.np_random.choice([-1, 1]), None
        return np.array([self.side, 0], np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        if self.earned is not None:
            return np.zeros(2, np.float32), self.earned, True, False, {}
        move = 2 * int(action) - 11 if self.discrete else float(action[0])
        self.earned = (1 + move * self.side) / 2
        return np.array([self.earned, 1], np.float32), 0.0, False, False, {}

    def render(self):
        picture = np.zeros((16, 16, 3), np.uint8)
        if self.earned is None:
            picture[:, slice(8) if self.side < 0 else slice(8, 16)] = 255
        else:
            picture[:8] = 55 + 200 * self.earned
        return picture


class Counter(gym.Env):
    """Its picture shows how many steps it has ever made. It loses a life at its third step."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012
    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(3)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        self.steps, self.noise = 0, np.random.default_rng(seed).integers(256, size=(8, 16, 3))
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        info = {"life_lost": self.steps == 3}
        return np.zeros(1, np.float32), 2.0 + action, False, False, info

    def render(self):
        return np.vstack([np.full((8, 16, 3), self.steps), self.noise]).astype(np.uint8)


gym.register("SideDiscrete-v0", Side, kwargs={"discrete": True})
gym.register("SideBox-v0", Side, kwargs={"discrete": False})
gym.register("Counter-v0", Counter)
FRAMES = {"frame_size": 16, "frame_stack": 2, "channels": (4, 4, 4), "random_shift": 1}
SMALL = {
    "dqn": {"algorithm": "dqn", "task": "SideDiscrete-v0", "hidden": (8,)},
    "drq": {"algorithm": "drq", "task": "SideBox-v0", "hidden": (8,), **FRAMES},
    "spr": {"algorithm": "spr", "task": "Counter-v0", "hidden": (8,), **FRAMES}
    | {"n_step": 2, "predicted_steps": 2},
}
