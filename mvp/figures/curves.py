"""The lake's figures: those of the post, and priming's."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvp.config import Config
from mvp.experiments.frequency import count_table
from mvp.experiments.replaying import Replaying
from mvp.experiments.tables import interval_name, networks, summary
from mvp.lab.commands.experiment import Results
from mvp.lab.commands.naming import text
from mvp.lab.reports import plots
from mvp.lab.stats import UNLIMITED, around, half_width
from mvp.lake import ACTIONS

SCORE = "share of crossings that succeed"
BANDS = "mean over seeds, with 95% intervals"
MOST_PANELS = 30
SHARE = (0.0, 1.0)


def post_figures(results: Results) -> dict[str, Figure]:
    cells = summary(results)
    pairs = {title: _with_and_without(results, table) for title, table in networks(cells)}
    pairs = dict(list(pairs.items())[: MOST_PANELS // 2])
    return {
        "first_move": first_move(results, pairs),
        "rewards": rewards(results, pairs),
        "heat_map": heat_map(cells),
        "network_sizes": network_sizes(cells),
    }


def size_figures(results: Results) -> dict[str, Figure]:
    """Besides the scores, the two networks crossing by crossing, under the most frequent resets."""
    cells = summary(results)
    often = cells["reset_every"].replace(0, np.inf)
    chosen = cells[(often == often.min()) & (cells["replay_ratio"] == cells["replay_ratio"].max())]
    groups = {
        f"lr {text(lr)}, {head} head, {_resets(results.arms[table.index[0]].config)}": {
            f"hidden {hidden}": arm
            for arm, hidden in zip(table.index, table["hidden"], strict=True)
        }
        for (lr, head), table in chosen.groupby(["lr", "head"], sort=False)
    }
    return {"network_sizes": network_sizes(cells), "rewards": rewards(results, groups)}


def comparison_figures(results: Results) -> dict[str, Figure]:
    """For arms that are not a grid: a panel for each."""
    arms = {arm.label: index for index, arm in enumerate(results.arms[:MOST_PANELS])}
    return {
        "first_move": first_move(results, {"": arms}, columns=3),
        "rewards": rewards(results, {label: {"reward": arm} for label, arm in arms.items()}),
    }


def first_move(results: Results, groups: dict[str, dict[str, int]], columns: int = 2) -> Figure:
    shown = [(f"{t}\n{name}".strip(), arm) for t, g in groups.items() for name, arm in g.items()]
    figure, axes = plots.panels(len(shown), columns, f"Action values at the start: {BANDS}")
    for panel, (title, arm) in zip(axes, shown, strict=True):
        rows = _crossings(results, arm)
        config = results.arms[arm].config
        possible = SHARE if config.head == "softmax" and not config.tabular else UNLIMITED
        for index, action in enumerate(ACTIONS):
            plots.mean_curve(panel, rows, "crossing", action, action, index, possible)
        _finish_crossings(panel, results.arms[arm].config, title, "Q(start, action)")
    plots.legend(figure, axes)
    return figure


def rewards(results: Results, groups: dict[str, dict[str, int]]) -> Figure:
    figure, axes = plots.panels(len(groups), 2, f"Reward per crossing: {BANDS}")
    names = list(dict.fromkeys(name for group in groups.values() for name in group))
    for panel, (title, group) in zip(axes, groups.items(), strict=True):
        for name, arm in group.items():
            rows = _crossings(results, arm)
            plots.mean_curve(panel, rows, "crossing", "reward", name, names.index(name), SHARE)
        _finish_crossings(panel, results.arms[arm].config, title, "reward")
        panel.set_ylim(-0.03, 1.03)
    plots.legend(figure, axes)
    return figure


def heat_map(cells: pd.DataFrame) -> Figure:
    tables = list(networks(cells))[:MOST_PANELS]
    figure, axes = plots.panels(len(tables), 2, "Mean score by replay ratio and reset interval")
    for panel, (title, table) in zip(axes, tables, strict=True):
        wide = table.pivot_table("score", index="replay_ratio", columns="reset_every")
        image = panel.imshow(wide, vmin=0, vmax=1, cmap="viridis", origin="lower", aspect="auto")
        for (row, column), score in np.ndenumerate(wide.to_numpy()):
            colour = "black" if score > 0.55 else "white"
            panel.text(column, row, f"{score:.2f}", ha="center", va="center", color=colour)
        panel.set_yticks(range(len(wide)), map(text, wide.index))
        panel.set_ylabel("replay ratio (updates per step)")
        _finish_intervals(panel, wide.columns, title)
    figure.colorbar(image, ax=axes, label=SCORE, aspect=15 + 5 * len(axes))
    return figure


def network_sizes(cells: pd.DataFrame) -> Figure:
    top = cells[cells["replay_ratio"] == cells["replay_ratio"].max()]
    tables = list(top.groupby(["lr", "head"], sort=False))[:MOST_PANELS]
    title = f"Network sizes at ratio {text(top['replay_ratio'].max())}: {BANDS}"
    figure, axes = plots.panels(len(tables), 3, title)
    sizes, intervals = top["hidden"].unique(), np.sort(top["reset_every"].unique())
    width = 0.8 / len(sizes)
    for panel, ((lr, head), table) in zip(axes, tables, strict=True):
        for index, hidden in enumerate(sizes):
            bars = table[table["hidden"] == hidden]
            x = intervals.searchsorted(bars["reset_every"]) + width * (index + 0.5) - 0.4
            half = half_width(bars["std"], bars["seeds"]).fillna(0)
            error = np.abs(np.array(around(bars["score"], half, SHARE)) - bars["score"].to_numpy())
            colour = plots.style(index)["color"]
            panel.bar(x, bars["score"], width, yerr=error, color=colour, label=f"hidden {hidden}")
            if bars["published"].notna().any():
                panel.plot(x, bars["published"], "D", mfc="white", mec="black", label="published")
        panel.set(ylabel=SCORE, ylim=(0, 1))
        _finish_intervals(panel, intervals, f"lr {text(lr)}, {head} head")
    plots.legend(figure, axes)
    return figure


def usual_sampling(_: Results) -> dict[str, Figure]:
    return {"sampling": sampling(count_table(Replaying(), range(2000)), 2000)}


def sampling(counts: pd.DataFrame, seeds: int) -> Figure:
    figure, (panel,) = plots.panels(1, title="Who gets replayed?")
    x, label = counts["observation"], f"counted, mean of {seeds:,} seeds"
    panel.plot(x, counts["simulated"], "o", markersize=4, color=plots.COLOURS[4], label=label)
    panel.plot(x, counts["expected"], label="exact expectation", **plots.style(0))
    panel.set(xlabel="observation, in order of arrival", ylabel="times drawn")
    plots.legend(figure, [panel])
    return figure


def priming_figures(rows: pd.DataFrame, prime_updates: int) -> dict[str, Figure]:
    """The first has the panels of Hussing et al.'s Fig. 1."""
    names = {
        "priming": {
            "return": "return of the greedy policy",
            "q_mean": "mean Q on the buffer",
            "first_moment": "optimiser's first moment, mean |m|",
            "second_moment": "optimiser's second moment, mean v",
        },
        "diagnostics": {
            "q_error": "Q − exact Q*",
            "critic_loss": "critic loss",
            "srank": "srank of the features",
            "critic_dormant": "share of units dormant",
        },
    }
    return {name: _priming(rows, panels, prime_updates) for name, panels in names.items()}


