"""The time and memory that a report of 750 runs takes, and how well its intervals cover."""

import contextlib
import io
import tempfile
import time
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from full.config import Config
from full.envs.tasks import DMC15
from mvp.experiments.named import EXPERIMENTS
from mvp.lab import stats
from mvp.lab.commands.naming import describe
from mvp.lab.storage.files import write_csv, write_json
from tests.benchmarks.timing import isolated, print_header, print_row

OTHER_COLUMNS = (
    *("q_policy", "q_true", "q_error", "critic_loss", "grad_norm", "first_moment", "second_moment"),
    *(f"{net}_weight_norm_{layer}" for net in ("critic", "actor") for layer in (1, 2, 3)),
    *("critic_dormant", "actor_dormant"),
)

KINDS = {
    "normal": lambda rng, size: rng.normal(500, 100, size),
    "log-normal": lambda rng, size: 100 * rng.lognormal(0, 1, size),
    "30% fail": lambda rng, size: np.where(
        rng.random(size) < 0.3, rng.normal(100, 50, size), rng.normal(800, 100, size)
    ),
}
STATISTICS = [(1, "mean"), (1, "iqm"), (1, "difference"), (1, "improvement")]
STATISTICS += [(5, "mean"), (5, "iqm"), (5, "median"), (5, "difference")]


def main(brief):
    print_header("A report, on one core", "Results", "Runs", "CSV, MB", "CPU, s", "Peak, MB")
    for name, command, make in [
        ("Control tasks, 1M steps", "full.report", control_runs),
        ("The lake's table", "mvp.report", lake_runs),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            runs = make(Path(folder, "runs"), brief)
            size = sum(file.stat().st_size for file in Path(folder).rglob("*.csv")) / 1e6
            seconds, peak = isolated(report, command, folder)
        print_row(name, runs, f"{size:.1f}", f"{seconds:.0f}", f"{peak:.0f}")
    trials, counts = 20 if brief else 1000, (3, 5, 10)
    title = f"Coverage of the 95% intervals in {trials:,} trials"
    print_header(title, "Scores", "Tasks", "Statistic", *(f"{count} seeds" for count in counts))
    for kind, (tasks, statistic) in product(KINDS, STATISTICS):
        shares = [coverage(kind, statistic, tasks, seeds, trials) for seeds in counts]
        print_row(kind, tasks, statistic, *(f"{share:.0%}" for share in shares))


def report(command, folder):
    """The CPU time of the whole process, imports included."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        import_module(command).main([f"{folder}/runs", "--out", f"{folder}/report"])
    return time.process_time()


def coverage(kind, statistic, tasks, seeds, trials):
    """How often the interval holds the truth, which is taken from 200,000 seeds."""
    rng, shifts = np.random.default_rng(7), 60 * np.arange(tasks)[:, None]
    many, *samples = (shifts + KINDS[kind](rng, (tasks, n)) for n in [200_000, *[seeds] * trials])
    # The second method of a comparison has normal scores that vary less.
    rival, *rivals = (shifts + rng.normal(450, 30, one.shape) for one in [many, *samples])
    if statistic in stats.METRICS:
        truth = stats.METRICS[statistic](*many)
        intervals = [stats.aggregate(scores, statistic) for scores in samples]
    else:
        truth = (many - rival if statistic == "difference" else many > rival).mean()
        intervals = map(getattr(stats, statistic), samples, rivals)
    return np.mean([low <= truth <= high for _, low, high in intervals])


def control_runs(folder, brief):
    """Made-up runs with the files of real ones: 15 tasks, 5 methods, 10 seeds in two stacks."""
    rng, tasks = np.random.default_rng(0), DMC15[: 2 if brief else None]
    for task in tasks:
        for ratio in (1, 2, 4, 8, 32):
            config = Config(task=task, replay_ratio=ratio, ofn=ratio < 32)
            for seeds in (range(5), range(5, 10)):
                write_stack(folder / f"{ratio}/{task}/{seeds[0]}", config, seeds, rng)
    return len(tasks) * 50


def write_stack(folder, config, seeds, rng):
    folder.mkdir(parents=True)
    label = f"{'ofn' if config.ofn else 'sac'} ratio={config.replay_ratio:g}"
    about = {"label": label, "seeds": list(seeds), "settings": describe(config)}
    write_json(folder / "config.json", {"command": "full.train", **about})
    steps = np.arange(0, config.steps + 1, config.log_every)
    rows = pd.concat([made_up_rows(config, seed, steps, rng) for seed in seeds])
    evaluations = rows[rows["env_step"] % config.eval_every == 0]
    columns = ["seed", "env_step", "updates", "return", "diverged", "physics_errors"]
    write_csv(folder / "eval.csv", evaluations[columns], 9)
    write_csv(folder / "train.csv", rows[rows["env_step"] > 0], 9)


def made_up_rows(config, seed, steps, rng):
    learned = 1 - np.exp(-steps * config.replay_ratio**0.5 / 6e5)
    returns = learned * rng.uniform(300, 900) * rng.uniform(0.9, 1.1, len(steps))
    growth = 1 if config.ofn else np.exp(steps / steps[-1] * rng.uniform(0, 12))
    counts = dict.fromkeys(("resets", "diverged", "episode", "physics_errors"), 0)
    return pd.DataFrame(
        {
            "seed": seed,
            "env_step": steps,
            "updates": (steps // 2 * config.replay_ratio).astype(int),
            "q_mean": returns / 5 * growth,
            "return": returns,
            "temperature": 1.01 - learned,
            "entropy": rng.normal(size=len(steps)),
            "srank": 200,
            **{name: rng.uniform(0, 0.5, len(steps)) for name in OTHER_COLUMNS},
            **counts,
        }
    )


def lake_runs(folder, brief):
    """Made-up results on the grid of bare mvp.sweep."""
    folder.mkdir()
    rng, arms = (
        np.random.default_rng(0),
        EXPERIMENTS["table"].arms("source")[: 3 if brief else None],
    )
    configs = [config for _, config in arms]
    runs = pd.MultiIndex.from_product([range(len(configs)), range(25)], names=["arm", "seed"])
    scores = runs.to_frame(index=False).assign(diverged=0)
    scores["score"] = rng.beta(1 + scores["arm"] % 7, 3)
    steps = np.arange(1, 5) * 500
    rows = pd.concat(made_up_rows(Config(), seed, steps, rng).assign(arm=arm) for arm, seed in runs)
    rows = rows.assign(episode=rows["env_step"] // 2, q_mean=rng.random(len(rows)))
    rows["return"] = rng.integers(0, 2, len(rows))
    cells = pd.DataFrame(
        {"method": [label for label, _ in arms], "hidden": "64", "head": "softmax"}
    )
    for name, table in {"scores": scores, "train": rows}.items():
        write_csv(folder / f"{name}.csv", table.join(cells, on="arm").drop(columns="arm"))
    about = {"seeds": list(range(25)), "grid": list(map(describe, configs))}
    write_json(folder / "config.json", {"command": "mvp.sweep", **about})
    return len(runs)
