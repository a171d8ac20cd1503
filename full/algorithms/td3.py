"""Twin delayed DDPG, or TD3 (Fujimoto et al. 2018). Start at `Agent.update`.

The actor μ(s) gives one action, and noise is added to it to explore. Three things keep the critic
Q(s, a) from overestimating: the target takes the smaller of two critics, the target's action is
smoothed with noise, and the actor steps less often than the critic.

Shapes: R runs, C critics, B batch, A action size. The equations count axes from the right, so they
serve a single run too. OFN, if it is on, is a layer of the critic, in mvp/core/nets.py.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from full.agent import Noise, Setup
from full.config import Config
from mvp.core.nets import Ensemble, Network, mlp, q_network
from mvp.core.optim import Phase
from mvp.core.replay import Batch, Sample
from mvp.settings import redefault, setting


@dataclass(frozen=True, kw_only=True)
class Settings(Config):
    EQUATIONS = ("td_target", "cloning_loss")

    ofn: bool = redefault(Config, "ofn", False)
    policy_delay: int = setting(2, "Critic updates for each actor update.", least=1, most=1000)
    exploration_noise: float = setting(0.1, "Standard deviation of the noise in acting.", least=0)
    target_noise: float = setting(0.2, "Standard deviation of the target action's noise.", least=0)
    target_noise_clip: float = setting(0.5, "The largest size of that noise.", least=0)
    cloning: float = setting(
        0.0, "Weight of behaviour cloning, during priming only.", least=0, needs="prime_updates"
    )


class Agent:
    acts_with = ("actor",)

    def __init__(self, config: Settings, setup: Setup) -> None:
        self.config, self.action_size = config, setup.action_size
        self.period = config.policy_delay
        self.critic = setup.learner(
            lambda: make_critic(config, setup), config.lr, config.weight_decay, target=True
        )
        self.actor = setup.learner(lambda: make_actor(config, setup), config.lr, target=True)
        # Each of these is the function below, unless --equations gives one of the same name.
        self.td_target = config.equation(td_target)
        self.cloning_loss = config.equation(cloning_loss)

    def update(self, sample: Sample, noise: Noise, phase: Phase) -> Tensor:
        """Step the critic; and every second time, the actor and both targets too."""
        loss, td_error = self.critic_loss(sample, noise)
        self.critic.step(loss, phase)
        if phase.period_ends:
            self.actor.step(self.actor_loss(sample.batch, phase.priming), phase)
            self.critic.update_target(self.config.tau, phase)
            self.actor.update_target(self.config.tau, phase)
        return td_error

    def critic_loss(self, sample: Sample, noise: Noise) -> tuple[Tensor, Tensor]:
        """Mean δ², summed over the critics; and δ = Q(s, a) − y.  (R,) and (R, C, B)."""
        batch = sample.batch
        with torch.no_grad():
            next_action = self.smoothed_action(batch.next_obs, noise["next_action"])
            next_q = self.critic.target(batch.next_obs, next_action).squeeze(-1)
            target = self.td_target(batch, next_q.amin(-2), sample.discount)
        td_error = self.q_values(batch.obs, batch.action) - target.unsqueeze(-2)
        return (sample.weight.unsqueeze(-2) * td_error.square()).mean(-1).sum(-1), td_error

    def actor_loss(self, batch: Batch, priming: bool) -> Tensor:
        """−Q₁(s, μ(s)), averaged. Only the first critic judges the actor.  (R,)."""
        action = self.act(batch.obs, None)
        loss = -self.q_values(batch.obs, action)[..., 0, :].mean(-1)
        if priming and self.config.cloning:
            loss = loss + self.config.cloning * self.cloning_loss(action, batch.action)
        return loss

    def smoothed_action(self, obs: Tensor, noise: Tensor) -> Tensor:
        """The target actor's action plus clipped noise, so a narrow peak in Q counts little."""
        clip = self.config.target_noise_clip
        shift = (self.config.target_noise * noise).clamp(-clip, clip)
        return (self.actor.target(obs).tanh() + shift).clamp(-1, 1)

    def act(self, obs: Tensor, noise: Tensor | None) -> Tensor:
        """μ(s), plus noise when it explores.  (R, B, A)."""
        action = self.actor(obs).tanh()
        if noise is None:
            return action
        return (action + self.config.exploration_noise * noise).clamp(-1, 1)

    def q_values(self, obs: Tensor, action: Tensor) -> Tensor:
        """Q꜀(s, a) of every critic.  (R, C, B)."""
        return self.critic(obs, action).squeeze(-1)

    def noise_shapes(self, batch_size: int) -> dict[str, tuple[int, ...]]:
        """The standard normal numbers that one update of one run uses."""
        return {"next_action": (batch_size, self.action_size)}

    # The rest is for the diagnostics, which look at one run at a time.

    def inputs(self, network: str, batch: Batch) -> Tensor:
        return torch.cat([batch.obs, batch.action], dim=-1) if network == "critic" else batch.obs

    def report(self, obs: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """Columns of train.csv. Where tanh is saturated, the actor gets almost no gradient."""
        return {"saturation": (self.act(obs, None).abs() > 0.99).float().mean()}


def td_target(batch: Batch, next_value: Tensor, discount: Tensor | float) -> Tensor:
    """y = r + γ V̄(s′), or just r at a terminal state.  (R, B)."""
    return batch.reward + discount * next_value.masked_fill(batch.terminal, 0)


def cloning_loss(action: Tensor, stored: Tensor) -> Tensor:
    """Mean ‖a − â‖², which keeps the policy near actions that the critic has seen.  (R,)."""
    return (action - stored).square().sum(-1).mean(-1)


def make_critic(config: Settings, setup: Setup) -> nn.Module:
    inputs = setup.obs_size + setup.action_size
    return Ensemble(q_network(config, inputs, 1) for _ in range(config.critics))


def make_actor(config: Settings, setup: Setup) -> nn.Module:
    encoder = mlp(setup.obs_size, config.hidden, config.activation)
    return Network(encoder, nn.Linear(config.hidden[-1], setup.action_size))
