import math
from collections import deque
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Independent, Normal, TanhTransform, TransformedDistribution

from full.agent import make_agent
from full.algorithms import sac
from full.config import PRESETS, Config
from full.training import loop
from full.training.state import make_setup, make_state
from mvp.core.clock import UpdateGroup
from mvp.core.interventions import reset
from mvp.core.nets import OFN, linear_layers
from mvp.core.optim import RULES, Phase
from mvp.core.replay import Batch, Sample
from mvp.core.state import TrainingState
from tests.mvp.core import parts
from tests.mvp.core.parts import PlainNetwork, close, randn, same, snapshot, vector

OBS, ACTIONS = 5, 2
TINY = {
    "task": "cartpole-swingup",
    "hidden": (16, 16),
    "batch_size": 8,
    "steps": 40,
    "warmup_steps": 16,
    "episode_steps": 14,
    "eval_episodes": 1,
    "lr": 1e-3,
}


def start(seeds=(0,), **settings):
    return make_state(Config(**TINY | settings), seeds)


def finish(state):
    deque(loop.train(state), maxlen=0)
    return state


def constant_actor(mean, spread, config):
    """An agent whose actor gives these outputs for any observation."""
    agent = make_runs(replace(config, hidden=(1,)), (0,))[0]
    agent.actor = lambda obs: torch.cat([mean, spread], dim=-1)
    return agent


def test_a_sampled_action_on_paper():
    # With bounds −2 and 2, a spread of 0 is a log std of 0. So u = 0.5 + ε = (0, ln 2).
    actor = constant_actor(torch.full((1, 2), 0.5), torch.zeros(1, 2), Config(log_std_min=-2))
    noise = torch.tensor([[-0.5, math.log(2) - 0.5]])
    action, log_prob = actor.policy(None, noise)
    close(action, torch.tensor([[0.0, 0.6]]))
    close(log_prob, -noise.square().sum(1) / 2 - math.log(2 * math.pi) - math.log(1 - 0.6**2))
    close(actor.act(None, None), torch.full((1, 2), math.tanh(0.5)))


@pytest.mark.parametrize(("preset", "least"), [("high-utd", -10), ("priming", -5)])
def test_the_log_std_is_bounded(preset, least):
    actor = constant_actor(torch.zeros(2, 1), torch.tensor([[-1e6], [1e6]]), PRESETS[preset])
    _, log_prob = actor.policy(None, torch.zeros(2, 1))
    close(log_prob, -torch.tensor([least, 2.0]) - math.log(2 * math.pi) / 2)


def test_saturated_tanh_has_a_finite_log_probability_and_gradient():
    mean = torch.tensor([[-1e4], [-30.0], [30.0], [1e4]], requires_grad=True)
    actor = constant_actor(mean, torch.zeros(4, 1), Config(log_std_min=-2))
    action, log_prob = actor.policy(None, torch.zeros(4, 1))
    log_prob.sum().backward()
    assert action.flatten().tolist() == [-1, -1, 1, 1]
    # Far out, 1 − tanh²u is 4 exp(−2|u|).
    close(log_prob, 2 * mean[:, 0].abs() - math.log(4) - math.log(2 * math.pi) / 2)
    close(mean.grad, 2 * mean.sign())


def test_the_losses_on_paper():
    q, log_prob = torch.tensor([[1.0, 8.0], [3.0, 6.0]]), torch.tensor([-2.0, 4.0])
    value = sac.state_value(q, log_prob, alpha=torch.tensor(0.5))
    assert value.tolist() == [1 + 1, 6 - 2]
    batch = Batch(None, None, torch.tensor([1.0, 3.0]), None, torch.tensor([False, True]))
    assert sac.td_target(batch, value, discount=0.5).tolist() == [2, 3]
    assert sac.cloning_loss(torch.tensor([[3.0, 4.0], [0.0, 1.0]]), torch.zeros(2, 2)) == 13
    agent, _ = make_runs(Config(hidden=(1,), initial_temperature=0.5), (0,))  # its target is −1
    assert agent.temperature_loss(torch.tensor(3.0)).item() == pytest.approx(0.5 * 4)


