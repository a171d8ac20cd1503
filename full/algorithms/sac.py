"""Soft actor-critic, or SAC (Haarnoja et al. 2018). Start at `Agent.update`.

The critic Q(s, a) predicts the return. The actor is a policy π(a|s) that seeks a high Q and also
stays random. The temperature α is the reward for that randomness, which is measured as entropy.

Shapes: R runs, C critics, B batch, A action size. The equations count axes from the right, so they
serve a single run too. OFN does not appear: it is a layer of the critic, in mvp/core/nets.py.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from full.agent import Noise, Setup
from full.config import Config
from mvp.core.nets import Ensemble, Network, Scalar, mlp, q_network
from mvp.core.optim import Learner, Phase
from mvp.core.replay import Batch, Sample
from mvp.settings import Needs, setting

LOG_STD_MAX = 2.0


@dataclass(frozen=True, kw_only=True)
class Settings(Config):
    EQUATIONS = ("state_value", "td_target", "cloning_loss")

    temperature_lr: float = setting(3e-4, "Learning rate of log alpha.", above=0)
    initial_temperature: float = setting(1.0, "Alpha at the start and after a reset.", above=0)
    target_entropy: float = setting(-0.5, "Target entropy per action dimension.")
    log_std_min: float = setting(-10.0, "The policy's log std lies between this and 2.", below=2)
    combine_critics: str = setting(
        "min",
        "Whether the target and the actor use the lowest of the critics, or their mean.",
        choices=("min", "mean"),
        needs=Needs("two or more --critics", lambda config: config.critics > 1),
    )
    init_gain: float = setting(2**0.5, "Gain of the orthogonal initialisation.", above=0)
    cloning: float = setting(
        0.0, "Weight of behaviour cloning, during priming only.", least=0, needs="prime_updates"
    )


class Agent:
    acts_with = ("actor",)
    period = 1  # every update is the same

    def __init__(self, config: Settings, setup: Setup) -> None:
        self.config, self.action_size = config, setup.action_size
        self.critic = self.critic_learner(config, setup)
        self.actor = setup.learner(lambda: make_actor(config, setup), config.lr)
        log_alpha = math.log(config.initial_temperature)
        self.temperature = setup.learner(lambda: Scalar(log_alpha), config.temperature_lr)
        # Each of these is the function below, unless --equations gives one of the same name.
        self.state_value = config.equation(state_value)
        self.td_target = config.equation(td_target)
        self.cloning_loss = config.equation(cloning_loss)

    def critic_learner(self, config: Settings, setup: Setup) -> Learner:
        """The critics, with their optimiser and their targets."""
        return setup.learner(
            lambda: make_critic(config, setup), config.lr, config.weight_decay, target=True
        )

    def update(self, sample: Sample, noise: Noise, phase: Phase) -> Tensor:
        """Step the critic, its target, the actor and the temperature. Returns the TD errors."""
        loss, td_error = self.critic_loss(sample, noise)
        self.critic.step(loss, phase)
        self.critic.update_target(self.config.tau, phase)

        loss, entropy = self.actor_loss(sample.batch, noise, phase.priming)
        self.actor.step(loss, phase)

        self.temperature.step(self.temperature_loss(entropy), phase)
        return td_error

    def critic_loss(self, sample: Sample, noise: Noise) -> tuple[Tensor, Tensor]:
        """Mean δ², summed over the critics; and δ = Q(s, a) − y.  (R,) and (R, C, B)."""
        batch = sample.batch
        with torch.no_grad():
            # Unlike DQN's, V(s′) needs an action, which the actor supplies.
            next_action, log_prob = self.policy(batch.next_obs, noise["next_action"])
            next_q = self.critic.target(batch.next_obs, next_action).squeeze(-1)
            next_value = self.value(next_q, log_prob)
            target = self.td_target(batch, next_value, sample.discount)
        td_error = self.q_values(batch.obs, batch.action) - target.unsqueeze(-2)
        return (sample.weight.unsqueeze(-2) * td_error.square()).mean(-1).sum(-1), td_error

    def actor_loss(self, batch: Batch, noise: Noise, priming: bool) -> tuple[Tensor, Tensor]:
        """−V(s), averaged; and the policy's entropy, −log π, averaged.  (R,) and (R,)."""
        action, log_prob = self.policy(batch.obs, noise["action"])
        loss = -self.value(self.q_values(batch.obs, action), log_prob).mean(-1)
        if priming and self.config.cloning:
            loss = loss + self.config.cloning * self.cloning_loss(action, batch.action)
        return loss, -log_prob.detach().mean(-1)

    def temperature_loss(self, entropy: Tensor) -> Tensor:
        """α (H − H̄): α falls while the entropy is above its target, and rises below it.  (R,)."""
        target_entropy = self.config.target_entropy * self.action_size
        return self.temperature.value.exp() * (entropy - target_entropy)

    def value(self, q: Tensor, log_prob: Tensor) -> Tensor:
        """V(s), from every critic's Q of an action drawn from π.  (R, C, B) -> (R, B)."""
        if self.config.combine_critics == "mean":
            q = q.mean(-2, keepdim=True)
        return self.state_value(q, log_prob, self.alpha)

    def policy(self, obs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """a = tanh(μ + σε) and log π(a|s).  (R, B, A) and (R, B)."""
        mean, spread = self.actor(obs).chunk(2, dim=-1)
        low, high = self.config.log_std_min, LOG_STD_MAX
        log_std = (high + low) / 2 + (high - low) / 2 * spread.tanh()
        u = mean.addcmul(log_std.exp(), noise)
        log_normal = noise.square() / -2 - math.log(2 * math.pi) / 2 - log_std
        # log(1 − tanh²u), in a form that stays finite where tanh saturates.
        log_slope = 2 * (math.log(2) - u - softplus(-2 * u))
        return u.tanh(), (log_normal - log_slope).sum(-1)

    def act(self, obs: Tensor, noise: Tensor | None) -> Tensor:
        """An action drawn from π; or without noise, for evaluation, tanh μ(s).  (R, B, A)."""
        if noise is None:
            return self.actor(obs).chunk(2, dim=-1)[0].tanh()
        return self.policy(obs, noise)[0]

    def q_values(self, obs: Tensor, action: Tensor) -> Tensor:
        """Q꜀(s, a) of every critic.  (R, C, B)."""
        return self.critic(obs, action).squeeze(-1)

    @property
    def alpha(self) -> Tensor:
        return self.temperature.value.detach().exp()

    def noise_shapes(self, batch_size: int) -> dict[str, tuple[int, ...]]:
        """The standard normal numbers, ε, that one update of one run uses."""
        return dict.fromkeys(("next_action", "action"), (batch_size, self.action_size))

    # The rest is for the diagnostics, which look at one run at a time.

    def inputs(self, network: str, batch: Batch) -> Tensor:
        return torch.cat([batch.obs, batch.action], dim=-1) if network == "critic" else batch.obs

    def bonus(self, obs: Tensor, noise: Tensor) -> Tensor:
        """What Q counts beside the reward: −α log π(a|s).  (B,)."""
        return -self.alpha * self.policy(obs, noise)[1]

    def report(self, obs: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """Columns of train.csv. The bound on Q allows for the `temperature`."""
        return {"temperature": self.alpha, "entropy": -self.policy(obs, noise)[1].mean()}


def state_value(q: Tensor, log_prob: Tensor, alpha: Tensor) -> Tensor:
    """V(s) = min꜀ Q꜀(s, a) − α log π(a|s), for a drawn from π.  (R, C, B) -> (R, B)."""
    return q.amin(-2) - alpha.unsqueeze(-1) * log_prob


def td_target(batch: Batch, next_value: Tensor, discount: Tensor | float) -> Tensor:
    """y = r + γ V̄(s′), or just r at a terminal state.  (R, B)."""
    return batch.reward + discount * next_value.masked_fill(batch.terminal, 0)


def cloning_loss(action: Tensor, stored: Tensor) -> Tensor:
    """Mean ‖a − â‖², which keeps the policy near actions that the critic has seen.  (R,)."""
    return (action - stored).square().sum(-1).mean(-1)


def make_critic(config: Settings, setup: Setup) -> nn.Module:
    inputs = setup.obs_size + setup.action_size
    critics = Ensemble(q_network(config, inputs, 1) for _ in range(config.critics))
    for critic in critics:
        # The user's own encoder keeps the weights that its author gave it.
        initialise(critic.get_submodule("head") if config.encoder else critic, config.init_gain)
    return critics


def make_actor(config: Settings, setup: Setup) -> nn.Module:
    """Its outputs are the means, then what becomes the log standard deviations."""
    encoder = mlp(setup.obs_size, config.hidden, config.activation)
    actor = Network(encoder, nn.Linear(config.hidden[-1], 2 * setup.action_size))
    initialise(actor, config.init_gain)
    actor.head.weight.data[setup.action_size :] /= config.init_gain  # the log-std head has gain 1
    return actor


def initialise(network: nn.Module, gain: float) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
