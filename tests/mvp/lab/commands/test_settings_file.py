"""--config, in both tiers."""

import json
import shutil
from pathlib import Path

import pytest

from full import train
from mvp import prime, sweep
from mvp.lab.reports import plots
from tests.full import tiny
from tests.releases.stored import unpack

TOML = """# Ünïcode in a comment
task = "Pendulum-v1"
hidden = [4, 4]
batch-size = 4
steps = 2e1
warmup_steps = 10
episode_steps = 4
eval_episodes = 1
utd = 2
ofn = false
reset-at = [12, 14]
diagnostics = "ideas.py:target_gap"
"""


@pytest.fixture(autouse=True)
def beside_some_ideas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.skip_figure(monkeypatch)
    monkeypatch.setattr(plots, "save", lambda _, path: path.touch())
    Path("study").mkdir()
    shutil.copy(tiny.ROOT / "examples/ideas.py", "study")


@pytest.mark.parametrize("saved", [TOML, "\ufeff" + TOML.replace("\n", "\r\n")])
def test_toml_then_flags_then_the_runs_own_file(saved, capsys):
    Path("study/s.toml").write_bytes(saved.encode())
    train.main(["--config", "study/s.toml", "--batch-size", "6", "--first-seed", "3", "--out", "a"])
    settings = tiny.record(Path("a"))["settings"]
    wanted = {"hidden": [4, 4], "batch_size": 6, "steps": 20, "replay_ratio": 2, "ofn": False}
    assert settings.items() >= wanted.items() and settings["reset_at"] == [12, 14]
    train.main(["--config", "a/config.json", "--out", "b"])
    assert (
        tiny.texts(Path("a")) == tiny.texts(Path("b")) and "target_gap" in tiny.texts(Path("b"))[1]
    )
    assert tiny.record(Path("a")) == tiny.record(Path("b"))
    assert "uses the code in study/ideas.py" in capsys.readouterr().out


def test_a_run_of_the_first_release_is_repeated_from_its_file():
    old = unpack("542788f", Path("old")) / "control/primed"
    train.main(["--config", str(old), "--out", "a"])
    ours, theirs = (tiny.table(run, "eval")["return"].tolist() for run in (Path("a"), old))
    assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-5)


@pytest.mark.slow
def test_the_lakes_commands():
    Path("study/s.toml").write_text(
        'hidden = [[4], "4,4"]\nreplay_ratio = 1\nreset_every = [0, 5]\nepisodes = 20\nseeds = 2\n'
        'workers = 1\nschedules = ["ideas.py:jitter@every-episodes=7"]'
    )
    sweep.main(["--config", "study/s.toml", "--out", "a"])
    sweep.main(["--config", "a/config.json", "--workers", "1", "--out", "b"])
    assert len(tiny.record(Path("a"))["grid"]) == 4
    assert Path("a/train.csv").read_text() == Path("b/train.csv").read_text()
    flags = (
        "--variant dropout plain --dropout 0.3 --prime-updates 4 --hidden 4 --samples 9 --seeds 1"
    )
    prime.main([*flags.split(), "--workers", "1", "--out", "c"])
    prime.main(["--config", "c", "--workers", "1", "--out", "d"])
    assert tiny.record(Path("c")) == tiny.record(Path("d"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.toml", "replay_rato = 2", "'replay_rato' is unknown; the nearest are replay_ratio"),
        ("s.toml", "[train]\nlr = 1", "'train' is unknown"),
        ("s.toml", 'lr = "1e-3"', "one number, without quotes"),
        ("s.toml", "lr = true", "one number"),
        ("s.toml", "lr = [1, 2]", "one number"),
        ("s.toml", 'ofn = "false"', "true or false"),
        ("s.toml", "task = 5", "one text"),
        ("s.toml", "algorithm = 5", "--algorithm"),
        ("s.toml", 'out = "runs\\new"', "single quotes"),
        ("s.toml", "diagnostics = [3]", "texts in quotes"),
        ("s.toml", "lr = -1", "--lr must be above 0"),
        ("s.toml", "lr = 0,1", "not valid TOML"),
        ("s.toml", "utd = 1\nreplay-ratio = 2", "in two ways"),
        ("s.toml", "policy_delay = 2", "a setting of td3"),
        ("s.toml", "lr = 1".encode("utf-16"), "save it as UTF-8"),
        ("s.toml", "format = 2", "newer than this release"),
        ("s.json", {"format": 2}, "newer than this release"),
        ("s.json", {"format": 1, "command": "mvp.sweep"}, "is from mvp.sweep"),
        ("s.json", {"format": 1, "command": "full.train", "settings": {"new": 1}}, "newer release"),
        ("s.json", {"lr": 1}, "not written by Primacy Lab"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(capsys, name, content, cause):
    content = json.dumps(content) if isinstance(content, dict) else content
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(SystemExit, match="2"):
        train.main(["--config", name])
    assert cause in capsys.readouterr().err and not Path("runs").exists()
