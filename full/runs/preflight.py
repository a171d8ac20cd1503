"""What is known before a run starts: doubtful settings, its precision, its size and its time."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
import torch

from full.config import Config, preset
from full.control import make_env
from full.envs.foreign import is_repeatable
from full.envs.opengl import renderer_name
from full.envs.tasks import EPISODE_STEPS, TASKS, is_atari
from full.runs.resources import (
    choose_precision,
    device_name,
    gpus,
    matmul_precision,
    needs,
    require_fit,
    simulator_workers,
)
from full.training import accelerate, loop, measure
from full.training.state import State, make_state
from mvp.core.clock import Clock, UpdateGroup
from mvp.core.schedule import firing_in_bursts, make_schedules, never_firing
from mvp.lab.commands.console import duration, gigabytes, say, warn, warn_once
from mvp.lab.commands.naming import departures, own_code
from mvp.lab.execution import timing
from mvp.lab.execution.machine import cores, tuned
from mvp.settings import idle_warnings

PROBE_STEPS = 200  # of an episode: long enough for a body to fall, as contacts slow the physics
LONG_RUN = 500_000  # of `Config.work`; a shorter run is not worth the seconds that timing it takes
IMAGE_COST = 10  # a run from images is far slower, so it counts as this many times its work
LAPTOP_PRESETS = ("dog-ofn", "humanoid")


def print_settings(
    config: Config, preset_name: str | None, label: str, done: dict[int, int], device: torch.device
) -> None:
    """Prints a run's first lines. There is no preset if the settings are an earlier run's.

    `done` has the steps that each seed has made already.
    """
    seeds = [*done]
    need, warms_up = needs(config, len(seeds)), config.steps >= config.warmup_steps
    updates = config.prime_updates * warms_up + config.later_updates
    usual = Config(algorithm=config.algorithm)
    changes = " ".join(departures(config, usual, ("task", "steps", "action_repeat")))
    say(f"Device    {device_name(device)}, {choose_precision(config.precision, device)}")
    if config.frames and config.task in TASKS:
        say(f"Renderer  {renderer_name()}")
    which = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    say(f"Method    {label}, on {config.task}, {which}")
    say(
        f"Length    {config.steps:,} simulator steps at action repeat {config.action_repeat}, "
        f"{updates:,} updates a seed"
    )
    origin = f"preset {preset_name}" if preset_name else "those of an earlier run"
    say(f"Settings  {origin}" + (f": {changes}" if changes else ""))
    say(f"Memory    {gigabytes(need.memory)}, and {gigabytes(need.disk)} of disk")
    is_long = config.work * (IMAGE_COST if config.frames else 1) >= LONG_RUN
    if device.type == "cpu" and is_long and min(done.values()) < config.steps:
        if not own_code(config):  # the trial would call it, and it may count calls or write files
            left = duration(sum(_seconds_left(config, steps, device) for steps in done.values()))
            say(f"Time      about {left}{' more' * any(done.values())} on one core of this CPU")
        if preset_name == "default":
            _suggest_presets(config)


def _seconds_left(config: Config, done: int, device: torch.device) -> float:
    whole = seconds(config, 1, device)
    if done <= config.warmup_steps:  # priming may still be to come
        return whole
    return max(whole - seconds(replace(config, steps=done), 1, device), 0)


def _suggest_presets(config: Config) -> None:
    fitting = [name for name in LAPTOP_PRESETS if preset(name).task == config.task]
    if fitting and config.algorithm == "sac":
        say(f"          The paper's settings suit a GPU. --preset {fitting[0]} fits a CPU.")
    if preset("quick", config.algorithm) != Config(algorithm=config.algorithm):
        say("          For a first run that learns in minutes, try --preset quick.")


def with_usable_precision(config: Config, device: torch.device) -> Config:
    """Returns the config with the precision that will be used, so that its label is true."""
    wanted, used = config.precision, choose_precision(config.precision, device)
    if wanted in ("auto", used):
        return config
    warn_once(f"{device_name(device)} has no hardware for {wanted}, so this runs in {used}")
    return replace(config, precision=used)


def warnings_for(config: Config) -> list[str]:
    """Settings that are valid, but probably not what was meant."""
    found = never_firing(make_schedules(config), _last_counts(config)) + firing_in_bursts(config)
    if config.switch_at >= config.steps:
        found.append(f"--switch-at {config.switch_at:,} never comes: the run ends first")
    if config.switch_at and config.switch_to == config.task:
        found.append("--switch-to changes nothing: it is the same as --task")
    if is_atari(config.task) and config.action_repeat > 1:
        found.append(
            f"a step of a game is already four frames, so --action-repeat {config.action_repeat} "
            f"holds each action for {4 * config.action_repeat}. Atari 100k has --action-repeat 1"
        )
    if config.steps < config.warmup_steps + (not config.prime_updates):
        found.append(f"nothing is learned: --warmup-steps {config.warmup_steps:,} fills the run")
    return found


def warn_of_settings(methods: Mapping[str, Config]) -> None:
    """`methods` are by label. A setting is not idle if it acts in one of them."""
    for label, config in methods.items():
        for message in warnings_for(config):
            warn(f"{label}: " * (len(methods) > 1) + message)
    for message in idle_warnings(*methods.values()):
        warn(message)


def warn_if_not_repeatable(task: str) -> None:
    if task not in TASKS and not is_atari(task) and not is_repeatable(task):
        warn(
            f"{task} gave two different episodes for one seed and the same actions. It may keep "
            "state between episodes, which evaluations and a resumed run will not share"
        )


def require_terrain(task: str) -> None:
    """One task needs OpenGL, and finds that out only as its first episode starts."""
    if task == "quadruped-escape":
        make_env(task).reset(seed=0)


def _last_counts(config: Config) -> dict[str, int]:
    """What the counters show before the run's last decision.

    A reset comes in the decision after it falls due, so later than this it is too late.
    """
    steps = (config.steps - 1) // config.action_repeat * config.action_repeat
    updates = replace(config, steps=steps).later_updates if steps else 0
    primed = config.prime_updates > 0 and steps >= config.warmup_steps
    return {"earlier_steps": steps, "later_updates": updates, "primed": primed, "episodes": steps}


class Costs(NamedTuple):
    """Seconds, for one seed."""

    start: float  # loading simulators and making networks
    decision: float
    update: float
    episode: float
    row: float  # of train.csv, with the episode that it plays


def seconds(config: Config, seeds: int, device: torch.device) -> float:
    """For a whole stack, from its start."""
    # A CPU core takes about as long for each seed of a stack as for one alone; a GPU does not.
    probed = 1 if device.type == "cpu" else seeds
    costs = _measure(_costing_the_same(config), probed, device)
    # Beside a GPU, simulators run side by side.
    workers = max(simulator_workers(config, seeds, device), 1)
    shared = costs._replace(
        decision=costs.decision / min(workers, seeds), episode=costs.episode / workers
    )
    return seeds * total(config, shared)


def elapsed(times: Sequence[float], workers: int, device: torch.device) -> float:
    """Workers that share one GPU, or one core, are taken to gain nothing."""
    most = cores() if device.type == "cpu" else max(len(gpus(device)), 1)
    return timing.elapsed(times, min(workers, most))


def total(config: Config, costs: Costs) -> float:
    evaluations = 1 + -(-config.steps // config.eval_every)
    priming_rows = -(-config.prime_updates // Clock(1, config).prime_interval)
    rows = priming_rows + -(-config.steps // config.log_every)
    if priming_rows and config.warmup_steps % config.log_every == 0:
        rows -= 1  # the row at the end of warm-up is priming's last
    return (
        costs.start
        + costs.decision * config.steps / config.action_repeat
        + costs.update * (config.prime_updates + config.later_updates)
        + costs.episode * evaluations * config.eval_episodes
        + costs.row * rows
    )


def _costing_the_same(config: Config) -> Config:
    """Drop what hardly changes the cost of a part, so that most arms share one measurement."""
    names = (
        *("ofn", "activation", "weight_decay", "replay_ratio"),
        *("prime_updates", "warmup_steps", "reset_every_steps", "reset_every_updates"),
        *("reset_at", "switch_at", "steps", "eval_every", "log_every"),
    )
    # A setting that needs another is a detail of that one, but shadows are slow to draw.
    details = {s.name for s in fields(config) if s.metadata["needs"]} - {"shadows"}
    idle: dict[str, Any] = {
        s.name: s.default for s in fields(config) if s.name in names or s.name in details
    }
    # An update from images takes long to time, and costs about the same on every task.
    if config.frames and is_atari(config.task):
        idle["task"] = "assault"
    elif config.frames and config.task in TASKS:
        idle["task"] = "finger-spin"
    return replace(config, **idle)


@cache
def _measure(config: Config, seeds: int, device: torch.device) -> Costs:
    own_limit = getattr(gym.registry.get(config.task), "max_episode_steps", None)
    length = config.episode_steps or own_limit or EPISODE_STEPS
    short = min(length, PROBE_STEPS)
    # All of it is warm-up, and ends before any measurement is due, so each part is timed alone.
    steps = (timing.DECISIONS + 1) * config.action_repeat
    lengths: dict[str, Any] = dict.fromkeys(
        ("steps", "warmup_steps", "eval_every", "log_every"), steps
    )
    precision = choose_precision(config.precision, device)
    probe = replace(config, episode_steps=short, eval_episodes=1, precision=precision, **lengths)
    require_fit(probe, seeds, device)
    with tuned(threads=1), matmul_precision(probe, device):
        began = time.perf_counter()
        state = make_state(probe, range(seeds), device)
        start = time.perf_counter() - began
        decision, update, episode, row = _time_parts(state)
    whole = episode * length / short
    return Costs(start / seeds, decision / seeds, update / seeds, whole, row - episode + whole)


def _time_parts(state: State) -> tuple[float, float, float, float]:
    """A decision and an update of the whole stack; an episode and a row of one seed."""
    runs, device = tuple(range(len(state.seeds))), state.device
    stages, learn = loop.train(state), accelerate.choose(state, brief=True)
    episode = timing.timed(lambda: next(stages)) / len(runs)  # the evaluation at step 0
    pace = timing.pace(stages, lambda count: learn(state, UpdateGroup(runs, count, False)), device)
    return *pace, episode, timing.timed(lambda: measure.diagnostics(state, [0]), 1, device)
