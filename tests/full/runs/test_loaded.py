"""Trained agents, loaded back."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from examples.ideas import Residual
from full import runner
from full.control import make_env
from full.loading import FOLDER
from full.stored import load_agent
from mvp.core.seeding import next_seed, stream
from mvp.settings import InputError
from tests.full import tiny
from tests.releases.stored import unpack

PENDULUM = {"task": "Pendulum-v1", "action_repeat": 1, "steps": 40, "normalise_observations": True}


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    tiny.skip_figure(monkeypatch)


@pytest.mark.parametrize("algorithm", ["sac", "td3", "xqc"])
@pytest.mark.slow
def test_it_earns_its_last_evaluation_in_a_plain_environment(tmp_path, algorithm):
    job = runner.train(tiny.config(algorithm=algorithm, **PENDULUM), tmp_path, [5, 6])
    agent, env = load_agent(str(tmp_path), 6), make_env("Pendulum-v1", 14)
    obs, total = env.reset(seed=next_seed(stream(6, "evaluation", 40, 0)))[0], 0
    for _ in range(14):
        action = agent.act(obs)
        assert env.action_space.contains(action)
        obs, reward, *_ = env.step(action)
        total += reward
    assert total == pytest.approx(job.table("eval")["return"].iloc[-1], rel=1e-6)
    # The last row of train.csv is the mean Q over the whole buffer.
    replay = agent.replay
    q = agent.q(replay.obs, replay.action)
    assert q.mean() == pytest.approx(job.table("train")["q_mean"].iloc[-1], abs=1e-4)
    assert agent.q(replay.obs[3], replay.action[3]) == pytest.approx(q[3], abs=1e-5)
    assert len(q) == 40 and 1 < replay.action.abs().max() <= 2  # Pendulum's torque
    assert agent.networks["critic"](torch.zeros(7, 3), torch.zeros(7, 1)).shape[:2] == (2, 7)


def test_the_folders_of_the_first_release(tmp_path):
    stored = unpack("542788f", tmp_path) / "control"
    for name in ("ofn", "plain", "primed"):
        agent, rows = load_agent(stored / name, 1), tiny.table(stored / name, "train")
        q = agent.q(agent.replay.obs, agent.replay.action).mean()
        assert q == pytest.approx(rows.query("seed == 1")["q_mean"].iloc[-1], abs=1e-4)


def test_your_own_code_runs_only_if_you_name_it(tmp_path):
    mine = shutil.copy(FOLDER / "sac.py", tmp_path / "mine.py")
    runner.train(tiny.config(algorithm=mine, encoder=Residual, steps=24), tmp_path / "run")
    with pytest.raises(InputError, match=r"mine\.py"):
        load_agent(tmp_path / "run")
    with pytest.raises(InputError, match="encoder is Residual"):
        load_agent(tmp_path / "run", algorithm=mine)
    agent = load_agent(tmp_path / "run", algorithm=mine, encoder=Residual)
    assert isinstance(agent.networks["critic"][0].encoder, Residual)
    seen = {"position": np.ones(3), "velocity": np.zeros(2)}  # as dm_control gives it
    assert agent.act(seen) == agent.act([1, 1, 1, 0, 0])
    with pytest.raises(InputError, match=r"has shape \(5,\), and this has \(4,\)"):
        agent.act(np.zeros(4))
    with pytest.raises(InputError, match="the action has shape"):
        agent.q(np.zeros((2, 5)), [0])


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_an_older_checkpoint_never_stands_in_for_the_newest(tmp_path, harm):
    runner.train(tiny.config(**PENDULUM), tmp_path, checkpoint_every=30)
    harm(max(tmp_path.glob("checkpoint/state-*")))
    with pytest.raises(InputError, match=r"(state-000003\.pt is|of step 40).*steps=30"):
        load_agent(tmp_path)
    older = load_agent(tmp_path, steps=30)
    assert older.steps == len(older.replay.obs) == 30
    runner.train(tiny.config(**PENDULUM | {"steps": 42}), tmp_path)  # as the message advises
    assert load_agent(tmp_path).steps == 42
