import math

import numpy as np
import pytest
import torch

from full.envs.episodes import Episode, play, returns
from full.envs.pool import make_simulator
from full.training.measure import measure, run_loss, values
from mvp.core.seeding import stream, torch_seeded
from tests.full.algorithms.test_sac import PlainSAC, finish, start
from tests.mvp.core.parts import assign, close, same, snapshot


def soft_returns(rewards, bonuses, terminal, discount, n_step=1):
    ends = [False] * (len(rewards) - 1) + [terminal]
    played = Episode(None, None, None, np.array(rewards, float), ends, 0)
    return returns(played, np.array(bonuses, float), discount, n_step)


def test_soft_returns_on_paper():
    # Q does not count the bonus of its own action.
    rewards, bonuses = [1, 2, 4], [9, 1, 2]
    ended = soft_returns(rewards, bonuses, True, discount=0.5)
    assert ended.tolist() == [1 + (5 + 1) / 2, 2 + (4 + 2) / 2, 4]
    # Past a time limit, 4 + 2 goes on for ever and is worth 12.
    cut = soft_returns(rewards, bonuses, False, discount=0.5)
    assert (cut - ended).tolist() == [12 / 8, 12 / 4, 12 / 2]


def test_a_two_step_target_counts_every_second_bonus():
    ended = soft_returns([1, 0, 0, 0, 0], [9, 8, 4, 16, 32], True, discount=0.5, n_step=2)
    assert ended.tolist() == [1 + 4 / 4 + 32 / 16, 16 / 4, 32 / 4, 0, 0]
    # The fixed point of Q = 1 + γ + γ² (Q + 3).
    steady = soft_returns([1] * 31, [3] * 31, False, discount=0.5, n_step=2)
    assert steady == pytest.approx([3] * 31)


def test_a_steady_episode_has_the_same_return_throughout():
    assert soft_returns([1] * 30, [1] * 30, False, 0.9) == pytest.approx([1 + 0.9 * 2 / 0.1] * 30)
    assert soft_returns([1] * 30, [0] * 30, False, 1.0).tolist() == list(range(30, 0, -1))


def test_the_logged_loss_has_the_n_step_target_that_trains():
    state = finish(start(algorithm="td3", n_step=2, discount=0.5, steps=4, warmup_steps=4))
    run = state.runs[0]
    for critic in (*run.networks["critic"], *run.targets["critic"]):
        assign(critic.head, 0.0, 0.0)
    state.replay._data.reward[:2] = torch.tensor([1.0, 4.0])
    # Q is 0, and the two targets are 1 + 4 / 2 and 4. There are two critics.
    assert run_loss(state, 0, run, run.replay[:]).item() == 2 * (3**2 + 4**2) / 2


def steady_policy(state, mean):
    """Its log std is the least there is, so it samples tanh(mean) to four places."""
    run = state.runs[0]
    assign(run.networks["actor"].head, 0.0, [mean, -100.0])
    return run


def sampled(state):
    return play(make_simulator(state.config), state.policy(0), stream(0, "test"), explore=True)


def test_play_records_each_decision_with_the_state_that_it_was_made_in():
    state = start()
    actor, simulator = state.runs[0].networks["actor"], make_simulator(state.config)
    played = play(make_simulator(state.config), state.policy(0), stream(0, "test"), explore=False)
    simulator.reset(stream(0, "test"))
    assert (len(played.reward), played.terminal.any()) == (7, False)
    for obs, action, reward in zip(played.obs, played.action, played.reward, strict=True):
        assert np.array_equal(obs, simulator.obs)
        close(torch.tensor(action), actor(torch.tensor(obs))[:1].tanh())
        assert reward == simulator.step(action).reward


def test_evaluation_is_the_mean_return_of_the_mean_action():
    state = start(task="cartpole-balance", action_repeat=4, eval_episodes=3)
    assign(state.runs[0].networks["actor"].head, 0.0, [0.5, 100.0])  # the widest spread
    simulator, totals = make_simulator(state.config), []
    for number in range(3):
        simulator.reset(stream(0, "evaluation", 0, number))
        totals.append(sum(simulator.step(np.tanh([0.5])).reward for _ in range(4)))
    assert len(set(totals)) == 3
    list(measure(state))
    assert state.rows["eval"][0]["return"] == pytest.approx(np.mean(totals))


