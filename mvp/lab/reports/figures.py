"""The figures of sweeps, reports and lessons. Each function draws scored results."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import filter as matching
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mvp.lab import stats
from mvp.lab.commands.experiment import Plot
from mvp.lab.commands.naming import text
from mvp.lab.reading.collection import RUN, Stored
from mvp.lab.reports import compare, methods, plots, tables

Resets = Callable[[str, str], Sequence[float]]  # a method's resets, on the named x axis
MOST_LINES, MOST_PANELS = 14, 100
POSITIVE = ("critic_loss", "grad_norm", "temperature", "effective_lr", "_moment")
DIVERGING = 1000  # a value that is far above what rewards of at most 1 a step can give
MARKERS = "osD^vP*"
BOUND = {"linestyle": (0, (1, 1)), "linewidth": 1.8}
MARKS: dict[str, dict[str, Any]] = {
    "the task switches": plots.SWITCH,
    "end of priming": {"linestyle": "-.", "linewidth": 0.9},
    "step of the scores": {"linewidth": 0.8},
    "reset or other intervention": plots.RESET,
    "went NaN": {"linestyle": "none", "marker": "x"},
    "bound on Q": BOUND,
    "the most that rewards allow": BOUND,
    "one seed": {"linestyle": "none", "marker": "o", "markersize": 3, "alpha": 0.4, "mew": 0},
    "published": {"linestyle": "none", "marker": "D", "markerfacecolor": "white"},
}


def draw(results: Stored, recipe: Mapping[str, Plot]) -> Iterator[tuple[str, Figure]]:
    """Yields each figure of a recipe with its file's name. One at a time saves memory."""
    for name, (function, arguments, options) in recipe.items():
        parts = {name: results.runs}
        if setting := re.search(r"{(\w+)}", name):
            names = methods.values(results.runs, setting[1]).map(text)
            runs = methods.with_lines(results.runs, [setting[1]])
            parts = {name.replace(setting[0], str(one)): own for one, own in runs.groupby(names)}
        for file, runs in parts.items():
            yield file, FUNCTIONS[function](results._replace(runs=runs), *arguments, **options)


def require_columns(results: Stored, columns: Sequence[str]) -> list[str]:
    """Returns the logged columns of these names, in which * stands for any text."""
    found = [one for name in columns for one in matching(results.train, name) or [name]]
    for column in found:
        compare.logged(results, column)
    return found


def curves(
    results: Stored,
    *columns: str,
    by: Sequence[str] = (),
    only: Mapping[str, Sequence[float]] | None = None,
    x: str | None = None,
    lines: str = "method",
    resets: Resets | None = None,
    title: str = "",
) -> Figure:
    """Draws columns in the course of training, with a panel for each column.

    Each task, and each value of the settings `by`, has panels of its own. `only` keeps the runs
    whose settings are nearest to its values. `lines` is "method", "seed" or "column". `x` replaces
    the usual axis of the columns of train.csv.
    """
    runs = _arranged(methods.nearest(results.runs, only or {}), by, lines)
    names = require_columns(results, columns)
    groups = [names] if lines == "column" else [[name] for name in names]
    sources = {name: compare.logged(results, name) for name in names}
    runs = runs.merge(
        pd.concat(rows[RUN].drop_duplicates() for rows, _ in sources.values()).drop_duplicates()
    )
    cells = [(own, group) for _, own in runs.groupby("panel", sort=False) for group in groups]
    figure, axes = _panels(cells[:MOST_PANELS], len(groups), title or _title(runs))
    for panel, (own, group) in zip(axes, cells, strict=False):
        table, usual = sources[group[0]]
        inside = table is results.train
        axis = x if x and inside else usual
        rows = table.merge(own[[*RUN, "legend", "colour"]], on=RUN)
        if group == ["q_error"]:  # an untrained actor's entropy bonus dwarfs every later error
            rows = rows[rows["updates"] > 0]
        if lines == "column":
            for index, column in enumerate(group):
                plots.mean_curve(panel, rows, axis, column, plots.NAMES.get(column, column), index)
        else:
            _lines(panel, own, rows, axis, group[0], inside and group != ["return"])
        _mark_moments(panel, own, rows, axis)
        if resets:
            _mark_resets(panel, own, axis, resets)
        panel.set(xlabel=plots.NAMES.get(axis, axis), ylabel=_axis_name(own, group))
        panel.set_title(plots.wrapped(own["panel"].iloc[0], 44), fontsize="medium")
        panel.locator_params(axis="x", nbins=5, integer=True)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _with_legend(figure, axes)


