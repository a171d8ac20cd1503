"""Seeds whose episodes end at different times still make their updates together."""

import pytest
import torch

from full.training import loop
from full.training.state import make_state
from tests.full import tiny
from tests.mvp.core.parts import close, snapshot

# These seeds need different numbers of decisions for their warm-up.
SEEDS = (0, 1, 2)
UNEVEN = {"task": tiny.WALK, "action_repeat": 3, "episode_steps": 99, "warmup_steps": 45}
UNEVEN |= {"steps": 90, "eval_every": 45, "log_every": 45}


def groups_of(state, learn=lambda state, group: None):
    """Train. Returns the groups of updates that were made."""
    found = []

    def record(state, group):
        found.append(group)
        learn(state, group)

    for _ in loop.train(state, record):
        pass
    return found


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": "td3"},
        {"algorithm": "xqc"},
        {"replay_ratio": 0.5},
        {"prime_updates": 5},
    ],
    ids=str,
)
def test_a_stack_makes_no_more_updates_than_its_longest_run(changes):
    state = make_state(tiny.config(**UNEVEN | changes | {"log_every": 90}), SEEDS)
    groups = groups_of(state)
    assert len(set(state.replay.added - state.clock.decisions)) > 1
    assert sum(group.updates for group in groups) == state.clock.updates.max()


def test_an_extended_stack_gets_back_in_step():
    first = make_state(tiny.config(**UNEVEN, algorithm="td3"), SEEDS)
    groups_of(first)
    longer = make_state(tiny.config(**UNEVEN | {"steps": 150}, algorithm="td3"), SEEDS)
    longer.replay.restore(first.replay.since([0] * 3))
    longer.load_state_dict(first.state_dict())
    assert len(set(first.clock.updates)) > 1
    made = sum(group.updates for group in groups_of(longer))
    assert made == longer.clock.updates.max() - first.clock.updates.min()


def test_a_seed_that_waits_learns_what_it_learns_alone():
    config = tiny.config(**UNEVEN, algorithm="td3", prime_updates=2, reset_every_updates=9)
    stacked = make_state(config, SEEDS)
    groups_of(stacked, loop.learn)
    waits = int((stacked.replay.added - stacked.clock.decisions).argmin())
    alone = make_state(config, [SEEDS[waits]])
    groups_of(alone, loop.learn)
    close(snapshot(stacked.runs[waits]), snapshot(alone.runs[0]))
    for name, rows in alone.rows.items():
        torch.testing.assert_close(
            [r for r in stacked.rows[name] if r["seed"] == waits], rows, rtol=1e-3, atol=1e-5
        )
