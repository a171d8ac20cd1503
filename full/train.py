"""Train an agent on a control task. By default that is SAC with output feature normalisation (OFN).

Every step count is in simulator steps. The replay ratio counts updates per agent decision. Flags
override the preset. Run the same command again to resume, or with more --steps to go further.

Examples:

  python -m full.train --preset quick

  python -m full.train --preset quick --algorithm td3

  python -m full.train --task humanoid-run --preset high-utd --no-ofn --seeds 5

  python -m full.train --preset priming --prime-updates 8000 --tau 0.05 --steps 1000
"""

from dataclasses import dataclass
from pathlib import Path

from full import flags
from full.config import PRESETS, method_label, preset
from full.jobs.folders import home_of, job_folders
from full.jobs.running import Running
from mvp.lab.commands import cli
from mvp.lab.grid import Seeds
from mvp.settings import setting

COMMON = (
    *("preset", "algorithm", "task", "steps", "seeds", "replay_ratio", "ofn"),
    *("reset_every_steps", "prime_updates", "lr", "device", "out"),
)


@dataclass(frozen=True, kw_only=True)
class Command(Seeds):
    preset: str = setting("default", "The settings to start from.", choices=tuple(PRESETS))
    label: str | None = setting(None, "The method's name; by default made from its settings.")
    out: Path | None = setting(None, "By default runs/PRESET/LABEL/TASK/seeds-FIRST-LAST.")


@cli.command
def main(argv: cli.Argv) -> None:
    chosen = Command(preset=flags.peek(argv, "preset") or Command.preset)
    base = preset(chosen.preset, flags.peek(argv, "algorithm"))
    flags.refuse_others(cli.typed(argv), [base])
    given = cli.parse(argv, "full.train", __doc__, chosen, Running(), base, common=COMMON)
    command, running = cli.override(chosen, given), cli.override(Running(), given)
    config = cli.override(base, given)
    label, seeds = command.label or method_label(config, base), command.numbers
    home = home_of(Path("runs", command.preset), label, config.task)
    folders = {command.out: seeds} if command.out else job_folders(home, seeds, lambda new: [new])

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from full.jobs import summary
    from full.runner import train

    summary.introduce(config, command.preset, label, seeds, running)
    for out, stack in folders.items():
        job = train(config, out, stack, label, **vars(running))
        summary.conclude(config, out, job.table, running.tensorboard)


if __name__ == "__main__":
    main()
