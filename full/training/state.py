"""The state of a stack of runs on a control task: all that a checkpoint holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from full.agent import Setup, make_agent
from full.config import UPDATE_COST, Config
from full.envs.pool import Pool
from full.envs.tasks import EPISODE_STEPS, TASKS
from full.training.views import Policy, critic_loss, frozen_policy, one_run
from mvp.core.clock import Cadence
from mvp.core.diagnostics import Columns
from mvp.core.frames import FrameReplay
from mvp.core.memory import RunningMoments
from mvp.core.replay import Batch, Replay, Sample
from mvp.core.schedule import Timetable, make_schedules
from mvp.core.seeding import make_streams
from mvp.core.state import TrainingState
from mvp.settings import InputError, require


class State(TrainingState):
    def __init__(
        self, config: Config, seeds: Sequence[int], pool: Pool, device: torch.device
    ) -> None:
        count, self.config, self.pool = len(seeds), config, pool
        setup = make_setup(config, seeds, pool.obs.shape[1], pool.action_size, device)
        self.agent = make_agent(config, setup)
        self.noise_shapes = self.agent.noise_shapes(config.batch_size)
        self.acting_noise: int = getattr(self.agent, "acting_noise", pool.action_size)
        self.normaliser = make_normaliser(config, setup)
        parts = {"observations": self.normaliser} | vars(self.agent)
        super().__init__(
            config, seeds, setup.streams, parts, setup.replay, self._inputs, self._errors
        )
        self.timetable = Timetable([make_schedules(config)] * count)
        self.cadences = {  # of each CSV
            "eval": Cadence(count, "steps", config.eval_every, at_start=True),
            "train": Cadence(count, "steps", config.log_every),
        }
        self.rows: dict[str, list[Columns]] = {"eval": [], "train": []}  # not yet written to them

    def has_time_left(self) -> np.ndarray:
        return self.clock.steps < self.config.steps

    def switch_when_due(self, runs: np.ndarray) -> None:
        """Call it before a decision, so that an evaluation at the switch is of the old task."""
        if at := self.config.switch_at:
            due = runs[(self.clock.steps[runs] >= at) & ~self.pool.switched[runs]]
            if len(due):
                self.clock.episodes[due] += ~self.pool.starting[due]
                self.pool.switch(due)

    def step(self, runs: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Move these runs and keep their clocks. Gives those with a transition, and those."""
        clock, obs, starts = self.clock, self.pool.obs[runs], self.pool.starting[runs]
        outcomes = self.pool.step(runs, actions)
        next_obs, reward, terminal, steps, ended, failed = map(
            np.array, zip(*outcomes, strict=True)
        )
        reward = reward.clip(-1, 1) if self.config.clip_rewards else reward
        clock.decisions[runs] += clock.steps[runs] >= self.config.warmup_steps
        clock.steps[runs] += steps
        clock.episodes[runs] += ended
        clock.warm[runs] = clock.steps[runs] >= self.config.warmup_steps
        return runs[~failed], [
            x[~failed] for x in (obs, actions, reward, next_obs, terminal, starts)
        ]

    def normalised(self, sample: Sample, run: int | None = None) -> Sample:
        """As the agent sees it. The buffer keeps raw observations, since the statistics move."""
        batch = self.scaled(sample.batch)
        if self.normaliser:
            moments = self.normaliser if run is None else self.normaliser[run]
            obs, next_obs = moments.standardise(batch.obs), moments.standardise(batch.next_obs)
            batch = batch._replace(obs=obs, next_obs=next_obs)
        return sample._replace(batch=batch)

    def scaled(self, batch: Batch) -> Batch:
        """With the rewards that the agent learns from. The buffer keeps the task's own."""
        scale = self.config.reward_scale
        return batch if scale == 1 else batch._replace(reward=batch.reward * scale)

    def as_sample(self, run: int, batch: Batch) -> Sample:
        """One run's one-step transitions, for measuring. They lie in no particular slots."""
        ones = torch.ones_like(batch.reward)
        return self.normalised(Sample(batch, self.config.discount, ones, ones.long()[:0]), run)

    def policy(self, run: int) -> Policy:
        return frozen_policy(self.agent, self.normaliser, run)

    def close(self) -> None:
        self.pool.close()

    def position(self) -> int:
        clock = self.clock
        return int((clock.steps + clock.updates - clock.later_updates).min())

    def progress(self) -> float:
        clock = self.clock
        done = clock.steps + UPDATE_COST * clock.nominal_updates()
        return min(float(done.min()) / self.config.work, 1.0)

    def state_dict(self) -> dict[str, Any]:
        return {
            "agent": super().state_dict(),
            "due": self.timetable.due.tolist(),
            "cadences": {name: cadence.latest.tolist() for name, cadence in self.cadences.items()},
            "lifetimes": self.pool.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            super().load_state_dict(state["agent"])
        except ValueError as error:
            raise InputError(f"the checkpoint does not fit these networks: {error}") from error
        except KeyError as error:
            raise InputError(f"the checkpoint has no {error}, which this code needs") from error
        self.timetable.due[:] = state["due"]
        for name, cadence in self.cadences.items():
            cadence.latest[:] = state["cadences"][name]
        self.pool.load_state_dict(state["lifetimes"])
        reached = int(self.clock.steps.max())
        require(
            reached < self.config.steps + self.config.action_repeat,
            f"--steps {self.config.steps:,} is too few: this run has already made {reached:,}",
        )

    def _store_for_training(self, runs: np.ndarray, transitions: Sequence[np.ndarray]) -> None:
        """In the buffer, and in whatever keeps statistics of the data."""
        going_on = runs[self.interrupted[runs] & ~transitions[-1]]
        super()._store_for_training(runs, transitions)
        observe = getattr(self.agent, "observe", None)
        if self.normaliser or observe:
            batch, starts = self.replay.newest()
            if len(going_on):  # the buffer marks a gap there, but the episode is the same
                starts[going_on] = False
            if self.normaliser:
                self.normaliser.add(batch.obs, runs.tolist())
            if observe:
                observe(self.scaled(batch), starts, runs.tolist())

    def _add_for_training(self, run: int, transitions: Sequence[np.ndarray]) -> None:
        """The agent's `observe` follows the run's own decisions, so it does not hear of these."""
        obs, action, *_ = transitions
        require(
            np.abs(action).max() <= 1,
            "these transitions cannot be stored: each number of an action must be from -1 to 1",
        )
        super()._add_for_training(run, transitions)
        if self.normaliser:
            self.normaliser.add_many(torch.from_numpy(obs).to(self.device), run)

    def _errors(self, run: int, batch: Batch) -> torch.Tensor:
        return critic_loss(self.agent, run, self.as_sample(run, batch))[1]

    def _inputs(self, run: int, network: str, batch: Batch) -> Any:
        return one_run(self.agent, run).inputs(network, self.as_sample(run, batch).batch)


def make_state(
    config: Config, seeds: Sequence[int], device: torch.device | str = "cpu", workers: int = 0
) -> State:
    """With `workers`, the simulators run in that many processes, until the state is closed."""
    pool = Pool(config, seeds, workers)
    try:
        return State(config, seeds, pool, torch.device(device))
    except BaseException:
        pool.close()
        raise


def make_setup(
    config: Config,
    seeds: Sequence[int],
    obs_size: int,
    action_size: int,
    device: torch.device | str = "cpu",
) -> Setup:
    frames, number = config.frames, torch.zeros(())
    obs = torch.zeros((frames.stack, frames.size, frames.size) if frames else obs_size)
    example = Batch(obs, torch.zeros(action_size), number, obs, number.bool())
    kind = FrameReplay if frames else Replay
    # Borrowed transitions make a buffer grow. A GPU would then hold the old and the new one.
    whole = config.replay_from and torch.device(device).type != "cpu"
    size = config.capacity if whole else buffer_size(config)
    replay = kind(len(seeds), size, example, device, config.capacity)
    dtype = torch.bfloat16 if config.precision == "bf16" else None
    return Setup(obs_size, action_size, replay, make_streams(seeds), dtype)


def make_normaliser(config: Config, setup: Setup) -> RunningMoments | None:
    return setup.running_moments(setup.obs_size) if config.normalise_observations else None


def buffer_size(config: Config) -> int:
    """Room for every transition of the run, up to the capacity."""
    most = config.steps
    if config.task in TASKS and not config.task.startswith("lqr"):
        # Only an episode's last decision can be short, and these end by their time limit alone.
        episodes = config.steps // (config.episode_steps or EPISODE_STEPS)
        most = min(
            most, config.steps // config.action_repeat + episodes + 2 + bool(config.switch_at)
        )
    return min(config.capacity, most)
