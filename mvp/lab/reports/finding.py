"""The sentences that open a report: which method did best, and how sure that is."""

from collections.abc import Mapping

import pandas as pd

from mvp.lab import stats
from mvp.lab.reading.collection import listed
from mvp.lab.reports.study import Study


def finding(study: Study, tables: Mapping[str, pd.DataFrame]) -> str:
    means = tables["aggregates"].query("metric == 'mean'")
    means = means.sort_values("value", ascending=False, kind="stable")
    return " ".join([*_ranking(study, means), *_divergence(study.runs)])


def _ranking(study: Study, means: pd.DataFrame) -> list[str]:
    if means.empty:
        return ["No run has a score."]
    scores, names = study.scores(), [*means["method"]]
    values = [f"{value:,.1f}" if abs(value) > 10 else f"{value:.3g}" for value in means["value"]]
    if len(names) == 1:
        return [f"The mean {study.score} of “{names[0]}” is {values[0]}."]
    if len({tuple(tasks) for tasks in scores.values()}) > 1:
        return ["These methods were scored on different tasks, so they cannot be ranked."]
    best, second = names[:2]
    if means["value"].iloc[0] == means["value"].iloc[1]:
        return [f"“{best}” and “{second}” share the highest mean {study.score}, {values[0]}."]
    lead = f"“{best}” has the highest mean {study.score}, {values[0]}."
    lead += f" Next is “{second}”, with {values[1]}."
    chance, low, high = stats.improvement(
        scores[best].values(), scores[second].values(), method=study.intervals
    )
    if pd.isna(low):
        return [lead, "With one seed on a task, that order may be luck."]
    verdict = "These seeds support" if low > 0.5 else "These seeds do not settle"
    return [
        lead,
        f"{verdict} that order: a run of the first beats a run of the second with probability "
        f"{chance:.2f} (95% interval {low:.2f} to {high:.2f}).",
    ]


def _divergence(runs: pd.DataFrame) -> list[str]:
    counts = runs.groupby("method", sort=False)["diverged"].agg(["sum", "size"]).query("sum > 0")
    words = [f"{row['sum']} of {row['size']} runs of “{name}”" for name, row in counts.iterrows()]
    return [f"The values diverged in {listed(words, 3)}."] if words else []
