"""Compare methods on control tasks: an experiment of the paper or the post, or one of your own.

Any setting of full.train overrides all the arms, and a list of values makes an arm of each. The
defaults shown for them, and for --seeds, give way to the experiment's own. Steps are simulator
steps, and the replay ratio counts updates per agent decision. Run the same command again to resume.

Examples:

  python -m full.sweep --list

  python -m full.sweep priming --size tiny

  python -m full.sweep --preset quick --lr 1e-3 3e-4 --ofn --no-ofn

  python -m full.sweep mine.py:METHODS --seeds 5

  python -m full.sweep dmc15 --dry-run

  python -m full.sweep priming-ofn --size reduced --task walker-walk cheetah-run --seeds 2

  python -m full.sweep dmc15 --executor slurm --partition gpu --time 12:00:00 --sbatch qos=long

  python -m full.sweep dmc15 --status

  python -m full.sweep dog --tdmpc2 tdmpc2/results/tdmpc2
"""

import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from full import flags, loading
from full.config import NOT_THE_METHOD, Config
from full.experiments import own
from full.experiments.named import EXPERIMENTS
from full.runs.running import Running
from full.sweeps.flags import Command, Request
from full.sweeps.sbatch import Slurm, refuse_flags, require_one_sbatch
from mvp.lab.commands import cli
from mvp.lab.commands.experiment import Experiment, find, list_experiments
from mvp.lab.commands.paper import Paper
from mvp.settings import flag, require

COMMON = (
    *(
        "name",
        "list",
        "size",
        "seeds",
        "task",
        "algorithm",
        "steps",
        "preset",
        "config",
        "dry_run",
        "status",
    ),
    *("executor", "workers", "out"),
)


@cli.command
def main(argv: cli.Argv) -> None:
    words = name_first(sys.argv[1:] if argv is None else argv)
    given, settings = read_flags(words)
    command = cli.override(Command(), given)
    if command.list:
        list_experiments(EXPERIMENTS)
        return
    overrides, axes = split_lists({name: given[name] for name in given if name in settings})
    experiment = choose(command, given, axes)
    command = cli.override(command, {"seeds": experiment.seeds[command.size], **given})
    if command.executor == "local" and not command.status:
        refuse_flags(given)
    require_one_sbatch(words)
    refuse_bad_values([config for _, config in experiment.arms(command.size)], overrides, axes)
    running, slurm = cli.override(Running(), given), cli.override(Slurm(), given)
    request = Request(command, running, slurm, cli.override(Paper(), given), overrides, axes)

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from full.experiments.conduct import conduct

    conduct(request, experiment)


def name_first(words: Sequence[str]) -> list[str]:
    """A name that follows a flag's value would be taken as one more value in a list."""
    for place, word in enumerate(words[1:], start=1):
        if word in EXPERIMENTS and not words[place - 1].startswith("--"):
            before = next((one for one in words[place::-1] if one.startswith("--")), "")
            if before not in ("--order", "--rename"):
                return [word, *words[:place], *words[place + 1 :]]
    return [*words]


def read_flags(words: list[str]) -> tuple[dict[str, Any], set[str]]:
    """What was given, and which names are settings of a run. A setting's values come as a list."""
    file = flags.settings_file(words, "full.sweep", "full.train")
    chosen = cli.peek(words, "algorithm", several=True) or file.values.get("algorithm")
    # Which algorithms are in use depends on the experiment, so all their flags are read.
    algorithms = (chosen if isinstance(chosen, list) else [chosen]) if chosen else loading.NAMES
    configs = [Config(algorithm=algorithm) for algorithm in algorithms]
    flags.refuse_others({*cli.typed(words), *file.values}, configs)
    configs += [Config()] * (not chosen)
    specs = {spec.name: spec for config in configs for spec in fields(config)}
    switches = [name for name, spec in specs.items() if isinstance(spec.default, bool)]
    lists = {
        name: [] if spec.default is None or name == "task" else [spec.default]
        for name, spec in specs.items()
        if name == "hidden" or not isinstance(spec.default, bool | tuple)
    }
    # A switch takes no value, so both are asked for as --ofn --no-ofn, or in a file as a list.
    both = {name: file.values[name] for name in switches if isinstance(file.values.get(name), list)}
    file = file._replace(values={k: v for k, v in file.values.items() if k not in both})
    groups = Command(), Slurm(), Running(), Paper(), *configs
    given = cli.parse(
        words,
        "full.sweep",
        __doc__,
        *groups,
        lists=lists,
        common=COMMON,
        positional="name",
        file=file,
    )
    given = both | given
    for name in switches:
        if {flag(name), flag(f"no_{name}")} <= {word.replace("_", "-") for word in words}:
            given[name] = [False, True]
    for name in set(given) & set(specs) - set(lists):
        given[name] = (
            given[name] if name in switches and isinstance(given[name], list) else [given[name]]
        )
    return given, set(specs)


def split_lists(given: dict[str, list[Any]]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The settings with one value, and those with several. The tasks always stay a list."""
    overrides, axes = {}, {}
    for name, values in given.items():
        distinct = [value for at, value in enumerate(values) if value not in values[:at]]
        require(distinct, f"{flag(name)} needs at least one value")
        if name == "task" or len(distinct) == 1:
            overrides[name] = distinct if name == "task" else distinct[0]
        else:
            require(name not in NOT_THE_METHOD, f"{flag(name)} takes one value: it makes no method")
            axes[name] = distinct
    return overrides, axes


def choose(command: Command, given: dict[str, Any], axes: dict[str, list[Any]]) -> Experiment:
    if command.name:
        require("preset" not in given, "leave out --preset: the experiment has its own settings")
        require(not command.fork, "leave out the experiment's name: --fork brings the settings")
        if ".py" in command.name:
            return own.from_file(command.name, sized=command.size != Command.size)
        return find(command.name, EXPERIMENTS)
    require(
        axes or {"task", "preset", "config", "fork"} & set(given),
        "name an experiment, before any flag (--list shows them); or give a setting several "
        "values, as in --lr 1e-3 3e-4",
    )
    require(
        not (command.fork and "preset" in given), "leave out --preset: --fork brings the settings"
    )
    require("size" not in given, "--size needs a named experiment; without one, try --preset quick")
    # Each algorithm starts from its own defaults, as it does in full.train.
    return own.from_preset(command.preset, given.get("algorithm", [None]))


def refuse_bad_values(
    configs: list[Config], overrides: dict[str, Any], axes: dict[str, list[Any]]
) -> None:
    """Each value is tried once, which is quick however many combinations there are."""
    lists = {"task": overrides.get("task", [Config.task]), **axes}
    first = overrides | {name: values[0] for name, values in lists.items()}
    changed = [
        flags.override(config, first | {name: value})
        for name, values in lists.items()
        for value in values
        for config in configs
    ]
    flags.refuse_others(first, changed)


if __name__ == "__main__":
    main()