class PlainSAC:
    """One run, as a textbook would write it."""

    def __init__(self, run, config):
        self.config = config
        self.critics = nn.ModuleList(PlainNetwork(c, config.ofn) for c in run.networks["critic"])
        self.targets, self.actor = deepcopy(self.critics), PlainNetwork(run.networks["actor"])
        self.log_alpha = torch.tensor(math.log(config.initial_temperature), requires_grad=True)
        sgd = partial(torch.optim.SGD, momentum=0.9)
        make = sgd if config.prime_optimiser == "sgd" else torch.optim.Adam
        self.optimisers = {
            "critic": make(self.critics.parameters(), config.lr, weight_decay=config.weight_decay),
            "actor": make(self.actor.parameters(), config.lr),
            "temperature": make([self.log_alpha], config.temperature_lr),
        }

    def policy(self, obs, noise):
        # In double precision: `Normal` recovers the noise by a subtraction that loses digits.
        mean, spread = self.actor(obs).double().chunk(2, dim=1)
        low = self.config.log_std_min
        std = (low + 0.5 * (2 - low) * (spread.tanh() + 1)).exp()
        squash = TanhTransform(cache_size=1)
        policy = TransformedDistribution(Independent(Normal(mean, std), 1), [squash])
        action = squash(mean + std * noise)
        return action.to(obs.dtype), policy.log_prob(action).to(obs.dtype)

    def step(self, name, loss):
        self.optimisers[name].zero_grad()
        loss.backward()
        self.optimisers[name].step()

    def update(self, batch, weight, noise, priming):
        config, alpha = self.config, self.log_alpha.exp().item()
        with torch.no_grad():
            action, log_prob = self.policy(batch.next_obs, noise[0])
            later = all_q(self.targets, batch.next_obs, action).min(0).values - alpha * log_prob
            y = batch.reward + config.discount * (1 - batch.terminal.to(later.dtype)) * later
        q = all_q(self.critics, batch.obs, batch.action)
        squares = [nn.functional.mse_loss(one, y, reduction="none") for one in q]
        self.step("critic", sum((weight * square).mean() for square in squares))

        for target, new in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
            target.data = config.tau * new.data + (1 - config.tau) * target.data

        action, log_prob = self.policy(batch.obs, noise[1])
        loss = (alpha * log_prob - all_q(self.critics, batch.obs, action).min(0).values).mean()
        if priming:
            loss = loss + config.cloning * (action - batch.action).norm(dim=1).square().mean()
        self.step("actor", loss)

        surplus = -log_prob.detach() - config.target_entropy * action.shape[1]
        self.step("temperature", (self.log_alpha.exp() * surplus).mean())
        return q.detach() - y


def all_q(critics, obs, action):
    return torch.stack([critic(torch.cat([obs, action], dim=1))[:, 0] for critic in critics])


def random_batch(runs, size, seed):
    sizes = [OBS, ACTIONS, 1, OBS, 1]
    obs, action, reward, after, end = randn(runs, size, sum(sizes), seed=seed).split(sizes, -1)
    return Batch(obs, action.tanh(), reward[..., 0], after, end[..., 0] > 0.5)


def make_runs(config, seeds):
    """An agent on no task, and a view of each of its runs."""
    setup = make_setup(replace(config, capacity=1), seeds, OBS, ACTIONS)
    agent = make_agent(config, setup)
    return agent, TrainingState(config, seeds, setup.streams, vars(agent), setup.replay, None).runs


