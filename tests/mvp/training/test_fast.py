"""The lake's compiled kernel gives the plain loop's numbers, or stands aside."""

import numpy as np
import pytest
import torch

from mvp import dqn, runner
from mvp.config import Config
from mvp.core import nets, optim
from mvp.core.batching.stack import Stack
from mvp.core.clock import UpdateGroup
from mvp.core.samplers import Sampling
from mvp.core.state import TrainingState
from mvp.training import fast, loop
from mvp.training.state import State
from tests.mvp.core import parts

BRIEF = {"episodes": 8, "learn_after": 2, "switch_at": 4, "hidden": (24, 9), "epsilon": 0.5}
# Whole rows of its weights get no gradient, and its batches differ in the states that they hold.
SPARSE = {"hidden": (256, 64), "replay_ratio": 3, "batch_size": 2, "lr": 1e-3}


@pytest.mark.parametrize(
    "changes",
    [
        {"replay_ratio": 3, "reset_every": 5},
        {
            "head": "linear",
            "hidden": (7,),
            "discount": 0.8,
            "weight_decay": 0.1,
            "replay_ratio": 0.5,
        },
        {"replay_ratio": 40, "episodes": 3, "sampler": "recency", "lr": 1e-3},
        {"maps": ("SFF/FHF/FFG",), "features": "xy", "batch_size": 5, "head": "linear"},
        {"sampler": lambda replay, count, _: torch.randint(len(replay), (count,)).numpy()},
        {"maps": ("4x4",), "prime_updates": 5, "warmup_steps": 9, "episodes": 3},
        SPARSE,
        SPARSE | {"weight_decay": 0.1},
    ],
)
def test_it_equals_the_plain_loop(changes):
    config = Config(**BRIEF | changes)
    plain, state = (State([(config, seed) for seed in range(3)]) for _ in range(2))
    assert fast.obstacle(config) is None
    list(loop.train(plain))
    list(loop.train(state, fast.Kernel(state)))
    assert state.clock.updates.min() > 0 and np.array_equal(state.rewards, plain.rewards)
    torch.testing.assert_close(state.tensors(), plain.tensors(), rtol=1e-3, atol=2e-5)
    grads = [one.agent.critic.network.grads for one in (state, plain)]
    last = state.clock.steps.argmax()  # the plain loop also fills the rows of runs that sit out
    torch.testing.assert_close(grads[0][last], grads[1][last], rtol=1e-2, atol=1e-4)


def test_the_second_moment_decays_where_the_weights_stay():
    state = State([(Config(**BRIEF | SPARSE), 0)])
    optimiser = state.agent.critic.optimiser
    optimiser.second.fill_(1.0)
    list(loop.train(state, fast.Kernel(state)))
    resting = optimiser.second[optimiser.first == 0].numpy()
    assert resting.size > 1000
    assert resting == pytest.approx(0.999 ** int(state.clock.updates[0]), rel=1e-5)


def test_a_run_that_goes_nan_is_marked_and_leaves_its_neighbour_alone():
    calm, state = (State([(Config(**BRIEF), seed) for seed in range(2)]) for _ in range(2))
    state.agent.critic.target.weights[0, 0] = torch.nan  # only learning can spread this one
    for one in (calm, state):
        list(loop.train(one, fast.Kernel(one)))
    assert state.clock.diverged.tolist() == [True, False]
    assert torch.equal(state.agent.critic.network.weights[1], calm.agent.critic.network.weights[1])


@pytest.mark.parametrize(
    "changes",
    [
        *({"ofn": True}, {"layernorm": True}, {"dropout": 0.1}, {"activation": "elu"}),
        *({"critics": 2}, {"tabular": True}, {"optimiser": "sgd"}, {"n_step": 2}),
        *({"prime_updates": 1, "prime_optimiser": "rmsprop"}, {"sampler": "prioritised"}),
        *({"maps": ("8x8",)}, {"equations": (dqn.td_target,)}, {"episodes": 100}),
    ],
    ids=" ".join,
)
def test_anything_else_takes_the_readable_path(changes):
    assert fast.choose(State([(Config(hidden=(4,), **changes), 0)])) is loop.learn


def half_the_loss(error, weight):
    return error.square().mean(-1).sum(-1) / 2


@pytest.mark.parametrize(
    ("owner", "name", "edit"),
    [
        (dqn, "critic_loss", half_the_loss),
        (dqn, "td_target", lambda batch, value, discount: batch.reward),
        (dqn.Agent, "copy_target", lambda *_: None),
        (Stack, "backward", lambda *_: None),
        (Stack, "__call__", lambda *_, **__: None),
        (optim.Learner, "__call__", lambda self, x, **_: 2 * self.network(x)),
        (TrainingState, "phase", lambda self, group: optim.Phase(group.runs, optim.sgd)),
        (Sampling, "learned", lambda *_: print("learned")),
        (optim.Learner, "update_target", lambda *_: None),
        (nets.Network, "forward", lambda self, x: 0 * self.head(self.encoder(x))),
        (dqn, "make_critic", lambda config, inputs: nets.Ensemble([nets.mlp(inputs, [4])])),
    ],
)
def test_so_does_any_edit(monkeypatch, owner, name, edit):
    assert isinstance(fast.choose(State([(Config(hidden=(4,)), 0)])), fast.Kernel)
    monkeypatch.setattr(owner, name, edit)
    assert fast.choose(State([(Config(hidden=(4,)), 0)])) is loop.learn


def test_the_guard_covers_all_that_the_kernel_replaces():
    state, group = State([(Config(**BRIEF), 0)]), UpdateGroup((0,), 1, priming=False)
    list(loop.train(state))
    kernel = fast.Kernel(state)
    replaced = parts.replaced_modules(
        lambda: loop.learn(state, group), lambda: kernel(state, group)
    )
    assert "mvp.dqn" in replaced and replaced <= {*fast.STANDS_FOR}


def test_a_sweep_says_so_in_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(fast, "FEWEST_UPDATES", 1)
    runner.sweep([Config(**BRIEF, ofn=True, lr=lr) for lr in (0.1, 0.2)], tmp_path, [0], 1)
    assert capsys.readouterr().out.count("not the faster kernel, because of another network") == 1
