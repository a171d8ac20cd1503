"""Compare methods on control tasks: an experiment of the paper or the post, or one of your own.

Any setting of full.train overrides all the arms, and a list of values makes an arm of each. The
defaults shown for them, and for --seeds, give way to the experiment's own. Steps are simulator
steps, and the replay ratio counts updates per agent decision. Run the same command again to resume.

Examples:

  python -m full.sweep --list

  python -m full.sweep replay-ratio

  python -m full.sweep priming --size tiny

  python -m full.sweep --preset quick --lr 1e-3 3e-4 --ofn --no-ofn

  python -m full.sweep --preset quick --algorithm sac td3 --no-ofn --baseline sac

  python -m full.sweep mine.py:METHODS --seeds 5

  python -m full.sweep dmc15 --dry-run

  python -m full.sweep priming-ofn --size reduced --task walker-walk cheetah-run --seeds 2

  python -m full.sweep dmc15 --executor slurm --partition gpu --time 12:00:00 --sbatch qos=long

  python -m full.sweep dmc15 --status
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from full import flags, loading
from full.config import Config
from full.sweeps import own
from full.sweeps.flags import GROUPS, Command, Request, make_request
from full.sweeps.sbatch import require_one_sbatch
from mvp.lab.commands import cli
from mvp.lab.commands.experiment import Experiment, find, list_experiments
from mvp.settings import require

COMMON = (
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
    "executor",
    "workers",
    "out",
)


@cli.command
def main(argv: cli.Argv) -> None:
    given = read_flags(sys.argv[1:] if argv is None else argv)
    command = cli.override(Command(), given)

    # The experiments load their algorithms, which --help does not need.
    from full.experiments.named import EXPERIMENTS

    if command.list:
        list_experiments(EXPERIMENTS)
        return
    experiment = choose_experiment(make_request(given), given, EXPERIMENTS)
    request = make_request({"seeds": experiment.seeds[command.size]} | given)

    # The simulators take seconds to load, so they wait until the flags are known to be good.
    from full.sweeps.driver import run_sweep

    run_sweep(experiment, request)


def read_flags(words: Sequence[str]) -> dict[str, Any]:
    """Returns the flags that were given. The values of a run's settings come as lists."""
    require_one_sbatch(words)
    file = flags.settings_file(words, "full.sweep", "full.train")
    configs: list[Any] = [Config]  # enough for the usual flags, and it loads no algorithm
    if not flags.asks_for_plain_help(words):
        # Which algorithms are in use depends on the experiment, so all their flags are read.
        # The help shows the defaults of the last.
        chosen = cli.peek(words, "algorithm", several=True) or file.values.get("algorithm")
        names = chosen or [*loading.NAMES, Config.algorithm]
        configs = [Config(algorithm=one) for one in (names if isinstance(names, list) else [names])]
        flags.refuse_others({*cli.typed(words), *file.values}, configs)
    given = cli.parse(
        words,
        "full.sweep",
        __doc__,
        *GROUPS,
        *configs,
        lists=cli.as_lists(*configs) | {"task": []},
        common=COMMON,
        positional="name",
        file=file,
    )
    if given.get("status") and file.record.get("command") == "full.sweep":
        given.setdefault("out", file.path.parent)
    return given


def choose_experiment(
    request: Request, given: dict[str, Any], named: Mapping[str, Experiment]
) -> Experiment:
    command = request.command
    if command.name:
        require("preset" not in given, "leave out --preset: the experiment has its own settings")
        require(not command.fork, "leave out the experiment's name: --fork brings the settings")
        if ".py" in command.name:
            return own.from_file(command.name, sized=command.size != Command.size)
        return find(command.name, named)
    require(
        request.axes or {"task", "preset", "config", "fork"} & set(given),
        "name an experiment, before any flag (--list shows them); or give a setting several "
        "values, as in --lr 1e-3 3e-4",
    )
    require(
        not (command.fork and "preset" in given), "leave out --preset: --fork brings the settings"
    )
    require("size" not in given, "--size needs a named experiment; without one, try --preset quick")
    return own.from_preset(command.preset, given.get("algorithm", [None]))


if __name__ == "__main__":
    main()
