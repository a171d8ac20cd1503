from contextlib import closing
from copy import copy
from unittest.mock import patch

import psutil
import pytest
import torch

from full.algorithms.sac import td_target
from full.config import Config
from full.runs.resources import choose_precision
from full.training import accelerate, loop
from full.training.accelerate import FixedUpdates, with_compiled_losses
from full.training.edits import own_code
from full.training.state import make_state
from mvp.core.clock import UpdateGroup
from mvp.core.interventions import reset, shrink_and_perturb
from mvp.core.optim import Phase
from mvp.core.replay import Batch
from mvp.settings import InputError
from tests.full import tiny
from tests.full.pictured import SMALL
from tests.full.training import tape
from tests.full.training.fast_paths import actor_gradients, finish, finish_twice, learned, start
from tests.mvp.core import parts

EXAMPLES = tiny.ROOT / "examples"


def taped(state):
    return FixedUpdates(state, state.agent, tape.capture)


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        pytest.param(
            {"ofn": False, "layernorm": True, "critics": 3, "weight_decay": 0.1},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"sampler": "recency", "optimiser": "rmsprop", "precision": "bf16"},
            marks=pytest.mark.slow,
        ),
        pytest.param({"n_step": 3, "normalise_observations": True}, marks=pytest.mark.slow),
        {"algorithm": "td3", "policy_delay": 3, "n_step": 2, "normalise_observations": True},
        pytest.param({"algorithm": "xqc", "lr_decay_updates": 100}, marks=pytest.mark.slow),
        pytest.param({"sampler": "prioritised"}, marks=pytest.mark.slow),
        pytest.param({"algorithm": EXAMPLES / "redq.py", "critics": 3}, marks=pytest.mark.slow),
        pytest.param(
            {"algorithm": EXAMPLES / "simba.py", "actor_width": 4, "head": "categorical"},
            marks=pytest.mark.slow,
        ),
        pytest.param({"encoder": parts.with_everything}, marks=pytest.mark.slow),
    ],
    ids=lambda changes: " ".join(changes) or "default",
)
def test_a_recorded_update_equals_the_plain_one_through_resets_and_a_resume(changes, capsys):
    plain, state = finish(start(**changes)), start(**changes)
    unbroken, resumed = finish_twice(state, taped(state))
    assert plain.clock.resets.tolist() == [2, 2]
    assert_equal(unbroken, learned(plain))
    assert_equal(resumed, learned(plain))
    assert "failed" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "changes",
    [{"algorithm": "xqc", "policy_delay": 1}, {"encoder": parts.with_everything}],
    ids=["xqc", "by seed"],
)
def test_a_graph_serves_the_runs_that_are_left_and_spares_the_others(changes, monkeypatch):
    plain, state = start(**changes), start(**changes)
    for one in (plain, state):
        for _ in loop.train(one, lambda state, group: None):
            if one.replay.size.min() > 2:
                break
    group = UpdateGroup((1,), 2, priming=False)
    loop.learn(plain, group)
    monkeypatch.delattr(loop, "learn")
    taped(state)(state, group)
    assert_equal(learned(state), learned(plain))


def test_xqcs_graph_does_not_grow_with_the_seeds():
    def kernels(seeds):
        state = make_state(tiny.config(algorithm="xqc"), range(seeds), "meta")
        fast = taped(state)
        with tape.Tape() as recorded:
            fast.step(Phase(tuple(range(seeds))))
        return len(recorded.kernels)

    assert kernels(5) == kernels(2)


def test_each_replay_has_new_noise():
    state = start()
    gradients = actor_gradients(state, taped(state), [1, 1, 2])
    assert len(gradients.unique(dim=0)) == 3


def compare_compiled(backend, capsys, **changes):
    # SGD throughout: Adam would blow rounding up into whole steps where a gradient is zero.
    changes |= {"optimiser": "sgd", "replay_ratio": 2, "reset_every_updates": 4}
    state = start(**changes)
    fast = FixedUpdates(state, with_compiled_losses(state.agent, backend, True), lambda step: step)
    finish(state, fast)
    assert fast.path == "compiled graph", capsys.readouterr().err
    torch.testing.assert_close(
        learned(state), learned(finish(start(**changes))), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"layernorm": True, "ofn": False, "precision": "bf16", "hidden": (16, 16)},
        {"algorithm": "td3"},
        {"algorithm": "xqc"},
        {"encoder": parts.with_everything},
    ],
)
@pytest.mark.slow
def test_each_loss_traces_as_one_graph(changes, capsys):
    compare_compiled("aot_eager", capsys, **changes)


@pytest.mark.slow
def test_a_frozen_critic_saves_exactly_its_weights_gradients():
    from torch._dynamo.backends.common import aot_autograd  # which takes seconds to load
    from torch._functorch.aot_autograd import make_boxed_func

    def multiplications(freeze_critic):
        """In the products of the actor loss's backward pass."""
        counts = []

        def count(graph, inputs):
            for node in graph.graph.find_nodes(
                op="call_function", target=torch.ops.aten.bmm.default
            ):
                counts.append(node.meta["val"].numel() * node.args[0].meta["val"].shape[-1])
            return make_boxed_func(graph.forward)

        backend = aot_autograd(
            fw_compiler=lambda graph, _: make_boxed_func(graph), bw_compiler=count
        )
        state = start()
        agent = with_compiled_losses(state.agent, backend, freeze_critic)
        batch = Batch(torch.zeros(2, 16, 9), None, None, None, None)
        loss, _ = agent.actor_loss(batch, {"action": torch.zeros(2, 16, 2)}, False)
        agent.actor.network.backward(loss)
        return sum(counts)

    runs, critics, samples, weights = 2, 2, 16, (9 + 2) * 32 + 32 * 32 + 32
    assert multiplications(False) - multiplications(True) == runs * critics * samples * weights


