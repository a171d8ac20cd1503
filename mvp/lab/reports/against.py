"""Figures with a setting, such as the replay ratio, on the x axis."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvp.lab.commands.naming import text
from mvp.lab.reading.collection import RUN, Stored
from mvp.lab.reports import compare, methods, plots, tables

MARKERS = "osD^vP*"


def against(
    results: Stored,
    setting: str,
    *columns: str,
    by: Sequence[str] = (),
    only: Mapping[str, Sequence[float]] | None = None,
    title: str = "",
) -> Figure:
    """Draws a panel for each column, with a setting on the x axis and a line for each method.

    A column is "score", "largest_q", or a logged column, of which each run's last value is drawn.
    """
    columns = columns or (("score", "largest_q") if len(results.train) else ("score",))
    runs = methods.nearest(results.runs[results.runs["counted"]], only or {})
    runs = methods.along(runs, setting, by)
    runs = runs.assign(**{name: of_each_run(results, runs, name) for name in columns})
    places = _places([*runs["x"].cat.categories])
    low, high = min(places.values()), max(places.values())
    gap = min(np.diff([*places.values()]), default=1)
    # The methods at one value stand side by side, so that no interval hides another.
    order = pd.Series(runs["line"].factorize()[0], runs.index).groupby(runs["x"], observed=True)
    count = order.transform("nunique")
    aside = (order.rank(method="dense") - (count + 1) / 2) * (0.9 * gap / count).clip(
        upper=0.03 * max(high - low, 1)
    )
    runs = runs.assign(place=runs["x"].map(places).astype(float) + aside)
    groups = runs.groupby(methods.panel_titles(runs, by), sort=False)
    cells = [(str(name), own, column) for name, own in groups for column in columns]
    figure, axes = plots.grid(len(cells), len(columns), title or plots.common_title(runs))
    if len(cells) == 2:
        figure.set_size_inches(10.5, 4.6)
    for panel, (name, own, column) in zip(axes, cells, strict=True):
        if column == "score":
            _scores_along(panel, own, compare.aggregates(results._replace(runs=own), ("mean",)))
        else:
            _medians_along(panel, own, column)
        panel.set_xticks([*places.values()], [plots.literal(text(value)) for value in places])
        panel.set_xlim(low - 0.5 * gap, high + 0.5 * gap)
        panel.set_xlabel(plots.NAMES.get(setting, setting.replace("_", " ")))
        panel.set_ylabel(plots.axis_name(own, column))
        key = "mean and 95% interval" if column == "score" else "median and each seed"
        name = name or {"score": "Score", "largest_q": "Largest Q"}.get(column, column)
        panel.set_title(plots.wrapped(f"{name}: {key}", 50), fontsize="medium")
    return plots.legend(figure, axes)


def of_each_run(results: Stored, runs: pd.DataFrame, column: str) -> pd.Series:
    """Returns each of these runs' value of a column, as `against` draws it."""
    if column == "score":
        return runs["score"]
    name = "q_mean" if column == "largest_q" else column
    rows, _ = compare.logged(results, name)
    # A run that has gone NaN counts as larger than any other.
    values = rows[name].mask(rows[name].isna() & (rows.get("diverged", 0) > 0), np.inf)
    run = [rows[key] for key in RUN]
    # Q can diverge downwards too.
    by_run = values.groupby(run).last() if name == column else values.abs().groupby(run).max()
    return runs[RUN].join(by_run, on=RUN)[name]


def _places(values: Sequence[Any]) -> dict[Any, float]:
    """Returns where each value lies on the x axis: at its logarithm, or else evenly spaced."""
    numbers = not any(isinstance(value, str) for value in values)
    spread = numbers and 0 < 4 * values[0] <= values[-1]
    return dict(zip(values, np.log2(values) if spread else np.arange(len(values)), strict=True))


