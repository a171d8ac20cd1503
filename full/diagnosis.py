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
from mvp.lab.diagnosis import MARGIN, Finding, advice, diagnose

Settings = Mapping[str, Any]
# Q may look ahead to a better policy than any measured yet, but not without limit.
REWARD_MARGIN = 5  # times the best reward per step that a measured episode has earned
LEAST_REWARD = 0.2  # per step: a sparse reward may be in the buffer and in no measured episode


def findings(rows: pd.DataFrame, settings: Settings) -> list[Finding]:
    """The diagnosis of one seed's rows of train.csv."""
    size = _action_size(settings)
    target = settings["target_entropy"] * size if size and "target_entropy" in settings else None
    rewards: float | pd.Series = settings["action_repeat"] * _horizon(rows, settings)
    if pd.isna(rewards_bound(settings)):
        rewards = _measured_bound(rows, settings)
    bound, head_limit = earned_bound(rows, settings), _head_limit(rows, settings)
    found = diagnose(rows, bound, target, rewards, head_limit)
    return [_with_remedy(one, settings) for one in found]


def rewards_bound(settings: Settings) -> float:
    """The most that rewards alone can add up to, or NaN where that is not known."""
    known = action_size(settings["task"])
    return settings["action_repeat"] * _own_horizon(settings) if known else math.nan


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
    return _bound(rows, settings, np.clip(REWARD_MARGIN * best, LEAST_REWARD, 1))


def _bound(rows: pd.DataFrame, settings: Settings, reward: float | np.ndarray) -> pd.Series:
    if _reports(rows, "q_bound"):
        return rows["q_bound"] / settings.get("reward_scale", 1.0)
    size = _action_size(settings)
    if size is None or settings["discount"] == 1 or rows.empty:
        return pd.Series(np.nan, rows.index)
    alpha = np.zeros(len(rows))
    if _reports(rows, "temperature") or (
        "temperature" in rows and "initial_temperature" in settings
    ):
        for places in rows.groupby("seed").indices.values():
            alpha[places] = _remembered_temperature(rows.iloc[places], settings)
    alpha = alpha * _critics_unit(rows, settings)
    decision = settings["action_repeat"] * reward + alpha * size * math.log(2)
    return decision * _horizon(rows, settings)


def with_horizons(rows: pd.DataFrame, record: Mapping[str, Any]) -> pd.DataFrame:
    """Adds the column `fork_horizon`, if a run that this one was forked from had another discount.

    It takes the place of 1 / (1 − γ). A parent's rows keep the parent's, and after the fork Q
    forgets a longer horizon as slowly as it forgets a higher α. `record` is the run's config.json.
    """
    line = [record]
    while "settings" in line[0].get("parent", ()):
        line.insert(0, line[0]["parent"])
    if len({run["settings"]["discount"] for run in line}) == 1:
        return rows
    horizons, at_fork, forked = pd.Series(np.nan, rows.index), 0.0, -1
    for run in line:
        own, kept = _own_horizon(run["settings"]), _kept(run["settings"])
        excess, since = np.fmax(at_fork - own, 0), rows["updates"] - forked
        horizons[since > 0] = own + excess * kept ** since[since > 0]
        if run is not record:
            at_fork, forked = own + excess * kept ** (run["updates"] - forked), run["updates"]
    return rows.assign(fork_horizon=horizons)


def _horizon(rows: pd.DataFrame, settings: Settings) -> pd.Series:
    """What a reward of 1 in every decision adds up to, for each row."""
    if _reports(rows, "fork_horizon"):
        return rows["fork_horizon"]
    return pd.Series(_own_horizon(settings), rows.index)


def _own_horizon(settings: Settings) -> float:
    return 1 / (1 - settings["discount"]) if settings["discount"] < 1 else math.nan


def _kept(settings: Settings) -> float:
    """The share of an excess in Q that is left after one update.

    An update moves the target τ of the way to a backup, which keeps γ of the old value.
    """
    return float(1 - settings["tau"] * (1 - settings["discount"]))


