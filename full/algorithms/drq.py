"""DrQ (Kostrikov et al. 2021) as Nikishin et al. (2022) ran it. Start at `Agent.update`.

DrQ is SAC from images, with two additions. A convolutional encoder turns the frames into features
for the actor and the critic, and only the critic's loss trains it. And each image in a batch is
moved by a few pixels at random, so the networks cannot memorise the images in the buffer.

Shapes: R runs, C critics, B batch, A action size. The equations count axes from the right, so they
serve a single run too.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from full.agent import Noise, Setup
from full.config import PixelConfig
from mvp.core.images import as_floats, random_shift
from mvp.core.nets import Ensemble, Network, Scalar, mlp, q_network
from mvp.core.optim import Phase
from mvp.core.replay import Batch, Sample
from mvp.settings import redefault, setting

LOG_STD_MIN, LOG_STD_MAX = -10.0, 2.0
LATENT = 50  # the width of the first layer of the actor, and of the critic


@dataclass(frozen=True, kw_only=True)
class Settings(PixelConfig):
    PRESETS: ClassVar[dict[str, Any]] = {
        "quick": {
            **{"task": "walker-stand", "steps": 40_000, "action_repeat": 4, "n_step": 3},
            **{"frame_size": 32, "random_shift": 2, "shadows": False, "channels": (16, 32, 32)},
            **{"hidden": (128, 128), "batch_size": 64, "lr": 1e-3, "temperature_lr": 1e-3},
            **{"tau": 0.01, "discount": 0.97, "eval_every": 4000, "eval_episodes": 5},
        }
    }

    task: str = redefault(PixelConfig, "task", "finger-spin")
    steps: int = redefault(PixelConfig, "steps", 500_000)
    warmup_steps: int = redefault(PixelConfig, "warmup_steps", 2000)
    batch_size: int = redefault(PixelConfig, "batch_size", 512)
    capacity: int = redefault(PixelConfig, "capacity", 100_000)
    ofn: bool = redefault(PixelConfig, "ofn", False)
    frame_size: int = redefault(PixelConfig, "frame_size", 64)
    frame_stack: int = redefault(PixelConfig, "frame_stack", 3)
    # What the encoder has learned is slow to learn again, and is not where the bias lies.
    reset_scope: str = redefault(PixelConfig, "reset_scope", "keep-encoder")

    channels: tuple[int, ...] = setting(
        (32, 64, 128, 256), "Of the encoder's convolutions, joined by commas.", least=1, most=1024
    )
    temperature_lr: float = setting(3e-4, "Learning rate of log alpha.", above=0)
    initial_temperature: float = setting(0.1, "Alpha at the start and after a reset.", above=0)
    target_entropy: float = setting(-1.0, "Target entropy per action dimension.")


class Agent:
    acts_with = ("encoder", "actor")
    period = 1  # every update is the same

    def __init__(self, config: Settings, setup: Setup) -> None:
        self.config, self.action_size = config, setup.action_size
        self.encoder = setup.learner(lambda: Encoder(config), config.lr, target=True)
        self.critic = setup.learner(
            lambda: Critic(config, setup.action_size), config.lr, config.weight_decay, target=True
        )
        self.actor = setup.learner(lambda: make_actor(config, setup.action_size), config.lr)
        log_alpha = math.log(config.initial_temperature)
        self.temperature = setup.learner(lambda: Scalar(log_alpha), config.temperature_lr)

    def update(self, sample: Sample, noise: Noise, phase: Phase) -> Tensor:
        """Shift the images. Then step as SAC does, with the encoder as part of the critic."""
        batch, most = sample.batch, self.config.random_shift
        obs = random_shift(batch.obs, noise["shift"], most)
        next_obs = random_shift(batch.next_obs, noise["next_shift"], most)
        shifted = sample._replace(batch=batch._replace(obs=obs, next_obs=next_obs))

        loss, td_error = self.critic_loss(shifted, noise)
        self.critic.step(loss, phase, self.encoder)
        self.critic.update_target(self.config.tau, phase)
        self.encoder.update_target(self.config.tau, phase)

        loss, entropy = self.actor_loss(obs, noise)
        self.actor.step(loss, phase)

        self.temperature.step(self.temperature_loss(entropy), phase)
        return td_error

    def critic_loss(self, sample: Sample, noise: Noise) -> tuple[Tensor, Tensor]:
        """Mean δ², summed over the critics; and δ = Q(s, a) − y.  (R,) and (R, C, B)."""
        batch = sample.batch
        with torch.no_grad():
            next_action, log_prob = self.policy(self.encoder(batch.next_obs), noise["next_action"])
            next_q = self.critic.target(self.encoder.target(batch.next_obs), next_action)
            next_value = next_q.amin(-2) - self.alpha * log_prob
            target = batch.reward + sample.discount * next_value.masked_fill(batch.terminal, 0)
        td_error = self.q_values(batch.obs, batch.action) - target.unsqueeze(-2)
        return (sample.weight.unsqueeze(-2) * td_error.square()).mean(-1).sum(-1), td_error

    def actor_loss(self, obs: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """α log π − min꜀ Q꜀, averaged; and the policy's entropy.  (R,) and (R,)."""
        with torch.no_grad():  # the actor's gradients would disturb what the critic relies on
            features = self.encoder(obs)
        action, log_prob = self.policy(features, noise["action"])
        q = self.critic(features, action).amin(-2)
        return (self.alpha * log_prob - q).mean(-1), -log_prob.detach().mean(-1)

    def temperature_loss(self, entropy: Tensor) -> Tensor:
        """α (H − H̄): α falls while the entropy is above its target, and rises below it.  (R,)."""
        target_entropy = self.config.target_entropy * self.action_size
        return self.temperature.value.exp() * (entropy - target_entropy)

    def policy(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """a = tanh(μ + σε) and log π(a|s).  (R, B, A) and (R, B)."""
        mean, spread = self.actor(features).chunk(2, dim=-1)
        log_std = LOG_STD_MIN + (LOG_STD_MAX - LOG_STD_MIN) * (spread.tanh() + 1) / 2
        u = mean + log_std.exp() * noise
        log_normal = noise.square() / -2 - math.log(2 * math.pi) / 2 - log_std
        # log(1 − tanh²u), in a form that stays finite where tanh saturates.
        log_slope = 2 * (math.log(2) - u - softplus(-2 * u))
        return u.tanh(), (log_normal - log_slope).sum(-1)

    def act(self, obs: Tensor, noise: Tensor | None) -> Tensor:
        """An action drawn from π; or without noise, tanh μ(s). Acting shifts no image."""
        if noise is None:
            return self.actor(self.encoder(obs)).chunk(2, dim=-1)[0].tanh()
        return self.policy(self.encoder(obs), noise)[0]

    def q_values(self, obs: Tensor, action: Tensor) -> Tensor:
        """Q꜀(s, a) of every critic.  (R, C, B)."""
        return self.critic(self.encoder(obs), action)

    @property
    def alpha(self) -> Tensor:
        """(R, 1), so that it fits a batch."""
        return self.temperature.value.detach().exp().unsqueeze(-1)

    def noise_shapes(self, batch_size: int) -> dict[str, tuple[int, ...]]:
        """The standard normal numbers that one update of one run uses."""
        actions = dict.fromkeys(("next_action", "action"), (batch_size, self.action_size))
        return {**actions, "shift": (batch_size, 2), "next_shift": (batch_size, 2)}

    # The rest is for the diagnostics, which look at one run at a time.

    def inputs(self, network: str, batch: Batch) -> Any:
        if network == "encoder":
            return batch.obs
        features = self.encoder(batch.obs)
        return (features, batch.action) if network == "critic" else features

    def bonus(self, obs: Tensor, noise: Tensor) -> Tensor:
        """What Q counts beside the reward: −α log π(a|s).  (B,)."""
        return -self.alpha * self.policy(self.encoder(obs), noise)[1]

    def report(self, obs: Tensor, noise: Tensor) -> dict[str, Tensor]:
        log_prob = self.policy(self.encoder(obs), noise)[1]
        return {"temperature": self.alpha, "entropy": -log_prob.mean()}


class Encoder(nn.Module):
    """3 × 3 convolutions, each of which halves the image's width."""

    def __init__(self, config: Settings) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for before, after in pairwise([config.frame_stack, *config.channels]):
            self.layers.extend([nn.Conv2d(before, after, 3, stride=2, padding=1), nn.ReLU()])
        initialise(self)

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(as_floats(frames)).flatten(1)


class Critic(nn.Module):
    """(features, action) -> (C, B). The critics share their first layer."""

    def __init__(self, config: Settings, actions: int) -> None:
        super().__init__()
        self.trunk = make_trunk(config)
        self.critics = Ensemble(
            q_network(config, LATENT + actions, 1) for _ in range(config.critics)
        )
        if not config.encoder:  # the user's own keeps the weights that its author gave it
            initialise(self.critics)

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        return self.critics(self.trunk(features), action).squeeze(-1)


def make_actor(config: Settings, actions: int) -> nn.Module:
    """Its outputs are the means, then what becomes the log standard deviations."""
    hidden = mlp(LATENT, config.hidden, config.activation)
    head = nn.Linear(config.hidden[-1], 2 * actions)
    initialise(hidden)
    initialise(head)
    head.weight.data[actions:] /= 2**0.5  # the log-std head has gain 1
    return Network(nn.Sequential(make_trunk(config), hidden), head)


def make_trunk(config: Settings) -> nn.Module:
    """Thousands of features become a few numbers between −1 and 1, like an action."""
    width = -(-config.frame_size // 2 ** len(config.channels))
    features = config.channels[-1] * width**2
    layer = nn.Linear(features, LATENT)
    initialise(layer, gain=1.0)  # no ReLU follows it
    return nn.Sequential(layer, nn.LayerNorm(LATENT), nn.Tanh())


def initialise(network: nn.Module, gain: float = 2**0.5) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.get_parameter("bias"))
