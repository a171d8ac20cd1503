import math

import numpy as np
import pytest
import torch

from mvp.core.replay import Batch
from mvp.lake import Lake
from mvp.training.measure import greedy_return, measure, values
from tests.mvp.core.parts import same, snapshot
from tests.mvp.test_dqn import finish, start

LEFT, DOWN, RIGHT, UP = range(4)
# Down to the frozen tile, right to the goal, and right from the start into the hole.
BATCH = Batch(
    obs=torch.tensor([0, 2, 0]),
    action=torch.tensor([DOWN, RIGHT, RIGHT]),
    reward=torch.tensor([0.0, 1.0, 0.0]),
    next_obs=torch.tensor([2, 3, 1]),
    terminal=torch.tensor([False, True, True]),
)


def with_table():
    """Q(start, down) = 4, Q(frozen, right) = 2, and 1 elsewhere. The target is all ones."""
    state = start(tabular=True, discount=0.5)
    table = state.runs[0].networks["critic"][0].head.weight.data
    table[DOWN, 0], table[RIGHT, 2] = 4, 2
    return state, state.runs[0]


@pytest.mark.parametrize(("on_map", "true", "wins"), [(0, 0.5 + 1 + 0, 1), (1, 0 + 0 + 0.5, 0)])
@torch.no_grad()
def test_values_on_paper(on_map, true, wins):
    state, run = with_table()
    row = {name: float(x) for name, x in values(state, on_map, run, BATCH).items()}
    assert row == pytest.approx(
        {
            "q_mean": (4 + 2 + 1) / 3,
            "q_policy": (4 + 2 + 4) / 3,
            "q_true": true / 3,
            "q_error": (7 - true) / 3,
            "return": wins,
        }
    )


def test_a_row_on_paper():
    state, run = with_table()
    for index in range(3):
        state.store(np.array([0]), [x[[index]].numpy() for x in BATCH] + [[True]])
    state.clock.episodes[:], state.clock.steps[:] = 50, 3
    measure(state)
    ((row,),) = state.rows
    errors = np.array([4 - 0.5, 2 - 1, 1 - 0])
    assert row["critic_loss"] == pytest.approx((errors**2).mean())
    assert row["grad_norm"] == pytest.approx(np.linalg.norm(2 * errors / 3))
    assert row["critic_weight_norm_1"] == pytest.approx(math.sqrt(16 + 4 + 14))
    assert row["srank"] == 2  # two states are in the buffer
    assert (row["return"], row["episode"], len(run.replay)) == (0, 50, 3)


@pytest.mark.parametrize(
    ("policy", "steps", "expected"),
    [
        ([RIGHT, RIGHT, DOWN, 0, 0, 0], 3, 1),
        ([DOWN, RIGHT, DOWN, 0, 0, 0], 3, 0),  # into the hole
        ([RIGHT, LEFT, DOWN, 0, 0, 0], 10_000, 0),  # in circles
    ],
)
def test_the_greedy_return(policy, steps, expected):
    assert greedy_return(Lake(["SFF/HFG"], steps), 0, np.array(policy)) == expected


def test_a_detour_counts_only_if_there_is_time_for_it():
    detour = np.array([DOWN, 0, RIGHT, UP])
    assert [greedy_return(Lake(["SG/FF"], steps), 0, detour) for steps in (2, 3)] == [0, 1]


def test_rows_come_during_priming_at_each_interval_and_at_the_end():
    settings = {"learn_after": 0, "warmup_steps": 10, "prime_updates": 41, "log_every": 20}
    (rows,) = finish(start(**settings)).rows
    assert [row["updates"] for row in rows[:21]] == [*range(2, 41, 2), 41]
    assert {row["env_step"] for row in rows[:21]} == {10}
    assert [row["episode"] for row in rows[21:]] == [20, 40, 50]
    assert all(math.isfinite(x) for row in rows for x in row.values())
    assert rows[0].keys() >= {
        *("q_mean", "q_policy", "q_true", "q_error", "critic_loss", "grad_norm", "srank"),
        *("first_moment", "second_moment", "critic_weight_norm_2", "critic_dormant"),
    }


def test_measuring_more_often_changes_neither_training_nor_the_rows():
    settings = {"dropout": 0.2, "epsilon": 0.2, "reset_every": 20, "sampler": "prioritised"}
    rarely, often = (finish(start(log_every=every, **settings)) for every in (25, 1))
    same(snapshot(often.runs[0]), snapshot(rarely.runs[0]))
    assert often.rows[0][24::25] == rarely.rows[0]
