"""What went wrong in a run, in plain words, from one seed's rows of train.csv.

A false alarm costs more than a late one, so each threshold lies well outside what healthy runs do.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

MARGIN = 2  # a healthy estimate overshoots its bound a little; a diverging one soon doubles it
DEPTH = 100  # costs and entropy can make Q truly negative, so downwards it gets far more room
ERROR = 5  # times all that rewards can give; a high temperature lifts a healthy Q to 2 or 3 times
RANK_LEFT = 0.25  # of the highest srank that the run has had
DORMANT_SHARE = 0.8  # a new ReLU network on few states can start near 0.7
SETTLING = 1000  # updates; a new policy's entropy is wherever its random weights put it
NEXT = {
    "diverged": "Try --ofn if it is off; otherwise --layernorm or a lower --replay-ratio.",
    "rank": "Try resets, with --reset-every-updates N, or less --weight-decay if you use it.",
    "dormant": "Try --activation elu, or --intervention redo with --reset-every-updates N.",
    "entropy": "Try a higher --temperature-lr or --initial-temperature.",
    "healthy": "If the return is still low, train for longer or try a higher --replay-ratio.",
    "unknown": "Look in train.csv for a q_mean that keeps growing while the return does not.",
}
LESSONS = {  # that explain each finding
    **dict.fromkeys(("diverged", "unknown"), "l04_divergence"),
    **dict.fromkeys(("rank", "dormant"), "l07_plasticity"),
    "entropy": "l02_clinging",
}


class Finding(NamedTuple):
    kind: str  # diverged, rank, dormant, entropy, healthy or unknown
    verdict: str
    evidence: str
    advice: str


def diagnose(
    rows: pd.DataFrame,
    bound: float | pd.Series,
    target_entropy: float | None = None,
    rewards: float = np.nan,
) -> list[Finding]:
    """At least one finding, the gravest first. `rows` are one seed's, in the order written.

    `bound` is the most that Q can truly be, for all rows or for each; NaN where none is known.
    `target_entropy` is in nats, for the whole action. `rewards` is the most that rewards alone can
    add up to, with no bonus; if it is known, Q's measured error is judged against it.
    """
    if not {"q_mean", "env_step", "updates"} <= set(rows) or not (rows["updates"] > 0).any():
        evidence = "No row of train.csv follows an update."
        return [Finding("unknown", "It is too early to tell.", evidence, "Train for longer.")]
    rows = rows.assign(bound=np.asarray(bound, float), rewards=rewards).reset_index(drop=True)
    checks = [_divergence(rows), _rank(rows), _dormancy(rows), _entropy(rows, target_entropy)]
    found = [finding for finding in checks if finding]
    if rows["bound"].isna().all() and not checks[0]:
        found.append(_unbounded(rows))
    return found or [_healthy(rows)]


def _divergence(rows: pd.DataFrame) -> Finding | None:
    q, bound = rows["q_mean"], rows["bound"]
    # The mark stays once it is set, so only its first row says when.
    marked = _column(rows, "diverged").fillna(0).cummax().cumsum().eq(1)
    broken = ~np.isfinite(q) | marked
    beyond = (q > MARGIN * bound) | (q < -DEPTH * bound)
    # A Q that runs away can pull the temperature up, and with it the bound. Real returns stay low.
    wrong = (q > ERROR * rows["rewards"]) & (_column(rows, "q_error") > ERROR * rows["rewards"])
    lost = broken | beyond | wrong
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
            else f"Mean Q was {_number(first['q_mean'])}, and in a test episode Q was "
            f"{_number(first['q_error'])} above the return obtained."
        )
        if (peak := int(q.abs().argmax())) not in (first.name, len(rows) - 1):
            evidence += f" It reached {_number(q[peak])} at {_moment(rows.iloc[peak])}."
    # To have come back it must be under the bound itself, and stay there to the end.
    if (back := ~lost & ~(q > bound)).iloc[-1]:
        verdict += f", and came back by {_since(rows, back)}"
    if first.name != len(rows) - 1:
        evidence += f" In the last row it is {_number(q.iloc[-1])}."
    return _finding("diverged", f"{verdict}.", evidence)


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
    entropy, resets = _column(rows, "entropy"), _column(rows, "resets").fillna(0)
    born = rows["updates"].groupby(resets).transform("first").where(resets > 0, 0)
    low = (entropy < target - 2 * max(abs(target), 1)) & (rows["updates"] - born >= SETTLING)
    # The temperature answers a dip within a few thousand updates, so one row is not enough.
    if low.tail(2).sum() < 2:
        return None
    evidence = f"It is {_number(entropy.iloc[-1])} nats, against a target of {_number(target)}."
    return _finding("entropy", f"The policy's entropy collapsed by {_since(rows, low)}.", evidence)


def _unbounded(rows: pd.DataFrame) -> Finding:
    evidence = f"Mean Q stayed finite, and is {_number(rows['q_mean'].iloc[-1])} in the last row."
    return _finding("unknown", "Q cannot be judged, as no bound on it is known.", evidence)


def _healthy(rows: pd.DataFrame) -> Finding:
    share = (rows["q_mean"] / rows["bound"]).fillna(-np.inf)
    closest, last = rows.iloc[share.argmax()], rows.iloc[-1]
    evidence = (
        f"Where mean Q was highest compared with its bound, it was {_number(closest['q_mean'])} "
        f"and the bound was {_number(closest['bound'])}."
    )
    if closest["q_mean"] > closest["bound"]:
        evidence += f" That is an overestimate, but short of the {MARGIN} times that is divergence."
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


def _since(rows: pd.DataFrame, holds: pd.Series) -> str:
    """The moment from which `holds` is true to the end."""
    return _moment(rows[holds[::-1].cummin()[::-1]].iloc[0])


def _moment(row: pd.Series) -> str:
    return f"step {row['env_step']:,.0f} (update {row['updates']:,.0f})"


def _number(value: float) -> str:
    if np.isnan(value):
        return "NaN"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
