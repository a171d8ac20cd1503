"""XQC (Palenicek et al. 2025): SAC with a critic that is easy to optimise. Start at `Agent.update`.

OFN normalises one layer of the critic. XQC controls the scale of everything, with four parts:

- Batch norm standardises every layer's activations.
- Weight projection keeps each unit's weights at length 1, so the size of a step never shrinks.
- A categorical critic predicts a distribution of returns, and its loss has bounded gradients.
- Rewards are scaled, so that the returns fit that distribution's range.

Shapes: R runs, C critics, B batch, A action size, K outputs of a critic. The equations count axes
from the right, so they serve a single run too.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from full.agent import Noise, Setup
from full.config import Config
from mvp.core.heads import CategoricalHead, Head, ScalarHead
from mvp.core.nets import OFN, Ensemble, Network, Scalar
from mvp.core.optim import Learner, Phase
from mvp.core.replay import Batch, Sample
from mvp.settings import redefault, require, setting

LOG_STD_MIN, LOG_STD_MAX = -10.0, 2.0
ATOMS, SCALED_LIMIT = 101, 5.0


@dataclass(frozen=True, kw_only=True)
class Settings(Config):
    UNSUITABLE = ("layernorm",)

    hidden: tuple[int, ...] = redefault(Config, "hidden", (512, 512, 512, 512))
    replay_ratio: float = redefault(Config, "replay_ratio", 2.0)
    ofn: bool = redefault(Config, "ofn", False)

    batch_norm: bool = setting(True, "Batch norm on the input and in every hidden layer.")
    weight_projection: bool = setting(True, "Give each unit's weights length 1 after each step.")
    categorical: bool = setting(True, "The critic predicts a distribution of returns.")
    reward_scaling: bool = setting(
        True,
        "Divide rewards by the standard deviation of returns. Without it, the categorical critic's "
        "range suits rewards of at most 1 a step.",
    )

    actor_width: float = setting(
        0.5, "The actor's widths, as a share of --hidden.", above=0, most=4
    )
    policy_delay: int = setting(3, "Critic updates for each actor update.", least=1, most=1000)
    temperature_lr: float = setting(3e-4, "Learning rate of log alpha.", above=0)
    initial_temperature: float = setting(0.01, "Alpha at the start and after a reset.", above=0)
    target_entropy: float = setting(-0.5, "Target entropy per action dimension.")
    final_lr_share: float = setting(0.1, "Learning rates fall to this share.", above=0, most=1)
    lr_decay_updates: int = setting(
        1_000_000, "Each falls linearly over this many steps of its own optimiser.", least=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        own_body = self.encoder or self.layernorm or self.dropout
        require(not own_body, "xqc has its own layers: leave out --encoder, --layernorm, --dropout")
        enough = self.batch_size > 1 or not self.batch_norm
        require(enough, "--batch-norm needs a --batch-size of at least 2")
        require(
            self.reward_scaling or not self.categorical or self.discount < 1,
            "--categorical needs a range of returns: use --reward-scaling, or a --discount below 1",
        )


class Agent:
    acts_with = ("actor",)

    def __init__(self, config: Settings, setup: Setup) -> None:
        self.config, self.action_size = config, setup.action_size
        self.period, self.head = config.policy_delay, make_head(config)
        self.critic = setup.learner(
            lambda: make_critic(config, setup), config.lr, config.weight_decay, target=True
        )
        self.actor = setup.learner(lambda: make_actor(config, setup), config.lr)
        log_alpha = math.log(config.initial_temperature)
        self.temperature = setup.learner(lambda: Scalar(log_alpha), config.temperature_lr)
        # These describe the data and the time, and not the networks, so a reset keeps them.
        self.updates = setup.memory(torch.zeros(()), survives_reset=True)
        self.running_return = setup.memory(torch.zeros(()), survives_reset=True)
        self.returns = setup.running_moments(1)

    def update(self, sample: Sample, noise: Noise, phase: Phase) -> Tensor:
        """Step the critic and its target; and every third time, the actor and the temperature."""
        loss, td_error = self.critic_loss(sample, noise)
        self.step(self.critic, loss, phase, self.updates.value)
        self.critic.update_target(self.config.tau, phase)
        if phase.period_ends:
            loss, entropy = self.actor_loss(sample.batch, noise)
            actor_steps = self.updates.value // self.period
            self.step(self.actor, loss, phase, actor_steps)
            self.step(self.temperature, self.temperature_loss(entropy), phase, actor_steps)
        elif self.config.batch_norm:
            with torch.no_grad():  # the actor's running statistics move in every update
                self.actor(sample.batch.obs, training=True)
        self.updates.assign(self.updates.value + 1, phase.runs)
        return td_error

    def step(self, learner: Learner, loss: Tensor, phase: Phase, steps: Tensor) -> None:
        """One step of a learner that has made `steps` before, (R,); then weight projection."""
        learner.step(loss, phase, lr_share=self.lr_share(steps))
        if self.config.weight_projection:
            for parameters in learner.parameters(phase):
                project(learner.network[0], parameters)

    def critic_loss(self, sample: Sample, noise: Noise) -> tuple[Tensor, Tensor]:
        """The head's loss, summed over the critics; and δ = Q(s, a) − y.  (R,) and (R, C, B)."""
        batch, head = sample.batch, self.head
        with torch.no_grad():
            next_action, log_prob = self.policy(batch.next_obs, noise["next_action"])
        outputs, next_outputs = self.online_and_target(batch, next_action)
        with torch.no_grad():
            following = lowest(next_outputs, head)
            discount = sample.discount * ~batch.terminal
            # y = r + γ (Z′ − α log π), so the next action's entropy bonus joins the reward.
            reward = batch.reward / self.reward_scale - discount * self.alpha * log_prob
            target = reward + discount * head.value(following)
        losses = sample.weight.unsqueeze(-2) * head.loss(outputs, following, reward, discount)
        return losses.mean(-1).sum(-1), head.value(outputs) - target.unsqueeze(-2)

    def online_and_target(self, batch: Batch, next_action: Tensor) -> tuple[Tensor, Tensor]:
        """The critics' outputs at (s, a), and the targets' at (s′, a′).  Both are (R, C, B, K).

        Stored actions and the policy's have different statistics. So both networks see one joined
        batch of the two, and batch norm treats them alike (Bhatt et al. 2024).
        """
        obs = torch.cat([batch.obs, batch.next_obs], dim=-2)
        action = torch.cat([batch.action, next_action], dim=-2)
        now, _ = self.critic(obs, action, training=True).chunk(2, dim=-2)
        with torch.no_grad():
            _, later = self.critic.target(obs, action, training=True).chunk(2, dim=-2)
        return now, later

    def actor_loss(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor]:
        """α log π − min꜀ Q꜀, averaged; and the policy's entropy.  (R,) and (R,)."""
        action, log_prob = self.policy(batch.obs, noise["action"], training=True)
        # With batch statistics, a change to all the actions at once would be normalised away.
        q = self.head.value(self.critic(batch.obs, action, training=False))
        return (self.alpha * log_prob - q.amin(-2)).mean(-1), -log_prob.detach().mean(-1)

    def temperature_loss(self, entropy: Tensor) -> Tensor:
        """α (H − H̄): α falls while the entropy is above its target, and rises below it.  (R,)."""
        target_entropy = self.config.target_entropy * self.action_size
        return self.temperature.value.exp() * (entropy - target_entropy)

    def policy(self, obs: Tensor, noise: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """a = tanh(μ + σε) and log π(a|s). `training` uses the statistics of this batch."""
        mean, log_std = self.actor(obs, training=training).chunk(2, dim=-1)
        log_std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
        u = mean + log_std.exp() * noise
        log_normal = noise.square() / -2 - math.log(2 * math.pi) / 2 - log_std
        # log(1 − tanh²u), in a form that stays finite where tanh saturates.
        log_slope = 2 * (math.log(2) - u - softplus(-2 * u))
        return u.tanh(), (log_normal - log_slope).sum(-1)

    def act(self, obs: Tensor, noise: Tensor | None) -> Tensor:
        """An action drawn from π; or without noise, for evaluation, tanh μ(s).  (R, B, A)."""
        if noise is None:
            return self.actor(obs, training=False).chunk(2, dim=-1)[0].tanh()
        return self.policy(obs, noise)[0]

    def observe(self, batch: Batch, starts: Tensor, runs: list[int]) -> None:
        """G ← γG + r, from 0 in each episode. The spread of all G so far scales the rewards."""
        earlier = self.running_return.value.masked_fill(starts, 0)
        self.running_return.assign(self.config.discount * earlier + batch.reward, runs)
        self.returns.add(self.running_return.value.unsqueeze(-1), runs)

    @property
    def reward_scale(self) -> Tensor:
        """(R, 1), so that it fits a batch."""
        std = self.returns.std.squeeze(-1)
        return std if self.config.reward_scaling else torch.ones_like(std)

    @property
    def alpha(self) -> Tensor:
        """(R, 1)."""
        return self.temperature.value.detach().exp().unsqueeze(-1)

    def lr_share(self, steps: Tensor) -> Tensor:
        """The share of its first learning rate that an optimiser has after this many steps."""
        progress = (steps / self.config.lr_decay_updates).clamp_max(1)
        return 1 - progress * (1 - self.config.final_lr_share)

    def noise_shapes(self, batch_size: int) -> dict[str, tuple[int, ...]]:
        """The standard normal numbers, ε, that one update of one run uses."""
        return dict.fromkeys(("next_action", "action"), (batch_size, self.action_size))

    # The rest is for the diagnostics, which look at one run at a time, in the units of the reward.

    def q_values(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.head.value(self.critic(obs, action, training=False)) * self.reward_scale

    def inputs(self, network: str, batch: Batch) -> Tensor:
        return torch.cat([batch.obs, batch.action], dim=-1) if network == "critic" else batch.obs

    def bonus(self, obs: Tensor, noise: Tensor) -> Tensor:
        """What Q counts beside the reward: −α log π(a|s).  (B,)."""
        return -self.alpha * self.policy(obs, noise)[1] * self.reward_scale

    def report(self, obs: Tensor, noise: Tensor) -> dict[str, Tensor]:
        action, log_prob = self.policy(obs, noise)
        columns = {
            "temperature": self.alpha,
            "entropy": -log_prob.mean(),
            "reward_scale": self.reward_scale,
            "learning_rate": self.critic.lr * self.lr_share(self.updates.value),
        }
        if self.config.categorical:
            # Much mass on the outer atoms means that the range is too small.
            columns["edge_mass"] = self.critic(obs, action).softmax(-1)[..., [0, -1]].sum(-1).mean()
        return columns


def lowest(outputs: Tensor, head: Head) -> Tensor:
    """For each sample, the outputs of the critic with the lowest Q.  (R, C, B, K) -> (R, B, K)."""
    critic = head.value(outputs).argmin(-2, keepdim=True)
    return outputs.take_along_dim(critic.unsqueeze(-1), dim=-3).squeeze(-3)


@torch.no_grad()
def project(network: nn.Module, parameters: dict[str, Tensor]) -> None:
    """Give each unit's incoming weights length 1. Biases and batch norm's gains stay free.

    Batch norm ignores the scale of these weights. Left alone they grow, and then a step of the same
    size turns them less and less. A head after OFN stays free, or its outputs could not exceed ±1.
    `parameters` are the network's own, or those of several runs with its layers.
    """
    free = [net.head for net in network.modules() if isinstance(getattr(net, "norm", None), OFN)]
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Linear) and layer not in free:
            weight = parameters[f"{name}.weight"]
            weight /= weight.norm(dim=-1, keepdim=True).clamp_min(1e-12)


class NormalisedNetwork(Network):
    """Batch norm on the input; then for each width a linear layer, batch norm and an activation."""

    def __init__(
        self, config: Settings, widths: list[int], outputs: int, ofn: bool = False
    ) -> None:
        def norm(width: int) -> nn.Module:
            return (
                nn.BatchNorm1d(width, eps=1e-3, momentum=0.01)
                if config.batch_norm
                else nn.Identity()
            )

        layers = nn.Sequential(norm(widths[0]))
        for before, after in pairwise(widths):
            # Batch norm would subtract a bias again, and has one of its own.
            layers.append(
                nn.Sequential(nn.Linear(before, after, not config.batch_norm), norm(after))
            )
            layers.append(nn.ReLU() if config.activation == "relu" else nn.ELU())
        super().__init__(layers, nn.Linear(widths[-1], outputs), ofn)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.orthogonal_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        if config.weight_projection:
            project(self, dict(self.named_parameters()))

    def hidden_layers(self) -> list[tuple[nn.Module, nn.Module]]:
        """A unit is a row of a linear layer together with its batch norm, so ReDo renews both."""
        units = [layer for layer in self.encoder.children() if isinstance(layer, nn.Sequential)]
        return list(zip(units, [*(unit[0] for unit in units[1:]), self.head], strict=True))


def make_head(config: Settings) -> Head:
    if not config.categorical:
        return ScalarHead()
    if config.reward_scaling:
        return CategoricalHead(ATOMS, -SCALED_LIMIT, SCALED_LIMIT)
    # This range holds the returns of a task whose rewards are at most 1 a step.
    limit = config.reward_scale * config.action_repeat / (1 - config.discount)
    return CategoricalHead(ATOMS, -limit, limit)


def make_critic(config: Settings, setup: Setup) -> nn.Module:
    widths, outputs = (
        [setup.obs_size + setup.action_size, *config.hidden],
        make_head(config).outputs,
    )
    return Ensemble(
        NormalisedNetwork(config, widths, outputs, config.ofn) for _ in range(config.critics)
    )


def make_actor(config: Settings, setup: Setup) -> nn.Module:
    """Its outputs are the means, then the log standard deviations."""
    hidden = [math.ceil(config.actor_width * width) for width in config.hidden]
    return NormalisedNetwork(config, [setup.obs_size, *hidden], 2 * setup.action_size)
