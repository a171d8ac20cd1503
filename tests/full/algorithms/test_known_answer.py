"""Each algorithm learns a two-step task whose best policy and true values are known."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from full.training.views import one_run
from tests.full import tiny
from tests.full.algorithms.test_sac import finish, start


class Aim(gym.Env):
    """The best first action is x / 2. It is paid one step later, so the critic must bootstrap."""

    observation_space = gym.spaces.Box(-2, 2, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.miss = self.np_random.uniform(-1, 1), None
        return np.array([self.x, 0], np.float32), {}

    def step(self, action):
        if self.miss is None:
            self.miss = abs(float(action[0]) - self.x / 2)
            return np.array([self.miss, 1], np.float32), 0.0, False, False, {}
        return np.zeros(2, np.float32), 1 - self.miss, True, False, {}


gym.register("Aim-v0", Aim)
SETTINGS = {
    **{"task": "Aim-v0", "action_repeat": 1, "discount": 0.5, "hidden": (32, 32), "batch_size": 64},
    **{"steps": 350, "warmup_steps": 250, "replay_ratio": 5, "lr": 3e-3, "tau": 0.1},
}
# The other algorithms have a task of their own, in test_images_and_discrete.py.
LOW_ALPHA = {"initial_temperature": 0.003}
CASES = {
    "sac": LOW_ALPHA,
    "td3": {},
    "xqc": LOW_ALPHA | {"policy_delay": 1, "replay_ratio": 8},  # its logits grow slowly
    "sac, every part": LOW_ALPHA | {"ofn": False, "n_step": 2, "normalise_observations": True},
    "redq": LOW_ALPHA | {"algorithm": tiny.ROOT / "examples/redq.py", "policy_delay": 2},
    "simba": LOW_ALPHA | {"algorithm": tiny.ROOT / "examples/simba.py", "actor_width": 16},
}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow] * (case not in ("sac", "td3"))) for case in CASES],
)
@pytest.mark.parametrize("first", [0, pytest.param(1000, marks=pytest.mark.slow)])
def test_every_seed_finds_the_best_action_and_its_value(case, first):
    settings = {"algorithm": case.partition(",")[0]} | SETTINGS | CASES[case]
    state = finish(start(range(first, first + 3), **settings))
    x = torch.linspace(-0.9, 0.9, 19)[:, None]
    for run in range(3):
        obs, agent = torch.cat([x, 0 * x], dim=1), one_run(state.agent, run)
        obs = state.normaliser[run].standardise(obs) if state.normaliser else obs
        # An actor that always gives 0 misses by 0.24. The best action is worth γ × 1.
        assert (agent.act(obs, None) - x / 2).abs().mean() < 0.12
        assert agent.q_values(obs, x / 2).mean().item() == pytest.approx(0.5, abs=0.1)
