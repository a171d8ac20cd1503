"""--replay-from, with real runs as its sources."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from full import runner, stored, sweep, train
from full.runs import replay_from
from full.runs.job import Job
from full.sweeps import driver
from full.training.state import make_state
from tests.full import tiny
from tests.full.tiny import refusal, run


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Seeds 0 and 1, with 30 transitions each, in episodes of 7."""
    with pytest.MonkeyPatch.context() as patch:
        tiny.skip_figure(patch)
        return run(tmp_path_factory.mktemp("source"), seeds=2, lr=0.01)


@pytest.fixture(autouse=True)
def with_a_source(original, tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(original, "source")


def buffer(folder, seed=None):
    return stored.load_agent(folder, seed).replay


def export(name="data.npz", seed=0, **changes):
    np.savez(name, **buffer("source", seed)._asdict() | changes)


def filled(seeds=(0,), **settings):
    with closing(make_state(tiny.config(**settings), seeds)) as state:
        replay_from.fill(state)
    return state


def window_lengths(state, run=0):
    slots = state.replay.slots(run, np.arange(state.replay.size[run]))
    return state.replay.window(torch.from_numpy(slots), 3).valid.sum(-1).tolist()


def test_each_seed_starts_with_the_same_seeds_buffer_and_adds_its_own():
    before = tiny.files(Path("source"))
    out = run(Path("out"), replay_from="source", first_seed=1)
    assert len(buffer(out).reward) == 60
    for ours, theirs in zip(buffer(out), buffer("source", 1), strict=True):
        assert torch.equal(ours[:30], theirs)
    assert tiny.record(out)["label"].endswith("replay-from=source warmup-steps=20 episode-steps=14")
    assert tiny.files(Path("source")) == before


@pytest.mark.parametrize("source", ["source", "data.npz"])
def test_n_step_windows_end_where_the_sources_episodes_did(source, monkeypatch):
    export()
    monkeypatch.setattr(replay_from, "CHUNK", 10)
    state = filled(replay_from=source)
    assert window_lengths(state) == [3, 3, 3, 3, 3, 2, 1] * 4 + [2, 1]
    torch.testing.assert_close(state.replay[0][:], filled(replay_from="source").replay[0][:])


def test_a_source_whose_buffer_has_wrapped_gives_what_it_still_holds():
    run(Path("ring"), capacity=10, lr=0.01, checkpoint_every=8)
    state = filled(replay_from="ring")
    assert torch.equal(state.replay[0][:].obs, buffer("ring").obs)
    assert window_lengths(state) == [1, 3, 3, 3, 3, 3, 2, 1, 2, 1]


@pytest.mark.parametrize("fate", ["moved", "renamed", "trained on", "without its checkpoint"])
def test_resume_is_exact_whatever_has_become_of_the_source(fate, capsys):
    own = {"n_step": 3, "sampler": "prioritised", "normalise_observations": True, "capacity": 45}
    whole = run(Path("whole"), replay_from="source", **own)
    out, source = run(Path("out"), replay_from="source", steps=40, **own), "source"
    if fate == "trained on":
        run(Path("source"), seeds=2, lr=0.01, steps=64)
    elif fate == "without its checkpoint":
        shutil.rmtree("source/checkpoint")
    else:
        Path("source").rename("other")
        source = "other" if fate == "renamed" else source
    assert tiny.texts(run(out, replay_from=source, **own)) == tiny.texts(whole)
    assert ("keeps the transitions" in capsys.readouterr().err) == (fate != "renamed")
    assert tiny.record(out)["settings"] == tiny.record(whole)["settings"]


def test_a_run_may_lie_in_the_folder_that_it_starts_from():
    for steps in (20, 22):
        run(Path("out"), replay_from=".", steps=steps)
    assert len(buffer("out").reward) == 30 + 11


def test_a_file_is_known_by_its_contents(capsys):
    export()
    first = run(Path("m/seeds-0-0"), replay_from="data.npz", steps=20)
    np.savez_compressed("data.npz", **np.load("data.npz"), remark=np.ones(3))
    run(first, replay_from="data.npz", steps=22)
    export(seed=1)
    before, second = tiny.files(Path("m")), {"replay_from": "data.npz", "first_seed": 1}
    assert "started from other transitions" in refusal(capsys, first, replay_from="data.npz")
    assert "held other transitions" in refusal(capsys, "m/seeds-1-1", **second)
    assert tiny.files(Path("m")) == before
    run(Path("apart"), steps=22, **second)
    assert stored.load("m", "apart").runs["method"].nunique() == 2


def test_stacks_from_one_source_are_one_method_until_it_has_trained_on(capsys):
    for seed in (0, 1):
        run(Path(f"m/seeds-{seed}-{seed}"), replay_from="source", first_seed=seed, steps=20)
    assert stored.load("m").runs["method"].nunique() == 1
    shutil.rmtree("m/seeds-1-1")
    run(Path("source"), seeds=2, lr=0.01, steps=64)
    said = refusal(capsys, "m/seeds-1-1", replay_from="source", first_seed=1, steps=20)
    assert "held other transitions" in said
    shutil.rmtree("source")
    run(Path("source"), steps=22)
    assert "started from other" in refusal(capsys, "m/seeds-0-0", replay_from="source")


def test_config_repeats_the_run_from_elsewhere_and_a_fork_needs_no_source(monkeypatch):
    export()
    out = run(Path("out").resolve(), replay_from="data.npz", steps=40)
    monkeypatch.chdir("source")
    train.main(["--config", str(out), "--steps", "60", "--out", "again"])
    Path("../data.npz").unlink()
    train.main(["--fork", str(out), "--steps", "60", "--out", "fork"])
    assert tiny.texts(Path("fork")) == tiny.texts(Path("again"))
    assert str(out.parent) not in (out / "config.json").read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seeds": 3}, "it has no seed 2, only 0, 1"),
        ({"capacity": 29}, "30 transitions, and the buffer holds 29"),
        ({"action_repeat": 1}, "that run has --action-repeat 2"),
        ({"task": "pendulum-swingup"}, "each stored obs has shape (5,), and this needs (3,)"),
        ({"held_out": 0.2}, "the same warm-up episodes"),
        ({"replay_from": "nothing"}, "no such file or folder"),
        ({"replay_from": "source/checkpoint"}, "no run of full.train"),
        ({"replay_from": "source/eval.csv"}, "not an .npz file"),
        ({"replay_from": "arm:SAC"}, "only among the arms"),
    ],
)
def test_a_source_that_does_not_fit_is_refused_and_nothing_is_written(changes, cause, capsys):
    assert cause in refusal(capsys, "out", **{"replay_from": "source"} | changes)
    assert not Path("out").exists()


