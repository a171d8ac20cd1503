"""The figure of one training folder."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from full.config import Config
from full.reports import events
from mvp.lab.reports import plots

STEPS, UPDATES = "simulator steps", "updates (priming included)"
RESET = "reset or other intervention"


def training_figure(
    evaluations: pd.DataFrame, rows: pd.DataFrame, title: str, config: Config
) -> Figure:
    """Return against data. What happens inside is shown against updates, so priming has room."""
    inside = {
        "q_mean": "mean Q on the buffer",
        "q_error": "Q − return obtained",
        "critic_loss": "critic loss",
        "temperature": "temperature α",
        "srank": "srank of the critic's features",
    }
    if "temperature" not in rows:
        del inside["temperature"]
        inside["grad_norm"] = "norm of the critic's gradient"
    figure, axes = plots.panels(1 + len(inside), title=title)
    label = f"median of {rows['seed'].nunique()} seed(s); each seed is a thin line"
    plots.seed_curves(axes[0], evaluations, "env_step", "return", label, 0)
    axes[0].set(xlabel=STEPS, ylabel="evaluation return")
    for panel, (column, name) in zip(axes[1:], inside.items(), strict=True):
        plots.seed_curves(panel, rows, "updates", column, label, 0)
        panel.set(xlabel=UPDATES, ylabel=name)
        if column in ("critic_loss", "temperature", "grad_norm"):
            plots.log_scale(panel)
        elif rows[column].abs().max() > 1000:
            plots.log_scale(panel, linear_below=1)
    for panel in axes:
        _mark_events(panel, config, rows, "env_step" if panel is axes[0] else "updates")
        panel.locator_params(axis="x", nbins=5)
    plots.legend(figure, axes)
    return figure


def _mark_events(panel: Axes, config: Config, rows: pd.DataFrame, x: str) -> None:
    rows = rows[rows["seed"] == rows["seed"].min()]
    if resets := _resets(rows, x, events.interventions(config, x)):
        top, across = [0.98] * len(resets), panel.get_xaxis_transform()
        panel.plot(resets, top, transform=across, color="0.3", label=RESET, **plots.RESET)
    for at in events.logged_switches(config, rows, x):
        panel.axvline(at, color="0.3", label="the task switches", **plots.SWITCH)


def _resets(rows: pd.DataFrame, x: str, planned: list[float]) -> list[float]:
    """The rows count the resets, and the settings say where between two rows they fell.

    Where the two disagree, as in a fork with new settings, the mark is at the later row.
    """
    marks: list[float] = []
    made = np.diff(rows["resets"], prepend=0)
    for (start, end), count in zip(pairwise([0, *rows[x]]), made, strict=True):
        if count:
            due = [at for at in planned if start <= at < end]
            marks += due if len(due) == count else [end]
    return marks
