"""A run that is stopped and started again gives the numbers of one that never stopped."""

import errno
import os
import shutil
from contextlib import closing
from itertools import islice

import pytest
import torch

from full.envs import pool
from full.runs import resources
from full.runs.job import Job
from mvp.core.clock import Clock
from tests.full import tiny
from tests.releases.stored import as_released

HARD = {
    "task": tiny.WALK,
    "steps": 50,
    "action_repeat": 3,
    "warmup_steps": 10,
    "eval_every": 15,
    "sampler": "prioritised",
    "dropout": 0.1,
    "replay_ratio": 0.7,
    "capacity": 6,
    "prime_updates": 3,
    "prime_optimiser": "rmsprop",
    "cloning": 1.0,
    "reset_every_updates": 4,
}
CASES = {
    "everything at once, with seeds out of step": (HARD, (0, 1, 2)),
    "mujoco, mid-episode": (
        {"steps": 16, "warmup_steps": 4, "episode_steps": 6, "reset_every_steps": 10},
        (4, 5),
    ),
    "within a decision's updates": (
        {"task": "Pendulum-v1", "steps": 10, "warmup_steps": 4, "replay_ratio": 35},
        (0,),
    ),
    "redo, recency and a reset after priming": (
        HARD | {"sampler": "recency", "intervention": "redo", "reset_after_priming": True},
        (0,),
    ),
}


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    tiny.skip_figure(monkeypatch)


def job(out, seeds=(0,), checkpoint_every=10**6, **changes):
    return Job(tiny.config(**changes), seeds, out, "test", "cpu", checkpoint_every)


def advance(job, yields):
    """Stop after this many yields, as a signal does. Gives the shares done."""
    with closing(job()) as shares:
        return list(islice(shares, yields))


def finish(job):
    list(job())
    return tiny.texts(job.folder), tiny.plain(tiny.saved_agent(job.folder))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_stopping_at_every_yield_changes_nothing(tmp_path, capsys, case):
    changes, seeds = CASES[case]
    whole, broken = (job(tmp_path / name, seeds, **changes) for name in ("whole", "broken"))
    shares = list(whole())
    assert len(shares) > 8
    assert shares == sorted(shares)
    # A resumed loop first yields where it stands.
    assert advance(broken, 1) == shares[:1]
    for index in range(len(shares) - 1):
        assert advance(broken, 2) == shares[index : index + 2]
    assert finish(broken) == finish(whole)
    assert "replays differently" not in capsys.readouterr().err


@pytest.mark.slow
def test_the_hard_case_is_hard(tmp_path):
    _, agent = finish(job(tmp_path, (0, 1, 2), **HARD))
    assert min(agent["counters"]["added"]) > 2 * HARD["capacity"]
    assert min(agent["counters"]["resets"]) >= 1
    assert len(set(agent["counters"]["decisions"])) > 1


def test_an_evaluation_can_be_stopped_between_episodes_and_is_then_made_again(
    tmp_path, monkeypatch
):
    played, score = [], pool.score
    monkeypatch.setattr(pool, "score", lambda *args: played.append(1) or score(*args))
    settings = {"task": tiny.WALK, "steps": 22, "eval_episodes": 3}
    whole, broken = (job(tmp_path / name, (0, 1), **settings) for name in ("whole", "broken"))
    with closing(broken()) as shares:
        while len(played) < 2 * 3 + 1:  # the evaluations at step 0, and one episode of the next
            next(shares)
    assert len(played) == 7
    assert tiny.table(broken.folder, "eval")["env_step"].tolist() == [0, 0]
    assert finish(broken) == finish(whole)


def test_rows_from_after_the_last_checkpoint_are_not_doubled(tmp_path):
    running, crashed = (job(tmp_path / n, checkpoint_every=25, log_every=4) for n in "ab")
    with closing(running()) as shares:
        list(islice(shares, 22))
        shutil.copytree(running.folder, crashed.folder, ignore=shutil.ignore_patterns(".lock"))
    assert tiny.table(crashed.folder, "eval")["env_step"].max() == 40
    assert tiny.saved_agent(crashed.folder)["counters"]["steps"] == [26]
    assert finish(crashed) == finish(job(tmp_path / "whole", log_every=4))


