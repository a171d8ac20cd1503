"""Draw the README's two pictures from the recorded runs: python -m evidence.pictures"""

from matplotlib.figure import Figure

from evidence import post
from evidence.claims import recorded
from evidence.plan import ROOT
from mvp.lab.reports import plots

FOLDER = ROOT / "docs" / "pictures"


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
    figure, (returns, values) = plots.panels(2, title="Dog-stand, at one update a decision")
    results = recorded("dog-stand")
    for method in results.runs["method"].unique():
        index, label = ["sac", "ofn"].index(method), f"{method.upper()} (each seed, and the median)"
        for panel, rows, column in [
            (returns, results.eval, "return"),
            (values, results.train, "q_mean"),
        ]:
            own = rows[rows["method"] == method].assign(step=rows["env_step"] / 1000)
            plots.seed_curves(panel, own, "step", column, label, index)
    returns.set(xlabel="Simulator steps (thousands)", ylabel="Return (at most 1,000)")
    values.set(xlabel="Simulator steps (thousands)", ylabel="Mean Q on the buffer")
    if results.train["q_mean"].abs().max() > 1000:
        plots.log_scale(values, linear_below=1)
    plots.legend(figure, [returns])
    return figure


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for draw in (lake, dog):
        plots.save(draw(), FOLDER / f"{draw.__name__}.png")
