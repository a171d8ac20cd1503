from copy import deepcopy
from functools import partial

import pytest
import torch
from torch import nn

from full.config import Config
from mvp.core.interventions import reset
from tests.full import tiny
from tests.full.algorithms.test_sac import (
    ACTIONS,
    all_q,
    finish,
    make_runs,
    random_batch,
    start,
    update,
)
from tests.mvp.core import parts
from tests.mvp.core.parts import PlainNetwork, assign, changed, close, randn, snapshot, vector


def test_the_noises_on_paper():
    agent, (run,) = make_runs(Config(algorithm="td3", hidden=(1,)), (0,))
    assign(run.networks["actor"].head, 0.0, torch.tensor([0.0, 0.95]).atanh())
    assign(run.targets["actor"].head, 0.0, torch.tensor([-0.1, 0.8]).atanh())
    obs, noise = torch.zeros(1, 2, 5), torch.tensor([[[1.0, -1.0], [-4.0, 4.0]]])
    close(agent.act(obs, None)[0, 0], torch.tensor([0.0, 0.95]))
    close(agent.act(obs, noise)[0], torch.tensor([[0.1, 0.85], [-0.4, 1.0]]))
    # 0.2 × 4 is clipped to 0.5, and then 1.3 is clipped to the largest action.
    close(agent.smoothed_action(obs, noise)[0], torch.tensor([[0.1, 0.6], [-0.6, 1.0]]))


class PlainTD3:
    """One run, as a textbook would write it."""

    def __init__(self, run, config):
        self.config = config
        self.critics = nn.ModuleList(PlainNetwork(c, config.ofn) for c in run.networks["critic"])
        self.actor = PlainNetwork(run.networks["actor"])
        self.targets, self.target_actor = deepcopy(self.critics), deepcopy(self.actor)
        sgd = partial(torch.optim.SGD, momentum=0.9)
        make = sgd if config.optimiser == "sgd" else torch.optim.Adam
        self.optimisers = [make(net.parameters(), config.lr) for net in (self.critics, self.actor)]

    def step(self, which, loss):
        self.optimisers[which].zero_grad()
        loss.backward()
        self.optimisers[which].step()

    def update(self, batch, noise, count):
        with torch.no_grad():
            action = self.target_actor(batch.next_obs).tanh() + (0.2 * noise).clip(-0.5, 0.5)
            later = all_q(self.targets, batch.next_obs, action.clip(-1, 1)).min(0).values
            y = batch.reward + self.config.discount * later * ~batch.terminal
        q = all_q(self.critics, batch.obs, batch.action)
        self.step(0, sum(nn.functional.mse_loss(one, y) for one in q))
        if count % 2 == 0:
            action = self.actor(batch.obs).tanh()
            cloning = self.config.cloning * (action - batch.action).norm(dim=1).square().mean()
            self.step(1, cloning - all_q(self.critics, batch.obs, action)[0].mean())
            for target, network in [(self.targets, self.critics), (self.target_actor, self.actor)]:
                for old, new in zip(target.parameters(), network.parameters(), strict=True):
                    old.data = 0.1 * new.data + 0.9 * old.data
        return q.detach() - y


@pytest.mark.parametrize("ofn", [False, True])
@pytest.mark.parametrize("settings", [{}, {"optimiser": "sgd", "cloning": 0.5}, {"batch_size": 3}])
@parts.double_precision()
def test_updates_in_a_stack_equal_plain_ones_before_and_after_a_reset(ofn, settings):
    shared = {"hidden": (32, 8), "batch_size": 16, "lr": 2e-3, "tau": 0.1, "discount": 0.9}
    config = Config(algorithm="td3", ofn=ofn, **shared | settings)
    (agent, runs), size = make_runs(config, (0, 1, 2)), config.batch_size
    plain = [PlainTD3(run, config) for run in runs]
    for count in range(1, 7):
        if count == 4:
            reset(runs[1])
            plain[1] = PlainTD3(runs[1], config)
        batch, noise = random_batch(3, size, count), 2 * randn(3, 1, size, ACTIONS, seed=count)
        error = update(agent, batch, noise, (0, 1, 2), priming=True, period_ends=count % 2 == 0)
        for index, (run, own) in enumerate(zip(runs, plain, strict=True)):
            rows = type(batch)(*(x[index] for x in batch))
            close(error[index], own.update(rows, noise[index, 0], count))
            ours = [*run.networks.values(), *run.targets.values()]
            theirs = own.critics, own.actor, own.targets, own.target_actor
            close([*map(vector, ours)], [*map(vector, theirs)])


@pytest.mark.parametrize("delay", [2, 3])
@pytest.mark.slow
def test_each_run_steps_its_actor_by_its_own_count_when_runs_fall_out_of_step(delay):
    settings = {"task": tiny.WALK, "action_repeat": 3, "steps": 150, "episode_steps": 99}
    state = finish(
        start((0, 1, 2), algorithm="td3", policy_delay=delay, replay_ratio=1.5, **settings)
    )
    assert len(set(state.clock.updates)) > 1
    assert state.agent.critic.optimiser.steps.tolist() == state.clock.updates.tolist()
    assert state.agent.actor.optimiser.steps.tolist() == (state.clock.updates // delay).tolist()


@pytest.mark.parametrize(
    ("settings", "touched"),
    [
        (
            {},
            {"critic", "critic target", "critic moments", "actor", "actor target", "actor moments"},
        ),
        ({"reset_scope": "actor"}, {"actor", "actor target", "actor moments"}),
        ({"reset_scope": "optimiser"}, {"critic moments", "actor moments"}),
        (
            {"intervention": "shrink-and-perturb", "reset_scope": "critic"},
            {"critic", "critic target", "critic moments"},
        ),
        (
            {"intervention": "redo", "dormant_threshold": 0.9},
            {"critic", "critic moments", "actor", "actor moments"},
        ),
    ],
)
@pytest.mark.slow
def test_an_intervention_after_priming_touches_what_it_should(settings, touched):
    primed = {"algorithm": "td3", "prime_updates": 4, "steps": 18, "replay_ratio": 0.5}
    plain = finish(start(**primed))
    changed_once = finish(start(**primed, reset_after_priming=True, **settings))
    assert changed(snapshot(plain.runs[0]), snapshot(changed_once.runs[0])) == touched
