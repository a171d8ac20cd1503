"""The diagrams of the lessons `dog` and `pixels`."""

from matplotlib.figure import Figure

from lessons.instructor.diagrams.canvas import BLUE, GREEN, GREY, RED, Canvas


def categorical_target() -> Figure:
    canvas = Canvas("The target of a categorical critic, for r = 0.5 and γ = 0.5")
    stages: list[tuple[str, list[float], list[float], str]] = [
        ("1. The next state's\ndistribution", [2], [1], BLUE),
        ("2. Each return z\nmoves to r + γz", [1.5], [1], RED),
        ("3. The two nearest\natoms share its chance", [0, 2], [0.25, 0.75], GREEN),
    ]
    for place, (words, returns, chances, colour) in enumerate(stages):
        left = 1.5 + 5 * place
        canvas.text((left + 1.8, 7), words)
        panel = canvas.chart((left, 1.5), (3.6, 4.5), "return", "chance" * (place == 0))
        panel.bar(returns, chances, 0.4, color=colour)
        panel.set(xticks=[0, 2, 4], xlim=(-0.6, 4.6), yticks=[0, 0.25, 0.75, 1], ylim=(0, 1.05))
    return canvas.figure


def shared_encoder() -> Figure:
    canvas = Canvas("A reset in DrQ keeps the encoder")
    canvas.box((1.9, 4.5), (2.8, 2), "frame stack,\nshifted", GREY)
    canvas.box((6.2, 4.5), (3.4, 2), "encoder\n(convolutions)", GREEN)
    canvas.arrow((3.3, 4.5), (4.5, 4.5))
    for y, name, output in [(6, "actor", "action"), (3, "critic", "Q")]:
        canvas.box((11.3, y), (2.6, 1.5), name, RED)
        canvas.arrow((7.9, 4.5), (10, y))
        canvas.arrow((12.6, y), (13.8, y))
        canvas.text((14.6, y), output)
    canvas.arrow((11.3, 5.25), (11.3, 3.75))
    canvas.text((9.6, 4.5), "features", GREY)
    canvas.text((6.2, 1.3), "kept", GREEN, weight="bold")
    canvas.text((11.3, 1.3), "renewed", RED, weight="bold")
    return canvas.figure


DIAGRAMS = (categorical_target, shared_encoder)
