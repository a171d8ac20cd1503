"""The visible checks of lesson 7. You can work out every number here on paper."""

import torch
from torch import tensor

from lessons.checking import Answer, Rng, check, expect


@check("srank")
def a_diagonal_matrix(srank: Answer, rng: Rng) -> None:
    features = torch.diag(tensor([1.0, 60.0, 9.0, 30.0]))
    idea = "Count the singular values, largest first and not squared, until they hold enough."
    expect([srank(features, delta) for delta in (0.5, 0.2, 0.05, 0.001)], [1, 2, 3, 4], idea)


@check("srank")
def collapse(srank: Answer, rng: Rng) -> None:
    expect(srank(torch.ones(5, 3), 0.01), 1, "Equal rows span one direction. Do not centre them.")
    expect(srank(torch.zeros(5, 3), 0.01), 0, "Zeros span nothing.")


@check("dormant_share")
def one_layer(dormant_share: Answer, rng: Rng) -> None:
    activation = tensor([[0.0, 5.0, 300.0, -400.0], [0.0, 5.0, 100.0, 400.0]])
    idea = "Compare each unit's mean |activation| with the layer's mean of those, not with 0."
    expect(dormant_share([activation], 0.1), 2 / 4, idea)


@check("dormant_share")
def two_layers(dormant_share: Answer, rng: Rng) -> None:
    layers = [tensor([[0.0, 1000.0]]), tensor([[1.0, 1.0, 1.0]])]
    idea = "Judge each unit within its own layer, and then count over all the units."
    expect(dormant_share(layers, 0.1), 1 / 5, idea)


@check("dormant_share")
def a_dead_layer(dormant_share: Answer, rng: Rng) -> None:
    idea = "In a silent layer every unit is dormant. Dividing by its mean gives NaN."
    expect(dormant_share([torch.zeros(2, 3)], 0.1), 1, idea)
