"""The look that all figures share. None needs a display, or touches pyplot's global state."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvp.lab.reports import compare
from mvp.lab.stats import UNLIMITED, Limits
from mvp.lab.storage.files import atomic

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
BOUND: dict[str, Any] = {"linestyle": (0, (1, 1)), "linewidth": 1.8}
MARKS: dict[str, dict[str, Any]] = {
    "the task switches": {"linestyle": "--", "linewidth": 1.1},
    "end of priming": {"linestyle": "-.", "linewidth": 0.9},
    "start of the fork": {"linestyle": (0, (6, 4)), "linewidth": 0.8},
    "step of the scores": {"linewidth": 0.8},
    "reset or other intervention": {"marker": "v", "markersize": 5, "linestyle": "none"},
    "went NaN": {"linestyle": "none", "marker": "x"},
    "bound on Q": BOUND,
    "one seed": {"linestyle": "none", "marker": "o", "markersize": 3, "alpha": 0.4, "mew": 0},
    "published": {"linestyle": "none", "marker": "D", "markerfacecolor": "white"},
}
DIVERGING = 1000  # a value that is far above what rewards of at most 1 a step can give
BAND_SEEDS = 5  # with fewer, an interval fills its panel, and the seeds themselves say more
NAMES = {
    "env_step": "simulator steps",
    "crossing": "crossings",
    "seconds": "seconds of training, for one seed",
    "cpu_seconds": "CPU seconds of training, for one seed",
    "success_rate": "share of evaluation episodes that succeed",
    "replay_ratio": "replay ratio (updates per decision)",
    "reset_every": "crossings between resets (0 is never)",
    "reset_every_steps": "simulator steps between resets (0 is never)",
    "return": "evaluation return",
    "reward": "share of crossings that succeed",
    **{move: f"Q(start, {move})" for move in ("left", "down", "right", "up")},
    "q_mean": "mean Q on the buffer",
    "largest_q": "largest size of Q in a run",
    "q_true": "true value",
    "q_error": "Q − true value",
    "critic_loss": "critic loss",
    "train_td_error": "TD error on the training data",
    "held_out_td_error": "TD error on held-out episodes",
    "current_replay_ratio": "current replay ratio",
    "critic_lr": "critic's learning rate",
    "grad_norm": "norm of the critic's gradient",
    "first_moment": "optimiser's first moment, mean |m|",
    "second_moment": "optimiser's second moment, mean v",
    "effective_lr": "effective learning rate",
    **{f"critic_weight_norm_{n}": f"norm of the critic's weights, layer {n}" for n in range(1, 9)},
    "srank": "srank of the critic's features",
    "critic_dormant": "share of critic units dormant",
    "entropy": "policy entropy (nats)",
    "temperature": "temperature α",
}


def style(index: int) -> dict[str, Any]:
    """The line of the index-th method. Past the last colour, the dashes change."""
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[lap % len(DASHES)]}


def literal(text: str) -> str:
    """Users' text, safe from Matplotlib, which reads $...$ as mathematics and hides _names."""
    return text.replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", text.startswith("_"))


def wrapped(text: str, width: int = 46) -> str:
    """Returns users' text in at most three lines."""
    lines = textwrap.wrap(text, width, max_lines=3, placeholder="…", break_on_hyphens=False)
    return literal("\n".join(lines))


def panels(count: int, columns: int = 3, title: str = "") -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(4.4 * columns, 6.4), 3.3 * rows + 0.7), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    if count == 1:
        figure.set_size_inches(7.5, 4.6)  # or a long legend would take half of the figure
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    figure.suptitle(literal(title), wrap=True)
    return figure, axes


def grid(count: int, in_a_row: int, title: str) -> tuple[Figure, list[Axes]]:
    """Returns panels in rows of this length, or in an even grid if the length is 1."""
    if 1 < in_a_row < count:
        return panels(count, in_a_row, title)
    return panels(count, 2 if count == 4 else 3 if count < 13 else 5, title)


def common_title(runs: pd.DataFrame) -> str:
    """Names what all the runs have in common."""
    seeds = runs.groupby(["method", "task"]).size().agg(["min", "max"]).unique()
    tasks, names = runs["task"].unique(), runs["method"].unique()
    words = [tasks[0] if len(tasks) == 1 else f"{len(tasks)} tasks"]
    if len(names) == 1:
        words.append(names[0])
    count = " to ".join(map(str, seeds))
    return ", ".join([*words, "1 seed" if count == "1" else f"{count} seeds"])


def axis_name(runs: pd.DataFrame, column: str) -> str:
    if column == "score":
        return wrapped(runs["measure"].iloc[0], 42)
    if column == "return" and "training" in runs and runs["training"].any():
        return "training return" if runs["training"].all() else "return"
    return literal(NAMES.get(column, column))


def mark(panel: Axes, name: str, x: Any, y: Any, **look: Any) -> None:
    """Draws one of MARKS, which the legend then explains."""
    panel.plot(x, y, gid=name, **{"color": "0.35", **MARKS[name], **look})


