from copy import deepcopy

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor, nn

from lessons.checking import File, Rng, check, expect, insist, normal, standins
from lessons.checking.standins import Ending, Loop, drawn, fill, weights
from lessons.dqn.checks import random_batch


def by_hand(network: nn.Module, x: Tensor) -> Tensor:
    *hidden, head = standins.layers(network)
    for layer in hidden:
        x = layer(x).clamp(min=0)
    return head(x)


def random_episodes(rng: Rng) -> list[Ending]:
    return [(1, "terminated"), *((int(rng.integers(1, 6)), end) for end in 2 * ["truncated"])]


@check("dqn_network")
def any_depth(file: File, rng: Rng) -> None:
    for depth in (1, 3):
        hidden, obs = tuple(rng.integers(6, 12, depth).tolist()), normal(rng, 1, 5)
        network = file.QNetwork(5, 3, file.Config(hidden=hidden))
        standins.require_widths(network, [5, *hidden, 3])
        expect(network(obs), by_hand(network, obs), "There is a layer and a ReLU for each width.")


@check("dqn_buffer")
def many_times_round(file: File, rng: Rng) -> None:
    capacity, added = int(rng.integers(4, 9)), int(rng.integers(30, 60))
    buffer = fill(file.ReplayBuffer(capacity, 2), range(added), 1)
    standins.require_batch(buffer.sample(1, rng), 1, torch.tensor(1))
    counts = np.bincount(drawn(buffer, rng, 5000), minlength=added) / 5000
    insist(not counts[:-capacity].any(), "Only the newest `capacity` transitions stay.")
    insist(np.allclose(counts[-capacity:], 1 / capacity, atol=0.04), "All are equally likely.")


@check("dqn_buffer")
def its_generator(file: File, rng: Rng) -> None:
    buffer, seed = fill(file.ReplayBuffer(50, 2), range(50), 1), int(rng.integers(1000))
    first, again, other = (drawn(buffer, np.random.default_rng(seed + k), 50) for k in (0, 0, 1))
    insist(first == again != other, "Draw the positions with `rng`, so that a seed repeats a run.")
    insist(len({*first}) < 50, "Draw with replacement: a batch may hold a transition twice.")


@check("dqn_exploration")
def any_schedule(file: File, rng: Rng) -> None:
    start, end, steps = rng.uniform(0.5, 0.9), rng.uniform(0, 0.3), int(rng.integers(50, 500))
    config = file.Config(epsilon_start=start, epsilon_end=end, epsilon_steps=steps)
    at = rng.integers(2 * steps, size=20).tolist()
    got = [file.epsilon_at(step, config) for step in at]
    expect(got, np.interp(at, [0, steps], [start, end]), "ε follows all three of its settings.")


@check("dqn_exploration")
def any_number_of_actions(file: File, rng: Rng) -> None:
    values, seed = normal(rng, int(rng.integers(5, 9))), int(rng.integers(1000))
    first, again = (
        [file.epsilon_greedy(values, 0.8, own) for _ in range(400)]
        for own in map(np.random.default_rng, (seed, seed))
    )
    insist({*first} == {*range(len(values))}, "The number of actions is the length of q_values.")
    insist(first == again, "Draw all random numbers with `rng`.")


@check("dqn_loss")
def any_batch(file: File, rng: Rng) -> None:
    q, target, discount = nn.Linear(3, 4), nn.Linear(3, 4), rng.uniform(0.5, 1)
    batch = random_batch(file, rng, int(rng.integers(5, 12)))
    squares = [
        (q(obs)[action] - reward - (0 if end else discount * target(after).max().item())) ** 2
        for obs, action, reward, after, end in zip(*batch, strict=True)
    ]
    wanted, got = torch.stack(squares).mean(), file.td_loss(q, target, batch, discount)
    expect(got, wanted, "Each transition has its own action, reward, next state and ending.")
    gradients = (torch.autograd.grad(loss, q.weight)[0] for loss in (got, wanted))
    expect(next(gradients), next(gradients), "The gradient passes through Q(s, a) alone.")


@check("dqn_agent")
def several_updates(file: File, rng: Rng) -> None:
    every, discount = int(rng.integers(2, 5)), rng.uniform(0.3, 0.7)
    agent = file.Agent(
        3, 4, file.Config(hidden=(8,), lr=0.05, discount=discount, target_every=every)
    )
    q, target = deepcopy(agent.q), deepcopy(agent.q)
    optimiser = torch.optim.Adam(q.parameters(), 0.05)
    for count in range(1, 10):
        batch = random_batch(file, rng)
        loss = file.td_loss(q, target, batch, discount)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        target = target if count % every else deepcopy(q)
        expect(agent.update(batch), loss, "The loss is td_loss, with the target and the discount.")
        idea = "Keep one optimiser, and clear the old gradients before each backward pass."
        expect(weights(agent.q), weights(q), idea, tolerance=1e-3)


@check("dqn_loop")
def any_run(file: File, rng: Rng) -> None:
    warmup, ratio, size = (int(rng.integers(*limits)) for limits in [(5, 9), (2, 5), (2, 5)])
    config = file.Config(warmup_steps=warmup, replay_ratio=ratio, batch_size=size)
    run = Loop(file, config, Discrete(5), int(rng.integers(20, 40)), random_episodes(rng))
    run.require_true_transitions()
    run.require_updates()
    insist(
        all(run.env.transitions[step - 1][1] == action for step, (action, _) in run.calls.items()),
        "The environment gets the action that the agent chose.",
    )


@check("dqn_loop")
def the_last_step_ends_an_episode(file: File, rng: Rng) -> None:
    length = int(rng.integers(2, 7))
    config = file.Config(warmup_steps=0, batch_size=1)
    run = Loop(file, config, Discrete(2), 2 * length, [(length, "truncated")])
    sums = np.arange(1, 2 * length + 1).reshape(2, length).sum(axis=1)
    insist(len(run.returns) == 2, "An episode that ends at the last step is finished, and counts.")
    expect(run.returns, sums, "An episode's return includes its last reward.")
    run.require_updates()