def _scores_along(panel: Axes, runs: pd.DataFrame, means: pd.DataFrame) -> None:
    for _, own in runs.groupby("line", sort=False):
        points = own.drop_duplicates("method").merge(means, on="method").sort_values("place")
        colour = _points(panel, points["place"], points["value"], own)
        for place, low, high in points[["place", "low", "high"]].to_numpy():
            panel.plot([place, place], [low, high], color=colour, linewidth=1.3)
        few = own[own.groupby("method")["seed"].transform("size").between(2, plots.BAND_SEEDS - 1)]
        if len(few) and own["task"].nunique() == 1:
            plots.mark(panel, "one seed", few["place"], few["score"], color=colour)
        if "published_score" in points and points["published_score"].notna().any():
            plots.mark(panel, "published", points["place"], points["published_score"], color=colour)
    lowest, highest = compare.score_limits(runs)
    if means["value"].max() > highest / 3:  # the whole range shows how large an effect is
        panel.set_ylim(lowest - 0.03 * highest, 1.03 * highest)


def _medians_along(panel: Axes, runs: pd.DataFrame, column: str) -> None:
    for _, own in runs.dropna(subset=column).groupby("line", sort=False):
        median = own.groupby("place")[column].median()
        colour = _points(panel, median.index, median, own)
        plots.mark(panel, "one seed", own["place"], own[column], color=colour)
        if len(lost := own[np.isinf(own[column])]):
            top = {"transform": panel.get_xaxis_transform(), "color": colour}
            plots.mark(panel, "went NaN", lost["place"], [0.98] * len(lost), **top)
    if column == "largest_q" and np.isfinite(bound := runs["reward_bound"].max()):
        label = f"the most that rewards allow ({bound:,.0f})"
        panel.axhline(bound, color="0.2", label=label, **plots.BOUND)
        panel.update_datalim([(0, bound)], updatex=False)
    if column == "largest_q":
        panel.set_yscale("log")
        panel.tick_params(axis="y", which="minor", length=0)
    elif runs[column].abs().max() > plots.DIVERGING:
        plots.log_scale(panel, linear_below=1)


def _points(panel: Axes, x: Any, y: Any, runs: pd.DataFrame) -> str:
    """Draws a method's line through its points, and returns its colour."""
    label, index = runs[["line", "colour"]].iloc[0]
    look = plots.style(index)
    look |= {"marker": MARKERS[index % len(MARKERS)], "linewidth": 2}
    if runs["missing_values"].any():  # such as a control
        look |= {"linewidth": 0.8, "linestyle": "--", "markerfacecolor": "white"}
    panel.plot(x, y, label=plots.wrapped(label), zorder=3, **look)
    return look["color"]


def heat_map(results: Stored, setting: str, by: Sequence[str] = ()) -> Figure:
    """Draws the table of scores, with a row for each method and a column for each value."""
    means = compare.aggregates(results, ("mean",))
    words = tables.cells(means, tables.score_size(results)).str.replace(" (", "\n(")
    runs = methods.along(results.runs.drop_duplicates("method"), setting, by)
    runs = runs.merge(means.assign(words=words), on="method")
    groups = [*runs.groupby(methods.panel_titles(runs, by), sort=False)]
    figure, axes = plots.panels(len(groups), 2, f"Mean {runs['measure'].iloc[0]}")
    figure.set_figwidth(figure.get_figwidth() * 1.3)
    for panel, (title, own) in zip(axes, groups, strict=True):
        table = own.pivot(index="line", columns="x", values=["value", "words"])
        table = table.reindex(own["line"].unique()).rename(columns=text, level="x")
        span = {"vmin": means["value"].min(), "vmax": means["value"].max()}
        plots.cells(panel, table["value"], table["words"], cmap="viridis", **span)
        panel.set_title(plots.wrapped(str(title)), fontsize="medium")
        panel.set(xlabel=plots.NAMES.get(setting, setting), ylabel="method")
    return figure