@pytest.mark.slow
def test_inductor_gives_the_plain_numbers(capsys):
    compare_compiled("inductor", capsys)


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_the_update_needs_no_value_on_the_host(precision):
    state = start("meta", precision=precision)  # where any read of a value is an error
    fast = taped(state)
    with tape.Tape() as recorded:
        fast.step(Phase((0, 1)))
    arguments = tape.tree_leaves([kernel[1:3] for kernel in recorded.kernels])
    assert {x.device.type for x in arguments if isinstance(x, torch.Tensor)} == {"meta"}


@pytest.mark.slow
def test_resets_and_loads_keep_every_address():
    state = finish(start())

    def addresses():
        views = [p for run in state.runs for p in run.networks["critic"].parameters()]
        return [x.data_ptr() for x in tape.tree_leaves([state.tensors(), views])]

    before = addresses()
    reset(state.runs[0])
    shrink_and_perturb(state.runs[1])
    state.load_state_dict(finish(start()).state_dict())
    assert addresses() == before


def test_failures_are_named_and_leave_no_trace(capsys):
    def no_compiler(*_):
        raise RuntimeError("no Triton here")

    def no_graph(step):
        step()
        raise RuntimeError("not permitted while capturing")

    state = start()
    broken = copy(state.agent)
    broken.actor_loss = no_compiler
    finish(state, FixedUpdates(state, broken, no_graph))
    said = capsys.readouterr().err
    assert "no Triton here" in said
    assert "not permitted while capturing" in said
    assert_equal(learned(state), learned(finish(start())))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, None),
        ({"dropout": 0.1}, "dropout"),
        ({"sampler": "prioritised"}, None),
        ({"intervention": shrink_and_perturb}, None),
        ({"encoder": parts.with_buffers}, "your own encoder"),
        ({"equations": (td_target,)}, "your own equations"),
        ({"algorithm": EXAMPLES / "redq.py"}, "your own algorithm"),
        (SMALL["drq"] | {"intervention": shrink_and_perturb}, "your own intervention"),
    ],
)
def test_on_a_gpu_the_users_code_runs_as_written_unless_asked(changes, reason, capsys, monkeypatch):
    state = start(**changes)
    state.device = torch.device("cuda")  # choosing launches nothing
    monkeypatch.setattr(accelerate, "with_compiled_losses", lambda agent, **_: agent)
    with patch.object(accelerate, "FixedUpdates") as graph:
        chosen, said = accelerate.choose(state), capsys.readouterr().out
        asked = accelerate.choose(state, compile=True)
    assert chosen is (loop.learn if reason else graph.return_value)
    assert f"because of {reason}" in said if reason else not said
    assert asked is (loop.learn if reason == "dropout" else graph.return_value)


def test_a_replaced_function_of_ours_counts_as_the_users_code(monkeypatch):
    state = start(algorithm="td3")
    assert own_code(state) is None
    monkeypatch.setattr(type(state.agent), "actor_loss", lambda *_: None)
    assert own_code(state) == "your edit of the code"


def test_a_network_that_draws_random_numbers_is_not_recorded(capsys):
    plain, state = (start(encoder=parts.Noisy, replay_ratio=2) for _ in range(2))
    finish(plain)
    finish(state, taped(state))
    assert "they draw random numbers" in capsys.readouterr().out
    assert_equal(learned(state), learned(plain))


@pytest.mark.parametrize(
    ("capability", "wanted", "used"),
    [
        ((9, 0), "auto", "tf32"),
        ((9, 0), "bf16", "bf16"),
        ((9, 0), "float32", "float32"),
        ((7, 5), "bf16", "float32"),  # a T4
        ((7, 5), "auto", "float32"),
    ],
)
def test_precision_follows_the_hardware(capability, wanted, used, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert choose_precision(wanted, torch.device("cuda")) == used
    assert choose_precision(Config.precision, torch.device("cpu")) == "float32"


@pytest.mark.slow
def test_simulator_workers_change_no_number_through_a_reset_and_a_resume(tmp_path, monkeypatch):
    tiny.skip_figure(monkeypatch)
    changes = {"seeds": 3, "eval_episodes": 2, "reset_every_updates": 6}
    for name, workers in [("here", 0), ("workers", 2)]:
        for steps in (36, 60):  # 36 is in the middle of an episode
            tiny.run(tmp_path / name, steps=steps, simulator_workers=workers, **changes)
    assert tiny.table(tmp_path / "workers", "train")["resets"].max() == 3
    assert tiny.texts(tmp_path / "here") == tiny.texts(tmp_path / "workers")
    assert not any("spawn_main" in " ".join(p.cmdline()) for p in psutil.Process().children())


@pytest.mark.slow
def test_a_worker_knows_this_processs_environments_and_its_death_is_reported():
    with closing(start(workers=1, task=tiny.WALK)) as state:
        assert_equal(learned(finish(state)), learned(finish(start(task=tiny.WALK))))
        state.pool._workers[0].process.kill()
        with pytest.raises(OSError, match="simulator's process died"):
            state.state_dict()


@pytest.mark.slow
def test_bad_input_in_a_worker_is_still_bad_input():
    with pytest.raises(InputError, match="has discrete actions"):
        start(workers=1, task="CartPole-v1")
