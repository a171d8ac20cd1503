"""Repeat a control experiment of the paper or the post, and draw its figures.

Any setting of full.train overrides all the arms; the defaults shown for them, and for --seeds,
give way to the experiment's own. Steps are simulator steps, and the replay ratio counts updates
per agent decision. Run the same command again to resume.

Examples:

  python -m full.sweep --list

  python -m full.sweep priming --size tiny

  python -m full.sweep dmc15 --dry-run

  python -m full.sweep priming-ofn --size reduced --task walker-walk cheetah-run --seeds 2

  python -m full.sweep dmc15 --executor slurm --partition gpu --time 12:00:00 --sbatch qos=long

  python -m full.sweep dmc15 --status

  python -m full.sweep dog --tdmpc2 tdmpc2/results/tdmpc2
"""

import sys

from full import flags, loading
from full.config import Config
from full.experiments.named import EXPERIMENTS
from full.jobs.running import Running
from full.sweeps.flags import Command
from full.sweeps.sbatch import Slurm, refuse_flags, require_one_sbatch
from mvp.lab.commands import cli
from mvp.lab.commands.experiment import find, list_experiments
from mvp.settings import require

COMMON = (
    *("name", "list", "size", "seeds", "task", "algorithm", "steps", "dry_run", "status"),
    *("executor", "workers", "out"),
)


@cli.command
def main(argv: cli.Argv) -> None:
    # Which algorithms are in use depends on the experiment, so all their flags are read.
    algorithms = [chosen] if (chosen := flags.peek(argv, "algorithm")) else loading.NAMES
    configs = [Config(algorithm=algorithm) for algorithm in algorithms]
    flags.refuse_others(cli.typed(argv), configs)
    groups = Command(), Slurm(), Running(), *configs, *[Config()] * (not chosen)
    given = cli.parse(
        argv, "full.sweep", __doc__, *groups, lists={"task": []}, common=COMMON, positional="name"
    )
    command = cli.override(Command(), given)
    if command.list:
        list_experiments(EXPERIMENTS)
        return
    require(command.name, "name an experiment, before any flag; --list shows them")
    require(given.get("task", True), "--task needs at least one value")
    experiment = find(str(command.name), EXPERIMENTS)
    command = cli.override(command, {"seeds": experiment.seeds[command.size], **given})
    running, slurm = cli.override(Running(), given), cli.override(Slurm(), given)
    if command.executor == "local" and not command.status:
        refuse_flags(given)
    require_one_sbatch(sys.argv if argv is None else argv)
    arms = experiment.arms(command.size)
    for task in given.get("task", [Config.task]):  # so that bad values are refused at once
        flags.refuse_others(given, [flags.override(c, given | {"task": task}) for _, c in arms])

    # PyTorch takes seconds to load, so it waits until the flags are known to be good.
    from full.experiments.conduct import conduct

    conduct(command, experiment, given, running, slurm)


if __name__ == "__main__":
    main()