def _measured_bound(rows: pd.DataFrame, settings: Settings) -> float | pd.Series:
    """What stands for `rewards_bound` where a task's rewards are not known.

    It is twice the best return measured so far, and at least what a reward of 1 a step adds up to.
    """
    if not _reports(rows, "q_true") or _reports(rows, "q_bound"):
        return math.nan
    episode = settings["episode_steps"] or EPISODE_STEPS
    least = (settings["action_repeat"] * _horizon(rows, settings)).fillna(episode)
    # An early policy's entropy bonus can be huge, and the column `return` has none.
    best = rows.filter(["q_true", "return"]).cummax().min(axis=1)
    return (MARGIN * best).clip(lower=least)


def _head_limit(rows: pd.DataFrame, settings: Settings) -> float | pd.Series:
    """OFN's features have length 1, so |Q| is at most ‖w‖ of the head, apart from its bias."""
    layers = rows.filter(regex=r"^critic_weight_norm_\d+$").dropna(axis=1, how="all")
    gives_logits = settings.get("categorical") or settings.get("algorithm") == "spr"
    if not settings["ofn"] or gives_logits or layers.empty:
        return math.nan
    head = max(layers.columns, key=lambda name: int(name.rpartition("_")[2]))
    return layers[head] * _critics_unit(rows, settings)


def _critics_unit(rows: pd.DataFrame, settings: Settings) -> float | np.ndarray:
    """How much of the task's reward is 1 to the critic's outputs and to α.

    The loop multiplies rewards by the setting, and an algorithm may divide them by the column.
    """
    divisor = rows["reward_scale"].to_numpy() if _reports(rows, "reward_scale") else 1.0
    return divisor / settings.get("reward_scale", 1.0)


def _action_size(settings: Settings) -> int | None:
    """As the policy sees it, with the idle motors. None where the task's is not known."""
    size = action_size(settings["task"])
    return size and size + settings.get("idle_motors", 0)


def _reports(rows: pd.DataFrame, column: str) -> bool:
    """Rows of several algorithms share their columns, which are empty where one has none."""
    return column in rows and bool(rows[column].notna().any())


def _remembered_temperature(rows: pd.DataFrame, settings: Settings) -> list[float]:
    """The highest α that may still be in Q, which forgets an earlier, higher α only slowly."""
    kept, initial = _kept(settings), settings.get("initial_temperature", 0.0)
    memory, before, updates_before, resets_before, found = initial, initial, 0, 0, []
    for alpha, updates, resets in rows[["temperature", "updates", "resets"]].to_numpy():
        # Between two rows α may have been at either's value, or after a reset at its first.
        highest = np.nanmax([before, alpha, initial if resets > resets_before else 0])
        memory = highest + max(memory - highest, 0) * kept ** (updates - updates_before)
        before, updates_before, resets_before = alpha, updates, resets
        found.append(memory)
    return found


def _with_remedy(found: Finding, settings: Settings) -> Finding:
    """The finding, with advice that names this tier's flags."""
    if found.kind in ("diverged", "overestimated"):
        remedy = _remedy_for_high_q(settings)
    elif found.kind == "edge-mass" and "reward_scaling" in settings:
        remedy = "Try --no-categorical." if settings["reward_scaling"] else "Try --reward-scaling."
    else:
        return found
    return found._replace(advice=advice(found.kind, remedy))


def _remedy_for_high_q(settings: Settings) -> str:
    """The first one that the run has not tried."""
    if not (settings["ofn"] or settings.get("weight_projection")):
        return "Try --ofn, which keeps the critic's features from growing."
    if settings["critics"] == 1:
        return "Try --critics 2, whose minimum damps overestimates."
    if settings["prime_updates"] and not settings["reset_after_priming"]:
        return "Try --reset-after-priming, or fewer --prime-updates."
    return f"Try a lower --lr than {settings['lr']:g}, or a lower --replay-ratio."
