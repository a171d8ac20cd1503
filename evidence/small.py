"""The premise, its controls and the sources' claims, on the small preset."""

from collections.abc import Iterator
from functools import cache, partial

import pandas as pd

from evidence.claims import (
    HOLDS,
    UNTESTED,
    Claim,
    Found,
    above,
    difference,
    number,
    scored,
    show,
)
from evidence.plan import ON_SMALL, RATIOS
from full.config import CHANGES
from mvp.lab.reports.against import of_each_run
from mvp.lab.stats import aggregate

NAME, FOR_CLAIMS = "replay-ratio", "small-claims"
BEST, STEPS = CHANGES["small"]["episode_steps"], CHANGES["small"]["steps"]
PARTS = {name.partition("/")[2]: name for name in ON_SMALL}
METHODS = ("sac", "resets", "ofn")  # those that have every ratio
Arm = tuple[str, int]  # a method of evidence/plan.py, and a ratio


@cache
def seeds(method: str, ratio: int) -> pd.DataFrame:
    """Returns a row for each seed, with its score and its largest Q."""
    results = scored(f"{PARTS[method]}-{ratio}")
    runs = results.runs.assign(largest_q=of_each_run(results, results.runs, "largest_q"))
    halfway = results.eval.query(f"env_step == {STEPS // 2}").set_index("seed")["return"]
    return runs.set_index("seed").assign(halfway=halfway)


def mean(scores: pd.Series) -> str:
    return show(aggregate([scores]).within((0, BEST)))


def ratios() -> Iterator[tuple[str, ...]]:
    labels = [ON_SMALL[PARTS[method]][0] for method in METHODS]
    yield "Ratio", *labels, *(f"Largest Q: {label}" for label in labels)
    for ratio in RATIOS:
        arms = [seeds(method, ratio) for method in METHODS]
        largest = (number(arm["largest_q"].median()) for arm in arms)
        yield str(ratio), *(mean(arm["score"]) for arm in arms), *largest


def controls() -> Iterator[tuple[str, ...]]:
    yield "Method", "Ratio", "Return at the end", "Return halfway", "Largest Q", "Diverged seeds"
    for method, name in PARTS.items():
        label, _, own_ratios = ON_SMALL[name]
        for ratio in sorted({1, 32} & {*own_ratios}):
            arm = seeds(method, ratio)
            largest, diverged = number(arm["largest_q"].median()), str(arm["diverged"].sum())
            yield label, str(ratio), mean(arm["score"]), mean(arm["halfway"]), largest, diverged


def diverges() -> Found:
    arm = seeds("sac", 32)
    figure = (
        f"The diagnosis flags {arm['diverged'].sum()} of {len(arm)} seeds. The median of their "
        f"largest Q is {number(arm['largest_q'].median())}"
    )
    return Found(figure, HOLDS if arm["diverged"].any() else UNTESTED)


def leads(first: Arm, second: Arm, mark: float, column: str) -> Found:
    """The verdict on "the first return is more than `mark` above the second's last"."""
    ours, theirs = seeds(*first)[column], seeds(*second)["score"]
    gain = difference(ours, theirs)
    figure = f"{number(ours.mean())} against {number(theirs.mean())}: a gain of {show(gain)}"
    return Found(figure, above(gain, mark))


def claim(
    words: str, experiment: str, first: Arm, second: Arm, mark: float = 0, column: str = "score"
) -> Claim:
    needs = [f"{PARTS[method]}-{ratio}" for method, ratio in (first, second)]
    measure = partial(leads, first, second, mark, column)
    return Claim(words, f"full.sweep {experiment}", needs, measure)


HERE = "here: the small preset"
SAC, RESETS, OFN = ("sac", 32), ("resets", 32), ("ofn", 32)
CLAIMS = [
    Claim(
        f"At a high ratio Q diverges without priming ({HERE})",
        "full.sweep divergence",
        [f"{NAME}/sac-32"],
        diverges,
    ),
    claim(f"Plain SAC earns more at ratio 1 than at ratio 32 ({HERE})", "resets", ("sac", 1), SAC),
    claim(f"At ratio 32, resets help SAC ({HERE})", "resets", RESETS, SAC),
    claim(f"At ratio 32, OFN beats plain SAC ({HERE})", "dmc15", OFN, SAC),
    claim(f"At ratio 32, OFN beats resets ({HERE})", "dmc15", OFN, RESETS),
    claim(
        f"OFN at ratio 8 matches resets at ratio 32 ({HERE}, and less than {BEST // 10} below)",
        "dmc15",
        ("ofn", 8),
        RESETS,
        mark=-BEST // 10,
    ),
    claim(f"At ratio 32, resetting the actor helps OFN ({HERE})", "dmc15", ("ofn-actor", 32), OFN),
    claim(f"So does a reset of everything ({HERE})", "dmc15", ("ofn-resets", 32), OFN),
    claim(f"With OFN, one critic beats two ({HERE})", "single-critic", ("one-critic", 32), OFN),
    claim(f"At ratio 32, resets beat dropout ({HERE})", "regularisers", RESETS, ("dropout", 32)),
    claim(f"At ratio 32, resets beat weight decay ({HERE})", "regularisers", RESETS, ("l2", 32)),
    *(
        claim(
            f"With {name}, more updates stand in for more data ({HERE}, where ratio 32 after half "
            "of the steps beats plain SAC at ratio 1 after all of them)",
            "data-compute",
            arm,
            ("sac", 1),
            column="halfway",
        )
        for name, arm in {"resets": RESETS, "OFN": OFN}.items()
    ),
]
