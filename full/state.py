"""The state of a stack of SAC runs: all that a checkpoint holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from full.config import UPDATE_COST, Config
from full.control import EPISODE_STEPS
from full.networks import make_learners
from full.pool import Pool
from full.sac import Learners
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
    pool: Pool
    cadences: dict[str, Cadence]  # of each CSV
    rows: dict[str, list[Row]]  # not yet written to them

    @property
    def replay(self) -> Replay:
        return self.agent.replay

    def has_time_left(self) -> np.ndarray:
        return self.agent.clock.steps < self.config.steps

    def step(self, runs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Move these runs and keep their clocks. Gives those with a transition, and those."""
        clock, obs = self.agent.clock, self.pool.obs[runs]
        outcomes = self.pool.step(runs, actions)
        next_obs, reward, terminal, steps, ended, failed = map(
            np.array, zip(*outcomes, strict=True)
        )
        clock.decisions[runs] += clock.steps[runs] >= self.config.warmup_steps
        clock.steps[runs] += steps
        clock.episodes[runs] += ended
        clock.warm[runs] = clock.steps[runs] >= self.config.warmup_steps
        for run in runs[failed]:
            if self.pool.faults[run] <= 3:
                warn(f"seed {self.agent.seeds[run]}: unstable physics ended an episode early")
        return runs[~failed], [x[~failed] for x in (obs, actions, reward, next_obs, terminal)]

    def close(self) -> None:
        self.pool.close()

    def position(self) -> int:
        clock = self.agent.clock
        return int((clock.steps + clock.updates - clock.later_updates).min())

    def progress(self) -> float:
        clock = self.agent.clock
        return min(float((clock.steps + UPDATE_COST * clock.updates).min()) / self.config.work, 1.0)

    def state_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent.state_dict(),
            "due": self.timetable.due.tolist(),
            "cadences": {name: cadence.latest.tolist() for name, cadence in self.cadences.items()},
            "lifetimes": self.pool.state_dict(),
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
        self.pool.load_state_dict(state["lifetimes"])
        reached = int(self.agent.clock.steps.max())
        require(
            reached < self.config.steps + self.config.action_repeat,
            f"--steps {self.config.steps:,} is too few: this run has already made {reached:,}",
        )


def make_state(
    config: Config, seeds: Sequence[int], device: torch.device | str = "cpu", workers: int = 0
) -> State:
    """With `workers`, the simulators run in that many processes, until the state is closed."""
    pool = Pool(config, seeds, workers)
    try:
        return _around(pool, config, seeds, torch.device(device))
    except BaseException:
        pool.close()
        raise


def _around(pool: Pool, config: Config, seeds: Sequence[int], device: torch.device) -> State:
    count, number = len(seeds), torch.zeros(())
    obs, action = torch.tensor(pool.obs[0]), torch.zeros(pool.action_size)
    streams = make_streams(seeds)
    learners = make_learners(config, len(obs), len(action), streams, device)
    example = Batch(obs, action, number, obs, number.bool())
    replay = Replay(count, buffer_size(config), example, device)
    return State(
        config=config,
        agent=Agent(config, seeds, streams, learners._asdict(), replay, _inputs),
        learners=learners,
        timetable=Timetable([make_schedules(config)] * count),
        pool=pool,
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
