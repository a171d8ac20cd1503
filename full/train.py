"""Train an agent on a control task. By default that is SAC with output feature normalisation (OFN).

Every step count is in simulator steps. The replay ratio counts updates per agent decision. Flags
override the preset. Run the same command again to resume, or with more --steps to go further.

Examples:

  python -m full.train --preset quick

  python -m full.train --preset quick --algorithm td3

  python -m full.train --preset quick --algorithm spr --task breakout

  python -m full.train --preset dog

  python -m full.train --task humanoid-run --preset high-utd --no-ofn --seeds 5

  python -m full.train --fork RUN --out NEW --steps 50000 --reset-at 30000

  python -m full.train --config settings.toml

  python -m full.train --preset priming --prime-updates 8000 --tau 0.05 --steps 1000
"""

from dataclasses import dataclass
from pathlib import Path

from full import flags
from full.config import NOT_THE_METHOD, PRESETS, Config, method_label, preset
from full.runs.folders import home_of, job_folders
from full.runs.running import Running
from mvp.lab.commands import cli
from mvp.lab.commands.naming import describe, word
from mvp.lab.commands.settings_file import HELP, Settings
from mvp.lab.grid import Seeds
from mvp.settings import require, setting

COMMON = (
    *("preset", "algorithm", "task", "steps", "seeds", "replay_ratio", "ofn"),
    *("reset_every_steps", "prime_updates", "lr", "device", "out"),
)


@dataclass(frozen=True, kw_only=True)
class Command(Seeds):
    preset: str = setting("default", "The settings to start from.", choices=tuple(PRESETS))
    label: str | None = setting(None, "The method's name; by default made from its settings.")
    out: Path | None = setting(None, "By default runs/PRESET/LABEL/TASK/seeds-FIRST-LAST.")
    config: Path | None = setting(None, HELP)
    fork: Path | None = setting(None, flags.FORK)


@cli.command
def main(argv: cli.Argv) -> None:
    file = flags.settings_file(argv, "full.train")
    name, algorithm = (
        cli.peek(argv, key) or file.values.get(key) for key in ("preset", "algorithm")
    )
    chosen = Command(preset=name or Command.preset)
    base = preset(chosen.preset, algorithm)
    flags.refuse_others({*cli.typed(argv), *file.values}, [base])
    given = cli.parse(
        argv, "full.train", __doc__, chosen, Running(), base, common=COMMON, file=file
    )
    command, running = cli.override(chosen, given), cli.override(Running(), given)
    config = cli.override(base, given)
    require(command.out or not command.fork, "--fork needs --out, a new folder for the new run")
    require(not (name and file.record), "leave out --preset: that run's own settings replace it")
    label, seeds = command.label or label_of(config, base, file), command.numbers
    home = home_of(Path("runs", command.preset), label, config.task)
    folders = {command.out: seeds} if command.out else job_folders(home, seeds, lambda new: [new])

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from full.runner import train
    from full.runs import summary

    summary.introduce(config, None if file.record else command.preset, label, seeds, running)
    for out, stack in folders.items():
        job = train(config, out, stack, label, **vars(running), fork=command.fork)
        summary.conclude(config, out, job.table, running.tensorboard)


def label_of(config: Config, base: Config, file: Settings) -> str:
    """The settings of an earlier run bring its label, where a change replaces the old value."""
    if not file.record:
        return method_label(config, base)
    was, now = describe(base) | file.record["settings"], describe(config)
    changed = [name for name in now if now[name] != was.get(name) and name not in NOT_THE_METHOD]
    if {"algorithm", "ofn", "replay_ratio"} & set(changed):  # the old label names these
        return method_label(config, base)
    label = f"{file.record.get('label')} "
    for name in changed:
        label = label.replace(f" {word(name, was.get(name))} ", " ") + f"{word(name, now[name])} "
    return label[:-1]


if __name__ == "__main__":
    main()
