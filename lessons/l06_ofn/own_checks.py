"""The visible checks of the OFN that you add to your own DQN."""

from typing import Any

import numpy as np
from torch import tensor

from lessons.checking import File, Rng, check, expect, insist, standins


def small_network(file: File, ofn: bool) -> Any:
    """For a positive input, the features are the input itself."""
    standins.require_setting(file, "ofn", False)
    network = file.QNetwork(2, 1, file.Config(hidden=(2,), ofn=ofn))
    hidden, head = standins.layers(network)
    standins.set_layer(hidden, [[1.0, 0.0], [0.0, 1.0]], [0.0, 0.0])
    standins.set_layer(head, [[2.0, 1.0]], [0.5])
    return network


@check("dqn_ofn")
def on_and_off(file: File, rng: Rng) -> None:
    obs = tensor([[3.0, 4.0], [300.0, 400.0]])
    idea = "Divide each row of features by its own length, between the encoder and the head."
    expect(small_network(file, ofn=True)(obs), [[2.5], [2.5]], idea)
    idea = "With ofn = False the network stays as it was."
    expect(small_network(file, ofn=False)(obs), [[10.5], [1000.5]], idea)
    agent = file.Agent(3, 4, file.Config(hidden=(8,), ofn=True))
    agent.q.head.bias.data[2] = 100
    insist(agent.act(np.ones(3), 0.0, rng) == 2, "With OFN, act still gives the greedy action.")


@check("dqn_ofn")
def features_of_zero(file: File, rng: Rng) -> None:
    network = small_network(file, ofn=True)
    q = network(tensor([[-1.0, -1.0], [3.0, 4.0]]))
    expect(q[1], [2.5], "The head must get the normalised features.")
    expect(q[0], [0.5], "Every ReLU can give 0. Keep the length from falling below 1e-8.")
    q.sum().backward()
    finite = all(p.grad.isfinite().all() for p in network.parameters())
    insist(finite, "The gradient of a square root at 0 is infinite. Use torch.linalg.norm.")
