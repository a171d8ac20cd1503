"""The look that all figures share. None needs a display, or touches pyplot's global state."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvp.lab.reports import compare
from mvp.lab.stats import UNLIMITED, Limits
from mvp.lab.storage.files import atomic

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
SWITCH: dict[str, Any] = {"linestyle": "--", "linewidth": 1.1}  # where the task changes
RESET: dict[str, Any] = {"marker": "v", "markersize": 5, "linestyle": "none"}
BAND_SEEDS = 5  # with fewer, an interval fills its panel, and the seeds themselves say more
NAMES = {
    "env_step": "simulator steps",
    "crossing": "crossings",
    "replay_ratio": "replay ratio (updates per decision)",
    "reset_every": "crossings between resets (0 is never)",
    "reset_every_steps": "simulator steps between resets (0 is never)",
    "return": "evaluation return",
    "reward": "share of crossings that succeed",
    **{move: f"Q(start, {move})" for move in ("left", "down", "right", "up")},
    "q_mean": "mean Q on the buffer",
    "highest_q": "highest mean Q of a run",
    "q_true": "true value",
    "q_error": "Q − true value",
    "critic_loss": "critic loss",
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
            panel.text(column, row, words.to_numpy()[row, column], look)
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


def legend(figure: Figure, axes: Sequence[Axes]) -> None:
    """Puts one legend under all the panels. Marks, whose lines have a `gid`, come last."""
    lines = [
        pair for panel in axes for pair in zip(*panel.get_legend_handles_labels(), strict=True)
    ]
    lines.sort(key=lambda pair: pair[0].get_gid() is not None)
    entries = {label: handle for handle, label in lines}
    if entries:
        widest = max(len(line) for label in entries for line in label.split("\n"))
        rows = -(-len(entries) // max(int(figure.get_figwidth() * 13 // (widest + 7)), 1))
        figure.set_figheight(figure.get_figheight() + 0.22 * (rows - 1))
        look: dict[str, Any] = {"ncols": -(-len(entries) // rows), "frameon": False}
        figure.legend([*entries.values()], [*entries], loc="outside lower center", **look)


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=130)
