"""Backpropagation by hand, against autograd on ordinary modules."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mvp.core.batching.backprop import perceptron_for
from mvp.core.batching.stack import Stack
from mvp.core.nets import OFN, Ensemble, q_network
from mvp.core.options import Options


def make_stack(outputs=1, softmax=False, dtype=torch.float64, low=None, **settings):
    torch.manual_seed(0)
    options = Options(**settings)
    runs = [Ensemble(q_network(options, 50, outputs, softmax) for _ in "ab") for _ in "abc"]
    return Stack([run.to(dtype) for run in runs], [], hidden_dtype=low)


def compare(stack, loss, **tolerance):
    """`loss(network, x)` counts its axes from the right."""
    x = torch.randn(3, 7, 50, dtype=stack.weights.dtype, requires_grad=True)
    stack.grads.normal_()  # what an earlier update left there must not count
    stack.backward(loss(stack, x))
    (slope,) = torch.autograd.grad(
        loss(lambda x: stack(x[..., :45].detach(), x[..., 45:]), x).sum(), x
    )
    with torch.no_grad():
        unrecorded = loss(stack, x)
    for run in range(3):
        plain = deepcopy(stack[run])
        expected = loss(plain, x[run])
        wanted, *grads = torch.autograd.grad(expected, [x, *plain.parameters()])
        assert_close(unrecorded[run], expected, **tolerance)
        assert_close(slope[run, :, 45:], wanted[run, :, 45:], **tolerance)
        assert_close(list(stack.named(stack.grads[run]).values()), grads, **tolerance)


def squares(network, x):
    return network(x).square().sum((-1, -2, -3))


@pytest.mark.parametrize("hidden", [(1,), (40, 33), (4, 40), (96, 64, 70)])
@pytest.mark.parametrize("activation", ["relu", "elu"])
@pytest.mark.parametrize("ofn", [False, True])
@pytest.mark.parametrize(("outputs", "softmax"), [(1, False), (3, False), (3, True)])
def test_outputs_and_gradients_are_autograds(hidden, activation, ofn, outputs, softmax):
    compare(make_stack(outputs, softmax, hidden=hidden, activation=activation, ofn=ofn), squares)


def test_a_loss_may_call_the_network_twice():
    compare(make_stack(hidden=(96, 64)), lambda net, x: squares(net, x) + squares(net, 2 * x + 1))


@pytest.mark.parametrize("ofn", [False, True])
def test_bf16_gradients_point_the_same_way(ofn):
    settings = {"dtype": torch.float32, "hidden": (96, 64), "ofn": ofn}
    full, low = make_stack(**settings), make_stack(low=torch.bfloat16, **settings)
    x = torch.randn(3, 256, 50)
    for stack in (full, low):
        stack.backward(squares(stack, x))
    assert not torch.equal(low.grads, full.grads)
    assert torch.cosine_similarity(low.grads, full.grads).min() > 0.999


def test_changing_weights_before_the_backward_pass_is_an_error():
    stack = make_stack(hidden=(8,))
    loss = squares(stack, torch.randn(3, 7, 50, dtype=torch.float64))
    stack.weights.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stack.backward(loss)


def test_only_networks_of_the_usual_form_go_by_hand():
    def by_hand(*layers):
        network = nn.Sequential(*layers)
        return perceptron_for(None, network, [*network.parameters()], torch.float32) is not None

    one, two, relu = nn.Linear(4, 4), nn.Linear(4, 4), nn.ReLU()
    assert by_hand(one, relu, two)
    assert by_hand(one, relu, OFN(), two, nn.Softmax(-1))
    assert not by_hand(one, two)
    assert not by_hand(one, relu, one)
    assert not by_hand(one, OFN(), relu, two)
    assert not by_hand(one, relu, nn.Linear(4, 4, bias=False))


@pytest.mark.parametrize("activation", ["relu", "elu"])
def test_a_gradient_penalty_gets_autograds_gradients(activation):
    def penalty(network, x):
        (slope,) = torch.autograd.grad(network(x).sum(), x, create_graph=True)
        return slope.square().sum((-1, -2))

    stack = make_stack(hidden=(40, 33), activation=activation)
    x = torch.randn(3, 7, 50, dtype=torch.float64, requires_grad=True)
    stack.backward(penalty(stack, x))
    plain = deepcopy(stack[1])
    own = x[1].detach().requires_grad_()
    grads = torch.autograd.grad(penalty(plain, own), [*plain.parameters()], materialize_grads=True)
    assert_close(list(stack.named(stack.grads[1]).values()), list(grads))
