"""A report's figures. A method has the same line in all of them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from mvp.lab.reports import plots
from mvp.lab.reports.study import Study
from mvp.lab.stats import METRIC_NAMES

WIDTH = 46  # characters in a line of a method's name
FEW_METHODS, FEW_SEEDS = 4, 3
MARKS: dict[str, dict[str, Any]] = {
    "95% interval of the mean": {"linewidth": 8, "alpha": 0.25},
    "one seed": {"linewidth": 0.7, "alpha": 0.6},
    "bound on Q": {"linestyle": (0, (1, 1)), "linewidth": 2.2},
    "last value before NaN": {"linestyle": "none", "marker": "x"},
    "step of the scores": {"linewidth": 0.8},
    "the task switches": plots.SWITCH,
}


def curves(study: Study, means: pd.DataFrame) -> Figure:
    """A panel for each task; or, for one task, as many as keep the lines apart."""
    tasks = [rows for _, rows in means.groupby("task")]
    groups = tasks if len(tasks) > 1 else _crowds(study, means)
    figure, axes = _panels(len(groups), 3 if len(tasks) > 1 else 2)
    singled = [_few_seeds(study, rows) for rows in groups]
    for panel, rows, runs in zip(axes, groups, singled, strict=True):
        task = rows["task"].iloc[0]
        _bands(panel, study, rows, "step")
        # With two or three seeds a band can be far wider than anything that happened. So the
        # seeds themselves are drawn too, and the axis spans only what happened.
        for (method, _), run in runs.groupby(["method", "seed"], sort=False):
            panel.plot(run["step"], run["return"], **_look(study, method), **MARKS["one seed"])
        seen = study.curves.loc[study.curves["task"] == task, "return"]
        low, span = seen.min(), seen.max() - seen.min() or 1
        panel.set_ylim(low - 0.05 * span, low + 1.05 * span)
        if study.scored_at is not None:
            panel.axvline(study.scored_at, color="0.4", **MARKS["step of the scores"])
        for step in study.switches:
            panel.axvline(step, color="0.4", **MARKS["the task switches"])
        part = f" ({axes.index(panel) + 1} of {len(axes)})" * (len(tasks) < len(axes))
        _finish(panel, task + part, *study.curve_axes)
    marks = ["95% interval of the mean"] * bool((means["high"] > means["low"]).any())
    marks += ["one seed"] * any(map(len, singled))
    marks += ["step of the scores"] * (study.scored_at is not None)
    marks += ["the task switches"] * bool(study.switches)
    return _with_legends(figure, study, means, marks, own=len(tasks) == 1 < len(groups))


def values(study: Study, rows: pd.DataFrame) -> Figure:
    """A panel for each task; or, for one task, for each method, all on one scale."""
    by_task = rows["task"].nunique() > 1
    groups = [*rows.groupby("task" if by_task else "method", sort=by_task)]
    figure, axes = _panels(len(groups), 2 if len(groups) == 4 else 3)
    for panel, (name, own) in zip(axes, groups, strict=True):
        for method, runs in own.groupby("method", sort=False):
            # A method alone in its panel needs no dashes, which could pass for the bound's dots.
            _seeds(panel, runs, _look(study, method) | ({} if by_task else {"linestyle": "-"}))
        span = (own if by_task else rows)[["q_mean", "bound"]].to_numpy()
        _log_axis(panel, span[np.isfinite(span)])
        _finish(panel, str(name), study.value_axis, "mean Q (log scale)")
    marks = ["bound on Q"] * bool(rows["bound"].notna().any())
    marks += ["last value before NaN"] * (not np.isfinite(rows["q_mean"]).all())
    return _with_legends(figure, study, rows if by_task else rows[:0], marks)


def aggregates(study: Study, table: pd.DataFrame) -> Figure:
    methods = [*table["method"].unique()]
    names = [label(method) for method in methods]
    figure, axes = plots.panels(len(METRIC_NAMES))
    figure.set_size_inches(11, 1.3 + (0.14 + 0.17 * _most_lines(names)) * len(methods))
    for panel, (metric, name) in zip(axes, METRIC_NAMES.items(), strict=True):
        panel.use_sticky_edges = False  # or a bar would touch the axis
        own = table.loc[table["metric"] == metric, ["method", "value", "low", "high"]]
        for row, (method, value, low, high) in enumerate(own.to_numpy()):
            colour = _look(study, method)["color"]
            if np.isfinite(low):
                panel.barh(row, high - low, left=low, height=0.6, color=colour, alpha=0.6)
            panel.plot([value], [row], "o", color=colour, markeredgecolor="black")
        panel.set_yticks(range(len(names)), names if panel is axes[0] else [""] * len(names))
        panel.set(title=name, ylim=(len(names) - 0.4, -0.6))
        panel.locator_params(axis="x", nbins=5)
    figure.supxlabel(study.score, fontsize="medium")
    return figure


def profiles(study: Study, table: pd.DataFrame) -> Figure:
    groups = _crowds(study, table)
    figure, axes = _panels(len(groups), 2)
    for panel, rows in zip(axes, groups, strict=True):
        _bands(panel, study, rows, "threshold")
        panel.set(xlabel=f"τ: {study.score}", ylabel="share of runs above τ", ylim=(-0.03, 1.03))
    return _with_legends(figure, study, table, [], own=len(groups) > 1)


def improvement(study: Study, table: pd.DataFrame) -> Figure:
    methods = [method for method in study.methods if method in set(table["method"])]
    count, names = len(methods), [label(method) for method in methods]
    value, low, high = (
        table.pivot(index="method", columns="over", values=end).loc[methods, methods].to_numpy()
        for end in ("value", "low", "high")
    )
    figure, (panel,) = plots.panels(1)
    side = max(min(0.9 * count, 8), (0.05 + 0.16 * _most_lines(names)) * count, 2.4)
    room = 0.08 * min(max(map(len, methods)), WIDTH)
    figure.set_size_inches(side + room + 2, side + 1)
    image = panel.imshow(value, cmap="PuOr", vmin=0, vmax=1, aspect="auto")
    for (row, column), chance in np.ndenumerate(value):
        if np.isfinite(chance) and count <= 15:
            ends = f"\n{low[row, column]:.2f}–{high[row, column]:.2f}"
            words = f"{chance:.2f}" + ends * bool(count <= 9 and np.isfinite(low[row, column]))
            colour = "white" if abs(chance - 0.5) > 0.3 else "black"
            panel.text(column, row, words, ha="center", va="center", color=colour, size=9)
    # Numbers stand for the names along the top, where long names would not fit.
    panel.set_yticks(range(count), [f"{name}  [{at}]" for at, name in enumerate(names, 1)])
    panel.set_xticks(range(count), map(str, range(1, count + 1)), size=10 if count < 25 else 8)
    panel.set(xlabel="method Y, by its number", ylabel="method X")
    panel.set_facecolor("0.8")  # where there is no pair, which must not look like an even one
    panel.grid(False)
    figure.colorbar(image, label="P(X beats Y)", aspect=5 * side)
    return figure


def label(name: str, width: int = WIDTH) -> str:
    """Users' text, wrapped, and cut to three lines."""
    lines = textwrap.wrap(name, width, max_lines=3, placeholder="…", break_on_hyphens=False)
    return plots.literal("\n".join(lines))


