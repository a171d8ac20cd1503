"""CSV files, read strictly: a spreadsheet may have saved them since they were written."""

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mvp.settings import InputError, require

FIRST_LINES = 5  # the names of the columns are in one of these, not counting empty lines

# What the cells of a column must hold, in the words of the error for a cell that does not.
WHOLE = "a whole number, as in 5000"
DECIMAL = "a finite number with a decimal point, as in 86.8"
MEASURED = "a number with a decimal point, as in 86.8"  # or nan or inf; or empty, if not measured
NAME = "a name"
TEXT = "text"


class NotResults(InputError):
    """The file is not a table of results."""

    def __init__(self, file: Path, cause: str) -> None:
        super().__init__(f"{file} {cause}")
        self.cause = cause


@dataclass(frozen=True)
class Sheet:
    """A CSV file as text. `cells` is indexed by line number, and has no empty rows."""

    file: Path
    header: list[str]
    header_line: int
    cells: pd.DataFrame

    @classmethod
    def read(cls, file: Path) -> "Sheet":
        cells = _cells(file)
        # A title has fewer words than the header, and a row of numbers has none.
        first = cells.head(FIRST_LINES).fillna("").T
        has_words = ~first.apply(_is_number).all()
        words = (first != "").sum().clip(upper=3) * has_words
        line = words.index.tolist()[words.argmax()]
        return cls(file, cells.loc[line, :].dropna().tolist(), line, cells.loc[line + 1 :])

    def places(self, name: str) -> list[int]:
        """The columns that have this name, in any letter case."""
        return [at for at, own in enumerate(self.header) if own.lower() == name.lower()]

    def only(self, rows: pd.Series) -> "Sheet":
        return replace(self, cells=self.cells[rows])

    def table(
        self, columns: Mapping[str, str], optional: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """Returns these columns, and the optional ones that it has. Each maps a name to a kind."""
        if missing := [name for name in columns if not self.places(name)]:
            raise NotResults(
                self.file,
                f"has no column called {' or '.join(missing)}: line {self.header_line} must name "
                "the columns, with commas, semicolons or tabs between",
            )
        if self.cells.empty:
            raise NotResults(self.file, "has no rows of data")
        self._require_even_rows()
        kinds = {**(optional or {}), **columns}
        names = sorted(filter(self.places, kinds), key=self.places)
        return pd.DataFrame({name: self.column(name, kinds[name]) for name in names})

    def measurements(self, known: Collection[str] = ()) -> dict[str, str]:
        """The kinds of all columns but the `known` ones and remarks, as users add their own."""
        kinds = {}
        for place, name in enumerate(self.header):
            cells = self.cells[place].dropna()
            # One word among numbers is a slip, and `column` refuses it.
            numeric = any(re.search(r"\d", cell) for cell in cells) or _is_number(cells).all()
            recased = name.lower() in known and name.lower() not in self.header
            if name and name not in known and not recased and numeric:
                kinds[name] = MEASURED
        return kinds

    def column(self, name: str, kind: str) -> pd.Series:
        """Returns a column's values, or refuses the first cell that is not of this kind."""
        places = [at for at, own in enumerate(self.header) if own == name] or self.places(name)
        cells, *others = (self.cells[place].fillna("") for place in places)
        agree = all(other.str.lower().equals(cells.str.lower()) for other in others)
        require(agree, f"{self.file} has two columns called {name}")
        if kind in (NAME, TEXT):
            values, fits = cells, (cells != "") | (kind == TEXT)
        else:
            values = pd.to_numeric(cells, errors="coerce").astype(float)
            fits = values.abs() < float("inf")
        if kind == MEASURED and not fits.all():
            fits = _is_number(cells)
        if kind == WHOLE:  # in some countries, 100.000 means 100,000
            fits = values.between(0, 1e15) & (values % 1 == 0) & ~cells.str.contains(r"\.\d{3}$")
        for line, cell in cells[~fits].items():
            raise InputError(
                f"{self.file}, line {line}: {name} is {cell[:40]!r}; it must be {kind}"
            )
        return values.astype(int) if kind == WHOLE else values

    def _require_even_rows(self) -> None:
        """A cell too many or too few would move its neighbours into the wrong columns."""
        width = max(place for place, name in enumerate(self.header, 1) if name)
        counts = self.cells.count(axis=1)
        filled_beyond = (self.cells.iloc[:, width:].fillna("") != "").any(axis=1)
        too_long = (counts > len(self.header)) & filled_beyond
        for line, count in counts[(counts < width) | too_long].items():
            raise InputError(f"{self.file}, line {line}: {count} cells under {width} column names")


def _cells(file: Path) -> pd.DataFrame:
    """Returns the file's cells as text. A row that ends early has NaN in the other cells."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        lines = [line for line in text.splitlines() if line.strip()][:FIRST_LINES] or [""]
        counts = {mark: sorted(line.count(mark) for line in lines) for mark in ",;\t"}
        # The second widest line decides, because the widest may be a title.
        separator = max(counts, key=lambda mark: counts[mark][-2:][0])
        cells = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(counts[separator][-1] + FIRST_LINES),
            dtype=object,
            keep_default_na=False,
            skip_blank_lines=False,
            engine="python",  # the other engine does not tell a missing cell from an empty one
        )
    except (UnicodeDecodeError, pd.errors.ParserError) as error:
        raise NotResults(file, f"cannot be read ({error}): save it as UTF-8 CSV") from error
    cells = cells.set_axis(cells.index + 1).map(str.strip, na_action="ignore")
    filled = (cells.fillna("") != "").any(axis=1)
    if not filled.any():
        raise NotResults(file, "is empty")
    return cells[filled]


def _is_number(cells: pd.Series) -> pd.Series:
    """Whether each cell holds a number, nan, or nothing."""
    return pd.to_numeric(cells, errors="coerce").notna() | cells.str.fullmatch("(?i)([-+]?nan)?")


def refuse_repeats(file: Path, rows: pd.DataFrame, keys: list[str], what: str) -> None:
    for line in rows.index[rows.duplicated(keys)]:
        raise InputError(f"{file}, line {line}: this {what} came before; remove one row")
