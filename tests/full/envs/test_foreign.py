"""Habits that people's own Gymnasium environments have."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import full.report
from full.envs import foreign
from full.envs.foreign import is_repeatable
from full.envs.simulator import Simulator
from mvp.core.seeding import stream
from tests.full import tiny


class Plain(gym.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Box(-1, 1, (1,))
    closed = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        return self.observe(), self.reward(action), self.is_over(), False, {}

    def observe(self):
        return np.array([self.time, 1], np.float32)

    def reward(self, action):
        return float(action.sum())

    def is_over(self):
        return False

    def close(self):
        type(self).closed += 1


@pytest.fixture
def register(monkeypatch, request):
    def with_habits(limit=6, **habits):
        kind, name = type("Own", (Plain,), habits), f"Own{abs(hash(request.node.name))}-v0"
        spec = gym.envs.registration.EnvSpec(name, kind, max_episode_steps=limit)
        monkeypatch.setitem(gym.registry, name, spec)
        return name

    return with_habits


def train(out, task, **changes):
    return tiny.run(out, task=task, episode_steps=0, action_repeat=1, steps=24, **changes)


@pytest.mark.parametrize(
    ("space", "at_ends"),
    [
        (spaces.Box(-0.1, 0.3, (2, 1)), [-0.2, 0.6]),
        (spaces.Box(0, 5e6, (1,)), [0, 5e6]),
        (spaces.Box(-1, 1, (1,), np.float64), [-1, 1]),
        (spaces.Box(0, 9, (1,), np.int64), [0, 9]),
        (spaces.Box(3, np.inf, (1,)), [3, 5]),
    ],
)
def test_every_action_is_in_the_space_and_finite_bounds_are_kept(register, space, at_ends, capsys):
    simulator = Simulator(register(action_space=space), 1)
    simulator.reset(stream(0, "test"))
    rewards = [
        simulator.step(np.full(simulator.action_size, x, np.float32)).reward for x in (-1, 0.3, 1)
    ]
    assert rewards[::2] == pytest.approx(at_ends)
    assert ("without bounds" in capsys.readouterr().err) == (not space.is_bounded())


@pytest.mark.filterwarnings("ignore:.*reward")
def test_a_reward_in_an_array_is_taken_and_several_are_refused(register, tmp_path, capsys):
    out = train(tmp_path / "one", register(reward=lambda self, action: np.array([0.5])))
    assert set(tiny.table(out, "eval")["return"]) == {3}
    task = register(reward=lambda self, action: np.ones(2))
    assert "gave 2 rewards at once" in tiny.refusal(capsys, tmp_path / "two", task=task)


@pytest.mark.slow
def test_an_episode_of_its_own_length_is_whole(register, tmp_path, capsys):
    habits = {
        "is_over": lambda self: self.time == 1100,
        "reward": lambda self, _: 7 * self.is_over(),
    }
    out = train(tmp_path, register(None, **habits), eval_every=99, log_every=99)
    assert set(tiny.table(out, "eval")["return"]) == {7}
    assert "time limit" not in capsys.readouterr().err


def test_an_endless_episode_is_cut_with_a_warning(register, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(foreign, "LONGEST_EPISODE", 30)
    out = train(tmp_path, register(None, reward=lambda *_: 1))
    assert set(tiny.table(out, "eval")["return"]) == {30}
    assert capsys.readouterr().err.count("was cut at 30 steps") == 1


@pytest.mark.filterwarnings("ignore:.*obs")
def test_an_infinite_observation_is_named_and_its_evaluations_are_marked(
    register, tmp_path, capsys
):
    task = register(observe=lambda self: np.array([0, np.inf if self.time > 2 else 0], np.float32))
    out = train(tmp_path / "run", task)
    said = capsys.readouterr()
    assert "entry 1 of the observation is inf" in said.err and "unstable" not in said.err
    assert "cut 1 of these episodes short" in said.out
    full.report.main([str(out), "--out", str(tmp_path / "report")])
    assert "cut episodes short" in capsys.readouterr().err


def test_dict_observations_are_flattened(register, tmp_path):
    space = spaces.Dict(place=spaces.Box(-9, 9, (2,)), gear=spaces.Discrete(3))
    task = register(
        observation_space=space, observe=lambda self: {"place": np.ones(2, np.float32), "gear": 2}
    )
    simulator = Simulator(task, 1)
    simulator.reset(stream(0, "test"))
    assert sorted(simulator.obs) == [0, 0, 1, 1, 1]
    assert tiny.table(train(tmp_path, task), "train")["updates"].max() == 4


def test_one_that_uses_the_global_generators_is_repeatable_alone_or_beside_another_seed(
    register, tmp_path, capsys
):
    task = register(reward=lambda *_: np.random.random() + random.random())
    alone, both = train(tmp_path / "alone", task), train(tmp_path / "both", task, seeds=2)
    before = np.random.get_state()[1].copy(), random.getstate()
    assert is_repeatable(task)
    returns = [
        tiny.table(out, "eval").query("seed == 0")["return"].tolist() for out in (alone, both)
    ]
    assert returns[0] == returns[1] and len(set(returns[0])) == 3
    assert (np.random.get_state()[1] == before[0]).all() and random.getstate() == before[1]
    assert "keep state" not in capsys.readouterr().err


def test_state_across_episodes_gets_a_warning(register, tmp_path, capsys):
    def reward(self, action):
        self.total = getattr(self, "total", 0) + 1
        return self.total

    train(tmp_path, register(reward=reward))
    assert "may keep state between episodes" in capsys.readouterr().err


def test_every_copy_is_closed(register, tmp_path):
    made = []
    train(tmp_path, register(__init__=lambda self: made.append(self)), seeds=2)
    assert made[0].closed == len(made) > 2


def test_gymnasiums_own_mujoco_tasks_train(tmp_path):
    out = tiny.run(tmp_path, task="HalfCheetah-v5", steps=24)
    assert tiny.table(out, "train")["updates"].max() == 2


def test_a_missing_library_is_named(register, tmp_path, capsys):
    task = register(__init__=lambda self: __import__("absent_library"))
    assert "pip install absent_library" in tiny.refusal(capsys, tmp_path, task=task)
