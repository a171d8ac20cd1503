from copy import deepcopy

import numpy as np
import pytest
import torch

from mvp.core.interventions import clear_replay, make_intervention, redo, reset, shrink_and_perturb
from mvp.core.nets import linear_layers, members
from mvp.core.schedule import Schedule, Timetable
from tests.mvp.core import parts
from tests.mvp.core.parts import (
    changed,
    close,
    make_agent,
    moments,
    practise,
    same,
    snapshot,
    vector,
)

CRITIC = {"critic", "critic target", "critic moments"}
ACTOR = {"actor", "actor moments"}
TEMPERATURE = {"temperature", "temperature moments"}


def trained(**settings):
    agent = make_agent(**settings)
    practise(agent)
    return agent


def addresses(agent):
    found = []
    for run in agent.runs:
        for module in [*run.networks.values(), *run.targets.values(), *run.scalars.values()]:
            found += module.parameters()
        for state in run.optimisers.values():
            found += [*state.first.values(), *state.second.values(), state.steps]
    return [tensor.data_ptr() for tensor in found]


@pytest.mark.parametrize(
    ("intervention", "scope", "touched"),
    [
        ("reset", "all", CRITIC | ACTOR | TEMPERATURE),
        ("reset", "critic", CRITIC),
        ("reset", "actor", ACTOR),
        ("reset", "last-layers", CRITIC | ACTOR),
        ("reset", "optimiser", {"critic moments", "actor moments", "temperature moments"}),
        ("shrink-and-perturb", "all", CRITIC | ACTOR | TEMPERATURE),
        ("shrink-and-perturb", "critic", CRITIC),
        ("shrink-and-perturb", "last-layers", CRITIC | ACTOR),
        ("redo", "all", CRITIC - {"critic target"} | ACTOR),
        ("redo", "critic", CRITIC - {"critic target"}),
        ("redo", "actor", ACTOR),
    ],
)
def test_an_intervention_changes_its_scope_in_place_and_nothing_else(intervention, scope, touched):
    agent = trained(intervention=intervention, reset_scope=scope, dormant_threshold=0.9)
    other, run = agent.runs
    before, neighbour, data, where = snapshot(run), snapshot(other), run.replay[:], addresses(agent)
    make_intervention(agent.options)(run)
    assert changed(before, snapshot(run)) == touched
    same(snapshot(other), neighbour)
    same(run.replay[:], data)
    assert addresses(agent) == where
    for name, optimiser in run.optimisers.items():
        if f"{name} moments" in touched and intervention != "redo":
            assert not moments(optimiser).any()  # the step count among them


def test_a_reset_draws_the_seeds_next_weights_and_copies_them_to_the_target():
    run, twin = trained().runs[1], make_agent([1]).runs[0]
    seen = [vector(twin.networks["critic"])]
    for _ in range(2):
        reset(run)
        for name, module in (run.networks | run.scalars).items():
            same(vector(module), vector(twin.fresh(name)))
        same(vector(run.targets["critic"]), vector(run.networks["critic"]))
        assert run.scalars["temperature"].value == 0.5
        assert all((vector(run.networks["critic"]) != old).all() for old in seen)
        seen.append(vector(run.networks["critic"]))


@pytest.mark.parametrize("settings", [{}, {"encoder": parts.with_buffers}])
def test_a_reset_cures_nan(settings):
    agent = make_agent(**settings)
    run = agent.runs[0]
    for module in (run.networks | run.scalars).values():
        parts.poison(module)
    practise(agent)
    assert all(values.isnan().any() for values in snapshot(run).values())
    reset(run)
    practise(agent)
    assert all(values.isfinite().all() for values in snapshot(run).values())
    assert all(buffer.isfinite().all() for buffer in run.targets["critic"].buffers())


@pytest.mark.parametrize(
    ("layers", "new"), [(1, [False, False, True]), (2, [False, True, True]), (9, [True] * 3)]
)
def test_last_layers_counts_from_the_head_of_every_network(layers, new):
    agent = trained(reset_scope="last-layers", reset_layers=layers, layernorm=True)
    run = agent.runs[0]
    networks = [*run.networks["critic"], *run.targets["critic"], run.networks["actor"]]
    before = deepcopy(networks)
    make_intervention(agent.options)(run)
    for network, old in zip(networks, before, strict=True):
        pairs = zip(linear_layers(network), linear_layers(old), strict=True)
        assert [not torch.equal(vector(a), vector(b)) for a, b in pairs] == new
    # A LayerNorm goes with the linear layer before it.
    assert [bool((networks[0].encoder[i].weight == 1).all()) for i in (1, 4)] == new[:2]


