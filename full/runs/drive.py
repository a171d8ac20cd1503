"""Run a training loop so that it can be stopped at any moment: live CSVs and checkpoints."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from full.runs.checkpoints import Checkpoints
from full.runs.table import Table
from mvp.lab.commands.console import say
from mvp.settings import require

LONGEST_UNSAVED = 600  # seconds
Observer = Callable[[str, Table], None]


class Resumable(Protocol):
    rows: dict[str, list[dict[str, Any]]]  # new rows for each CSV; `drive` takes them

    @property
    def replay(self) -> Any: ...
    def position(self) -> int:
        """A count that only rises, in which `checkpoint_every` is measured."""

    def progress(self) -> float: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def drive(
    folder: Path,
    state: Resumable,
    loop: Callable[[], Iterator[None]],
    checkpoint_every: int,
    observe: Observer = lambda name, table: None,
    inherited: Mapping[str, str] | None = None,
) -> Generator[float, None, None]:
    """Resume, then yield the share done wherever `loop` yields. Closing it saves a checkpoint.

    `observe` gets a table's name and the table: on resuming, and whenever it has grown.
    `inherited` has the text with which each table of a new run starts.
    """
    checkpoints = Checkpoints(folder / "checkpoint")
    saved = checkpoints.load(state.replay)
    if saved:
        state.load_state_dict(saved["run"])
        say(f"Resuming {folder} at {state.progress():.0%}.")
    texts = saved["tables"] if saved else inherited or {}
    tables = {name: Table(folder / f"{name}.csv", texts.get(name, "")) for name in state.rows}

    def save() -> None:
        texts = {name: table.text() for name, table in tables.items()}
        checkpoints.save({"run": state.state_dict(), "tables": texts}, state.replay)

    if not saved:
        save()  # so that rows without a checkpoint always mean that someone has removed it
    for name, table in tables.items():
        table.write()  # rows from after the checkpoint go, since they will be made again
        if len(table):
            observe(name, table)
    mark, saved_at, unsaved = state.position() // checkpoint_every, time.monotonic(), False
    for _ in loop():
        _take_rows(state, tables, observe)
        now = state.position() // checkpoint_every
        unsaved = now == mark and time.monotonic() - saved_at < LONGEST_UNSAVED
        if not unsaved:
            save()
            mark, saved_at = now, time.monotonic()
        try:
            yield state.progress()
        except GeneratorExit:
            if unsaved:
                save()
            raise
    if _take_rows(state, tables, observe) or unsaved:
        save()
    for table in tables.values():
        table.write()
        require(table.written, f"close {table.path} and run this again to write its last rows")


def _take_rows(state: Resumable, tables: dict[str, Table], observe: Observer) -> bool:
    """Move new rows to their files. Says whether there were any."""
    found = any(state.rows.values())
    for name, rows in state.rows.items():
        for row in rows:
            tables[name].add(row)
        if rows:
            tables[name].write()
            rows.clear()
            observe(name, tables[name])
    return found
