"""The actors that ship with the recorded runs. They can act, and cannot learn further."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from full.agent import make_agent
from full.runs import checkpoints
from full.runs.folders import RECORDED_RUNS, read_record, stored_config
from full.runs.resources import run_sizes
from full.runs.trained import Trained, load_trained, origin_of
from full.training.state import make_setup
from mvp.core.state import map_tensors
from mvp.lab.reading.sources import RECORDED
from mvp.settings import require

ACTORS = "actors.pt"


def export_actors(run: Path, folder: Path) -> None:
    """Writes what each seed needs in order to act, with its weights rounded to float16."""
    seeds = [load_trained(run, seed) for seed in read_record(run)["seeds"]]
    checkpoints.write(folder / ACTORS, {"seeds": {one.seed: _for_acting(one) for one in seeds}})


def _for_acting(trained: Trained) -> dict[str, Any]:
    config = replace(trained.config, capacity=1)
    setup = make_setup(config, [trained.seed], *run_sizes(config))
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


def load_recorded(given: str, seed: int | None = None, method: str | None = None) -> Trained:
    """Loads an actor of `recorded:NAME`. By default it is the first seed of the best method."""
    rows = _of_method(given, method).set_index("seed")
    seed = int(rows.index[0]) if seed is None else seed
    seeds = ", ".join(map(str, rows.index))
    require(seed in rows.index, f"--seed {seed}: {given} has seeds {seeds}")
    folder = Path(rows["folder"][seed])
    config = stored_config(read_record(folder)["settings"])
    actor = checkpoints.read(folder / ACTORS)["seeds"][seed]
    return Trained(config, seed, origin=origin_of(folder, seed), **actor)


def chosen_method(given: str, method: str | None) -> str:
    """Returns `method`. Without one, it returns the method whose seeds earned most on average."""
    means = _actors(given).groupby("method")["return"].mean()
    known = method is None or method in means
    require(known, f"--method {method}: {given} has actors of {' and '.join(means.index)}")
    return method or str(means.idxmax())


def describe_recorded(given: str, method: str) -> str:
    """Says what each seed earned. They can differ greatly, and a video shows only one."""
    rows = _of_method(given, method)
    earned = ", ".join(map("seed {} earned {:.0f}".format, rows["seed"], rows["return"]))
    text = f"{given} has actors of the method {method}. At the end of training, {earned}."
    text += " --seed chooses one." if len(rows) > 1 else ""
    others = sorted(set(_actors(given)["method"]) - {method})
    return text + "".join(f" --method {other} shows another method." for other in others)


def _of_method(given: str, method: str | None) -> pd.DataFrame:
    rows = _actors(given)
    return rows[rows["method"] == chosen_method(given, method)].sort_values("seed")


def _actors(given: str) -> pd.DataFrame:
    """A row for each actor: its method, its seed, its last return and its folder."""
    name = given.removeprefix(RECORDED)
    having = sorted(
        {file.relative_to(RECORDED_RUNS).parts[0] for file in RECORDED_RUNS.rglob(ACTORS)}
    )
    require(
        name in having,
        f"{given} is not a name with actors to watch. These are: {', '.join(having)}. "
        "--method and --seed choose among a name's runs",
    )
    return pd.concat(_last_rows(file.parent) for file in (RECORDED_RUNS / name).rglob(ACTORS))


def _last_rows(folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(folder / "eval.csv").groupby("seed").tail(1)
    return rows.assign(method=read_record(folder)["label"], folder=str(folder))
