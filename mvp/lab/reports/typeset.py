"""For a paper: a figure laid out anew at a column's width."""

import textwrap
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from mvp.lab.storage.files import atomic

FONT = 7  # points
LETTERS = 18  # that fit in an inch at that size
PANEL = 1.9  # inches, the narrowest that can be read


def save_pdf(figure: Figure, path: Path, width: float = 0) -> None:
    """With TrueType fonts, which journals ask for; and no date, so equal data give one file."""
    if width:
        fit(figure, width)
    with atomic(path) as file, rc_context({"pdf.fonttype": 42}):
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})


def fit(figure: Figure, width: float) -> None:
    """Shrinking the whole picture would leave its text unreadable. So the panels move instead."""
    height = 0.55 * figure.get_figheight() * _rearrange(figure, width)
    for panel in figure.axes:
        _fit_rows_and_cells(panel, width)
    height = max(height, _height_of_named_rows(figure))
    for legend in [*figure.legends]:
        names = [_wrapped(one.get_text(), width - 0.6) for one in legend.get_texts()]
        longest = max(len(line) for name in names or [""] for line in name.split("\n"))
        columns = max(int(width * LETTERS // (longest + 7)), 1)
        height += 0.13 * sum(name.count("\n") + 1 for name in names) / columns
        legend.remove()
        handles: Any = legend.legend_handles
        look: dict[str, Any] = {"ncols": columns, "frameon": False, "fontsize": FONT}
        figure.legend(handles, names, loc="outside lower center", **look)
    for words in figure.texts:  # the title, and any label that the panels share
        words.set_text(_wrapped(words.get_text(), width))
        height += 0.1 * words.get_text().count("\n")
    for panel in figure.axes:
        panel.tick_params(labelsize=FONT, length=2, pad=1.5)
        panel.set_ylabel(_wrapped(panel.get_ylabel(), 1.6))
        panel.set_title(_wrapped(panel.get_title(), 1.15 * PANEL))
    for words in figure.findobj(Text):
        words.set_fontsize(FONT)
    for line in figure.findobj(Line2D):
        line.set(linewidth=0.7 * line.get_linewidth(), markersize=0.7 * line.get_markersize())
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained")


def _rearrange(figure: Figure, width: float) -> float:
    """Into as many columns as fit. Gives the factor by which the number of rows has grown."""
    places = {panel: place for panel in figure.axes if (place := panel.get_subplotspec())}
    rows, columns = next(iter(places.values())).get_geometry()[:2]
    fitting = max(int(width // PANEL), 1)
    if fitting >= columns:
        return 1.0
    grid, first = figure.add_gridspec(-(-len(places) // fitting), fitting), next(iter(places))
    for index, panel in enumerate(places):
        panel.set_subplotspec(grid[index])
        if panel.get_gid() == "named rows":  # it may have used the names beside the first panel
            panel.set_yticks(first.get_yticks(), [x.get_text() for x in first.get_yticklabels()])
    return 0.8 * grid.nrows / rows


def _fit_rows_and_cells(panel: Axes, width: float) -> None:
    """Names of rows get up to half of the width. A cell keeps as much of its text as fits."""
    if panel.get_gid() == "named rows":
        names = [one.get_text().replace("\n", " ") for one in panel.get_yticklabels()]
        panel.set_yticks(
            panel.get_yticks(), [_wrapped(name, min(width / 2, 2.6)) for name in names]
        )
    for image in panel.images:
        room = 0.4 * width / np.shape(np.asarray(image.get_array()))[1] * LETTERS
        for words in panel.texts:
            lines = words.get_text().split("\n")
            words.set_text("\n".join(takewhile(lambda line: len(line) <= room, lines)))  # noqa: B023


def _height_of_named_rows(figure: Figure) -> float:
    """Returns the inches that keep the names of rows from overlapping."""
    panel = figure.axes[0]
    if panel.get_gid() != "named rows":
        return 0.0
    lines = [name.get_text().count("\n") + 1 for name in panel.get_yticklabels()]
    grid: Any = panel.get_gridspec()
    return grid.nrows * (0.6 + 0.13 * max(lines) * len(lines))


def _wrapped(words: str, inches: float) -> str:
    wrapper = textwrap.TextWrapper(int(inches * LETTERS), break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, words.split("\n")))
