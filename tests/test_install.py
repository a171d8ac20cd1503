"""The package as users get it: from what git tracks, in new environments, away from the clone."""

import os
import shutil
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

import pytest

from full.control import DM_CONTROL

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
SWEEP = "mvp.sweep --hidden 8 --replay-ratio 1 2 --reset-every 0 --episodes 30 --seeds 2"
TRAIN = "full.train --preset quick --steps 4400 --eval-episodes 1"


def call(*command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)


def succeed(*command, cwd):
    done = call(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "mes élèves"
    folder.mkdir()
    succeed("git", "clone", ROOT, "clone", cwd=folder)
    yield folder
    shutil.rmtree(folder)


def new_python(home):
    venv.create(home / "env", with_pip=True)
    # The torch that runs the tests, because the newest may be a download of gigabytes.
    (home / "constraints.txt").write_text(f"torch=={version('torch').partition('+')[0]}\n")
    return home / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"


def install(python, requirement, home):
    succeed(python, "-m", "pip", "install", "-c", "constraints.txt", requirement, cwd=home)


def install_full(python, requirement, home):
    install(python, requirement, home)
    if sys.version_info >= (3, 13):
        succeed(python, "-m", "pip", "install", "--no-deps", DM_CONTROL, "dm-env", cwd=home)


def assert_both_commands_run(*start, cwd):
    succeed(*start, *SWEEP.split(), cwd=cwd)
    succeed(*start, *TRAIN.split(), cwd=cwd)
    assert len(list(cwd.glob("runs/**/scores.csv"))) == len(list(cwd.glob("runs/**/eval.csv"))) == 1


def test_a_wheel_without_and_with_the_extra(home):
    succeed(sys.executable, "-m", "build", "--wheel", "-o", home, "clone", cwd=home)
    shutil.rmtree(home / "clone")
    python, wheel = new_python(home), next(home.glob("*.whl"))
    install(python, wheel, home)
    succeed(python, "-m", *SWEEP.split(), cwd=home)
    refused = call(python, "-m", *TRAIN.split(), cwd=home)
    assert refused.returncode == 2
    assert "[full]" in refused.stderr
    assert "Traceback" not in refused.stderr
    install_full(python, f"{wheel}[full]", home)
    assert_both_commands_run(python, "-m", cwd=home)


def test_a_git_url(home):
    python = new_python(home)
    url = ROOT.as_uri().replace("file://", "git+file://localhost")  # older pips insist on a host
    install_full(python, f"primacy-lab[full] @ {url}", home)
    assert_both_commands_run(python, "-m", cwd=home)


def test_run_py_sets_itself_up(home):
    assert_both_commands_run(sys.executable, "run.py", cwd=home / "clone")
    assert not list((home / "clone" / ".venv").glob("**/labmaze"))
