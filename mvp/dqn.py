"""DQN on the lake, for a whole stack of runs at once. Read it beside full/sac.py and loop.py.

Shapes: R runs, C critics, B batch, S states, A actions. The equations count axes from the right,
so they serve a single run too.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mvp.core.clock import Turn
from mvp.core.replay import Batch
from mvp.core.run import Run
from mvp.core.samplers import Draw
from mvp.lake import ACTIONS
from mvp.measure import measure
from mvp.state import State


def state_value(q: Tensor) -> Tensor:
    """V(s) = maxₐ min꜀ Q꜀(s, a).  (R, C, S, A) -> (R, S)."""
    return q.amin(-3).amax(-1)


def td_target(batch: Batch, next_value: Tensor, discount: float) -> Tensor:
    """y = r + γ V̄(s′), or just r where the crossing ended.  (R, B)."""
    return batch.reward + discount * next_value.masked_fill(batch.terminal, 0)


def td_error(q: Tensor, batch: Batch, target: Tensor) -> Tensor:
    """δ = Q(s, a) − y.  q is (R, C, B, A) -> (R, C, B)."""
    taken = q.take_along_dim(batch.action[..., None, :, None], dim=-1).squeeze(-1)
    return taken - target.unsqueeze(-2)


def critic_loss(error: Tensor, weight: Tensor) -> Tensor:
    """Mean δ² over the batch, summed over the critics.  (R, C, B) -> (R,)."""
    return (weight.unsqueeze(-2) * error.square()).mean(-1).sum(-1)


def update(state: State, draw: Draw, values: Tensor, turn: Turn) -> Tensor:
    """One gradient step. `values` is the target network's V̄, (R, S). Returns the TD errors."""
    batch, config = draw.batch, state.config
    target = td_target(batch, values.gather(-1, batch.next_obs), config.discount)
    error = td_error(state.q_values(batch.obs), batch, target)
    loss = critic_loss(error, draw.weight)
    state.critic.descend(loss, turn.runs, config.optimiser_for(turn.priming))
    return error.detach()


def train(state: State) -> Iterator[None]:
    """Act, store, intervene, update × ratio, measure; until every run has finished."""
    agent = state.agent
    while state.has_time_left().any() or agent.owed().any():
        ready = np.flatnonzero(state.has_time_left() & (agent.owed() == 0))
        if len(ready):
            agent.store(ready, act(state, ready))
            state.timetable.intervene(agent, ready)
        # The target is copied after each turn: a step's updates, or in priming a single one.
        for turn in agent.turns(most=10**9, most_priming=1):
            learn(state, turn)
        measure(state, partial(run_loss, state))
        yield


def act(state: State, runs: np.ndarray) -> list[np.ndarray]:
    """One step of each run: greedy, except in warm-up and with chance ε."""
    config, clock = state.config, state.agent.clock
    with torch.no_grad():
        q = state.critic.network(state.features).amin(-3).numpy()[runs, state.position[runs]]
    clock.diverged[runs] |= ~np.isfinite(q).all(-1)
    actions = q.argmax(-1)
    epsilon = np.where(clock.steps[runs] < config.warmup_steps, 1.0, config.epsilon)
    for index in np.flatnonzero(epsilon):
        rng = state.agent.streams[runs[index]]["acting"]
        if rng.random() < epsilon[index]:
            actions[index] = rng.integers(len(ACTIONS))
    return state.step(runs, actions, q)


def learn(state: State, turn: Turn) -> None:
    critic, sampling = state.critic, state.agent.sampling
    with torch.no_grad():
        values = state_value(critic.target(state.features))
    with critic.network.learning(turn.runs):
        for draw in sampling.draws(turn.runs, turn.updates):
            sampling.learned(turn.runs, draw, update(state, draw, values, turn))
    critic.update_target(turn.runs, tau=1)


def run_loss(state: State, run: Run, batch: Batch) -> Tensor:
    """The same loss for one run on its own, which the diagnostics report."""
    features = state.features[0]
    with torch.no_grad():
        values = state_value(run.targets["critic"](features))
    target = td_target(batch, values[batch.next_obs], state.config.discount)
    error = td_error(run.networks["critic"](features)[:, batch.obs], batch, target)
    return critic_loss(error, torch.ones_like(target))
