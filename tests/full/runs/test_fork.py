"""Forks: new runs from another run's checkpoint."""

import json
import shutil
from contextlib import closing

import pytest

from full import runner
from full.reports.scoring import score
from full.runs.job import Job
from full.stored import load
from full.train import main
from mvp.lab.reports import figures
from tests.full import tiny


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    tiny.skip_figure(monkeypatch)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        tiny.skip_figure(patch)
        return tiny.run(tmp_path_factory.mktemp("fork") / "parent", steps=40, seeds=2)


@pytest.fixture
def parent(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "parent")


def fork(parent, flags="--steps 60", name="fork"):
    main(["--fork", str(parent), "--out", str(parent.parent / name), *flags.split()])
    return parent.parent / name


@pytest.mark.parametrize("stop", [*(pytest.param(n, marks=pytest.mark.slow) for n in (5, 16)), 19])
def test_with_nothing_changed_it_gives_the_unbroken_runs_numbers(tmp_path, stop):
    busy = {"reset_every_steps": 15, "reset_every_updates": 7, "sampler": "prioritised"}
    config = tiny.config(**busy, replay_ratio=1.5, switch_at=32, schedules=("redo@at=44",))
    whole = runner.train(config, tmp_path / "whole", [3, 4], device="cpu")
    with closing(Job(config, (3, 4), tmp_path / "parent", "a", "cpu")()) as shares:
        for _ in range(stop):
            next(shares)
    before = tiny.files(tmp_path / "parent")
    assert tiny.texts(fork(tmp_path / "parent", "")) == tiny.texts(whole.folder)
    assert tiny.files(tmp_path / "parent") == before


@pytest.mark.slow
def test_arms_that_share_a_priming_equal_arms_that_each_paid_for_it(tmp_path):
    primed = tiny.run(tmp_path / "primed", steps=20, prime_updates=6)
    for name, change in [("a", {"reset_after_priming": True}), ("b", {"reset_at": 20})]:
        flags = " ".join(tiny.flags("", **change)[-1 if name == "a" else -2 :])
        whole = tiny.run(tmp_path / f"whole {name}", prime_updates=6, **change)
        assert tiny.texts(fork(primed, f"--steps 60 {flags}", name)) == tiny.texts(whole)
        assert tiny.table(whole, "train")["resets"].iloc[-1] == 1


@pytest.mark.slow
def test_a_new_ratio_and_a_new_schedule_count_from_the_fork(parent):
    out = fork(parent, "--steps 80 --replay-ratio 3 --reset-every-steps 25")
    rows = tiny.table(out, "train").query("seed == 1")
    assert rows["updates"].tolist() == [0, 10, 40, 70]
    assert rows["resets"].tolist() == [0, 0, 1, 2]  # at 50 and 75, and not for 25
    about = tiny.record(out)["parent"]
    assert (about["folder"], about["steps"], about["updates"]) == ("../parent", 40, 10)


@pytest.mark.slow
def test_a_new_learning_rate_acts_and_a_report_keeps_the_fork_apart(parent):
    same, other = fork(parent), fork(parent, "--steps 60 --lr 0.1", "other")
    q = [tiny.table(out, "train").query("seed == 0")["q_mean"].tolist() for out in (same, other)]
    assert q[0][:2] == q[1][:2] and q[0][2] != q[1][2]
    assert tiny.record(other)["label"] == tiny.record(parent)["label"] + " lr=0.1"
    assert load(parent.parent).runs["method"].nunique() == 3


def test_a_fork_is_introduced_by_its_own_settings(parent, capsys):
    """Its label has one value of each setting, and it has no preset to offer another for."""
    out = fork(parent, "--steps 42 --batch-size 4")
    was = tiny.record(parent)["label"].split()
    was.remove("batch-size=8")
    assert tiny.record(out)["label"].split() == [*was, "batch-size=4"]
    assert "preset" not in capsys.readouterr().out


@pytest.mark.slow
def test_it_resumes_with_or_without_its_parent(parent):
    whole = tiny.texts(fork(parent, "--steps 100 --replay-ratio 2", "whole"))
    out = fork(parent, "--steps 60 --replay-ratio 2")
    fork(parent, "--steps 80 --replay-ratio 2")
    shutil.rmtree(parent)
    main(["--config", str(out), "--out", str(out), "--steps", "100"])
    assert tiny.texts(out) == whole and tiny.record(out)["parent"]["steps"] == 40


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--hidden 8,8", "cannot change --hidden"),
        ("--task pendulum-swingup", "cannot change --task"),
        ("--dropout 0.1", "does not fit these networks"),
        ("--algorithm td3", "does not fit these networks"),
        ("--sampler prioritised", "prioritised"),
        ("--clip-rewards", "cannot change --clip-rewards"),
        ("--seeds 3", "which are 0, 1"),
        ("--steps 30", "has already made 40"),
        ("--steps 60 --switch-at 10", "is past"),
        ("--preset quick", "leave out --preset"),
    ],
)
def test_a_fork_that_cannot_be_is_refused_and_leaves_no_run(parent, capsys, flags, cause):
    with pytest.raises(SystemExit, match="2"):
        fork(parent, flags)
    assert cause in capsys.readouterr().err
    assert not (parent.parent / "fork/config.json").exists()


