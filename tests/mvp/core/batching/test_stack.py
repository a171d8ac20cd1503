from copy import deepcopy
from functools import partial

import pytest
import torch
from torch import nn

from mvp.core.batching.stack import Stack
from mvp.core.nets import OFN, Ensemble, linear_layers, q_network
from mvp.core.optim import Learner, Phase, sgd
from mvp.core.options import Options
from mvp.core.seeding import make_streams
from mvp.settings import InputError
from tests.mvp.core import parts
from tests.mvp.core.parts import changed, close, make_agent, practise, randn, same, snapshot, vector

BUILT_IN = {
    "plain": {"ofn": False},
    "ofn": {"ofn": True},
    "wide": {"hidden": (40, 33)},
    "elu and layernorm": {"activation": "elu", "layernorm": True},
    "one critic": {"critics": 1},
    "three critics": {"critics": 3},
}
USERS = {
    "residual": {"encoder": parts.Residual},
    "buffers": {"encoder": parts.with_buffers},
    "frozen": {"encoder": parts.with_frozen},
    "tied": {"encoder": parts.with_tied},
}
DROPOUT = {"dropout": {"dropout": 0.5}, "user's dropout": {"encoder": parts.with_dropout}}


def each(kinds):
    return pytest.mark.parametrize("settings", kinds.values(), ids=kinds)


def make_learner(seeds=(0, 1, 2), hidden_dtype=torch.float32, **settings):
    options = Options(**{"hidden": (8, 8)} | settings)
    member = partial(q_network, options, 3, 2)
    return Learner(
        lambda: Ensemble(member() for _ in range(options.critics)),
        make_streams(seeds),
        lr=0.01,
        target=True,
        hidden_dtype=hidden_dtype,
    )


@each(BUILT_IN | USERS | DROPOUT)
def test_outputs_and_gradients_equal_those_of_separate_modules(settings):
    stack, x = make_learner(**settings).network, randn(3, 5, 3).requires_grad_()
    copies = [deepcopy(stack[run]) for run in range(3)]
    expected = torch.stack([copy(rows) for copy, rows in zip(copies, x, strict=True)])
    close(stack(x), expected)

    (slope,) = torch.autograd.grad(stack(x).square().sum(), x)
    stack.backward(stack(x).square().flatten(1).sum(1))
    expected.square().sum().backward()
    close(slope, x.grad)
    for run, copy in enumerate(copies):
        for name, weight in copy.named_parameters():
            wanted = weight.grad if weight.requires_grad else torch.zeros_like(weight)
            close(stack.named(stack.grads)[name][run], wanted)


@each(BUILT_IN)
def test_built_in_networks_are_batched(settings):
    assert make_learner(**settings).network.batched


def test_a_hook_on_a_container_is_obeyed():
    def encoder(inputs, hidden):
        layers = nn.Sequential(nn.Linear(inputs, 4))
        layers.register_forward_hook(lambda module, inputs, output: 3 * output)
        return layers

    stack, x = make_learner(encoder=encoder, ofn=False).network, randn(3, 5, 3)
    close(stack(x)[1], stack[1](x[1]))


@each({"built-in": {}, "user's": USERS["residual"]})
def test_a_run_is_a_live_view_both_ways(settings):
    learner, x = make_learner(**settings), randn(3, 5, 3)
    view, before = learner.network[1], learner.network(x).detach()
    parts.assign(view[0].head, 0.0, 7.0)
    after = learner.network(x)
    assert (after[1, 0] == 7).all()
    same(after[1, 1], before[1, 1])
    same(after[[0, 2]], before[[0, 2]])

    learner.step(after.flatten(1).sum(1), Phase((0, 1, 2)))
    close(view[0].head.bias, torch.tensor([6.99, 6.99]))  # Adam's first step is lr long


