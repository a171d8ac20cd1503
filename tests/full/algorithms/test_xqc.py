import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Independent, Normal, TanhTransform, TransformedDistribution

from full.algorithms import xqc
from full.config import Config
from mvp.core.interventions import redo, reset
from mvp.core.nets import OFN, linear_layers
from mvp.core.replay import Batch, Sample
from tests.full import tiny
from tests.full.algorithms.test_sac import ACTIONS, finish, make_runs, random_batch, start, update
from tests.mvp.core import parts
from tests.mvp.core.parts import close, randn, same, snapshot


def make(seeds=(0,), **settings):
    agent, runs = make_runs(Config(**{"algorithm": "xqc", "hidden": (8, 6)} | settings), seeds)
    for stack in (*agent.critic.stacks, agent.actor.network):
        stack.learning = tuple(range(len(seeds)))  # as within an update
    return agent, runs


def test_the_published_sizes():
    _, (run,) = make(hidden=Config(algorithm="xqc").hidden)
    widths = [
        [layer.out_features for layer in linear_layers(network)]
        for network in (run.networks["critic"][1], run.networks["actor"])
    ]
    assert widths == [[512] * 4 + [101], [256] * 4 + [2 * ACTIONS]]


def test_projection_on_paper():
    layer = nn.Linear(2, 2)
    parts.assign(layer, [[3.0, 4.0], [0.0, -0.1]], 7.0)
    network = nn.Sequential(layer)
    xqc.project(network, dict(network.named_parameters()))
    close(layer.weight, torch.tensor([[0.6, 0.8], [0.0, -1.0]]))
    assert layer.bias.tolist() == [7, 7]


def test_the_reward_scale_on_paper():
    agent, _ = make((0, 1), discount=0.5)
    for reward, starts in [(4.0, True), (1.0, False), (1.0, True), (3.5, False)]:  # G: 4, 3, 1, 4
        batch = Batch(None, None, torch.tensor([reward, torch.nan]), None, None)
        agent.observe(batch, torch.tensor([starts] * 2), [0])
    close(agent.reward_scale, torch.tensor([[math.sqrt((1 + 0 + 4 + 1) / 4)], [1.0]]))


def test_the_learning_rate_falls_linearly_and_then_stays():
    agent, _ = make((0, 1, 2), lr_decay_updates=100)
    close(agent.lr_share(torch.tensor([0, 50, 999])), torch.tensor([1.0, 0.55, 0.1]))


def test_the_temperatures_learning_rate_falls_with_its_own_steps():
    agent, _ = make(lr_decay_updates=100, temperature_lr=0.1)
    agent.updates.value[:] = 3 * 50 + 2
    before = agent.temperature.value.item()
    update(agent, random_batch(1, 8, 0), randn(1, 2, 8, ACTIONS), (0,))
    # Adam's first step is as long as its learning rate.
    assert abs(agent.temperature.value.item() - before) == pytest.approx(0.055, rel=1e-3)


def test_the_actors_running_statistics_move_in_updates_without_its_step():
    agent, (run,) = make()
    batch, weights = random_batch(1, 2, 0), agent.actor.network.weights.clone()
    batch.obs[0, :, 0] = torch.tensor([1, 3])
    update(agent, batch, randn(1, 2, 2, ACTIONS), (0,), period_ends=False)
    assert run.networks["actor"].encoder[0].running_mean[0].item() == pytest.approx(0.02)
    assert torch.equal(agent.actor.network.weights, weights)


def certain(agent, q):
    """Make each critic and target give all its probability to the return q, whatever it sees."""
    for stack in agent.critic.stacks:
        head = stack[0][0].head
        head.weight.data.zero_()
        head.bias.data[:] = torch.where(torch.linspace(-5, 5, 101).sub(q).abs() < 0.01, 0, -30)
    agent.policy = lambda obs, noise: (noise, torch.full(obs.shape[:-1], 4.0))  # log π


def test_the_critics_loss_on_paper_with_the_discounts_and_weights_of_a_sample():
    agent, _ = make(critics=1, initial_temperature=0.25)
    agent.returns.value[:, 2, 0] = 4  # a variance, so rewards are halved
    certain(agent, 3)
    batch = random_batch(1, 2, 0)._replace(
        reward=torch.tensor([[4.0, 1.0]]), terminal=torch.tensor([[False, False]])
    )
    sample = Sample(batch, torch.tensor([[0.5, 0.25]]), torch.tensor([[1.0, 0.1]]), None)
    loss, td_error = agent.critic_loss(sample, {"next_action": batch.action})
    # y = r / 2 + γ (3 − 1) is 3 and 1. The second has the probability e⁻³⁰.
    close(td_error, torch.tensor([[[0.0, 2.0]]]))
    assert loss.item() == pytest.approx((0 + 0.1 * 30) / 2, rel=1e-4)


