"""Someone else's folder chooses no code to run, and a folder gives away no path."""

import json
import shutil
import socket
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from full import sweep, train, watch
from full.stored import load_agent
from mvp import prime
from mvp import sweep as lake
from mvp.plugins import _LOADED, located, relative
from mvp.settings import InputError
from tests.full import tiny

SHORT = {"task": "Pendulum-v1", "steps": 2, "episode_steps": 2}
CODE = """
import pathlib, gymnasium as gym
pathlib.Path("IMPORTED").touch()
gym.register("Theirs-v0", "gymnasium.envs.classic_control:PendulumEnv")
def column(run, batch): return {}
"""
PLUGIN, TASK = {"diagnostics": "theirs.py:column"}, {"task": "theirs:Theirs-v0"}


def forget():
    gym.registry.pop("Theirs-v0", None)
    sys.modules.pop("theirs", None)
    _LOADED.pop(Path("theirs.py").resolve(), None)
    Path("IMPORTED").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("theirs.py").write_text(CODE)
    yield
    forget()


def refusal(capsys, command, flags):
    with pytest.raises(SystemExit, match="2"):
        command.main(flags.split())
    assert not Path("IMPORTED").exists()
    return capsys.readouterr().err


def their_file(**entries):
    Path("got").mkdir()
    Path("got/config.json").write_text(json.dumps({"format": 1, **entries}))


@pytest.mark.parametrize("own", [PLUGIN, TASK], ids=str)
def test_a_users_own_folder_is_repeated_and_a_copy_needs_approval(own, capsys):
    shutil.copytree(tiny.run(Path("mine"), **SHORT | own), "got")
    forget()
    for command, flags in [
        (train, "--config got --out new"),
        (train, "--fork got --out new"),
        (sweep, "--config got --status"),
        (sweep, "--fork got --lr 0.1 0.2 --dry-run"),
    ]:
        assert "--trust" in refusal(capsys, command, flags)
    ((name, value),) = own.items()
    for at, flags in enumerate(["mine", "got --trust", f"got --{name} {value}"]):
        train.main(f"--config {flags} --out new{at}".split())
        assert tiny.texts(Path(f"new{at}")) == tiny.texts(Path("mine"))
        forget()


@pytest.mark.parametrize(
    ("command", "entries"),
    [
        (train, {"settings": {"algorithm": "theirs.py"}}),
        (train, {"settings": {"encoder": "theirs.py:not a name"}}),
        (train, {"settings": {"schedules": ["theirs.py:column@at=1"]}}),
        (train, {"settings": {"switch_to": "theirs:Theirs-v0", "switch_at": 1}}),
        (train, {"settings": {"sampler": "a.py:f"}, "plugins": {"a.py": "../theirs.py"}}),
        (sweep, {"settings": {"name": "theirs.py:METHODS"}}),
        (sweep, {"settings": {"task": ["Pendulum-v1", "theirs:Theirs-v0"]}}),
        (lake, {"grid": [{"diagnostics": ["theirs.py:column"]}]}),
        (prime, {"variants": {"plain": {"sampler": "theirs.py:column"}}}),
    ],
)
def test_no_command_runs_a_stored_name(command, entries, capsys):
    their_file(command=command.__name__, **entries)
    assert "would run the code in" in refusal(capsys, command, "--config got")


@pytest.mark.parametrize("flag", [{"out": "elsewhere"}, {"sbatch": ["wrap=date"]}, {"trust": True}])
def test_a_config_json_sets_no_flag_of_the_command(flag, capsys):
    their_file(command="full.sweep", settings=flag)
    assert f"sets --{next(iter(flag))}" in refusal(capsys, sweep, "--config got")


@pytest.mark.parametrize("own", [TASK, {"switch_to": TASK["task"], "switch_at": 1}], ids=str)
def test_an_agents_task_is_imported_only_if_the_user_names_it(own, capsys):
    tiny.run(Path("got"), **SHORT | own | {"steps": 4})
    forget()
    with pytest.raises(InputError, match="task='theirs:Theirs-v0'"):
        load_agent("got")
    assert "--task theirs:Theirs-v0" in refusal(capsys, watch, "got")
    assert load_agent("got", task=TASK["task"]).steps == 4


def test_what_is_stored_names_no_home_folder_and_no_host(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    tiny.run(tmp_path / "a", **SHORT, diagnostics=f"{tmp_path}/theirs.py:column")
    flags = f"--fork {tmp_path}/a --steps 4 --lr 0.1 0.2 --seeds 1 --workers 1 --out {tmp_path}/b"
    sweep.main(flags.split())
    for path, content in tiny.files(tmp_path).items():
        assert bytes(tmp_path) not in content, path
        assert path.suffix == ".pt" or f" {socket.gethostname()}".encode() not in content, path


def test_a_path_from_outside_the_home_folder_does_not_spell_it_out(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "student"))
    file = tmp_path / "student/code/mine.py"
    for folder, stored in [("scratch", "~/code/mine.py"), ("student/run", "../code/mine.py")]:
        assert relative(file, tmp_path / folder) == stored
        assert located(stored, tmp_path / folder) == file
