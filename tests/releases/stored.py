"""What the tests of earlier releases share. Never make a release's stored.zip again.

It stands for what users hold. It is an archive because some of its paths are too long for a
checkout on Windows.
"""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from mvp import released

HERE = Path(__file__).parent


def unpack(release, folder):
    shutil.unpack_archive(HERE / release / "stored.zip", folder)
    return folder


def as_released(monkeypatch):
    """The learning code counts as a release, also while it is being worked on."""
    current = released.current_list()
    monkeypatch.setattr(released, "released", lambda: current)


def commands(release):
    return (HERE / release / "commands.txt").read_text(encoding="utf-8").splitlines()


def run(line):
    command, *flags = line.split()
    importlib.import_module(command).main(flags)


def assert_kept(new: pd.DataFrame, old: pd.DataFrame):
    """Every column that the release gave has the same values, but for rounding."""
    for name, values in old.items():
        if pd.api.types.is_numeric_dtype(values):
            np.testing.assert_allclose(new[name], values, rtol=1e-3, atol=1e-5, err_msg=name)
        else:
            assert new[name].tolist() == values.tolist(), name
