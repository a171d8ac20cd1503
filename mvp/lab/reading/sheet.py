"""Results CSVs, read strictly: they may have been through a spreadsheet since they were written."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mvp.settings import InputError, require

MOST_FILE_BYTES = 30_000_000
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)"


class Kind(NamedTuple):
    """What the cells of a column may hold."""

    pattern: str
    wanted: str
    dtype: type


Kinds = Mapping[str, Kind]
# Strict, because a spreadsheet's 100.000 or 100,000 could be read in two ways.
WHOLE = Kind(r"\d{1,15}(\.0)?|\d(\.\d+)?e[-+]?(0?\d|1[0-4])", "a whole number, as in 5000", int)
DECIMAL = Kind(rf"{_NUMBER}(e\+?\d\d?|e-\d+)?", "a number with a decimal point, as in 86.8", float)
# What a run measures may have diverged, or may not have been measured yet.
MEASURED = Kind(rf"{_NUMBER}(e[-+]?\d+)?|[-+]?inf|nan|", DECIMAL.wanted, float)
NAME = Kind(r"(?s:.+)", "a name", str)
TEXT = Kind(r"(?s:.*)", "text", str)


class NotResults(InputError):
    """The file does not have the columns of a table of results."""

    def __init__(self, file: Path, cause: str) -> None:
        super().__init__(f"{file} {cause}")
        self.cause = cause


@dataclass(frozen=True)
class Sheet:
    """A CSV file as text. `rows` holds its cells by line number, without the empty rows."""

    file: Path
    header: list[str]
    rows: dict[int, list[str]]
    header_line: int
    written: list[str]  # the header in its own letter case

    @classmethod
    def read(cls, file: Path, limited: bool = True) -> "Sheet":
        if limited:
            require_size(file)
        try:
            text = file.read_text(encoding="utf-8-sig")
            separator = max(",;\t", key=lambda mark: _cells_a_line(text, mark))
            reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
            lines = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        except (UnicodeDecodeError, csv.Error) as error:
            raise NotResults(file, f"cannot be read ({error}): save it as UTF-8 CSV") from error
        filled = [_names_in(row) for _, row in lines[:5]]
        at = filled.index(max(filled)) if lines else 0
        number, header = lines[at] if lines else (1, [])
        written = [name.strip() for name in header]
        return cls(file, [*map(str.lower, written)], dict(lines[at + 1 :]), number, written)

    def as_written(self, ours: Collection[str]) -> "Sheet":
        """With the names of a user's own columns in the letter case that they were given."""
        recased = set(ours) - set(self.written)
        header = [name.lower() if name.lower() in recased else name for name in self.written]
        return replace(self, header=header)

    def where(self, name: str, values: Collection[str]) -> "Sheet":
        """The rows that hold one of these values in this column, in any letter case."""
        cells = self.table({name: NAME})[name]
        there = [value for value in values if value in set(cells.str.lower())]
        if not there:
            raise NotResults(self.file, f"has no row whose {name} is a return, such as avg_return")
        require(len(there) == 1, f"{self.file} has two kinds of return, {' and '.join(there)}")
        kept = cells.index[cells.str.lower() == there[0]]
        return replace(self, rows={line: self.rows[line] for line in kept})

    def table(self, columns: Kinds, optional: Kinds | None = None) -> pd.DataFrame:
        """These columns, and those of the optional ones that it has, indexed by line number."""
        if missing := [name for name in columns if name not in self.header]:
            raise NotResults(
                self.file,
                f"has no column called {' or '.join(missing)}: line {self.header_line} must name "
                "the columns, with commas, semicolons or tabs between",
            )
        require(self.rows, f"{self.file} has no rows of data")
        self._require_even_rows()
        kinds = {**(optional or {}), **columns}
        values = {name: self._column(name, kinds[name]) for name in self.header if name in kinds}
        return pd.DataFrame(values, index=[*self.rows])

    def measurements(self) -> Kinds:
        """Every named column but remarks, for train.csv, to which users add their own."""
        places = enumerate(self.header)
        return {name: MEASURED for place, name in places if name and not self._is_prose(place)}

    def _is_prose(self, place: int) -> bool:
        """Words and no digit. One word among numbers is a slip, and is refused where it stands."""
        if any(re.search(r"\d", row[place]) for row in self.rows.values() if row[place:]):
            return False
        cells = {row[place].strip() for row in self.rows.values() if row[place:]}
        return not all(re.fullmatch(MEASURED.pattern, cell, re.I) for cell in cells)

    def _require_even_rows(self) -> None:
        """A cell too many or too few would move its neighbours into the wrong columns."""
        width = max(place for place, name in enumerate(self.header, 1) if name)
        for line, row in self.rows.items():
            if len(row) < width or (len(row) > len(self.header) and "".join(row[width:]).strip()):
                raise InputError(
                    f"{self.file}, line {line}: {len(row)} cells under {width} column names"
                )

    def _column(self, name: str, kind: Kind) -> list[str] | np.ndarray:
        require(self.header.count(name) == 1, f"{self.file} has two columns called {name}")
        place, fits = self.header.index(name), re.compile(kind.pattern, re.I | re.A).fullmatch
        cells = [row[place].strip() for row in self.rows.values()]
        for line, cell in zip(self.rows, cells, strict=True):
            if not fits(cell) or (kind.dtype is int and float(cell) % 1):
                raise InputError(
                    f"{self.file}, line {line}: {name} is {cell[:40]!r}; it must be {kind.wanted}"
                )
        if kind.dtype is str:
            return cells
        return np.array([cell or "nan" for cell in cells], float).astype(kind.dtype)


def _names_in(row: list[str]) -> int:
    """Up to 3. A title has fewer filled cells than the header, and a row of numbers names none."""
    cells = [cell.strip() for cell in row if cell.strip()]
    numbers = all(re.fullmatch(MEASURED.pattern, cell, re.I) for cell in cells)
    return 0 if numbers else min(len(cells), 3)


def _cells_a_line(text: str, separator: str) -> int:
    """In the second widest of the first lines, since the widest may be a title."""
    counts = sorted(
        line.count(separator) for line in text.lstrip().split("\n", 5)[:5] if line.strip()
    )
    return counts[-2:][0] if counts else 0


def require_size(file: Path) -> None:
    size, limit = file.stat().st_size / 1e6, MOST_FILE_BYTES / 1e6
    require(size <= limit, f"{file} holds {size:,.0f} MB, and the limit is {limit:,.0f} MB")


def refuse_repeats(file: Path, rows: pd.DataFrame, keys: list[str], what: str) -> None:
    for line in rows.index[rows.duplicated(keys)]:
        raise InputError(f"{file}, line {line}: this {what} came before; remove one row")
