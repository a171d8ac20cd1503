import math

import numpy as np
import pytest
import torch

from mvp.core.heads import CategoricalHead, ScalarHead
from tests.full.training.standin_gpu import StandInGPU
from tests.full.training.tape import Tape
from tests.mvp.core.parts import close, randn

HEAD = CategoricalHead(5, -2.0, 2.0)


def test_the_scalar_head_on_paper():
    outputs, following = torch.tensor([[[1.0], [2.0]]]), torch.tensor([[4.0], [9.0]])
    loss = ScalarHead().loss(outputs, following, torch.tensor([1.0, 5.0]), torch.tensor([0.5, 0.0]))
    assert loss.tolist() == [[4, 9]]


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([0.25, -1.5], [0.2, 0.2, 0.45, 0.15, 0]),
        ([1.0, -2.0], [0.4, 0, 0, 0.6, 0]),  # exactly on atoms
        ([2.0, 99.0], [0, 0, 0, 0, 1]),
        ([-99.0, 1.75], [0.6, 0, 0, 0.1, 0.3]),
    ],
)
def test_the_projection_on_paper(returns, expected):
    mass = torch.tensor([0.6, 0.4, 0, 0, 0])
    close(HEAD.project(mass, torch.tensor([*returns, 0, 0, 0])), torch.tensor(expected).float())


def test_the_projection_keeps_the_mass_and_the_clipped_mean():
    mass, returns = randn(50, 5).softmax(-1), 2 * randn(50, 5, seed=1)
    projected = HEAD.project(mass, returns)
    close(projected.sum(-1), torch.ones(50))
    close(HEAD.value(projected.log()), (mass * returns.clamp(-2, 2)).sum(-1))


def test_the_categorical_loss_on_paper():
    following = torch.tensor([[0, 0, 0, 0, 1.0]]).log()  # a return of 2
    outputs = torch.tensor([[[0.1, 0.1, 0.1, 0.5, 0.2]]]).log()
    loss = HEAD.loss(outputs, following, torch.tensor([0.25]), torch.tensor([0.5]))  # 1.25
    assert loss.item() == pytest.approx(-0.75 * math.log(0.5) - 0.25 * math.log(0.2))
    assert HEAD.value(outputs).item() == pytest.approx(0.6)


def test_a_nan_return_spoils_its_own_row_alone():
    projected = HEAD.project(torch.full((2, 5), 0.2), torch.tensor([[np.nan] * 5, [0.0] * 5]))
    assert projected[0].isnan().any()
    close(projected[1], torch.tensor([0, 0, 1.0, 0, 0]))


def test_a_gpu_splits_the_mass_as_a_cpu_does_without_a_scatter():
    head = CategoricalHead(11, -1.0, 1.0)
    mass, returns = randn(3, 4, 11).softmax(-1), randn(3, 4, 11, seed=1)
    with StandInGPU(), Tape() as tape:
        found = head.project(mass.to("cuda"), returns.to("cuda")).cpu()
    close(found, head.project(mass, returns))
    assert not any("scatter" in str(kernel) for kernel, *_ in tape.kernels)
