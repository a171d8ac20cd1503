"""The two copied algorithms, against numbers that can be worked on paper."""

import math

import pytest
import torch

from examples import redq, simba
from full.config import Config
from mvp.core.heads import ScalarHead
from mvp.core.interventions import redo
from mvp.core.optim import Phase
from mvp.core.replay import Batch, Sample
from tests.full import tiny
from tests.full.algorithms.test_sac import finish, make_runs, start
from tests.mvp.core.parts import assign, close, vector

REDQ, SIMBA = (tiny.ROOT / "examples" / name for name in ("redq.py", "simba.py"))
ENDED = torch.tensor([[False, True]])
BATCH = Batch(
    torch.zeros(1, 2, 5), torch.zeros(1, 2, 2), torch.ones(1, 2), torch.zeros(1, 2, 5), ENDED
)
SAMPLE = Sample(BATCH, 0.5, torch.ones(1, 2), None)


def with_constant_critics(config, online, target):
    """α is 0.5 and log π is −2, so each action has a bonus of 1."""
    agent, (run,) = make_runs(config, (0,))
    agent.policy = lambda obs, noise: (BATCH.action, torch.full((1, 2), -2.0))
    for critics, outputs in [(run.networks["critic"], online), (run.targets["critic"], target)]:
        for critic, output in zip(critics, outputs, strict=True):
            assign(critic.head, 0.0, output)
    return agent


def test_redqs_losses_on_paper():
    config = Config(algorithm=REDQ, critics=3, hidden=(4,), initial_temperature=0.5)
    agent = with_constant_critics(config, online=[1.0, 2.0, 6.0], target=[7.0, 1.0, 5.0])
    noise = {"next_action": None, "action": None, "subset": torch.tensor([[0.3, -1.0, 2.0]])}
    # Critics 1 and 3 are chosen, so y = 1 + 0.5 (5 + 1) = 4, and 1 at the terminal state.
    loss, error = agent.critic_loss(SAMPLE, noise)
    close(error[0], torch.tensor([[-3.0, 0.0], [-2.0, 1.0], [2.0, 5.0]]))
    assert loss.item() == pytest.approx((9 + 0 + 4 + 1 + 4 + 25) / 2)
    assert agent.actor_loss(BATCH, noise, False)[0].item() == pytest.approx(-(3 + 1))


def test_redq_chooses_each_pair_equally_often():
    q = torch.arange(4.0)[None, :, None].expand(6000, 4, 1)
    noise = torch.randn(6000, 4, generator=torch.Generator().manual_seed(0))
    # Of the six pairs, three have critic 0, two more have critic 1, and one is left.
    shares = redq.subset_minimum(q, noise, 2).long().flatten().bincount() / 6000
    assert shares.tolist() == pytest.approx([3 / 6, 2 / 6, 1 / 6], abs=0.026)  # 4 standard errors


@pytest.mark.slow
def test_redq_steps_its_actor_once_a_decision():
    state = finish(start(algorithm=REDQ, steps=22))
    steps = {name: state.steps.item() for name, state in state.runs[0].optimisers.items()}
    assert steps == {"critic": 60, "actor": 3, "temperature": 3}


def test_a_simba_block_on_paper():
    block = simba.Block(2)
    assign(block.widen, [[1.0, 0.0]] * 2 + [[0.0, 1.0]] * 6, 0.5)
    assign(block.narrow, [[1.0] * 8, [0.0] * 8], [0.0, 3.0])
    # LayerNorm makes (10, 4) into (1, −1). Two units give 1.5, and ReLU silences the other six.
    close(block(torch.tensor([10.0, 4.0])), torch.tensor([13.0, 7.0]))


def test_simbas_scalar_loss_on_paper():
    config = Config(algorithm=SIMBA, critics=2, hidden=(4,), initial_temperature=0.5)
    agent = with_constant_critics(config, online=[1.0, 6.0], target=[7.0, 5.0])
    assert isinstance(agent.head, ScalarHead)
    loss, error = agent.critic_loss(SAMPLE, {"next_action": None})
    close(error[0], torch.tensor([[-3.0, 0.0], [2.0, 5.0]]))
    assert loss.item() == pytest.approx((9 + 0 + 4 + 25) / 2)


def test_simbas_categorical_loss_on_paper():
    settings = {"head": "categorical", "q_limit": 50, "initial_temperature": 0.5}
    certain = torch.full((101,), -1e4).index_fill(0, torch.tensor(50 + 4), 0)  # of a return of 4
    online = torch.zeros(101).index_fill(0, torch.tensor(50 + 3), math.log(100))
    agent = with_constant_critics(
        Config(algorithm=SIMBA, hidden=(4,), **settings), [online], [certain]
    )
    # The targets are 1 + 0.5 (4 + 1) = 3.5 and 1. The critic gives 1/2 to 3, and 1/200 elsewhere.
    expected = (math.log(2) + math.log(200)) / 2, math.log(200)
    loss, _ = agent.critic_loss(SAMPLE, {"next_action": None})
    assert loss.item() == pytest.approx(sum(expected) / 2, rel=1e-4)


def test_simbas_decay_shrinks_the_runs_that_learn_and_no_other():
    agent, runs = make_runs(Config(algorithm=SIMBA, hidden=(4,), lr=0.5, weight_decay=0.2), (0, 1))
    before = [vector(run.networks["critic"]) for run in runs]
    agent.decay(agent.critic, Phase((1,)))
    close([vector(run.networks["critic"]) for run in runs], [before[0], 0.9 * before[1]])


@torch.no_grad()
def test_redo_in_a_residual_network_recycles_a_dead_unit_and_keeps_the_output():
    state = finish(start(algorithm=SIMBA, actor_width=4, steps=16))
    run = state.runs[0]
    critic, inputs = run.networks["critic"], run.inputs("critic", run.replay[:])
    critic[0].blocks[1].widen.bias[0] = -1000
    before, embedding = critic(*inputs), vector(critic[0].embed)
    redo(run, threshold=0.0)
    assert critic[0].blocks[1].widen.bias[0] > -1
    close(critic(*inputs), before)
    assert vector(critic[0].embed).equal(embedding)
