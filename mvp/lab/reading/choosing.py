"""Which runs a report shows, under which names, and in which order."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import pandas as pd

from mvp.lab.commands.naming import text
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.grid import suggest
from mvp.lab.reading.collection import COLUMNS, RUN, Stored, listed
from mvp.settings import require


def where(results: Stored, conditions: Sequence[str]) -> Stored:
    """Each condition is NAME=VALUE. All the names must hold, each with any of its values."""
    if not conditions:
        return results
    runs, wanted = results.runs, defaultdict(set)
    for condition in conditions:
        name, _, value = condition.partition("=")
        require(name and value, f"--where takes NAME=VALUE, as in lr=0.01, not {condition!r}")
        wanted[name.replace("-", "_")].add(_spelling(value))
    for name, values in wanted.items():
        runs = runs[_has(runs, name, values)]
    note = f"--where {' '.join(conditions)} keeps {len(runs):,} of {len(results.runs):,} runs."
    return with_runs(results, runs)._replace(notes=[note, *results.notes])


def only(results: Stored, methods: Collection[str]) -> Stored:
    return with_runs(results, results.runs[results.runs["method"].isin(methods)])


def with_runs(results: Stored, runs: pd.DataFrame) -> Stored:
    """Keeps these rows of `results.runs`, and their rows in every other table."""
    tables = {name: getattr(results, name).merge(runs[RUN], on=RUN) for name in COLUMNS}
    return Stored(runs, notes=results.notes, **tables)


def arranged(results: Stored, flags: FigureFlags) -> Stored:
    """Gives the methods the names and the order that --rename and --order ask for."""
    names = flags.names([*results.runs["method"].unique()])
    place = {old: at for at, old in enumerate(names)}
    tables = {}
    for table in ("runs", *COLUMNS):
        rows = getattr(results, table)
        rows = rows.iloc[rows["method"].map(place).argsort(kind="stable")].reset_index(drop=True)
        tables[table] = rows.assign(method=rows["method"].map(names).astype(str))
    return Stored(notes=results.notes, **tables)


def _has(runs: pd.DataFrame, name: str, values: set[str]) -> pd.Series:
    """A published curve that does not state the setting stays, as something to compare with."""
    known = [*dict.fromkeys(key for settings in runs["settings"] for key in settings)]
    require(name in known, f"--where: no run has a setting {name!r}; {suggest(name, known)}")
    stated = runs["settings"].map(lambda settings: name in settings)
    found = runs["settings"].map(lambda settings: _spelling(text(settings.get(name))))
    absent = sorted(values - set(found[stated]))
    require(
        not absent,
        f"--where: no run has {name}={listed(absent)}; there is {listed(found[stated].unique())}",
    )
    return found.isin(values) | (runs["published"] & ~stated)


def _spelling(value: str) -> str:
    """One for each value, so that 1e-2 finds 0.01, and true finds True."""
    try:
        return text(float(value))
    except ValueError:
        return value.lower()