@torch.no_grad()
def test_values_on_paper():
    state = finish(start(hidden=(1,), ofn=False, initial_temperature=1e-9, steps=16, discount=0.5))
    run = steady_policy(state, mean=math.log(2))  # acts 0.6
    for critic, bias in zip(run.networks["critic"], (0.0, 2.0), strict=True):
        assign(critic.encoder[0], [0.0] * 5 + [1.0], 1.0)
        assign(critic.head, 1.0, bias)  # Q = a + 1 and a + 3
    batch = run.replay[np.arange(4000) % 8]
    with torch_seeded(stream(0, "test")):
        row = {name: float(x) for name, x in values(state, 0, sampled(state), run, batch).items()}
    assert row["q_mean"] == pytest.approx(batch.action.mean().item() + 2)
    assert row["q_policy"] == pytest.approx(2.6, abs=1e-4)
    assert row["q_error"] == pytest.approx(2.6 - row["q_true"], abs=1e-4)
    assert row["temperature"] == pytest.approx(1e-9, rel=1e-5, abs=0)
    # A normal's entropy at log std −10, plus the log of tanh's slope. The standard error is 0.011.
    entropy = math.log(2 * math.pi * math.e) / 2 - 10 + math.log(1 - 0.6**2)
    assert row["entropy"] == pytest.approx(entropy, abs=0.045)


@torch.no_grad()
def test_the_true_value_is_the_discounted_return_of_the_policy():
    # Near the top, a limp pole earns almost exactly 1 for each of a decision's two steps.
    state = finish(start(task="cartpole-balance", initial_temperature=1e-9, steps=16, discount=0.9))
    run = steady_policy(state, mean=0.0)
    row = values(state, 0, sampled(state), run, run.replay[:])
    assert row["return"] == pytest.approx(14, rel=0.01)
    assert row["q_true"] == pytest.approx(2 / (1 - 0.9), rel=0.01)


def test_the_reported_loss_is_the_one_that_is_trained():
    state = finish(start(steps=16, initial_temperature=0.3))
    run = state.runs[0]
    batch = run.replay[:]
    with torch_seeded(stream(0, "test")):
        loss = run_loss(state, 0, run, batch)
    with torch_seeded(stream(0, "test")):
        noise = torch.randn(8, 1).expand(2, 8, 1)
    error = PlainSAC(run, state.config).update(batch, 1.0, noise, priming=False)
    close(loss, error.square().mean(1).sum())


def test_rows_come_when_they_are_due_and_hold_every_diagnostic():
    state = finish(start(prime_updates=3, eval_every=15, log_every=30))
    moments = {
        name: [(r["env_step"], r["updates"]) for r in state.rows[name]] for name in state.rows
    }
    assert moments["eval"] == [(0, 0), (16, 3), (30, 10), (40, 15)]
    assert moments["train"] == [(16, 1), (16, 2), (16, 3), (30, 10), (40, 15)]
    for row in state.rows["train"]:
        assert all(map(math.isfinite, row.values()))
        assert row.keys() >= {
            *("q_mean", "q_policy", "q_true", "q_error", "critic_loss", "grad_norm", "srank"),
            *("first_moment", "second_moment", "temperature", "entropy"),
            *("critic_weight_norm_3", "actor_weight_norm_3", "critic_dormant", "actor_dormant"),
        }


@pytest.mark.parametrize("schedule", [{"reset_every_steps": 28}, {"reset_every_updates": 6}])
def test_evaluation_comes_before_a_reset_at_the_same_moment(schedule):
    plain, with_resets = (finish(start(eval_every=28, **own)) for own in ({}, schedule))
    assert [row["env_step"] for row in plain.rows["eval"]] == [0, 28, 40]
    assert with_resets.rows["eval"][:2] == plain.rows["eval"][:2]
    assert with_resets.rows["eval"][2] != plain.rows["eval"][2]


def test_a_run_of_a_whole_number_of_intervals_does_not_end_on_a_reset():
    state = finish(start(reset_every_steps=20))
    assert state.clock.resets[0] == 1
    assert state.runs[0].optimisers["actor"].steps == 10


def test_measuring_more_often_changes_neither_training_nor_the_rows():
    settings = {"dropout": 0.2, "sampler": "prioritised", "reset_every_updates": 5}
    rarely, often = (finish(start(eval_every=n, log_every=n, **settings)) for n in (20, 4))
    same(snapshot(often.runs[0]), snapshot(rarely.runs[0]))
    for name, rows in rarely.rows.items():
        assert [row for row in often.rows[name] if row["env_step"] % 20 == 0] == rows
