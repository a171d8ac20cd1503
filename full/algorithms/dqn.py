"""Deep Q-learning, or DQN (Mnih et al. 2015), for discrete actions. Start at `Agent.update`.

This is the lake's algorithm, mvp/dqn.py, for observations that are vectors. The critic Q(s, a)
predicts the return of each action. The agent takes the best one, or with chance ε a random one.

Shapes: R runs, C critics, B batch, A actions. An action is a one-hot vector. The equations count
axes from the right, so they serve a single run too.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from full.agent import Noise, Setup
from full.config import Config
from mvp.core.images import uniform
from mvp.core.nets import Ensemble, q_network
from mvp.core.optim import Phase
from mvp.core.replay import Batch, Sample
from mvp.settings import redefault, setting


@dataclass(frozen=True, kw_only=True)
class Settings(Config):
    DISCRETE = True
    EQUATIONS = ("state_value", "td_target")
    PRESETS: ClassVar[dict[str, Any]] = {"quick": {}}  # the defaults take minutes already

    task: str = redefault(Config, "task", "CartPole-v1")
    steps: int = redefault(Config, "steps", 50_000)
    action_repeat: int = redefault(Config, "action_repeat", 1)
    warmup_steps: int = redefault(Config, "warmup_steps", 1000)
    eval_every: int = redefault(Config, "eval_every", 5000)
    hidden: tuple[int, ...] = redefault(Config, "hidden", (128, 128))
    batch_size: int = redefault(Config, "batch_size", 128)
    lr: float = redefault(Config, "lr", 5e-4)
    n_step: int = redefault(Config, "n_step", 3)
    ofn: bool = redefault(Config, "ofn", False)
    critics: int = redefault(Config, "critics", 1)

    epsilon: float = setting(0.05, "The final chance of a random action.", least=0, most=1)
    epsilon_steps: int = setting(10_000, "Decisions over which ε falls from 1 to that.", least=1)


class Agent:
    acts_with = ("critic",)
    period = 1  # every update is the same

    def __init__(self, config: Settings, setup: Setup) -> None:
        self.config, self.action_size = config, setup.action_size
        self.acting_noise = 2  # whether to explore, and which action to try
        self.critic = setup.learner(
            lambda: make_critic(config, setup), config.lr, config.weight_decay, target=True
        )
        self.decisions = setup.memory(torch.zeros(1), survives_reset=True)
        # Each of these is the function below, unless --equations gives one of the same name.
        self.state_value = config.equation(state_value)
        self.td_target = config.equation(td_target)

    def update(self, sample: Sample, noise: Noise, phase: Phase) -> Tensor:
        """Step the critic and its target. Returns the TD errors."""
        loss, td_error = self.critic_loss(sample, noise)
        self.critic.step(loss, phase)
        self.critic.update_target(self.config.tau, phase)
        return td_error

    def critic_loss(self, sample: Sample, noise: Noise) -> tuple[Tensor, Tensor]:
        """Mean δ², summed over the critics; and δ = Q(s, a) − y.  (R,) and (R, C, B)."""
        batch = sample.batch
        with torch.no_grad():
            next_value = self.state_value(self.critic.target(batch.next_obs))
            target = self.td_target(batch, next_value, sample.discount)
        td_error = self.q_values(batch.obs, batch.action) - target.unsqueeze(-2)
        return (sample.weight.unsqueeze(-2) * td_error.square()).mean(-1).sum(-1), td_error

    def act(self, obs: Tensor, noise: Tensor | None) -> Tensor:
        """The best action; or if there is noise, with chance ε a random one.  (R, B, A)."""
        action = self.critic(obs).amin(-3).argmax(-1)
        if noise is not None:
            coin, pick = uniform(noise).unbind(-1)
            action = action.where(coin >= self.epsilon, (pick * self.action_size).long())
        return one_hot(action, self.action_size).float()

    def q_values(self, obs: Tensor, action: Tensor) -> Tensor:
        """Q꜀(s, a) of every critic.  (R, C, B)."""
        return (self.critic(obs) * action.unsqueeze(-3)).sum(-1)

    def observe(self, batch: Batch, starts: Tensor, runs: list[int]) -> None:
        self.decisions.assign(self.decisions.value + 1, runs)

    @property
    def epsilon(self) -> Tensor:
        """(R, 1), so that it fits a batch."""
        progress = (self.decisions.value / self.config.epsilon_steps).clamp_max(1)
        return 1 - progress * (1 - self.config.epsilon)

    def noise_shapes(self, batch_size: int) -> dict[str, tuple[int, ...]]:
        return {}  # an update has nothing random in it but its batch

    # The rest is for the diagnostics, which look at one run at a time.

    def inputs(self, network: str, batch: Batch) -> Tensor:
        return batch.obs

    def report(self, obs: Tensor, noise: Tensor) -> dict[str, Tensor]:
        return {"epsilon": self.epsilon}


def state_value(q: Tensor) -> Tensor:
    """V(s) = maxₐ min꜀ Q꜀(s, a).  (R, C, B, A) -> (R, B)."""
    return q.amin(-3).amax(-1)


def td_target(batch: Batch, next_value: Tensor, discount: Tensor | float) -> Tensor:
    """y = r + γ V̄(s′), or just r at a terminal state.  (R, B)."""
    return batch.reward + discount * next_value.masked_fill(batch.terminal, 0)


def make_critic(config: Settings, setup: Setup) -> nn.Module:
    sizes = setup.obs_size, setup.action_size
    return Ensemble(q_network(config, *sizes) for _ in range(config.critics))
