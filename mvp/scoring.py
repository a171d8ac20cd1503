"""The lake's runs scored, and the summary that its sweeps end with."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvp.experiments.named import PRIMING_RECIPE
from mvp.experiments.published import published_score
from mvp.lab.commands.console import say
from mvp.lab.commands.experiment import Recipe
from mvp.lab.commands.naming import text
from mvp.lab.commands.reporting import FigureFlags, ReportFlags
from mvp.lab.diagnosis import diagnose
from mvp.lab.reading.choosing import arranged
from mvp.lab.reading.collection import RUN, Stored, listed
from mvp.lab.reports import compare, page, tables
from mvp.lab.reports.runs import diagnosed, seed_notes
from mvp.lab.reports.summary import summary, write_summary
from mvp.lab.stats import half_width
from mvp.stored import INCIDENTAL

BOUND = 1.0  # a crossing pays at most one reward of 1
MEASURES = {"mean": "share of crossings that succeed", "last": "return of the last greedy policy"}
AXES = ["replay_ratio", "reset_every", "lr", "hidden", "head"]


def score(results: Stored, rule: str = "mean", with_diagnosis: bool = False) -> Stored:
    """Scores each run by all its crossings ("mean"), or by its last evaluation ("last")."""
    judge = (lambda rows, _: diagnose(rows, BOUND)) if with_diagnosis else None
    runs, train = diagnosed(results, judge, INCIDENTAL), results.train
    rows, column = (results.scores, "score") if rule == "mean" else (train, "return")
    scores = runs[RUN].join(rows.groupby(RUN)[column].last(), on=RUN)[column]
    runs["return"] = scores
    runs[["lowest", "highest"]] = runs[["zero", "one"]] = 0.0, 1.0
    runs = runs.assign(
        score=scores,
        measure=MEASURES[rule],
        counted=scores.notna(),
        status=np.where(scores.notna(), "counted", "no score"),
        reward_bound=BOUND,
        published_score=[
            published_score(one) if rule == "mean" else np.nan for one in runs["settings"]
        ],
        switch_at=[
            one["switch_at"] * (one["switch"] and len(one["maps"]) > 1) for one in runs["settings"]
        ],
    )
    # Seeds reach a crossing after unequal numbers of updates, so their rows are paired in order.
    moments = train.groupby([train["method"], train.groupby(RUN).cumcount()])
    train = train.assign(
        updates=moments["updates"].transform("median"),
        crossing=moments["episode"].transform("median"),
        bound=BOUND,
    )
    notes = [*results.notes, *_notes(runs), *seed_notes(runs)]
    return results._replace(runs=runs, train=train, notes=notes)


def _notes(runs: pd.DataFrame) -> Iterator[str]:
    if 0 < len(unscored := runs[~runs["counted"]]) < len(runs):
        yield (
            f"{len(unscored)} run(s) of {listed(unscored['method'].unique())} have no score, so "
            "the comparison leaves them out."
        )
    for name in ("episodes", "maps"):
        if len({str(one.get(name)) for one in runs.loc[runs["counted"], "settings"]}) > 1:
            yield f"These methods have unequal --{name}, so their scores do not compare."


def report(results: Stored, flags: ReportFlags) -> None:
    page.require_fit(results.runs)
    results = score(arranged(results, flags), flags.score or "mean", with_diagnosis=True)
    page.write(results._replace(notes=[*results.notes, *_reset_notes(results)]), flags)


def _reset_notes(results: Stored) -> Iterator[str]:
    """Rows that keep time with the resets would make a good method look as if it never learned."""
    settings, methods = results.runs.groupby("method")["settings"].first(), []
    for method, episode in results.train.groupby("method", sort=False)["episode"]:
        own = settings[str(method)]
        if every := own.get("reset_every"):
            since = episode - own.get("reset_offset", 0)
            if ((since > every) & (since % every).between(1, max(every // 10, 1))).mean() >= 0.5:
                methods.append(method)
    if methods:
        yield (
            f"Half or more of the rows of train.csv of {listed(methods)} fall just after a reset, "
            "so their Q and diagnoses show a nearly new network. Try another --log-every."
        )


def summarise(results: Stored, out: Path, recipe: Recipe, flags: FigureFlags) -> list[str]:
    """Prints a sweep's table, writes its summary and its figures, and returns the files' names."""
    results = arranged(results, flags)
    if recipe is PRIMING_RECIPE:  # it is about Q, and its runs need make no crossing
        say(_after_priming(results))
        results = results._replace(scores=results.scores[:0])
    results = score(results, flags.score or "mean", with_diagnosis=recipe is PRIMING_RECIPE)
    runs = results.runs
    numbers = {"summary": _by_setting(results)} if runs["counted"].any() else {}
    files = write_summary(results, out, summary(results, recipe, flags, numbers), flags.width)
    published = runs.groupby("method", sort=False)["published_score"].first().dropna()
    if len(published):
        table = tables.by_setting(results, published.map("{:.3f}".format), "replay_ratio")
        say(f"\nAs published by Kielo & Lukin (2024)\n{tables.as_text(table)}")
    return files


def axis_columns(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings that start each row of a sweep's CSV files."""
    columns = {name: settings[name] for name in AXES} | {"hidden": text(settings["hidden"])}
    return columns | {"hidden": "none", "head": "tabular"} if settings["tabular"] else columns


def _by_setting(results: Stored) -> pd.DataFrame:
    """Returns summary.csv: each method's settings, its mean score, and the published one."""
    rows = results.runs[results.runs["counted"]].groupby("method", sort=False)
    table = pd.DataFrame([*map(axis_columns, rows["settings"].first())], [*rows.groups])
    means = compare.aggregates(results, ("mean",)).set_index("method")
    deviation, seeds = rows["score"].std(), rows.size()
    return table.assign(
        method=table.index,
        score=means["value"],
        std=deviation,
        seeds=seeds,
        half_width=half_width(deviation, seeds),
        diverged=rows["nan"].sum(),
        published=rows["published_score"].first(),
        low=means["low"],
        high=means["high"],
    )


def _after_priming(results: Stored) -> str:
    ends = results.runs.groupby("method")["settings"].first().map(lambda one: one["prime_updates"])
    rows = results.train[results.train["updates"] == results.train["method"].map(ends)]
    rows = rows.groupby(RUN).head(1)
    beyond = ~(rows["q_mean"] <= 5)  # a run that has gone NaN has passed every bound
    table = tables.median_table(rows, ["q_mean"])
    table["above 5"] = beyond.groupby(rows["method"]).agg(lambda own: f"{own.sum()} of {len(own)}")
    table["went NaN"] = rows.groupby("method")["diverged"].sum()
    title = f"Mean Q on the buffer after {ends.max():,} updates. True values are at most 1."
    return f"{title}\n{tables.as_text(table)}"
