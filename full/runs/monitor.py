"""What follows a run's rows as they are written: a warning of divergence, and TensorBoard."""

from collections import Counter
from pathlib import Path

import pandas as pd

from full.config import Config
from full.diagnosis import findings, q_bound
from full.runs.board import Board
from full.runs.table import Table
from mvp.lab.commands.console import warn
from mvp.lab.commands.naming import describe

GROWTH = 1.02


class Monitor:
    def __init__(self, folder: Path, config: Config, tensorboard: bool) -> None:
        self._folder, self._settings = folder, describe(config)
        self._board = Board(folder, config.prime_updates) if tensorboard else None
        self._warned: set[object] = set()
        self._copied, self._judged = Counter[str](), 0  # rows

    def __call__(self, name: str, table: Table) -> None:
        if self._board:
            self.copy_to_board(name, table.frame(start=self._copied[name]))
            self._copied[name] = len(table)
        # A diagnosis reads every row. In a long run it waits for a share of new ones, or the time
        # spent on it would grow with the square of the run's length.
        if name == "train" and len(table) >= GROWTH * self._judged:
            self._warn_of_divergence(table.frame())
            self._judged = len(table)

    def copy_to_board(self, name: str, rows: pd.DataFrame) -> None:
        if self._board:
            self._board.copy(name, rows)

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _warn_of_divergence(self, rows: pd.DataFrame) -> None:
        for seed, own in rows[~rows["seed"].isin(self._warned)].groupby("seed"):
            if message := self._alarm(own):
                warn(f"seed {seed} of {self._folder}: {message}")
                self._warned.add(seed)

    def _alarm(self, rows: pd.DataFrame) -> str | None:
        kind, *sentences = findings(rows, self._settings)[0]
        if kind == "diverged":
            return " ".join(sentences)
        # A run that earns much can pass the bound long before it doubles it.
        last, bound = rows.iloc[-1], q_bound(rows, self._settings).iloc[-1]
        if last["q_mean"] > bound:
            return (
                f"Mean Q is {last['q_mean']:,.1f} at step {last['env_step']:,.0f}, and no policy "
                f"can earn more than {bound:,.1f}. If it goes on growing, it is diverging."
            )
        return None
