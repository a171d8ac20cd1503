"""The look that all figures share. None needs a display, or touches pyplot's global state."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mvp.lab.stats import UNLIMITED, Limits, around, wide_half_width
from mvp.lab.storage.files import atomic

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.")
SWITCH: dict[str, Any] = {"linestyle": "--", "linewidth": 1.1}  # where the task changes
RESET: dict[str, Any] = {"marker": "v", "markersize": 5, "linestyle": "none"}


def style(index: int) -> dict[str, Any]:
    """The line of the index-th method. Past the last colour, the dashes change."""
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[lap % len(DASHES)]}


def literal(text: str) -> str:
    """Users' text, safe from Matplotlib, which reads $...$ as mathematics and hides _names."""
    return text.replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", text.startswith("_"))


def panels(count: int, columns: int = 3, title: str = "") -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(4.4 * columns, 6.4), 3.3 * rows + 0.7), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    figure.suptitle(literal(title), wrap=True)
    return figure, axes


def band(
    panel: Axes, x: ArrayLike, estimate: Sequence[ArrayLike], opacity: float = 0.18, **line: Any
) -> None:
    """A line inside a band. `estimate` is the line's values, the band's low edge and its high."""
    value, low, high = estimate
    (drawn,) = panel.plot(x, value, **line)
    panel.fill_between(x, low, high, color=drawn.get_color(), alpha=opacity, linewidth=0)


def mean_curve(
    panel: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    label: str,
    index: int,
    possible: Limits = UNLIMITED,
    standard_error: bool = False,
) -> None:
    """The mean over seeds, in its 95% interval or ± its standard error. One seed has no band."""
    at = rows.groupby(x)[y].agg(["mean", "sem", "std", "count"])
    mean, error = (
        at["mean"],
        at["sem"] if standard_error else wide_half_width(at["std"], at["count"]),
    )
    line = {"label": literal(label), "marker": "o" if len(at) == 1 else None, **style(index)}
    band(panel, at.index, (mean, *around(mean, error, possible)), **line)


def seed_curves(panel: Axes, rows: pd.DataFrame, x: str, y: str, label: str, index: int) -> None:
    """Each seed thin and their median thick: for values that a few seeds carry off to infinity."""
    look = style(index)
    for _, run in rows.groupby("seed"):
        panel.plot(run[x], run[y], color=look["color"], alpha=0.25, linewidth=0.7)
    # A seed that has gone NaN counts as larger than any other, and is not dropped.
    median = rows[y].fillna(np.inf).groupby(rows[x]).median()
    marker = "o" if len(median) == 1 else None
    panel.plot(median.index, median, label=literal(label), linewidth=2, marker=marker, **look)


def log_scale(panel: Axes, linear_below: float | None = None) -> None:
    """A logarithmic y axis, if the curves need one. `linear_below` adds zero and negatives."""
    if linear_below is not None:
        panel.set_yscale("symlog", linthresh=linear_below)
    elif _spans_a_power_of_ten(panel):  # a narrower range would have no round number to label
        panel.set_yscale("log", nonpositive="mask")
    panel.autoscale(axis="y")  # the margins were worked out on the linear axis


def _spans_a_power_of_ten(panel: Axes) -> bool:
    curves = [line for line in panel.lines if line.get_transform() is panel.transData]
    values = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in curves)])
    shown = values[(values > 0) & np.isfinite(values)]
    return len(shown) > 0 and shown.max() / 10 > shown.min()


def legend(figure: Figure, axes: Sequence[Axes]) -> None:
    """One legend under all the panels."""
    entries: dict[str, Any] = {}
    for panel in axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    fit = int(figure.get_figwidth() * 11 // (max(map(len, entries), default=1) + 8))
    figure.legend(
        [*entries.values()],
        [*entries],
        loc="outside lower center",
        ncols=max(fit, 1),
        frameon=False,
    )


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=130)
