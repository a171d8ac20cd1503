"""The contents of a report on control tasks."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from full.config import NOT_THE_METHOD
from full.diagnosis import findings, q_bound
from full.envs.tasks import GAMES, human_normalised, possible_normalised, possible_returns
from full.reports import scoring
from full.reports.figures import STEPS, UPDATES
from mvp.lab.reading.collection import RUN, Stored, listed
from mvp.lab.reports.study import Study, diagnoses, require_fit, seed_notes, with_divergence
from mvp.lab.stats import Limits
from mvp.settings import require

BOUND = (
    "The dotted line is the most that rewards and entropy allow, (action repeat + α × the greatest "
    "entropy) / (1 − γ), for the seed with the highest α; it is known only on the suite's tasks. "
    "The diagnosis is stricter, as it goes by the rewards that a run has earned."
)


def study(
    results: Stored, at: int | None = None, tasks: Sequence[str] = (), intervals: str = "wide"
) -> Study:
    results = scoring.on_tasks(results, tasks)
    require_fit(results.runs, "name fewer paths, or choose with --tasks or --where")
    rows, notes = scoring.evaluations(results), [*results.notes]
    require(len(rows), f"there is no evaluation yet in {listed(results.runs['source'].unique())}")
    measured, games = rows, rows["task"].isin(GAMES).all()
    if games:  # their scores differ by factors of 1,000, so they cannot be averaged as they are
        rows = rows.assign(**{"return": human_normalised(rows["return"], rows["task"])})
        notes.append("Scores are human-normalised: 0 is random play, and 1 is a person's score.")
    what, unit = ("human-normalised score", "steps") if games else ("return", "simulator steps")
    if rows["published"].any() and not scoring.share_steps(rows):
        at = scoring.common_end(rows) if at is None else at
        rows = scoring.interpolated(rows, at)
        notes.append(
            "These runs were evaluated at different steps. So each is interpolated between its own "
            f"evaluations, and is scored at step {at:,}. By default that is the last step that "
            "the finished runs all reach."
        )
    if at is None:
        at = scoring.usual_step(rows)
        if at < rows["step"].max():
            notes.append(
                f"Scores are at step {at:,}, the latest that the most runs share. Some go further: "
                "--at chooses another step."
            )
    scoring.require_step(rows, at)
    runs, curves = scoring.scored(results, rows, at), _within_reach(rows, at)
    found = diagnoses(results, findings)
    runs = with_divergence(runs, found)
    notes += [*scoring.notes(runs, at), *seed_notes(runs, intervals), *_cut_short(measured)]
    if len(gaps := results.eval[~np.isfinite(results.eval["return"])]):
        where = listed(gaps["method"].unique())
        notes.append(f"{len(gaps)} evaluation(s) of {where} hold no number, and are left out.")
    if len(curves) < len(rows):
        notes.append("Published curves that go further than the other runs are drawn only in part.")
    values, axis = _values(results)
    return Study(
        title="Report on control tasks",
        runs=runs,
        score=f"{what} at {at:,} {unit}",
        scored_at=at,
        switches={
            one["switch_at"]
            for one in runs["settings"]
            if 0 < one.get("switch_at", 0) < measured["step"].max()
        },
        curves=curves[[*RUN, "step", "return"]],
        curve_axes=(unit, what if games else "evaluation return"),
        values=values,
        value_axis=axis,
        bound=BOUND,
        findings=found,
        intervals=intervals,
        possible=possible_normalised(rows["task"]) if games else _possible(runs),
        incidental=NOT_THE_METHOD,
        notes=notes,
    )


def _possible(runs: pd.DataFrame) -> Limits:
    return possible_returns(
        (task, settings.get("episode_steps", 0))
        for task, settings in runs[["task", "settings"]].to_numpy()
    )


def _cut_short(rows: pd.DataFrame) -> Iterator[str]:
    if "physics_errors" in rows and len(cut := rows[rows["physics_errors"] > 0]):
        yield (
            f"In {len(cut)} evaluation(s) of {listed(cut['method'].unique())} the simulator failed "
            "and cut episodes short, so those returns are of fewer steps."
        )


def _within_reach(rows: pd.DataFrame, at: int) -> pd.DataFrame:
    """Without the far end of a long published curve, which would squeeze the rest into a corner.

    On each task the reach is that of our own runs, or else of the second longest method.
    """
    kept = []
    for _, task in rows.groupby("task"):
        own = task.loc[~task["published"], "step"]
        ends = task.groupby("method")["step"].max()
        reach = max(own.max() if len(own) else ends.nlargest(2).min(), at, 1)
        # Each curve goes on to its first point at or past the reach, so that it spans the panel.
        first_past = task["step"].where(task["step"] >= reach).groupby(task["method"])
        kept.append(task[~(task["step"] > first_past.transform("min"))])
    return pd.concat(kept)


def _values(results: Stored) -> tuple[pd.DataFrame, str]:
    """Each run's Q and its bound, and the unit of their `step`."""
    rows, settings = results.train, results.runs.set_index(RUN)["settings"].to_dict()
    bound = pd.Series(np.nan, rows.index)
    for run, own in rows.groupby(RUN):
        bound[own.index] = q_bound(own, settings[run])
    # Priming takes no simulator steps, so it has room only on an axis of updates.
    primed = any(one.get("prime_updates") for one in settings.values())
    rows = rows.assign(step=rows["updates" if primed else "env_step"], bound=bound)
    return rows[[*RUN, "step", "q_mean", "bound"]], UPDATES if primed else STEPS