def update(agent, batch, noise, runs, weight=None, priming=False, period_ends=True):
    """`noise` is (runs, uses, batch, actions), or the noise by name."""
    config = agent.config
    sample = Sample(
        batch, config.discount, 1 + 0 * batch.reward if weight is None else weight, None
    )
    if not isinstance(noise, dict):
        noise = dict(zip(("next_action", "action"), noise.unbind(1), strict=False))
    phase = Phase(runs, RULES[config.optimiser_for(priming)], priming, period_ends)
    return agent.update(sample, noise, phase).detach()


VARIANTS = {
    "plain": {},
    "importance weights": {"sampler": "prioritised"},
    "weight decay": {"weight_decay": 0.05},
    "cloning": {"cloning": 2.0, "prime_updates": 4},
    "priming preset": {"initial_temperature": 0.1, "target_entropy": -1.0, "log_std_min": -5.0},
    # Adam hides a gradient that is wrong by a constant factor. SGD does not.
    "sgd": {"prime_optimiser": "sgd", "prime_updates": 6, "cloning": 0.5},
    # Here a misplaced axis would broadcast with no error.
    "batch as large as the stack": {"batch_size": 3},
    "batch of one": {"batch_size": 1},
}


@pytest.mark.parametrize("critics", [pytest.param(1, marks=pytest.mark.slow), 2])
@pytest.mark.parametrize("ofn", [False, True])
@pytest.mark.parametrize("settings", VARIANTS.values(), ids=VARIANTS)
@parts.double_precision()
def test_updates_in_a_stack_equal_plain_ones_before_and_after_a_reset(critics, ofn, settings):
    shared = {"hidden": (32, 8), "batch_size": 16, "lr": 2e-3, "temperature_lr": 0.01, "tau": 0.1}
    config = Config(**shared | settings, ofn=ofn, critics=critics, discount=0.9)
    (agent, runs), size = make_runs(config, (0, 1, 2)), config.batch_size
    plain = [PlainSAC(run, config) for run in runs]
    for step in range(6):
        if step == 3:
            reset(runs[1])
            plain[1] = PlainSAC(runs[1], config)
        batch, noise = random_batch(3, size, step), randn(3, 2, size, ACTIONS, seed=100 + step)
        weight = (randn(3, size, seed=200 + step) * (config.sampler == "prioritised")).exp()
        priming = step < config.prime_updates
        error = update(agent, batch, noise, (0, 1, 2), weight, priming)
        assert error.shape == (3, critics, size)
        for index, (run, own) in enumerate(zip(runs, plain, strict=True)):
            rows = Batch(*(x[index] for x in batch))
            close(error[index], own.update(rows, weight[index], noise[index], priming))
            close(vector(run.networks["critic"]), vector(own.critics))
            close(vector(run.targets["critic"]), vector(own.targets))
            close(vector(run.networks["actor"]), vector(own.actor))
            close(run.scalars["temperature"].value, own.log_alpha)


@pytest.mark.parametrize(("target", "sign"), [(-100.0, -1), (100.0, 1)])
def test_the_temperature_steers_the_entropy_towards_its_target(target, sign):
    config = Config(hidden=(8,), target_entropy=target, temperature_lr=0.1)
    agent, (run, idle) = make_runs(config, (0, 1))
    before = snapshot(idle)
    update(agent, random_batch(2, 4, 0), randn(2, 2, 4, ACTIONS), (0,))
    assert run.scalars["temperature"].value.item() == pytest.approx(sign * 0.1)
    same(snapshot(idle), before)


def test_bf16_td_errors_are_close_to_float32s():
    batch, errors = random_batch(2, 64, 0), []
    for precision in ("float32", "bf16"):
        config = Config(hidden=(32, 32), precision=precision)
        agent, noise = make_runs(config, (0, 1))[0], randn(2, 2, 64, ACTIONS, seed=1)
        errors.append(update(agent, batch, noise, (0, 1)))
    assert 0 < (errors[1] - errors[0]).norm() / errors[0].norm() < 0.05


def assert_gain(weight, gain):
    close(torch.linalg.svdvals(weight), torch.full((min(weight.shape),), gain))