@pytest.mark.parametrize("settings", [{}, {"encoder": parts.with_tied}])
@pytest.mark.parametrize("keep", [0.0, 0.8, 1.0])
def test_shrink_and_perturb_mixes_in_fresh_weights(keep, settings):
    agent = trained(intervention="shrink-and-perturb", shrink=keep, **settings)
    run, fresh = agent.runs[0], vector(make_agent(**settings).runs[0].fresh("critic"))
    before = snapshot(run)
    make_intervention(agent.options)(run)
    for name in ("critic", "critic target"):
        close(snapshot(run)[name], keep * before[name] + (1 - keep) * fresh)


def test_shrink_and_perturb_on_paper():
    run = make_agent().runs[0]
    run.scalars["temperature"].value.data.fill_(3.0)
    shrink_and_perturb(run, keep=0.8)
    assert run.scalars["temperature"].value.item() == pytest.approx(0.8 * 3 + 0.2 * 0.5)


def with_dead_units(network):
    """Every unit fires on every input, but for unit 0 of layer 1 and unit 2 of layer 2."""
    for member in members(network):
        for layer, dead in zip(linear_layers(member), (0, 2), strict=False):
            bias = torch.ones(4).index_fill(0, torch.tensor(dead), -5)
            parts.assign(layer, 0.1 * layer.weight, bias)


def test_redo_recycles_dormant_units_and_keeps_the_output():
    run = trained(hidden=(4, 4), critics=1).runs[0]
    critic, state, x = run.networks["critic"], run.optimisers["critic"], run.replay[:].obs
    with_dead_units(critic)
    for tensor in (*state.first.values(), *state.second.values()):
        tensor.fill_(1)
    output, expected = critic(x), deepcopy(critic)
    fresh = linear_layers(make_agent(hidden=(4, 4), critics=1).runs[0].fresh("critic"))
    first, second, head = linear_layers(expected)
    with torch.no_grad():
        first.weight[0], first.bias[0] = fresh[0].weight[0], fresh[0].bias[0]
        second.weight[2], second.bias[2] = fresh[1].weight[2], fresh[1].bias[2]
        second.weight[:, 0] = head.weight[:, 2] = 0
    touched = vector(expected) != vector(critic)

    redo(run, scope="critic")
    same(vector(critic), vector(expected))
    close(critic(x), output)
    assert torch.equal(moments(state)[:-1] == 0, touched.repeat(2))
    assert state.steps == 3


def test_redo_leaves_frozen_layers_alone():
    run = make_agent(hidden=(4, 4), critics=1, encoder=parts.with_frozen).runs[0]
    with_dead_units(run.networks["critic"])
    frozen, _, head = linear_layers(run.networks["critic"])
    before = vector(frozen)
    redo(run, scope="critic")
    same(vector(frozen), before)
    assert head.weight[0, 2] == 0


def test_clearing_the_buffer_keeps_the_weights():
    agent = trained()
    before = snapshot(agent.runs[0])
    clear_replay(agent.runs[0])
    assert [len(run.replay) for run in agent.runs] == [0, 8]
    same(snapshot(agent.runs[0]), before)


def test_a_users_intervention_draws_from_its_own_runs_stream():
    def jolt(run):
        for weight in run.networks["critic"].parameters():
            weight += torch.randn_like(weight) * run.rng.random()

    def jolted(seeds):
        agent = make_agent(seeds)
        agent.clock.episodes[:] = 1
        timetable = Timetable([[Schedule("--jolt", jolt, "episodes", 1)]] * len(seeds))
        timetable.intervene(agent, np.arange(len(seeds)))
        return vector(agent.runs[-1].networks["critic"])

    same(jolted([3, 5]), jolted([5]))
    assert (jolted([5]) != vector(make_agent([5]).runs[0].networks["critic"])).all()


def test_loading_a_checkpoint_writes_in_place_and_learning_goes_on_alike():
    agent, copy = trained(encoder=parts.with_buffers), make_agent(encoder=parts.with_buffers)
    where = addresses(copy)
    copy.load_state_dict(agent.state_dict())
    assert addresses(copy) == where
    for either in (agent, copy):
        reset(either.runs[0], "actor")
        practise(either)
    same(copy.state_dict()["learners"], agent.state_dict()["learners"])


def test_a_checkpoint_of_other_networks_is_refused():
    with pytest.raises(ValueError, match="shape"):
        make_agent(hidden=(8, 1)).load_state_dict(make_agent().state_dict())
    with pytest.raises(ValueError, match="differ in"):
        make_agent(critics=1).load_state_dict(make_agent().state_dict())
