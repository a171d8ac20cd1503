"""Diagrams of how a critic's values go wrong. Each curve is worked out from its formula."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from lessons.instructor.diagrams.canvas import BLUE, GREEN, GREY, PURPLE, RED, Canvas, pale


def softmax_saturation() -> Figure:
    canvas = Canvas("A softmax output near 0 or 1 hardly responds to its logit")
    z = np.linspace(-8, 10, 91)
    output = np.exp(z) / (np.exp(z) + 3)
    panel = canvas.chart(
        (1.7, 1.3), (13.5, 6.3), "logit z of one action (the other three are 0)", ""
    )
    panel.plot(z, output, color=BLUE, lw=3, label="output Q")
    panel.plot(z, output * (1 - output), "--", color=RED, lw=3, label="slope Q (1 − Q)")
    panel.plot([0], [0.25], "o", color="black")
    panel.annotate("a new network: Q = 1/4", (-0.3, 0.28), ha="right", size=14)
    for low, high in [(-8, -3), (5.2, 10)]:
        panel.axvspan(low, high, color=pale(GREY), zorder=0)
        panel.annotate("saturated", ((low + high) / 2, 0.55), ha="center", size=14)
    panel.set_xlim(-8, 10)
    panel.legend(loc="upper left", fontsize=14)
    return canvas.figure


def deadly_triad() -> Figure:
    canvas = Canvas("The deadly triad: with all three parts, Q can diverge")
    parts = [
        (
            (7, 5.3),
            (2.6, 6.2),
            BLUE,
            "Function\napproximation",
            "An update at one state\nchanges other states.",
        ),
        (
            (9, 5.3),
            (13.4, 6.2),
            GREEN,
            "Bootstrapping",
            "The target uses the\nnetwork's own values.",
        ),
        (
            (8, 3.7),
            (8, 0.9),
            PURPLE,
            "Off-policy data",
            "The values in the target may seldom be trained themselves.",
        ),
    ]
    for centre, (x, y), colour, name, meaning in parts:
        canvas.axes.add_patch(Circle(centre, 2.15, fc=colour, alpha=0.14))
        canvas.axes.add_patch(Circle(centre, 2.15, fill=False, ec=colour, lw=2))
        canvas.text((x, y), name, colour, weight="bold", size=16, va="bottom")
        canvas.text((x, y - 0.15), meaning, va="top", size=13)
    canvas.text((8, 4.8), "Q can\ndiverge", RED, weight="bold")
    return canvas.figure


def moving_target() -> Figure:
    canvas = Canvas("An update moves the target too. Which moves faster?")
    updates, rate, discount = np.arange(9), 0.25, 0.9
    for left, c in [(1.6, 0.5), (9.4, 2.0)]:
        q = (1 + rate * (discount * c - 1)) ** updates
        panel = canvas.chart((left, 1.3), (6, 5.6), "updates", "value")
        panel.plot(updates, q, "o-", color=BLUE, lw=2, label="Q(s, a)")
        panel.plot(updates, discount * c * q, "s--", color=RED, lw=2, label="its TD target")
        panel.vlines(updates, q, discount * c * q, color=GREY, lw=1)
        panel.set_ylim(bottom=0)
        panel.legend(fontsize=13)
        verdict = "grows" if discount * c > 1 else "shrinks"
        canvas.text((left + 3, 7.4), f"γc = {discount * c:g}: the error {verdict}")
    return canvas.figure


def unseen_actions() -> Figure:
    canvas = Canvas("The target uses the action where Q is highest (a sketch)")
    action = np.linspace(-1, 1, 81)
    true = 1 - (action + 0.3) ** 2
    learned = true + 2.2 * np.maximum(action, 0) ** 2 + 0.9 * np.maximum(action, 0) ** 3
    panel = canvas.chart((1.7, 1.3), (13.5, 6.3), "action at the next state", "value")
    panel.axvspan(-1, 0, color=pale(GREEN), zorder=0)
    panel.plot(action, learned, color=BLUE, lw=3, label="the critic's Q")
    panel.plot(action, true, "--", color="black", lw=2, label="the true value")
    panel.plot(action[2:40:6], true[2:40:6], "o", color=GREEN, ms=10, label="in the buffer")
    panel.plot(action[-1], learned[-1], "*", color=RED, ms=22, label="used by the target")
    panel.annotate("The loss corrects Q here.", (-0.5, -0.4), ha="center", size=14)
    panel.annotate("No data correct Q here.", (0.42, -0.4), ha="center", size=14)
    panel.legend(loc="upper left", fontsize=13)
    return canvas.figure


def ofn_sphere() -> Figure:
    canvas = Canvas("OFN keeps a feature vector's direction and discards its length")
    origin, radius = np.array([3.2, 3.3]), 2.4
    canvas.axes.add_patch(Circle((*origin,), radius, fc=pale(BLUE, 0.08), ec=BLUE, lw=2))
    canvas.text((3.2, 2.1), "the unit sphere", BLUE)
    along, across = np.array([0.8, 0.6]), np.array([-0.6, 0.8])
    for length, name in [(2.8, "2φ"), (1.4, "φ")]:
        tip = origin + length * radius * along
        canvas.arrow((*origin,), (*tip,), "black")
        canvas.text((*(tip - 0.45 * across),), name, size=17)
    unit = origin + radius * along
    canvas.axes.plot(*unit, "o", color=BLUE, ms=13, zorder=4)
    canvas.text((unit[0] - 0.5, unit[1] + 0.05), "u", BLUE, size=17, weight="bold")
    tip = origin + 1.4 * radius * along
    canvas.arrow((*tip,), (*(tip + 1.7 * across),), RED)
    canvas.text((3.8, 7.1), "gradient at φ", RED)
    canvas.box((12.7, 6.2), (5.8, 1.5), "φ and 2φ give the same\npoint u = φ / ‖φ‖.")
    canvas.box((12.7, 4.1), (5.8, 1.5), "Q = w · u + b, so only\nthe head sets the size of Q.")
    canvas.box((12.7, 2), (5.8, 1.5), "The gradient turns φ.\nIt has no part along φ.", RED)
    return canvas.figure


def maximum_bias() -> Figure:
    canvas = Canvas("Four estimates are right on average. Their maximum is too high")
    estimates = np.array([*product((-1, 1), repeat=4)]).T
    rows = [(f"action {k}", 6.6 - 0.9 * k, row) for k, row in enumerate(estimates, 1)]
    for name, y, row in [*rows, ("maximum", 1.6, estimates.max(0))]:
        canvas.text((2.1, y), name, ha="right")
        for column, value in enumerate(row):
            words, colour = ("+1", RED) if value > 0 else ("−1", BLUE)
            canvas.box((2.7 + 0.75 * column, y), (0.66, 0.72), words, colour, size=11)
        canvas.text((15.1, y), f"{row.mean():g}", weight="bold")
    canvas.text((8.3, 6.8), "the 16 equally likely outcomes of four coins")
    canvas.text((15.1, 6.8), "mean")
    canvas.axes.plot([0.3, 15.8], [2.3, 2.3], color=GREY)
    return canvas.figure


DIAGRAMS = (
    softmax_saturation,
    deadly_triad,
    moving_target,
    unseen_actions,
    ofn_sphere,
    maximum_bias,
)