@each({"plain": {}, "prioritised": {"sampler": "prioritised"}} | USERS | DROPOUT)
def test_a_seed_learns_the_same_alone_and_in_a_stack(settings):
    alone, stacked = make_agent([5], **settings), make_agent([3, 5, 4], **settings)
    practise(alone)
    practise(stacked, runs=(0, 2))  # sitting these out must not use up its random numbers
    practise(stacked)
    close(snapshot(stacked.runs[1]), snapshot(alone.runs[0]))
    assert alone.state_dict()["streams"][0] == stacked.state_dict()["streams"][1]


@pytest.mark.parametrize("rule", ["adam", "sgd", "rmsprop"])
@each({"plain": {"ofn": True}, "user's": USERS["buffers"]})
def test_a_nan_run_leaves_its_neighbours_unchanged(settings, rule):
    healthy, sick = make_agent([0, 1, 2], **settings), make_agent([0, 1, 2], **settings)
    for module in (sick.runs[1].networks | sick.runs[1].scalars).values():
        parts.poison(module)
    practise(healthy, rule=rule)
    practise(sick, rule=rule)
    assert vector(sick.runs[1].targets["critic"]).isnan().all()
    for run in (0, 2):
        same(snapshot(sick.runs[run]), snapshot(healthy.runs[run]))


@pytest.mark.parametrize("rule", ["adam", "sgd", "rmsprop"])
def test_an_idle_run_stays_unchanged_though_it_has_momentum(rule):
    agent = make_agent(weight_decay=0.1, encoder=parts.with_buffers)
    practise(agent, rule=rule)
    before = [snapshot(run) for run in agent.runs]
    buffers = deepcopy(dict(agent.runs[0].networks["critic"].named_buffers()))
    practise(agent, runs=(1,), rule=rule)
    same(snapshot(agent.runs[0]), before[0])
    same(dict(agent.runs[0].networks["critic"].named_buffers()), buffers)
    assert changed(before[1], snapshot(agent.runs[1])) == set(before[1])


def test_a_changed_setting_of_a_batched_layer_is_noticed():
    stack = make_learner(encoder=parts.with_buffers).network
    stack[1][0].encoder[2].momentum = 0.5
    assert [stack.still_fits(run) for run in range(3)] == [True, False, True]


@pytest.mark.parametrize("runs", [(0, 1, 2), (0, 2)])
def test_batched_batch_norm_trains_as_each_module_does(runs):
    stack, x = make_learner(encoder=parts.with_buffers).network, randn(3, 5, 3)
    copies = [deepcopy(stack[run]).train() for run in range(3)]
    stack.learning = runs
    stack.backward(stack(x, training=True).square().flatten(1).sum(1))
    assert stack.batched and not stack.deterministic
    for run, copy in enumerate(copies):
        if run in runs:
            copy(x[run]).square().sum().backward()
            grads = {name: grad[run] for name, grad in stack.named(stack.grads).items()}
            close(grads, {name: weight.grad for name, weight in copy.named_parameters()})
        close(list(stack[run].buffers()), list(copy.buffers()))


@pytest.mark.parametrize(
    ("encoder", "layer"), [(parts.with_buffers, 2), (parts.with_everything, 6)]
)
def test_buffers_follow_their_own_run_and_reach_its_target(encoder, layer):
    learner, x = make_learner(encoder=encoder, critics=1), randn(3, 5, 3)
    plain = deepcopy(learner.network[1]).train()
    learner.network.learning = (1,)
    close(learner(x)[1], plain(x[1]))
    learner.update_target(0.1, Phase((1,)))
    for stack in (learner.network, learner.target):
        close(list(stack[1].buffers()), list(plain.buffers()))
        assert not stack[0][0].encoder[layer].running_mean.any()


@pytest.mark.parametrize("rule", ["adam", "sgd", "rmsprop"])
def test_frozen_weights_stay_even_under_weight_decay(rule):
    agent = make_agent(encoder=parts.with_frozen, weight_decay=0.1)
    encoder = agent.runs[0].networks["critic"][0].encoder
    frozen, free = vector(encoder[0]), vector(encoder[2])
    practise(agent, rule=rule)
    same(vector(encoder[0]), frozen)
    assert (vector(encoder[2]) != free).all()


