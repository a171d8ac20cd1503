"""The experiments' figures. Each public function takes results and gives figures by file name."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from full.config import Config
from full.envs.tasks import GAMES, human_normalised, possible_normalised
from full.experiments import panels
from full.experiments.panels import View
from full.experiments.results import final_rows, limits
from mvp.lab import stats
from mvp.lab.commands.experiment import Results
from mvp.lab.commands.naming import text
from mvp.lab.reports import plots
from mvp.lab.stats import METRIC_NAMES

STEPS, UPDATES = "simulator steps", "updates (priming included)"

Figures = dict[str, Figure]
RATIO = "replay ratio (updates per decision)"


def returns(results: Results) -> Figures:
    return {"returns": _by_task(View.of(results), "return")}


def return_and_q(results: Results) -> Figures:
    return {"curves": _side_by_side(View.of(results), ("return", "q_mean"))}


def ladder(results: Results) -> Figures:
    # Before the first update, the entropy bonus of an untrained actor dwarfs every later error.
    rows = results.tables["train"].query("updates > 0")
    rates = [
        effective_lr(own, results.arms[own["arm"].iloc[0]].config) for _, own in rows.groupby("arm")
    ]
    train = rows.assign(effective_lr=pd.concat(rates) if rates else np.nan)
    view = View.of(results._replace(tables=results.tables | {"train": train}))
    return {"curves": _side_by_side(view, ("return", "q_error", "effective_lr"))}


def effective_lr(rows: pd.DataFrame, config: Config) -> pd.Series:
    """The length of a step ÷ the length of the weights, between the critic's hidden layers.

    Adam moves each of n weights by up to about lr, so a step's length is about lr √n. The first
    layer and the head are left out, since their shapes differ from one method to another.
    """
    count = sum(before * after for before, after in pairwise(config.hidden))
    layers = [f"critic_weight_norm_{depth}" for depth in range(2, len(config.hidden) + 1)]
    length = rows[layers].pow(2).sum(axis=1, min_count=1) ** 0.5
    rate = rows["learning_rate"].fillna(config.lr) if "learning_rate" in rows else config.lr
    return rate * count**0.5 / length


def switch_table(results: Results) -> Figures:
    """As on the lake, a run's score is its mean return over its whole life."""
    view = View.of(results)
    ratios = view.by("replay_ratio")
    figure, axes = plots.panels(len(ratios), title=_caption(view, ["return"]))
    for panel, (ratio, own) in zip(axes, ratios.items(), strict=True):
        for task in own.by("task"):
            panels.curves(panel, own, task, "return")
        panel.set_title(f"replay ratio {text(ratio)}")
    return {"returns": panels.finish_figure(figure, axes), "table": _lifetime_table(view)}


def _lifetime_table(view: View) -> Figure:
    runs = view.rows("eval").groupby(["arm", "seed"], as_index=False)["return"].mean()
    runs["ratio"] = runs["arm"].map(lambda arm: view.config(arm).replay_ratio)
    runs["method"] = runs["arm"].map(view.label).str.replace(r" ratio=\S+", "", regex=True)
    cells = runs.groupby(["method", "ratio"], sort=False)["return"].agg(["mean", "sem"])
    mean, error = (cells[name].unstack(sort=False) for name in cells)
    title = f"Mean return over the whole run ± its standard error\n{view.title()}"
    figure, (panel,) = plots.panels(1, title=title)
    panel.imshow(mean, aspect="auto", cmap="Blues", alpha=0.5)
    for (row, column), value in np.ndenumerate(mean.to_numpy()):
        spread = error.to_numpy()[row, column]
        words = f"{value:.3g}" + f" ± {spread:.2g}" * bool(np.isfinite(spread))
        panel.text(column, row, words, ha="center", va="center")
    panel.set_xticks(range(mean.shape[1]), map(text, mean.columns))
    panel.set_yticks(range(len(mean)), map(plots.literal, mean.index))
    panel.set(xlabel=RATIO, ylabel="method")
    panel.grid(False)
    return figure


def by_activation(results: Results, columns: Sequence[str] = ("return", "q_mean")) -> Figures:
    views = View.of(results).by("activation")
    return {f"curves-{name}": _side_by_side(view, columns) for name, view in views.items()}


def moments_by_activation(results: Results) -> Figures:
    return by_activation(results, ("return", "q_mean", "first_moment", "second_moment"))


def with_weight_norms(results: Results) -> Figures:
    return return_and_q(results) | {"weight-norms": _weight_norms(View.of(results))}


def loss_by_seed(results: Results) -> Figures:
    return {"seeds": _by_seed(View.of(results), ("q_mean", "critic_loss"))}


