"""The visible checks of your SAC. `file` is your my_sac.py, and the numbers are the text's."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn, tensor

from lessons.checking import File, Rng, check, expect, insist, normal, standins
from lessons.checking.standins import Loop, has_gradient, linear, weights

LOG_DENSITY_AT_ZERO = -0.918939  # of the standard normal distribution


class LinearCritic(nn.Module):
    """Q(s, a) = slope · a + s + offset, where s and a each have one component."""

    def __init__(self, slope: float, offset: float) -> None:
        super().__init__()
        self.layer = linear([[1.0, slope]], [offset])

    def forward(self, obs: Tensor, action: Tensor) -> Tensor:
        return self.layer(torch.hstack([obs, action]))[:, 0]


class StandardActor(nn.Module):
    """The mean is 0 and the standard deviation is 1, until a check changes them."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = linear([[0.0], [0.0]], [0.0, 0.0])

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        return self.layer(obs)[:, :1], self.layer(obs)[:, 1:]


def pair(first: tuple[float, float], second: tuple[float, float]) -> nn.ModuleList:
    return nn.ModuleList([LinearCritic(*first), LinearCritic(*second)])


def random_batch(file: File, rng: Rng, size: int = 8) -> Any:
    """For observations of size 3, and actions of size 2."""
    action, terminal = normal(rng, size, 2).tanh(), tensor(np.arange(size) % 3 == 0)
    obs, reward, next_obs = normal(rng, size, 3), normal(rng, size), normal(rng, size, 3)
    return file.Batch(obs, action, reward, next_obs, terminal)


@check("sac_networks")
def the_critic(file: File, rng: Rng) -> None:
    critic = file.Critic(1, 1, file.Config(hidden=(2,)))
    standins.require_widths(critic, [2, 2, 1])
    hidden, head = standins.layers(critic)
    standins.set_layer(hidden, [[1.0, 0.0], [0.0, 1.0]], [0.0, 0.0])
    standins.set_layer(head, [[-2.0, 3.0]], [0.0])
    idea = "Join the observation and then the action. A ReLU follows each hidden layer only."
    expect(critic(tensor([[1.0], [-1.0]]), tensor([[-1.0], [1.0]])), [-2, 3], idea)


@check("sac_networks")
def the_actor(file: File, rng: Rng) -> None:
    actor = file.Actor(2, 3, file.Config(hidden=(4,)))
    standins.require_widths(actor, [2, 4, 6])
    standins.set_layer(actor.head, 0.0, [-7.0, 0.5, 7.0, -50.0, 0.0, 50.0])
    mean, log_std = actor(torch.ones(1, 2))
    expect(mean, [[-7, 0.5, 7]], "The mean is the first half of the head's outputs, unchanged.")
    expect(log_std, [[-5, -1.5, 2]], "Stretch the tanh from (−1, 1) to the limits of the log std.")


@check("sac_policy")
def the_action(file: File, rng: Rng) -> None:
    mean, log_std = tensor([[0.5]], requires_grad=True), tensor([[0.5]]).log()
    action, _ = file.squashed_gaussian(mean, log_std, tensor([[1.0]]))
    expect(action, [[0.761594]], "The action is tanh(μ + σε), where σ = exp(log_std).")
    insist(action.requires_grad, "The actor learns through the action, so do not detach it.")


@check("sac_policy")
def the_log_density(file: File, rng: Rng) -> None:
    zeros = torch.zeros(1, 2)
    _, log_prob = file.squashed_gaussian(zeros, zeros, zeros)
    idea = "Add up the log densities of the components. Each has the term −½ log 2π."
    expect(log_prob, [2 * LOG_DENSITY_AT_ZERO], idea)
    _, log_prob = file.squashed_gaussian(tensor([[0.5]]), tensor([[0.5]]).log(), tensor([[1.0]]))
    idea = "Take the Gaussian's log density at u, and subtract log(1 − tanh²u) for the tanh."
    expect(log_prob, [0.141770], idea)


@check("sac_policy")
def where_tanh_is_flat(file: File, rng: Rng) -> None:
    zeros = torch.zeros(2, 1)
    _, log_prob = file.squashed_gaussian(tensor([[-100.0], [100.0]]), zeros, zeros)
    idea = "1 − tanh²u rounds to 0 for a large u. Use the form with softplus from the text."
    expect(log_prob, [197.69477, 197.69477], idea)


