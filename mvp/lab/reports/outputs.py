"""The summary files of a command whose runs are kept in a store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mvp.lab.commands.console import say
from mvp.lab.reports import plots, typeset
from mvp.lab.storage.files import write_csv, write_json


def publish(
    folder: Path,
    before: Mapping[str, Any] | None,
    about: dict[str, Any],
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[str, Figure],
    width: float = 0,
    scores: tuple[pd.DataFrame, str] | None = None,
) -> None:
    """Write CSVs, figures and config.json; and remove the summaries of the grid `before`.

    With a `width` the figures are also written as PDF. `scores` is a table and its caption.
    """
    files = [*(f"{name}.csv" for name in tables), *(f"{name}.png" for name in figures)]
    files += [f"{name}.pdf" for name in figures if width] + [*typeset.TABLE_FILES] * bool(scores)
    stale = set((before or {}).get("files", ())) - set(files)
    for path in folder.iterdir():
        if path.name in stale:
            path.unlink()
    # While the tables change it names no settings, so that a failure cannot pair the wrong ones.
    write_json(folder / "config.json", {"command": about["command"], "files": files})
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    if scores:
        typeset.write_tables(folder, *scores)
    write_json(folder / "config.json", about | {"files": files})
    for name, figure in figures.items():
        plots.save(figure, folder / f"{name}.png")
        if width:
            typeset.save_pdf(figure, folder / f"{name}.pdf", width)
    say(f"\nFiles are in {folder}: {', '.join(files)}")
