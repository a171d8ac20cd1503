"""The lake's action values as a moving picture: record some runs, then draw them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from mvp.config import Config
from mvp.lab.commands.console import progress_bar, say
from mvp.lab.commands.naming import text
from mvp.lab.execution.machine import tuned
from mvp.lab.reports import plots
from mvp.lab.reports.video import Video
from mvp.lake import ACTIONS, MOVES
from mvp.plan import require_fit, warn_about_settings
from mvp.training import loop
from mvp.training.state import State

ENDS = {"H": ("hole", "#222222", "white"), "G": ("goal", "#F0E442", "black")}
MOST_LABELLED = 16  # tiles; on a larger map there is no room for numbers
RECENT = 50  # crossings over which successes are counted


class Recording(State):
    """A state that also keeps, for the crossings to be shown, every Q and the way taken."""

    def __init__(self, runs: Sequence[tuple[Config, int]], shown: Collection[int]) -> None:
        super().__init__(runs)
        self.shown = shown
        # By (run, crossing), with crossings counted from 0.
        self.values: dict[tuple[int, int], np.ndarray] = {}
        self.ways: dict[tuple[int, int], list[int]] = {}
        # For each run, the first crossing to start after each of its interventions.
        self.resets: dict[int, list[int]] = defaultdict(list)

    def step(self, runs: np.ndarray, actions: np.ndarray, q: np.ndarray) -> list[np.ndarray]:
        clock = self.clock
        keys = list(zip(runs.tolist(), clock.episodes[runs].tolist(), strict=True))
        for run, crossing in keys:
            if self.crossing_step[run] == 0:
                self.resets[run] += [crossing] * (clock.resets[run] - len(self.resets[run]))
                if crossing in self.shown:
                    self._begin(run, crossing)
        transitions = super().step(runs, actions, q)
        for key, tile in zip(keys, transitions[3].tolist(), strict=True):
            if key in self.ways:
                self.ways[key].append(tile)
        return transitions

    def _begin(self, run: int, crossing: int) -> None:
        self.values[run, crossing] = self.agent.action_values()[run].numpy()
        self.ways[run, crossing] = [int(self.position[run])]


def make_video(
    configs: list[Config], seed: int, video: Video, count: int, path: Path, mark: str
) -> None:
    """Trains one seed of each config, and writes a video of `count` of their crossings."""
    require_fit(configs, seeds=1)
    warn_about_settings(configs)
    crossings = np.linspace(0, configs[0].episodes - 1, count).round().astype(int).tolist()
    with tuned(threads=1), progress_bar("lake") as bar:
        recording = Recording([(config, seed) for config in configs], set(crossings))
        for _ in loop.train(recording):
            bar.update(recording.progress() - bar.n)
    video.write(path, frames(recording, configs, crossings, (video.width, video.height)), mark)
    for run, config in enumerate(configs):
        score = recording.rewards[run, : recording.clock.episodes[run]].mean()
        say(f"reset-every {config.reset_every}: {score:.1%} of crossings succeed")
    say(f"The video is {path} ({path.stat().st_size / 1000:,.0f} kB).")


def frames(
    recording: Recording, configs: Sequence[Config], crossings: Sequence[int], size: tuple[int, int]
) -> Iterator[np.ndarray]:
    """A picture of each of these crossings, with the runs side by side."""
    # Sized in inches by its content, so that the text keeps its share of any number of pixels.
    dpi = min(size[0] / (4.6 * len(configs)), size[1] / 6.2)
    width, height = ((side + 0.01) / dpi for side in size)  # Matplotlib rounds pixels down
    figure = Figure((width, height), dpi, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    axes = figure.subplots(2, len(configs), squeeze=False, height_ratios=(3, 2), sharey="row")
    columns = [Column(recording, run, c, *axes[:, run]) for run, c in enumerate(configs)]
    figure.colorbar(
        columns[0].wedges, ax=axes[0], label="Q(tile, action)", shrink=0.9, panchor=False
    )
    plots.legend(figure, list(axes[1]))
    title = figure.suptitle(" ", fontweight="bold")
    with progress_bar("drawing") as bar:
        for done, crossing in enumerate(crossings, start=1):
            on_map = int(recording.config.switches and crossing >= recording.config.switch_at)
            ratio = text(recording.config.replay_ratio)
            title.set_text(
                f"Crossing {crossing + 1:,} on map {on_map + 1}, at replay ratio {ratio}"
            )
            for column in columns:
                column.show(crossing, on_map)
            canvas.draw()
            figure.set_layout_engine("none")  # laid out once, or the panels would jitter
            yield np.array(canvas.buffer_rgba())[..., :3]
            bar.update(done / len(crossings) - bar.n)


class Column:
    """One run: its map above, and below it the values of its first move so far."""

    def __init__(
        self, recording: Recording, run: int, config: Config, top: Axes, low: Axes
    ) -> None:
        self.recording, self.run, self.config, self.top = recording, run, config, top
        self.centres = recording.lake.cells[:, ::-1]  # as (x, y)
        self.limits = _limits(recording)
        self._lay_out_map(self.limits)
        self._lay_out_curves(low, self.limits)

    def show(self, crossing: int, on_map: int) -> None:
        recording, key = self.recording, (self.run, crossing)
        tiles, q = "".join(recording.lake.maps[on_map]), recording.values[key]
        self.wedges.set_array(q.ravel())
        low, high = self.limits
        for label, value in zip(self.numbers, q.ravel(), strict=False):
            label.set(text=f"{value:.2f}" if abs(value) < 10 else f"{value:.2g}")
            label.set(color="white" if value > low + 0.6 * (high - low) else "black")
        # Nothing is decided in a hole or at the goal, so their values are covered.
        self.covers.set_facecolor([ENDS[tile][1] if tile in ENDS else "none" for tile in tiles])
        for label, tile in zip(self.names, tiles, strict=False):
            name, _, colour = ENDS.get(tile, ("", "", "black"))
            label.set(text=name, color=colour)
        way = self.centres[recording.ways[key]]
        self.way.set_data(*way.T)
        self.walker.set_data(*way[-1:].T)

        past = recording.first_move[self.run, : crossing + 1]
        for curve, values in zip(self.curves, past.T, strict=True):
            curve.set_data(np.arange(1, crossing + 2), values)
        recent = recording.rewards[self.run, : crossing + 1][-RECENT:]
        self.top.set_title(
            f"{_schedule(self.config)}\n{recent.sum():.0f} of the last {len(recent)} succeeded"
        )

    def _lay_out_map(self, limits: tuple[float, float]) -> None:
        panel, (rows, columns) = self.top, self.recording.lake.shape
        ahead = MOVES[:, ::-1] / 2
        aside = ahead[:, ::-1]
        wedge = np.stack([0 * ahead, ahead + aside, ahead - aside], axis=1)  # (actions, 3, 2)
        square = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) / 2
        wedges = (self.centres[:, None, None] + wedge).reshape(-1, 3, 2)
        self.wedges = PolyCollection(list(wedges), cmap="Blues", clim=limits, edgecolors="#BBBBBB")
        self.covers = PolyCollection(list(self.centres[:, None] + square), ec="black", zorder=4)
        panel.add_collection(self.wedges)
        panel.add_collection(self.covers)

        labelled = self.centres if len(self.centres) <= MOST_LABELLED else self.centres[:0]
        look: dict[str, Any] = {"ha": "center", "va": "center", "size": 20 / max(rows, columns)}
        # Off the middle of each wedge, where the way passes.
        places = (labelled[:, None] + 0.72 * ahead - 0.28 * np.abs(aside)).reshape(-1, 2)
        self.numbers = [panel.text(x, y, "", **look) for x, y in places]
        self.names = [panel.text(x, y + 0.28, "", zorder=5, **look) for x, y in labelled]
        (self.way,) = panel.plot([], [], "o-", color=plots.COLOURS[4], markevery=[0], zorder=6)
        (self.walker,) = panel.plot([], [], "o", color=plots.COLOURS[4], ms=13, mec="k", zorder=7)
        panel.set(xlim=(-0.52, columns - 0.48), ylim=(rows - 0.48, -0.52), aspect="equal")
        panel.set_axis_off()

    def _lay_out_curves(self, panel: Axes, limits: tuple[float, float]) -> None:
        config, margin = self.config, 0.04 * (limits[1] - limits[0])
        self.curves = [
            panel.plot([], [], label=action, **plots.style(index))[0]
            for index, action in enumerate(ACTIONS)
        ]
        if config.switches and config.switch_at < config.episodes:
            panel.axvline(config.switch_at + 0.5, color="black", linestyle="--", label="switch")
        if resets := self.recording.resets[self.run]:
            plain = config.intervention == "reset" and not config.clear_at_switch
            panel.vlines(
                np.array(resets) + 0.5,
                *limits,
                colors="grey",
                linestyles=":",
                label="reset" if plain else "intervention",
            )
        panel.set(xlim=(0, config.episodes), ylim=(limits[0] - margin, limits[1] + margin))
        panel.set(xlabel="crossing", ylabel="Q(start, action)" if self.run == 0 else "")
        panel.spines[["top", "right"]].set_visible(False)


def _limits(recording: Recording) -> tuple[float, float]:
    """From 0 to 1, where true values lie, and further if a run goes further."""
    finite = recording.first_move[np.isfinite(recording.first_move)].astype(float)
    return float(finite.min(initial=0)), float(finite.max(initial=1))


def _schedule(config: Config) -> str:
    what = "Resets" if config.intervention == "reset" else "Interventions"
    if config.has_schedule:
        also = f", and every {config.reset_every}" if config.reset_every else ""
        return f"{what} on your schedule{also}"
    return f"{what} every {config.reset_every} crossings" if config.reset_every else "No resets"
