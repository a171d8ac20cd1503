from collections import deque
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from mvp import dqn
from mvp.config import Config
from mvp.core.interventions import reset
from mvp.core.optim import Phase
from mvp.core.replay import Batch, Sample
from mvp.core.seeding import stream
from mvp.training import loop
from mvp.training.state import State
from tests.mvp.core import parts
from tests.mvp.core.parts import PlainNetwork, close, same, snapshot, vector

SHORT = {"hidden": (16,), "episodes": 50, "switch_at": 31}


def start(seeds=(0,), **settings):
    return State([(Config(**SHORT | settings), seed) for seed in seeds])


def finish(state):
    deque(loop.train(state), maxlen=0)
    return state


def test_the_loss_on_paper():
    # Two critics, two states, two actions. Their minimum is [[1, 2], [5, 0]].
    q = torch.tensor([[[1.0, 4.0], [5.0, 0.0]], [[3.0, 2.0], [6.0, 7.0]]])
    assert dqn.state_value(q).tolist() == [2, 5]
    ended = torch.tensor([False, True])
    batch = Batch(None, torch.tensor([1, 0]), torch.tensor([0.0, 1.0]), None, ended)
    target = dqn.td_target(batch, torch.tensor([2.0, torch.nan]), discount=0.5)
    assert target.tolist() == [1, 1]
    error = dqn.td_error(q, batch, target)
    assert error.tolist() == [[3, 4], [1, 5]]
    assert dqn.critic_loss(error, torch.tensor([1.0, 0.5])) == (9 + 8) / 2 + (1 + 12.5) / 2


class PlainDQN:
    """One run, as a textbook would write it."""

    def __init__(self, critics, config):
        self.config, softmax = config, config.head == "softmax"
        self.networks = nn.ModuleList(PlainNetwork(c, config.ofn, softmax) for c in critics)
        self.optimiser = torch.optim.Adam(
            self.networks.parameters(), config.lr, weight_decay=config.weight_decay
        )
        self.copy_target()

    def copy_target(self):
        self.targets = deepcopy(self.networks)

    def update(self, obs, action, reward, next_obs, terminal, weight=1.0):
        one_hot = torch.eye(4)
        with torch.no_grad():
            later = torch.stack([target(one_hot[next_obs]) for target in self.targets])
            best = later.min(dim=0).values.max(dim=1).values
            y = reward + self.config.discount * (1 - terminal.to(best.dtype)) * best
        taken = [q(one_hot[obs]).gather(1, action[:, None])[:, 0] for q in self.networks]
        loss = sum((weight * nn.functional.mse_loss(q, y, reduction="none")).mean() for q in taken)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return torch.stack(taken).detach() - y


@pytest.mark.parametrize("critics", [1, 2])
@pytest.mark.parametrize("ofn", [False, True])
@pytest.mark.parametrize("head", ["softmax", "linear"])
@pytest.mark.parametrize(
    ("size", "weighted", "decay"),
    [(16, False, 0.0), (3, True, 0.01)],  # a batch above and below the number of states
)
@parts.double_precision()
def test_updates_in_a_stack_equal_plain_ones_before_and_after_a_reset(
    critics, ofn, head, size, weighted, decay
):
    settings = {"critics": critics, "ofn": ofn, "head": head, "weight_decay": decay}
    state = start((0, 1, 2), hidden=(32, 8), discount=0.9, **settings)
    state.agent.features = state.agent.features.double()
    runs, rng = state.runs, np.random.default_rng(0)
    plain = [PlainDQN(run.networks["critic"], state.config) for run in runs]
    for step in range(6):
        if step == 3:
            reset(runs[1])
            plain[1] = PlainDQN(runs[1].networks["critic"], state.config)
        obs, action, next_obs = torch.from_numpy(rng.integers(4, size=(3, 3, size)))
        reward, chance, weight = torch.from_numpy(rng.random((3, 3, size)))
        batch = Batch(obs, action, reward, next_obs, chance < 0.3)
        draw = Sample(batch, 0.9, weight if weighted else torch.ones_like(weight), obs)
        error = state.agent.update(draw, state.agent.target_values(), Phase((0, 1, 2)))
        for index, (run, own) in enumerate(zip(runs, plain, strict=True)):
            close(error[index], own.update(*(x[index] for x in batch), draw.weight[index]))
            close(vector(run.networks["critic"]), vector(own.networks))
        if step % 2:
            state.agent.copy_target(Phase((0, 1, 2)))
            for own in plain:
                own.copy_target()


