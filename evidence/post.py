"""The claims of Kielo & Lukin's post, against the recorded runs."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from evidence.claims import (
    FAILS,
    HOLDS,
    Claim,
    Found,
    above,
    all_of,
    below,
    difference,
    number,
    recorded,
    show,
    within,
)
from evidence.plan import COMMANDS, GRIDS
from mvp.config import Config
from mvp.experiments.frequency import Replaying, expected_counts
from mvp.lab.stats import aggregate

RATES = tuple(float(name.removeprefix("lake-")) for name in GRIDS)
RATIOS, INTERVALS = (1, 4, 16), (10, 50, 100, 500)
THREE_LAYERS, TWO_LAYERS = "256,64", "64"
PLAIN, RESETS = "plain", "reset-every=100"  # among the controls
SWITCH = Config.switch_at
CELL = ["lr", "hidden", "replay_ratio", "reset_every"]


def scores(lr: float, ratio: int, every: int, hidden: str = THREE_LAYERS) -> pd.Series:
    cells = recorded(GRIDS[RATES.index(lr)]).scores.set_index("seed").groupby(CELL)["score"]
    return cells.get_group((lr, hidden, ratio, every))


def curves() -> pd.DataFrame:
    return recorded("lake-controls").crossings


def _between(method: str, first: int, last: int) -> pd.DataFrame:
    """Each seed's mean reward and first-move values over these crossings."""
    rows = curves().query("method == @method and @first < crossing <= @last")
    return rows.drop(columns=["method", "task"]).groupby("seed").mean()


def draws(stated: dict[int, float]) -> Found:
    counts = expected_counts(Replaying())[np.subtract(list(stated), 1)]
    same = counts.round(2).tolist() == [*stated.values()]
    return Found(" and ".join(map("{:.3f}".format, counts)) + ", exactly", HOLDS if same else FAILS)


def equal_experience() -> Found:
    rows = recorded("lake-experience").train
    steps = rows.pivot_table(index="seed", columns="episode", values="env_step")
    share = aggregate([1 - steps[200] / steps[400]])
    figure = f"Crossings 201 to 400 gave {show(share, 2)} of the transitions; {len(steps)} seeds"
    return Found(figure, within(share, 0.45, 0.55))


def adapts_sooner() -> Found:
    def overtakes(method: str) -> Any:
        values = curves().query("method == @method").groupby("crossing")[["down", "right"]].mean()
        return values.query("crossing > @SWITCH and right > down").index.min()

    after = [_between(method, SWITCH, 1000)["reward"] for method in (RESETS, PLAIN)]
    gain = difference(*after)
    figure = (
        f"Right overtakes down at crossing {overtakes(RESETS)} with resets and {overtakes(PLAIN)} "
        f"without. Success after the switch rises by {show(gain, 2)}; {len(after[0])} seeds each"
    )
    return Found(figure, above(gain))


def wrong_moves_gain() -> Found:
    before, after = (_between(PLAIN, *span)[["left", "up"]] for span in [(100, 200), (200, 1000)])
    gain = aggregate([(after - before).sum(axis=1)])
    return Found(f"Their sum rises by {show(gain, 2)}; {len(after)} seeds", above(gain))


def ratio_helps(intervals: tuple[int, ...]) -> Found:
    def seed_means(ratio: int) -> pd.Series:
        return pd.concat([scores(1e-2, ratio, every) for every in intervals], axis=1).mean(axis=1)

    gain = difference(seed_means(16), seed_means(1))
    figure = f"Ratio 16 less ratio 1: {show(gain, 3)}; {len(seed_means(1))} seeds each"
    return Found(figure, above(gain))


def resets_gain(rates: tuple[float, ...], ratios: tuple[int, ...], mark: float) -> Found:
    """The verdict on "in every such setting, resets add more than `mark` to the score"."""
    gains = {
        (lr, ratio, every): difference(scores(lr, ratio, every), scores(lr, ratio, 0))
        for lr, ratio, every in product(rates, ratios, INTERVALS)
    }
    (lr, ratio, every), least = min(gains.items(), key=lambda pair: pair[1].value)
    figure = (
        f"The least of {len(gains)} gains is {show(least, 3)}, at learning rate {number(lr)} and "
        f"ratio {ratio} with resets every {every}; {len(scores(lr, ratio, every))} seeds each"
    )
    return Found(figure, all_of(*(above(gain, mark) for gain in gains.values())))


