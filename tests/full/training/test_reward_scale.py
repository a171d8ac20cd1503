"""--reward-scale, against a task whose own rewards are larger by that factor."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch

from full.algorithms import xqc
from full.config import Config
from full.diagnosis import q_bound
from full.stored import load_agent
from tests.full import tiny

FACTOR = 8  # a power of two, so that nothing rounds differently
RICH = "RichWalk-v0"
gym.register(RICH, lambda: gym.wrappers.TransformReward(tiny.Walk(), lambda r: r * FACTOR))


@pytest.mark.parametrize("algorithm", ["sac", "td3", "xqc"])
def test_the_agent_learns_scaled_rewards_and_reports_the_tasks(tmp_path, monkeypatch, algorithm):
    tiny.skip_figure(monkeypatch)
    shared = {"algorithm": algorithm, "n_step": 2}
    scaled = tiny.run(tmp_path / "scaled", task=tiny.WALK, reward_scale=FACTOR, **shared)
    rich = tiny.run(tmp_path / "rich", task=RICH, **shared)
    ours, theirs = tiny.table(scaled, "train"), tiny.table(rich, "train")
    assert ours["critic_loss"].tolist() == theirs["critic_loss"].tolist()
    for column in ("q_mean", "q_policy", "q_true", "q_error", "return"):
        assert (ours[column] * FACTOR).tolist() == pytest.approx(theirs[column].tolist(), 1e-4)
    obs = np.array([[0.3, 0.1]])
    assert load_agent(scaled).q(obs) * FACTOR == load_agent(rich).q(obs) != 0


def test_without_its_own_scaling_xqcs_range_holds_the_scaled_returns():
    config = Config(algorithm="xqc", reward_scaling=False, reward_scale=10, discount=0.5)
    certain_of_the_highest = torch.arange(xqc.ATOMS) * 1e3
    assert xqc.make_head(config).value(certain_of_the_highest).item() == 2 * 10 / 0.5


def test_the_bound_on_q_counts_the_entropy_bonus_in_the_tasks_units():
    rows = pd.DataFrame({"seed": [0], "temperature": [0.5], "updates": [0], "resets": [0]})
    settings = {"task": "cartpole-balance", "discount": 0.5, "action_repeat": 2, "tau": 0.1}
    bound = q_bound(rows, settings | {"reward_scale": 0.1})
    assert bound.item() == pytest.approx((2 + 5 * np.log(2)) / 0.5)
