"""Diagrams of how networks and results are measured, on small examples."""

import numpy as np
import torch
from matplotlib.figure import Figure

from lessons.instructor.diagrams.canvas import BLUE, GREEN, GREY, RED, Canvas, Point
from mvp.core.diagnostics import dormant_units, srank


def rank_and_dormancy() -> Figure:
    canvas = Canvas("Low rank and dormant units are different faults")
    varied = np.array([[3, 0, 1, 0], [0, 2, 0, 1], [1, 0, 4, 0], [0, 1, 0, 3]])
    layers = {
        "units differ": varied,
        "units repeat each other": np.outer([1, 2, 1, 3], [1, 2, 3, 1]),
        "one unit is silent": varied * [1, 1, 1, 0],
    }
    for index, (name, layer) in enumerate(layers.items()):
        x, activity = 2.8 + 5.2 * index, torch.tensor(layer, dtype=torch.float32)
        canvas.text((x, 7.2), name, weight="bold")
        for (row, column), value in np.ndenumerate(layer):
            at = x - 1.5 + column, 6.1 - row
            canvas.box(at, (0.9, 0.9), str(value), BLUE if value else GREY)
        dormant = int(dormant_units(activity, 0.025).sum())
        canvas.text((x, 1.8), f"srank {srank(activity):g}\n{dormant} of 4 units dormant")
    canvas.text((8, 0.5), "A row is one input. A column is one unit's activations.", GREY)
    return canvas.figure


def bootstrap() -> Figure:
    canvas = Canvas("The stratified bootstrap draws each task's seeds again")
    scores = np.array([[10, 20, 60], [70, 80, 90]])
    picks = np.random.default_rng(0).integers(3, size=(2000, *scores.shape))
    tables = np.take_along_axis(scores[None], picks, axis=2)
    canvas.text((2.2, 6.1), "2 tasks (rows)\nwith 3 seeds each")
    _table(canvas, (2.2, 4.4), scores)
    for table, y in zip(tables, (6.7, 4.4, 2.1), strict=False):
        canvas.arrow((3.8, 4.4), (5.3, y))
        _table(canvas, (6.8, y), table)
        canvas.text((8.9, y), f"mean\n{table.mean():.1f}")
    canvas.text((6.8, 0.7), f"... {len(tables):,} such tables", GREY)
    means = tables.mean((1, 2))
    panel = canvas.chart((10.3, 1.8), (5.3, 4.8), "mean of a table", "")
    panel.hist(means, np.arange(37.5, 78, 10 / 3).tolist(), color=GREY, rwidth=0.9)
    panel.set_yticks([])
    for end in np.percentile(means, [2.5, 97.5]):
        panel.axvline(end, color=RED, lw=2, ls="--")
    canvas.text((12.9, 7.2), "the middle 95%", RED)
    return canvas.figure


def _table(canvas: Canvas, centre: Point, scores: np.ndarray) -> None:
    for (task, seed), score in np.ndenumerate(scores):
        at = centre[0] + 0.95 * (seed - 1), centre[1] + 0.45 - 0.9 * task
        canvas.box(at, (0.85, 0.8), str(score), (BLUE, GREEN)[task])


DIAGRAMS = (rank_and_dormancy, bootstrap)