def _most_lines(names: Sequence[str]) -> int:
    return 1 + max(name.count("\n") for name in names)


def _look(study: Study, method: Any) -> dict[str, Any]:
    return plots.style(study.colours[method])


def _crowds(study: Study, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows, in the fewest even groups of methods that can be told apart."""
    methods = study.methods
    count = -(-len(methods) // (2 * len(plots.COLOURS)))  # each colour solid, and dashed
    places = {method: at * count // len(methods) for at, method in enumerate(methods)}
    return [group for _, group in rows.groupby(rows["method"].map(places))]


def _panels(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    figure, axes = plots.panels(count, columns)
    rows = -(-count // columns)
    figure.set_size_inches((7.5, 4.4) if count == 1 else (11, (5.5 - 0.9 * columns) * rows + 0.4))
    return figure, axes


def _bands(panel: Axes, study: Study, rows: pd.DataFrame, x: str) -> None:
    faint = 0.18 if rows["method"].nunique() <= FEW_METHODS else 0.09
    for method, own in rows.groupby("method", sort=False):
        look, marker = _look(study, method), "." if len(own) <= 8 else None
        estimate = own["value"], own["low"], own["high"]
        plots.band(panel, own[x], estimate, faint, label=label(str(method)), marker=marker, **look)


def _few_seeds(study: Study, means: pd.DataFrame) -> pd.DataFrame:
    """The curves behind one panel's means, of the methods that have two or three seeds."""
    shown = means[["method", "task"]].drop_duplicates()
    rows = study.curves.merge(shown).sort_values("step", kind="stable")
    seeds = rows.groupby("method")["seed"].transform("nunique")
    return rows[seeds.between(2, FEW_SEEDS) & (len(shown) <= FEW_METHODS)]


def _seeds(panel: Axes, runs: pd.DataFrame, look: dict[str, Any]) -> None:
    """A line for each seed, under the highest of their bounds."""
    for _, run in runs.groupby("seed"):
        step, q = run["step"].to_numpy(), run["q_mean"].to_numpy()
        panel.plot(step, q, linewidth=0.9, alpha=0.7, marker="." * (len(q) == 1), **look)
        if (stops := np.isfinite(q) & ~np.isfinite(np.append(q[1:], 0))).any():
            panel.plot(step[stops], q[stops], color=look["color"], **MARKS["last value before NaN"])
    # Seeds are measured at the same moments, though their counts may differ by a step or two.
    moments = runs.groupby(runs.groupby("seed").cumcount())[["step", "bound"]].max()
    panel.plot(moments["step"], moments["bound"], color=look["color"], **MARKS["bound on Q"])


def _log_axis(panel: Axes, finite: np.ndarray) -> None:
    """Linear between −1 and 1, so that zero and negative values have a place."""
    low, high = min(2 * finite.min(initial=0), -0.1), 3 * finite.max(initial=1)
    decades = np.log10(high) + np.log10(max(-low, 1))
    # Among many decades the linear part must grow, or its labels would lie on each other.
    panel.set_yscale("symlog", linthresh=1, linscale=max(decades / 8, 1))
    panel.set_ylim(low, high)
    panel.locator_params(axis="y", numticks=8)
    if low > -1 and high < 10:  # within one decade, powers of ten leave nothing to read by
        ticks = [tick for tick in (-0.5, 0, 0.5, 1, 2, 5) if low < tick < high]
        panel.set_yticks(ticks, map("{:g}".format, ticks))


def _finish(panel: Axes, title: str, xlabel: str, ylabel: str) -> None:
    panel.set(xlabel=xlabel, ylabel=ylabel)
    panel.set_title(label(title, 34), fontsize="medium")
    end = max(panel.dataLim.x1, 1)
    panel.set_xlim(-0.02 * end, 1.02 * end)
    panel.locator_params(axis="x", nbins=5, integer=True)
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))


def _with_legends(
    figure: Figure, study: Study, rows: pd.DataFrame, marks: Sequence[str], own: bool = False
) -> Figure:
    """One legend above all the panels; or with `own`, each panel's methods under it."""
    lines = [Line2D([], [], label=mark, color="0.4", **MARKS[mark]) for mark in marks]
    if own:
        figure.set_figheight(figure.get_figheight() * 1.35)
        for panel in figure.axes:
            panel.legend(loc="upper left", bbox_to_anchor=(0, -0.18), frameon=False, fontsize=9)
    else:
        shown = [method for method in study.methods if method in set(rows["method"])]
        lines[:0] = [Line2D([], [], label=label(name), **_look(study, name)) for name in shown]
    if lines:
        widest = min(max(len(str(line.get_label())) for line in lines), WIDTH)
        columns = max(int(figure.get_figwidth() * 12 // (widest + 8)), 1)
        figure.set_figheight(figure.get_figheight() + 0.22 * -(-len(lines) // columns))
        figure.legend(handles=lines, loc="outside upper center", ncols=columns, frameon=False)
    return figure
