"""The paper's claims about what happens during priming, against `recorded:priming-alone`."""

from functools import partial

import pandas as pd

from evidence.claims import (
    HOLDS,
    UNTESTED,
    Claim,
    Found,
    above,
    number,
    ratio,
    recorded,
    show,
)
from evidence.plan import COMMANDS

NAME = "priming-alone"
RUNS = [name for name in COMMANDS if name.startswith(f"{NAME}/")]
LIMIT = 100  # the most that rewards of at most 1 are worth, at a discount of 0.99


def highest(arm: str, column: str = "q_mean") -> pd.Series:
    """Each seed's largest absolute value during priming."""
    rows = recorded(NAME).train
    rows = rows[rows["method"] == arm]
    return rows[column].abs().groupby(rows["seed"]).max()


def lessens(arm: str, than: str = "sac", column: str = "q_mean") -> Found:
    lower, higher = highest(arm, column), highest(than, column)
    times = ratio(higher, lower)
    medians = f"Median {number(lower.median())} against {number(higher.median())}"
    return Found(f"{medians}: {show(times)} times smaller", above(times, 1))


def passes_the_limit(arm: str) -> Found:
    q = highest(arm)
    count = (q > LIMIT).sum()
    figure = f"{count} of {len(q)} seeds pass {LIMIT}. The highest Q is {number(q.max())}"
    return Found(figure, HOLDS if count else UNTESTED)


def claim(words: str, experiment: str, measure: partial[Found]) -> Claim:
    return Claim(words, f"full.sweep {experiment}", RUNS, measure)


CLAIMS = [
    claim("Q diverges", "priming", partial(passes_the_limit, "sac")),
    claim("OFN keeps Q smaller", "priming-ofn", partial(lessens, "ofn")),
    claim(
        "Adam's second moment grows with the divergence (here: it is smaller with OFN)",
        "priming",
        partial(lessens, "ofn", column="second_moment"),
    ),
    claim("Behaviour cloning keeps Q smaller", "priming-cloning", partial(lessens, "cloning")),
    claim("Dropout keeps Q smaller", "priming-regularisers", partial(lessens, "dropout")),
    claim("But Q still diverges", "priming-regularisers", partial(passes_the_limit, "dropout")),
    claim("Weight decay keeps Q smaller", "priming-regularisers", partial(lessens, "weight-decay")),
    claim(
        "But Q still diverges", "priming-regularisers", partial(passes_the_limit, "weight-decay")
    ),
    claim(
        "With ELU, SGD with momentum keeps Q smaller than Adam does",
        "priming-optimisers",
        partial(lessens, "elu-sgd", "elu-adam"),
    ),
    claim(
        "With ELU, Q diverges under RMSProp, which has only the second moment",
        "priming-optimisers",
        partial(passes_the_limit, "elu-rmsprop"),
    ),
]
