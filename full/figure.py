"""The figure of one training folder."""

import pandas as pd
from matplotlib.figure import Figure

from full import events
from full.config import Config
from mvp.lab.commands.naming import describe
from mvp.lab.reading.collection import Stored
from mvp.lab.reports import figures


def training_figure(
    evaluations: pd.DataFrame, rows: pd.DataFrame, title: str, config: Config, forked_at: int = 0
) -> Figure:
    """Draws the return against data, and the rest against updates, so that priming has room."""
    run = {"method": "all seeds", "task": config.task}
    runs = rows[["seed"]].drop_duplicates().assign(**run, colour=0, switch_at=config.switch_at)
    settings = describe(config) | {"forked_at": forked_at}
    runs["settings"] = pd.Series([settings] * len(runs), runs.index)
    tables = {"runs": runs, "eval": evaluations.assign(**run), "train": rows.assign(**run)}
    results = Stored._make(tables.get(name, runs[:0]) for name in Stored._fields)
    own = "temperature" if "temperature" in rows else "grad_norm"
    columns = ["return", "q_mean", "q_error", "critic_loss", own, "srank"]
    first = rows[rows["seed"] == rows["seed"].min()]

    def resets(_: str, x: str) -> list[float]:
        return events.as_logged(events.interventions(config, x), first, x)

    return figures.curves(results, *columns, x="updates", resets=resets, title=title)
