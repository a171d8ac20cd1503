"""The lake's scores: a row for each run, a row for each setting, and as text."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mvp.experiments.published import published_score
from mvp.lab.commands.experiment import Results
from mvp.lab.commands.naming import describe, text
from mvp.lab.stats import aggregate, half_width

AXES = ["replay_ratio", "reset_every", "lr", "hidden", "head"]
NETWORK = ["hidden", "lr", "head"]


def arm_table(results: Results) -> pd.DataFrame:
    rows = [
        {name: getattr(config, name) for name in AXES}
        | {"hidden": text(config.hidden), "method": label}
        | ({"hidden": "none", "head": "tabular"} if config.tabular else {})
        for label, config in results.arms
    ]
    return pd.DataFrame(rows).rename_axis("arm")


def per_run(results: Results, table: str) -> pd.DataFrame:
    """One of the results' tables, with each run's settings in front."""
    rows = results.tables[table].join(arm_table(results), on="arm").drop(columns="arm")
    return rows[[*AXES, "seed", *rows.columns.drop([*AXES, "seed"])]]


def summary(results: Results) -> pd.DataFrame:
    """Each setting's mean score, half its 95% interval, and the published score if there is one."""
    runs = results.tables["scores"].groupby("arm")
    cells = arm_table(results).join(runs["score"].agg(score="mean", std="std", seeds="count"))
    return cells.assign(
        half_width=half_width(cells["std"], cells["seeds"]),
        diverged=runs["diverged"].sum(),
        published=pd.Series(
            [published_score(describe(arm.config)) for arm in results.arms], dtype=float
        ),
    )


def networks(cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The cells of each ratio × reset table, under its title."""
    for (hidden, lr, head), table in cells.groupby(NETWORK, sort=False):
        yield f"hidden {hidden}, lr {text(lr)}, {head} head", table


def interval_name(reset_every: int) -> str:
    return str(reset_every) if reset_every else "never"


def score_text(cells: pd.DataFrame) -> str:
    """Ratio × reset tables; or a list, where the settings differ in more than those axes."""
    cells = cells.assign(text=[_cell_text(cell) for _, cell in cells.iterrows()])
    seeds, blocks = cells["seeds"].min(), []
    key = f"mean ± 95% interval over {seeds} seeds" if seeds > 1 else "one seed, so no interval"
    key += " (published)" * bool(cells["published"].notna().any())
    if cells.duplicated(AXES).any():
        width = cells["method"].str.len().max()
        blocks.append("\n".join(cells["method"].str.ljust(width + 2) + cells["text"]))
    else:
        for title, table in networks(cells):
            wide = table.pivot(index="reset_every", columns="replay_ratio", values="text")
            wide.index = wide.index.map(interval_name)
            wide.columns = wide.columns.map(lambda ratio: f"ratio {text(ratio)}")
            wide = wide.rename_axis(index=None, columns="reset every")
            blocks.append(f"{title}\n{wide.to_string(na_rep='', col_space=22)}")
    return "\n\n".join([f"Share of crossings that succeed: {key}", *blocks])


def _cell_text(cell: pd.Series) -> str:
    words = f"{cell['score']:.3f}"
    if cell["seeds"] > 1:
        words += f" ± {cell['half_width']:.3f}"
    if pd.notna(cell["published"]):
        words += f" ({cell['published']:.3f})"
    return words + (f" [{cell['diverged']} NaN]" if cell["diverged"] else "")


def final_values(rows: pd.DataFrame, updates: int) -> str:
    last = rows[rows["updates"] == updates].groupby(["variant", "seed"], sort=False).head(1)
    # A run that has gone NaN has passed every bound.
    q = last["q_mean"].fillna(np.inf).groupby(last["variant"], sort=False)
    table = q.agg(["median", "min", "max"]).map("{:.3g}".format)
    table["above 5"] = q.agg(lambda values: f"{(values > 5).sum()} of {len(values)}")
    table["went NaN"] = last.groupby("variant")["diverged"].sum()
    title = (
        f"Mean Q on the buffer after {updates:,} updates, over seeds. True values are at most 1."
    )
    return f"{title}\n{table.rename_axis(None).to_string()}"


def for_paper(results: Results, names: dict[str, str]) -> pd.DataFrame:
    """A row of text for each method. `names` has the names to show, in their order."""
    rows = {}
    for (label, _), (_, own) in zip(
        results.arms, results.tables["scores"].groupby("arm"), strict=True
    ):
        value, low, high = aggregate([own["score"]]).within((0, 1))
        interval = "(one seed)" if pd.isna(low) else f"({low:.3f} to {high:.3f})"
        rows[label] = {"runs": len(own), "Mean": f"{value:.3f} {interval}"}
    return pd.DataFrame([rows[label] for label in names], index=[*names.values()])