def test_an_unfinished_source_and_a_folder_of_two_methods_are_refused(capsys):
    with closing(Job(tiny.config(), (0,), Path("early"), "mine", "cpu")()) as shares:
        next(shares)
    assert "has not finished" in refusal(capsys, "out", replay_from="early")
    assert "seed 0 in early and source" in refusal(capsys, "out", replay_from=".")


def test_a_files_actions_are_in_the_tasks_units_unless_it_says_otherwise(capsys):
    rows = {"obs": np.ones((2, 3)), "next_obs": np.ones((2, 3)), "rewards": [-5, 0.5]}
    pendulum = {"task": "Pendulum-v1", "replay_from": "data.npz"}  # its actions are within ±2
    np.savez("data.npz", **rows, actions=[1, -0.5], terminals=[0, 0])
    batch = filled(**pendulum, idle_motors=1, clip_rewards=True).replay[0][:]
    assert batch.action.tolist() == [[0.5, 0], [-0.25, 0]] and batch.reward.tolist() == [-1, 0.5]
    np.savez("data.npz", **rows, scaled_actions=[1, -0.5], dones=[0, 0])
    assert filled(**pendulum).replay[0][:].action.tolist() == [[1], [-0.5]]
    np.savez("data.npz", **rows, actions=[1, -0.5], dones=[0, 0])
    assert "name the array scaled_actions" in refusal(capsys, "out", **pendulum)
    np.savez("data.npz", **rows, actions=[1, -2.5], terminals=[0, 0])
    assert "row 1 of actions is outside the bounds" in refusal(capsys, "out", **pendulum)


