"""The recorded runs that ship with the package, and what they earned."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from full.reports.tables import read_table
from mvp.lab.storage.files import read_json

SHELF = Path(__file__).parent.parent / "recorded"


def last_evaluations(folders: Iterable[Path]) -> pd.DataFrame:
    """One row for each seed of these run folders."""
    rows = pd.concat(
        read_table(folder / "eval.csv", read_json(folder / "config.json")["seeds"])
        for folder in folders
    )
    return rows.groupby("seed").tail(1)
