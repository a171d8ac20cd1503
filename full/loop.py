"""SAC's training loop, for a whole stack of runs at once. Read it beside mvp/dqn.py."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from full import sac
from full.measure import measure
from full.state import State
from mvp.core.clock import Turn
from mvp.core.seeding import next_seed

TURN = 32  # the most updates between two chances to stop
Learn = Callable[[State, Turn], None]


def train(state: State, fast: Learn | None = None) -> Iterator[None]:
    """Act, store, intervene, update × ratio, measure; until every run has finished."""
    agent, update = state.agent, fast or learn
    measure(state)
    yield
    while state.has_time_left().any() or agent.owed().any():
        ready = np.flatnonzero(state.has_time_left() & (agent.owed() == 0))
        if len(ready):
            agent.store(*act(state, ready))
            state.timetable.intervene(agent, ready)
        for turn in agent.turns(most=TURN, most_priming=TURN):
            update(state, turn)
        measure(state)
        yield


def act(state: State, runs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """One decision of each run: drawn from the policy, or in warm-up at random."""
    agent, config, size = state.agent, state.config, state.pool.action_size
    warming_up = agent.clock.steps < config.warmup_steps
    drawn = np.zeros((len(agent.seeds), size), np.float32)
    for run in runs:
        rng = agent.streams[run]["acting"]
        drawn[run] = rng.uniform(-1, 1, size) if warming_up[run] else rng.standard_normal(size)
    obs, noise = (torch.from_numpy(x[:, None]).to(agent.device) for x in (state.pool.obs, drawn))
    with torch.no_grad():
        chosen, _ = sac.sample_action(state.learners.actor.network, obs, noise, config)
    actions = np.where(warming_up[:, None], drawn, chosen[:, 0].cpu().numpy())[runs]
    # A run that has gone NaN is marked, and goes limp until a reset revives it.
    agent.clock.diverged[runs] |= np.isnan(actions).any(-1)
    return state.step(runs, np.nan_to_num(actions))


def learn(state: State, turn: Turn) -> None:
    sampling, noise = state.agent.sampling, blank_noise(state, turn.updates)
    draw_noise(state, turn, noise)
    with state.learners.critic.network.learning(turn.runs):
        for index, draw in enumerate(sampling.draws(turn.runs, turn.updates)):
            error = sac.update(state.learners, draw, noise[:, index], turn, state.config)
            sampling.learned(turn.runs, draw, error)


def blank_noise(state: State, updates: int) -> Tensor:
    """Room for the ε of some updates: (runs, updates, 2, batch, action size)."""
    shape = (len(state.agent.seeds), updates, 2, state.config.batch_size, state.pool.action_size)
    return torch.zeros(shape, device=state.agent.device)


def draw_noise(state: State, turn: Turn, noise: Tensor) -> None:
    generator = torch.Generator(noise.device)
    for run in turn.runs:
        generator.manual_seed(next_seed(state.agent.streams[run]["update"]))
        noise[run].normal_(generator=generator)
