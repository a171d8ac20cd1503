"""The configs of the runs in control/ of stored.zip, as a user of release 542788f wrote them."""

from dataclasses import replace

from torch import nn

from full.config import PRESETS
from mvp.core.diagnostics import dormant_units, srank
from mvp.core.interventions import redo, reset, shrink_and_perturb
from mvp.core.nets import OFN
from mvp.core.optim import Rows
from mvp.core.replay import Batch, RunReplay
from mvp.core.run import Run

CONTROL = replace(
    PRESETS["quick"],
    hidden=(8, 8),
    batch_size=8,
    steps=48,
    action_repeat=2,
    warmup_steps=24,
    episode_steps=14,
    eval_every=24,
    log_every=24,
    eval_episodes=1,
    initial_temperature=0.5,
)


class Residual(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.embed, self.block = nn.Linear(inputs, hidden[-1]), nn.Linear(hidden[-1], hidden[-1])
        self.norm = OFN()

    def forward(self, x):
        x = self.embed(x)
        return self.norm(x + self.block(x.tanh()))


def intervention(run: Run):
    reset(run, "last-layers", 1)
    shrink_and_perturb(run, 0.5, "critic", 1)
    redo(run, 0.0, "all", 8)
    fresh = run.fresh("critic")
    for critic, target, new in zip(
        run.networks["critic"], run.targets["critic"], fresh, strict=True
    ):
        critic.head.bias.copy_(new.head.bias + run.rng.normal())
        target.head.bias.copy_(critic.head.bias)
    for scalar in run.scalars.values():
        scalar.value.fill_(-1.0)
    run.optimisers["critic"].reset()


def sampler(replay: RunReplay, count, rng):
    return rng.integers(len(replay) // 2, len(replay), size=count)


def diagnostic(run: Run, batch: Batch):
    obs, action, reward, next_obs, terminal = batch
    critic, optimiser = run.networks["critic"][0], run.optimisers["critic"]
    features = critic.norm(critic.encoder(run.inputs("critic", batch)))
    return {
        "own_rank": srank(features, 0.01),
        "own_dormant": dormant_units(features, 0.1).sum(),
        "own_steps": optimiser.steps,
        "own_moments": len(optimiser.first) + len(optimiser.second),
        "own_reward": reward.sum()
        + run.replay[:].reward.sum()
        + len(run.replay.sample(2, run.rng)),
        "own_data": (obs - next_obs).sum() + action.sum() + terminal.sum(),
    }


def td_target(batch, next_value, discount):
    return 2 * batch.reward + discount * next_value * ~batch.terminal


def state_value(q, log_prob=None, alpha=None):
    if log_prob is None:
        return q.mean(-3).amax(-1)
    return q.mean(-2) - alpha.unsqueeze(-1) * log_prob


def cloning_loss(action, stored):
    return (action - stored).abs().sum(-1).mean(-1)


def adam(rows: Rows, lr, decay):
    for weights, grads, first, second, steps in zip(*rows, strict=True):
        first.lerp_(grads, 0.5)
        second.lerp_(grads.square(), 0.5)
        weights.sub_(lr * first / (1 + second) / steps + decay * weights)


OWN = {
    "encoder": Residual,
    "intervention": intervention,
    "reset_every_updates": 5,
    "sampler": sampler,
    "diagnostics": (diagnostic,),
}
CONTROLS = {
    "ofn": CONTROL,
    "plain": replace(CONTROL, ofn=False, layernorm=True, dropout=0.1, sampler="prioritised"),
    "primed": replace(CONTROL, prime_updates=2, cloning=1, prime_optimiser="sgd", critics=1),
    "own": replace(CONTROL, **OWN),
    "equations": replace(
        CONTROL, prime_updates=2, cloning=1, equations=(td_target, state_value, cloning_loss, adam)
    ),
}
