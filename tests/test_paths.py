import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Windows allows 259 characters, and pip clones a git URL into a folder that takes 95 or more.
LONGEST = 110


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone")
def test_every_tracked_path_is_short_enough_for_windows():
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True)
    paths = listed.stdout.decode().split("\0")
    assert "run.py" in paths
    assert [path for path in paths if len(path) > LONGEST] == []
