"""Results read back from disk: our run folders, published curves, or the lake's folders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from full.config import NOT_THE_METHOD
from full.diagnosis import with_horizons
from full.envs.tasks import GAMES, TASKS
from full.reports import published
from full.reports.columns import parse_chosen
from full.runs.folders import RECORDED_RUNS, upgraded
from full.tables import COLUMNS, read_table
from mvp import stored as lake
from mvp.lab.commands.naming import usual_colour
from mvp.lab.reading import sources
from mvp.lab.reading.collection import Part, Stored, combine, listed
from mvp.lab.reading.sources import Source, entry
from mvp.lab.storage.records import identity
from mvp.settings import require

if TYPE_CHECKING:
    from full.runs.trained import TrainedAgent


def load(*paths: str | Path, columns: Sequence[str] = (), layout: Sequence[str] = ()) -> Stored:
    """Returns the results under these paths, each of which may also be `recorded:NAME`.

    `columns` and `layout` say how to read other people's logs, as --columns and --layout do.

    >>> load("runs/dog", "tdmpc2/results/tdmpc2").eval  # method, task, seed, env_step, return
    """
    chosen, notes = parse_chosen(columns), list[str]()
    found = sources.find(paths, [RECORDED_RUNS, lake.RECORDED_RUNS])
    runs = [source for source in found if source.command in sources.CONTROL]
    # Our own runs come first, and so get the plainest lines.
    parts = [*map(_run_folder, runs)]
    parts += published.read(
        [source for source in found if not source.record], chosen, layout, notes
    )
    if lakes := [source.name for source in found if source.command in sources.LAKE]:
        if not parts:
            return lake.read(found)
        notes.append(f"Lake results need a report of their own, and are left out: {listed(lakes)}.")
    results = combine(parts, NOT_THE_METHOD, [*dict.fromkeys(notes), *_precision_notes(runs)])
    return results._replace(eval=_with_failures(results.eval))


def load_agent(
    run: str | Path,
    seed: int | None = None,
    algorithm: Any = None,
    encoder: Any = None,
    task: str | None = None,
    steps: int | None = None,
) -> "TrainedAgent":
    """Returns one seed's agent, by default the first, at the checkpoint of `steps` or the newest.

    A folder never chooses code to run. So if the run used an `algorithm`, an `encoder` or a
    MODULE:ID `task` of your own, give it here.
    """
    from full.runs.trained import TrainedAgent  # reading results needs no simulator, and this does

    return TrainedAgent(Path(run).expanduser(), seed, algorithm, encoder, task, steps)


def _with_failures(rows: pd.DataFrame) -> pd.DataFrame:
    """Some tasks report only a success. There, an evaluation that heard of none has a rate of 0.

    A row without `seconds` is from a release that did not look for success, so it stays empty.
    """
    if not {"success_rate", "seconds"} <= set(rows):
        return rows
    rate = rows["success_rate"]
    looked = rate.notna().groupby(rows["task"]).transform("any") & rows["seconds"].notna()
    return rows.assign(success_rate=rate.mask(looked & rate.isna(), 0.0))


def _run_folder(source: Source) -> Part:
    """A run that has only just started has its config.json, and perhaps no table yet."""
    entry(source, "settings", dict)
    source = source._replace(record=upgraded(source.record))
    settings, seeds, shown = _settings(source), entry(source, "seeds", list), source.shown_as()
    files = {name: source.path / f"{name}.csv" for name in COLUMNS}
    tables = {name: read_table(file, seeds) for name, file in files.items() if file.is_file()}
    if "train" in tables:
        tables["train"] = with_horizons(tables["train"], source.record)
    label, task = str(shown.get("label", entry(source, "label", str))), settings["task"]
    inherits = source.record.get("parent") or source.record.get("borrowed")
    return Part(
        source.name,
        label,
        task,
        seeds,
        settings,
        tables,
        identity=identity(source.record),
        identity_of_task=bool(inherits) or task not in (*TASKS, *GAMES),
        colour=shown.get("colour", usual_colour(label)),
    )


def _settings(source: Source) -> dict[str, Any]:
    parent = source.record.get("parent") or {}
    fork = {"forked_from": parent.get("label", "none"), "forked_at": parent.get("steps", 0)}
    settings = source.record["settings"] | fork
    damaged = f"{source.path / 'config.json'} is damaged"
    require(isinstance(settings["task"], str), f"{damaged}: it names no task")
    for name in ("steps", "eval_every", "action_repeat"):
        fine = isinstance(settings[name], int) and settings[name] > 0
        require(fine, f"{damaged}: {name} is {settings[name]!r}")
    return settings


def _precision_notes(runs: Sequence[Source]) -> Iterator[str]:
    """--precision auto can mean another precision on each machine."""
    used = defaultdict(list)
    for run in runs:
        machines = entry(run, "environments", list) if "environments" in run.record else []
        for precision in {str(one.get("precision")) for one in machines if isinstance(one, dict)}:
            used[precision].append(run.name)
    if len(used) > 1:
        groups = "; ".join(f"{name} in {listed(used[name], 3)}" for name in sorted(used))
        yield f"The runs were trained at different precisions: {groups}."