def test_discrete_actions_and_images_come_back_as_they_were():
    game = {"task": "CartPole-v1", "algorithm": "dqn", "steps": 20}
    frames = {"algorithm": "drq", "frame_size": 16, "frame_stack": 2, "channels": (4, 4, 4)}
    pictures = frames | {"steps": 20, "warmup_steps": 40, "capacity": 8, "shadows": False}
    for name, settings in [("game", game), ("pictures", pictures)]:
        runner.train(tiny.config(**settings), name, device="cpu")
        np.savez("data.npz", **buffer(name)._asdict())
        direct, saved = (filled(**settings, replay_from=one) for one in (name, "data.npz"))
        assert torch.equal(direct.replay[0][:].obs, buffer(name).obs)
        torch.testing.assert_close(direct.replay[0][:], saved.replay[0][:])


def test_xqc_scales_its_rewards_by_the_borrowed_returns():
    state = filled((0, 1), algorithm="xqc", replay_from="source", discount=0.5, reward_scale=3)
    for seed in (0, 1):
        running, returns = 0, []
        for step, reward in enumerate(buffer("source", seed).reward.tolist()):
            running = 0.5 * running * bool(step % 7) + 3 * reward
            returns.append(running)
        assert state.agent.reward_scale[seed].item() == pytest.approx(np.std(returns), rel=0.05)


def test_borrowed_transitions_do_not_shorten_dqns_exploration():
    rows = {"obs": np.ones((50, 4)), "next_obs": np.ones((50, 4)), "terminals": np.zeros(50)}
    np.savez("data.npz", **rows, actions=np.ones(50), rewards=np.ones(50))
    state = filled(algorithm="dqn", task="CartPole-v1", replay_from="data.npz")
    assert len(state.replay[0]) == 50 and state.agent.decisions.value.item() == 0


def test_in_a_sweep_each_arm_takes_the_buffer_of_its_own_first_agent(monkeypatch):
    monkeypatch.setattr(driver, "summarise", lambda *_: [])
    flags = "--size tiny --lr 0.1 0.01 --steps 12 --seeds 1 --workers 1 --out a"
    sweep.main(["primed-buffer", *flags.split()])
    records = {folder: tiny.record(folder) for folder in Path("a").glob("*/*/seeds-*")}
    fresh = {folder: one for folder, one in records.items() if "borrowed" in one}
    assert sorted(one["settings"]["lr"] for one in fresh.values()) == [0.01, 0.1]
    for folder, record in fresh.items():
        assert record["borrowed"]["run"]["settings"]["lr"] == record["settings"]["lr"]
        train.main(["--config", str(folder), "--out", "again"])
        assert tiny.texts(Path("again")) == tiny.texts(folder)
        shutil.rmtree("again")


def test_a_sweep_compares_a_file_with_none_and_can_be_repeated(monkeypatch):
    monkeypatch.setattr(driver, "summarise", lambda *_: [])
    export()
    flags = tiny.flags("a", steps=22, seeds=1, workers=1)
    sweep.main([*flags, "--replay-from", "None", "data.npz"])
    sweep.main(["--config", "a", "--workers", "1", "--device", "cpu", "--out", "b"])
    first, second = (stored.load(out).train for out in "ab")
    assert first["q_mean"].is_unique and first.equals(second)
