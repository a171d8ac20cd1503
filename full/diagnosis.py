"""How large Q can truly be, and so a run's diagnosis. It needs no simulator.

It reads only what a run reported, so it knows no algorithm and runs none of their code.
`settings` is the dictionary of that name in config.json.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from full.envs.tasks import EPISODE_STEPS, action_size
from mvp.lab.diagnosis import Finding, advice, diagnose

Settings = Mapping[str, Any]
# Q may look ahead to a better policy than any measured yet, but not without limit.
HOPE = 5  # times the best reward per step that a measured episode has earned
LEAST_HOPE = 0.2  # per step, since a sparse reward may be in the buffer and in no measured episode


def findings(rows: pd.DataFrame, settings: Settings) -> list[Finding]:
    """The diagnosis of one seed's rows of train.csv."""
    size = action_size(settings["task"])
    target = settings["target_entropy"] * size if size and "target_entropy" in settings else None
    return [
        found._replace(advice=advice(found.kind, _cure(settings)))
        if found.kind == "diverged"
        else found
        for found in diagnose(rows, earned_bound(rows, settings), target, rewards_bound(settings))
    ]


def rewards_bound(settings: Settings) -> float:
    """The most that rewards alone can add up to, or NaN where that is not known."""
    known = action_size(settings["task"]) and settings["discount"] < 1
    return settings["action_repeat"] / (1 - settings["discount"]) if known else math.nan


def q_bound(rows: pd.DataFrame, settings: Settings) -> pd.Series:
    """(action repeat + α H) / (1 − γ) for each row, or NaN where no bound is known.

    A suite task pays at most 1 a step, and no policy has more entropy H than the uniform one.
    α is the column `temperature`, or else 0. A column `q_bound` takes the place of all this.
    """
    return _bound(rows, settings, 1.0)


def earned_bound(rows: pd.DataFrame, settings: Settings) -> pd.Series:
    """`q_bound` with only the rewards that the run has had reason to expect so far.

    A Q of 100 is right for a policy that earns 1 a step, and absurd for one that has earned none.
    """
    if "return" not in rows:
        return q_bound(rows, settings)
    rate = rows["return"].fillna(0) / (settings["episode_steps"] or EPISODE_STEPS)
    best = rate.groupby(rows["seed"].to_numpy()).cummax().to_numpy()
    return _bound(rows, settings, np.clip(HOPE * best, LEAST_HOPE, 1))


def _bound(rows: pd.DataFrame, settings: Settings, reward: float | np.ndarray) -> pd.Series:
    if _reports(rows, "q_bound"):
        return rows["q_bound"]
    size, discount = action_size(settings["task"]), settings["discount"]
    if size is None or discount == 1 or rows.empty:
        return pd.Series(np.nan, rows.index)
    alpha = np.zeros(len(rows))
    if _reports(rows, "temperature") or (
        "temperature" in rows and "initial_temperature" in settings
    ):
        for places in rows.groupby("seed").indices.values():
            alpha[places] = _remembered_temperature(rows.iloc[places], settings)
    if _reports(rows, "reward_scale"):  # α is then in the units of the scaled reward
        alpha = alpha * rows["reward_scale"].to_numpy()
    decision = settings["action_repeat"] * reward + alpha * size * math.log(2)
    return pd.Series(decision / (1 - discount), rows.index)


def _reports(rows: pd.DataFrame, column: str) -> bool:
    """Rows of several algorithms share their columns, which are empty where one has none."""
    return column in rows and bool(rows[column].notna().any())


def _remembered_temperature(rows: pd.DataFrame, settings: Settings) -> list[float]:
    """The highest α that may still be in Q.

    An update moves the target τ of the way to a backup, which keeps γ of the old value. So Q
    forgets an earlier, higher α by only τ (1 − γ) an update.
    """
    kept = 1 - settings["tau"] * (1 - settings["discount"])
    initial = settings.get("initial_temperature", 0.0)
    memory, before, updates_before, resets_before, found = initial, initial, 0, 0, []
    for alpha, updates, resets in rows[["temperature", "updates", "resets"]].to_numpy():
        # Between two rows α may have been at either's value, or after a reset at its first.
        highest = np.nanmax([before, alpha, initial if resets > resets_before else 0])
        memory = highest + max(memory - highest, 0) * kept ** (updates - updates_before)
        before, updates_before, resets_before = alpha, updates, resets
        found.append(memory)
    return found


def _cure(settings: Settings) -> str:
    """The first remedy for divergence that the run has not tried."""
    if not (settings["ofn"] or settings.get("weight_projection")):
        return "Try --ofn, which keeps the critic's features from growing."
    if settings["critics"] == 1:
        return "Try --critics 2, whose minimum damps overestimates."
    if settings["prime_updates"] and not settings["reset_after_priming"]:
        return "Try --reset-after-priming, or fewer --prime-updates."
    return f"Try a lower --lr than {settings['lr']:g}, or a lower --replay-ratio."