def rank_by_seed(results: Results) -> Figures:
    return {"seeds": _by_seed(View.of(results), ("return", "q_mean", "srank"))}


def benchmark(results: Results) -> Figures:
    """The aggregates over tasks; and for each ratio, returns and Q on each task."""
    figures = {"aggregates": _aggregates(View.of(results), limits(results.arms))}
    for ratio, view in View.of(results).by("replay_ratio").items():
        figures[f"returns-ratio-{text(ratio)}"] = _by_task(view, "return")
        figures[f"q-ratio-{text(ratio)}"] = _by_task(view, "q_mean")
    return figures


def across_tasks(results: Results) -> Figures:
    """On Atari, aggregates are over human-normalised scores, and curves over each game's own."""
    view, rows = View.of(results), results.tables["eval"]
    tasks = rows["arm"].map(lambda arm: results.arms[arm].config.task)
    if tasks.isin(GAMES).all():
        rows = rows.assign(**{"return": human_normalised(rows["return"], tasks)})
        normalised = View.of(results._replace(tables=results.tables | {"eval": rows}))
        aggregates = _aggregates(normalised, possible_normalised(tasks), "human-normalised score")
    else:
        aggregates = _aggregates(view, limits(results.arms))
    return {"aggregates": aggregates, "returns": _by_task(view, "return")}


def heat_map(results: Results) -> Figures:
    """IQM over tasks by data and ratio; and the same against the updates that it cost."""
    view = View.of(results)
    figure, axes = plots.panels(2, title=f"{len(view.by('task'))} task(s), {view.title()}")
    figure.set_size_inches(11, 4.8)
    by_steps = {}
    for method in view.methods():
        arm, rows = method.arms[0], method.rows("eval")
        moments = rows.groupby(rows.groupby(["arm", "seed"]).cumcount())
        curve = moments[["env_step", "updates"]].min()
        curve["iqm"] = moments["return"].agg(lambda returns: stats.iqm(returns.to_numpy()))
        label, look = plots.literal(view.legend_label(arm)), plots.style(view.colour(arm))
        learning = curve[curve["updates"] > 0]  # a log axis has no room for the start
        axes[1].plot(learning["updates"], learning["iqm"], label=label, marker=".", **look)
        by_steps[arm] = curve
    _cells(axes[0], view, by_steps)
    axes[1].set(xlabel=UPDATES, ylabel="IQM of evaluation return")
    if view.rows("eval")["updates"].any():
        axes[1].set_xscale("log")
    return {"heat-map": panels.finish_figure(figure, axes)}


def _cells(panel: Axes, view: View, curves: dict[int, pd.DataFrame]) -> None:
    """A row for each method, and up to five evenly spread evaluations as columns."""
    last = min(map(len, curves.values())) - 1
    columns = np.unique(np.ceil(np.arange(1, 6) * last / 5).astype(int))
    cells = np.array([curve["iqm"].to_numpy()[columns] for curve in curves.values()])
    panel.imshow(cells, origin="lower", aspect="auto", cmap="viridis")
    for (row, column), value in np.ndenumerate(cells):
        colour = "black" if value > cells.min() + 0.6 * np.ptp(cells) else "white"
        panel.text(column, row, f"{value:.3g}", ha="center", va="center", color=colour)
    steps = next(iter(curves.values()))["env_step"].to_numpy()[columns]
    panel.set_xticks(range(len(columns)), map(EngFormatter(sep=""), steps))
    panel.set_yticks(range(len(curves)), [text(view.config(arm).replay_ratio) for arm in curves])
    panel.set(xlabel=STEPS, ylabel=RATIO, title="IQM of evaluation return")
    panel.grid(False)


def _caption(view: View, columns: Sequence[str]) -> str:
    """The title, and what the lines mean."""
    notes = []
    if "return" in columns:
        notes.append("Return: mean ± standard error.")
    if set(columns) - {"return"}:
        notes.append("Thin lines: seeds; thick: their median.")
    several = view.rows("eval")["seed"].nunique() > 1
    return view.title() + f"\n{' '.join(notes)}" * several


def _side_by_side(view: View, columns: Sequence[str]) -> Figure:
    """A row for each task, and a panel in it for each quantity."""
    tasks = view.by("task")
    figure, axes = plots.panels(len(tasks) * len(columns), len(columns), _caption(view, columns))
    cells = [(task, column) for task in tasks for column in columns]
    for panel, (task, column) in zip(axes, cells, strict=True):
        panels.curves(panel, view, task, column)
        panel.set_title(plots.literal(task) * (len(tasks) > 1))
    return panels.finish_figure(figure, axes)