@pytest.mark.slow
def test_a_stopped_run_can_end_where_it_stands_but_no_earlier(tmp_path, capsys):
    advance(job(tmp_path / "out"), 16)  # to step 30
    assert "--steps 20 is too few" in tiny.refusal(capsys, tmp_path / "out", label="test", steps=20)
    assert tiny.record(tmp_path / "out")["settings"]["steps"] == 60
    assert finish(job(tmp_path / "out", steps=30)) == finish(job(tmp_path / "whole", steps=30))


def test_a_lost_checkpoint_gives_way_to_the_one_before(tmp_path, capsys):
    broken = job(tmp_path / "out", checkpoint_every=10)
    advance(broken, 18)
    newest = max((broken.folder / "checkpoint").glob("replay-*.pt"))
    newest.write_bytes(bytes(newest.stat().st_size))
    assert finish(broken) == finish(job(tmp_path / "whole"))
    assert "resuming from the checkpoint before it" in capsys.readouterr().err


@pytest.mark.slow
def test_a_disk_that_fills_at_any_write(tmp_path, capsys, monkeypatch):
    short = {"task": "Pendulum-v1", "steps": 30, "checkpoint_every": 16}
    writes, full_at = [], None

    def fsync(_):
        writes.append(None)
        if full_at is not None and len(writes) > full_at:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    expected, count = tiny.texts(tiny.run(tmp_path / "whole", **short)), len(writes)
    assert count >= 10
    for index in range(count):
        out, full_at, writes[:] = tmp_path / str(index), index, []
        with pytest.raises(SystemExit) as exit:
            tiny.run(out, **short)
        assert exit.value.code == 1
        assert f"No space left on device: {str(out)!r}"[:-1] in capsys.readouterr().err
        full_at = None
        assert tiny.texts(tiny.run(out, **short)) == expected


@pytest.mark.slow
def test_a_checkpoint_that_edited_code_cannot_use_is_refused(tmp_path, capsys, monkeypatch):
    advance(job(tmp_path), 3)
    with monkeypatch.context() as patch:
        patch.setattr(Clock, "COUNTERS", (*Clock.COUNTERS, "priming"))
        assert "checkpoint has no 'priming'" in tiny.refusal(capsys, tmp_path, label="test")
    monkeypatch.setattr("full.algorithms.sac.mlp", lambda inputs, *_: torch.nn.Linear(inputs, 16))
    assert "does not fit these networks" in tiny.refusal(capsys, tmp_path, label="test")


def test_another_machine_goes_on_and_is_recorded(tmp_path, monkeypatch):
    advance(job(tmp_path), 15)
    monkeypatch.setattr(resources, "device_name", lambda device: "another")
    finish(job(tmp_path))
    record = tiny.record(tmp_path)
    assert [machine["device"] for machine in record["environments"]] == ["cpu", "another"]
    assert record["completed_steps"] == 60


def test_a_format_1_folder_opens_and_continues(tmp_path, capsys, monkeypatch):
    """Never make this folder again: it stands for those that users hold. It came from

    python -m full.train --out tests/full/stored/format-1 --device cpu --label stored \\
        --task cartpole-swingup --hidden 4,4 --batch-size 8 --steps 40 --warmup-steps 20 \\
        --episode-steps 14 --eval-every 20 --log-every 20 --eval-episodes 1 --seeds 2 \\
        --sampler prioritised --prime-updates 2 --reset-every-updates 15 --checkpoint-every 30 \\
        --precision float32

    and then training.png and .lock were deleted.
    """
    as_released(monkeypatch)
    out = shutil.copytree(tiny.ROOT / "tests/full/stored/format-1", tmp_path / "out")
    settings = {"label": "stored", "hidden": (4, 4), "seeds": 2, "sampler": "prioritised"}
    settings |= {"prime_updates": 2, "reset_every_updates": 15, "precision": "float32"}
    before = {name: tiny.table(out, name) for name in ("eval", "train")}
    assert tiny.record(out)["format"] == 1

    tiny.run(out, steps=60, **settings)
    said = capsys.readouterr()
    assert "Resuming" in said.out
    assert "damaged" not in said.err
    for name, old in before.items():
        new = tiny.table(out, name)
        assert new[list(old)][: len(old)].astype(float).equals(old.astype(float))
        added = new[len(old) :][["seed", "env_step", "updates", "diverged"]]
        assert added.to_numpy().tolist() == [[0, 60, 22, 0], [1, 60, 22, 0]]
    agent = tiny.saved_agent(out)
    assert (agent["counters"]["size"], agent["counters"]["resets"]) == ([30, 30], [1, 1])
