"""Diagrams of the lake, of the agents, and of what an intervention changes."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lessons.instructor.diagrams.canvas import BLUE, GREEN, GREY, PURPLE, RED, Canvas, pale
from mvp.lake import MAPS, parse_map

TILES = {"S": ("start", GREY), "F": ("ice", BLUE), "H": ("hole", RED), "G": ("goal", GREEN)}


def two_maps() -> Figure:
    canvas = Canvas("The lake changes once, and the agent is not told")
    for left, text, name in zip((1.2, 10.0), MAPS, ("Map 1", "Map 2"), strict=True):
        canvas.text((left + 2.4, 7.35), name, weight="bold", size=16)
        for (row, column), tile in np.ndenumerate([[*line] for line in parse_map(text)]):
            words, colour = TILES[str(tile)]
            centre = left + 1.2 + 2.4 * column, 5.7 - 2.4 * row
            canvas.box(centre, (2.3, 2.3), words, colour, size=16)
    for start, end in [
        ((2.4, 5.2), (2.4, 3.7)),
        ((2.95, 3.3), (4.2, 3.3)),
        ((11.85, 5.7), (13.15, 5.7)),
        ((13.6, 5.2), (13.6, 3.7)),
    ]:
        canvas.arrow(start, end, "black")
    canvas.arrow((6.5, 4.3), (9.5, 4.3))
    canvas.text((8, 5.1), "the switch, after\ncrossing 201")
    canvas.text((3.6, 1.6), "down, then right")
    canvas.text((12.4, 1.6), "right, then down")
    canvas.text((8, 0.6), "The goal gives a reward of 1. Every other step gives 0.", GREY)
    return canvas.figure


def replay_triangle(steps: int = 5) -> Figure:
    canvas = Canvas("An early transition takes part in more draws")
    canvas.text((6.9, 7.55), "transition, in order of arrival")
    for i in range(1, steps + 1):
        x = 2.4 + 1.5 * i
        canvas.text((x, 6.95), str(i), weight="bold")
        canvas.text((2.8, 7.15 - i), f"step {i}", ha="right")
        for t in range(i, steps + 1):
            shade = pale(BLUE, 0.6 / t)
            canvas.axes.add_patch(Rectangle((x - 0.72, 6.68 - t), 1.44, 0.94, fc=shade, ec=BLUE))
            canvas.text((x, 7.15 - t), f"1/{t}" if t > 1 else "1")
        total = sum(1 / t for t in range(i, steps + 1))
        canvas.text((x, 1), f"{total:.2f}", RED, weight="bold")
    canvas.text((2.8, 1), "expected\ncount", RED, ha="right")
    canvas.text(
        (13.2, 5.4), "A cell is the chance that\none draw at this step\npicks this transition."
    )
    canvas.text((13.2, 3.4), "Each row adds up to 1.")
    canvas.text((13.2, 1.2), "Each column adds up to\nan expected count.", RED)
    return canvas.figure


def dqn_loop() -> Figure:
    canvas = Canvas("DQN acts, stores what happened, and learns from the store")
    canvas.box((2.3, 6.2), (3.6, 1.5), "Environment", GREY)
    canvas.box((2.3, 1.9), (3.6, 1.5), "Replay buffer", GREEN)
    canvas.box((8.2, 6.2), (3.4, 1.5), "Q-network\nQ(s, a)")
    canvas.box((13.8, 6.2), (3.6, 1.5), "Target network\n(an older copy)", PURPLE)
    canvas.box((8.2, 1.9), (3.4, 1.5), "Loss\n(Q(s, a) − y)²", RED)
    canvas.box((13.8, 1.9), (3.6, 1.5), "TD target\ny = r + γ V(s′)", RED)
    for start, end, at, words in [
        ((4.1, 6.5), (6.5, 6.5), (5.3, 6.9), "state s"),
        ((6.5, 5.9), (4.1, 5.9), (5.3, 5.5), "action a"),
        ((1.2, 5.45), (1.2, 2.65), (2.6, 4.05), "transition\n(s, a, r, s′)"),
        ((4.1, 1.9), (6.5, 1.9), (5.3, 2.55), "random\nbatch"),
        ((9.9, 6.2), (12, 6.2), (10.95, 6.6), "copy"),
        ((14.9, 5.45), (14.9, 2.65), (13.3, 4.05), "V(s′): its best\nvalue at s′"),
        ((12, 1.9), (9.9, 1.9), (10.95, 2.3), "y"),
        ((7.8, 5.45), (7.8, 2.65), (6.9, 4.05), "Q(s, a)"),
        ((8.6, 2.65), (8.6, 5.45), (9.7, 4.05), "gradient\nstep"),
    ]:
        canvas.arrow(start, end)
        canvas.text(at, words)
    canvas.text((8, 0.5), "If the episode has terminated, the target is y = r.", GREY)
    return canvas.figure


def actor_critic() -> Figure:
    canvas = Canvas("The actor chooses actions, and the critic predicts their return")
    canvas.box((3, 6.2), (4, 1.5), "Environment", GREY)
    canvas.box((3, 1.9), (4, 1.5), "Replay buffer", GREEN)
    canvas.box((11.5, 6.2), (5.6, 1.5), "Actor π(a | s)\nlearns to raise the critic's Q", PURPLE)
    canvas.box((11.5, 1.9), (5.6, 1.5), "Critic Q(s, a)\nlearns to match the TD target")
    for start, end, at, words in [
        ((5, 6.5), (8.7, 6.5), (6.85, 6.9), "state s"),
        ((8.7, 5.9), (5, 5.9), (6.85, 5.5), "action a"),
        ((2, 5.45), (2, 2.65), (3.4, 4.05), "transition\n(s, a, r, s′)"),
        ((5, 1.9), (8.7, 1.9), (6.85, 2.3), "random batch"),
        ((10.8, 5.45), (10.8, 2.65), (8.9, 4.05), "actions for the\nbatch's states"),
        ((12.2, 2.65), (12.2, 5.45), (14, 4.05), "gradient of Q\nwith respect to\nthe action"),
    ]:
        canvas.arrow(start, end)
        canvas.text(at, words)
    canvas.text((8, 0.5), "SAC has two critics, and also rewards the actor for being random.", GREY)
    return canvas.figure


def reset() -> Figure:
    canvas = Canvas("A reset replaces what was learned, and keeps what was seen")
    canvas.text((3.3, 7.4), "before", weight="bold")
    canvas.text((12.7, 7.4), "after", weight="bold")
    rows = [
        ("trained weights", "new random weights"),
        ("old target network", "a copy of the new weights"),
        ("Adam's moments and count", "all zero"),
        ("learned temperature (SAC)", "its initial value"),
        ("replay buffer", "the same replay buffer"),
    ]
    for row, (before, after) in enumerate(rows):
        y, kept = 6.4 - 1.3 * row, before == "replay buffer"
        canvas.box((3.3, y), (5.4, 1), before, GREEN if kept else GREY)
        canvas.box((12.7, y), (5.4, 1), after, GREEN if kept else BLUE)
        canvas.arrow((6.2, y - 0.15), (9.8, y - 0.15), GREEN if kept else GREY)
        canvas.text((8, y + 0.2), "keep" if kept else "replace")
    return canvas.figure


def project() -> Figure:
    canvas = Canvas("Test each step from your change to the score")
    steps = [
        (
            "Your function\nchanges the agent",
            "Remove that part of\nthe function. Does the\ngain disappear?",
        ),
        ("A diagnostic\nimproves", "Plot the diagnostic.\nDoes it move as\nyou predicted?"),
        ("The score\nrises", "Compare with both\nbaselines, on seeds that\nyou have not used."),
    ]
    for column, (claim, test) in enumerate(steps):
        x = 2.7 + 5.3 * column
        canvas.box((x, 6), (4.2, 1.8), claim)
        canvas.box((x, 2.4), (4.8, 2.4), test, GREEN)
        canvas.arrow((x, 3.6), (x, 5.1), GREEN)
        canvas.text((x + 0.65, 4.3), "test", GREEN)
        if column:
            canvas.arrow((x - 3.2, 6), (x - 2.1, 6))
    return canvas.figure


DIAGRAMS = (two_maps, replay_triangle, dqn_loop, actor_critic, reset, project)
