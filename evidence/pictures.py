"""Draw the docs' pictures from the recorded runs: python -m evidence.pictures

published.csv holds means of ten published seeds. XQC's are from github.com/danielpalenicek/xqc,
and SAC's from github.com/evgenii-nikishin/rl_with_resets.
"""

from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from evidence import post, small
from evidence.claims import recorded, scored
from evidence.plan import RATIOS, ROOT, home
from full.experiments.named import EXPERIMENTS
from full.experiments.remedies import BASELINE
from full.reports.scoring import score
from full.stored import load
from mvp import scoring as on_lake
from mvp.lab.commands.reporting import FigureFlags
from mvp.lab.reading.choosing import arranged, only
from mvp.lab.reading.collection import Stored
from mvp.lab.reports import figures, plots
from mvp.lab.reports.ranking import ranking

FOLDER, PUBLISHED = ROOT / "docs" / "pictures", ROOT / "evidence" / "published.csv"
BLACK = plots.COLOURS.index("#000000")


def named(results: Stored, names: dict[str, str]) -> Stored:
    """Keeps these methods, in this order and under their new names. Published ones are black."""
    flags = FigureFlags(rename=tuple(chain(*names.items())), order=tuple(names))
    results = arranged(only(results, names), flags)
    runs = results.runs
    runs["colour"] = np.where(runs["published"], BLACK, runs["method"].factorize()[0])
    return results


def returns(results: Stored, title: str) -> Figure:
    """Draws whole curves. These pictures show no score, so they do not mark its step."""
    results = score(results)
    results = results._replace(runs=results.runs.drop(columns="scored_at"))
    return figures.curves(results, "return", title=title)


def replay_ratio() -> Figure:
    """As `full.sweep replay-ratio` draws it, with more ratios and seeds."""
    parts = [f"{small.PARTS[method]}-{ratio}" for method in small.METHODS for ratio in RATIOS]
    title = "SAC on the small preset: 20 seeds at each replay ratio"
    return figures.against(score(load(*map(home, parts))), "replay_ratio", title=title)


def lake() -> Figure:
    results = named(recorded("lake-controls"), {post.PLAIN: "no resets", post.RESETS: "resets"})
    lead = "first move: Q(right) − Q(down)"
    results.crossings[lead] = results.crossings["right"] - results.crossings["down"]
    title = "DQN on the lake, at 16 updates a step, with 25 seeds"
    return figures.curves(on_lake.score(results), "reward", lead, title=title)


def dog() -> Figure:
    names = {
        "sac": "SAC, the paper's settings",
        "ofn": "SAC with OFN, the paper's settings",
        "ofn-long": "SAC with OFN, the paper's settings, one long run",
        "xqc": "A small XQC (--preset dog)",
        "small-sac": "--preset dog-ofn --no-ofn",
        "small-ofn": "SAC with OFN (--preset dog-ofn)",
        "recent": "SAC with OFN and LayerNorm",
        "published XQC": "XQC at full size (mean of 10 published seeds)",
    }
    sources = (f"recorded:dog-{name}" for name in ("stand", "walk", "run"))
    results = named(load(*sources, PUBLISHED), names)
    # The running dog has the colour of its preset, with the next kind of dashes.
    colours = results.runs.groupby("method")["colour"].first()
    running = results.runs["method"] == names["recent"]
    results.runs.loc[running, "colour"] = colours[names["small-ofn"]] + len(plots.COLOURS)
    return returns(results, "The dog")


def humanoid() -> Figure:
    names = {
        "small-ofn": "--preset humanoid",
        "published SAC": "SAC (mean of 10 published seeds)",
    }
    results = named(load("recorded:humanoid-stand", PUBLISHED), names)
    return returns(results, "The humanoid, without action repeat")


def ladder() -> Figure:
    """As `full.sweep ladder` draws it."""
    return dict(figures.draw(scored("ladder"), EXPERIMENTS["ladder"].recipe.figures))["curves"]


def remedies() -> Figure:
    """As `full.sweep remedies` and `full.leaderboard` draw it."""
    return ranking(scored("remedies", rule="mean"), BASELINE)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for draw in (replay_ratio, lake, dog, humanoid, ladder, remedies):
        plots.save(draw(), FOLDER / f"{draw.__name__.replace('_', '-')}.png")