def test_an_encoder_that_is_one_object_does_not_tie_runs_together():
    pretrained = parts.Residual(3, (8,))
    before = vector(pretrained)
    agent = make_agent(encoder=lambda inputs, hidden: pretrained)
    practise(agent, runs=(1,))
    same(vector(agent.runs[0].networks["critic"][0].encoder), before)
    same(vector(pretrained), before)
    assert not torch.equal(vector(agent.runs[1].networks["critic"][0].encoder), before)


@pytest.mark.parametrize(
    ("encoder", "cause"),
    [(lambda *_: 3, "must return an nn.Module"), (lambda *_: nn.Flatten(0), "must map")],
)
def test_a_bad_encoder_is_refused(encoder, cause):
    with pytest.raises(InputError, match=cause):
        make_learner(encoder=encoder)


@each(DROPOUT)
def test_dropout_is_on_only_while_that_run_learns(settings):
    stack, x = make_learner(**settings).network, randn(3, 5, 3)
    calm = stack(x)
    stack.learning = (0, 2)
    first, second = (stack(x, training=True) for _ in range(2))
    same(first[1], calm[1])
    assert not torch.allclose(first[0], calm[0])
    assert not torch.allclose(first[0], second[0])
    same(stack(x), calm)
    close(stack[0](x[0]), calm[0])


def test_each_run_and_critic_draws_its_own_masks_at_the_stated_rate():
    def member():
        return nn.Sequential(nn.Linear(1, 50), nn.Dropout(0.2))

    stack = Learner(lambda: Ensemble([member(), member()]), make_streams([0, 1]), lr=1).network
    x = torch.ones(2, 200, 1)
    stack.learning = (0, 1)
    dropped = stack(x, training=True)
    kept = dropped != 0
    close(dropped[kept], stack(x)[kept] / 0.8)
    masks = kept.reshape(4, -1).float()
    # Over 10,000 units, the standard error is 0.004 for the rate and 0.01 for a correlation.
    assert (masks.mean(1) - 0.8).abs().max() < 0.016
    assert (masks.corrcoef() - torch.eye(4)).abs().max() < 0.04


@each({name: BUILT_IN[name] for name in ("plain", "wide", "elu and layernorm")})
def test_bf16_is_close_to_float32_and_keeps_float32_weights(settings):
    x, results = randn(3, 64, 3), []
    for dtype in (torch.float32, torch.bfloat16):
        stack = make_learner(hidden_dtype=dtype, **settings).network
        output = stack(x)
        stack.backward(output.square().flatten(1).mean(1))
        assert output.dtype == stack.weights.dtype == stack.grads.dtype == torch.float32
        results.append((output.detach(), stack.grads))
    for exact, rough in zip(*results, strict=True):
        # bf16 keeps 8 bits, so each of a dozen roundings errs by up to 0.4%.
        assert 0 < (rough - exact).norm() / exact.norm() < 0.05


def test_the_target_moves_by_tau_for_the_chosen_runs():
    learner = make_learner()
    learner.network.weights.fill_(10)
    learner.target.weights.fill_(2)
    learner.update_target(0.25, Phase((0, 2)))
    learner.update_target(0.5, Phase((0, 1, 2)))
    assert [vector(learner.target[run]).unique().item() for run in range(3)] == [7, 6, 7]


def test_ofn_gives_unit_length_to_each_row():
    close(OFN()(torch.tensor([[3.0, 4.0], [0.0, -500.0]])), torch.tensor([[0.6, 0.8], [0, -1]]))


def test_with_ofn_a_zero_vector_gives_the_bias_and_finite_gradients():
    stack = make_learner(ofn=True, critics=1).network
    parts.assign(stack[0][0].encoder[2], 0.0, -1.0)
    q = stack(randn(3, 5, 3))
    stack.backward(q.flatten(1).sum(1))
    same(q[0, 0], stack[0][0].head.bias.expand(5, 2))
    assert stack.grads.isfinite().all()

    zero = torch.zeros(1, 4, requires_grad=True)  # with no ReLU before it to hide the gradient
    OFN()(zero).sum().backward()
    assert zero.grad.isfinite().all()


