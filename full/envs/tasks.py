"""The names of tasks. This needs no simulator, so that --help and --list work without one."""

import importlib.util
import math
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

from mvp.lab.grid import suggest
from mvp.settings import require

EPISODE_STEPS = 1000  # of every suite task but lqr, which has no limit and is given this one
SUITE = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse two_poles three_poles",
    "cheetah": "run",
    "dog": "stand walk trot run fetch",
    "finger": "spin turn_easy turn_hard",
    "fish": "upright swim",
    "hopper": "stand hop",
    "humanoid": "stand walk run run_pure_state",
    "humanoid_CMU": "stand walk run",
    "lqr": "lqr_2_1 lqr_6_2",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "walk run escape fetch",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer6 swimmer15",
    "walker": "stand walk run",
}
TASKS = tuple(f"{domain}-{task}" for domain, tasks in SUITE.items() for task in tasks.split())
# By domain, or by task where a domain's tasks differ. A stored run is judged without a simulator.
ACTION_SIZES = {
    **{"acrobot": 1, "ball_in_cup": 2, "cartpole": 1, "cheetah": 6, "dog": 38, "finger": 2},
    **{"fish": 5, "hopper": 4, "humanoid": 21, "humanoid_CMU": 56, "manipulator": 5},
    **{"pendulum": 1, "point_mass": 2, "quadruped": 12, "reacher": 2, "stacker": 5, "walker": 6},
    **{"lqr-lqr_2_1": 1, "lqr-lqr_6_2": 2, "swimmer-swimmer6": 5, "swimmer-swimmer15": 14},
}
DOG = ("dog-stand", "dog-walk", "dog-trot", "dog-run")
HUMANOID = ("humanoid-stand", "humanoid-walk", "humanoid-run")
# The benchmark of D'Oro et al. (2023).
DMC15 = (
    *("acrobot-swingup", "cheetah-run", "finger-turn_hard", "fish-swim", "hopper-hop"),
    *("hopper-stand", "humanoid-run", "humanoid-stand", "humanoid-walk", "pendulum-swingup"),
    *("quadruped-run", "quadruped-walk", "reacher-hard", "swimmer-swimmer6", "walker-run"),
)
# The games of Atari 100k, each with the score of random play and of a person, as Schwarzer et al.
# (2021) list them.
GAMES = {
    "alien": (227.8, 7127.7),
    "amidar": (5.8, 1719.5),
    "assault": (222.4, 742.0),
    "asterix": (210.0, 8503.3),
    "bank_heist": (14.2, 753.1),
    "battle_zone": (2360.0, 37187.5),
    "boxing": (0.1, 12.1),
    "breakout": (1.7, 30.5),
    "chopper_command": (811.0, 7387.8),
    "crazy_climber": (10780.5, 35829.4),
    "demon_attack": (152.1, 1971.0),
    "freeway": (0.0, 29.6),
    "frostbite": (65.2, 4334.7),
    "gopher": (257.6, 2412.5),
    "hero": (1027.0, 30826.4),
    "jamesbond": (29.0, 302.8),
    "kangaroo": (52.0, 3035.0),
    "krull": (1598.0, 2665.5),
    "kung_fu_master": (258.5, 22736.3),
    "ms_pacman": (307.3, 6951.6),
    "pong": (-20.7, 14.6),
    "private_eye": (24.9, 69571.3),
    "qbert": (163.9, 13455.0),
    "road_runner": (11.5, 7845.0),
    "seaquest": (68.4, 42054.7),
    "up_n_down": (533.4, 11693.2),
}
GAMES_BELOW_ZERO = ("boxing", "pong", "private_eye")  # in the others, points are never taken away
# As Gymnasium, the older Gym, EnvPool and Dreamer name a game. Each means the protocol's game.
GAME_SPELLING = re.compile(
    r"(ale_py:)?(ALE/|atari(100k)?[-_/])?(?P<game>.*?)(NoFrameskip|Deterministic)?(-v[045])?",
    re.IGNORECASE | re.DOTALL,
)
# Changes of dynamics that --switch-to takes, each a factor on every action.
MOTORS = {"reversed-motors": -1.0, "weak-motors": 0.5}


class Frames(NamedTuple):
    """How an agent sees a task as images: a stack of its latest frames, each square and grey."""

    size: int
    stack: int
    shadows: bool = True


def canonical(name: str, flag: str = "--task", others: Iterable[str] = ()) -> str:
    """A suite task or a game, whatever its spelling; or a Gymnasium id as it is."""
    known = [*others, *TASKS, *GAMES]
    for task in known:
        if _letters(task) == _letters(name):
            return task
    if game := _game(name):
        return game
    is_gymnasium = name in gym.registry or ":" in name or re.search(r"-v\d+$", name)
    require(is_gymnasium, f"{flag} {name!r} is unknown; {suggest(name.lower(), known)}")
    return name


def _game(name: str) -> str | None:
    """The Atari game that a name spells: a key of GAMES, or else an id such as ALE/Tetris-v5."""
    spec = gym.registry.get(name)
    if spec and "ale_py" not in str(spec.entry_point):
        return None  # the user's own Pong-v0
    spelled = GAME_SPELLING.fullmatch(name)
    assert spelled
    for game in [*GAMES, *_installed_games()]:
        if _letters(game) == _letters(spelled["game"]):
            return game if game in GAMES else atari_id(game)
    return None


@cache
def _installed_games() -> list[str]:
    """Read from ale-py's folder, since to import it takes time and changes Gymnasium's registry."""
    spec = importlib.util.find_spec("ale_py")
    roms = Path(spec.origin).with_name("roms").glob("*.bin") if spec and spec.origin else []
    return sorted(rom.stem for rom in roms)


def atari_id(game: str) -> str:
    """Gymnasium's id of a game such as bank_heist."""
    return f"ALE/{game.title().replace('_', '')}-v5"


def is_atari(task: str) -> bool:
    return task in GAMES or task.startswith("ALE/")


def action_size(task: str) -> int | None:
    """Of a suite task. A Gymnasium task's is not known until it is made."""
    if task not in TASKS:
        return None
    return ACTION_SIZES.get(task) or ACTION_SIZES[task.partition("-")[0]]


def possible_returns(tasks: Iterable[tuple[str, int]]) -> tuple[float, float]:
    """Over these tasks, each with its --episode-steps. The suite, but for lqr, pays 0 to 1."""
    tasks = [*tasks]
    if all(task in GAMES and task not in GAMES_BELOW_ZERO for task, _ in tasks):
        return 0.0, math.inf
    if any(task not in TASKS or task.startswith("lqr") for task, _ in tasks):
        return -math.inf, math.inf
    return 0.0, float(max(steps or EPISODE_STEPS for _, steps in tasks))


def _letters(name: str) -> str:
    return re.sub(r"[-_ /]", "", name).lower()
