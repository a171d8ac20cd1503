"""The diagnosis of every recorded run, against a reference that needs no threshold."""

from collections.abc import Iterator, Sequence

import pandas as pd

from evidence.claims import recorded, scored
from full.runs.folders import RECORDED_RUNS
from mvp import scoring as lake
from mvp.lab.reading.collection import RUN

FLAGS = ("diverged", "overestimated")


def verdicts(name: str) -> pd.DataFrame:
    """Returns, for each run, whether its Q was ever impossible, and whether the diagnosis says so.

    Q is impossible if it is NaN, or is more than rewards can add up to and also above the return
    that was really obtained, entropy bonus included.
    """
    on_lake = name.startswith("lake")
    results = lake.score(recorded(name), with_diagnosis=True) if on_lake else scored(name)
    runs, verdicts = results.runs.set_index(RUN).to_dict("index"), []
    for run, own in recorded(name).train.groupby(RUN):
        most, q = runs[run]["reward_bound"], own["q_mean"]
        impossible = q.isna() | ((q > most) & (own["q_error"] > 0))
        verdicts.append((impossible.any(), runs[run]["findings"][0].kind in FLAGS))
    return pd.DataFrame(verdicts, columns=["impossible", "flagged"])


def table() -> Iterator[Sequence[str]]:
    yield "Recording", "Runs", "Impossible Q", "Missed", "Other alarms"
    control = sorted(folder.name for folder in RECORDED_RUNS.glob("*/"))
    for name in [*control, "lake-controls", "lake-priming"]:
        runs = verdicts(name)
        impossible, flagged = runs["impossible"], runs["flagged"]
        counts = impossible.sum(), (impossible & ~flagged).sum(), (flagged & ~impossible).sum()
        yield f"`{name}`", str(len(runs)), *map(str, counts)
