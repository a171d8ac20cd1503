"""How long a job will take, from a brief measurement of its parts on this machine."""

import time
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
import torch

from full.config import Config
from full.envs.tasks import EPISODE_STEPS, TASKS, is_atari
from full.runs.resources import (
    choose_precision,
    gpus,
    matmul_precision,
    require_fit,
    simulator_workers,
)
from full.training import accelerate, loop, measure
from full.training.state import State, make_state
from mvp.core.clock import Clock, UpdateGroup
from mvp.lab.execution import timing
from mvp.lab.execution.machine import cores, tuned

PROBE_STEPS = 200  # of an episode: long enough for a body to fall, as contacts slow the physics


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
    stages, learn = loop.train(state), accelerate.choose(state)
    episode = timing.timed(lambda: next(stages)) / len(runs)  # the evaluation at step 0
    pace = timing.pace(stages, lambda count: learn(state, UpdateGroup(runs, count, False)), device)
    return *pace, episode, timing.timed(lambda: measure.diagnostics(state, [0]), 1, device)
