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

    def add(self, row: Mapping[str, Any]) -> None:
        if new := [name for name in row if name not in self._columns]:
            self._columns += new
            self._lines = [line + "," * len(new) for line in self._lines]
        values = (row.get(name, "") for name in self._columns)
        self._lines.append(",".join(f"{v:.9g}" if isinstance(v, float) else str(v) for v in values))
        self.written = False

    def text(self) -> str:
        return "\n".join([",".join(self._columns), *self._lines, ""]) if self._lines else ""

    def frame(self) -> pd.DataFrame:
        """The rows as a reader of the file gets them."""
        return pd.read_csv(io.StringIO(self.text())) if self._lines else pd.DataFrame()

    def write(self) -> None:
        if self.written:
            return
        try:
            if self._lines:
                write_text(self.path, self.text())
            else:
                self.path.unlink(missing_ok=True)
            self.written = True
        except PermissionError:  # as on Windows, while a spreadsheet has the file open
            if not self._warned:
                warn(f"{self.path} is open in another program; its rows will be written later")
            self._warned = True
