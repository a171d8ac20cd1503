"""What a lesson shows of its runs: a panel for each column asked for, or a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from full.envs.tasks import possible_returns
from lessons import events
from lessons.runs import RUN, Runs
from mvp.lab.grid import suggest
from mvp.lab.reports import plots
from mvp.lab.stats import UNLIMITED, Limits, around, half_width
from mvp.lake import ACTIONS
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
BAND_SEEDS = 10  # with fewer, an interval fills its panel, and the seeds themselves say more
# Places in plots.COLOURS. Its second orange comes last, since it looks much like its first.
ORDER = (0, 1, 2, 3, 6, 5, 4)
COLOURS = [plots.COLOURS[place] for place in ORDER]
# Each method has its own dashes too, so that a line shows through another that lies on it.
DASHES: tuple[Any, ...] = ("-", (0, (4, 2)), (0, (1, 1)), (0, (5, 2, 1, 2)), (0, (2, 3)))
SWITCH: dict[str, Any] = {"color": "grey", "linewidth": 1, "label": "the task switches"}


def figure(runs: Runs, columns: Sequence[str], title: str) -> Figure:
    require(columns, "name at least one column to plot")
    for column in columns:
        _require_column(column, [*runs.curve, *runs.train])
    seeds = runs.train.groupby("method")["seed"].nunique().min()
    bands = seeds >= BAND_SEEDS
    width = 2 if len(columns) == 4 else 3
    drawn, axes = plots.panels(len(columns), width, f"{title}, {seeds} seeds")
    if len(columns) == 1:
        drawn.set_size_inches(8.8, 4.8)  # or the legend would take half of the figure
    for panel, column in zip(axes, columns, strict=True):
        if column in runs.curve:
            _performance(panel, runs, column, bands)
        else:
            _inside(panel, runs, column)
        panel.set_ylabel(plots.literal(NAMES.get(column, column)))
        panel.locator_params(axis="x", nbins=5)
    plots.legend(drawn, axes)
    return drawn


def _performance(panel: Axes, runs: Runs, column: str, bands: bool) -> None:
    rows, x = runs.curve, "env_step"
    if "crossing" in rows:
        x, blocks = "crossing", -(-rows["crossing"] // BLOCK) * BLOCK
        rows = rows.assign(crossing=blocks).groupby([*RUN, x], sort=False)[[column]].mean()
    for index, (method, own) in enumerate(rows.reset_index().groupby("method", sort=False)):
        if bands:
            plots.mean_curve(
                panel, own, x, column, str(method), _place(index), _possible(runs, column)
            )
        else:
            for _, run in own.groupby("seed"):
                panel.plot(run[x], run[column], color=_colour(index), alpha=0.3, linewidth=0.7)
            mean = own.groupby(x)[column].mean()
            panel.plot(mean, label=plots.literal(str(method)), color=_colour(index))
        _set_apart(panel, index)
    _mark_events(panel, runs, x)
    panel.set_xlabel("crossings" if x == "crossing" else "simulator steps")
    key = "mean and 95% interval" if bands else "mean (thick) and each seed (thin)"
    panel.set_title(key, fontsize="small")


def _possible(runs: Runs, column: str) -> Limits:
    arms = runs.arms.values()
    if column == "return" and arms:
        return possible_returns((arm.task, arm.episode_steps) for arm in arms)
    if column in ACTIONS and all(arm.head == "softmax" for arm in arms):
        return 0.0, 1.0
    return {"reward": (0.0, 1.0), "return": (0.0, np.inf)}.get(column, UNLIMITED)


def _inside(panel: Axes, runs: Runs, column: str) -> None:
    for index, (method, own) in enumerate(runs.train.groupby("method", sort=False)):
        plots.seed_curves(panel, own, "updates", column, str(method), _place(index))
        _set_apart(panel, index)
    if column in POSITIVE:
        plots.log_scale(panel)
    elif runs.train[column].abs().max() > 1000:
        plots.log_scale(panel, linear_below=1)
    _mark_events(panel, runs, "updates")
    panel.set_xlabel("updates")
    panel.set_title("median (thick) and each seed (thin)", fontsize="small")


def _place(index: int) -> int:
    return ORDER[index % len(ORDER)]


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _set_apart(panel: Axes, index: int) -> None:
    """The line that was drawn last is a method's. It goes above every method's thin lines."""
    panel.lines[-1].set(linestyle=DASHES[index % len(DASHES)], linewidth=2, zorder=3)


def _mark_events(panel: Axes, runs: Runs, x: str) -> None:
    """A line at the switch, and above the curves a row of triangles for each method's resets."""
    for moment in {moment for arm in runs.arms.values() for moment in events.switches(arm, x)}:
        panel.axvline(moment, **SWITCH)
    resets = [(i, events.interventions(arm, x)) for i, arm in enumerate(runs.arms.values())]
    rows = [(index, moments) for index, moments in resets if moments]
    if not rows:
        return
    scale = panel.yaxis.get_transform()  # so that the room is the same on a logarithmic axis
    low, high = scale.transform(panel.get_ylim())
    panel.set_ylim(*scale.inverted().transform([low, high + 0.05 * len(rows) * (high - low)]))
    for row, (index, moments) in enumerate(rows):
        heights, above = [0.98 - 0.04 * row] * len(moments), panel.get_xaxis_transform()
        panel.plot(moments, heights, transform=above, color=_colour(index), **plots.RESET)
    panel.plot([], [], color="grey", label="reset or other change", **plots.RESET)


def grid(runs: Runs, setting: str, title: str) -> Figure:
    """The score at each value of a reset interval, with a line for each replay ratio."""
    for arm in runs.arms.values():
        require(hasattr(arm, setting), f"there is no setting {setting!r}")
    cells = runs.final.groupby("method")["score"].agg(["mean", "std", "count"])
    values = [*dict.fromkeys(getattr(arm, setting) for arm in runs.arms.values())]
    ratios = [*dict.fromkeys(arm.replay_ratio for arm in runs.arms.values())]
    drawn, (panel,) = plots.panels(1, title=f"{title}, {cells['count'].min()} seeds")
    on_lake = "crossing" in runs.curve
    for index, ratio in enumerate(ratios):
        names = [name for name, arm in runs.arms.items() if arm.replay_ratio == ratio]
        mean, deviation, count = cells.loc[names].to_numpy().T
        possible = _possible(runs, "reward" if on_lake else "return")
        low, high = around(mean, half_width(deviation, count), possible)
        aside = 0.05 * (index - (len(ratios) - 1) / 2)  # so that no interval hides another
        x = [values.index(getattr(runs.arms[name], setting)) + aside for name in names]
        panel.vlines(x, low, high, color=_colour(index))
        panel.plot(x, mean, marker="o", color=_colour(index), label=f"replay ratio {ratio:g}")
        _set_apart(panel, index)
    panel.set_xticks(
        range(len(values)), [f"{value:,}" if value else "no resets" for value in values]
    )
    unit = "crossings" if on_lake else "simulator steps"
    panel.set(xlabel=f"{unit} between resets", ylabel="score", xlim=(-0.4, len(values) - 0.6))
    panel.set_title("mean and 95% interval", fontsize="small")
    plots.legend(drawn, [panel])
    return drawn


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
