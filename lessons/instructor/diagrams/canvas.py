"""What the diagrams are drawn with. A canvas is 16 units wide and 9 high, as a slide is."""

from io import StringIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from mvp.lab.reports.plots import COLOURS

Point = tuple[float, float]
BLUE, RED, GREEN, PURPLE = COLOURS[:4]
GREY, INK = "#666666", "#111111"
SIZE = 14  # points, on a figure of 9.6 inches


def pale(colour: str, strength: float = 0.14) -> tuple[float, float, float]:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return red, green, blue


class Canvas:
    def __init__(self, title: str) -> None:
        self.figure = Figure(figsize=(9.6, 5.4))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, 16), ylim=(0, 9))
        self.axes.set_axis_off()
        self.text((8, 8.45), title, size=18, weight="bold")

    def text(self, at: Point, words: str, colour: str = INK, **look: Any) -> None:
        usual: dict[str, Any] = {"size": SIZE, "ha": "center", "va": "center", "linespacing": 1.35}
        self.axes.text(*at, words, color=colour, **(usual | look))

    def box(self, at: Point, sides: Point, words: str, colour: str = BLUE, **look: Any) -> None:
        """`at` is its centre."""
        corner = at[0] - sides[0] / 2, at[1] - sides[1] / 2
        shape = "round,pad=0,rounding_size=0.12"
        self.axes.add_patch(FancyBboxPatch(corner, *sides, shape, fc=pale(colour), ec=colour, lw=2))
        self.text(at, words, **look)

    def arrow(self, start: Point, end: Point, colour: str = GREY, bend: float = 0) -> None:
        look: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 20, "lw": 2, "zorder": 2}
        path = f"arc3,rad={bend}"
        self.axes.add_patch(
            FancyArrowPatch(start, end, connectionstyle=path, color=colour, shrinkA=0, **look)
        )

    def chart(self, corner: Point, size: Point, xlabel: str, ylabel: str) -> Axes:
        """Ordinary axes, whose lower left corner is at `corner`."""
        panel = self.figure.add_axes((corner[0] / 16, corner[1] / 9, size[0] / 16, size[1] / 9))
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_xlabel(xlabel, size=SIZE - 1)
        panel.set_ylabel(ylabel, size=SIZE - 1)
        panel.tick_params(labelsize=SIZE - 2)
        return panel


def save(figure: Figure, path: Path) -> None:
    """Text stays text, which an instructor can edit. The same figure gives the same bytes."""
    svg = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": path.stem}):
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    path.write_text(svg.getvalue(), encoding="utf-8", newline="\n")
