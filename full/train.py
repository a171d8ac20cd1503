"""Train an agent on a control task. By default that is SAC with output feature normalisation (OFN).

Every step count is in simulator steps. The replay ratio counts updates per agent decision. Flags
override the preset. Run the same command again to resume, or with more --steps to go further.

Without a preset, a new run of 500,000 steps or more is evaluated on 3 episodes every 25,000 steps,
and logged as often, unless you give --eval-every, --eval-episodes or --log-every.

Examples:

  python -m full.train --preset quick

  python -m full.train --preset quick --algorithm td3

  python -m full.train --preset quick --algorithm spr --task breakout

  python -m full.train --preset dog-ofn

  python -m full.train --task humanoid-run --preset high-utd --no-ofn --seeds 5

  python -m full.train --fork RUN --out NEW --steps 50000 --reset-at 30000

  python -m full.train --preset small --replay-from RUN

  python -m full.train --config settings.toml

  python -m full.train --preset priming --prime-updates 8000 --tau 0.05 --steps 1000
"""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from full import flags
from full.config import CHANGES, NOT_THE_METHOD, Config, method_label, preset
from full.flags import MachineFlags
from full.runs.folders import home_of, job_folders, read_record, upgraded
from mvp.lab.commands import cli
from mvp.lab.commands.console import say
from mvp.lab.commands.naming import describe, differing, labels, word
from mvp.lab.commands.settings_file import HELP, TRUST, Settings, warn_of_changed_code
from mvp.lab.grid import Seeds
from mvp.settings import require, setting

if TYPE_CHECKING:
    from full.runs.job import Job

COMMON = (
    *("preset", "algorithm", "task", "steps", "seeds", "replay_ratio", "ofn"),
    *("reset_every_steps", "prime_updates", "lr", "device", "out"),
)
# With a GPU, the paper's evaluations would take about as long as the training itself.
LONG_RUN = 500_000
LESS_EVALUATION: dict[str, Any] = {"eval_every": 25_000, "eval_episodes": 3, "log_every": 25_000}


@dataclass(frozen=True, kw_only=True)
class Command(Seeds):
    preset: str = setting("default", "The settings to start from.", choices=tuple(CHANGES))
    label: str | None = setting(None, "The method's name; by default made from its settings.")
    out: Path | None = setting(None, "By default runs/PRESET/LABEL/TASK/seeds-FIRST-LAST.")
    config: Path | None = setting(None, HELP)
    fork: Path | None = setting(None, flags.FORK)
    trust: bool = setting(False, TRUST)


@cli.command
def main(argv: cli.Argv) -> None:
    if flags.asks_for_plain_help(argv):
        cli.parse(argv, "full.train", __doc__, Command(), MachineFlags(), Config, common=COMMON)
    file = flags.settings_file(argv, "full.train")
    name, algorithm = (
        cli.peek(argv, key) or file.values.get(key) for key in ("preset", "algorithm")
    )
    chosen = Command(preset=name or Command.preset)
    base = preset(chosen.preset, algorithm)
    flags.refuse_others({*cli.typed(argv), *file.values}, [base])
    given = cli.parse(
        argv, "full.train", __doc__, chosen, MachineFlags(), base, common=COMMON, file=file
    )
    command, machine = cli.override(chosen, given), cli.override(MachineFlags(), given)
    require(command.out or not command.fork, "--fork needs --out, a new folder for the new run")
    require(not (name and file.record), "leave out --preset: that run's own settings replace it")
    base = _with_evaluation(command, base, given, file)
    run(command, cli.override(base, given), base, machine, file)


def _with_evaluation(
    command: Command, base: Config, given: dict[str, Any], file: Settings
) -> Config:
    """Returns the preset, with less evaluation for a long run. A stored run keeps what it has."""
    has_papers_protocol = all(getattr(base, k) == getattr(Config, k) for k in LESS_EVALUATION)
    if command.preset != "default" or not has_papers_protocol or given.keys() & LESS_EVALUATION:
        return base
    less = cli.override(base, LESS_EVALUATION)
    versions = [less, base] if given.get("steps", base.steps) >= LONG_RUN else [base, less]
    return next((one for one in versions if _has_begun(command, one, given, file)), versions[0])


