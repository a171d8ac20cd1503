"""Figures of logged columns in the course of training."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import filter as matching
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mvp.lab.reading.collection import RUN, Stored
from mvp.lab.reports import compare, methods, plots

Resets = Callable[[str, str], Sequence[float]]  # a method's resets, on the named x axis
MOST_LINES, MOST_PANELS = 14, 120
POSITIVE = ("critic_loss", "grad_norm", "temperature", "effective_lr", "_moment")


def curves(
    results: Stored,
    *columns: str,
    by: Sequence[str] = (),
    only: Mapping[str, Sequence[float]] | None = None,
    x: str | None = None,
    lines: str = "method",
    resets: Resets | None = None,
    title: str = "",
    x_axis: str | None = None,
) -> Figure:
    """Draws columns in the course of training, with a panel for each column.

    Each task, and each value of the settings `by`, has panels of its own. `only` keeps the runs
    whose settings are nearest to its values. `lines` is "method", "seed" or "column". `x` replaces
    the usual axis of the columns of train.csv, and `x_axis` is the column that --x-axis chose.
    """
    names = logged_columns(results, columns)
    sources = {name: compare.to_draw(results, name, x_axis) for name in names}
    of_train = [name for name in names if compare.logged(results, name)[0] is results.train]
    logging = pd.concat(rows[RUN].drop_duplicates() for rows, _ in sources.values())
    runs = methods.nearest(results.runs, only or {}).merge(logging.drop_duplicates())
    runs = in_panels(runs, by, lines)
    shown = names[:1] if lines == "column" else names
    cells = [*product((own for _, own in runs.groupby("panel", sort=False)), shown)][:MOST_PANELS]
    medians = [name for name in of_train if name != "return"]
    key = "" if lines == "seed" else _key(runs, len(medians) < len(names), bool(medians))
    figure, axes = plots.grid(len(cells), len(shown), (title or plots.common_title(runs)) + key)
    _share_scales(axes, [(own["task"].iloc[0], column) for own, column in cells])
    for panel, (own, column) in zip(axes, cells, strict=True):
        table, usual = sources[column]
        axis = x if x and column in of_train and not x_axis else usual
        rows = table.merge(own[[*RUN, "legend"]], on=RUN)
        if lines == "column":
            for index, name in enumerate(names):
                plots.mean_curve(panel, rows, axis, name, plots.NAMES.get(name, name), index)
        elif column in medians:
            _medians(panel, own, rows, axis, column)
        else:
            _means(panel, own, rows, axis, column)
        _mark_moments(panel, own, rows, axis)
        if resets:
            _mark_resets(panel, own, axis, resets)
        panel.set_ylabel("value" if lines == "column" else plots.axis_name(own, column))
        panel.set_xlabel(plots.NAMES.get(axis, axis))
        panel.set_title(plots.wrapped(own["panel"].iloc[0], 44), fontsize="medium")
        panel.locator_params(axis="x", nbins=5, integer=not axis.endswith("seconds"))
        if not axis.endswith("seconds"):  # half a second would be "500m"
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    return plots.legend(figure, axes)


def _share_scales(axes: Sequence[Axes], kinds: Sequence[tuple[str, str]]) -> None:
    """Gives one task's panels of a column one y axis, so that they can be compared."""
    for panel, kind in zip(axes, kinds, strict=True):
        if (first := axes[kinds.index(kind)]) is not panel:
            panel.sharey(first)


def _key(runs: pd.DataFrame, means: bool, medians: bool) -> str:
    """Returns a line for the title that says what the lines and the bands are."""
    seeds = runs.groupby(["method", "task"]).size()
    if seeds.max() == 1:
        return ""
    kinds = ["medians" if medians else "means"]
    if means and medians:
        kinds = ["mean returns, and medians of the rest"]
    if means and seeds.max() >= plots.BAND_SEEDS:
        kinds.append("bands: 95% intervals")
    if medians or seeds.between(2, plots.BAND_SEEDS - 1).any():
        kinds.append("thin lines: seeds")
    return "\nThick lines: " + "; ".join(kinds)


def logged_columns(results: Stored, columns: Sequence[str]) -> list[str]:
    """Returns the columns of these names, in which * stands for any text."""
    known = [*map(str, results.train)]
    return [one for name in columns for one in matching(known, name) or [name]]


