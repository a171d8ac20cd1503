"""An animation of DQN's action values as the lake's map changes.

By default one seed at replay ratio 16, without resets and with them, side by side. It takes the
lake's flags. One seed is an illustration: mvp.sweep gives the means and their intervals.

Examples:

  python -m mvp.watch

  python -m mvp.watch --reset-every 0 10 100 --hidden 64 --seed 3 --width 1200 --out lake.gif

  python -m mvp.watch --tabular --lr 0.1 --reset-every 0 --episodes 400
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mvp.config import Config
from mvp.lab.commands import cli
from mvp.lab.commands.naming import departures, describe, digest, text
from mvp.lab.reports.video import Video
from mvp.lab.storage.folders import folder_name
from mvp.settings import redefault, require, setting

COMMAND = "mvp.watch"
BASE = Config(replay_ratio=16)
INTERVALS = (0, 100)
MOST_RUNS = 4
COMMON = ("reset_every", "replay_ratio", "hidden", "lr", "episodes", "seed", "seconds", "out")


@dataclass(frozen=True, kw_only=True)
class Command(Video):
    seed: int = setting(0, "Every run has this seed.", least=0)
    seconds: float = setting(20.0, "The animation's length.", above=0, most=600)
    fps: int = redefault(Video, "fps", 10)
    width: int = redefault(Video, "width", 840)
    height: int = redefault(Video, "height", 560)


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(
        argv, COMMAND, __doc__, Command(), BASE, lists={"reset_every": INTERVALS}, common=COMMON
    )
    command, configs = cli.override(Command(), given), side_by_side(given)
    mark = f"Primacy Lab {COMMAND} {digest(list(map(describe, configs)), command.seed)}"
    path = command.path(Path("runs", "watch"), file_name(configs, command.seed), mark)
    count = max(round(command.seconds * command.fps), 2)
    command.require_fit(path, count)

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from mvp.figures.animation import make_video

    make_video(configs, command.seed, command, count, path, mark)


def side_by_side(given: dict[str, Any]) -> list[Config]:
    require(given.get("episodes") != 0, "--episodes must be at least 1")
    base = cli.override(BASE, given | {"reset_every": 0})
    # As in mvp.sweep, the user's own schedule replaces the usual ones.
    intervals = dict.fromkeys(given.get("reset_every", [0] if base.has_schedule else INTERVALS))
    require(1 <= len(intervals) <= MOST_RUNS, f"--reset-every takes 1 to {MOST_RUNS} values here")
    return [replace(base, reset_every=every) for every in intervals]


def file_name(configs: list[Config], seed: int) -> str:
    intervals = text([config.reset_every for config in configs])
    words = departures(configs[0], BASE, ignore=["reset_every"])
    return folder_name(" ".join([*words, f"reset-every={intervals}", f"seed={seed}"]))


if __name__ == "__main__":
    main()