def _has_begun(command: Command, base: Config, given: dict[str, Any], file: Settings) -> bool:
    """Whether this command's first stored run has these settings, apart from its length."""
    config = cli.override(base, given)
    for folder in _folders(command, config, command.label or label_of(config, base, file)):
        if (folder / "config.json").is_file():
            return not differing([describe(config), read_record(folder)["settings"]], ["steps"])
    return False


def _folders(command: Command, config: Config, label: str) -> dict[Path, range]:
    if command.out:
        return {command.out: command.numbers}
    home = home_of(Path("runs", command.preset), label, config.task)
    return job_folders(home, command.numbers, lambda new: [new])


def run(
    command: Command, config: Config, base: Config, machine: MachineFlags, file: Settings
) -> None:
    # These load PyTorch, which --help does not need.
    from full.runner import train
    from full.runs import fork, preflight, resources
    from full.runs.job import Job
    from mvp.lab.execution.machine import cores

    device, seeds = resources.choose_device(machine.device), command.numbers
    machine.require_cores(cores())
    config = preflight.with_usable_precision(config, device)
    resources.require_fit(config, len(seeds), device)
    label = command.label or label_of(config, base, file)
    folders, done = _folders(command, config, label), dict[int, int]()
    for out, stack in folders.items():
        job = Job(config, tuple(stack), out, label, parent=command.fork)
        done |= dict.fromkeys(stack, job.steps_done())
        if not job.has_started() and file.record:
            warn_of_changed_code(file.path, job.edited_since(file.record))
            if command.fork and command.config and "parent" in file.record:
                fork.require_position(command.fork, file.record["parent"])
    preflight.print_settings(config, None if file.record else command.preset, label, done, device)
    for out, stack in folders.items():
        job = train(config, out, stack, label, **vars(machine), fork=command.fork)
        print_summary(job)


def label_of(config: Config, base: Config, file: Settings) -> str:
    """The settings of an earlier run bring its label, where a change replaces the old value."""
    if not ("settings" in file.record and isinstance(file.record.get("label"), str)):
        return method_label(config, base)
    record, now = upgraded(file.record), describe(config)
    was = describe(base) | record["settings"]
    changed = differing([was, now], NOT_THE_METHOD)
    if {"algorithm", "ofn", "replay_ratio"} & set(changed):  # the old label names these
        return method_label(config, base)
    kept = f"{record['label']} "
    for name in changed:
        kept = kept.replace(f" {word(name, was[name])} ", " ")
    return labels([now], [kept.strip()], was, NOT_THE_METHOD)[0]


def print_summary(job: "Job") -> None:
    import pandas as pd

    from full.diagnosis import findings, with_horizons
    from full.runs.logs import EVENTS

    # There is no train.csv if the physics failed at every step.
    has_rows = (job.folder / "train.csv").exists()
    rows = job.table("train") if has_rows else pd.DataFrame({"seed": [], "updates": []})
    rows = with_horizons(rows, read_record(job.folder))
    for last in job.table("eval").groupby("seed").tail(1).to_dict("records"):
        line = f"seed {last['seed']}: return {last['return']:.1f} at {last['env_step']:,} steps"
        line += f" and {last['updates']:,} updates"
        if last["diverged"]:
            line += " (it went NaN)"
        if last["physics_errors"]:
            line += f" (the simulator cut {last['physics_errors']} of these episodes short)"
        say(line)
        for _, *sentences in findings(rows[rows["seed"] == last["seed"]], describe(job.config)):
            paragraph = textwrap.fill(" ".join(sentences), 96, break_on_hyphens=False)
            say(textwrap.indent(paragraph, "  "))
    if job.tensorboard:
        say(f'For the curves: tensorboard --logdir "{job.folder / EVENTS}"')
    say(f"Files are in {job.folder}: eval.csv, train.csv, training.png, config.json, checkpoint/")


if __name__ == "__main__":
    main()