def frozen_lakes():
    maps = (["SH", "FG"], ["SF", "HG"])
    return [gym.make("FrozenLake-v1", desc=m, is_slippery=False, max_episode_steps=2) for m in maps]


def plain_run(config, seed, make_learner):
    """The post's protocol for one learner. It shares only its random numbers with the package."""
    lakes, draws, learner = frozen_lakes(), stream(seed, "replay"), make_learner()
    buffer, rewards, first_moves = deque(maxlen=config.capacity), [], []
    for crossing in range(1, config.episodes + 1):
        env = lakes[crossing > config.switch_at]
        obs, done = env.reset(seed=0)[0], False
        first_moves.append(learner.values(obs))
        while not done:
            action = int(learner.values(obs).argmax())
            next_obs, reward, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            buffer.append((obs, action, float(reward), next_obs, done))
            if done and config.reset_every and (crossing + 1) % config.reset_every == 0:
                learner = make_learner()
            if crossing > 17 or (crossing == 17 and done):
                for _ in range(int(config.replay_ratio)):
                    chosen = [buffer[i] for i in draws.integers(len(buffer), size=16)]
                    learner.update(*map(torch.tensor, zip(*chosen, strict=True)))
                learner.copy_target()
            obs = next_obs
        rewards.append(reward)
    return rewards, torch.stack(first_moves), len(buffer)


class PlainAgent(PlainDQN):
    def values(self, obs):
        return self.networks[0](torch.eye(4)[[obs]])[0].detach()


class PlainTable:
    """Q ← Q + lr · δ, averaged over the batch."""

    def __init__(self, config):
        self.config, self.table, self.target = config, torch.ones(4, 4), torch.ones(4, 4)

    def values(self, obs):
        return self.table[obs].clone()

    def copy_target(self):
        self.target = self.table.clone()

    def update(self, *batch):
        old = self.table.clone()
        for obs, action, reward, next_obs, done in zip(*batch, strict=True):
            y = reward if done else reward + self.config.discount * self.target[next_obs].max()
            self.table[obs, action] += self.config.lr * (y - old[obs, action]) / 16


def assert_same_life(state, index, config, make_learner):
    rewards, first_moves, stored = plain_run(config, state.seeds[index], make_learner)
    assert state.rewards[index].tolist() == rewards
    assert len(state.runs[index].replay) == stored
    close(torch.from_numpy(state.first_move[index]), first_moves)


@pytest.mark.parametrize(
    "settings", [{"replay_ratio": 1}, {"replay_ratio": 3, "head": "linear", "capacity": 40}]
)
def test_whole_runs_equal_a_plain_loop_on_gymnasiums_frozen_lake(settings):
    runs = [(Config(**SHORT | settings, reset_every=n), seed) for seed, n in enumerate([0, 10, 6])]
    state = finish(State(runs))
    assert state.clock.resets.tolist() == [0, 5, 8]
    for index, (config, seed) in enumerate(runs):
        alone = State([(config, seed)]).runs[0]
        weights = iter([alone.networks["critic"], *(alone.fresh("critic") for _ in range(8))])
        assert_same_life(state, index, config, lambda w=weights, c=config: PlainAgent(next(w), c))


def test_tabular_q_learning_equals_a_hand_written_one():
    state = finish(start((0, 1), tabular=True, lr=0.5, discount=0.9, replay_ratio=2))
    assert state.rewards.any(1).all()
    for index in (0, 1):
        assert_same_life(state, index, state.config, lambda: PlainTable(state.config))


@pytest.mark.parametrize(
    "settings",
    [
        {"replay_ratio": 0.5, "epsilon": 0.3, "reset_every": 20},
        {"dropout": 0.2, "sampler": "prioritised", "warmup_steps": 30, "prime_updates": 3},
        {"encoder": parts.with_everything, "reset_every": 20},
        # A batch of one state gives batch norm's inputs a gradient that is only rounding. Adam
        # would magnify that into whole steps.
        {
            "encoder": parts.with_buffers,
            "intervention": "redo",
            "reset_every": 20,
            "optimiser": "sgd",
        },
    ],
)
def test_a_seed_lives_the_same_life_alone_and_in_a_stack(settings):
    settings = settings | {"episodes": 30, "switch_at": 25}
    alone, stacked = finish(start([5], **settings)), finish(start([3, 5, 4], **settings))
    same(stacked.runs[1].replay[:], alone.runs[0].replay[:])
    assert stacked.state_dict()["streams"][1] == alone.state_dict()["streams"][0]
    close(snapshot(stacked.runs[1]), snapshot(alone.runs[0]))