def critic_example(file: File, terminal: bool = False) -> dict[str, Any]:
    """One transition, twice. With a noise of 0 the next action is 0."""
    column, ends = torch.ones(2, 1), tensor([terminal, terminal])
    return {
        "critics": pair((2, 0), (2, 1)),  # they give 1 and 2 for the stored action
        "targets": pair((1, 5), (1, 3)),  # they give 6 and 4 in the next state
        "actor": StandardActor(),
        "batch": file.Batch(0 * column, 0.5 * column, torch.ones(2), column, ends),
        "alpha": 0.0,
        "discount": 0.5,
        "noise": 0 * column,
    }


@check("sac_critic")
def without_entropy(file: File, rng: Rng) -> None:
    idea = (
        "y uses the lower of the two targets, for the next state and a new action. Average each "
        "critic's squared error over the batch, and add the two averages."
    )
    expect(file.critic_loss(**critic_example(file)), 5, idea)


@check("sac_critic")
def with_entropy(file: File, rng: Rng) -> None:
    idea = "The next value includes −α log π(a′|s′), which is discounted with the rest of it."
    expect(file.critic_loss(**critic_example(file) | {"alpha": 0.5}), 6.483964, idea)


@check("sac_critic")
def a_terminal_state(file: File, rng: Rng) -> None:
    idea = "After a terminal transition y is the reward alone, without an entropy term."
    expect(file.critic_loss(**critic_example(file, terminal=True) | {"alpha": 0.5}), 1, idea)


@check("sac_critic")
def the_critics_gradient(file: File, rng: Rng) -> None:
    given = critic_example(file)
    loss = file.critic_loss(**given | {"alpha": 0.5})
    insist(loss.requires_grad, "The predictions need a gradient. Only y goes in torch.no_grad().")
    loss.backward()
    insist(all(map(has_gradient, given["critics"])), "Both critics learn, from the same y.")
    insist(
        not has_gradient(given["targets"]) and not has_gradient(given["actor"]),
        "y is a constant. Compute all of it in torch.no_grad(), the next action too.",
    )


@check("sac_actor")
def its_value(file: File, rng: Rng) -> None:
    obs, noise = tensor([[0.0], [2.0]]), torch.zeros(2, 1)
    loss, _ = file.actor_loss(StandardActor(), pair((1, 5), (2, 3)), obs, 0.5, noise)
    expect(loss, -4.459469, "The loss is the mean of α log π(a|s) minus the lower critic's value.")


@check("sac_actor")
def the_entropy(file: File, rng: Rng) -> None:
    zeros = torch.zeros(2, 1)
    _, entropy = file.actor_loss(StandardActor(), pair((1, 5), (2, 3)), zeros, 0.5, zeros)
    insist(type(entropy) is float, "Return the entropy as a Python float: use .item().")
    expect(entropy, -LOG_DENSITY_AT_ZERO, "The entropy is the mean of −log π(a|s), without α.")


@check("sac_actor")
def its_gradient(file: File, rng: Rng) -> None:
    actor, zeros = StandardActor(), torch.zeros(2, 1)
    file.actor_loss(actor, pair((1, 5), (2, 3)), zeros, 0.5, zeros)[0].backward()
    gradient = actor.layer.bias.grad
    assert gradient is not None, "no gradient reaches the actor"
    expect(gradient[0], -2, "The gradient goes through the critic to the action. Do not stop it.")
    expect(gradient[1], -0.5, "The gradient also goes through log π. Do not detach it.")


@check("sac_temperature")
def the_temperature(file: File, rng: Rng) -> None:
    log_alpha = tensor(math.log(0.5), requires_grad=True)
    loss = file.temperature_loss(log_alpha, 0.2, -1.0)
    expect(loss, 0.6, "The loss is α (entropy − target entropy), where α = exp(log_alpha).")
    insist(loss.requires_grad, "log_alpha learns from this loss, so keep it a tensor.")


@check("sac_temperature")
def the_average(file: File, rng: Rng) -> None:
    target, network = linear([[1.0]], [0.0]), linear([[3.0]], [10.0])
    file.polyak(target, network, 0.1)
    expect(weights(network), [3, 10], "Only the target changes.")
    expect(weights(target), [1.2, 1], "The target keeps the share 1 − τ. Change it in place.")


