"""Small agents, modules and comparisons that the tests of the maths share."""

import sys
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import nn

from mvp.core.nets import Ensemble, Network, Scalar, mlp, q_network
from mvp.core.optim import RULES, Learner, Phase
from mvp.core.options import Options
from mvp.core.replay import Batch, Replay
from mvp.core.seeding import make_streams
from mvp.core.state import TrainingState

INPUTS = 3


def vector(module):
    return nn.utils.parameters_to_vector(module.parameters()).detach().clone()


def moments(optimiser):
    tensors = [*optimiser.first.values(), *optimiser.second.values(), optimiser.steps]
    return torch.cat([tensor.flatten() for tensor in tensors])


def snapshot(run):
    """Copies of all that one run has learned, by name."""
    return {
        **{name: vector(module) for name, module in (run.networks | run.scalars).items()},
        **{f"{name} target": vector(module) for name, module in run.targets.items()},
        **{f"{name} moments": moments(state) for name, state in run.optimisers.items()},
    }


def changed(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def close(actual, expected):
    """Equal but for rounding. A step of the tests' optimisers is 100 times this or more."""
    scale = 1e-4 if torch.get_default_dtype() == torch.float64 else 1
    torch.testing.assert_close(actual, expected, rtol=scale * 1e-4, atol=scale * 1e-5)


@contextmanager
def double_precision():
    """For comparing Adam's steps weight by weight.

    Under OFN, a feature vector with one active unit has a gradient of exactly zero. In float32
    its rounding error is about Adam's ε, and Adam turns that into a step of full size.
    """
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@torch.no_grad()
def assign(layer, weight, bias=0.0):
    layer.weight.copy_(torch.as_tensor(weight))
    layer.bias.copy_(torch.as_tensor(bias))


@torch.no_grad()
def poison(module):
    for parameter in module.parameters():
        parameter.fill_(torch.nan)


def make_replay(runs, capacity):
    obs, number = torch.zeros(INPUTS), torch.zeros(())
    return Replay(runs, capacity, Batch(obs, number, number, obs, number.bool()))


def transitions(rewards, starts=True):
    """One for each reward, which also serves as its label."""
    rewards = np.array(rewards, np.float32)
    obs = np.sin(rewards[:, None] * np.arange(1, INPUTS + 1, dtype=np.float32))
    return [obs, -rewards, rewards, obs + 1, rewards % 2 == 0, np.full(len(rewards), starts)]


def make_agent(seeds=(0, 1), stored=8, **settings):
    """An actor, critics and a temperature on no environment, with rewards 0, 1, ... stored."""
    defaults = {"hidden": (8, 8), "batch_size": 4, "capacity": 64, "ofn": False}
    options, streams = Options(**defaults | settings), make_streams(seeds)
    learner = partial(Learner, streams=streams, lr=0.01)
    learners = {
        "critic": learner(
            lambda: Ensemble(q_network(options, INPUTS, 1) for _ in range(options.critics)),
            weight_decay=options.weight_decay,
            target=True,
        ),
        "actor": learner(
            lambda: Network(mlp(INPUTS, options.hidden), nn.Linear(options.hidden[-1], 2))
        ),
        "temperature": learner(partial(Scalar, 0.5)),
    }
    replay = make_replay(len(seeds), options.capacity)
    agent = TrainingState(options, seeds, streams, learners, replay, lambda _, __, batch: batch.obs)
    for reward in range(stored):
        agent.store(np.arange(len(seeds)), transitions([reward] * len(seeds)))
    return agent


def practise(agent, runs=None, updates=3, rule="adam"):
    """Move every weight, target and moment away from where it began."""
    runs = runs or tuple(range(len(agent.seeds)))
    critic, actor, temperature = agent.learners.values()
    phase = Phase(runs, RULES[rule])
    for sample in agent.sampling.samples(runs, updates):
        for learner in (critic, actor):
            with agent.learning(runs):
                loss = (learner(sample.batch.obs) - 1).square().flatten(1).mean(1)
            learner.step(loss, phase)
        temperature.step(temperature.value.square(), phase)
        critic.update_target(0.5, phase)


class Residual(nn.Module):
    """A module that the stack has no batched version for."""

    def __init__(self, inputs, hidden):
        super().__init__()
        self.first, self.second = nn.Linear(inputs, hidden[0]), nn.Linear(hidden[0], hidden[0])

    def forward(self, x):
        x = self.first(x).tanh()
        return x + self.second(x).relu()


def with_buffers(inputs, hidden):
    return nn.Sequential(nn.Linear(inputs, hidden[0]), nn.Tanh(), nn.BatchNorm1d(hidden[0]))


def with_dropout(inputs, hidden):
    return nn.Sequential(Residual(inputs, hidden), nn.Dropout(0.5))


def with_frozen(inputs, hidden):
    encoder = mlp(inputs, hidden)
    encoder[0].requires_grad_(False)
    return encoder


def with_tied(inputs, hidden):
    twice = nn.Linear(hidden[0], hidden[0])
    return nn.Sequential(nn.Linear(inputs, hidden[0]), nn.Tanh(), twice, nn.Tanh(), twice)


def with_everything(inputs, hidden):
    """A residual block, tied weights, a convolution and batch norm."""
    twice, picture = nn.Linear(16, 16), nn.Unflatten(-1, (1, 4, 4))
    body = Residual(inputs, (16,)), twice, nn.Tanh(), twice
    return nn.Sequential(*body, picture, nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten())


class Noisy(Residual):
    def forward(self, x):
        return super().forward(x + torch.randn_like(x) * self.training)


class PlainNetwork(nn.Module):
    """An MLP written apart from the package, to hold it to. Only starting weights are borrowed."""

    def __init__(self, source, ofn=False, softmax=False):
        super().__init__()
        self.ofn, self.softmax, self.layers = ofn, softmax, nn.ModuleList()
        for layer in source.modules():
            if isinstance(layer, nn.Linear):
                self.layers.append(nn.Linear(layer.in_features, layer.out_features))
                assign(self.layers[-1], layer.weight, layer.bias)

    def forward(self, x):
        for layer in self.layers[:-1]:
            x = layer(x).relu()
        if self.ofn:
            x = x / x.norm(dim=1, keepdim=True).clamp_min(1e-8)
        x = self.layers[-1](x)
        return x.softmax(1) if self.softmax else x


def replaced_modules(plain, fast):
    """Our modules with a function that `plain()` runs and `fast()` does not."""

    def functions_run_by(work):
        found = set()
        sys.setprofile(
            lambda frame, *_: found.add((frame.f_globals.get("__name__", ""), frame.f_code))
        )
        try:
            work()
        finally:
            sys.setprofile(None)
        return found

    fast()  # compiling under a profiler would be slow
    only_plain = functions_run_by(plain) - functions_run_by(fast)
    return {module for module, _ in only_plain if module.startswith(("mvp.", "full."))}
