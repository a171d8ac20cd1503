"""DQN, DrQ and SPR: each against a plain one-run reference, and with all that SAC has."""

from contextlib import closing
from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch.distributions import Independent, Normal, TanhTransform, TransformedDistribution
from torch.nn import functional as F

from full import runner
from full.algorithms import drq, spr
from full.config import Config
from full.stored import load_agent
from full.training import loop
from full.training.accelerate import FixedUpdates, with_compiled_losses
from full.training.measure import measure
from full.training.state import make_state
from mvp.core.clock import UpdateGroup
from mvp.core.interventions import make_intervention
from mvp.core.optim import RULES, Phase
from tests.full import tiny
from tests.full.algorithms.test_sac import finish
from tests.full.pictured import SMALL
from tests.full.training import tape
from tests.mvp.core.parts import changed, snapshot

BRIEF = {"steps": 14, "warmup_steps": 10, "action_repeat": 1, "episode_steps": 6, "batch_size": 4}
BRIEF |= {"eval_episodes": 1, "replay_ratio": 1, "tau": 0.5, "lr": 0.01}


def config(name, **changes):
    return Config(**BRIEF | SMALL[name] | changes)


def shifted(frames, noise):
    """Pad by one pixel and crop."""
    crops = []
    for stack, z in zip(frames.float(), noise, strict=True):
        y, x = (int(norm.cdf(one) * 3) for one in z[:2])
        crops.append(F.pad(stack, (1, 1, 1, 1), mode="replicate")[:, y : y + 16, x : x + 16])
    return torch.stack(crops)


def plain_dqn(nets, targets, _, batch, discount, __, ___):
    later = targets["critic"][0](batch.next_obs).max(1).values
    y = batch.reward + discount * later * ~batch.terminal
    q = nets["critic"][0](batch.obs).gather(1, batch.action.argmax(1, keepdim=True))[:, 0]
    yield F.mse_loss(q, y.detach()), ["critic"], (q - y)[None]


def plain_drq(nets, targets, _, batch, discount, noise, __):
    def policy(features, z):
        mean, spread = nets["actor"](features).chunk(2, 1)
        std = (-10 + 6 * (spread.tanh() + 1)).exp()
        squash = TanhTransform(cache_size=1)
        action = squash(mean + std * z)
        return action, Independent(TransformedDistribution(Normal(mean, std), squash), 1).log_prob(
            action
        )

    obs, later = shifted(batch.obs, noise["shift"]), shifted(batch.next_obs, noise["next_shift"])
    alpha = nets["temperature"].value.exp()
    action, log_prob = policy(nets["encoder"](later), noise["next_action"])
    value = targets["critic"](targets["encoder"](later), action).min(0).values - alpha * log_prob
    y = (batch.reward + discount * value * ~batch.terminal).detach()
    q = nets["critic"](nets["encoder"](obs), batch.action)
    yield sum(F.mse_loss(one, y) for one in q), ["critic", "encoder"], q - y
    features = nets["encoder"](obs).detach()
    action, log_prob = policy(features, noise["action"])
    q = nets["critic"](features, action).min(0).values
    yield (alpha.detach() * log_prob - q).mean(), ["actor"], None
    yield alpha * (1 - log_prob.mean().detach()), ["temperature"], None


def noisy(layer, x, z):
    """With the whole matrix of noisy weights."""
    f = z.sign() * z.abs().sqrt()
    before, after = f[: layer.in_features], f[layer.in_features :]
    weight = layer.weight + layer.weight_sigma * after.outer(before)
    return x @ weight.T + layer.bias + layer.bias_sigma * after


