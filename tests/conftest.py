import os

import pytest

# Tests run side by side and use small networks, where more threads only get in each other's way.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture
def no_pictures(monkeypatch):
    """Figures are built but not rendered, which takes longer than a tiny run does."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
