import os
import tempfile

import pytest

# Tests run side by side and use small networks, where more threads only get in each other's way.
os.environ["OMP_NUM_THREADS"] = "1"
# The package remembers the user's own folders there. Python deletes this one as it exits.
HOME = tempfile.TemporaryDirectory()
os.environ["PRIMACY_LAB_HOME"] = HOME.name


@pytest.fixture(autouse=True)
def no_pictures(request, monkeypatch):
    """Figures are built but not rendered, which takes longer than a tiny run does."""
    if not any(map(request.node.get_closest_marker, ("pictures", "slow"))):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def warnings_are_new():
    from mvp.lab.commands.console import warn_once  # NumPy must load after the threads are set

    warn_once.cache_clear()
