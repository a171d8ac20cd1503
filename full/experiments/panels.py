"""The panels from which the experiments' figures are put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from full import events
from full.experiments.results import method_of
from mvp.lab.commands.experiment import Results
from mvp.lab.commands.naming import colours, text, usual_colour
from mvp.lab.reports import plots

STEPS, UPDATES = "simulator steps", "updates (priming included)"

AXES = {
    "return": "evaluation return",
    "q_mean": "mean Q on the buffer",
    "q_error": "Q − return obtained",
    "effective_lr": "effective learning rate",
    "critic_loss": "critic loss",
    "first_moment": "Adam's first moment, mean |m|",
    "second_moment": "Adam's second moment, mean v",
    "srank": "srank of the critic's features",
}
PUBLISHED = 6  # black
DIVERGING = 1000  # a Q that is far above what rewards of at most 1 a step can give
END_OF_PRIMING, NOT_FINITE = "end of priming", "last finite value of a run"
SWITCH = "the task switches"
MARKS: dict[Any, dict[str, Any]] = {
    END_OF_PRIMING: {"linestyle": ":", "linewidth": 1.3},
    SWITCH: plots.SWITCH,
    NOT_FINITE: {"linestyle": "none", "marker": "x"},
}
_mean_curve = plots.mean_curve  # as the paper draws returns


@dataclass(frozen=True)
class View:
    """Some of an experiment's arms, by their index in `results.arms`."""

    results: Results
    arms: tuple[int, ...]

    @classmethod
    def of(cls, results: Results) -> "View":
        return cls(results, tuple(range(len(results.arms))))

    def label(self, arm: int) -> str:
        return self.results.arms[arm].label

    def config(self, arm: int) -> Any:
        return self.results.arms[arm].config

    def rows(self, table: str, *arms: int) -> pd.DataFrame:
        rows = self.results.tables[table]
        return rows[rows["arm"].isin(arms or self.arms)]

    def by(self, setting: str) -> dict[Any, "View"]:
        return self._split(lambda arm: getattr(self.config(arm), setting))

    def methods(self) -> list["View"]:
        """Each method, with its arms on all tasks."""
        return [*self._split(lambda arm: method_of(self.results.arms, arm)).values()]

    def _split(self, key: Callable[[int], Any]) -> dict[Any, "View"]:
        groups: dict[Any, list[int]] = {}
        for arm in self.arms:
            groups.setdefault(key(arm), []).append(arm)
        return {value: View(self.results, tuple(arms)) for value, arms in groups.items()}

    def colour(self, arm: int) -> int:
        """An index for `plots.style`."""
        if "colours" in self.results.tables:  # from before the methods were renamed or ordered
            return int(self.results.tables["colours"]["colour"][self.label(arm)])
        labels = (label for label, _ in self.results.arms)
        return colours({label: usual_colour(label) for label in labels})[self.label(arm)]

    def legend_label(self, arm: int) -> str:
        """The method, and how many of its runs in this view diverged."""
        same = [other for other in self.arms if self.label(other) == self.label(arm)]
        runs = self.rows("train", *same).groupby(["arm", "seed"])["diverged"].max()
        return self.label(arm) + f" ({runs.sum()} of {len(runs)} runs diverged)" * bool(runs.any())

    def title(self) -> str:
        """What all these arms have in common."""
        words: dict[str, Callable[..., Any]] = {
            "task": str,
            "replay_ratio": lambda ratio: f"{text(ratio)} update(s) per decision",
            "prime_updates": lambda updates: f"{updates:,} priming updates" * bool(updates),
            "activation": {"relu": "ReLU", "elu": "ELU"}.get,
        }
        shared = [say(*values) for name, say in words.items() if len(values := self.by(name)) == 1]
        seeds = self.rows("eval")["seed"].nunique()
        shared.append("one seed, so no interval" if seeds == 1 else f"{seeds} seeds")
        return ", ".join(filter(None, shared))


def curves(panel: Axes, whole: View, task: str, column: str) -> None:
    """A line for each method on one task."""
    view = whole.by("task")[task]
    for arm in view.arms:
        rows, x = _series(view, arm, column)
        draw = _mean_curve if column == "return" else plots.seed_curves
        draw(panel, rows, x, column, whole.legend_label(arm), view.colour(arm))
        _mark_divergence(panel, rows, x, column, view.colour(arm))
    if column == "return" and "published" in view.results.tables:
        _published(panel, view, task)
    _finish(panel, view, column)


