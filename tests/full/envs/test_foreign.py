"""Habits that people's own Gymnasium environments have."""

import os
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import full.report
import full.runner
import full.train
from full.envs import foreign
from full.envs.foreign import is_repeatable, make_foreign
from full.envs.pixels import require_pictures
from full.envs.simulator import Simulator
from full.envs.tasks import Frames, canonical
from full.runs.checkpoints import Checkpoints
from full.runs.rerun import plays_differently
from full.stored import load_agent
from mvp.core.seeding import stream
from mvp.settings import InputError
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


def test_an_error_inside_gym_make_is_said_to_be_the_environments(register, tmp_path, capsys):
    task = register(__init__=lambda self: {}["gravity"])
    said = tiny.refusal(capsys, tmp_path, task=task)
    assert "environment's own code" in said and "test_foreign.py: KeyError: 'gravity'" in said


class Sentences(gym.Space):
    def contains(self, x):
        return isinstance(x, str)

    def sample(self):
        return "open the door"


def test_an_entry_of_text_is_named_and_the_numbers_are_used(register, tmp_path, capsys):
    task = register(
        observation_space=spaces.Dict(goal=Sentences(), place=spaces.Box(-9, 9, (2,))),
        observe=lambda self: {"goal": "open the door", "place": np.full(2, 3, np.float32)},
    )
    assert tiny.table(train(tmp_path, task), "train")["updates"].max() == 4
    assert capsys.readouterr().err.count("the entry 'goal' is text") == 1
    assert make_foreign(task).reset()[0].tolist() == [3, 3]
    agent = load_agent(tmp_path)
    assert agent.act(gym.make(task).reset()[0]) == agent.act([3, 3])


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (spaces.Dict(goal=Sentences()), "the entry 'goal'"),
        (spaces.Dict(cars=spaces.Sequence(spaces.Box(0, 1)), me=spaces.Box(0, 1)), "entry 'cars'"),
        (spaces.Tuple([Sentences(), spaces.Box(0, 1)]), "do not make a vector"),
        (Sentences(), "do not make a vector"),
    ],
)
def test_observations_that_make_no_vector_are_refused(register, space, cause):
    with pytest.raises(InputError, match=cause):
        make_foreign(register(observation_space=space))


def masked(place):
    """Of the actions 5 to 8, only 5 and 7 are allowed at even times, and only 8 at odd ones."""

    def mask(self):
        return np.array([0, 0, 0, 1] if self.time % 2 else [1, 0, 1, 0], np.int8)

    def info(self):
        return {"action_mask": mask(self)} if place == "info" else {}

    def step(self, action):
        assert mask(self)[action - 5]
        return *Plain.step(self, action)[:4], info(self)

    habits = {"action_space": spaces.Discrete(4, start=5), "step": step}
    habits["reset"] = lambda self, seed=None, options=None: (
        Plain.reset(self, seed=seed)[0],
        info(self),
    )
    if place == "method":
        habits["action_masks"] = mask
    if place == "observation":
        habits["observation_space"] = spaces.Dict(action_mask=spaces.MultiBinary(4))
        habits["observe"] = lambda self: {"action_mask": mask(self)}
    return habits


@pytest.mark.parametrize("place", ["info", "observation", "method"])
def test_a_forbidden_action_becomes_the_next_allowed_one(register, place):
    env = make_foreign(register(8, **masked(place)))
    env.reset(seed=0)
    taken = [env.step(np.int64(action))[1] for action in (5, 5, 6, 6, 7, 7, 8, 8)]
    assert taken == [5, 8, 7, 8, 7, 8, 5, 8]


def test_dqn_obeys_a_mask_and_a_mask_that_fits_nothing_is_refused(register, tmp_path):
    flags = "--algorithm dqn --steps 30 --warmup-steps 20 --hidden 4 --batch-size 4 --device cpu"
    task = register(**masked("info"))
    full.train.main(
        [*flags.split(), "--eval-episodes", "1", "--task", task, "--out", str(tmp_path)]
    )
    assert tiny.table(tmp_path, "eval")["return"].between(39, 45).all()
    agent, obs = load_agent(tmp_path), [[0, 1]] * 4
    assert agent.act(obs, np.eye(4)).tolist() == [5, 6, 7, 8]
    assert agent.act(obs[0], [0, 0, 1, 0]) == 7
    with pytest.raises(InputError, match="action_mask"):
        agent.act(obs)
    with pytest.raises(InputError, match="action_mask needs Discrete actions"):
        make_foreign(register(action_masks=lambda self: [1])).reset()


def test_the_method_for_masks_may_be_a_wrappers(register):
    class Masker(gym.Wrapper):
        def action_masks(self):
            return [0, 1]

    task = register(action_space=spaces.Discrete(2), action_masks=np.ones(2))
    assert foreign.AllowedActions(gym.make(task), task).reset(seed=0)[0].tolist() == [0, 1]
    env = foreign.AllowedActions(Masker(gym.make(task)), task)
    env.reset(seed=0)
    assert env.step(np.int64(0))[1] == 1


@pytest.mark.parametrize("algorithm", ["sac", "dqn"])
def test_a_stored_run_shows_whether_its_task_has_changed(register, tmp_path, algorithm):
    def with_reward(reward):
        space = {"sac": Plain.action_space, "dqn": spaces.Discrete(3)}[algorithm]
        return register(action_space=space, reward=lambda self, action: reward(action.sum()))

    task = with_reward(lambda action: action + np.random.random())
    config = tiny.config(algorithm=algorithm, task=task, steps=20, episode_steps=0)
    full.runner.train(config, tmp_path, device="cpu")
    stored = Checkpoints(tmp_path / "checkpoint").first_transitions()
    assert not plays_differently(config, 0, stored)
    with_reward(lambda action: 2 * action + np.random.random())
    assert plays_differently(config, 0, stored)
    with_reward(lambda _: np.random.default_rng().random())
    assert not plays_differently(config, 0, stored)


def drawing(register, picture):
    def start(self, render_mode=None):
        self.render_mode = render_mode

    def render(self):
        return np.full((8, 8, 3), picture(self), np.uint8)

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}
    return register(__init__=start, render=render, metadata=metadata)


def test_an_environment_that_shuns_the_dummy_driver_draws(register, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    task = drawing(register, lambda self: 90 * (os.environ["SDL_VIDEODRIVER"] != "dummy"))
    simulator = Simulator(task, 1, frames=Frames(8, 2))
    simulator.reset(stream(0, "test"))
    assert set(simulator.obs.ravel()) == {90}


def test_pictures_of_one_colour_are_refused_unless_the_colour_changes(register, tmp_path, capsys):
    task, out = drawing(register, lambda self: 90), tmp_path / "run"
    with pytest.raises(SystemExit, match="2"):
        full.train.main([*f"--algorithm drq --preset quick --task {task} --out".split(), str(out)])
    said = capsys.readouterr().err
    assert "all one colour" in said and "was 90" in said and not (out / "config.json").exists()
    require_pictures(drawing(register, lambda self: 90 * (self.time == 5)), Frames(8, 2))


def test_an_own_environment_may_have_the_name_of_a_game(monkeypatch):
    monkeypatch.setitem(gym.registry, "Pong-v0", gym.envs.registration.EnvSpec("Pong-v0", Plain))
    for name in ("Pong-v0", "arcade:Pong-v4", "MinAtar/Breakout-v0", "Breakout-v1"):
        assert canonical(name) == name