@check("sac_agent")
def a_new_agent(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 2, file.Config(hidden=(8,), initial_temperature=0.25))
    insist(len(agent.critics) == 2, "There are two critics.")
    insist(not torch.equal(*map(weights, agent.critics)), "Each critic has its own random weights.")
    insist(weights(agent.critics).equal(weights(agent.targets)), "The targets start as copies.")
    insist(standins.separate(agent.critics, agent.targets), "The targets need their own weights.")
    expect(agent.log_alpha, math.log(0.25), "log_alpha starts at log(initial_temperature).")


@check("sac_agent")
def acting(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 2, file.Config(hidden=(8,)))
    standins.set_layer(agent.actor.head, 0.0, [1.0, -1.0, 0.5, 0.5])
    action = agent.act(np.ones(3), False)
    insist(isinstance(action, np.ndarray), "Return the action as a NumPy array.")
    expect(action, [0.761594, -0.761594], "Without exploration, the action is tanh(μ).")
    actions = np.array([agent.act(np.ones(3), True) for _ in range(50)])
    insist(actions.std(0).min() > 0.1, "With exploration, draw new noise for every action.")
    insist(abs(actions).max() <= 1, "An action with exploration also goes through the tanh.")


@check("sac_agent")
def one_update(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 2, file.Config(hidden=(8,), lr=0.02, tau=0.25, target_entropy=-50.0))
    parts = {"actor": agent.actor, "first critic": agent.critics[0]}
    parts["second critic"] = agent.critics[1]
    before = {name: weights(part) for name, part in parts.items()}
    targets, log_alpha = weights(agent.targets), agent.log_alpha.item()
    agent.update(random_batch(file, rng))
    for name, part in parts.items():
        stepped = standins.is_first_adam_step(before[name], weights(part), 0.02)
        insist(stepped, f"The {name} takes one Adam step, with the rate config.lr.")
    wanted = 0.75 * targets + 0.25 * weights(agent.critics)
    expect(weights(agent.targets), wanted, "After the critics' step, move the targets by `polyak`.")
    idea = "log_alpha takes one Adam step too. It falls while the entropy is above its target."
    expect(agent.log_alpha, log_alpha - 0.02, idea)


@check("sac_agent")
def many_updates(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 2, file.Config(hidden=(8,), lr=0.0, target_entropy=-50.0))
    batch = random_batch(file, rng, 512)
    parameters = [agent.actor.head.weight, agent.critics[0].head.weight, agent.log_alpha]
    standins.require_fresh_gradients(lambda: agent.update(batch), parameters)


@check("sac_loop")
def the_buffer(file: File, rng: Rng) -> None:
    action = np.array([0.25, -0.125])
    buffer = standins.fill(file.ReplayBuffer(4, 2, 2), [1, 2, 3], action)
    standins.require_batch(buffer.sample(6, rng), 6, tensor(action).float())
    insist({*standins.drawn(buffer, rng)} == {1, 2, 3}, "Draw from the filled rows only.")
    standins.fill(buffer, [4, 5, 6], action)
    insist(len(buffer) == 4, "The length never exceeds the capacity.")
    insist({*standins.drawn(buffer, rng)} == {3, 4, 5, 6}, "A new transition replaces the oldest.")


def loop(file: File, steps: int = 12, seed: int = 7, **settings: Any) -> Loop:
    config = file.Config(**{"warmup_steps": 4, "batch_size": 2} | settings)
    limits = np.array([[-2, 0], [2, 10]], np.float32)
    return Loop(file, config, Box(limits[0], limits[1]), steps, seed=seed)


@check("sac_loop")
def as_in_dqn(file: File, rng: Rng) -> None:
    run = loop(file, steps=11, replay_ratio=2)
    run.require_true_transitions()
    run.require_updates()
    expect(run.returns, [6, 22, 17], "Return the sum of the rewards of each finished episode.")


@check("sac_loop")
def the_actions(file: File, rng: Rng) -> None:
    run = loop(file)
    insist([*run.calls] == [*range(5, 13)], "The agent acts after the warm-up, and not during it.")
    insist(all(explore for _, explore in run.calls.values()), "In training, the agent explores.")
    stored = np.array([row[1] for row in run.stored])
    idea = "The buffer stores the agent's own action, which lies between −1 and 1."
    expect(stored[4:], [action for action, _ in run.calls.values()], idea)
    sent = [row[1] for row in run.env.transitions]
    idea = "env.step gets the stored action, stretched from (−1, 1) to (low, high)."
    expect(sent, stored * [2, 5] + [0, 5], idea)