def seeds(panel: Axes, view: View, column: str) -> None:
    """A line for each seed of the view's one arm."""
    (arm,) = view.arms
    rows, x = _series(view, arm, column)
    diverged = view.rows("train").groupby("seed")["diverged"].max()
    for index, (seed, run) in enumerate(rows.groupby("seed")):
        label = f"seed {seed}" + " (diverged)" * bool(diverged.iloc[index])
        marker = "o" if len(run) == 1 else None
        panel.plot(run[x], run[column], label=label, marker=marker, **plots.style(index))
        _mark_divergence(panel, run, x, column, index)
    _finish(panel, view, column)


def finish_figure(figure: Figure, axes: Sequence[Axes]) -> Figure:
    """One legend, in which the methods come before the marks."""
    for panel in axes:
        for line in panel.lines:
            if line.get_gid():
                axes[-1].plot([], [], label=line.get_gid(), color="0.3", **MARKS[line.get_gid()])
    plots.legend(figure, axes)
    return figure


def _series(view: View, arm: int, column: str) -> tuple[pd.DataFrame, str]:
    return view.rows("eval" if column == "return" else "train", arm), _x_column(view, column)


def _x_column(view: View, column: str) -> str:
    """Priming takes no simulator steps, so it has room only on an axis of updates."""
    primed = any(view.config(arm).prime_updates for arm in view.arms)
    return "updates" if primed and column != "return" else "env_step"


def _mark_divergence(panel: Axes, rows: pd.DataFrame, x: str, column: str, index: int) -> None:
    """A cross where a run's line stops because its next value is NaN or infinite."""
    finite = rows[column].abs() < np.inf
    stops = rows[finite & ~finite.groupby(rows["seed"]).shift(-1, fill_value=True)]
    if len(stops):
        colour = plots.style(index)["color"]
        panel.plot(stops[x], stops[column], color=colour, gid=NOT_FINITE, **MARKS[NOT_FINITE])


def _mark_priming(panel: Axes, view: View, x: str) -> None:
    ends: dict[int, list[int]] = {}
    for arm in view.arms:
        if (config := view.config(arm)).prime_updates:
            end = config.prime_updates if x == "updates" else config.warmup_steps
            ends.setdefault(end, []).append(arm)
    for end, arms in ends.items():
        one_of_many = len(arms) == 1 < len(view.arms)
        colour = plots.style(view.colour(arms[0]))["color"] if one_of_many else "0.3"
        panel.axvline(end, color=colour, gid=END_OF_PRIMING, **MARKS[END_OF_PRIMING])


def _mark_switch(panel: Axes, view: View, x: str) -> None:
    moments: set[float] = set()
    for arm in view.arms:
        moments.update(events.logged_switches(view.config(arm), view.rows("train", arm), x))
    for moment in moments:
        panel.axvline(moment, color="0.3", gid=SWITCH, **MARKS[SWITCH])


def _published(panel: Axes, view: View, task: str) -> None:
    """The task's published curve, if there is one, as far as the runs go."""
    rows = view.results.tables["published"]
    rows = rows[(rows["task"] == task) & (rows["env_step"] <= view.rows("eval")["env_step"].max())]
    if len(rows):
        _mean_curve(panel, rows, "env_step", "return", "TD-MPC2 (published)", PUBLISHED)


def _finish(panel: Axes, view: View, column: str) -> None:
    x = _x_column(view, column)
    if column in ("critic_loss", "first_moment", "second_moment", "effective_lr"):
        plots.log_scale(panel)
    elif column in ("q_mean", "q_error") and view.rows("train")[column].abs().max() > DIVERGING:
        plots.log_scale(panel, linear_below=1)
    _mark_priming(panel, view, x)
    _mark_switch(panel, view, x)
    panel.set(xlabel=UPDATES if x == "updates" else STEPS, ylabel=AXES[column])
    # To the end of the runs, even if every line stops before it.
    end = max(view.rows("eval")[x].max(), 1)
    panel.set_xlim(-0.02 * end, 1.02 * end)
    panel.locator_params(axis="x", nbins=5)
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