def test_no_run_is_overwritten(parent, capsys):
    other = tiny.run(parent.parent / "other", steps=40, seeds=2)
    before = tiny.files(parent.parent)
    for name in ("parent", "other", "parent/inside"):
        with pytest.raises(SystemExit, match="2"):
            fork(parent, name=name)
    assert "not a fork" in capsys.readouterr().err
    assert tiny.files(parent.parent) == before and other.exists()


@pytest.mark.slow
def test_a_moment_that_has_passed_is_warned_of(parent, capsys):
    out = fork(parent, "--steps 60 --reset-at 10 50")
    assert "--reset-at 10 never fires" in capsys.readouterr().err
    assert tiny.table(out, "train")["resets"].max() == 1


def test_a_damaged_checkpoint_of_the_parent_is_refused_and_stays_where_it_is(parent, capsys):
    max(parent.glob("checkpoint/state-*")).write_bytes(b"damaged")
    before = tiny.files(parent)
    with pytest.raises(SystemExit, match="2"):
        fork(parent)
    assert "state-000002.pt is missing, truncated or damaged" in capsys.readouterr().err
    assert tiny.files(parent) == before


def test_a_fork_that_has_moved_with_its_parent_continues_and_is_repeated(parent, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    fork(parent.rename(home / "parent"), "--steps 42")
    home = home.rename(tmp_path / "moved")
    main(["--config", str(home / "fork"), "--out", str(home / "again")])
    assert tiny.texts(home / "again") == tiny.texts(home / "fork")
    out = fork((home / "parent").rename(home / "renamed"), "--steps 44")
    assert tiny.record(out)["completed_steps"] == 44
    assert tiny.record(out)["parent"]["folder"] == "../renamed"


def test_another_run_in_the_parents_place_is_not_the_parent(parent, capsys):
    fork(parent, "--steps 42 --lr 0.1")
    shutil.rmtree(parent)
    tiny.run(parent, steps=40, seeds=2, lr=0.01)
    with pytest.raises(SystemExit, match="2"):
        fork(parent, "--steps 44 --lr 0.1")
    assert "a fork of another run" in capsys.readouterr().err


def test_a_fork_is_not_repeated_from_a_later_checkpoint(parent, capsys):
    out = fork(parent, "--steps 44")
    tiny.run(parent, steps=42, seeds=2)
    with pytest.raises(SystemExit, match="2"):
        main(["--config", str(out), "--out", str(parent.parent / "again")])
    assert "started at step 40" in capsys.readouterr().err


def test_no_spoiled_entry_of_config_json_ends_in_a_traceback(parent, monkeypatch):
    out = fork(parent, "--steps 40")
    whole, path = tiny.record(out), out / "config.json"
    monkeypatch.setattr(Job, "_train", lambda *_: iter(()))
    monkeypatch.setattr("full.train.print_summary", lambda job: None)
    for wrong in (None, "text"):
        spoiled = [whole | {key: wrong} for key in whole]
        spoiled += [whole | {"parent": whole["parent"] | {key: wrong}} for key in whole["parent"]]
        for record in spoiled:
            path.write_text(json.dumps(record))
            for words in (["--fork", str(parent)], ["--config", str(out)]):
                try:
                    main([*words, "--out", str(out)])
                except SystemExit as stop:
                    assert stop.code == 2, record


def test_a_fork_keeps_the_units_of_q(tmp_path, capsys):
    parent = tiny.run(tmp_path / "parent", algorithm="xqc", steps=2, task="Pendulum-v1")
    with pytest.raises(SystemExit, match="2"):
        fork(parent, "--no-reward-scaling")
    assert "cannot change --reward-scaling" in capsys.readouterr().err


@pytest.mark.slow
def test_its_config_repeats_it_as_a_fork(parent):
    out = fork(parent, "--steps 60 --lr 0.1")
    main(["--config", str(out), "--out", str(parent.parent / "again")])
    assert tiny.texts(parent.parent / "again") == tiny.texts(out)


def test_a_setting_whose_time_is_over_is_warned_of(tmp_path, capsys):
    primed = tiny.run(tmp_path / "primed", steps=20, prime_updates=2)
    fork(primed, "--steps 24 --initial-temperature 0.1 --cloning 1")
    said = capsys.readouterr().err
    assert "--initial-temperature does nothing" in said and "--cloning does nothing" in said


def test_a_fork_with_a_lower_discount_does_not_call_its_parent_diverged(tmp_path, capsys):
    primed = {"prime_updates": 400, "lr": 0.01, "tau": 1, "discount": 0.999}
    parent = tiny.run(tmp_path / "parent", steps=24, **primed)
    out = fork(parent, "--steps 26 --discount 0.1 --tau 0.001 --lr 1e-9")
    rows = score(load(out)).train
    assert rows["q_mean"].max() > 3  # with a discount of 0.1, Q could not be above 3
    assert (rows["bound"] > 1000).all()
    assert "Q diverged" not in "".join(capsys.readouterr())


def test_a_report_marks_the_start_of_a_fork(parent):
    panel, *_ = figures.curves(score(load(fork(parent))), "return").axes
    (mark,) = [line for line in panel.lines if line.get_gid() == "start of the fork"]
    assert mark.get_xdata()[0] == 40


def test_a_recording_cannot_be_forked(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--fork", "recorded:dog-run-start", "--out", str(tmp_path / "new")])
    assert "--fork needs a checkpoint" in capsys.readouterr().err
