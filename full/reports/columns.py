"""Which column of someone else's file holds what."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from mvp.lab.reading.sheet import NotResults, Sheet
from mvp.settings import InputError, require

# The usual names of each role. Of several names for the step, the first here counts: DrQ-v2's
# files have both `frame`, which is simulator steps, and `step`, which is decisions.
USUAL_NAMES = {
    "method": "method exp_name algorithm algo agent",
    "task": "task env_name env_id env environment game",
    "seed": "seed trial",
    "step": (
        "env_step env_steps frame frames timesteps timestep total_timesteps time/total_timesteps "
        "global_step step steps"
    ),
    "return": (
        "return returns reward episode_reward episode_return episodic_return avg_return "
        "mean_reward eval_return score eval/mean_reward eval/return eval/episode_reward "
        "eval/episodic_return"
    ),
    "replay_ratio": "utd replay_ratio",
    "reset_interval": "reset_interval",
}
USUAL = {role: names.split() for role, names in USUAL_NAMES.items()}
# Stable-Baselines3's and CleanRL's names for the returns of training episodes.
TRAINING_RETURNS = ["rollout/ep_rew_mean", "charts/episodic_return"]
# Where a file has all the names of one of these layouts, they go before other usual names.
LAYOUTS = (
    {"env_name", "seed", "metric", "env_step", "value"},  # SimBa, SimbaV2 and FlashSAC
    {"task", "seed", "step", "return"},
    {"step", "reward", "seed"},  # TD-MPC2, with a file for each task
)
BESIDE_A_LAYOUT = {"method", "exp_name", "task", "utd"}
Chosen = Mapping[str, str]


def parse_chosen(words: Sequence[str]) -> dict[str, str]:
    """Returns the name for each role in --columns ROLE=NAME ..."""
    chosen = {}
    for word in words:
        role, _, name = word.partition("=")
        require(
            role in USUAL and name.strip(),
            f"--columns takes ROLE=NAME, not {word!r}; the roles are {', '.join(USUAL)}",
        )
        chosen[role] = name.strip().lower()
    return chosen


def chosen_names(names: Sequence[str], role: str, chosen: Chosen) -> list[str]:
    """Returns the names that --columns gives this role. A `*` there stands for any text."""
    pattern = chosen.get(role, "").replace("[", "[[]")
    return [name for name in names if name and fnmatchcase(name.lower(), pattern)]


def metric(name: str) -> str:
    """Weights & Biases names a column "RUN - METRIC". Returns the metric, or else the name."""
    return name.rpartition(" - ")[2].lower()


def return_names(names: Sequence[str], chosen: Chosen) -> list[str]:
    """Returns the chosen names; or else those of evaluations; or else those of training."""
    return (
        chosen_names(names, "return", chosen)
        or [name for name in names if metric(name) == chosen.get("return")]
        or [name for name in names if metric(name) in USUAL["return"]]
        or [name for name in names if metric(name) in TRAINING_RETURNS]
    )


def find_columns(sheet: Sheet, chosen: Chosen) -> dict[str, list[str]]:
    """Returns the column for each role that the file has. Only the return can have one a run."""
    written = {name.lower(): name for name in reversed(sheet.header) if name}
    layout = next((names | BESIDE_A_LAYOUT for names in LAYOUTS if names <= set(written)), set())
    header, found = [*dict.fromkeys(filter(None, sheet.header))], {}
    for role, usual in USUAL.items():
        own = chosen_names(header, role, chosen)
        there = [written[name] for name in usual if name in written]
        if role == "return":
            there = return_names(header, chosen)
            if {"metric", "value"} <= set(written) and ("value" in layout or not there):
                there = [written["value"]]
        names = own or [name for name in there if name.lower() in layout] or there
        one_a_run = role == "return" and (own or len({metric(name) for name in names}) == 1)
        if len({name.lower() for name in names}) > 1 and role != "step" and not one_a_run:
            raise InputError(
                f"{sheet.file}: {' and '.join(names[:4])} could each give the {role}; choose, as "
                f"in --columns {role}={metric(names[0])}"
            )
        if names:
            found[role] = names if one_a_run else names[:1]
    if missing := [role for role in ("step", "return") if role not in found]:
        flags = " ".join(f"{role}=NAME" for role in missing)
        raise NotResults(
            sheet.file,
            f"has no column that is known to give the {' or the '.join(missing)}. Line "
            f"{sheet.header_line} names {', '.join(header[:12])}; choose with --columns {flags}",
        )
    return found


def step_notes(sheet: Sheet, step: str, chosen: Chosen) -> list[str]:
    others = [name for name in USUAL["step"] if sheet.places(name) and name != step.lower()]
    if not others or "step" in chosen:
        return []
    return [f"The column “{step}” gives the steps. To use another, add --columns step={others[0]}."]
