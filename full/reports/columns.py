"""Which column of someone else's file holds what."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from mvp.lab.reading.sheet import NotResults, Sheet
from mvp.settings import InputError, require

# The usual names of each. Of several names for the step, the first here counts: DrQ-v2's files
# have both `frame`, which is simulator steps, and `step`, which is decisions.
USUAL = {
    "method": ("method", "exp_name", "algorithm", "algo", "agent"),
    "task": ("task", "env_name", "env_id", "env", "environment", "game"),
    "seed": ("seed", "trial"),
    "step": (
        *("env_step", "env_steps", "frame", "frames", "timesteps", "timestep", "total_timesteps"),
        *("global_step", "step", "steps"),
    ),
    "return": (
        *("return", "returns", "reward", "episode_reward", "episode_return", "episodic_return"),
        *("avg_return", "mean_reward", "eval_return", "eval/mean_reward", "score"),
    ),
    "replay_ratio": ("utd", "replay_ratio"),
    "reset_interval": ("reset_interval",),
}
# Where a file has all the names of one of these layouts, they go before other usual names.
LAYOUTS = (
    {"env_name", "seed", "metric", "env_step", "value"},  # SimBa, SimbaV2 and FlashSAC
    {"task", "seed", "step", "return"},
    {"step", "reward", "seed"},  # TD-MPC2, with a file for each task
)
BESIDE_A_LAYOUT = {"method", "exp_name", "task", "utd"}
Chosen = Mapping[str, str]


def parse_chosen(words: Sequence[str]) -> dict[str, str]:
    """From --columns ROLE=NAME ..."""
    chosen = {}
    for word in words:
        role, _, name = word.partition("=")
        require(
            role in USUAL and name.strip(),
            f"--columns takes ROLE=NAME, not {word!r}; the roles are {', '.join(USUAL)}",
        )
        chosen[role] = name.strip().lower()
    return chosen


def find_columns(sheet: Sheet, chosen: Chosen) -> dict[str, list[str]]:
    """The column for each role that the file has. Only the return can have several: one a seed.

    A chosen name goes before the usual ones, in the files that have it, and `*` in it is any text.
    """
    layout = next((names for names in LAYOUTS if names <= set(sheet.header)), set())
    found, first = {}, layout and layout | BESIDE_A_LAYOUT
    for role, usual in USUAL.items():
        pattern = chosen.get(role, "").replace("[", "[[]")
        own = [name for name in sheet.header if name and fnmatchcase(name, pattern)]
        there = [name for name in usual if name in sheet.header]
        names = own or [name for name in there if name in first] or there
        if role == "return" and "value" in layout and not own:
            names = ["value"]
        if len(names) > 1 and role != "step" and not (own and role == "return"):
            raise InputError(
                f"{sheet.file}: {' and '.join(names)} could each give the {role}; choose, as in "
                f"--columns {role}={names[0]}"
            )
        if names:
            found[role] = names if role == "return" else names[:1]
    if "return" not in found and {"metric", "value"} <= set(sheet.header):
        found["return"] = ["value"]
    if missing := [role for role in ("step", "return") if role not in found]:
        flags = " ".join(f"{role}=NAME" for role in missing)
        raise NotResults(
            sheet.file,
            f"has no column that is known to give the {' or the '.join(missing)}. Line "
            f"{sheet.header_line} names {', '.join(filter(None, sheet.header[:12])) or 'none'}; "
            f"choose with --columns {flags}",
        )
    return found


def step_notes(sheet: Sheet, step: str, chosen: Chosen) -> list[str]:
    others = [name for name in USUAL["step"] if name in sheet.header and name != step]
    if not others or "step" in chosen:
        return []
    return [f"The column “{step}” gives the steps. To use another, add --columns step={others[0]}."]
