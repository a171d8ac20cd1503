"""The scores that Kielo & Lukin (ICLR Blogposts 2024) report: means over 100 trials.

From the cached results in github.com/mkielo3/iclr-blog2024-primacy-bias, to three decimals. They
are only ever shown beside our own.
"""

from collections.abc import Mapping
from typing import Any

from mvp.config import Config
from mvp.lab.commands.naming import describe, differing

RESET_INTERVALS = (0, 10, 50, 100, 500)
# (hidden, learning rate, replay ratio): the score at each reset interval.
_SCORES = {
    ((256, 64), 0.01, 1): (0.347, 0.393, 0.491, 0.517, 0.462),
    ((256, 64), 0.01, 4): (0.316, 0.608, 0.564, 0.549, 0.494),
    ((256, 64), 0.01, 16): (0.317, 0.578, 0.611, 0.586, 0.519),
    ((256, 64), 0.001, 1): (0.352, 0.432, 0.520, 0.525, 0.465),
    ((256, 64), 0.001, 4): (0.381, 0.571, 0.558, 0.529, 0.524),
    ((256, 64), 0.001, 16): (0.394, 0.623, 0.611, 0.550, 0.564),
    ((256, 64), 1e-05, 1): (0.441, 0.029, 0.040, 0.069, 0.320),
    ((256, 64), 1e-05, 4): (0.466, 0.039, 0.157, 0.354, 0.438),
    ((256, 64), 1e-05, 16): (0.400, 0.146, 0.535, 0.597, 0.551),
    ((64,), 0.01, 16): (0.485, 0.758, 0.653, 0.576, 0.559),
}
PUBLISHED = {
    Config(hidden=hidden, lr=lr, replay_ratio=ratio, reset_every=every): score
    for (hidden, lr, ratio), scores in _SCORES.items()
    for every, score in zip(RESET_INTERVALS, scores, strict=True)
}


def published_score(settings: Mapping[str, Any]) -> float:
    """Returns NaN unless all the settings are the post's, but for how a run is measured."""
    for config, score in PUBLISHED.items():
        same_cell = all(getattr(config, name) == settings[name] for name in ("lr", "reset_every"))
        if same_cell and not differing([describe(config), settings], ("log_every", "diagnostics")):
            return score
    return float("nan")