def in_panels(runs: pd.DataFrame, by: Sequence[str] = (), lines: str = "method") -> pd.DataFrame:
    """Gives each run its `panel`, and the `legend` and `colour` of its line."""
    if by or "line" not in runs:
        runs = methods.with_lines(runs, by)
    split = ["task", *by] if lines == "method" else ["task", *by, "method"]
    runs = runs.assign(panel=methods.panel_titles(runs, split))
    if lines == "seed":
        runs["line"], runs["colour"] = (
            runs["seed"].map("seed {}".format),
            runs["seed"].factorize()[0],
        )
    if runs["panel"].nunique() == 1 and (parts := -(-runs["line"].nunique() // MOST_LINES)) > 1:
        part = runs["line"].factorize()[0] * parts // runs["line"].nunique()
        runs["panel"] = [f"methods, part {one + 1} of {parts}" for one in part]
    runs["legend"] = runs["line"]
    if "diverged" in runs:
        fate = "diverged" if runs["findings"].map(len).any() else "went NaN"
        by_line = runs.groupby("line")["diverged"]
        counts = by_line.agg(
            lambda own: f" ({own.sum()} of {len(own)} {fate})" if own.any() else ""
        )
        runs["legend"] += runs["line"].map(counts)
    return runs


def _means(panel: Axes, runs: pd.DataFrame, rows: pd.DataFrame, x: str, column: str) -> None:
    possible = compare.limits(runs, column)
    for label, colour in runs[["legend", "colour"]].drop_duplicates().to_numpy():
        own = rows[rows["legend"] == label]
        plots.mean_curve(panel, own, x, column, label, colour, possible)
    if rows[column].nunique() == 1 and np.isfinite(possible).all():  # or the axis would be ±0.05
        panel.set_ylim(possible[0] - 0.03 * possible[1], 1.03 * possible[1])


def _medians(panel: Axes, runs: pd.DataFrame, rows: pd.DataFrame, x: str, column: str) -> None:
    if column == "q_error":  # an untrained actor's entropy bonus dwarfs every later error
        rows = rows[rows["updates"] > 0]
    # An empty cell was not measured, unless the run has gone NaN.
    rows = rows[rows[column].notna() | (rows["diverged"] > 0) | (column == "q_mean")]
    for label, colour in runs[["legend", "colour"]].drop_duplicates().to_numpy():
        own = rows[rows["legend"] == label]
        plots.seed_curves(panel, own, x, column, label, colour)
        finite = np.isfinite(own[column])
        if len(stops := own[finite & ~finite.groupby(own["seed"]).shift(-1, fill_value=True)]):
            plots.mark(
                panel, "went NaN", stops[x], stops[column], color=plots.style(colour)["color"]
            )
    size, large = rows[column].abs().replace(np.inf, np.nan).max(), plots.DIVERGING
    if column == "q_mean" and "bound" in rows:
        bound = rows.groupby(x)["bound"].max()
        large = min(large, 10 * bound.max())
        if 5 * size > bound.min():  # a far bound would flatten the curves
            plots.mark(panel, "bound on Q", bound.index, bound)
    if column.endswith(POSITIVE):
        plots.log_scale(panel)
    elif size > large:
        plots.log_scale(panel, linear_below=1)


def _mark_moments(panel: Axes, runs: pd.DataFrame, rows: pd.DataFrame, x: str) -> None:
    """Draws a vertical line at each task switch, fork, end of priming and early score."""
    clock, moments = "crossing" if "crossing" in rows else "env_step", set()
    for run in runs.drop_duplicates("method").to_dict("records"):
        own, settings = rows[rows["method"] == run["method"]].sort_values(clock), run["settings"]
        if own.empty:
            continue
        changes = {
            "the task switches": run.get("switch_at", 0),
            "start of the fork": settings.get("forked_at", 0),
        }
        for name, step in changes.items():
            if 0 < step < own[clock].max():
                moments.add((name, np.interp(step, own[clock], own[x])))
        if settings.get("prime_updates") and x != "crossing":
            ends = {"updates": settings["prime_updates"], "env_step": settings["warmup_steps"]}
            if x not in ends:
                ends[x] = np.interp(ends["updates"], own["updates"], own[x])
            moments.add(("end of priming", ends[x]))
        if x == "env_step" and run.get("scored_at", np.inf) < rows[x].max():
            moments.add(("step of the scores", run["scored_at"]))
    for name, moment in sorted(moments):
        panel.axvline(moment, color="0.35", gid=name, **plots.MARKS[name])


def _mark_resets(panel: Axes, runs: pd.DataFrame, x: str, resets: Resets) -> None:
    """Draws a row of triangles above the curves for each method that has resets."""
    found = runs.drop_duplicates("method")[["method", "colour"]].to_numpy()
    rows = [(moments, colour) for method, colour in found if len(moments := resets(method, x))]
    panel.autoscale(axis="y")  # a panel that shares this axis may have fixed its limits
    scale = panel.yaxis.get_transform()  # so that the room is the same on a logarithmic axis
    low, high = scale.transform(panel.get_ylim())
    panel.set_ylim(*scale.inverted().transform([low, high + 0.05 * len(rows) * (high - low)]))
    for row, (moments, colour) in enumerate(rows):
        look = {"color": plots.style(colour)["color"], "transform": panel.get_xaxis_transform()}
        heights = [0.98 - 0.04 * row] * len(moments)
        plots.mark(panel, "reset or other intervention", moments, heights, **look)
