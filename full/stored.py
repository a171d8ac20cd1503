"""Results read back from disk: our run folders, published curves, or the lake's folders."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from full.config import NOT_THE_METHOD, Config, names_in
from full.reports import published
from full.reports.columns import Chosen, parse_chosen
from full.reports.tables import COLUMNS, read_table
from full.runs.shelf import SHELF
from mvp import stored as lake
from mvp.lab.commands.naming import describe, usual_colour
from mvp.lab.reading import sources
from mvp.lab.reading.collection import Part, Stored, combine, listed
from mvp.lab.reading.sheet import NotResults
from mvp.lab.reading.sources import Source, entry
from mvp.settings import require

if TYPE_CHECKING:
    from full.runs.loaded import TrainedAgent

DEFAULTS = describe(Config())  # a folder that names no algorithm has the default one
SHARED_DEFAULTS = {name: value for name, value in DEFAULTS.items() if name in names_in(Config)}


def load(*paths: str | Path, columns: Sequence[str] = ()) -> Stored:
    """The results under these paths, each of which may also be `recorded:NAME`.

    `columns` names those of other people's files, as --columns does.

    >>> load("runs/dog", "tdmpc2/results/tdmpc2").eval  # method, task, seed, env_step, return
    """
    return read(sources.find(paths, [SHELF, lake.SHELF]), parse_chosen(columns))


def load_agent(
    run: str | Path, seed: int | None = None, algorithm: Any = None, encoder: Any = None
) -> "TrainedAgent":
    """One seed's agent, by default the first, at the run's newest checkpoint.

    A folder never chooses code to run. So if the run used an `algorithm` or an `encoder` of your
    own, give it here.
    """
    from full.runs.loaded import TrainedAgent  # reading results needs no simulator, and this does

    return TrainedAgent(Path(run).expanduser(), seed, algorithm, encoder)


def read(found: Sequence[Source], chosen: Chosen) -> Stored:
    parts: list[Part] = []
    notes: list[str] = []
    unread: dict[str, list[str]] = {}
    for source in found:
        if source.command in sources.CONTROL:
            parts.append(_run_folder(source))
        elif not source.record:
            try:
                curves = published.read_curve(source.path, chosen)
                parts += published.parts(curves, source.name)
                notes += curves.notes
            except NotResults as error:
                if source.asked_for:
                    raise
                unread.setdefault(error.cause, []).append(source.name)
    notes += [f"Left out {listed(files)}: the file {cause}." for cause, files in unread.items()]
    notes += _precision_notes([one for one in found if one.command in sources.CONTROL])
    if lakes := [source.name for source in found if source.command in sources.LAKE]:
        if not parts:
            return lake.read(found)
        notes.append(f"Lake results need a report of their own, and are left out: {listed(lakes)}.")
    # Our own runs come first, and so get the plainest lines.
    parts.sort(key=lambda part: part.published)
    return combine(parts, NOT_THE_METHOD, [*dict.fromkeys(notes)])


def _run_folder(source: Source) -> Part:
    """A run that has only just started has its config.json, and perhaps no table yet."""
    settings, seeds = _settings(source), entry(source, "seeds", list)
    files = {name: source.path / f"{name}.csv" for name in COLUMNS}
    tables = {name: read_table(file, seeds) for name, file in files.items() if file.is_file()}
    label, code = entry(source, "label", str), " ".join(source.record.get("code", ()))
    label = str(source.look.get("label", label))
    colour = source.look.get("colour", usual_colour(label))
    return Part(
        source.name, label, settings["task"], seeds, settings, tables, code=code, colour=colour
    )


def _precision_notes(runs: Sequence[Source]) -> Iterator[str]:
    """A label and its settings hold the precision that was asked for, which a machine may lack."""
    used: dict[str, list[str]] = {}
    refused = []
    for run in runs:
        machines = entry(run, "environments", list) if "environments" in run.record else []
        own = {str(one.get("precision")) for one in machines if isinstance(one, dict)}
        for precision in sorted(own):
            used.setdefault(precision, []).append(run.name)
        asked = run.record["settings"].get("precision", "auto")
        if asked != "auto" and any(precision != asked for precision in own):
            refused.append(run.name)
    if refused:
        yield f"A machine lacked the --precision of these runs: {listed(refused)}."
    if len(used) > 1:
        groups = "; ".join(
            f"{precision} in {listed(names, 3)}" for precision, names in used.items()
        )
        yield f"The runs were trained at different precisions: {groups}."


def _settings(source: Source) -> dict[str, Any]:
    # A setting that is newer than the folder had its default there.
    stored = entry(source, "settings", dict)
    settings = (DEFAULTS if "algorithm" not in stored else SHARED_DEFAULTS) | stored
    if parent := source.record.get("parent"):  # so that it is not pooled with an unbroken run
        settings |= {"forked_from": parent.get("label"), "forked_at": parent.get("steps")}
    damaged = f"{source.path / 'config.json'} is damaged"
    require(isinstance(settings["task"], str), f"{damaged}: it names no task")
    for name in ("steps", "eval_every", "action_repeat"):
        fine = isinstance(settings[name], int) and settings[name] > 0
        require(fine, f"{damaged}: {name} is {settings[name]!r}")
    return settings