def plain_spr(nets, targets, weight, batch, discount, noise, ahead):
    atoms = torch.linspace(-10, 10, 51)

    def seen(frames, z):
        return shifted(frames, z) * (1 + 0.05 * z[:, 2].clip(-2, 2)).view(-1, 1, 1, 1)

    def chances(own, latent, z):
        first, second, third = z[0].split([4 * 9 + 8, 8 + 51, 8 + 3 * 51])
        features = noisy(own["projection"], latent.flatten(1), first).relu()
        advantage = noisy(own["critic"].advantage, features, third).view(-1, 3, 51)
        value = noisy(own["critic"].value, features, second)[:, None]
        return (value + advantage - advantage.mean(1, keepdim=True)).softmax(2)

    latent, later = (
        nets["encoder"](seen(batch.obs, noise["obs"])),
        seen(batch.next_obs, noise["next_obs"]),
    )
    best = (chances(nets, nets["encoder"](later), noise["choice"]) @ atoms).argmax(1)
    following = chances(targets, targets["encoder"](later), noise["target"]).detach()
    ours, loss, errors = chances(nets, latent, noise["online"]), 0, []
    for i in range(len(latent)):
        moved = (batch.reward[i] + discount[i] * atoms * ~batch.terminal[i]).clip(-10, 10)
        target = (1 - (moved - atoms[:, None]).abs() / 0.4).clip(0) @ following[i, best[i]]
        own, state = -(target * ours[i, batch.action[i].argmax()].log()).sum(), latent[i, None]
        errors.append(own)
        for t in range(int(ahead.valid[i].sum())):
            state = nets["model"](state, ahead.steps.action[i, t, None])
            guess = nets["predictor"](nets["projection"](state.flatten(1)))
            real = targets["encoder"](
                seen(ahead.steps.next_obs[i, t, None], noise["ahead"][i, t, None])
            )
            cosine = F.cosine_similarity(guess, targets["projection"](real.flatten(1)).detach())
            own = own + 5 * (2 - 2 * cosine[0]) / 2
        loss = loss + weight[i] * own / len(latent)
    yield loss, [*nets], torch.stack(errors)[None]


@pytest.mark.parametrize(
    ("name", "plain"), [("dqn", plain_dqn), ("drq", plain_drq), ("spr", plain_spr)]
)
def test_an_update_in_a_stack_equals_a_plain_one(name, plain):
    state = finish(make_state(config(name, batch_size=8, lr=0.003), [0, 1]))  # so targets differ
    run, group = state.runs[1], UpdateGroup((0, 1), 1, False)
    nets, targets = deepcopy(run.networks | run.scalars), deepcopy(run.targets)
    sample = next(state.sampling.samples(group.runs, 1))
    noise = loop.by_name(state, loop.draw_noise(state, group)[:, 0])
    for optimiser in run.optimisers.values():
        optimiser.reset()
    with state.learning(group.runs):
        returned = state.agent.update(sample, noise, Phase(group.runs, RULES["sgd"]))

    batch = sample.batch._make(x[1] for x in sample.batch)
    discount = sample.discount[1] if name != "drq" else sample.discount
    own_noise, ahead = {k: v[1] for k, v in noise.items()}, state.replay.window(sample.slots[1], 2)
    steps = plain(nets, targets, sample.weight[1], batch, discount, own_noise, ahead)
    for loss, names, errors in steps:
        if errors is not None:  # which become the priorities
            torch.testing.assert_close(returned[1].abs(), errors.abs(), rtol=1e-4, atol=1e-5)
        for key in names:
            weights = dict(nets[key].named_parameters())
            grads = torch.autograd.grad(loss, [*weights.values()], retain_graph=True)
            # After one step, SGD's momentum is the gradient.
            torch.testing.assert_close(
                run.optimisers[key].first,
                dict(zip(weights, grads, strict=True)),
                rtol=2e-3,
                atol=2e-5,
            )
        for key in names:
            nets[key].load_state_dict((run.networks | run.scalars)[key].state_dict())
    for key, target in targets.items():
        pairs = zip(target.parameters(), nets[key].parameters(), strict=True)
        torch.testing.assert_close(
            [*run.targets[key].parameters()], [(a + b) / 2 for a, b in pairs]
        )


def test_the_c51_projection_on_paper():
    # Atoms are 0.4 apart. All the mass is at 2, so r + γ z is 1.1: between the atoms 0.8 and 1.2.
    mass = F.one_hot(torch.tensor([30, 50]), 51).float()
    moved = torch.tensor([[0.1], [6.0]]) + 0.5 * torch.linspace(-10, 10, 51)
    target = spr.HEAD.project(mass, moved)
    assert target[0, 27:29].tolist() == pytest.approx([0.25, 0.75], abs=1e-5)
    assert target[1, 50] == pytest.approx(1)  # 11 is beyond the last atom


