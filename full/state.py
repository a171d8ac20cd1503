"""The state of a stack of SAC runs: all that a checkpoint holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from full.config import Config
from full.control import EPISODE_STEPS
from full.networks import make_learners
from full.sac import Learners
from full.simulator import Lifetime, Simulator
from full.tasks import TASKS
from mvp.core.agent import Agent, make_streams
from mvp.core.clock import Cadence
from mvp.core.diagnostics import Row
from mvp.core.replay import Batch, Replay
from mvp.core.schedule import Timetable, make_schedules
from mvp.lab.console import warn
from mvp.settings import InputError, require


@dataclass
class State:
    config: Config
    agent: Agent
    learners: Learners
    timetable: Timetable
    lifetimes: list[Lifetime]
    tester: Simulator  # for evaluation, so that training's episodes go on undisturbed
    cadences: dict[str, Cadence]  # of each CSV
    rows: dict[str, list[Row]]  # not yet written to them

    @property
    def replay(self) -> Replay:
        return self.agent.replay

    def has_time_left(self) -> np.ndarray:
        return self.agent.clock.steps < self.config.steps

    def observations(self) -> np.ndarray:
        return np.stack([lifetime.simulator.obs for lifetime in self.lifetimes])

    def step(self, runs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Move these runs and keep their clocks. Gives those with a transition, and those."""
        clock, obs = self.agent.clock, self.observations()[runs]
        outcomes = [self.lifetimes[run].step(a) for run, a in zip(runs, actions, strict=True)]
        next_obs, reward, terminal, steps, ended, failed = map(
            np.array, zip(*outcomes, strict=True)
        )
        clock.decisions[runs] += clock.steps[runs] >= self.config.warmup_steps
        clock.steps[runs] += steps
        clock.episodes[runs] += ended
        clock.warm[runs] = clock.steps[runs] >= self.config.warmup_steps
        for run in runs[failed]:
            if self.lifetimes[run].simulator.faults <= 3:
                warn(f"seed {self.agent.seeds[run]}: unstable physics ended an episode early")
        return runs[~failed], [x[~failed] for x in (obs, actions, reward, next_obs, terminal)]

    def position(self) -> int:
        clock = self.agent.clock
        return int((clock.steps + clock.updates - clock.later_updates).min())

    def progress(self) -> float:
        """The share of the work that is done, taking an update to cost ten simulator steps."""
        clock, config = self.agent.clock, self.config
        total = config.steps + 10 * (config.prime_updates + config.later_updates)
        return min(float((clock.steps + 10 * clock.updates).min()) / total, 1.0)

    def state_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent.state_dict(),
            "due": self.timetable.due.tolist(),
            "cadences": {name: cadence.latest.tolist() for name, cadence in self.cadences.items()},
            "lifetimes": [lifetime.state_dict() for lifetime in self.lifetimes],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            self.agent.load_state_dict(state["agent"])
        except ValueError as error:
            raise InputError(f"the checkpoint does not fit these networks: {error}") from error
        except KeyError as error:
            raise InputError(f"the checkpoint has no {error}, which this code needs") from error
        self.timetable.due[:] = state["due"]
        for name, cadence in self.cadences.items():
            cadence.latest[:] = state["cadences"][name]
        for lifetime, saved in zip(self.lifetimes, state["lifetimes"], strict=True):
            lifetime.load_state_dict(saved)
        reached = int(self.agent.clock.steps.max())
        require(
            reached < self.config.steps + self.config.action_repeat,
            f"--steps {self.config.steps:,} is too few: this run has already made {reached:,}",
        )


def make_simulator(config: Config) -> Simulator:
    return Simulator(config.task, config.action_repeat, config.episode_steps)


def make_state(config: Config, seeds: Sequence[int], device: torch.device | str = "cpu") -> State:
    device, count, tester = torch.device(device), len(seeds), make_simulator(config)
    obs, action, number = torch.tensor(tester.obs), torch.zeros(tester.action_size), torch.zeros(())
    streams = make_streams(seeds)
    learners = make_learners(config, len(obs), len(action), streams, device)
    example = Batch(obs, action, number, obs, number.bool())
    replay = Replay(count, buffer_size(config), example, device)
    return State(
        config=config,
        agent=Agent(config, seeds, streams, learners._asdict(), replay, _inputs),
        learners=learners,
        timetable=Timetable([make_schedules(config)] * count),
        lifetimes=[Lifetime(make_simulator(config), seed) for seed in seeds],
        tester=tester,
        cadences={
            "eval": Cadence(count, "steps", config.eval_every, at_start=True),
            "train": Cadence(count, "steps", config.log_every),
        },
        rows={"eval": [], "train": []},
    )


def buffer_size(config: Config) -> int:
    """Room for every transition of the run, up to the capacity."""
    most = config.steps
    if config.task in TASKS and not config.task.startswith("lqr"):
        # Only an episode's last decision can be short, and these end by their time limit alone.
        episodes = config.steps // (config.episode_steps or EPISODE_STEPS)
        most = min(most, config.steps // config.action_repeat + episodes + 2)
    return min(config.capacity, most)


def _inputs(network: str, batch: Batch) -> Tensor:
    return torch.cat([batch.obs, batch.action], dim=-1) if network == "critic" else batch.obs