def high_scores_need_both() -> Found:
    rows = pd.concat(recorded(name).scores for name in GRIDS)
    lacking = rows.query("hidden == @THREE_LAYERS and (replay_ratio == 1 or reset_every == 0)")
    cells = lacking.groupby(CELL)["score"]
    means = [aggregate([runs]) for _, runs in cells]
    figure = (
        f"The best of {len(means)} settings at ratio 1 or without resets scores "
        f"{show(max(means), 3)}; {cells.size().min()} seeds each"
    )
    return Found(figure, all_of(*(below(one, 0.6) for one in means)))


def small_network_wins() -> Found:
    small = scores(1e-2, 16, 10, TWO_LAYERS)
    rows = pd.concat(recorded(name).scores for name in GRIDS).query("hidden == @THREE_LAYERS")
    best = max(
        (runs for _, runs in rows.set_index("seed").groupby(CELL)["score"]), key=pd.Series.mean
    )
    lead = difference(small, best)
    figure = (
        f"It scores {small.mean():.3f}, which is {show(lead, 3)} above the best of three layers; "
        f"{len(small)} seeds each"
    )
    return Found(figure, above(lead))


def small_network_fades() -> Found:
    small, large = (scores(1e-4, 16, 10, hidden) for hidden in (TWO_LAYERS, THREE_LAYERS))
    lead = difference(small, large)
    figure = f"Two layers less three: {show(lead, 3)}; {len(small)} seeds each"
    return Found(figure, below(lead))


FIRST, ALL = "mvp.sweep", "mvp.sweep --lr 1e-2 1e-3 1e-4 5e-5 1e-5"
CONTROLS = ("mvp.sweep controls", ["lake-controls"])
CLAIMS = [
    Claim(
        "Of 100 observations, the 1st is drawn 5.19 times and the 50th 0.71",
        "mvp.sampling",
        measure=partial(draws, {1: 5.19, 50: 0.71}),
    ),
    Claim("The 99th is drawn 0.01 times", "mvp.sampling", measure=partial(draws, {99: 0.01})),
    Claim(
        "By crossing 400 each map has been seen equally (here: in 45% to 55% of transitions)",
        COMMANDS["lake-experience"],
        ["lake-experience"],
        equal_experience,
    ),
    Claim("With resets it adapts to the switch sooner", *CONTROLS, adapts_sooner),
    Claim("Without them, left and up gain value after the switch", *CONTROLS, wrong_moves_gain),
    Claim(
        "At learning rate 0.01 a higher ratio helps: with resets",
        FIRST,
        GRIDS[:1],
        partial(ratio_helps, INTERVALS),
    ),
    Claim("The same, without resets", FIRST, GRIDS[:1], partial(ratio_helps, (0,))),
    Claim(
        "At learning rate 0.01 resets always help",
        FIRST,
        GRIDS[:1],
        partial(resets_gain, RATES[:1], RATIOS, 0.0),
    ),
    Claim(
        "With a high ratio resets do little harm (here: at ratio 16 they never cost 0.05)",
        ALL,
        GRIDS,
        partial(resets_gain, RATES, (16,), -0.05),
    ),
    Claim("A score above 0.6 needs a high ratio and resets", ALL, GRIDS, high_scores_need_both),
    Claim("Two layers, reset every 10, score highest", ALL, GRIDS, small_network_wins),
    Claim(
        "That lead goes at a lower learning rate (here: 1e-4)",
        "mvp.sweep --lr 1e-4",
        ["lake-1e-4"],
        small_network_fades,
    ),
    Claim("Heavily primed SAC never recovers on quadruped-run", "full.sweep heavy-priming"),
    Claim("Resets help SAC on the suite, and never do lasting harm", "full.sweep resets"),
    Claim("Resets beat dropout and weight decay", "full.sweep regularisers"),
    Claim("With resets, more updates stand in for more data", "full.sweep data-compute"),
    Claim("Resets help DrQ on pixels", "full.sweep drq-resets"),
    Claim("Resets help SPR on Atari", "full.sweep spr-resets"),
]
