"""The diagnosis of every recorded run, against a reference that needs no threshold."""

from collections.abc import Iterator, Sequence

import pandas as pd

from evidence.claims import recorded
from full.diagnosis import findings, rewards_bound
from full.runs.folders import RECORDED_RUNS
from mvp.lab.diagnosis import diagnose
from mvp.scoring import BOUND


def verdicts(name: str) -> pd.DataFrame:
    """For each run: whether its Q was ever impossible, and whether it is called diverged.

    Q is impossible if it is NaN, or is more than rewards can add up to and also above the return
    that was really obtained, entropy bonus included.
    """
    results, rows = recorded(name), []
    settings = results.runs.set_index(["method", "seed"])["settings"].to_dict()
    for run, own in results.train.groupby(["method", "seed"]):
        lake = name.startswith("lake")
        found = diagnose(own, BOUND) if lake else findings(own, settings[run])
        most, q = BOUND if lake else rewards_bound(settings[run]), own["q_mean"]
        impossible = q.isna() | ((q > most) & (own["q_error"] > 0))
        rows.append((impossible.any(), found[0].kind == "diverged", q.max() / most))
    return pd.DataFrame(rows, columns=["impossible", "flagged", "peak"])


def table() -> Iterator[Sequence[str]]:
    yield "Recording", "Runs", "Impossible Q", "Missed", "Highest miss ÷ limit", "Other alarms"
    for name in [
        *sorted(folder.name for folder in RECORDED_RUNS.glob("*/")),
        "lake-controls",
        "lake-priming",
    ]:
        runs = verdicts(name)
        missed = runs["impossible"] & ~runs["flagged"]
        counts = len(runs), runs["impossible"].sum(), missed.sum()
        worst = f"{runs.loc[missed, 'peak'].max():.1f}" if missed.any() else "–"
        yield (
            f"`{name}`",
            *map(str, counts),
            worst,
            str((runs["flagged"] & ~runs["impossible"]).sum()),
        )
