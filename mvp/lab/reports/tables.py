"""A comparison in words: its tables for the terminal, Markdown and LaTeX, and its finding."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mvp.lab.commands.naming import differing, text
from mvp.lab.reading.collection import Stored, listed
from mvp.lab.reports import compare, methods
from mvp.lab.storage.files import write_text

MISSING = "–"
# pandas leaves these characters as they are, and LaTeX would print others in their place.
LATEX = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", MISSING: "--"}


def number(value: float, size: float) -> str:
    """Writes a score with the decimals that suit scores of this size."""
    return f"{value:.1f}" if size > 10 else f"{value:.3f}"


def cells(rows: pd.DataFrame, size: float) -> pd.Series:
    """Writes each estimate as "value (low to high)"."""
    words = [
        f"{number(value, size)} "
        + ("(one seed)" if np.isnan(low) else f"({number(low, size)} to {number(high, size)})")
        for value, low, high in rows[compare.ESTIMATE].to_numpy()
    ]
    return pd.Series(words, rows.index, dtype=object)


def score_size(results: Stored) -> float:
    return results.runs["score"].abs().max()


def caption(results: Stored) -> str:
    return f"Mean {results.runs['measure'].iloc[0]}, with 95% intervals"


def score_table(results: Stored, against: str | None = None) -> pd.DataFrame:
    """Returns a row for each method; or, with a setting, a column for each of its values."""
    rows = compare.distinct_aggregates(results)
    words = wide(rows.assign(text=cells(rows, score_size(results))), "method", "metric")
    if against and len(words):
        return by_setting(results, words["mean"], against)
    counted = results.runs[results.runs["counted"]].groupby("method", sort=False)
    sizes = counted.agg(tasks=("task", "nunique"), runs=("seed", "size"))
    if results.runs["task"].nunique() == 1:
        del sizes["tasks"]
    return sizes.join(words)


def by_setting(results: Stored, words: pd.Series, setting: str) -> pd.DataFrame:
    """Arranges a text for each method in a table, with a column for each value of the setting."""
    runs = methods.along(results.runs.drop_duplicates("method"), setting)
    runs = runs.assign(text=runs["method"].map(words)).dropna(subset="text")
    table = wide(runs, "line", "x").sort_index(axis=1).rename_axis("method")
    name = setting.removeprefix("replay_").replace("_", " ")
    return table.set_axis([f"{name} {text(value)}" for value in table.columns], axis=1)


def task_table(results: Stored) -> pd.DataFrame:
    rows = compare.task_means(results)
    words = [cells(own, own["value"].abs().max()) for _, own in rows.groupby("task")]
    return wide(rows.assign(text=pd.concat(words)), "method", "task")


def wide(rows: pd.DataFrame, index: str, columns: str) -> pd.DataFrame:
    """Spreads the column `text` over a table, whose rows and columns keep their order."""
    table = rows.pivot(index=index, columns=columns, values="text")
    table = table.reindex(index=rows[index].unique(), columns=rows[columns].unique())
    return table.fillna(MISSING).rename_axis(columns=None)


def median_table(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Returns each method's median and range over seeds, for values that can explode."""
    # A run that has gone NaN counts as larger than any other, and is not dropped.
    by_method = rows[[*columns]].fillna(np.inf).groupby(rows["method"], sort=False)
    return by_method.agg(_median_and_range).add_suffix(": median (range)")


def _median_and_range(values: pd.Series) -> str:
    return f"{values.median():.3g} ({values.min():.3g} to {values.max():.3g})"


def as_text(table: pd.DataFrame) -> str:
    padded = table.map(lambda cell: f" {cell}").rename(columns=lambda name: f" {name}")
    return padded.rename_axis(None).to_string(line_width=150)


def write(stem: Path, table: pd.DataFrame, title: str) -> None:
    """Writes a table as Markdown and as LaTeX. Users' text stays text in both."""
    table = table.reset_index().map(lambda cell: " ".join(str(cell).split()))
    title, sides = " ".join(title.split()), ["left", *["right"] * (table.shape[1] - 1)]
    escaped = table.map(_markdown).rename(columns=_markdown)
    markdown = escaped.to_markdown(index=False, disable_numparse=True, colalign=sides)
    write_text(stem.with_suffix(".md"), f"{_markdown(title)}\n\n{markdown}\n")
    styled = table.style.hide().format(_latex, escape="latex")
    styled = styled.format_index(_latex, axis="columns", escape="latex")
    latex = styled.to_latex(hrules=True, column_format="".join(side[0] for side in sides))
    write_text(
        stem.with_suffix(".tex"), f"% {title}\n% It needs \\usepackage{{booktabs}}.\n{latex}"
    )


def _markdown(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", words)


def _latex(cell: object) -> str:
    # Without braces, a name that starts with [ or * would be read as part of the line before.
    words = str(cell).translate(str.maketrans(LATEX))
    return f"{{{words}}}" if words.startswith(("[", "*")) else words


def finding(results: Stored, paired: bool = False) -> str:
    """Says which method did best, how sure that is, and which runs diverged."""
    counts = results.runs.groupby("method", sort=False)["diverged"].agg(["sum", "size"])
    diverged = [f"{n} of {size} runs of “{name}”" for name, n, size in counts.itertuples() if n]
    ranking = _ranking(results, paired)
    return f"{ranking} The values diverged in {listed(diverged, 3)}." if diverged else ranking


def _ranking(results: Stored, paired: bool) -> str:
    means = compare.aggregates(results, ("mean",))
    if means.empty:
        return "No run has a score."
    means = means.sort_values("value", ascending=False, kind="stable")
    size, measure = score_size(results), results.runs["measure"].iloc[0]
    names, shown = [*means["method"]], [number(value, size) for value in means["value"]]
    if len(names) == 1:
        return f"The mean {measure} of “{names[0]}” is {shown[0]}."
    if len({tuple(tasks) for tasks in compare.scores(results.runs).values()}) > 1:
        return "These methods were scored on different tasks, so they cannot be ranked."
    if unlike := {"episodes", "maps"} & {*differing(results.runs["settings"])}:
        return f"These methods have unequal --{min(unlike)}, so they cannot be ranked."
    best, second = names[:2]
    if means["value"].iloc[0] == means["value"].iloc[1]:
        return f"“{best}” and “{second}” share the highest mean {measure}, {shown[0]}."
    lead = (
        f"“{best}” has the highest mean {measure}, {shown[0]}. Next is “{second}”, with {shown[1]}."
    )
    both = results._replace(runs=results.runs[results.runs["method"].isin(names[:2])])
    gap = compare.differences(both, second, paired)
    if np.isnan(low := gap["low"].item()):
        return f"{lead} With one seed on a task, that order may be luck."
    verdict = "support" if low > 0 else "do not settle"
    return f"{lead} These seeds {verdict} that order: the difference is {cells(gap, size).item()}."
