"""From configs and seeds to results: plan the stacks, run those not yet stored, read them all."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mvp.config import Config
from mvp.lab.commands.console import say
from mvp.lab.commands.experiment import Arm, Results, labelled
from mvp.lab.commands.naming import describe
from mvp.lab.commands.sweep_flags import as_arms
from mvp.lab.execution.launch import launch
from mvp.lab.execution.machine import environment, worker_count
from mvp.lab.storage.fingerprint import code_hash
from mvp.lab.storage.store import Store
from mvp.lake import ACTIONS
from mvp.plan import Runs, cost, make_stacks, memory_bytes, require_fit, warn_about_settings
from mvp.settings import require
from mvp.training import fast, loop
from mvp.training.state import State

LEARNING_CODE = ("mvp.core", "mvp.lake", "mvp.config", "mvp.dqn", "mvp.training")


def sweep(
    configs: Mapping[str, Config] | Sequence[Config],
    out: str | Path,
    seeds: Sequence[int] = range(25),
    workers: int = 0,
) -> Results:
    """Runs every config with every seed, and reuses what `out`/store holds.

    `configs` is a list, or a dictionary by label. The tables are "scores" (a row a run),
    "crossings" and "train".
    """
    names: dict[Config, str] = {}
    for name, config in as_arms(configs, Config):
        names.setdefault(config, name)
    configs, folder = [*names], Path(out) / "store"
    require(len(set(seeds)) == len(seeds) > 0, "seeds must be one or more different numbers")
    require_fit(configs, len(seeds), folder)
    warn_about_settings(configs)
    stores = {c: Store(folder, describe(c), code_hash(LEARNING_CODE, c)) for c in configs}
    # Planned before the store is asked, so that an interrupted sweep carries on with its stacks.
    stacks = [
        [(c, s) for c, s in runs if not stores[c].has(s)] for runs in make_stacks(configs, seeds)
    ]
    stacks = [runs for runs in stacks if runs]
    total = len(configs) * len(seeds)
    if reused := total - sum(map(len, stacks)):
        say(f"Reusing {reused:,} of {total:,} runs from {folder}.")
    if stacks:
        shapes = dict.fromkeys(runs[0][0] for runs in stacks if fast.is_long(runs[0][0]))
        if reasons := dict.fromkeys(filter(None, map(fast.obstacle, shapes))):
            say(
                f"Some runs use PyTorch and not the faster kernel, because of {', '.join(reasons)}."
            )
        jobs = [
            partial(run_stack, runs, [(stores[c], names[c]) for c, _ in runs]) for runs in stacks
        ]
        count = worker_count(workers, len(jobs), max(map(memory_bytes, stacks)))
        for error in launch(jobs, "lake", count, [cost(runs) for runs in stacks]).values():
            raise error
    arms = (
        [*map(Arm, names.values(), names)] if any(names.values()) else labelled(configs, Config())
    )
    return Results(arms, read(stores.values(), seeds))


def run_stack(runs: Runs, places: Sequence[tuple[Store, str]]) -> Generator[float, None, None]:
    """Trains these runs together. `places` has each one's store, and any label from the user."""
    state = State(runs)
    for _ in loop.train(state, fast.choose(state)):
        yield state.progress()
    machine = environment("cpu", "float32")
    for index, ((_, seed), (store, label)) in enumerate(zip(runs, places, strict=True)):
        clock = state.clock
        count = clock.episodes[index]
        crossings = pd.DataFrame(state.first_move[index, :count], columns=list(ACTIONS))
        crossings.insert(0, "reward", state.rewards[index, :count])
        crossings.insert(0, "crossing", np.arange(1, count + 1))
        tables = {"crossings": crossings, "train": pd.DataFrame(state.rows[index] or {"seed": []})}
        facts = {"diverged": int(clock.diverged[index]), "environment": machine}
        store.save(seed, tables, facts | ({"label": label} if label else {}))


def read(stores: Iterable[Store], seeds: Sequence[int]) -> dict[str, pd.DataFrame]:
    scores, parts = [], defaultdict(list)
    for arm, store in enumerate(stores):
        for seed in seeds:
            for name in ("crossings", "train"):
                parts[name].append(store.table(seed, name).assign(arm=arm, seed=seed))
            score = parts["crossings"][-1]["reward"].mean()
            scores.append((arm, seed, score, store.facts(seed)["diverged"]))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    tables["scores"] = pd.DataFrame(scores, columns=["arm", "seed", "score", "diverged"])
    return tables