def test_a_run_changes_only_from_crossing_17_until_it_has_finished():
    state = start(range(4), epsilon=1.0, episodes=25)  # random walks, so their clocks drift apart
    clock, waited = state.clock, set()
    before, crossed = state.agent.critic.network.weights.clone(), clock.episodes.copy()
    for _ in loop.train(state):
        moved = (state.agent.critic.network.weights != before).any(1).numpy()
        assert np.array_equal(moved, (clock.episodes >= 17) & (crossed < 25))
        waited |= set(clock.episodes[~moved] == 25) if moved.any() else set()
        before, crossed = state.agent.critic.network.weights.clone(), clock.episodes.copy()
    assert waited == {False, True}


def test_a_nan_run_is_marked_and_finishes_beside_unchanged_neighbours():
    healthy, sick = start((0, 1, 2)), start((0, 1, 2))
    parts.poison(sick.runs[1].networks["critic"])
    finish(healthy)
    finish(sick)
    assert [rows[-1]["diverged"] for rows in sick.rows] == [0, 1, 0]
    assert sick.clock.episodes.tolist() == [50] * 3
    for run in (0, 2):
        same(snapshot(sick.runs[run]), snapshot(healthy.runs[run]))


def down_then_right(**settings):
    """A table that knows the first map and never learns."""
    state = start(tabular=True, learn_after=10**6, **settings)
    table = state.runs[0].networks["critic"][0].head.weight.data
    table[1, 0] = table[2, 2] = 2
    return finish(state)


@pytest.mark.parametrize(
    ("settings", "wins"), [({}, 31), ({"switch": False}, 50), ({"maps": ("SH/FG",)}, 50)]
)
def test_the_first_maps_policy_wins_until_the_switch_if_there_is_one(settings, wins):
    assert down_then_right(**settings).rewards[0].tolist() == [1] * wins + [0] * (50 - wins)


def test_clearing_at_the_switch_leaves_only_the_second_maps_data():
    kept = down_then_right(episodes=70, clear_at_switch=True).runs[0].replay[:]
    assert len(kept.reward) == 70 - 31  # each a single step down, into the new hole
    assert kept.terminal.all() and not kept.reward.any()
    assert len(down_then_right(clear_at_switch=True, switch=False).runs[0].replay) == 100


def test_no_update_is_lost_to_the_cleared_buffer():
    clock = finish(start(clear_at_switch=True, replay_ratio=2)).clock
    assert clock.updates[0] == 2 * clock.decisions[0] > 0


@pytest.mark.parametrize(
    ("settings", "epsilon"), [({}, 0), ({"epsilon": 0.4}, 0.4), ({"warmup_steps": 1000}, 1)]
)
def test_a_random_action_has_chance_epsilon(settings, epsilon):
    batch = down_then_right(episodes=500, log_every=1000, **settings).runs[0].replay[:]
    actions = batch.action[batch.obs == 0].numpy()
    expected = epsilon / 4 + (1 - epsilon) * np.eye(4)[1]
    error = np.sqrt(expected * (1 - expected) / len(actions))
    assert (abs(np.bincount(actions, minlength=4) / len(actions) - expected) <= 4 * error).all()


def test_priming_takes_no_new_data_and_copies_the_target_after_each_update():
    settings = {"episodes": 0, "learn_after": 0, "warmup_steps": 20, "prime_updates": 60}
    state = start(head="linear", discount=0.9, **settings)
    run, draws = state.runs[0], stream(0, "replay")
    plain = PlainDQN(run.networks["critic"], state.config)
    finish(state)
    assert (len(run.replay), state.clock.updates[0]) == (20, 60)
    for _ in range(60):
        plain.update(*run.replay[draws.integers(20, size=16)])
        plain.copy_target()
    close(vector(run.networks["critic"]), vector(plain.networks))


def test_the_priming_optimiser_is_used_in_priming_alone():
    state = start(learn_after=0, warmup_steps=20, prime_updates=5, prime_optimiser="sgd")
    optimiser, seen = state.runs[0].optimisers["critic"], {}
    for _ in loop.train(state):
        has_second = any(moment.any() for moment in optimiser.second.values())
        seen[state.clock.updates[0]] = (optimiser.steps.item(), has_second)
    assert [seen[updates] for updates in (5, 6, 7)] == [(5, False), (1, True), (2, True)]
