"""What both tiers' scoring adds to the table's `runs`, and the notes that go with a score.

Scoring gives each run these columns:

  return           its score in the task's own units
  zero, one        the returns that are normalised to 0 and 1
  score            the normalised return, which is compared across tasks
  lowest, highest  the limits of a return on its task
  measure          what the score is, in words
  counted, status  whether the comparison counts it, and if not then why
  nan, diverged    whether it went NaN, and whether it diverged in any way
  findings         its diagnosis
  method_settings  the settings that make its method, which its task and its length do not
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import pandas as pd

from mvp.lab.diagnosis import Finding
from mvp.lab.reading.collection import RUN, Stored, listed

Judge = Callable[[pd.DataFrame, Any], list[Finding]]
NO_ROWS = Finding("unknown", "It cannot be judged.", "It has no rows in train.csv.", "")


def diagnosed(results: Stored, judge: Judge | None, incidental: Collection[str]) -> pd.DataFrame:
    """Returns the runs with what `judge(rows, settings)` finds. Others' logs give it nothing."""
    runs = results.runs.reset_index(drop=True)
    keys = [*runs[RUN].itertuples(index=False, name=None)]
    findings: list[list[Finding]] = [[] for _ in keys]
    if judge:
        rows = dict(iter(results.train.groupby(RUN)))
        for index in runs.index[~runs["published"]]:
            own = rows.get(keys[index])
            findings[index] = [NO_ROWS] if own is None else judge(own, runs["settings"][index])
    marks = pd.concat(t[[*RUN, "diverged"]] for t in (results.eval, results.train, results.scores))
    nan = runs.join(marks.groupby(RUN)["diverged"].max(), on=RUN)["diverged"] > 0
    flagged = [any(one.kind == "diverged" for one in found) for found in findings]
    method_settings = [
        {name: value for name, value in settings.items() if name not in incidental}
        for settings in runs["settings"]
    ]
    return runs.assign(
        nan=nan,
        diverged=nan | pd.Series(flagged),
        findings=pd.Series(findings),
        method_settings=pd.Series(method_settings),
    )


def normalised(rows: pd.DataFrame, returns: pd.Series) -> pd.Series:
    """Puts returns on the scale of the scores. Each row has its task's `zero` and `one`."""
    return (returns - rows["zero"]) / (rows["one"] - rows["zero"])


def seed_notes(runs: pd.DataFrame) -> Iterator[str]:
    """Says what the seeds behind the scores do to the comparison."""
    scored = runs[runs["return"].notna()]
    for method, own in scored[scored["nan"]].groupby("method", sort=False):
        yield (
            f"{len(own)} run(s) of “{method}” went NaN, which does not take them out of the "
            f"scores: {run_names(own)}."
        )
    seeds = scored.groupby(["method", "task"], sort=False).size()
    if seeds.nunique() > 1:
        by_method = seeds.groupby("method", sort=False).agg(["min", "max"])
        spans = by_method.apply(lambda row: " to ".join(map(str, dict.fromkeys(row))), axis=1)
        groups = spans.groupby(spans, sort=False).groups
        counts = "; ".join(f"{span} for {listed(names)}" for span, names in groups.items())
        yield f"The numbers of seeds on a task are unequal: {counts}."


def run_names(runs: pd.DataFrame) -> str:
    by_task = runs.groupby("task", sort=False)["seed"]
    return listed(f"{task} (seed {listed(seeds)})" for task, seeds in by_task)
