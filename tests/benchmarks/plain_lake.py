"""The post's protocol as most people would write it: one network, torch.optim, Gymnasium."""

import random
from collections import deque
from copy import deepcopy
from itertools import pairwise

import gymnasium as gym
import torch
from torch import nn


def fresh(hidden):
    layers = [m for a, b in pairwise([4, *hidden]) for m in (nn.Linear(a, b), nn.ReLU())]
    network = nn.Sequential(*layers, nn.Linear(hidden[-1], 4), nn.Softmax(-1))
    return network, deepcopy(network), torch.optim.Adam(network.parameters(), lr=0.01)


def crossings(hidden, ratio, reset_every):
    """Yields the number of steps in each crossing."""
    lakes = [
        gym.make("FrozenLake-v1", desc=rows, is_slippery=False, max_episode_steps=2)
        for rows in (["SH", "FG"], ["SF", "HG"])
    ]
    network, target, optimiser = fresh(hidden)
    one_hot, buffer, completed = torch.eye(4), deque(maxlen=2000), 0
    while True:
        lake = lakes[completed >= 201]
        (obs, _), done, steps = lake.reset(), False, 0
        while not done:
            with torch.no_grad():
                action = network(one_hot[obs]).argmax().item()
            next_obs, reward, terminated, truncated, _ = lake.step(action)
            done = terminated or truncated
            buffer.append((obs, action, int(reward), next_obs, int(done)))
            obs, steps, completed = next_obs, steps + 1, completed + done
            if done and reset_every and (completed + 1) % reset_every == 0:
                network, target, optimiser = fresh(hidden)
            if completed < 17:
                continue
            for _ in range(ratio):
                s, a, r, s2, end = torch.tensor(random.choices(buffer, k=16)).T
                with torch.no_grad():
                    y = r + (1 - end) * target(one_hot[s2]).amax(1)
                loss = nn.functional.mse_loss(network(one_hot[s]).gather(1, a[:, None])[:, 0], y)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
            target.load_state_dict(network.state_dict())
        yield steps
