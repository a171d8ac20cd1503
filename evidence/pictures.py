"""Draw the docs' pictures from the recorded runs: python -m evidence.pictures"""

from matplotlib.figure import Figure

from evidence import post
from evidence.claims import recorded
from evidence.plan import ROOT
from full.experiments import comparisons, named
from mvp.lab.commands.experiment import Results
from mvp.lab.reports import plots

FOLDER = ROOT / "docs" / "pictures"
METHODS = {
    "sac": "SAC",
    "ofn": "SAC with OFN",
    "xqc": "A small XQC (--preset dog)",
    "ofn-long": "SAC with OFN, one long run",
}
# Thousands of steps, and the mean return of 10 seeds, from github.com/danielpalenicek/xqc.
PUBLISHED_XQC = {
    "dog-stand": {100: 611, 200: 940, 300: 965, 400: 964},
    "dog-walk": {100: 207, 200: 535, 300: 788, 400: 883},
}
# The same for humanoid-stand, from github.com/evgenii-nikishin/rl_with_resets.
PUBLISHED_SAC = {100: 6, 200: 42, 300: 217, 400: 338, 500: 428, 600: 508, 700: 638}


def lake() -> Figure:
    figure, (success, values) = plots.panels(2, title="DQN on the lake, at 16 updates a step")
    rows = post.curves().assign(lead=lambda rows: rows["right"] - rows["down"])
    for index, (method, label) in enumerate([(post.PLAIN, "no resets"), (post.RESETS, "resets")]):
        own = rows[rows["method"] == method]
        label += f" (mean of {own['seed'].nunique()} seeds, 95% interval)"
        plots.mean_curve(success, own, "crossing", "reward", label, index, (0, 1))
        plots.mean_curve(values, own, "crossing", "lead", label, index)
    success.set(xlabel="Crossing", ylabel="Share of crossings that succeed")
    values.set(xlabel="Crossing", ylabel="First move: Q(right) − Q(down)")
    for panel in (success, values):
        panel.axvline(post.SWITCH, color="grey", linestyle=":", label="the map changes")
    plots.legend(figure, [success])
    return figure


def dog() -> Figure:
    figure, axes = plots.panels(2, title="The dog: each seed, and their median")
    for panel, (task, published) in zip(axes, PUBLISHED_XQC.items(), strict=True):
        rows = recorded(task).eval.assign(step=lambda rows: rows["env_step"] / 1000)
        for index, (method, label) in enumerate(METHODS.items()):
            if len(own := rows[rows["method"] == method]):
                plots.seed_curves(panel, own, "step", "return", label, index)
        steps, returns = zip(*published.items(), strict=True)
        panel.plot(steps, returns, "kx", label="XQC at full size, as published")
        panel.set(xlabel="Simulator steps (thousands)", ylabel=f"Return on {task}", ylim=(0, 1000))
    plots.legend(figure, axes)
    return figure


def humanoid() -> Figure:
    """Without a median, which would lie far from both seeds."""
    figure, (panel,) = plots.panels(1, title="The humanoid, without action repeat")
    rows = recorded("humanoid-stand").eval
    for index, (seed, run) in enumerate(rows[rows["method"] == "ofn-repeat-1"].groupby("seed")):
        label = f"SAC with OFN, seed {seed}"
        panel.plot(run["env_step"] / 1000, run["return"], label=label, **plots.style(index))
    steps, returns = zip(*PUBLISHED_SAC.items(), strict=True)
    panel.plot(steps, returns, "kx", label="Plain SAC, as published (mean of 10 seeds)")
    panel.set(xlabel="Simulator steps (thousands)", ylabel="Return on humanoid-stand")
    panel.set_ylim(0, 1000)
    plots.legend(figure, [panel])
    return figure


def ladder() -> Figure:
    """As `full.sweep ladder` draws it."""
    arms, stored = named.ladder("reduced"), recorded("ladder")
    places = {arm.label: place for place, arm in enumerate(arms)}
    tables = {
        name: rows.assign(arm=rows["method"].map(places))
        for name, rows in (("eval", stored.eval), ("train", stored.train))
    }
    return comparisons.ladder(Results(arms, tables))["curves"]


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for draw in (lake, dog, humanoid, ladder):
        plots.save(draw(), FOLDER / f"{draw.__name__}.png")
