"""What a run writes as it trains: its CSV files, their copy for TensorBoard, and any alarm."""

import io
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from full.config import Config
from full.diagnosis import findings, q_bound, with_horizons
from mvp.lab.commands.console import warn
from mvp.lab.commands.naming import describe
from mvp.lab.storage.files import write_text
from mvp.lab.storage.records import Record

EVENTS = "events"  # TensorBoard's folder
SUFFIX = ".primacy-lab"  # marks the event files that may be replaced
AXES = ("seed", "env_step")
GROWTH = 1.02


class Table:
    """Rows of numbers. Checkpoints hold its text, so a resumed run loses and doubles no row."""

    def __init__(self, path: Path, text: str = "") -> None:
        header, *self._lines = text.splitlines() or [""]
        self._columns = header.split(",") if header else []
        self.path, self.written, self._warned = path, False, False
        # How many lines the file held, and its size and time, when this last wrote it.
        self._left: tuple[int, tuple[int, int] | None] | None = None

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, row: Mapping[str, Any]) -> None:
        if new := [name for name in row if name not in self._columns]:
            self._columns += new
            self._lines, self._left = [line + "," * len(new) for line in self._lines], None
        values = (row.get(name, "") for name in self._columns)
        self._lines.append(",".join(f"{v:.9g}" if isinstance(v, float) else str(v) for v in values))
        self.written = False

    def text(self, start: int = 0) -> str:
        lines = self._lines[start:]
        return "\n".join([",".join(self._columns), *lines, ""]) if lines else ""

    def frame(self, start: int = 0) -> pd.DataFrame:
        """The rows from this one on, as a reader of the file gets them."""
        text = self.text(start)
        return pd.read_csv(io.StringIO(text)) if text else pd.DataFrame()

    def write(self) -> None:
        if self.written:
            return
        try:
            self._write()
            self.written, self._left = True, (len(self), self._stamp()) if self._lines else None
        except PermissionError:  # as on Windows, while a spreadsheet has the file open
            if not self._warned:
                warn(f"{self.path} is open in another program; its rows will be written later")
            self._warned = True

    def _write(self) -> None:
        if not self._lines:
            self.path.unlink(missing_ok=True)
        elif not self._left or self._left[1] != self._stamp():  # another program may have saved it
            write_text(self.path, self.text())
        else:
            self._append("\n".join([*self._lines[self._left[0] :], ""]).encode())

    def _append(self, data: bytes) -> None:
        """Only whole rows stay, even if the disk fills."""
        with self.path.open("ab", buffering=0) as file:
            end = file.tell()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError as error:
                file.truncate(end)
                error.filename = str(self.path)
                raise

    def _stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_size, status.st_mtime_ns)


class Board:
    """A copy of the CSVs for TensorBoard, with one of its runs for each seed.

    It starts afresh in each process, from the checkpoint's rows, so no point is lost or doubled.
    """

    def __init__(self, folder: Path, prime_updates: int) -> None:
        self.folder, self.prime_updates = folder / EVENTS, prime_updates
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


class Monitor:
    """Follows the rows as they are written, to warn of divergence and to feed TensorBoard."""

    def __init__(
        self, folder: Path, config: Config, tensorboard: bool, advise: bool = True
    ) -> None:
        self._folder, self._settings, self._advise = folder, describe(config), advise
        self._board = Board(folder, config.prime_updates) if tensorboard else None
        self.record: Record = {"settings": self._settings}  # a fork's also has its parent
        self._warned: set[object] = set()
        self._copied, self._judged = Counter[str](), 0  # rows

    def __call__(self, name: str, table: Table) -> None:
        if self._board:
            self.copy_to_board(name, table.frame(start=self._copied[name]))
            self._copied[name] = len(table)
        # A diagnosis reads every row. In a long run it waits for a share of new ones, or the time
        # spent on it would grow with the square of the run's length.
        if name == "train" and len(table) >= GROWTH * self._judged:
            self._warn_of_divergence(with_horizons(table.frame(), self.record))
            self._judged = len(table)

    def copy_to_board(self, name: str, rows: pd.DataFrame) -> None:
        if self._board:
            self._board.copy(name, rows)

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _warn_of_divergence(self, rows: pd.DataFrame) -> None:
        """The first seed gets the whole message, and the others are only named."""
        others = []
        for seed, own in rows[~rows["seed"].isin(self._warned)].groupby("seed"):
            if message := self._alarm(own):
                if self._warned:
                    others.append(f"seed {seed}")
                else:
                    warn(f"seed {seed} of {self._folder}: {message}")
                self._warned.add(seed)
        if others:
            warn(f"{self._folder}: Q is also impossible in {', '.join(others)}")

    def _alarm(self, rows: pd.DataFrame) -> str | None:
        found = findings(rows, self._settings)[0]
        if found.kind in ("diverged", "overestimated"):
            text = f"{found.verdict} {found.evidence}"
            return f"{text} {found.advice}" if self._advise else text
        # A run that earns much can pass the bound long before it doubles it.
        last, bound = rows.iloc[-1], q_bound(rows, self._settings).iloc[-1]
        if last["q_mean"] > bound:
            return (
                f"Mean Q is {last['q_mean']:,.1f} at step {last['env_step']:,.0f}, and no policy "
                f"can earn more than {bound:,.1f}. If it goes on growing, it is diverging."
            )
        return None