def test_the_published_sizes():
    encoder = drq.Encoder(Config(algorithm="drq"))
    assert sum(weights.numel() for weights in encoder.parameters()) == 388_416
    latent = spr.Encoder(Config(algorithm="spr"))(torch.randint(256, (1, 4, 84, 84)))
    assert latent.shape == (1, 64, 11, 11) and latent.min() == 0 and 0.999 < latent.max() <= 1


def test_drqs_networks_equal_plain_layers():
    own = config("drq")
    encoder, critic = drq.Encoder(own), drq.Critic(own, 1)
    frames = torch.randint(256, (3, 2, 16, 16), generator=torch.Generator().manual_seed(0))
    x = frames / 255
    for layer in encoder.layers[::2]:
        x = F.conv2d(x, layer.weight, layer.bias, stride=2, padding=1).relu()
    torch.testing.assert_close(encoder(frames.byte()), x.flatten(1))
    z = critic.trunk[0](x.flatten(1))
    standard = (z - z.mean(1, keepdim=True)) / (z.var(1, False, keepdim=True) + 1e-5).sqrt()
    torch.testing.assert_close(critic.trunk(x.flatten(1)), standard.tanh())


def test_sprs_model_equals_plain_layers():
    model, action = spr.Model(4, 3), torch.eye(3)[[2, 0]]
    latent = torch.rand(2, 4, 3, 3, generator=torch.Generator().manual_seed(0))
    for one, taken, predicted in zip(latent, action, model(latent, action), strict=True):
        x = torch.cat([one, taken.view(3, 1, 1) * torch.ones(3, 3)])
        for layer in model.layers[::2]:
            x = F.conv2d(x, layer.weight, layer.bias, padding=1).relu()
        torch.testing.assert_close(predicted, (x - x.min()) / (x.max() - x.min() + 1e-5))


def test_sprs_first_step_is_that_of_adam_with_rainbows_epsilon():
    state = make_state(config("spr", steps=11, lr=1e-3), [0])
    networks = state.runs[0].networks
    before = deepcopy(networks)
    assert finish(state).clock.updates.tolist() == [1]
    for key, network in networks.items():
        for name, weights in network.named_parameters():
            grad = state.runs[0].optimisers[key].first[name] / 0.1
            step = before[key].get_parameter(name) - weights
            expected = 1e-3 * grad / (grad.abs() + 1.5e-4)
            torch.testing.assert_close(step, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("steps", "epsilon"), [(11, 0.8), (13, 0.4), (16, 0.2)])
def test_sprs_epsilon_falls_after_the_warm_up(steps, epsilon):
    own = config("spr", steps=steps, epsilon=0.2, epsilon_steps=4)
    assert finish(make_state(own, [0])).agent.epsilon.item() == pytest.approx(epsilon)


def test_spr_is_evaluated_with_noise_in_its_weights():
    own = config("spr", steps=11, epsilon=0, epsilon_steps=1, eval_episodes=10)
    state = finish(make_state(own, [0]))
    advantage = state.runs[0].networks["critic"].advantage
    advantage.weight.data.zero_()
    advantage.bias.data.zero_()
    # The actions pay 2, 3 and 4 at each of six steps. Without noise, the first wins every tie.
    state.cadences["eval"].latest[:] = -1  # so that another evaluation is due
    list(measure(state))
    assert state.rows["eval"][-1]["return"] == pytest.approx(6 * 3, abs=2)


@pytest.mark.parametrize(
    ("name", "renewed"),
    [("dqn", ["critic"]), ("drq", ["critic", "actor", "temperature"]), ("spr", ["critic"])],
)
def test_a_reset_keeps_exactly_what_it_should(name, renewed):
    state = finish(make_state(config(name), [0, 1]))
    before, data = [*map(snapshot, state.runs)], tiny.plain([*state.replay[0][:]])
    memories = tiny.plain(state.runs[0].state)
    make_intervention(state.config)(state.runs[0])
    expected = {key for key in before[0] if key.split()[0] in renewed}
    assert changed(before[0], snapshot(state.runs[0])) == expected
    assert not changed(before[1], snapshot(state.runs[1]))
    assert tiny.plain([*state.replay[0][:]]) == data and tiny.plain(state.runs[0].state) == memories