@pytest.mark.parametrize(("preset", "gain"), [("high-utd", 2**0.5), ("priming", 1.0)])
def test_weights_start_orthogonal_with_the_presets_gain(preset, gain):
    critics, actor = make_runs(PRESETS[preset], (0,))[1][0].networks.values()
    for layer in [*linear_layers(critics), *linear_layers(actor.encoder)]:
        assert_gain(layer.weight, gain)
    assert_gain(actor.head.weight[:ACTIONS], gain)
    assert_gain(actor.head.weight[ACTIONS:], 1.0)
    assert not any(layer.bias.any() for layer in linear_layers(critics) + linear_layers(actor))
    assert not torch.equal(vector(critics[0]), vector(critics[1]))


def test_a_users_encoder_keeps_its_own_initial_weights():
    encoder = nn.Linear(OBS + ACTIONS, 4)
    before = vector(encoder)
    critic = make_runs(Config(encoder=lambda *_: encoder), (0,))[1][0].networks["critic"][0]
    same(vector(critic.encoder), before)
    assert_gain(critic.head.weight, 2**0.5)


def test_ofn_layernorm_and_dropout_are_for_critics_and_targets_alone():
    _, (run,) = make_runs(Config(hidden=(8,), layernorm=True, dropout=0.1), (0,))
    extras = {OFN, nn.LayerNorm, nn.Dropout}
    networks = [run.networks["critic"], run.targets["critic"], run.networks["actor"]]
    assert [extras & set(map(type, n.modules())) for n in networks] == [extras, extras, set()]


@pytest.mark.parametrize(
    "settings",
    [
        {"replay_ratio": 0.5, "reset_every_steps": 30},
        {"dropout": 0.2, "sampler": "prioritised", "prime_updates": 2, "cloning": 1.0},
        {"encoder": parts.with_dropout},
    ],
)
def test_a_seed_lives_the_same_life_alone_and_in_a_stack(settings):
    alone, stacked = finish(start([5], **settings)), finish(start([3, 5], **settings))
    assert stacked.state_dict()["agent"]["streams"][1] == alone.state_dict()["agent"]["streams"][0]
    close(stacked.runs[1].replay[:], alone.runs[0].replay[:])
    close(snapshot(stacked.runs[1]), snapshot(alone.runs[0]))
    first, second = (run.replay[:] for run in stacked.runs)
    assert (first.action != second.action).all()


def test_update_noise_is_standard_normal_and_never_repeats():
    state = start((0, 1), batch_size=500)
    groups = [loop.draw_noise(state, UpdateGroup((0, 1), 2, False)) for _ in range(2)]
    rows = torch.cat(groups).reshape(-1, 500)  # one for each group, run, update and use
    assert abs(rows.mean()) < 4 / 8000**0.5
    assert (rows.cov() - torch.eye(16)).abs().max() < 0.25  # the standard error is at most 0.063


def test_the_loop_makes_every_update_that_it_counts():
    state = finish(start(prime_updates=3, replay_ratio=2.5, steps=38))  # 8 + 11 decisions
    counts = [optimiser.steps for optimiser in state.runs[0].optimisers.values()]
    assert [state.clock.updates[0], *counts] == [3 + 27] * 4
    assert not state.runs[0].replay[:].terminal.any()  # two time limits have passed


def test_a_nan_run_is_marked_goes_limp_and_leaves_its_neighbour_unchanged():
    healthy, sick = start((0, 1)), start((0, 1))
    parts.poison(sick.runs[1].networks["critic"])
    finish(healthy)
    finish(sick)
    same(snapshot(sick.runs[0]), snapshot(healthy.runs[0]))
    for rows in sick.rows.values():
        assert [(row["diverged"], row["physics_errors"]) for row in rows[-2:]] == [(0, 0), (1, 0)]
    stored = sick.runs[1].replay[:]
    assert len(stored.action) == 20 and not stored.action[9:].any()
    assert all(np.isfinite(column.numpy()).all() for column in stored)
