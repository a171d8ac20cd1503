"""The lake's training loop, for a stack of runs. That of control tasks has the same stages."""

from collections.abc import Callable, Iterator

import numpy as np

from mvp.core.clock import UpdateGroup
from mvp.lake import ACTIONS
from mvp.training.measure import measure
from mvp.training.state import State

Learn = Callable[[State, UpdateGroup], None]


def train(state: State, fast: Learn | None = None) -> Iterator[None]:
    """Act, store, intervene, update × ratio, measure; until every run has finished."""
    while state.has_time_left().any() or state.pending_updates().any():
        ready = np.flatnonzero(state.has_time_left() & (state.pending_updates() == 0))
        if len(ready):
            state.store(ready, act(state, ready))
            state.timetable.intervene(state, ready)
        # A group is all the updates of one step, or in priming a single update.
        for group in state.update_groups(limit=None, priming_limit=1):
            (fast or learn)(state, group)
        measure(state)
        yield


def act(state: State, runs: np.ndarray) -> list[np.ndarray]:
    """One step of each run: greedy, except in warm-up and with chance ε."""
    config, clock = state.config, state.clock
    q = state.agent.action_values().numpy()[runs, state.position[runs]]
    clock.diverged[runs] |= ~np.isfinite(q).all(-1)
    actions = q.argmax(-1)
    epsilon = np.where(clock.steps[runs] < config.warmup_steps, 1.0, config.epsilon)
    for index in np.flatnonzero(epsilon):
        rng = state.streams[runs[index]]["acting"]
        if rng.random() < epsilon[index]:
            actions[index] = rng.integers(len(ACTIONS))
    return state.step(runs, actions, q)


def learn(state: State, group: UpdateGroup) -> None:
    """Update × ratio, all against one target network. Then the target becomes a new copy."""
    agent, phase = state.agent, state.phase(group)
    values = agent.target_values()
    with state.learning(group.runs):
        for sample in state.sampling.samples(group.runs, group.updates):
            state.sampling.learned(group.runs, sample, agent.update(sample, values, phase))
    agent.copy_target(phase)
