"""What the state does to data on its way from the simulator to the agent."""

import numpy as np
import pytest
import torch

from mvp.core.interventions import reset
from tests.full import tiny
from tests.full.algorithms.test_sac import finish, start
from tests.mvp.core.parts import close, same


@pytest.mark.parametrize("task", ["cartpole-swingup", tiny.WALK])
def test_windows_stop_where_the_episodes_really_ended(task):
    state = finish(start((0, 1), task=task, steps=100, warmup_steps=100))
    for run in (0, 1):
        stored, size = state.runs[run].replay[:], state.replay.size[run]
        slots = torch.from_numpy(state.replay.slots(run, np.arange(size)))
        goes_on = (stored.next_obs[:-1] == stored.obs[1:]).all(1)
        assert state.replay.window(slots, 2).valid[:, 1].tolist() == [*goes_on, False]
        assert (~goes_on).sum() >= 7
        assert stored.terminal.any() == (task == tiny.WALK)


def test_the_agent_learns_from_standardised_observations_and_the_buffer_stays_raw():
    state, seen = start((0, 1), normalise_observations=True, batch_size=400), {}
    update = state.agent.update
    state.agent.update = lambda sample, *rest: seen.update(update=sample) or update(sample, *rest)
    plain = finish(start((0, 1), steps=16)).runs[1].replay[:]
    finish(state)
    raw = state.runs[1].replay[:]
    same(raw.obs[:8], plain.obs)
    expected = (raw.obs - raw.obs.mean(0)) / (raw.obs.var(0, correction=0) + 1e-8).sqrt()
    rows = seen["update"].slots[1] - state.replay.capacity
    torch.testing.assert_close(seen["update"].batch.obs[1], expected[rows], atol=0.01, rtol=0.01)
    torch.testing.assert_close(state.runs[1].inputs("actor", raw), expected, atol=0.01, rtol=0.01)


def test_the_statistics_survive_a_reset_and_are_those_that_the_policy_uses():
    state = finish(start(normalise_observations=True))
    run, raw = state.runs[0], state.runs[0].replay[:]
    before = run.state["observations"].clone()
    reset(run)
    same(run.state["observations"], before)
    expected = run.networks["actor"](run.inputs("actor", raw))[3, :1].tanh()
    close(torch.from_numpy(state.policy(0)(raw.obs[3].numpy(), None)), expected)


def test_a_resumed_run_has_the_numbers_of_an_unbroken_one(tmp_path):
    settings = {"algorithm": "td3", "n_step": 3, "normalise_observations": True, "capacity": 17}
    for steps in (40, 60):  # the first ends in the middle of an episode, after a wrap
        parts = tiny.run(tmp_path / "parts", steps=steps, **settings)
    assert tiny.texts(parts) == tiny.texts(tiny.run(tmp_path / "whole", **settings))
