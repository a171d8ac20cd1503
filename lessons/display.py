"""What a lesson shows of its runs: a panel for each column asked for, or a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from full.envs.tasks import possible_returns
from lessons.runs import RUN, Runs
from mvp.lab.grid import suggest
from mvp.lab.reports import plots
from mvp.lab.stats import UNLIMITED, Limits, half_width
from mvp.settings import require

NAMES = {
    "reward": "share of crossings that succeed",
    "return": "evaluation return",
    **{move: f"Q(start, {move})" for move in ("left", "down", "right", "up")},
    "q_mean": "mean Q on the buffer",
    "q_true": "true value",
    "q_error": "Q − true value",
    "critic_loss": "critic loss on the buffer",
    "second_moment": "optimiser's second moment",
    "srank": "srank of the critic's features",
    "critic_dormant": "share of critic units dormant",
    "critic_weight_norm_1": "weight norm, first layer",
    "critic_weight_norm_3": "weight norm, head",
    "entropy": "policy entropy (nats)",
    "temperature": "temperature α",
}
POSITIVE = ("critic_loss", "second_moment")
BLOCK = 10  # crossings in each point of a lake curve


def figure(runs: Runs, columns: Sequence[str], title: str) -> Figure:
    require(columns, "name at least one column to plot")
    for column in columns:
        _require_column(column, [*runs.curve, *runs.train])
    seeds = runs.train.groupby("method")["seed"].nunique().min()
    keys = [
        *["Bands: mean and 95% interval."] * any(name in runs.curve for name in columns),
        *["Thin lines: seeds; thick: median."] * any(name not in runs.curve for name in columns),
    ]
    width = 2 if len(columns) == 4 else 3
    drawn, axes = plots.panels(len(columns), width, f"{title}\n{seeds} seeds. {' '.join(keys)}")
    for panel, column in zip(axes, columns, strict=True):
        (_performance if column in runs.curve else _inside)(panel, runs, column)
        panel.set_ylabel(plots.literal(NAMES.get(column, column)))
        panel.locator_params(axis="x", nbins=5)
    plots.legend(drawn, axes)
    return drawn


def _performance(panel: Axes, runs: Runs, column: str) -> None:
    rows, x = runs.curve, "env_step"
    if "crossing" in rows:
        x, blocks = "crossing", -(-rows["crossing"] // BLOCK) * BLOCK
        rows = rows.assign(crossing=blocks).groupby([*RUN, x], sort=False)[[column]].mean()
        for switch in {config.switch_at for config in runs.arms.values() if config.switches}:
            panel.axvline(switch, color="grey", linestyle=":")
    for index, (method, own) in enumerate(rows.reset_index().groupby("method", sort=False)):
        plots.mean_curve(panel, own, x, column, str(method), index, _possible(runs, column))
    panel.set_xlabel("crossings (dotted: the switch)" if x == "crossing" else "simulator steps")


def _possible(runs: Runs, column: str) -> Limits:
    if column == "return" and runs.arms:
        return possible_returns((arm.task, arm.episode_steps) for arm in runs.arms.values())
    return {"reward": (0.0, 1.0), "return": (0.0, np.inf)}.get(column, UNLIMITED)


def _inside(panel: Axes, runs: Runs, column: str) -> None:
    for index, (method, own) in enumerate(runs.train.groupby("method", sort=False)):
        plots.seed_curves(panel, own, "updates", column, str(method), index)
    if column in POSITIVE:
        plots.log_scale(panel)
    elif runs.train[column].abs().max() > 1000:
        plots.log_scale(panel, linear_below=1)
    panel.set_xlabel("updates")


def table(rows: pd.DataFrame, columns: Sequence[str]) -> str:
    """A score is a mean with its interval. All else can explode, so it is a median and a range."""
    cells = {}
    for column in columns:
        _require_column(column, [*rows])
        words, summary = ("mean ± 95%", _mean) if column == "score" else ("median (range)", _median)
        cells[f"{column}: {words}"] = rows.groupby("method", sort=False)[column].agg(summary)
    return pd.DataFrame(cells).rename_axis(None).to_string(col_space=26)


def _mean(values: pd.Series) -> str:
    digits = 3 if values.abs().max() <= 1 else 0  # a share of crossings, or a return
    if len(values) < 2:
        return f"{values.mean():.{digits}f} (one seed)"
    return f"{values.mean():.{digits}f} ± {half_width(values.std(), len(values)):.{digits}f}"


def _median(values: pd.Series) -> str:
    # A run that has gone NaN counts as larger than any other, and is not dropped.
    known = values.fillna(np.inf)
    return f"{known.median():.3g} ({known.min():.3g} to {known.max():.3g})"


def _require_column(column: str, known: list[object]) -> None:
    names = [*map(str, known)]
    require(column in names, f"there is no column {column!r}; {suggest(column, names)}")
