"""What went wrong in a run, in plain words, from one seed's rows of train.csv.

A false alarm costs more than a late one, so each threshold lies well outside what healthy runs do.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

MARGIN = 2  # a healthy estimate overshoots its bound a little; a diverging one soon doubles it
DEPTH = 100  # costs and entropy can make Q truly negative, so downwards it gets far more room
ERROR = 5  # times all that rewards can give; a high temperature lifts a healthy Q to 2 or 3 times
OVERESTIMATE = 0.25  # of Q: how far a Q that rewards cannot explain may be above a test return
AT_LIMIT = 0.8  # of what an OFN head allows; only the best states reach it, not the mean
SHORTFALL = 0.2  # of Q: how much nearer to 0 than a test return a Q at that limit must be
EDGE_MASS = 0.25  # healthy runs of XQC put up to 0.09 on the two outer atoms
RANK_LEFT = 0.25  # of the highest srank that the run has had
DORMANT_SHARE = 0.8  # a new ReLU network on few states can start near 0.7
SETTLING = 1000  # updates; a new network's outputs are wherever its random weights put them
NEXT = {
    "diverged": "Try --ofn if it is off; otherwise --layernorm or a lower --replay-ratio.",
    "overestimated": "Try --layernorm, or a lower --replay-ratio.",
    "head-limit": "Train for longer, or try a higher --lr or --replay-ratio, to speed them up.",
    "edge-mass": "Try a wider range of returns, or a critic that predicts one number.",
    "rank": "Try resets, with --reset-every-updates N, or less --weight-decay if you use it.",
    "dormant": "Try --activation elu, or --intervention redo with --reset-every-updates N.",
    "entropy": "Try a higher --temperature-lr or --initial-temperature.",
    "healthy": "If the return is still low, train for longer or try a higher --replay-ratio.",
    "unknown": "Look in train.csv for a q_mean that keeps growing while the return does not.",
}
LESSONS = {  # that explain each finding
    "diverged": "l04_divergence",
    "overestimated": "l04_divergence",
    "head-limit": "l06_ofn",
    "edge-mass": "dog",
    "rank": "l07_plasticity",
    "dormant": "l07_plasticity",
    "entropy": "l02_clinging",
    "unknown": "l04_divergence",
}


class Finding(NamedTuple):
    kind: str  # a key of NEXT
    verdict: str
    evidence: str
    advice: str


def diagnose(
    rows: pd.DataFrame,
    bound: float | pd.Series,
    target_entropy: float | None = None,
    rewards: float | pd.Series = np.nan,
    head_limit: float | pd.Series = np.nan,
) -> list[Finding]:
    """At least one finding, the gravest first. `rows` are one seed's, in the order written.

    `bound` is the most that Q can truly be, for all rows or for each; NaN where none is known.
    `target_entropy` is in nats, for the whole action. `rewards` is the most that rewards alone can
    add up to, with no bonus, and by default it is `bound`. Q's measured error is judged against it.
    `head_limit` is the largest size of Q that the weights of an OFN critic's head allow.
    """
    if not {"q_mean", "env_step", "updates"} <= set(rows) or not (rows["updates"] > 0).any():
        evidence = "No row of train.csv follows an update."
        return [Finding("unknown", "It is too early to tell.", evidence, "Train for longer.")]
    rows = rows.reset_index(drop=True)
    for name, limit in [("bound", bound), ("rewards", rewards), ("head_limit", head_limit)]:
        rows[name] = np.broadcast_to(np.asarray(limit, float), len(rows))
    rows["rewards"] = rows["rewards"].fillna(rows["bound"])
    too_high = _divergence(rows) or _overestimation(rows)
    checks = [
        too_high,
        _head_limit(rows),
        _edge_mass(rows),
        _rank(rows),
        _dormancy(rows),
        _entropy(rows, target_entropy),
        None if too_high else _unjudged(rows),
    ]
    return [finding for finding in checks if finding] or [_healthy(rows)]


def _divergence(rows: pd.DataFrame) -> Finding | None:
    q, bound = rows["q_mean"], rows["bound"]
    # The mark stays once it is set, so only its first row says when.
    marked = _column(rows, "diverged").fillna(0).cummax().cumsum().eq(1)
    broken = ~np.isfinite(q) | marked
    beyond = (q > MARGIN * bound) | (q < -DEPTH * bound)
    # A Q that runs away can pull the temperature up, and with it the bound. Real returns stay low.
    error = _column(rows, "q_error")
    above = (q > ERROR * rows["rewards"]) & (error > ERROR * rows["rewards"])
    floor = -ERROR * np.maximum(rows["rewards"], -_column(rows, "q_true").cummin())
    below = bound.isna() & (q < floor) & (error < floor)
    lost = broken | beyond | above | below
    if not lost.any():
        return None
    first = rows[lost].iloc[0]
    verdict = f"Q diverged at {_moment(first)}"
    if broken[first.name]:
        evidence = "A network gave NaN or infinity."
    else:
        evidence = (
            f"Mean Q was {_number(first['q_mean'])}, where the rewards can explain a size of "
            f"about {_number(first['bound'])}."
            if beyond[first.name]
            else _measured_error(first)
        )
        if (peak := int(q.abs().argmax())) not in (first.name, len(rows) - 1):
            evidence += f" It reached {_number(q[peak])} at {_moment(rows.iloc[peak])}."
    # To have come back it must be under the bound itself, and stay there to the end.
    if (back := ~lost & ~(q > bound) & ~_is_overestimate(rows)).iloc[-1]:
        verdict += f", and came back by {_since(rows, back)}"
    if first.name != len(rows) - 1:
        evidence += f" In the last row it is {_number(q.iloc[-1])}."
    return _finding("diverged", f"{verdict}.", evidence)


def _is_overestimate(rows: pd.DataFrame) -> pd.Series:
    """A bonus can lift a right Q above what rewards allow, but then it lifts the return too."""
    q = rows["q_mean"]
    return (q > rows["rewards"]) & (_column(rows, "q_error") > OVERESTIMATE * q)


def _overestimation(rows: pd.DataFrame) -> Finding | None:
    over = _is_overestimate(rows)
    if not over.any():
        return None
    verdict = f"Q was overestimated from {_moment(rows[over].iloc[0])}"
    if not over.iloc[-1]:
        verdict += f", and came back by {_since(rows, ~over)}"
    worst = rows.iloc[rows["q_mean"].where(over).argmax()]
    evidence = f"{_measured_error(worst)} Rewards alone explain {_number(worst['rewards'])}."
    return _finding("overestimated", f"{verdict}.", evidence)


def _head_limit(rows: pd.DataFrame) -> Finding | None:
    q, limit = rows["q_mean"], rows["head_limit"]
    # The limit matters only while it keeps Q from the true value. One test episode is noisy.
    measured, error = (
        _column(rows, name).rolling(3, min_periods=1).median() for name in ("q_true", "q_error")
    )
    short = (np.sign(q) * measured > limit) & (-np.sign(q) * error > SHORTFALL * q.abs())
    held = (q.abs() >= AT_LIMIT * limit) & short & _settled(rows)
    if not _lasts(held):
        return None
    verdict = f"Q has stayed at the limit that OFN's head allows since {_since(rows, held)}."
    evidence = (
        f"Mean Q is {_number(q.iloc[-1])}, and tests obtain about {_number(measured.iloc[-1])}. "
        f"The head's weights allow a size of about {_number(limit.iloc[-1])}, so Q can grow only "
        "as fast as they do."
    )
    return _finding("head-limit", verdict, evidence)


def _edge_mass(rows: pd.DataFrame) -> Finding | None:
    mass = _column(rows, "edge_mass")
    clipped = mass >= EDGE_MASS
    if not _lasts(clipped):
        return None
    verdict = f"Returns have reached the edge of the critic's support by {_since(rows, clipped)}."
    evidence = (
        f"The lowest and the highest atom hold {mass.iloc[-1]:.0%} of the probability, so any "
        "return beyond them is cut off."
    )
    return _finding("edge-mass", verdict, evidence)


def _rank(rows: pd.DataFrame) -> Finding | None:
    rank = _column(rows, "srank")
    low = (rank <= RANK_LEFT * rank.cummax()) & (rank.cummax() > 0)
    if not low.iloc[-1]:
        return None
    verdict = f"The rank of the critic's features collapsed by {_since(rows, low)}."
    return _finding("rank", verdict, f"srank fell from {rank.max():g} to {rank.iloc[-1]:g}.")


def _dormancy(rows: pd.DataFrame) -> Finding | None:
    shares = {name: _column(rows, f"{name}_dormant") for name in ("critic", "actor")}
    idle = {name: share for name, share in shares.items() if share.iloc[-1] >= DORMANT_SHARE}
    if not idle:
        return None
    evidence = " ".join(
        f"{share.iloc[-1]:.0%} of the {name}'s hidden units are dormant, against "
        f"{share.iloc[0]:.0%} in the first row."
        for name, share in idle.items()
    )
    return _finding("dormant", f"Most units of the {' and the '.join(idle)} are dormant.", evidence)


def _entropy(rows: pd.DataFrame, target: float | None) -> Finding | None:
    if target is None:
        return None
    entropy = _column(rows, "entropy")
    low = (entropy < target - 2 * max(abs(target), 1)) & _settled(rows)
    if not _lasts(low):
        return None
    evidence = f"It is {_number(entropy.iloc[-1])} nats, against a target of {_number(target)}."
    return _finding("entropy", f"The policy's entropy collapsed by {_since(rows, low)}.", evidence)


def _unjudged(rows: pd.DataFrame) -> Finding | None:
    """Without a bound, Q is healthy only if it is seen to agree with the measured return."""
    if rows["bound"].notna().any():
        return None
    last, best = rows.iloc[-1], _column(rows, "q_true").max()
    if pd.isna(last.get("q_error")) or pd.isna(last["rewards"]):
        evidence = f"Mean Q stayed finite, and is {_number(last['q_mean'])} in the last row."
        return _finding("unknown", "Q cannot be judged, as no bound on it is known.", evidence)
    if min(last["q_mean"], last["q_error"]) > MARGIN * max(best, 1):
        evidence = f"{_measured_error(last)} A rare reward that no test met could explain that."
        return _finding("unknown", "Q may be overestimated.", evidence)
    return None


def _healthy(rows: pd.DataFrame) -> Finding:
    last = rows.iloc[-1]
    if rows["bound"].isna().all():
        evidence = _measured_error(last)
    else:
        closest = rows.iloc[(rows["q_mean"] / rows["bound"]).fillna(-np.inf).argmax()]
        evidence = (
            f"Mean Q was nearest to its limit at step {closest['env_step']:,.0f}. There it was "
            f"{_number(closest['q_mean'])}, and the rewards so far could explain about "
            f"{_number(closest['bound'])}."
        )
    if pd.notna(last.get("srank")) and pd.notna(last.get("critic_dormant")):
        evidence += (
            f" In the last row srank is {last['srank']:g}, and {last['critic_dormant']:.0%} of the "
            "critic's units are dormant."
        )
    return _finding("healthy", f"Nothing wrong was seen up to {_moment(last)}.", evidence)


def _finding(kind: str, verdict: str, evidence: str) -> Finding:
    return Finding(kind, verdict, evidence, advice(kind, NEXT[kind]))


def advice(kind: str, remedy: str) -> str:
    return f"{remedy} See lessons/{LESSONS[kind]}/README.md." if kind in LESSONS else remedy


def _column(rows: pd.DataFrame, name: str) -> pd.Series:
    """All NaN where this tier has no such column."""
    return rows[name] if name in rows else pd.Series(float("nan"), rows.index)


def _settled(rows: pd.DataFrame) -> pd.Series:
    """Which rows come long enough after the start, and after the latest reset."""
    resets = _column(rows, "resets").fillna(0)
    at_reset = rows["updates"].groupby(resets).transform("first").where(resets > 0, 0)
    return rows["updates"] - at_reset >= SETTLING


def _lasts(holds: pd.Series) -> bool:
    """Whether it holds in the last two rows. Training often mends what one row shows."""
    return bool(holds.tail(2).sum() == 2)


def _measured_error(row: pd.Series) -> str:
    side = "above" if row["q_error"] > 0 else "below"
    return (
        f"Mean Q was {_number(row['q_mean'])}, and in a test Q was "
        f"{_number(abs(row['q_error']))} {side} the return obtained."
    )


def _since(rows: pd.DataFrame, holds: pd.Series) -> str:
    """The moment from which `holds` is true to the end."""
    return _moment(rows[holds[::-1].cummin()[::-1]].iloc[0])


def _moment(row: pd.Series) -> str:
    return f"step {row['env_step']:,.0f} (update {row['updates']:,.0f})"


def _number(value: float) -> str:
    if np.isnan(value):
        return "NaN"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