def band(panel: Axes, estimates: pd.DataFrame, label: str, index: int) -> None:
    """Draws the column `value` against the index, in a band from `low` to `high`."""
    x, look = estimates.index, style(index)
    marker = "o" if len(x) == 1 else None
    panel.plot(x, estimates["value"], label=wrapped(label), marker=marker, zorder=3, **look)
    low, high = estimates["low"], estimates["high"]
    panel.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)


def mean_curve(
    panel: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    label: str,
    index: int,
    possible: Limits = UNLIMITED,
) -> None:
    """Draws the mean over seeds in its 95% interval; or, with few seeds, among the seeds."""
    means = compare.curve(rows, x, y, possible)
    if rows["seed"].nunique() < BAND_SEEDS:
        _thin_lines(panel, rows, x, y, index)
        means = means.assign(low=np.nan, high=np.nan)
    band(panel, means, label, index)


def seed_curves(panel: Axes, rows: pd.DataFrame, x: str, y: str, label: str, index: int) -> None:
    """Draws the median among the seeds, for values that a few seeds carry off to infinity."""
    _thin_lines(panel, rows, x, y, index)
    rows = compare.at_shared_points(rows, x)
    # A seed that has gone NaN counts as larger than any other, and is not dropped.
    median = rows[y].fillna(np.inf).groupby(rows[x]).median()
    band(panel, pd.DataFrame({"value": median, "low": np.nan, "high": np.nan}), label, index)


def _thin_lines(panel: Axes, rows: pd.DataFrame, x: str, y: str, index: int) -> None:
    look = {"color": style(index)["color"], "alpha": 0.35, "linewidth": 0.6}
    if rows["seed"].nunique() > 1:
        for _, run in rows.sort_values(x, kind="stable").groupby("seed"):
            panel.plot(run[x], run[y], marker="." if len(run) == 1 else None, **look)


def cells(panel: Axes, values: pd.DataFrame, words: pd.DataFrame, **colouring: Any) -> None:
    """Draws a table of numbers as coloured cells, with its words in them."""
    image = panel.imshow(values.astype(float), aspect="auto", **colouring)
    for (row, column), value in np.ndenumerate(values.to_numpy(float)):
        if np.isfinite(value):
            colour = "white" if sum(image.cmap(image.norm(value))[:3]) < 1.45 else "black"
            look = {"ha": "center", "va": "center", "size": 9, "color": colour}
            panel.text(column, row, str(words.iloc[row, column]), look)
    panel.set_xticks(range(values.shape[1]), map(literal, values.columns))
    name_rows(panel, [*values.index])
    panel.set_facecolor("0.8")  # an empty cell must not look like a middling value
    panel.grid(False)


def name_rows(panel: Axes, names: Sequence[str]) -> None:
    panel.set_yticks(range(len(names)), map(wrapped, names))
    panel.set(ylim=(len(names) - 0.5, -0.5), gid="named rows")


def log_scale(panel: Axes, linear_below: float | None = None) -> None:
    """Makes the y axis logarithmic, if the curves need it. `linear_below` adds zero and less."""
    if linear_below is not None:
        # Among many powers of ten the linear part must grow, or its labels would overlap.
        ends = np.abs(np.nan_to_num(panel.dataLim.intervaly, posinf=0, neginf=0))
        powers = np.log10(np.maximum(ends / linear_below, 1)).sum()
        panel.set_yscale("symlog", linthresh=linear_below, linscale=max(powers / 8, 1))
        panel.locator_params(axis="y", numticks=8)
    elif _spans_a_power_of_ten(panel):  # a narrower range would have no round number to label
        panel.set_yscale("log", nonpositive="mask")
    panel.autoscale(axis="y")  # the margins were worked out on the linear axis


def _spans_a_power_of_ten(panel: Axes) -> bool:
    curves = [line for line in panel.lines if line.get_transform() is panel.transData]
    values = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in curves)])
    shown = values[(values > 0) & np.isfinite(values)]
    return len(shown) > 0 and shown.max() / 10 > shown.min()


def legend(figure: Figure, axes: Sequence[Axes]) -> Figure:
    """Puts one legend under all the panels, with each kind of mark once, and returns the figure."""
    entries: dict[str, Any] = {}
    for panel in axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    used = {line.get_gid() for panel in axes for line in panel.lines}
    entries |= {name: Line2D([], [], color="0.35", **MARKS[name]) for name in MARKS if name in used}
    if entries:
        widest = max(len(line) for label in entries for line in label.split("\n"))
        rows = -(-len(entries) // max(int(figure.get_figwidth() * 13 // (widest + 7)), 1))
        figure.set_figheight(figure.get_figheight() + 0.22 * (rows - 1))
        look: dict[str, Any] = {"ncols": -(-len(entries) // rows), "frameon": False}
        figure.legend([*entries.values()], [*entries], loc="outside lower center", **look)
    return figure


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=130)