@pytest.mark.parametrize("name", ["dqn", "spr"])
def test_epsilon_is_the_share_of_random_actions(name):
    state = finish(make_state(config(name, epsilon=0.3, epsilon_steps=1), [0]))
    noise = torch.randn(1, 3000, state.acting_noise, generator=torch.Generator().manual_seed(0))
    noise[..., 2:] = 0
    obs = torch.from_numpy(state.pool.obs)[:, None]
    best = state.agent.act(obs, None)
    taken = state.agent.act(obs.expand(1, 3000, *obs.shape[2:]), noise).mean(1)
    torch.testing.assert_close(taken, 0.7 * best[0] + 0.3 / taken.shape[1], atol=0.03, rtol=0)


@pytest.mark.parametrize("name", SMALL)
def test_with_ofn_priming_and_redo_it_resumes_exactly_and_loads(name, tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    busy = {"ofn": True, "prime_updates": 2, "schedules": ("redo@at=12",), "reset_scope": "all"}
    own = config(name, **busy, capacity=9, dormant_threshold=0.5)
    whole = runner.train(own, tmp_path / "whole", [0, 1])
    job = runner.Job(own, (0, 1), tmp_path / "stopped", whole.label, checkpoint_every=4)
    with closing(job()) as shares:
        for _ in range(13):
            next(shares)
    list(job())
    assert tiny.texts(job.folder) == tiny.texts(whole.folder)
    last, agent = whole.table("train").iloc[-1], load_agent(whole.folder, 1)
    assert last["resets"] == 1 and (name == "dqn" or 0 <= last["encoder_dormant"] <= 1)
    q = agent.q(agent.replay.obs, agent.replay.action)
    assert q.mean() == pytest.approx(last["q_mean"], abs=1e-5)
    assert agent._simulator.env.action_space.contains(agent.act(agent.replay.obs[0]))


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.slow
def test_a_recorded_update_equals_the_plain_one(name, capsys):
    own = config(name, replay_ratio=2, reset_at=(12,))
    plain, state = finish(make_state(own, [0, 1])), make_state(own, [0, 1])
    fast = FixedUpdates(state, state.agent, tape.capture)
    list(loop.train(state, fast))
    assert fast.path == "graph", capsys.readouterr()
    torch.testing.assert_close(state.tensors(), plain.tensors(), rtol=0, atol=0)


@pytest.mark.parametrize("name", SMALL)
def test_every_seed_finds_the_right_side_and_its_value(name):
    task = "SideBox-v0" if name == "drq" else "SideDiscrete-v0"
    settings = {"task": task, "steps": 300, "warmup_steps": 100, "discount": 0.5, "tau": 0.1}
    settings |= {"hidden": (32,), "batch_size": 32, "lr": 3e-3, "n_step": 1, "eval_episodes": 20}
    settings |= {"initial_temperature": 0.003} if name == "drq" else {"epsilon_steps": 150}
    state = finish(make_state(config(name, **settings, replay_ratio=2), range(3)))
    assert np.min([row["return"] for row in state.rows["eval"][-3:]]) > 0.9  # by chance, 0.5
    for row in state.rows["train"]:
        assert row["q_error"] == pytest.approx(0, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_each_loss_traces_as_one_graph(name, capsys):
    plain, state = (make_state(config(name, optimiser="sgd"), [0, 1]) for _ in range(2))
    fast = FixedUpdates(state, with_compiled_losses(state.agent, "aot_eager"), lambda step: step)
    list(loop.train(state, fast))
    assert fast.path == "compiled graph", capsys.readouterr().err
    torch.testing.assert_close(state.tensors(), finish(plain).tensors(), rtol=1e-3, atol=1e-4)