@pytest.mark.parametrize(("q", "edge_mass"), [(-5, 1), (4.9, 0), (5, 1)])
def test_the_diagnostics_are_in_the_units_of_the_reward(q, edge_mass):
    agent, _ = make(critics=1, initial_temperature=0.25)
    agent.returns.value[:, 2, 0] = 4
    certain(agent, q)
    obs, action = random_batch(1, 2, 0)[:2]
    close(agent.q_values(obs, action), torch.full((1, 1, 2), 2.0 * q))
    close(agent.bonus(obs, action), torch.full((1, 2), 2 * -0.25 * 4))
    assert agent.report(obs, action)["edge_mass"].item() == pytest.approx(edge_mass, abs=1e-6)


def test_without_scaling_the_range_holds_the_largest_return():
    agent, _ = make(reward_scaling=False, action_repeat=2, discount=0.9)
    assert agent.head.value(100 * torch.eye(101)[[0, -1]]).tolist() == pytest.approx([-20, 20])


def test_a_head_after_ofn_may_grow():
    _, (run,) = make(ofn=True, critics=1)
    critic = run.networks["critic"][0]
    for layer in linear_layers(critic):
        layer.weight.data *= 3
    head = critic.head.weight.clone()
    xqc.project(critic, dict(critic.named_parameters()))
    assert torch.equal(critic.head.weight, head)
    close(linear_layers(critic)[0].weight.norm(dim=1), torch.ones(8))


def test_batch_norms_two_modes_on_paper(monkeypatch):
    # Layer by layer, so that hooks see what each computes.
    monkeypatch.setattr(
        "mvp.core.batching.stack.can_batch", lambda layer: type(layer) is not nn.BatchNorm1d
    )
    agent, (run,) = make(critics=1, lr=1e-12)  # so that gains and offsets stay at 1 and 0
    norms = {name: net[0].encoder[0] for name, net in [("target", run.targets["critic"])]}
    norms |= {
        "critic": run.networks["critic"][0].encoder[0],
        "actor": run.networks["actor"].encoder[0],
    }
    seen = []
    for name, norm in norms.items():
        norm.register_forward_hook(lambda _, x, y, name=name: seen.append((name, y[:, 0].tolist())))
    batch = random_batch(1, 2, 0)
    batch.obs[0, :, 0], batch.next_obs[0, :, 0] = torch.tensor([1, 3]), torch.tensor([5, 7])
    update(agent, batch, randn(1, 2, 2, ACTIONS), (0,))

    def normal(values, mean, variance):
        return pytest.approx([(x - mean) / math.sqrt(variance + 1e-3) for x in values], rel=1e-5)

    assert seen == [
        ("actor", normal([5, 7], 0, 1)),  # a′: running statistics
        ("critic", normal([1, 3, 5, 7], 4, 5)),  # the joined batch's own
        ("target", normal([1, 3, 5, 7], 4, 5)),
        ("actor", normal([1, 3], 2, 1)),  # the actor's loss: its batch's own
        ("critic", normal([1, 3], 0.04, 0.99 + 0.01 * 20 / 3)),  # running, after one update
    ]
    seen.clear()
    agent.act(batch.obs, None)
    assert seen == [("actor", normal([1, 3], 0.02, 0.99 + 0.01 * 2))]


class PlainNet:
    """Written apart from the package, with batch norm by hand. Only first weights are borrowed."""

    def __init__(self, source):
        def borrow(x):
            return x.detach().clone().requires_grad_()

        self.weights = [borrow(layer.weight) for layer in linear_layers(source)]
        sizes = [weight.shape[1] for weight in self.weights]
        self.bias = torch.zeros(len(self.weights[-1]), requires_grad=True)
        self.gains = [torch.ones(size, requires_grad=True) for size in sizes]
        self.offsets = [torch.zeros(size, requires_grad=True) for size in sizes]
        self.running = [(torch.zeros(size), torch.ones(size)) for size in sizes]
        self.all = [*self.weights, self.bias, *self.gains, *self.offsets]

    def __call__(self, x, batch_statistics):
        for depth, weight in enumerate(self.weights):
            mean, variance = self.running[depth]
            if batch_statistics:
                new = x.detach().mean(0), x.detach().var(0)
                self.running[depth] = 0.99 * mean + 0.01 * new[0], 0.99 * variance + 0.01 * new[1]
                mean, variance = x.mean(0), x.var(0, correction=0)
            x = (x - mean) / (variance + 1e-3).sqrt() * self.gains[depth] + self.offsets[depth]
            x = (x.relu() if depth else x) @ weight.T
        return x + self.bias


