"""The figure of one training folder."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mvp.lab.reports import plots

STEPS, UPDATES = "simulator steps", "updates (priming included)"


def training_figure(
    evaluations: pd.DataFrame, rows: pd.DataFrame, title: str, switch_at: int = 0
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
            if rows[column].max() > 10 * rows[column].min():
                plots.log_scale(panel)
        elif rows[column].abs().max() > 1000:
            plots.log_scale(panel, linear_below=1)
    switch_updates = np.interp(switch_at, rows["env_step"], rows["updates"])
    if 0 < switch_at < rows["env_step"].max():
        for panel, at in zip(axes, [switch_at, *[switch_updates] * len(inside)], strict=True):
            panel.axvline(at, color="0.3", label="the task switches", **plots.SWITCH)
    for panel in axes:
        panel.locator_params(axis="x", nbins=5)
    plots.legend(figure, axes)
    return figure
