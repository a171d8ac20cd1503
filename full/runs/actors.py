"""The actors that ship with the recorded runs, so that a policy can be watched without training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from full.agent import make_agent
from full.runs import checkpoints
from full.runs.resources import task_sizes
from full.runs.shelf import SHELF, earnings
from full.runs.trained import Trained, load_trained, origin_of, read_record, stored_config
from full.training.state import make_setup
from mvp.core.state import map_tensors
from mvp.lab.reading.sources import RECORDED
from mvp.settings import require

FILE = "actors.pt"


def export_actors(run: Path, folder: Path) -> None:
    """What each seed of the run needs in order to act. Its weights are rounded to float16."""
    seeds = [load_trained(run, seed) for seed in read_record(run)["seeds"]]
    checkpoints.write(folder / FILE, {"seeds": {one.seed: _for_acting(one) for one in seeds}})


def _for_acting(trained: Trained) -> dict[str, Any]:
    config = replace(trained.config, capacity=1)
    setup = make_setup(config, [trained.seed], *task_sizes(config.task))
    saved: dict[str, Any] = {
        name: part for name, part in trained.saved.items() if isinstance(part, Tensor)
    }
    for name in make_agent(config, setup).acts_with:
        # Batch norm's statistics stay whole, because a variance can be too large for float16.
        saved[name] = {
            kind: stack | {"weights": map_tensors(stack["weights"], Tensor.half)}
            for kind, stack in trained.saved[name].items()
        }
    return {"steps": trained.steps, "switched": trained.switched, "saved": saved}


def load_recorded(given: str, seed: int | None = None) -> Trained:
    """Of this seed, or of the first."""
    homes = {seed: folder for folder in _folders(given) for seed in read_record(folder)["seeds"]}
    seed = min(homes) if seed is None else seed
    require(seed in homes, f"--seed {seed}: {given} has seeds {', '.join(map(str, sorted(homes)))}")
    settings = read_record(homes[seed])["settings"]
    actor = checkpoints.read(homes[seed] / FILE)["seeds"][seed]
    return Trained(stored_config(settings), seed, origin=origin_of(settings, seed), **actor)


def describe_recorded(given: str) -> str:
    """Seeds can differ greatly, so whoever watches one should know of the others."""
    folders = _folders(given)
    return (
        f"{given} has actors of the method {read_record(folders[0])['label']}. At the end of "
        f"training, {earnings(folders)}." + " --seed chooses one." * (len(folders) > 1)
    )


def _folders(given: str) -> list[Path]:
    name = given.removeprefix(RECORDED)
    having = sorted({file.relative_to(SHELF).parts[0] for file in SHELF.rglob(FILE)})
    require(
        name in having,
        f"{given} is not a name with actors to watch. These are: {', '.join(having)}. "
        "--seed chooses among a name's runs",
    )
    return [file.parent for file in (SHELF / name).rglob(FILE)]
