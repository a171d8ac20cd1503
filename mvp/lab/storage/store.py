"""Finished runs, kept under a key made of all that decides their result."""

from pathlib import Path
from typing import Any

import pandas as pd

from mvp.lab.commands.console import warn
from mvp.lab.commands.naming import digest
from mvp.lab.storage.files import read_json, write_json, write_text
from mvp.settings import InputError


class Store:
    """FOLDER/KEY/seed-N.json describes a run, and seed-N.TABLE.csv holds each of its tables."""

    def __init__(self, folder: Path, settings: dict[str, Any], code: str) -> None:
        self.folder = folder / digest(settings, code)
        self._about = {"settings": settings, "code": code}

    def has(self, seed: int) -> bool:
        """Whether the run is finished, and its files are as it left them."""
        if not self._record(seed).exists():
            return False
        try:
            for name, checksum in read_json(self._record(seed))["tables"].items():
                if digest(self._table(seed, name).read_text(encoding="utf-8")) != checksum:
                    raise InputError(f"{self._table(seed, name)} has changed")
        except (InputError, FileNotFoundError, UnicodeDecodeError) as error:
            warn(f"{error}; running that seed again")
            return False
        return True

    def save(self, seed: int, tables: dict[str, pd.DataFrame], facts: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        checksums = {}
        for name, frame in tables.items():
            text = frame.to_csv(index=False, float_format="%.7g", lineterminator="\n")
            write_text(self._table(seed, name), text)
            checksums[name] = digest(text)
        # Written last: this is what marks the run as finished.
        write_json(self._record(seed), {**self._about, "seed": seed, **facts, "tables": checksums})

    def facts(self, seed: int) -> dict[str, Any]:
        return read_json(self._record(seed))

    def table(self, seed: int, name: str) -> pd.DataFrame:
        return pd.read_csv(self._table(seed, name))

    def _record(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}.json"

    def _table(self, seed: int, name: str) -> Path:
        return self.folder / f"seed-{seed}.{name}.csv"
