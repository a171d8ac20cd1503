"""What each of the lake's training commands does, once its flags have been read."""

from pathlib import Path
from typing import Any

from mvp import runner
from mvp.config import Config
from mvp.core.interventions import reset
from mvp.core.schedule import Schedule, never_firing
from mvp.experiments import tables
from mvp.experiments.frequency import count_table, most_seeds
from mvp.experiments.replaying import Replaying
from mvp.figures import curves
from mvp.lab.commands.console import say, warn
from mvp.lab.commands.experiment import Experiment, Results, labelled
from mvp.lab.commands.naming import describe, own_files
from mvp.lab.commands.paper import Paper
from mvp.lab.reports.outputs import publish
from mvp.lab.storage.files import claim, refuse_changes, write_json
from mvp.plan import require_fit


def sweep(
    name: str,
    experiment: Experiment,
    configs: list[Config],
    seeds: range,
    out: Path,
    workers: int,
    paper: Paper,
) -> None:
    if configs:
        require_fit(configs, len(seeds))
    names = paper.names([label for label, _ in labelled(configs, Config())])
    with claim(out, "mvp.sweep", ["scores.csv", "summary.csv", "train.csv"]) as before:
        write_json(out / "config.json", before or {"command": "mvp.sweep"})
        results, csvs, scores = Results([], {}), {}, None
        if configs:
            results = runner.sweep(configs, out, seeds, workers)
            csvs = {table: tables.per_run(results, table) for table in ("scores", "train")}
            csvs["summary"] = tables.summary(results)
            say(tables.score_text(csvs["summary"]))
            scores = (
                tables.for_paper(results, names),
                "Share of crossings that succeed, with 95% intervals",
            )
        about: dict[str, Any] = {
            "command": "mvp.sweep",
            "seeds": list(seeds),
            "grid": list(map(describe, configs)),
            "labels": [label for label, _ in results.arms],
        }
        about |= {"name": name, "plugins": own_files(*configs)}
        publish(out, before, about, csvs, experiment.draw(results), paper.width, scores)


def prime(configs: dict[str, Config], seeds: range, out: Path, workers: int, paper: Paper) -> None:
    require_fit(list(configs.values()), len(seeds))
    with claim(out, "mvp.prime", ["train.csv"]) as before:
        write_json(out / "config.json", before or {"command": "mvp.prime"})
        results = runner.sweep([*configs.values()], out, seeds, workers)
        rows = results.tables["train"]
        rows.insert(0, "variant", rows.pop("arm").map(dict(enumerate(configs))))
        updates = results.arms[0].config.prime_updates
        say(tables.final_values(rows, updates))
        settings = {name: describe(config) for name, config in configs.items()}
        about: dict[str, Any] = {"command": "mvp.prime", "seeds": list(seeds), "variants": settings}
        about["plugins"] = own_files(*configs.values())
        publish(
            out, before, about, {"train": rows}, curves.priming_figures(rows, updates), paper.width
        )


def sampling(replaying: Replaying, seeds: range, out: Path, may_use_fewer: bool) -> None:
    if may_use_fewer:
        seeds = seeds[: max(most_seeds(replaying) // 50, 1)]
    if every := replaying.reset_every:
        schedule = Schedule(f"--reset-every {every:,}", reset, "steps", every)
        for message in never_firing([schedule], {"steps": replaying.steps - 1}):
            warn(message)
    with claim(out, "mvp.sampling", ["sampling.csv", "sampling.png"]) as before:
        settings = describe(replaying)
        if before and "settings" in before:
            refuse_changes(out, describe(Replaying()) | before["settings"], settings)
        counts, last = count_table(replaying, seeds), replaying.steps
        shown = counts[counts["observation"].isin([1, last // 2, last - 1, last])]
        say(f"Times drawn (simulated: the mean of {len(seeds):,} seeds)")
        say(shown.to_string(index=False, float_format=lambda count: f"{count:.3f}"))
        numbers = {"seeds": len(seeds), "first_seed": seeds[0]}
        about = {"command": "mvp.sampling", "settings": settings, **numbers}
        figure = curves.sampling(counts, len(seeds))
        publish(out, before, about, {"sampling": counts}, {"sampling": figure})