class PlainXQC:
    def __init__(self, run, config, scale):
        self.config, self.scale, self.atoms = config, scale, torch.linspace(-5, 5, 101)
        self.critics = [PlainNet(critic) for critic in run.networks["critic"]]
        self.targets, self.actor = deepcopy(self.critics), PlainNet(run.networks["actor"])
        self.log_alpha = torch.tensor(math.log(config.initial_temperature), requires_grad=True)
        groups = [[x for net in self.critics for x in net.all], self.actor.all, [self.log_alpha]]
        kind = (
            torch.optim.Adam
            if config.optimiser == "adam"
            else lambda x: torch.optim.SGD(x, momentum=0.9)
        )
        self.optimisers = [kind(group) for group in groups]

    def policy(self, obs, noise, batch_statistics):
        mean, log_std = self.actor(obs, batch_statistics).chunk(2, dim=1)
        std, squash = log_std.clip(-10, 2).exp(), TanhTransform(cache_size=1)
        action = squash(mean + std * noise)
        policy = TransformedDistribution(Independent(Normal(mean, std), 1), [squash])
        return action, policy.log_prob(action)

    def step(self, which, loss, nets, count):
        optimiser = self.optimisers[which]
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - 0.9 * min(count / 4, 1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        for weight in (weight for net in nets for weight in net.weights):
            weight.data /= weight.data.norm(dim=1, keepdim=True)

    def target_distribution(self, batch, joined, log_prob):
        both = [net(joined, True)[len(log_prob) :].softmax(1) for net in self.targets]
        wanted = torch.zeros_like(both[0])
        for row, reward in enumerate(batch.reward):
            mass = min((one[row] for one in both), key=lambda p: p @ self.atoms)
            later = 0.9 * (self.atoms - self.log_alpha.exp() * log_prob[row]) * ~batch.terminal[row]
            moved = (reward / self.scale + later).clip(-5, 5)
            # Each atom takes a share that falls to zero at the distance of its neighbours.
            wanted[row] = (1 - (moved - self.atoms[:, None]).abs() / 0.1).relu() @ mass
        return wanted

    def update(self, batch, noise, count):
        with torch.no_grad():
            action, log_prob = self.policy(batch.next_obs, noise[0], False)
            now, later = (
                torch.cat([batch.obs, batch.action], 1),
                torch.cat([batch.next_obs, action], 1),
            )
            joined = torch.cat([now, later])
            wanted = self.target_distribution(batch, joined, log_prob)
        logits = [net(joined, True)[: len(now)] for net in self.critics]
        loss = sum(nn.functional.cross_entropy(one, wanted) for one in logits)
        self.step(0, loss, self.critics, count)
        for target, net in zip(self.targets, self.critics, strict=True):
            for old, new in zip(target.all, net.all, strict=True):
                old.data = 0.9 * old.data + 0.1 * new.data
        # As in the authors' code, the actor runs in every update, and one gradient in 3 is used.
        action, log_prob = self.policy(batch.obs, noise[1], True)
        if count % 3 == 2:
            x = torch.cat([batch.obs, action], 1)
            q = torch.minimum(*(net(x, False).softmax(1) @ self.atoms for net in self.critics))
            steps = count // 3
            self.step(1, (self.log_alpha.exp().item() * log_prob - q).mean(), [self.actor], steps)
            self.step(2, self.log_alpha.exp() * (-log_prob.detach().mean() + 1), [], steps)


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
@parts.double_precision()
def test_updates_in_a_stack_equal_plain_ones_before_and_after_a_reset(optimiser):
    rates = {"lr": 0.01, "temperature_lr": 0.01, "lr_decay_updates": 4, "optimiser": optimiser}
    agent, runs = make((0, 1), tau=0.1, discount=0.9, initial_temperature=0.2, **rates)
    agent.returns.value[:, 2, 0] = torch.tensor([4.0, 0.25])
    plain = [PlainXQC(run, agent.config, scale) for run, scale in zip(runs, (2, 0.5), strict=True)]
    for count in range(7):
        if count == 4:
            reset(runs[1])
            plain[1] = PlainXQC(runs[1], agent.config, 0.5)
        batch, noise = random_batch(2, 8, count), randn(2, 2, 8, ACTIONS, seed=count)
        update(agent, batch, noise, (0, 1), period_ends=count % 3 == 2)
        for index, (run, own) in enumerate(zip(runs, plain, strict=True)):
            own.update(Batch(*(x[index] for x in batch)), noise[index], count)
            x = randn(3, 7)
            pairs = [*zip(run.networks["critic"], own.critics, strict=True)]
            for ours, theirs in [*pairs, (run.networks["actor"], own.actor)]:
                inputs = x[:, : theirs.weights[0].shape[1]]
                torch.testing.assert_close(
                    ours(inputs), theirs(inputs, False), atol=1e-6, rtol=1e-6
                )
            torch.testing.assert_close(run.scalars["temperature"].value, own.log_alpha)


@pytest.mark.parametrize(
    "off", ["batch_norm", "weight_projection", "categorical", "reward_scaling"]
)
def test_each_part_can_be_switched_off_alone_and_ofn_on(off):
    state = finish(start(algorithm="xqc", ofn=True, steps=24, **{off: False}))
    critic, row = state.runs[0].networks["critic"][0], state.rows["train"][-1]
    lengths = torch.cat([layer.weight.norm(dim=1) for layer in linear_layers(critic)[:-1]])
    present = {
        "batch_norm": any(isinstance(layer, nn.BatchNorm1d) for layer in critic.modules()),
        "weight_projection": torch.allclose(lengths, torch.ones(())),
        "categorical": critic.head.out_features == 101,
        "reward_scaling": row["reward_scale"] != 1,
    }
    assert present == {part: part != off for part in present}
    assert isinstance(critic.norm, OFN) and np.isfinite([*row.values()]).all()


def test_measuring_moves_no_running_statistic():
    rarely, often = (finish(start(algorithm="xqc", eval_every=n, log_every=n)) for n in (40, 4))
    same(often.tensors(), rarely.tensors())


@pytest.mark.slow
def test_a_seed_learns_the_same_alone_and_in_a_stack_whose_runs_fall_out_of_step():
    settings = {"algorithm": "xqc", "task": tiny.WALK, "action_repeat": 3, "steps": 90}
    settings |= {"episode_steps": 99, "replay_ratio": 1}
    alone, stacked = start([5], **settings), start([3, 5], **settings)
    for state in (alone, stacked):
        # The next batch norm cancels the first one's offset, whose gradient is thus only rounding.
        # That is about the usual ε, and Adam would turn it into steps of full size.
        for learner in state.learners.values():
            learner.optimiser.epsilon = 1e-4
        finish(state)
    assert len(set(stacked.clock.updates)) == 2
    close(snapshot(stacked.runs[1]), snapshot(alone.runs[0]))
    close(stacked.runs[1].state, alone.runs[0].state)


@pytest.mark.slow
def test_a_resumed_run_has_the_numbers_of_an_unbroken_one(tmp_path):
    settings = {"algorithm": "xqc", "reset_every_updates": 24}
    for steps in (40, 60):
        resumed = tiny.run(tmp_path / "parts", steps=steps, **settings)
    assert tiny.texts(resumed) == tiny.texts(tiny.run(tmp_path / "whole", **settings))


def test_redo_revives_a_unit_that_batch_norm_has_silenced():
    run = finish(start(algorithm="xqc", steps=20)).runs[0]
    offsets = run.networks["critic"][0].encoder[1][1].bias.data
    offsets[0] = -1000
    redo(run, threshold=0.0, scope="critic")
    assert offsets[0] == 0


def test_bf16_reaches_the_hidden_layers_and_changes_little():
    obs, results = randn(1, 64, 5), []
    for precision in ("float32", "bf16"):
        agent, _ = make(precision=precision)
        results.append(agent.actor(obs, training=False))
    exact, rough = results
    assert rough.dtype == agent.actor.network.weights.dtype == torch.float32
    assert 0 < (rough - exact).norm() / exact.norm() < 0.02
