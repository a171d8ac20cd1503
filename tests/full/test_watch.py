"""The contracts of `python -m full.watch`."""

import json
import shutil
from contextlib import closing
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from full import runner
from full.envs import opengl
from full.runs.checkpoints import Checkpoints
from full.runs.trained import load_trained
from full.training.state import make_state
from full.watch import main
from tests.full import tiny
from tests.full.tiny import record, run, table

SMALL = ("--width", "96", "--height", "72", "--format", "gif")
BACKEND = cache(opengl.working_backend)


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    tiny.skip_figure(monkeypatch)


@pytest.fixture
def with_opengl(monkeypatch):
    if not BACKEND():
        pytest.skip("needs OpenGL: apt-get install libosmesa6")
    monkeypatch.setattr(opengl, "working_backend", BACKEND)  # each search takes seconds


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(tiny.ROOT / "tests/full/stored/format-1", tmp_path / "old")


def watched(folder, *words):
    """The frames, and the milliseconds that they last."""
    main([str(folder), *SMALL, *words])
    (path,) = folder.glob("*.gif")
    with Image.open(path) as gif:
        read = [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
    return np.stack([frame for frame, _ in read]), sum(time for _, time in read)


def refusal(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main(list(map(str, words)))
    assert exit.value.code == 2
    return capsys.readouterr().err


def change_settings(folder, **changes):
    content = record(folder)
    content["settings"] |= changes
    (folder / "config.json").write_text(json.dumps(content))


@pytest.mark.slow
def test_after_training_here_it_films_the_evaluated_episode_in_real_time(
    tmp_path, capsys, monkeypatch, with_opengl
):
    out = run(tmp_path / "out", task="cartpole-balance", episode_steps=80, seeds=2, first_seed=5)
    # A stranger's folder: its plug-ins must not run, and its buffer is not needed.
    monkeypatch.chdir(out)
    (out / "theirs.py").write_text("open('ran', 'w')\ndef f(*args): ...\n")
    change_settings(out, encoder="theirs.py:f", sampler="theirs.py:f", diagnostics=["theirs.py:f"])
    for piece in out.glob("checkpoint/replay-*"):
        piece.unlink()

    frames, milliseconds = watched(out, "--seed", "6", "--fps", "10")
    other, own = table(out, "eval")["return"].tail(2).map("{:.1f}".format)
    assert f"return {own} in the 80 steps" in capsys.readouterr().out
    assert own != other
    assert (frames.shape, milliseconds) == ((8, 72, 96, 3), 800)  # a step lasts 10 ms
    assert (frames[0] != frames[-1]).any()
    assert not (out / "ran").exists()


def test_the_actor_is_that_of_a_run_in_training_which_goes_on(tmp_path):
    config = tiny.config()
    job = runner.Job(config, (3, 4), tmp_path, "test", "cpu", checkpoint_every=30)
    with closing(job()) as shares:
        for _ in range(18):
            next(shares)
        before, policy = tiny.files(tmp_path), load_trained(tmp_path, 4)
        assert tiny.files(tmp_path) == before
        state = make_state(config, (3, 4))
        state.load_state_dict(Checkpoints(tmp_path / "checkpoint").load(state.replay)["run"])
        list(shares)
    obs = torch.randn(7, 5)
    assert policy.policy(5, 1).agent.actor(obs).equal(state.runs[1].networks["actor"](obs))
    assert (policy.steps, load_trained(tmp_path, 4).steps) == (30, 60)
    assert load_trained(tmp_path, 4).origin == policy.origin != load_trained(tmp_path).origin


def test_a_damaged_checkpoint_is_named_with_the_one_before_and_stays_as_it_is(old, capsys):
    first, second = sorted(old.glob("checkpoint/state-*"))
    newest = load_trained(old).steps
    second.write_bytes(second.read_bytes()[:999])
    before = tiny.files(old)
    said = refusal(capsys, old)
    assert second.name in said and "steps=28" in said
    assert load_trained(old, steps=28).steps == 28 < newest
    assert tiny.files(old) == before
    first.write_bytes(b"")
    assert "truncated or damaged" in refusal(capsys, old)


def test_a_task_that_imports_a_module_needs_consent(old, capsys):
    change_settings(old, task="theirs:Walk-v0")
    assert "as in --task theirs:Walk-v0" in refusal(capsys, old)


def test_bad_input_is_refused_and_nothing_changes(old, tmp_path, capsys):
    (tmp_path / "holiday.gif").write_text("mine")
    before = tiny.files(tmp_path)
    assert "name a run's folder" in refusal(capsys)
    assert f"try {old}" in refusal(capsys, tmp_path)
    assert "not a folder that full.train wrote" in refusal(capsys, tmp_path / "absent")
    assert "has seeds 0, 1" in refusal(capsys, old, "--seed", 2)
    assert "--seconds" in refusal(capsys, old, "--seconds", "nan")
    assert "holds something else" in refusal(capsys, old, "--out", tmp_path / "holiday.gif")
    assert "is not a folder" in refusal(capsys, old, "--out", old / "eval.csv")
    assert tiny.files(tmp_path) == before
    shutil.rmtree(old / "checkpoint")
    assert "has no checkpoint" in refusal(capsys, old)


def test_without_opengl_it_names_what_to_install(old, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    message = refusal(capsys, old, "--out", tmp_path / "videos")
    assert "apt-get install libosmesa6" in message
    assert "MUJOCO_GL=disable" in message
    assert not (tmp_path / "videos").exists()


@pytest.mark.slow
def test_what_only_the_simulator_can_refuse(old, capsys, with_opengl):
    assert "fixed or lookatcart" in refusal(capsys, old, "--camera", "drone")
    change_settings(old, hidden=[5])
    assert "does not fit" in refusal(capsys, old)
    assert not list(old.glob("*policy*"))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["dog-run", "quadruped-run"])
def test_the_camera_keeps_the_body_in_the_middle(tmp_path, with_opengl, task):
    out = run(tmp_path, task=task, steps=2, episode_steps=100)
    frames, length = watched(out, "--seconds", "0.6", "--fps", "5")
    assert length == 600
    for frame in frames:
        rows, columns = (frame[..., 0] > frame[..., 2]).nonzero()  # the floor and the sky are blue
        assert 18 < rows.mean() < 54
        assert 24 < columns.mean() < 72


@pytest.mark.slow
def test_a_gymnasium_task_of_this_process_is_filmed_without_opengl(tmp_path, monkeypatch):
    class Clock(gym.Env):
        """It grows brighter with each step."""

        observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

        def __init__(self, render_mode=None):
            self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
            self.render_mode, self.steps = render_mode, 0

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.steps = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.steps += 1
            return np.zeros(1, np.float32), 1.0, self.steps == 6, False, {}

        def render(self):
            return np.full((3, 4, 3), 40 * self.steps, np.uint8)

    spec = gym.envs.registration.EnvSpec("Clock-v0", lambda **kwargs: Clock(**kwargs))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    out = run(tmp_path, task=spec.id, steps=2)
    monkeypatch.setenv("MUJOCO_GL", "disable")
    frames, milliseconds = watched(out, "--fps", "5")
    assert (frames[:, 0, 0, 0].tolist(), milliseconds) == ([0, 80, 160], 600)