def test_with_ofn_only_the_head_sets_the_scale_of_q():
    stack, x = make_learner(ofn=True, critics=1).network, randn(3, 5, 3)
    before, layer = stack(x).detach(), stack[0][0].encoder[2]
    parts.assign(layer, 1000 * layer.weight, 1000 * layer.bias)
    close(stack(x), before)


class TwoOutputs(nn.Module):
    """Convolutions, batch norm, two inputs and two outputs."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Flatten())
        self.head = nn.Linear(8 + 3, 1)

    def forward(self, image, extra):
        features = self.body(image)
        return features, self.head(torch.cat([features, extra], dim=-1))


def test_any_module_learns_in_a_stack_as_it_does_alone():
    learner = Learner(TwoOutputs, make_streams([0, 1]), lr=0.1)
    plain, inputs = deepcopy(learner.network[1]).train(), (randn(2, 5, 1, 3, 3), randn(2, 5, 3))
    learner.network.learning = (0, 1)
    features, q = learner(*inputs)
    learner.step(q.square().mean((1, 2)), Phase((0, 1), sgd))
    expected = plain(*(x[1] for x in inputs))
    expected[1].square().mean().backward()
    torch.optim.SGD(plain.parameters(), 0.1).step()
    close((features[1], q[1]), expected)
    close(learner.network[1].state_dict(), plain.state_dict())


@pytest.mark.parametrize("shared", [nn.Linear(1, 1), nn.Sequential(nn.Linear(1, 1), nn.Mish())])
def test_one_loss_steps_the_learners_that_it_names_and_no_other(shared):
    streams, x = make_streams([0]), torch.full((1, 1, 1), 20.0)
    encoder = Learner(lambda: deepcopy(shared), streams, lr=0.001)
    critic, other = (Learner(partial(nn.Linear, 1, 1), streams, lr=0.01) for _ in range(2))
    for learner, weight in [(encoder, 2.0), (critic, 3.0), (other, 5.0)]:
        parts.assign(linear_layers(learner.network[0])[0], weight)
    critic.step(other(critic(encoder(x))).flatten(), Phase((0,), sgd), encoder)  # 5 · 3 · 2 · 20
    close(vector(encoder.network[0]), torch.tensor([2 - 0.001 * 300, -0.001 * 15]))
    close(vector(critic.network[0]), torch.tensor([3 - 0.01 * 200, -0.01 * 5]))
    assert vector(other.network[0]).tolist() == [5, 0]


@pytest.mark.parametrize("shared", [False, True])
def test_members_that_differ_or_share_a_layer_are_not_mistaken_for_alike(shared):
    def make():
        first = nn.Linear(3, 3)
        second = nn.Sequential(first, nn.ReLU()) if shared else nn.Sequential(nn.Linear(3, 3))
        return Ensemble([nn.Sequential(first, nn.ReLU()), second])

    stack, x = Learner(make, make_streams([0, 1]), lr=1).network, randn(2, 5, 3)
    close(stack(x)[1], stack[1](x[1]))


def test_bf16_reaches_convolutions_but_not_a_network_with_a_head():
    def outputs(make, dtype):
        torch.manual_seed(0)
        stack = Stack([make(), make()], [], hidden_dtype=dtype)
        result = stack(torch.rand(2, 4, 3, 8, 8))
        stack.backward(result.flatten(1).square().mean(1))
        return result, stack.grads

    def encoder():
        return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.Flatten())

    for rough, fine in zip(outputs(encoder, torch.bfloat16), outputs(encoder, None), strict=True):
        assert rough.dtype == torch.float32
        assert 0 < (rough - fine).norm() / fine.norm() < 0.05

    def critic():
        return nn.Sequential(encoder(), nn.Linear(128, 1))

    assert torch.equal(outputs(critic, torch.bfloat16)[0], outputs(critic, None)[0])
