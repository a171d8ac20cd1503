"""The state of a stack of runs on the lake, and the parts that their settings choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from mvp.config import Config
from mvp.core.agent import Agent, make_streams
from mvp.core.clock import Cadence
from mvp.core.diagnostics import Row
from mvp.core.interventions import clear_replay, make_intervention
from mvp.core.learner import Learner
from mvp.core.nets import Ensemble, Network, q_network
from mvp.core.replay import Batch, Replay
from mvp.core.schedule import Schedule, Timetable, make_schedules
from mvp.lake import ACTIONS, Lake
from mvp.settings import require


@dataclass
class State:
    config: Config
    lake: Lake
    features: Tensor  # (runs, states, inputs): what the networks see of every state
    agent: Agent
    timetable: Timetable
    position: np.ndarray  # each run's tile
    crossing_step: np.ndarray  # steps into its present crossing
    rewards: np.ndarray  # (runs, crossings)
    first_move: np.ndarray  # (runs, crossings, actions): Q at the start of each crossing
    cadence: Cadence
    rows: list[list[Row]]  # each run's rows of train.csv

    @property
    def critic(self) -> Learner:
        return self.agent.learners["critic"]

    def current_map(self) -> np.ndarray:
        switched = self.config.switches & (self.agent.clock.episodes >= self.config.switch_at)
        return switched.astype(np.int64)

    def has_time_left(self) -> np.ndarray:
        clock, config = self.agent.clock, self.config
        return (clock.episodes < config.episodes) | (clock.steps < config.warmup_steps)

    def q_values(self, obs: Tensor) -> Tensor:
        """Q of a batch of states: (runs, batch) -> (runs, critics, batch, actions)."""
        network = self.critic.network
        if network.deterministic and self.lake.states < obs.shape[1]:
            # With fewer states than samples, run the network on the states and look samples up.
            q = network(self.features)
            return q.gather(2, obs[:, None, :, None].expand(-1, q.shape[1], -1, q.shape[3]))
        return network(self.features[0][obs])

    def step(self, runs: np.ndarray, actions: np.ndarray, q: np.ndarray) -> list[np.ndarray]:
        """Move these runs, keep their records and clocks, and return their transitions."""
        clock, obs = self.agent.clock, self.position[runs]
        next_obs, reward, ended = self.lake.step(self.current_map()[runs], obs, actions)
        crossing, first = clock.episodes[runs], self.crossing_step[runs] == 0
        self.first_move[runs[first], crossing[first]] = q[first]
        self.rewards[runs, crossing] = reward
        # The post treats running out of steps as terminal too.
        terminal = ended | (self.crossing_step[runs] + 1 == self.lake.crossing_steps)

        clock.steps[runs] += 1
        clock.episodes[runs] += terminal
        past_warmup = clock.steps[runs] - self.config.warmup_steps
        may_learn = clock.episodes[runs] >= self.config.learn_after
        clock.decisions[runs] += may_learn & (past_warmup > 0)
        clock.warm[runs] = may_learn & (past_warmup >= 0)
        self.crossing_step[runs] = np.where(terminal, 0, self.crossing_step[runs] + 1)
        start = self.lake.start[self.current_map()[runs]]
        self.position[runs] = np.where(terminal, start, next_obs)
        return [obs, actions, reward, next_obs, terminal]


def make_state(runs: Sequence[tuple[Config, int]]) -> State:
    """A stack of (config, seed) pairs, which may differ in seed and in the timing of resets."""
    configs, seeds = zip(*runs, strict=True)
    config, count = configs[0], len(runs)
    require(len({c.shape() for c in set(configs)}) == 1, "these runs cannot share a stack")
    lake = config.lake
    features = torch.from_numpy(lake.features(config.features))
    streams = make_streams(seeds)
    make = partial(make_critic, config, features.shape[1])
    critic = Learner(make, streams, config.lr, config.weight_decay, with_target=True)
    whole = torch.tensor(0)
    replay = Replay(
        count, buffer_size(config), Batch(whole, whole, whole.float(), whole, whole.bool())
    )
    agent = Agent(
        config, seeds, streams, {"critic": critic}, replay, lambda _, batch: features[batch.obs]
    )
    crossings = most_crossings(config)
    return State(
        config=config,
        lake=lake,
        features=features.repeat(count, 1, 1),
        agent=agent,
        timetable=Timetable([lake_schedules(own) for own in configs]),
        position=np.full(count, lake.start[0]),
        crossing_step=np.zeros(count, np.int64),
        rewards=np.zeros((count, crossings), np.float32),
        first_move=np.zeros((count, crossings, len(ACTIONS)), np.float32),
        cadence=Cadence(count, "episodes", config.log_every),
        rows=[[] for _ in runs],
    )


def make_critic(config: Config, inputs: int) -> Ensemble:
    if config.tabular:
        return Ensemble(q_table(inputs) for _ in range(config.critics))
    softmax = config.head == "softmax"
    return Ensemble(q_network(config, inputs, len(ACTIONS), softmax) for _ in range(config.critics))


def q_table(states: int) -> Network:
    """A linear map of one-hot states is a table. Ones are optimistic, so greed explores."""
    table = nn.Linear(states, len(ACTIONS), bias=False)
    nn.init.ones_(table.weight)
    return Network(nn.Identity(), table)


def lake_schedules(config: Config) -> list[Schedule]:
    schedules = make_schedules(config)
    if config.reset_every:
        every, offset = config.reset_every, config.reset_offset
        schedules.append(Schedule(make_intervention(config), "episodes", every, offset))
    if config.clear_at_switch and config.switches:
        schedules.append(Schedule(clear_replay, "episodes", config.switch_at, once=True))
    return schedules


def most_crossings(config: Config) -> int:
    return max(config.episodes, config.warmup_steps)


def most_steps(config: Config) -> int:
    return max(config.episodes * config.lake.crossing_steps, config.warmup_steps)


def buffer_size(config: Config) -> int:
    return min(config.capacity, most_steps(config))
