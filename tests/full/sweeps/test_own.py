"""A user's own sweeps."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from full import runner, sweep
from full.config import Config
from full.stored import load
from full.sweeps import driver, local
from mvp.lab.grid import grid
from mvp.lab.reports import plots
from mvp.settings import InputError
from tests.full import tiny

SMALL = "--task Pendulum-v1 --hidden 4 --batch-size 4 --steps 12 --warmup-steps 8 --episode-steps 4"


@pytest.fixture(autouse=True)
def quickly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.skip_figure(monkeypatch)
    monkeypatch.setattr(plots, "save", lambda _, path: path.touch())


@pytest.fixture
def arms(monkeypatch):
    """Of a command line, which is not run."""

    def planned(flags):
        found = []
        with monkeypatch.context() as patch:
            patch.setattr(driver, "print_settings", lambda _, __, plan, ___: found.append(plan))
            patch.setattr(local, "dry_run", lambda *_: None)
            sweep.main([*flags.split(), "--dry-run"])
        return dict(found[0].arms)

    return planned


def test_lists_make_arms_whose_labels_show_only_what_differs(arms):
    found = arms("--preset quick --lr 1e-3 3e-4 --ofn --no-ofn --tau 0.5 --hidden 8,8")
    assert {label: (one.ofn, one.lr, one.tau, one.hidden) for label, one in found.items()} == {
        f"{word} lr={lr}": (ofn, lr, 0.5, (8, 8))
        for word, ofn in [("no-ofn", False), ("ofn", True)]
        for lr in (0.001, 0.0003)
    }


def test_lists_on_a_named_experiment(arms):
    assert [*arms("td3 --size tiny --lr 0.1 0.2")][:3] == [
        *("TD3, lr=0.1", "TD3, lr=0.2", "TD3 primed, lr=0.1")
    ]


def test_an_override_that_all_arms_share_stays_out_of_their_labels(arms):
    assert [*arms("td3 --size tiny --tau 1")] == ["TD3", "TD3 primed", "TD3 + OFN primed"]


def test_each_algorithm_has_its_own_defaults_and_its_own_flags(arms):
    found = arms("--algorithm sac xqc --policy-delay 1 2")
    assert {label: (one.ofn, one.replay_ratio) for label, one in found.items()} == {
        "sac, replay-ratio=1 ofn": (True, 1),
        "xqc, replay-ratio=2 no-ofn policy-delay=1": (False, 2),
        "xqc, replay-ratio=2 no-ofn policy-delay=2": (False, 2),
    }


def test_an_algorithm_is_not_taken_for_the_experiment_of_its_name(arms):
    found = arms("--algorithm sac td3")
    assert {label: one.algorithm for label, one in found.items()} == {
        "sac, ofn": "sac",
        "td3, no-ofn": "td3",
    }
    assert [*arms("--algorithm sac td3 --no-ofn --lr 0.1")] == ["sac", "td3"]
    assert {one.algorithm for one in arms("td3 --size tiny").values()} == {"td3"}


def test_a_list_that_cannot_act_in_an_arm_does_not_repeat_it(arms):
    found = arms("--reset-every-steps 0 50 --reset-scope actor critic")
    assert len(found) == 3 and "reset-every-steps=0" in found


def test_an_experiment_in_a_file(arms):
    Path("mine.py").write_text(
        "from full.config import Config\n"
        "NAMED = {'Ours': Config(lr=0.5), 'Theirs': Config()}\n"
        "LISTED = [Config(tau=0.5, lr=lr) for lr in (1, 2)]\n"
        "MIXED = [Config(lr=1, ofn=False), Config(algorithm='td3')]\n"
        "APART = [Config(lr=1, task='dog-run'), Config(lr=2)]\n"
        "def sized(size): return {size: Config()}\n"
    )
    assert [*arms("mine.py:NAMED --steps 50")] == ["Ours", "Theirs"]
    assert [*arms("mine.py:LISTED")] == ["lr=1", "lr=2"]
    assert [*arms("mine.py:MIXED")] == ["sac, lr=1", "td3, lr=0.0003"]
    assert [*arms("mine.py:APART")] == ["lr=1", "lr=2"]
    assert [*arms("mine.py:sized --size tiny --tau 1 0.5")] == ["tiny, tau=1", "tiny, tau=0.5"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--lr 0.1", "name an experiment"),
        ("--lr 0.1 -1", "--lr must be above 0"),
        ("--steps 10 20", "--steps takes one value"),
        ("--lr 1 2 --size tiny", "--size needs a named"),
        ("td3 --preset quick", "leave out --preset"),
        ("absent.py:X", "no file absent.py"),
        ("--lr 1 2 --baseline lr=3", "--baseline: no method is"),
        ("--lr 1 2 --against ratio", "--against: no run has"),
        ("--lr 1 2 --order lr=3", "the nearest are lr="),
        (
            " ".join(f"--{x} 1 2 3 4 5 6 7" for x in ("lr", "utd", "critics", "n-step")),
            "2,401 arms",
        ),
    ],
)
def test_refusals(capsys, flags, cause):
    with pytest.raises(SystemExit, match="2"):
        sweep.main(flags.split())
    assert cause in capsys.readouterr().err and not Path("runs").exists()


@pytest.mark.slow
def test_it_runs_widens_repeats_from_its_config_and_is_reported_in_its_own_colours(capsys):
    flags = f"{SMALL} --eval-episodes 1 --seeds 1 --workers 1 --out o".split()
    sweep.main([*flags, "--lr", "0.1", "0.2"])
    sweep.main([*flags, "--lr", "0.3", "0.2", "0.1", "--rename", "lr=0.3", "Big & bold"])
    assert capsys.readouterr().out.count("is complete") == 2
    scores = pd.read_csv("o/scores.csv")
    assert scores["method"].tolist() == ["Big & bold", "lr=0.2", "lr=0.1"]
    assert "Big \\& bold & " in Path("o/scores.tex").read_text()
    assert dict(load("o").runs[["method", "colour"]].values) == {
        "lr=0.3": 0,
        "lr=0.2": 1,
        "lr=0.1": 2,
    }
    sweep.main(["--config", "o/config.json", "--workers", "1", "--out", "again"])
    assert pd.read_csv("again/scores.csv")["q_mean"].equals(scores["q_mean"])
    sweep.main(["--config", "o", "--status"])
    assert "3 finished" in capsys.readouterr().out
    sweep.main([*flags, "--lr", "0.1", "0.2", "--tau", "0.5"])  # another grid in the same folder
    assert sum("tau=0.5" in method for method in load("o").runs["method"]) == 2


@pytest.mark.slow
def test_from_python():
    configs = grid(tiny.config(steps=24), lr=[0.1, 0.2])
    results = runner.sweep(configs, "o", range(4, 6), workers=1)
    assert [label for label, _ in results.arms] == ["lr=0.1", "lr=0.2"]
    alone = runner.train(configs[1], "alone", [4, 5]).table("train")
    assert results.tables["train"].query("arm == 1")["q_mean"].tolist() == alone["q_mean"].tolist()
    assert Path("o/curves.png").exists() and runner.sweep(configs, "o", status=True) is None
    shutil.rmtree("o")
    twins = [Config(diagnostics=(lambda *_: {},)), Config(diagnostics=(lambda *_: {"x": 1},))]
    for wrong, cause in [(twins, "the same name"), ([1], "must be a list")]:
        with pytest.raises(InputError, match=cause):
            runner.sweep(wrong, "o")
    with pytest.raises(InputError, match="executor"):
        runner.sweep(configs, "o", executer="slurm")
