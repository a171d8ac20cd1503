"""--idle-motors: the agent has more action dimensions, and the body ignores them."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image

from full import watch
from full.envs.actions import Continuous
from full.envs.pool import make_simulator
from full.stored import load_agent
from tests.full import pictured, tiny

PENDULUM = {"task": "Pendulum-v1", "action_repeat": 1, "steps": 24, "idle_motors": 3}


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    tiny.skip_figure(monkeypatch)


def test_worked_numbers():
    actions = Continuous(gym.spaces.Box(0, 10, (1, 2)), idle=2)
    assert actions.size == 4
    assert actions.to_own_units(np.array([-1, 0.5, 0.9, -0.9])).tolist() == [[0, 7.5]]
    assert actions.from_own_units(np.array([[[0, 7.5]]] * 3)).tolist() == [[-1, 0.5, 0, 0]] * 3


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize("task", ["finger-spin", "Pendulum-v1"])
def test_the_body_moves_as_it_does_without_them(task, switched):
    configs = (tiny.config(task=task, switch_at=30, idle_motors=count) for count in (0, 5))
    plain, idle = (make_simulator(config, switched) for config in configs)
    assert idle.action_size == plain.action_size + 5
    plain.reset(np.random.default_rng(0))
    idle.reset(np.random.default_rng(0))
    for action in np.random.default_rng(1).uniform(-1, 1, (6, idle.action_size)):
        expected, found = plain.step(action[:-5]), idle.step(action)
        assert np.array_equal(found.next_obs, expected.next_obs) and found[1:] == expected[1:]


@pytest.mark.parametrize(
    "changes",
    [{}, {"algorithm": "td3"}, {"algorithm": "xqc"}, pictured.SMALL["drq"]],
    ids=["sac", "td3", "xqc", "drq"],
)
def test_each_algorithm_trains_through_a_switch_and_loads(changes, tmp_path):
    tiny.run(tmp_path, **PENDULUM | {"switch_at": 22} | as_flags(changes))
    agent = load_agent(tmp_path)
    obs = agent.replay.obs
    assert tiny.table(tmp_path, "eval")["updates"].max() > 0
    assert agent.networks["actor"].head.out_features in (4, 8)  # one working motor, and three idle
    assert agent.act(obs).shape == agent.replay.action.shape == (24, 1)
    assert np.isfinite(agent.q(obs, agent.act(obs))).all()


@pytest.mark.parametrize("idle", [0, 3])
def test_the_policys_own_q_counts_its_idle_motors(idle, tmp_path):
    agent = load_agent(tiny.run(tmp_path, **PENDULUM | {"idle_motors": idle}))
    obs = agent.replay.obs
    with torch.no_grad():
        whole = agent.networks["actor"](obs)[:, : 1 + idle].tanh()
        expected = agent.networks["critic"](obs, whole).mean(0)[:, 0].numpy()
    assert agent.q(obs) == pytest.approx(expected, abs=1e-6)
    assert np.allclose(agent.q(obs, agent.act(obs)), expected, atol=1e-5) == (idle == 0)


def as_flags(changes):
    return {k: ",".join(map(str, v)) if k == "channels" else v for k, v in changes.items()}


def test_a_film_shows_the_evaluated_episode(tmp_path, capsys):
    tiny.run(tmp_path, **PENDULUM | {"task": "SideBox-v0"})
    watch.main([str(tmp_path), "--format", "gif"])
    with Image.open(*tmp_path.glob("*.gif")) as film:
        assert film.n_frames > 1
    assert (
        f"return {tiny.table(tmp_path, 'eval')['return'].iloc[-1]:.1f}" in capsys.readouterr().out
    )


def test_discrete_actions_are_refused(tmp_path, capsys):
    said = tiny.refusal(capsys, tmp_path, algorithm="dqn", task="CartPole-v1", idle_motors=1)
    assert "--idle-motors needs continuous actions" in said
