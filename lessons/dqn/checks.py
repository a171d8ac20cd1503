"""The visible checks of your DQN. `file` is your my_dqn.py, and the numbers are the text's."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import tensor

from lessons.checking import File, Rng, check, expect, insist, normal, standins
from lessons.checking.standins import Loop, drawn, fill, linear, weights


def random_batch(file: File, rng: Rng, size: int = 8) -> Any:
    """For observations of size 3, and 4 actions."""
    action, terminal = tensor(rng.integers(4, size=size)), tensor(np.arange(size) % 3 == 0)
    obs, reward, next_obs = normal(rng, size, 3), normal(rng, size), normal(rng, size, 3)
    return file.Batch(obs, action, reward, next_obs, terminal)


@check("dqn_network")
def its_layers(file: File, rng: Rng) -> None:
    network = file.QNetwork(3, 2, file.Config(hidden=(8, 5)))
    standins.require_widths(network, [3, 8, 5, 2])
    shape = network(normal(rng, 7, 3)).shape
    insist(shape == (7, 2), "The output has a row for each observation and a column per action.")


@check("dqn_network")
def its_activations(file: File, rng: Rng) -> None:
    network = file.QNetwork(1, 1, file.Config(hidden=(2,)))
    standins.require_widths(network, [1, 2, 1])
    hidden, head = standins.layers(network)
    standins.set_layer(hidden, [[1.0], [-1.0]], [0.0, 0.0])
    standins.set_layer(head, [[2.0, -3.0]], [0.5])
    idea = "A ReLU follows every hidden layer. Nothing follows the head, since Q can be negative."
    expect(network(tensor([[1.0], [-2.0]])), [[2.5], [-5.5]], idea)


@check("dqn_buffer")
def what_comes_out(file: File, rng: Rng) -> None:
    buffer = fill(file.ReplayBuffer(10, 2), range(1, 11), 1)
    standins.require_batch(buffer.sample(6, rng), 6, tensor(1))


@check("dqn_buffer")
def before_it_is_full(file: File, rng: Rng) -> None:
    buffer = fill(file.ReplayBuffer(10, 2), [1, 2, 3], 1)
    insist(len(buffer) == 3, "The length is the number of stored transitions, not the capacity.")
    insist({*drawn(buffer, rng)} == {1, 2, 3}, "Draw from all filled rows, and from no empty row.")


@check("dqn_buffer")
def when_it_is_full(file: File, rng: Rng) -> None:
    buffer = fill(file.ReplayBuffer(3, 2), [1, 2, 3, 4, 5], 1)
    insist(len(buffer) == 3, "The length never exceeds the capacity.")
    insist({*drawn(buffer, rng)} == {3, 4, 5}, "A new transition replaces the oldest one.")


@check("dqn_exploration")
def the_schedule(file: File, rng: Rng) -> None:
    config = file.Config(epsilon_start=1.0, epsilon_end=0.2, epsilon_steps=100)
    got = [file.epsilon_at(step, config) for step in (0, 25, 100)]
    expect(got, [1, 0.8, 0.2], "ε falls in a straight line, from step 0 to step epsilon_steps.")
    expect(file.epsilon_at(300, config), 0.2, "After epsilon_steps, ε stays at epsilon_end.")


@check("dqn_exploration")
def the_choice(file: File, rng: Rng) -> None:
    values = tensor([-3.0, -1.0, -2.0, -4.0])
    greedy = [file.epsilon_greedy(values, 0.0, rng) for _ in range(20)]
    insist(all(type(action) is int for action in greedy), "Return a Python int: use int(...).")
    insist({*greedy} == {1}, "With ε = 0, return the position of the highest value.")
    counts = Counter(int(file.epsilon_greedy(values, 0.4, rng)) for _ in range(4000))
    insist(
        np.allclose([counts[a] / 4000 for a in range(4)], [0.1, 0.7, 0.1, 0.1], atol=0.04),
        "With probability ε, draw from all the actions. The best action is one of them.",
    )


def worked_example(file: File, terminal: bool) -> tuple[Any, ...]:
    """The observations are one-hot, so each column of a matrix holds the values of one state."""
    q, target = linear([[1.0, 9.0], [2.0, 0.0]], [0, 0]), linear([[0.0, 3.0], [1.0, 4.0]], [0, 0])
    obs, ends = torch.eye(2), tensor([False, terminal])
    return q, target, file.Batch(obs, tensor([0, 1]), tensor([1.0, 2.0]), obs.flip(0), ends)


@check("dqn_loss")
def two_transitions(file: File, rng: Rng) -> None:
    idea = (
        "Average (Q(s, a) − y)², where y takes the target network's highest value in the next "
        "state. Q(s, a) and y must both have the shape (B,)."
    )
    expect(file.td_loss(*worked_example(file, terminal=False), 0.5), 5.125, idea)


@check("dqn_loss")
def a_terminal_state(file: File, rng: Rng) -> None:
    idea = "After a terminal transition there is no next value, but its reward still counts."
    expect(file.td_loss(*worked_example(file, terminal=True), 0.5), 4.0, idea)


@check("dqn_loss")
def the_gradient(file: File, rng: Rng) -> None:
    q, target, batch = worked_example(file, terminal=False)
    loss = file.td_loss(q, target, batch, 0.5)
    insist(loss.requires_grad, "The prediction needs a gradient. Only y goes in torch.no_grad().")
    loss.backward()
    insist(not standins.has_gradient(target), "y is a constant: compute it in torch.no_grad().")


@check("dqn_agent")
def a_new_agent(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 4, file.Config(hidden=(8,)))
    insist(weights(agent.q).equal(weights(agent.target)), "The target starts as a copy of self.q.")
    insist(standins.separate(agent.q, agent.target), "The target needs its own weights: deepcopy.")


@check("dqn_agent")
def acting(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 4, file.Config(hidden=(8,)))
    agent.target.head.bias.data[0] = 200
    agent.q.head.bias.data[2] = 100
    insist(agent.act(np.ones(3), 0.0, rng) == 2, "Act by the values of self.q, not of the target.")
    explored = {agent.act(np.ones(3), 1.0, rng) for _ in range(100)}
    insist(explored == {0, 1, 2, 3}, "Pass ε and one row of values to epsilon_greedy.")


@check("dqn_agent")
def one_update(file: File, rng: Rng) -> None:
    agent = file.Agent(3, 4, file.Config(hidden=(8,), lr=0.02))
    before, loss = weights(agent.q), agent.update(random_batch(file, rng))
    insist(type(loss) is float, "Return the loss as a Python float: use loss.item().")
    insist(
        standins.is_first_adam_step(before, weights(agent.q), 0.02),
        "An update is one step of Adam on the weights of self.q, with the learning rate config.lr.",
    )


@check("dqn_agent")
def many_updates(file: File, rng: Rng) -> None:
    agent, batch = file.Agent(3, 4, file.Config(hidden=(8,), lr=0.0)), random_batch(file, rng)
    standins.require_fresh_gradients(lambda: agent.update(batch), [agent.q.head.weight])


@check("dqn_agent")
def copies_to_the_target(file: File, rng: Rng) -> None:
    agent, copied = file.Agent(3, 4, file.Config(hidden=(8,), target_every=3)), []
    for _ in range(7):
        agent.update(random_batch(file, rng))
        copied.append(weights(agent.q).equal(weights(agent.target)))
    insist(agent.updates == 7, "Count every update in self.updates.")
    insist(
        copied == [False, False, True, False, False, True, False],
        "With target_every = 3, copy the weights after updates 3 and 6, and at no other time.",
    )


def loop(file: File, steps: int = 12, seed: int = 7, **settings: Any) -> Loop:
    config = file.Config(**{"warmup_steps": 4, "batch_size": 2, "epsilon_steps": 10} | settings)
    return Loop(file, config, Discrete(3), steps, seed=seed)


@check("dqn_loop")
def the_transitions(file: File, rng: Rng) -> None:
    run = loop(file)
    run.require_true_transitions()
    taken = [int(transition[1]) for transition in run.env.transitions]
    insist([int(row[1]) for row in run.stored] == taken, "Store the action that was taken.")


@check("dqn_loop")
def the_updates(file: File, rng: Rng) -> None:
    loop(file, replay_ratio=3).require_updates()


@check("dqn_loop")
def the_exploration(file: File, rng: Rng) -> None:
    run = loop(file)
    warmup = [epsilon for step, (_, epsilon) in run.calls.items() if step <= 4]
    insist(all(epsilon == 1 for epsilon in warmup), "The warm-up is random: its ε is 1.")
    later = [epsilon for step, (_, epsilon) in run.calls.items() if step > 4]
    insist(len(later) == 8, "After the warm-up, every action comes from agent.act.")
    wanted = [file.epsilon_at(step, run.config) for step in range(5, 13)]
    expect(later, wanted, "After the warm-up, ε is epsilon_at(step, config). Steps count from 1.")


@check("dqn_loop")
def the_returns(file: File, rng: Rng) -> None:
    returns = loop(file, steps=11).returns  # step n has the reward n
    insist(returns is not None and len(returns) == 3, "Return one sum for each finished episode.")
    expect(returns, [6, 22, 17], "Add up the rewards of an episode, and start the next one at 0.")


@check("dqn_loop")
def the_seed(file: File, rng: Rng) -> None:
    standins.require_seeding(loop(file), loop(file), loop(file, seed=8), seed=7)