def _by_task(view: View, column: str) -> Figure:
    tasks = view.by("task")
    across = len(tasks) if len(tasks) <= 4 else 5
    figure, axes = plots.panels(len(tasks), across, _caption(view, [column]))
    for panel, task in zip(axes, tasks, strict=True):
        panels.curves(panel, view, task, column)
        panel.set_title(plots.literal(task) * (len(tasks) > 1))
    return panels.finish_figure(figure, axes)


def _by_seed(view: View, columns: Sequence[str]) -> Figure:
    """A row for each task of the one method, in which colours are seeds."""
    tasks = view.by("task")
    title = f"{view.label(view.arms[0])}: {view.title().removesuffix(', so no interval')}"
    figure, axes = plots.panels(len(tasks) * len(columns), len(columns), title)
    cells = [(task, column) for task in tasks for column in columns]
    for panel, (task, column) in zip(axes, cells, strict=True):
        panels.seeds(panel, tasks[task], column)
        panel.set_title(plots.literal(task) * (len(tasks) > 1))
    return panels.finish_figure(figure, axes)


def _aggregates(view: View, possible: stats.Limits, what: str = "evaluation return") -> Figure:
    """Mean, IQM and median of the final returns, a row for each method."""
    methods, tasks = view.methods(), len(view.by("task"))
    ratios = len(view.by("replay_ratio")) > 1
    title = f"Final {what} on {tasks} task(s), {view.title()}"
    title += "; ratios are updates per decision" * ratios
    if view.rows("eval")["seed"].nunique() > 1:
        title += "\nBars: 95% intervals over the seeds"
    figure, axes = plots.panels(len(METRIC_NAMES), title=title)
    figure.set_figheight(1.6 + 0.36 * len(methods))
    for panel, (metric, name) in zip(axes, METRIC_NAMES.items(), strict=True):
        panel.use_sticky_edges = False  # or a bar would touch the axis
        for row, method in enumerate(methods):
            by_task = final_rows(method.rows("eval")).groupby("arm")["return"]
            estimate = stats.aggregate([task for _, task in by_task], metric)
            value, low, high = estimate.within(possible)
            if np.isfinite(low):
                colour = plots.style(view.colour(method.arms[0]))["color"]
                panel.barh(row, high - low, left=low, height=0.6, color=colour, alpha=0.75)
            panel.plot([value], [row], "|", color="black", markersize=15, markeredgewidth=2)
        names = [_row_name(method, ratios) for method in methods]
        panel.set_yticks(range(len(methods)), names if panel is axes[0] else [""] * len(names))
        panel.set(xlabel=f"{name} of {what}", ylim=(len(methods) - 0.4, -0.6))
        panel.locator_params(axis="x", nbins=5)
    axes[0].set_ylabel("method")
    return figure


def _row_name(method: View, with_ratio: bool) -> str:
    arm = method.arms[0]
    ratio = f"ratio {text(method.config(arm).replay_ratio)}: " * with_ratio
    return plots.literal(ratio + method.legend_label(arm))


def _weight_norms(view: View) -> Figure:
    """The critic's layers at the end of priming, or without priming at the end of the run."""
    tasks = view.by("task")
    title = f"{view.title()}\nBars: median of the seeds; dots: seeds"
    figure, axes = plots.panels(len(tasks), title=title)
    figure.set_size_inches(figure.get_size_inches() + np.array([1.5, 0.8]))  # for the long labels
    for panel, (task, own) in zip(axes, tasks.items(), strict=True):
        width = 0.8 / len(own.arms)
        for place, arm in enumerate(own.arms):
            rows, primed = own.rows("train", arm), own.config(arm).prime_updates
            norms = final_rows(rows[rows["updates"] <= (primed or np.inf)])
            norms = norms.filter(like="critic_weight_norm_")
            at = np.arange(norms.shape[1]) + 1 + (place - (len(own.arms) - 1) / 2) * width
            # As in the curves, a seed that has gone NaN counts as the largest.
            heights = norms.fillna(np.inf).median().replace(np.inf, np.nan)
            colour = plots.style(view.colour(arm))["color"]
            panel.bar(at, heights, width, color=colour, label=plots.literal(view.legend_label(arm)))
            panel.plot(at, norms.T.to_numpy(), ".", color="black")
        layers = range(1, norms.shape[1] + 1)
        panel.set_xticks(layers, [*map(str, layers[:-1]), f"{layers[-1]} (head)"])
        moment = "after priming" if primed else "at the end"
        panel.set(xlabel="layer of the critic", ylabel=f"weights' L2 norm {moment}")
        panel.set_title(plots.literal(task) * (len(tasks) > 1))
        if panel.get_ylim()[1] > panels.DIVERGING:
            plots.log_scale(panel)
    return panels.finish_figure(figure, axes)