def _priming(rows: pd.DataFrame, columns: dict[str, str], prime_updates: int) -> Figure:
    figure, axes = plots.panels(4, 2, "Priming on the lake: medians, and each seed as a thin line")
    for panel, (column, name) in zip(axes, columns.items(), strict=True):
        for index, (variant, runs) in enumerate(rows.groupby("variant", sort=False)):
            lost = runs.groupby("seed")["diverged"].max().sum()
            label = f"{variant} ({lost} went NaN)" if lost else str(variant)
            # After priming, seeds are measured at the same crossing but not the same update.
            x = runs.groupby(runs.groupby("seed").cumcount())["updates"].transform("median")
            plots.seed_curves(panel, runs.assign(updates=x), "updates", column, label, index)
        panel.axvline(prime_updates, color="grey", linestyle=":", label="end of priming")
        panel.set(xlabel="updates", ylabel=name)
        if column.startswith("q_"):
            plots.log_scale(panel, linear_below=1)
        elif column.endswith(("moment", "loss")):
            plots.log_scale(panel)
        elif column == "return":
            panel.set_ylim(-0.05, 1.05)
    plots.legend(figure, axes)
    return figure


def _with_and_without(results: Results, table: pd.DataFrame) -> dict[str, int]:
    """The arms that the post compares: at the top ratio, no resets against resets every 100."""
    top = table[table["replay_ratio"] == table["replay_ratio"].max()]
    every = top["reset_every"]
    chosen = [*every.index[every == 0][:1], *(every[every > 0] - 100).abs().nsmallest(1).index]
    ratio = f"ratio {text(top['replay_ratio'].max())}"
    return {f"{ratio}, {_resets(results.arms[arm].config)}": arm for arm in chosen}


def _resets(config: Config) -> str:
    name = text(config.intervention)
    if config.reset_every:
        return f"{name} every {config.reset_every}"
    if config.intervenes:
        return f"scheduled {name}"
    return "only --schedules" if config.schedules else "no resets"


def _crossings(results: Results, arm: int) -> pd.DataFrame:
    rows = results.tables["crossings"]
    return rows[rows["arm"] == arm]


def _finish_crossings(panel: Axes, config: Config, title: str, ylabel: str) -> None:
    if config.switches and config.switch_at < config.episodes:
        panel.axvline(config.switch_at + 0.5, color="grey", linestyle=":", label="the map changes")
    panel.set(xlabel="crossing", ylabel=ylabel)
    panel.set_title(plots.literal(title), fontsize="medium")


def _finish_intervals(panel: Axes, intervals: Any, title: str) -> None:
    panel.set_xticks(range(len(intervals)), map(interval_name, intervals))
    panel.set_xlabel("crossings between resets")
    panel.set_title(title, fontsize="medium")
    panel.grid(False)