def _arranged(runs: pd.DataFrame, by: Sequence[str], lines: str) -> pd.DataFrame:
    """Gives each run its `panel`, and the `legend` and `colour` of its line."""
    if by or "line" not in runs:
        runs = methods.with_lines(runs, by)
    split = ["task", *by] if lines == "method" else ["task", *by, "method"]
    runs = runs.assign(panel=methods.panel_titles(runs, [*dict.fromkeys(split)]))
    if lines == "seed":
        runs = runs.assign(
            line="seed " + runs["seed"].astype(str), colour=runs["seed"].factorize()[0]
        )
    if runs["panel"].nunique() == 1 and (parts := -(-runs["line"].nunique() // MOST_LINES)) > 1:
        part = runs["line"].factorize()[0] * parts // runs["line"].nunique()
        runs = runs.assign(panel=[f"methods, part {one + 1} of {parts}" for one in part])
    diverged = runs.get("diverged", pd.Series(False, runs.index)).groupby(runs["line"])
    counts = diverged.agg(lambda own: f" ({own.sum()} of {len(own)} diverged)" if own.any() else "")
    return runs.assign(legend=runs["line"] + runs["line"].map(counts))


def _lines(
    panel: Axes, runs: pd.DataFrame, rows: pd.DataFrame, x: str, column: str, medians: bool
) -> None:
    for (label, colour), own in runs.groupby(["legend", "colour"], sort=False):
        line = rows[rows["legend"] == label]
        if line[column].isna().all() and not line["diverged"].any():
            continue  # this method does not log the column
        if medians:
            plots.seed_curves(panel, line, x, column, label, colour)
        else:
            plots.mean_curve(panel, line, x, column, label, colour, compare.limits(own, column))
        finite = np.isfinite(line[column])
        stops = line[finite & ~finite.groupby(line["seed"]).shift(-1, fill_value=True)]
        if medians and len(stops):
            _mark(panel, "went NaN", stops[x], stops[column], color=plots.style(colour)["color"])
    size = rows[column].abs().replace(np.inf, np.nan).max()
    bound = rows.groupby(x)["bound"].max() if column == "q_mean" and "bound" in rows else None
    if bound is not None and 5 * size > bound.min():  # a far bound would flatten the curves
        _mark(panel, "bound on Q", bound.index, bound)
    if column.endswith(POSITIVE):
        plots.log_scale(panel)
    elif medians and (size > DIVERGING or (bound is not None and size > 10 * bound.max())):
        plots.log_scale(panel, linear_below=1)


def _mark_moments(panel: Axes, runs: pd.DataFrame, rows: pd.DataFrame, x: str) -> None:
    """Draws a vertical line at each task switch, end of priming and early score."""
    clock, moments = "crossing" if "crossing" in rows else "env_step", set()
    for run in runs.drop_duplicates("method").to_dict("records"):
        own, settings = rows[rows["method"] == run["method"]].sort_values(clock), run["settings"]
        if 0 < run.get("switch_at", 0) < own[clock].max():
            moments.add(("the task switches", np.interp(run["switch_at"], own[clock], own[x])))
        if settings.get("prime_updates") and x != "crossing":
            end = settings["prime_updates" if x == "updates" else "warmup_steps"]
            moments.add(("end of priming", end))
        if x == "env_step" and run.get("scored_at", np.inf) < rows[x].max():
            moments.add(("step of the scores", run["scored_at"]))
    for name, moment in sorted(moments):
        panel.axvline(moment, color="0.35", gid=name, **MARKS[name])


def _mark_resets(panel: Axes, runs: pd.DataFrame, x: str, resets: Resets) -> None:
    """Draws a row of triangles above the curves for each method that has resets."""
    found = runs.drop_duplicates("method")[["method", "colour"]].to_numpy()
    rows = [(moments, colour) for method, colour in found if len(moments := resets(method, x))]
    scale = panel.yaxis.get_transform()  # so that the room is the same on a logarithmic axis
    low, high = scale.transform(panel.get_ylim())
    panel.set_ylim(*scale.inverted().transform([low, high + 0.05 * len(rows) * (high - low)]))
    for row, (moments, colour) in enumerate(rows):
        look = {"color": plots.style(colour)["color"], "transform": panel.get_xaxis_transform()}
        heights = [0.98 - 0.04 * row] * len(moments)
        _mark(panel, "reset or other intervention", moments, heights, **look)


def against(
    results: Stored,
    setting: str,
    *columns: str,
    by: Sequence[str] = (),
    only: Mapping[str, Sequence[float]] | None = None,
    title: str = "",
) -> Figure:
    """Draws a panel for each column, with a setting on the x axis and a line for each method.

    A column is "score", "highest_q", or a logged column, of which each run's last value is drawn.
    """
    columns = columns or (("score", "highest_q") if len(results.train) else ("score",))
    runs = methods.nearest(results.runs[results.runs["counted"]], only or {})
    runs = methods.along(runs, setting, by)
    runs = runs.assign(**{name: _of_each_run(results, runs, name) for name in columns})
    places = _places([*runs["x"].cat.categories])
    # Each line is moved aside a little, so that no interval hides another.
    count, gap = runs["line"].nunique(), min(np.diff([*places.values()]), default=1)
    aside = min(0.07, 0.6 / count) * gap * (runs["line"].factorize()[0] - (count - 1) / 2)
    runs = runs.assign(place=runs["x"].astype(object).map(places) + aside)
    groups = runs.groupby(methods.panel_titles(runs, by), sort=False)
    cells = [(str(name), own, column) for name, own in groups for column in columns]
    figure, axes = _panels(cells[:MOST_PANELS], len(columns), title or _title(runs))
    for panel, (name, own, column) in zip(axes, cells, strict=False):
        (_scores_along if column == "score" else _medians_along)(panel, results, own, column)
        panel.set_xticks([*places.values()], [plots.literal(text(value)) for value in places])
        panel.set_xlim(min(places.values()) - 0.45 * gap, max(places.values()) + 0.45 * gap)
        panel.set_xlabel(plots.NAMES.get(setting, setting.replace("_", " ")))
        panel.set_ylabel(_axis_name(own, [column]))
        key = "mean and 95% interval" if column == "score" else "median and each seed"
        panel.set_title(plots.wrapped(f"{name}: {key}" if name else key, 50), fontsize="medium")
    return _with_legend(figure, axes)


def _of_each_run(results: Stored, runs: pd.DataFrame, column: str) -> pd.Series:
    if column == "score":
        return runs["score"]
    name = "q_mean" if column == "highest_q" else column
    rows, _ = compare.logged(results, name)
    # A run that has gone NaN counts as larger than any other.
    values = rows[name].mask(rows[name].isna() & (rows.get("diverged", 0) > 0), np.inf)
    by_run = values.groupby([rows[key] for key in RUN]).agg("last" if name == column else "max")
    return runs[RUN].join(by_run, on=RUN)[name]


def _places(values: Sequence[Any]) -> dict[Any, float]:
    """Returns where each value lies on the x axis: at its logarithm, or else evenly spaced."""
    numbers = not any(isinstance(value, str) for value in values)
    spread = numbers and 0 < 4 * values[0] <= values[-1]
    return dict(zip(values, np.log2(values) if spread else np.arange(len(values)), strict=True))


def _scores_along(panel: Axes, results: Stored, runs: pd.DataFrame, _: str) -> None:
    means = compare.aggregates(results, ("mean",))
    for label, own in runs.groupby("line", sort=False):
        points = own.drop_duplicates("method").merge(means, on="method").sort_values("place")
        colour = _points(panel, points["place"], points["value"], str(label), own["colour"].iloc[0])
        for place, low, high in points[["place", "low", "high"]].to_numpy():
            panel.plot([place, place], [low, high], color=colour, linewidth=1.3)
        few = own[own.groupby("method")["seed"].transform("size").between(2, plots.BAND_SEEDS - 1)]
        if len(few) and own["task"].nunique() == 1:
            _mark(panel, "one seed", few["place"], few["score"], color=colour)
        if "published_score" in points and points["published_score"].notna().any():
            _mark(panel, "published", points["place"], points["published_score"], color=colour)
    if (
        np.isfinite(limits := compare.score_limits(runs)).all()
        and means["value"].max() > limits[1] / 3
    ):
        panel.set_ylim(np.array(limits) + np.array([-0.03, 0.03]) * limits[1])


def _medians_along(panel: Axes, _: Stored, runs: pd.DataFrame, column: str) -> None:
    for label, own in runs.dropna(subset=column).groupby("line", sort=False):
        median = own.groupby("place")[column].median()
        colour = _points(panel, median.index, median, str(label), own["colour"].iloc[0])
        _mark(panel, "one seed", own["place"], own[column], color=colour)
        if len(lost := own[np.isinf(own[column])]):
            top = {"transform": panel.get_xaxis_transform(), "color": colour}
            _mark(panel, "went NaN", lost["place"], [0.98] * len(lost), **top)
    if column == "highest_q" and np.isfinite(bound := runs["reward_bound"].max()):
        name = "the most that rewards allow"
        panel.axhline(bound, color="0.35", gid=name, **MARKS[name])
        panel.update_datalim([(0, bound)], updatex=False)
    if (runs[column] <= 0).any():
        if runs[column].abs().max() > DIVERGING:
            plots.log_scale(panel, linear_below=1)
    elif column == "highest_q":
        panel.set_yscale("log")
    else:
        plots.log_scale(panel)


def _points(panel: Axes, x: Any, y: Any, label: str, index: int) -> str:
    """Draws a method's line through its points, and returns its colour."""
    look = plots.style(index) | {"marker": MARKERS[index % len(MARKERS)], "linewidth": 2}
    panel.plot(x, y, label=plots.wrapped(label), zorder=3, **look)
    return look["color"]


def heat_map(results: Stored, setting: str, by: Sequence[str] = ()) -> Figure:
    """Draws the table of scores, with a row for each method and a column for each value."""
    means = compare.aggregates(results, ("mean",))
    words = tables.cells(means, tables.score_size(results)).str.replace(" (", "\n(")
    runs = methods.along(results.runs.drop_duplicates("method"), setting, by)
    runs = runs.merge(means.assign(words=words), on="method")
    groups = [*runs.groupby(methods.panel_titles(runs, by), sort=False)][:MOST_PANELS]
    figure, axes = plots.panels(len(groups), 2, tables.caption(results))
    figure.set_figwidth(figure.get_figwidth() * 1.3)
    for panel, (title, own) in zip(axes, groups, strict=True):
        table = own.pivot(index="line", columns="x", values=["value", "words"])
        table = table.reindex(own["line"].unique()).rename(columns=text, level="x")
        span = {"vmin": means["value"].min(), "vmax": means["value"].max()}
        plots.cells(panel, table["value"], table["words"], cmap="viridis", **span)
        panel.set_title(plots.wrapped(str(title)), fontsize="medium")
        panel.set(xlabel=plots.NAMES.get(setting, setting), ylabel="method")
    return figure


def data_and_compute(results: Stored) -> Figure:
    """Draws the IQM over tasks and seeds, by simulator steps and by the updates that it cost."""
    moments = results.eval.groupby(["method", "env_step"], sort=False)
    rows = moments.agg(iqm=("return", lambda one: stats.iqm(one.to_numpy())), x=("updates", "min"))
    figure, (by_data, by_compute) = plots.panels(2, title=_title(results.runs))
    figure.set_size_inches(12, 4.8)
    table = rows["iqm"].unstack(sort=False).iloc[:, 1:]
    table = table.iloc[:, np.unique(np.ceil(np.arange(1, 6) * table.shape[1] / 5).astype(int) - 1)]
    table = table.rename(columns=EngFormatter(sep=""))
    plots.cells(by_data, table, table.map("{:.3g}".format), cmap="viridis")
    by_data.set(xlabel=plots.NAMES["env_step"], ylabel="method", title="IQM of evaluation return")
    for method, colour in results.runs.drop_duplicates("method")[["method", "colour"]].to_numpy():
        own = rows.loc[[method]].query("x > 0")  # a logarithmic axis has no room for the start
        by_compute.plot(
            own["x"], own["iqm"], ".", label=plots.wrapped(method), **plots.style(colour)
        )
    by_compute.set(xlabel="updates", ylabel="IQM of evaluation return")
    by_compute.set_xscale("log" if rows["x"].any() else "linear")
    return _with_legend(figure, [by_compute])


def aggregates(results: Stored) -> Figure:
    """Draws the mean, the IQM and the median of each method's scores, with their intervals."""
    table, runs = compare.aggregates(results), results.runs[results.runs["counted"]]
    names = [*table["method"].unique()]
    figure, axes = plots.panels(len(stats.METRIC_NAMES))
    lines = max(plots.wrapped(name).count("\n") + 1 for name in names)
    figure.set_size_inches(11, 1.5 + (0.14 + 0.17 * lines) * len(names))
    for panel, (metric, title) in zip(axes, stats.METRIC_NAMES.items(), strict=True):
        panel.use_sticky_edges = False  # or a bar would touch the axis
        estimates = table.loc[table["metric"] == metric, ["method", *compare.ESTIMATE]]
        for row, (method, value, low, high) in enumerate(estimates.to_numpy()):
            own = runs[runs["method"] == method]
            colour = plots.style(own["colour"].iloc[0])["color"]
            if np.isfinite(low):
                panel.barh(row, high - low, left=low, height=0.6, color=colour, alpha=0.5)
            panel.plot([value], [row], "o", color=colour, markeredgecolor="black")
            if own["task"].nunique() == 1 and 1 < len(own) < plots.BAND_SEEDS:
                _mark(panel, "one seed", own["score"], [row] * len(own), color="black", zorder=3)
        plots.name_rows(panel, names if panel is axes[0] else [""] * len(names))
        panel.set_title(f"{title}, with its 95% interval", fontsize="medium")
        panel.set_xlabel(_axis_name(runs, ["score"]))
        panel.locator_params(axis="x", nbins=5)
    return _with_legend(figure, axes)


def profiles(results: Stored) -> Figure:
    """Draws the share of each method's runs that score above a threshold τ."""
    shares = compare.profiles(results).set_index("threshold")
    runs = results.runs[results.runs["counted"]].drop_duplicates("method")
    groups = _arranged(runs.assign(task="", diverged=False), (), "method").groupby("panel")
    figure, axes = plots.panels(len(groups), 2)
    for panel, (_, own) in zip(axes, groups, strict=True):
        for method, colour in own[["method", "colour"]].to_numpy():
            plots.band(panel, shares[shares["method"] == method], method, colour)
        panel.set(ylabel="share of runs above τ", ylim=(-0.03, 1.03))
        panel.set_xlabel(f"τ: {_axis_name(runs, ['score'])}")
    return _with_legend(figure, axes)


def improvement(results: Stored) -> Figure:
    """Draws the chance that a run of each method beats a run of each other method."""
    rows = compare.improvements(results)
    names = [name for name in results.runs["method"].unique() if name in set(rows["method"])]
    count, words = len(names), rows["value"].map("{:.2f}".format if len(names) <= 15 else "".format)
    if count <= 9:
        words += [
            f"\n{a:.2f}–{b:.2f}" if a <= b else "" for a, b in rows[["low", "high"]].to_numpy()
        ]
    table = rows.assign(words=words).pivot(index="method", columns="over")
    # Numbers stand for the names along the bottom, where long names would not fit.
    chances = table["value"].loc[names, names].set_axis([*map(str, range(1, count + 1))], axis=1)
    chances = chances.set_axis([f"{name}  [{place}]" for place, name in enumerate(names, 1)])
    figure, (panel,) = plots.panels(1, title="Probability that a run of X beats a run of Y")
    plots.cells(panel, chances, table["words"].loc[names, names], cmap="PuOr", vmin=0, vmax=1)
    lines = max(plots.wrapped(name).count("\n") + 1 for name in chances.index)
    side = max(min(0.9 * count, 8), (0.05 + 0.16 * lines) * count, 2.4)
    figure.set_size_inches(side + 0.08 * min(max(map(len, names)), 46) + 2.5, side + 1.2)
    panel.set(xlabel="method Y, by its number", ylabel="method X")
    figure.colorbar(panel.images[0], aspect=5 * side)
    return figure


FUNCTIONS: dict[str, Callable[..., Figure]] = {
    function.__name__: function
    for function in (curves, against, heat_map, data_and_compute, aggregates, profiles, improvement)
}


def _panels(cells: Sequence[Any], in_a_row: int, title: str) -> tuple[Figure, list[Axes]]:
    """Lays out a row for each group of several columns, or else the most even grid."""
    count = len(cells)
    if 1 < in_a_row < count:
        return plots.panels(count, in_a_row, title)
    return plots.panels(count, 2 if count == 4 else 3 if count < 13 else 5, title)


def _title(runs: pd.DataFrame) -> str:
    """Names what all the runs have in common."""
    seeds = runs.groupby(RUN[:2]).size().agg(["min", "max"]).unique()
    tasks = runs["task"].unique()
    words = [tasks[0] if len(tasks) == 1 else f"{len(tasks)} tasks"]
    if runs["method"].nunique() == 1:
        words.append(runs["method"].iloc[0])
    return ", ".join(
        [*words, " to ".join(map(str, seeds)) + (" seeds" if seeds[-1] > 1 else " seed")]
    )


def _axis_name(runs: pd.DataFrame, columns: Sequence[str]) -> str:
    if columns[0] == "score":
        return plots.wrapped(runs["measure"].iloc[0], 42)
    if columns[0] == "return" and "training" in runs and runs["training"].any():
        return "training return" if runs["training"].all() else "return"
    return plots.literal(plots.NAMES.get(columns[0], columns[0])) if len(columns) == 1 else "value"


def _mark(panel: Axes, name: str, x: Any, y: Any, **look: Any) -> None:
    panel.plot(x, y, gid=name, **{"color": "0.35", **MARKS[name], **look})


def _with_legend(figure: Figure, axes: Sequence[Axes]) -> Figure:
    """Adds the legend, in which each kind of mark is grey and appears once."""
    used = {line.get_gid() for panel in axes for line in panel.lines}
    for name in MARKS:
        if name in used:
            _mark(axes[-1], name, [], [], label=name)
    plots.legend(figure, axes)
    return figure
