from copy import deepcopy
from inspect import signature
from typing import Any
from unittest.mock import Mock, patch

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.distributions import Normal, TanhTransform

from lessons.checking import File, Rng, check, expect, insist, normal, standins
from lessons.checking.standins import Loop, weights
from lessons.instructor.hidden.dqn import by_hand, random_episodes
from lessons.sac.checks import loop, random_batch


class Joined(nn.Module):
    """A critic whose values cross another's, so that each is the lower one for some inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(5, 1, bias=False)

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        return 3 * self.layer(torch.hstack([obs, action]))[:, 0]


class Split(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 4)

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        return self.layer(obs)[:, :2], self.layer(obs)[:, 2:].tanh() - 1


def two_critics() -> nn.ModuleList:
    return nn.ModuleList([Joined(), Joined()])


def reference(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    gaussian = Normal(mean.double(), log_std.double().exp())
    u = gaussian.loc + gaussian.scale * noise
    log_prob = gaussian.log_prob(u) - TanhTransform().log_abs_det_jacobian(u, u.tanh())
    return u.tanh().float(), log_prob.sum(-1).float()


def gradient(loss: Tensor, inputs: Any) -> Tensor:
    found = torch.autograd.grad(loss, [*inputs], retain_graph=True, materialize_grads=True)
    return torch.cat([one.flatten() for one in found])


@check("sac_networks")
def any_sizes(file: File, rng: Rng) -> None:
    config = file.Config(hidden=tuple(rng.integers(6, 12, 3).tolist()))
    critic, actor = file.Critic(4, 3, config), file.Actor(4, 3, config)
    standins.require_widths(critic, [7, *config.hidden, 1])
    standins.require_widths(actor, [4, *config.hidden, 6])
    x = normal(rng, 1, 7)
    expect(critic(x[:, :4], x[:, 4:]), by_hand(critic, x)[:, 0], "A ReLU follows each layer.")
    outputs = by_hand(actor, x[:, :4])
    wanted = [outputs[:, :3], 7 * torch.sigmoid(2 * outputs[:, 3:]) - 5]
    expect(torch.stack(actor(x[:, :4])), torch.stack(wanted), "Bound the log std with a tanh.")


@check("sac_policy")
def values_and_gradients(file: File, rng: Rng) -> None:
    mean, log_std = (4 * normal(rng, 9, 3)).requires_grad_(), normal(rng, 9, 3).requires_grad_()
    noise, idea = normal(rng, 9, 3), "The gradient passes through u into every term that holds it."
    results = file.squashed_gaussian(mean, log_std, noise), reference(mean, log_std, noise)
    for got, wanted in zip(*results, strict=True):
        expect(got, wanted, "Each component has its own mean, std and correction.", 1e-2)
        slopes = [gradient(x.sum(), [mean, log_std]) for x in (got, wanted)]
        expect(slopes[0], slopes[1], idea, 1e-2)


@check("sac_critic")
def any_batch(file: File, rng: Rng) -> None:
    critics, targets, actor = two_critics(), two_critics(), Split()
    batch, noise = random_batch(file, rng, 30), normal(rng, 30, 2)
    alpha, discount = rng.uniform(0.2, 1), rng.uniform(0.5, 0.9)
    mean, log_std = actor(batch.next_obs)
    action, log_prob = reference(mean, log_std, noise)
    later = torch.stack([target(batch.next_obs, action) for target in targets]).amin(0)
    y = (batch.reward + discount * ~batch.terminal * (later - alpha * log_prob)).detach()
    wanted = sum(nn.functional.mse_loss(q(batch.obs, batch.action), y) for q in critics)
    got = file.critic_loss(critics, targets, actor, batch, alpha, discount, noise)
    idea = "The actor chooses a′ in the next state, and the minimum is taken for each transition."
    expect(got, wanted, idea, 1e-3)


@check("sac_actor")
def any_actor(file: File, rng: Rng) -> None:
    critics, actor, alpha = two_critics(), Split(), rng.uniform(0.2, 1)
    obs, noise = normal(rng, 30, 3), normal(rng, 30, 2)
    mean, log_std = actor(obs)
    action, log_prob = reference(mean, log_std, noise)
    wanted = (alpha * log_prob - torch.stack([q(obs, action) for q in critics]).amin(0)).mean()
    got, entropy = file.actor_loss(actor, critics, obs, alpha, noise)
    expect(got, wanted, "Use `noise`, and take the minimum for each state before the mean.", 1e-3)
    expect(entropy, -log_prob.mean(), "The entropy is that of the whole action.", 1e-3)
    slopes = [gradient(loss, actor.parameters()) for loss in (got, wanted)]
    expect(slopes[0], slopes[1], "The gradient passes through both terms of the loss.", 1e-3)


@check("sac_temperature")
def a_whole_network(file: File, rng: Rng) -> None:
    target, network, tau = two_critics(), two_critics(), rng.uniform(0.05, 0.4)
    wanted = weights(network) + (1 - tau) ** 2 * (weights(target) - weights(network))
    for _ in range(2):
        file.polyak(target, network, tau)
    expect(weights(target), wanted, "Every parameter moves the share τ of the way that is left.")
    insist(all(p.grad_fn is None for p in target.parameters()), "Average in torch.no_grad().")


def updated_by_hand(file: File, agent: Any, config: Any, steps: list[tuple[Any, ...]]) -> None:
    """`steps` has, for each update, the batch and the noise of the two losses."""
    groups = agent.critics.parameters(), agent.actor.parameters(), [agent.log_alpha]
    optimisers = [torch.optim.Adam(group, config.lr) for group in groups]

    def step(index: int, loss: Tensor) -> None:
        optimisers[index].zero_grad()
        loss.backward()
        optimisers[index].step()

    for batch, first, second in steps:
        networks, alpha = (agent.critics, agent.targets, agent.actor), agent.log_alpha.exp().item()
        step(0, file.critic_loss(*networks, batch, alpha, config.discount, first))
        file.polyak(agent.targets, agent.critics, config.tau)
        loss, entropy = file.actor_loss(agent.actor, agent.critics, batch.obs, alpha, second)
        step(1, loss)
        step(2, file.temperature_loss(agent.log_alpha, entropy, 2 * config.target_entropy))


def arguments_of_an_update(file: File, agent: Any, batch: Any) -> list[dict[str, Any]]:
    """What the agent gives to its three losses."""
    given = []
    names = "critic_loss", "actor_loss", "temperature_loss"
    spies = {name: Mock(wraps=getattr(file, name)) for name in names}
    with patch.multiple(file, **spies):
        agent.update(batch)
    for name, spy in spies.items():
        insist(spy.call_count == 1, f"An update calls {name} once.")
        call = spy.call_args
        given.append(signature(getattr(file, name)).bind(*call.args, **call.kwargs).arguments)
    return given


@check("sac_agent")
def what_the_losses_get(file: File, rng: Rng) -> None:
    config = file.Config(hidden=(8,), target_entropy=rng.uniform(-2, -0.5))
    agent, batch = file.Agent(3, 2, config), random_batch(file, rng, 400)
    calls = [*arguments_of_an_update(file, agent, batch)]
    expect(calls[2]["target_entropy"], 2 * config.target_entropy, "Multiply by the action's size.")
    calls += arguments_of_an_update(file, agent, batch)
    noises = torch.stack([call["noise"].flatten() for call in calls if "noise" in call])
    standard = noises.mean().abs() < 0.15 and abs(noises.std() - 1) < 0.15
    insist(noises.shape == (4, 800) and standard, "The noise is standard normal, of shape (B, A).")
    insist(len(noises.unique(dim=0)) == 4, "Draw new noise for each loss, in each update.")


@check("sac_agent")
def several_updates(file: File, rng: Rng) -> None:
    settings = {"discount": rng.uniform(0.3, 0.7), "tau": rng.uniform(0.2, 0.5)}
    config = file.Config(hidden=(8,), lr=0.05, **settings)
    agent, steps = file.Agent(3, 2, config), []
    ours = deepcopy(agent)
    for _ in range(4):
        batch = random_batch(file, rng)
        critic, actor, _ = arguments_of_an_update(file, agent, batch)
        steps.append((batch, critic["noise"], actor["noise"]))
    updated_by_hand(file, ours, config, steps)
    idea = (
        "Keep the order of the four steps, and use the current α. The actor's loss uses the "
        "critics, and not the targets. Clear old gradients directly before each backward pass."
    )
    for name in ("critics", "targets", "actor"):
        expect(weights(getattr(agent, name)), weights(getattr(ours, name)), idea, 1e-3)
    expect(agent.log_alpha, ours.log_alpha, idea, 1e-3)


@check("sac_loop")
def any_limits(file: File, rng: Rng) -> None:
    low, warmup = rng.uniform(-5, 5, 3).astype(np.float32), int(rng.integers(150, 200))
    config, width = file.Config(warmup_steps=warmup), rng.uniform(1, 4, 3).astype(np.float32)
    run = Loop(file, config, Box(low, low + width), warmup + 5, random_episodes(rng))
    run.require_true_transitions()
    run.require_updates()
    stored, sent = (
        np.array([row[1] for row in rows]) for rows in (run.stored, run.env.transitions)
    )
    expect(sent, low + width * (stored + 1) / 2, "Each component has its own limits.", 1e-3)
    random = stored[:warmup]
    covers = random.min() < -0.8 and random.max() > 0.8 and abs(random).max() <= 1
    insist(covers and np.ptp(random, axis=1).any(), "Draw each warm-up component from −1 to 1.")


@check("sac_loop")
def the_seed(file: File, rng: Rng) -> None:
    seed = int(rng.integers(1000))
    first, again, other = (loop(file, seed=seed + more) for more in (0, 0, 1))
    standins.require_seeding(first, again, other, seed)
    repeats = np.array_equal(first.stored[0][1], again.stored[0][1])
    insist(repeats, "Draw the warm-up's actions with your own generator.")
