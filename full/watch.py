"""A video of a trained policy: one episode with the mean action, in real time. It needs no display.

RUN is a folder that full.train wrote, or is still writing. The newest checkpoint is used, and by
default the video goes beside it, as RUN/policy-seed-N.mp4. RUN can also be recorded:NAME, for an
actor that ships with the package. That video goes into runs/watch/NAME.

Examples:

  python -m full.watch recorded:dog-stand

  python -m full.watch recorded:dog-stand --method small-ofn --seed 2

  python -m full.watch runs/quick/ofn_ratio=1/cartpole-swingup/seeds-0-0

  python -m full.watch RUN --seed 2 --out dog.gif --seconds 5 --fps 12 --width 320 --height 240
"""

from full.video.flags import Command
from mvp.lab.commands import cli
from mvp.settings import require


@cli.command
def main(argv: cli.Argv) -> None:
    given = cli.parse(argv, "full.watch", __doc__, Command(), positional="run")
    command = cli.override(Command(), given)
    require(command.run, "name a run's folder: python -m full.watch RUN")

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from full.video.recording import watch

    watch(command)


if __name__ == "__main__":
    main()
