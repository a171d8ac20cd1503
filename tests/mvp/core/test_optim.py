from copy import deepcopy
from functools import partial

import pytest
import torch
from torch import nn

from mvp.core.optim import RULES, Learner, Phase
from mvp.core.seeding import make_streams
from tests.mvp.core import parts
from tests.mvp.core.parts import close, make_agent, practise, randn, same, snapshot, vector

PYTORCH = {
    "adam": torch.optim.Adam,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": partial(torch.optim.Adam, betas=(0.0, 0.999)),
}


def layers():
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2))


@pytest.mark.parametrize("make", [layers, partial(parts.with_frozen, 3, (5, 5))])
@pytest.mark.parametrize("decay", [0.0, 0.1])
@pytest.mark.parametrize("rule", PYTORCH)
def test_each_run_follows_torch_optim_at_its_own_pace(rule, decay, make):
    learner = Learner(make, make_streams([0, 1, 2]), lr=0.002, weight_decay=decay)
    plain = [deepcopy(learner.network[run]) for run in range(3)]
    start = partial(PYTORCH[rule], lr=0.002, weight_decay=decay)
    optimisers = [start(module.parameters()) for module in plain]
    for step, runs in enumerate([(0, 1, 2), (0,), (0, 2), (0, 1, 2), (1, 2), (0, 1, 2)]):
        if step == 3:
            learner.optimiser[0].reset()
            optimisers[0] = start(plain[0].parameters())
        x = randn(3, 6, 3, seed=step)
        learner.step((learner.network(x) - 1).square().mean((1, 2)), Phase(runs, RULES[rule]))
        for run in runs:
            optimisers[run].zero_grad()
            (plain[run](x[run]) - 1).square().mean().backward()
            optimisers[run].step()
        for run in range(3):
            close(vector(learner.network[run]), vector(plain[run]))
    assert [learner.optimiser[run].steps for run in range(3)] == [2, 4, 5]


@pytest.mark.parametrize(
    ("rule", "first", "second", "moved"),
    [
        ("adam", 0.2, 0.004, -0.1),  # m̂ = 2 and v̂ = 4
        ("sgd", 2.0, 0.0, -0.2),
        ("rmsprop", 2.0, 0.004, -0.1),
        ("tabular", 0.0, 0.0, -0.1),
    ],
)
def test_one_step_on_a_gradient_of_two(rule, first, second, moved):
    learner = Learner(partial(parts.Scalar, 0.0), make_streams([0]), lr=0.1)
    learner.step(2 * learner.network.value, Phase((0,), RULES[rule]))
    state = learner.optimiser[0]
    found = [state.first["value"], state.second["value"], learner.network[0].value]
    assert [x.item() for x in found] == pytest.approx([first, second, moved], rel=1e-5)


def test_a_rule_of_the_users_gets_five_lists_and_the_learners_epsilon():
    def own(rows, lr, decay):
        for weights, grads, _, _, steps in zip(*rows, strict=True):
            weights -= lr * grads / (steps + rows.epsilon)

    for rule, moved in [(own, -0.1 * 2 / (1 + 3)), (RULES["adam"], -0.1 * 2 / (2 + 3))]:
        learner = Learner(partial(parts.Scalar, 0.0), make_streams([0]), lr=0.1, epsilon=3.0)
        learner.step(2 * learner.network.value, Phase((0,), rule))
        assert learner.network.value.item() == pytest.approx(moved)


def work_off(agent):
    while agent.pending_updates().any():
        for turn in agent.update_groups(100, 100):
            practise(agent, turn.runs, turn.updates, agent.options.optimiser_for(turn.priming))


def test_the_priming_optimiser_hands_over_to_a_new_one():
    agent, by_hand = make_agent(prime_updates=4, prime_optimiser="sgd"), make_agent()
    agent.clock.warm[:] = True
    work_off(agent)
    practise(by_hand, updates=4, rule="sgd")
    # The moments are still there for the measurement at priming's end.
    same(snapshot(agent.runs[0]), snapshot(by_hand.runs[0]))

    for _ in range(2):
        agent.clock.decisions[0] += 1
        work_off(agent)
    for optimiser in by_hand.runs[0].optimisers.values():
        optimiser.reset()
    practise(by_hand, runs=(0,), updates=2, rule="adam")
    for run in (0, 1):
        same(snapshot(agent.runs[run]), snapshot(by_hand.runs[run]))


@pytest.mark.parametrize("prime_optimiser", ["same", "adam"])
def test_the_same_optimiser_keeps_its_state_after_priming(prime_optimiser):
    agent = make_agent(prime_updates=4, prime_optimiser=prime_optimiser)
    agent.clock.warm[:], agent.clock.decisions[:] = True, 2
    work_off(agent)
    assert agent.runs[0].optimisers["critic"].steps == 6
