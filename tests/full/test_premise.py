"""The README's first claim, with fewer seeds and steps than recorded:replay-ratio has."""

from dataclasses import replace

import pandas as pd

from full.config import preset
from full.training import accelerate, loop
from full.training.state import make_state
from mvp.lab.execution.machine import tuned

STEPS = 14_000


def trained(seeds, **changes):
    """The mean return at the end, and the median of each seed's highest Q."""
    cheaper = {"steps": STEPS, "eval_every": STEPS, "log_every": 2000}
    with tuned(threads=1):
        state = make_state(replace(preset("small"), **cheaper, **changes), range(200, 200 + seeds))
        list(loop.train(state, accelerate.choose(state)))
    evaluations, rows = (pd.DataFrame(state.rows[name]) for name in ("eval", "train"))
    highest_q = rows.astype({"q_mean": float}).groupby("seed")["q_mean"].max()
    return evaluations.query("env_step == @STEPS")["return"].mean(), highest_q.median()


def test_a_high_ratio_hurts_sac_and_with_ofn_it_helps():
    """Rounding changes each seed's curve, so another processor draws other returns.

    Of samples of these sizes from the recorded seeds, over 99% pass.
    """
    low, _ = trained(10, ofn=False, replay_ratio=1)
    high, diverged_q = trained(4, ofn=False, replay_ratio=32)
    with_ofn, bounded_q = trained(2, ofn=True, replay_ratio=32)
    assert high < 0.75 * low < low < with_ofn
    assert bounded_q < 1000 < diverged_q  # the rewards allow 200
