"""A CSV file that grows while a run goes on."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mvp.lab.commands.console import warn
from mvp.lab.storage.files import write_text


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
