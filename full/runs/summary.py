"""What full.train says before a job starts, and after it ends."""

import textwrap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from full.config import PRESETS, Config
from full.config import preset as settings_of
from full.diagnosis import findings
from full.runs import board, shelf
from full.runs.resources import choose_device, choose_precision, device_name, needs, require_fit
from full.runs.running import Running
from full.runs.trained import read_record, stored_config
from mvp.lab.commands.console import gigabytes, say
from mvp.lab.commands.naming import departures, describe
from mvp.lab.execution.machine import cores

BODIES = ("dog", "humanoid")  # each has a preset of its name


def introduce(
    config: Config, preset: str | None, label: str, seeds: range, running: Running
) -> None:
    """It first refuses a job that this machine cannot hold.

    `preset` is None if the settings are those of an earlier run.
    """
    device = choose_device(running.device)
    running.require_cores(cores())
    require_fit(config, len(seeds), device)
    need, warms_up = needs(config, len(seeds)), config.steps >= config.warmup_steps
    updates = config.prime_updates * warms_up + config.later_updates
    usual = Config(algorithm=config.algorithm)
    changes = " ".join(departures(config, usual, ("task", "steps", "action_repeat")))
    say(f"Device    {device_name(device)}, {choose_precision(config.precision, device)}")
    say(f"Method    {label}, on {config.task}, seeds {seeds[0]} to {seeds[-1]}")
    say(
        f"Length    {config.steps:,} simulator steps at action repeat {config.action_repeat}, "
        f"{updates:,} updates a seed"
    )
    origin = f"preset {preset}" if preset else "those of an earlier run"
    say(f"Settings  {origin}" + (f": {changes}" if changes else ""))
    say(f"Memory    {gigabytes(need.memory)}, and {gigabytes(need.disk)} of disk")
    if preset == "default" and config.algorithm == "sac" and config.task.startswith(BODIES):
        say("The default preset has the paper's settings. These presets did better, out of 1,000:")
        for name in BODIES:
            say(f"  {reached_by(name)}")
    elif preset and preset in BODIES:
        say(f"Our runs  {reached_by(preset)}")
    if (
        device.type == "cpu"
        and preset not in ("quick", None)
        and settings_of("quick", config.algorithm) != usual
    ):
        say("This is a CPU. For a run that learns in minutes, try --preset quick.")


def reached_by(preset: str) -> str:
    """From the recorded runs that have exactly its settings, at any precision."""
    config = PRESETS[preset]
    earned = shelf.earnings(
        file.parent
        for file in (shelf.SHELF / config.task).rglob("config.json")
        if replace(stored_config(read_record(file.parent)["settings"]), precision="auto") == config
    )
    return f"--preset {preset} ({config.task}, {config.steps:,} steps): {earned}"


def conclude(
    config: Config, folder: Path, table: Callable[[str], pd.DataFrame], tensorboard: bool
) -> None:
    # There is no train.csv if the physics failed at every step.
    rows = table("train") if (folder / "train.csv").exists() else pd.DataFrame({"seed": []})
    for last in table("eval").groupby("seed").tail(1).to_dict("records"):
        say(
            f"seed {last['seed']}: return {last['return']:.1f} at {last['env_step']:,} steps and "
            f"{last['updates']:,} updates"
            + " (it went NaN)" * last["diverged"]
            + f" (the simulator cut {last['physics_errors']} of these episodes short)"
            * bool(last["physics_errors"])
        )
        for _, *sentences in findings(rows[rows["seed"] == last["seed"]], describe(config)):
            paragraph = textwrap.fill(" ".join(sentences), 96, break_on_hyphens=False)
            say(textwrap.indent(paragraph, "  "))
    if tensorboard:
        say(f'For the curves: tensorboard --logdir "{folder / board.FOLDER}"')
    say(f"Files are in {folder}: eval.csv, train.csv, training.png, config.json, checkpoint/")
