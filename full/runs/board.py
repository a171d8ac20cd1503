"""A copy of a run's CSVs for TensorBoard: one of its runs for each seed."""

from pathlib import Path
from typing import Any

import pandas as pd

FOLDER = "events"
SUFFIX = ".primacy-lab"  # marks the event files that may be replaced
AXES = ("seed", "env_step")


class Board:
    """Starts afresh in each process, from the checkpoint's rows, so no point is lost or doubled."""

    def __init__(self, folder: Path, prime_updates: int) -> None:
        self.folder, self.prime_updates = folder / FOLDER, prime_updates
        self._writers: dict[int, Any] = {}

    def copy(self, name: str, rows: pd.DataFrame) -> None:
        """`rows` are the new ones of eval.csv or train.csv."""
        for row in rows.to_dict("records"):
            # Priming takes no steps, so its rows are set out by update.
            priming = name == "train" and 0 < row["updates"] < self.prime_updates
            group, step = ("priming", row["updates"]) if priming else (name, row["env_step"])
            for column, value in row.items():
                if column not in AXES:
                    self._writer(row["seed"]).add_scalar(f"{group}/{column}", value, step)
        for writer in self._writers.values():
            writer.flush()

    def close(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def _writer(self, seed: int) -> Any:
        if seed not in self._writers:
            from torch.utils.tensorboard import SummaryWriter

            folder = self.folder / f"seed-{seed}"
            for old in folder.glob(f"*{SUFFIX}"):
                old.unlink()
            # purge_step tells a TensorBoard that is already open to forget the old files too.
            self._writers[seed] = SummaryWriter(str(folder), purge_step=0, filename_suffix=SUFFIX)
        return self._writers[seed]
