"""The recorded runs that ship with the package, and what they earned."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from full.reports.tables import read_table
from mvp.lab.storage.files import read_json

SHELF = Path(__file__).parent.parent / "recorded"


def earnings(folders: Iterable[Path]) -> str:
    """Each seed's last evaluation in these run folders. Their mean could be far from every one."""
    rows = pd.concat(
        read_table(folder / "eval.csv", read_json(folder / "config.json")["seeds"])
        for folder in folders
    )
    last = rows.groupby("seed")["return"].last()
    return ", ".join(f"seed {seed} earned {earned:.0f}" for seed, earned in last.items())
