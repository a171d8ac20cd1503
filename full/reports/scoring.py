"""Which runs a report compares, and at which step. Whatever is left out gets a note."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from full.envs.tasks import DMC15, DOG, GAMES, HUMANOID, TASKS
from full.reports.published import task_name
from mvp.lab.grid import suggest
from mvp.lab.reading.collection import RUN, Stored, listed
from mvp.lab.reports.study import run_names
from mvp.settings import require

GROUPS = {"dmc15": DMC15, "dog": DOG, "humanoid": HUMANOID, "atari100k": tuple(GAMES)}
NEARLY = 0.9  # of the usual length; a run that is shorter counts as unfinished
POINTS = 50  # of an interpolated curve
ENDED, SKIPPED = "ends before this step", "not evaluated at this step"


def on_tasks(results: Stored, names: Sequence[str]) -> Stored:
    """The results on these tasks. With none named: on those of our own runs, or else on all."""
    runs, notes = results.runs, [*results.notes]
    there = sorted(set(runs["task"]))
    if names:
        tasks = [*dict.fromkeys(task for name in names for task in _tasks_called(name, there))]
        absent = [task for task in tasks if task not in there]
        require(absent != tasks, f"--tasks: these results are only on {listed(there, 20)}")
        notes += [f"No method has the task(s) {listed(absent, 15)}."] * bool(absent)
    else:
        tasks = [*runs.loc[~runs["published"], "task"].unique()] or there
        if others := [task for task in there if task not in tasks]:
            notes.append(f"Only published files have {listed(others)}; --tasks brings those in.")
    kept = [table[table["task"].isin(tasks)] for table in (runs, results.eval, results.train)]
    if gone := [name for name in runs["method"].unique() if name not in set(kept[0]["method"])]:
        notes.append(f"Left out, as all their tasks are missing from this report: {listed(gone)}.")
    return results._replace(runs=kept[0], eval=kept[1], train=kept[2], notes=notes)


def _tasks_called(name: str, there: Sequence[str]) -> Sequence[str]:
    if name.lower() in GROUPS:
        return GROUPS[name.lower()]
    known = [*dict.fromkeys([*GROUPS, *there, *TASKS])]
    require(task_name(name) in known, f"--tasks {name!r} is unknown; {suggest(name, known)}")
    return [task_name(name)]


def evaluations(results: Stored) -> pd.DataFrame:
    """The rows of eval.csv, each with the `step` at which it fell due.

    A decision takes several simulator steps, so a run passes a step like 10,000 by a few.
    """
    runs = results.runs
    # A published curve is taken at its word: as if each of its steps were a multiple of 1.
    defaults = {"eval_every": 1, "action_repeat": 1, "steps": np.inf}
    plan = {
        name: [one.get(name, usual) for one in runs["settings"]] for name, usual in defaults.items()
    }
    rows = results.eval.merge(runs[[*RUN, "published"]].assign(**plan), on=RUN)
    late = rows["env_step"] % rows["eval_every"]
    step = rows["env_step"] - late.where(late < rows["action_repeat"], 0)
    at_end = (rows["env_step"] - rows["steps"]).between(0, rows["action_repeat"] - 1)
    rows["step"] = step.mask(at_end, rows["steps"]).astype(int)
    rows = rows[np.isfinite(rows["return"])]
    return rows.drop_duplicates([*RUN, "step"], keep="last")


def usual_step(rows: pd.DataFrame) -> int:
    """The latest of the steps at which the most runs were evaluated. Our own runs count first."""
    counts = rows.assign(own=~rows["published"]).groupby("step")["own"].agg(["sum", "size"])
    counts = counts[counts["sum"] > 0] if counts["sum"].any() else counts
    if len(counts) > 1:  # every run has step 0, which says nothing about a method
        counts = counts[counts.index > 0]
    return int(counts.sort_values(["sum", "size", "step"]).index[-1])


def common_end(rows: pd.DataFrame) -> int:
    """The last step that all runs reach, but for those far shorter than their fellow seeds."""
    ends = rows.groupby(RUN)["step"].max()
    typical = ends.groupby(["method", "task"]).transform("median")
    return int(ends[ends >= NEARLY * typical].min())


def share_steps(rows: pd.DataFrame) -> bool:
    """Whether most runs, and some of every method, meet at a step in their second half."""
    end = common_end(rows)
    late = rows[rows["step"].between(end / 2, end)].groupby("step")["method"]
    runs, methods = len(rows.groupby(RUN)), rows["method"].nunique()
    return bool(((late.size() > runs / 2) & (late.nunique() == methods)).any())


def interpolated(rows: pd.DataFrame, at: int) -> pd.DataFrame:
    """Every run at the same steps, on straight lines between its own evaluations."""
    steps = np.unique([at, *np.linspace(0, rows["step"].max(), POINTS + 1).round().astype(int)])
    parts = []
    for _, run in rows.sort_values("step").groupby(RUN, sort=False):
        own = steps[(run["step"].min() <= steps) & (steps <= run["step"].max())]
        own = np.unique([*own, run["step"].max()]) if run["step"].max() < at else own
        values = {"step": own, "return": np.interp(own, run["step"], run["return"])}
        parts.append(
            pd.DataFrame(values).assign(**{name: run[name].iloc[0] for name in [*RUN, "published"]})
        )
    return pd.concat(parts, ignore_index=True)


def require_step(rows: pd.DataFrame, at: int) -> None:
    steps = rows["step"].drop_duplicates()
    nearest = sorted(steps[(steps - at).abs().nsmallest(2).index])
    advice = "the nearest is at " + " or ".join(f"{step:,}" for step in nearest)
    require(at in set(steps), f"--at {at:,}: no run has an evaluation at that step; {advice}")


def scored(results: Stored, rows: pd.DataFrame, at: int) -> pd.DataFrame:
    """The runs, with their return at exactly this step."""
    marks = pd.concat([table[[*RUN, "diverged"]] for table in (results.eval, results.train)])
    runs = results.runs.join(
        rows[rows["step"] == at].set_index(RUN)["return"].rename("score"), on=RUN
    )
    runs = runs.join(rows.groupby(RUN)["step"].max().rename("last_step"), on=RUN)
    runs["nan"] = runs.join(marks.groupby(RUN)["diverged"].max(), on=RUN)["diverged"] > 0
    has_score = runs["score"].notna()
    shared = _shared_tasks(runs[has_score])
    runs["counted"] = has_score & (runs["task"].isin(shared) if shared else True)
    runs["status"] = np.select(
        [runs["counted"], has_score, runs["last_step"] > at],
        ["counted", "task not shared", SKIPPED],
        ENDED,
    )
    return runs


def _shared_tasks(runs: pd.DataFrame) -> list[str]:
    methods = runs.groupby("task")["method"].nunique()
    return [*methods.index[methods == runs["method"].nunique()]]


def notes(runs: pd.DataFrame, at: int) -> Iterator[str]:
    yield from _unfinished(runs)
    for status, why in [(ENDED, "end before"), (SKIPPED, "were not evaluated at")]:
        for method, own in runs[runs["status"] == status].groupby("method", sort=False):
            yield (
                f"{len(own)} run(s) of “{method}” {why} step {at:,}, so the scores leave them "
                f"out: {run_names(own)}."
            )
    yield from _missing_tasks(runs[runs["score"].notna()])
    yield from _action_repeats(runs)


def _unfinished(runs: pd.DataFrame) -> Iterator[str]:
    """Our runs say how long they were to be. A published one is held to its fellow seeds."""
    longest = runs.groupby(["method", "task"])["last_step"].transform("max")
    planned = (
        runs["settings"].map(lambda one: one.get("steps")).astype(float).fillna(NEARLY * longest)
    )
    short = runs[~(runs["last_step"] >= planned)].fillna({"last_step": 0})
    for method, own in short.groupby("method", sort=False):
        ends = " to ".join(f"{s:,.0f}" for s in dict.fromkeys(own["last_step"].agg(["min", "max"])))
        yield f"{len(own)} run(s) of “{method}” are unfinished, at step {ends}: {run_names(own)}."


def _missing_tasks(runs: pd.DataFrame) -> Iterator[str]:
    tasks, shared = sorted(set(runs["task"])), _shared_tasks(runs)
    if len(shared) == len(tasks):
        return
    if shared:
        yield (
            f"The scores, profiles and probabilities are over the {len(shared)} of {len(tasks)} "
            f"tasks on which every method has scores: {listed(shared, 15)}."
        )
    else:
        yield (
            "No task has scores of every method, so each method is scored on its own tasks, and "
            "the scores and profiles do not compare. Choose some --tasks."
        )
    lacking: dict[str, list[str]] = {}
    for method, own in runs.groupby("method", sort=False):
        if missing := [task for task in tasks if task not in set(own["task"])]:
            lacking.setdefault(listed(missing), []).append(str(method))
    for names, methods in lacking.items():
        yield f"Tasks missing from {listed(methods)}: {names}."


def _action_repeats(runs: pd.DataFrame) -> Iterator[str]:
    own = runs[~runs["published"]]
    repeats = own["method"].groupby(own["settings"].map(lambda one: one["action_repeat"])).unique()
    if len(repeats) > 1:
        words = "; ".join(f"{repeat} for {listed(methods)}" for repeat, methods in repeats.items())
        yield (
            f"The action repeats are unequal: {words}. At the same simulator step these have made "
            "unequal numbers of decisions and updates."
        )
    if runs["published"].any() and runs["method"].nunique() > 1:
        yield (
            "Published files do not state their action repeat, which may differ between methods. "
            "Their steps are taken to be simulator steps."
        )
