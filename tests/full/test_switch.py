"""A task that changes in mid-run."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

from full import runner
from full.figure import training_figure
from full.reports.scoring import score
from full.stored import load, load_agent
from full.training import loop
from full.training.state import make_state
from mvp.lab.reports import figures
from tests.full import tiny
from tests.panels import marked


class Pays(gym.Env):
    """It shows the last action that it got, and pays a fixed reward."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Box(0, 4, (1,))

    def __init__(self, reward):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        return np.full(1, -1, np.float32), {}

    def step(self, action):
        return action.copy(), self.reward, False, False, {}


gym.register("PaysOne-v0", Pays, kwargs={"reward": 1.0})
gym.register("PaysTen-v0", Pays, kwargs={"reward": 10.0})


def lived(**changes):
    state = make_state(tiny.config(task="PaysOne-v0", switch_at=20, **changes), [0])
    list(loop.train(state))
    return state


def test_data_and_evaluations_follow_the_present_task():
    state = lived(switch_to="PaysTen-v0")
    assert state.replay[0][:].reward.tolist() == [2] * 10 + [20] * 20
    assert [row["return"] for row in state.rows["eval"]] == [14, 14, 140, 140]
    assert [row["return"] for row in state.rows["train"]] == [14, 140, 140]


def test_the_switch_ends_an_episode_as_a_time_limit_does():
    state = lived(switch_to="PaysTen-v0")
    batch = state.replay[0][:]
    assert (batch.obs[:, 0] == -1).nonzero().flatten().tolist() == [0, 7, 10, 17, 24]
    assert not batch.terminal.any() and state.clock.episodes[0] == 4
    assert state.replay.window(batch.reward.new_tensor([8]).long(), 3).valid.sum() == 2


@pytest.mark.parametrize(("change", "factor"), [("reversed-motors", -1), ("Weak_Motors", 0.5)])
def test_named_changes_scale_the_action_about_the_middle_of_its_range(change, factor):
    batch = lived(switch_to=change).replay[0][:]
    asked, got = batch.action[:, 0].numpy(), batch.next_obs[:, 0].numpy()
    assert got == pytest.approx(2 + 2 * asked * np.repeat([1, factor], [10, 20]), abs=1e-5)


@pytest.mark.slow
def test_stopping_anywhere_changes_no_number(tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    config = tiny.config(
        task="cartpole-balance", switch_to="cartpole-swingup", switch_at=25, steps=34
    )
    whole = runner.train(config, tmp_path / "whole", device="cpu")
    for stop in (13, 14, 15, 16):
        job = runner.Job(config, (0,), tmp_path / str(stop), whole.label, "cpu")
        with closing(job()) as shares:
            for _ in range(stop):
                next(shares)
        list(job())
        assert tiny.texts(job.folder) == tiny.texts(whole.folder)
    assert load_agent(whole.folder)._simulator.env.unwrapped.task == "cartpole-swingup"


@pytest.mark.slow
def test_simulator_workers_switch_too(tmp_path):
    config = tiny.config(switch_at=25)
    runs = [
        runner.train(config, tmp_path / str(n), [0, 1], simulator_workers=n).folder for n in (0, 2)
    ]
    assert tiny.texts(runs[0]) == tiny.texts(runs[1])


def test_figures_mark_the_switch(tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    job = runner.train(tiny.config(switch_at=40), tmp_path, device="cpu")
    figure = training_figure(job.table("eval"), job.table("train"), "", job.config)
    assert [marked(panel, "the task switches") for panel in figure.axes] == [[40]] + [[10]] * 5
    (panel,) = figures.curves(score(load(tmp_path)), "return").axes
    assert marked(panel, "the task switches") == [40]


@pytest.mark.parametrize(
    ("to", "cause"),
    [("walker-walk", "has 24 observations and 6 actions"), ("reverse-motor", "reversed-motors")],
)
def test_a_bad_switch_is_refused_before_anything_is_written(tmp_path, capsys, to, cause):
    assert cause in tiny.refusal(capsys, tmp_path / "out", switch_at=30, switch_to=to)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [({"switch_at": 60}, "never comes"), ({"switch_to": "weak-motors"}, "without --switch-at")],
)
def test_a_switch_that_cannot_act_is_warned_of(tmp_path, capsys, monkeypatch, flags, words):
    tiny.skip_figure(monkeypatch)
    tiny.run(tmp_path, **flags)
    assert words in capsys.readouterr().err
