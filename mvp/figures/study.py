"""The contents of a report on the lake."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mvp import stored
from mvp.lab.diagnosis import diagnose
from mvp.lab.reading.collection import RUN, Stored, listed
from mvp.lab.reports.study import Study, diagnoses, require_fit, seed_notes, with_divergence

BOUND = 1.0  # a crossing pays at most one reward of 1


def study(results: Stored, intervals: str = "wide") -> Study:
    require_fit(results.runs, "name fewer folders, or choose some, as in --where lr=0.01")
    found = diagnoses(results, lambda own, _: diagnose(own, BOUND))
    runs = with_divergence(_scored(results), found)
    rows, axis = _along_training(results)
    return Study(
        title="Report on the lake",
        runs=runs,
        score="share of crossings that succeed",
        curves=rows[[*RUN, "step", "return"]],
        curve_axes=(axis, "return of the greedy policy"),
        values=rows[[*RUN, "step", "q_mean"]].assign(bound=BOUND),
        value_axis=axis,
        bound="The dotted line is 1, which no true value on the lake is above.",
        findings=found,
        intervals=intervals,
        possible=(0.0, 1.0),
        incidental=stored.INCIDENTAL,
        notes=[*results.notes, *_notes(runs), *_reset_notes(results), *seed_notes(runs, intervals)],
    )


def _scored(results: Stored) -> pd.DataFrame:
    marks = pd.concat([table[[*RUN, "diverged"]] for table in (results.scores, results.train)])
    runs = results.runs.merge(results.scores[[*RUN, "score"]], on=RUN, how="left")
    runs = runs.join(marks.groupby(RUN)["diverged"].max(), on=RUN)
    counted = runs["score"].notna()
    status = np.where(counted, "counted", "no score")
    return runs.assign(nan=runs["diverged"] > 0, counted=counted, status=status)


def _along_training(results: Stored) -> tuple[pd.DataFrame, str]:
    """The rows of train.csv with a `step` that a method's seeds share, and its unit."""
    rows = results.train
    if not any(settings.get("prime_updates") for settings in results.runs["settings"]):
        return rows.assign(step=rows["episode"]), "crossings"
    # Priming takes no crossings. After it, seeds reach a crossing after unequal updates.
    moments = rows.groupby([rows["method"], rows.groupby(RUN).cumcount()])
    return rows.assign(step=moments["updates"].transform("median")), "updates (priming included)"


def _notes(runs: pd.DataFrame) -> list[str]:
    notes = []
    if not runs["counted"].any():
        notes.append("Scores come from the scores.csv of mvp.sweep, and there is none here.")
    elif len(unscored := runs[~runs["counted"]]):
        notes.append(
            f"{len(unscored)} run(s) of {listed(unscored['method'].unique())} have no row in a "
            "scores.csv, which only mvp.sweep writes, so the scores leave them out."
        )
    for name in ("episodes", "maps"):
        if len({str(one.get(name)) for one in runs.loc[runs["counted"], "settings"]}) > 1:
            notes.append(f"These methods have unequal --{name}, so their scores do not compare.")
    return notes


def _reset_notes(results: Stored) -> Iterator[str]:
    """Rows that keep time with the resets would make a good method look as if it never learned."""
    settings, methods = results.runs.groupby("method")["settings"].first(), []
    for method, episode in results.train.groupby("method", sort=False)["episode"]:
        own = settings[str(method)]
        if every := own.get("reset_every"):
            since = episode - own.get("reset_offset", 0)
            fresh = (since > every) & (since % every).between(1, max(every // 10, 1))
            methods += [method] * bool(fresh.mean() >= 0.5)
    if methods:
        yield (
            f"Half or more of the measurements of {listed(methods)} fall just after a reset, so "
            "their curves, Q and diagnoses show a nearly new network. The scores count every "
            "crossing, as does the sweep's rewards.png. Try a --log-every such as 49."
        )
