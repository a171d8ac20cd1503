"""The experiments of Kielo & Lukin's post, controls for it, and priming on the lake."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mvp.config import Config
from mvp.lab.commands.experiment import Arm, Experiment, Recipe, labelled, plot
from mvp.lab.grid import grid

SEEDS = {"source": 25, "reduced": 5, "tiny": 2}
TABLE: dict[str, Sequence[Any]] = {
    "hidden": [(256, 64), (64,)],
    "lr": [0.01],
    "head": ["softmax"],
    "replay_ratio": [1, 4, 16],
    "reset_every": [0, 10, 50, 100, 500],
}
LEARNING_RATES = [1e-2, 1e-3, 1e-4, 5e-5, 1e-5]


def _sized(configs: list[Config], size: str) -> list[Arm]:
    """The reduced size only has fewer seeds. The tiny one runs on a twentieth of the clock."""
    if size == "tiny":
        brief = partial(replace, episodes=50, switch_at=10, learn_after=2)
        configs = [
            brief(c, reset_every=c.reset_every and c.reset_every // 20 + 2)
            for c in configs
            if c.lr >= 1e-3 and c.replay_ratio != 4 and c.reset_every not in (50, 500)
        ]
    return labelled(configs, Config())


def _table(**changes: Sequence[Any]) -> Callable[[str], list[Arm]]:
    return partial(_sized, grid(Config(), **(TABLE | changes)))


def _controls(size: str) -> list[Arm]:
    plain = Config(replay_ratio=16)
    changes: list[dict[str, Any]] = [
        {},
        {"reset_every": 100},
        {"tabular": True, "lr": 0.5},
        {"switch": False},
        {"clear_at_switch": True},
        {"epsilon": 0.1},
    ]
    return _sized([replace(plain, **change) for change in changes], size)


MOVES = ("left", "down", "right", "up")
NETWORK = ("hidden", "lr", "head")
HIGHEST = 1e9
# The post compares no resets with resets every 100 crossings, at its highest ratio.
WITH_AND_WITHOUT = {"replay_ratio": [HIGHEST], "reset_every": [0, 100]}
_SIZES = plot(
    "against", "reset_every", "score", by=["lr", "head"], only={"replay_ratio": [HIGHEST]}
)
POST = Recipe(
    {
        "first_move": plot("curves", *MOVES, lines="column", only=WITH_AND_WITHOUT),
        "rewards": plot("curves", "reward", by=NETWORK, only=WITH_AND_WITHOUT),
        "heat_map": plot("heat_map", "replay_ratio", by=NETWORK),
        "network_sizes": _SIZES,
    },
    against="replay_ratio",
)
_OFTEN = {"replay_ratio": [HIGHEST], "reset_every": [10]}
SIZES = Recipe(
    {"network_sizes": _SIZES, "rewards": plot("curves", "reward", by=["lr", "head"], only=_OFTEN)},
    against="reset_every",
)
CONTROLS = Recipe(
    {
        "first_move": plot("curves", *MOVES, lines="column"),
        "rewards": plot("curves", "reward", by=["method"]),
    }
)

EXPERIMENTS = {
    "table": Experiment(
        "Score by replay ratio and reset interval, for both networks (the default)",
        _table(),
        SEEDS,
        POST,
    ),
    "first-move": Experiment(
        "First-move values and reward per crossing, with and without resets, per learning rate",
        _table(hidden=[(256, 64)], lr=LEARNING_RATES, replay_ratio=[16], reset_every=[0, 100]),
        SEEDS,
        POST,
    ),
    "learning-rates": Experiment(
        "The ratio × reset table at each of the post's five learning rates",
        _table(hidden=[(256, 64)], lr=LEARNING_RATES),
        SEEDS,
        POST,
    ),
    "network-sizes": Experiment(
        "Two layers against three at ratio 16, per learning rate",
        _table(lr=LEARNING_RATES, replay_ratio=[16]),
        SEEDS,
        SIZES,
    ),
    "controls": Experiment(
        "Why cling to Map 1? Resets, a table, no switch, a cleared buffer, ε-greedy",
        _controls,
        SEEDS,
        CONTROLS,
    ),
}

# A softmax cannot diverge and the 2×2 lake barely does, so priming has a setting of its own: a
# short random walk on the 4×4 lake, whose coordinates force states to share their values.
PRIMING = Config(
    maps=("4x4",),
    crossing_steps=100,
    features="xy",
    head="linear",
    hidden=(64, 64),
    lr=1e-3,
    discount=0.99,
    warmup_steps=64,
    prime_updates=3000,
    learn_after=0,
    episodes=0,
    epsilon=0.1,
    log_every=25,
)
VARIANTS: dict[str, dict[str, Any]] = {
    "plain": {},
    "ofn": {"ofn": True},
    "layernorm": {"layernorm": True},
    "dropout": {"dropout": 0.1},
    "weight-decay": {"weight_decay": 0.01},
    "sgd": {"prime_optimiser": "sgd"},
    "rmsprop": {"prime_optimiser": "rmsprop"},
}
PRIMING_RECIPE = Recipe(
    {
        # These are the panels of Hussing et al.'s Fig. 1.
        "priming": plot("curves", "return", "q_mean", "first_moment", "second_moment"),
        "diagnostics": plot("curves", "q_error", "critic_loss", "srank", "critic_dormant"),
    }
)
