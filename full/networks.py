"""SAC's three learners, and how their weights start."""

import math
from functools import partial

import torch
from torch import nn

from full.config import Config
from full.sac import Learners
from mvp.core.agent import Streams
from mvp.core.learner import Learner
from mvp.core.nets import Ensemble, Network, Scalar, linear_layers, mlp, q_network


def make_critic(config: Config, obs_size: int, action_size: int) -> Ensemble:
    critics = Ensemble(q_network(config, obs_size + action_size, 1) for _ in range(config.critics))
    for critic in critics:
        # The user's own encoder keeps the weights that its author gave it.
        _orthogonal(critic.get_submodule("head") if config.encoder else critic, config.init_gain)
    return critics


def make_actor(config: Config, obs_size: int, action_size: int) -> Network:
    """Its outputs are the means, then what becomes the log standard deviations."""
    encoder = mlp(obs_size, config.hidden, config.activation)
    actor = Network(encoder, nn.Linear(config.hidden[-1], 2 * action_size))
    _orthogonal(actor, config.init_gain)
    actor.head.weight.data[action_size:] /= config.init_gain  # the log-std head has gain 1
    return actor


def make_learners(
    config: Config, obs_size: int, action_size: int, streams: Streams, device: torch.device
) -> Learners:
    dtype = torch.bfloat16 if config.precision == "bf16" else None
    learner = partial(Learner, streams=streams, device=device, hidden_dtype=dtype)
    critic = partial(make_critic, config, obs_size, action_size)
    actor = partial(make_actor, config, obs_size, action_size)
    temperature = partial(Scalar, math.log(config.initial_temperature))
    return Learners(
        learner(critic, lr=config.lr, weight_decay=config.weight_decay, with_target=True),
        learner(actor, lr=config.lr),
        learner(temperature, lr=config.temperature_lr),
    )


def _orthogonal(network: nn.Module, gain: float) -> None:
    for layer in linear_layers(network):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
